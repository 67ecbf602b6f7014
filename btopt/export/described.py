"""What a tree's leaves and tests mean to exported code, as a world describes them."""

from pathlib import Path
from typing import Protocol

from btopt.decisions.table import TransitionTable
from btopt.domain.binding import Binding
from btopt.domain.states import HIDDEN, Variable
from btopt.domain.vocabulary import Vocabulary
from btopt.export.leaves import ASK, Leaves
from btopt.export.values import BOOLEAN, REAL, TEXT, WHOLE, Type, inferred_types, strict
from btopt.expressions.syntax import TRUE, Apply, Expression, Literal, Name, names, substitute
from btopt.methods.formulas import short_formula
from btopt.tree.branches import nodes_in
from btopt.tree.nodes import Kind, Node, Tree


class World(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def inputs(self) -> tuple[Path, ...]: ...


def leaves_in(tree: Tree, world: World | None) -> Leaves:
    if world is None:
        return Leaves(tree)
    if isinstance(world, TransitionTable):
        return _Listed(tree, world)
    return _Described(tree, Binding(world.vocabulary, ()))


class _Described(Leaves):
    """A kept condition is a callback, which defaults to the world's description of it.

    The world may not have met every value, so types come from the tests.
    """

    def __init__(self, tree: Tree, binding: Binding) -> None:
        self.binding, self.vocabulary = binding, binding.vocabulary
        super().__init__(tree)
        self._signatures: dict[str, set[str]] = {}
        for _, node in nodes_in(self.tree.root):
            self._signatures.setdefault(self._entry(node), set()).add(node.signature)

    def needs(self, action: Node) -> Expression:
        return strict(self._expanded(self.vocabulary.needs.get(self._entry(action), TRUE)), self.types)

    def name(self, leaf: Node) -> str:
        """The world's name for the leaf, with its ports if only those tell it from another."""
        name = self._entry(leaf)
        return leaf.signature if name == leaf.type and len(self._signatures[name]) > 1 else name

    def _entry(self, node: Node) -> str:
        if node.kind is Kind.ACTION:
            return self.vocabulary.actions[self.binding.action(node)]
        return self.binding.condition(node) or ""

    def _test(self, node: Node, test: Expression | None) -> Expression:
        if test is not None:
            return strict(self._expanded(test), self.types)
        meaning = self._expanded(self.vocabulary.conditions.get(self._entry(node), Name(HIDDEN)))
        if any(name.startswith(HIDDEN) for name in names(meaning)):  # The world has no expression for it.
            return Apply(ASK, (Literal(self.name(node) or node.label),))
        return self._offered(node, meaning, is_kept=not self.binding.replaces(node, test))

    def _offered(self, node: Node, meaning: Expression, is_kept: bool) -> Expression:
        test = strict(meaning, self.types)
        return Apply(ASK, (Literal(self.name(node)), test)) if is_kept else test

    def _expanded(self, test: Expression) -> Expression:
        return substitute(test, {**self.vocabulary.definitions, **self.vocabulary.conditions})

    def _types(self) -> dict[str, Type]:
        tests = [*self._scripts(), *self.vocabulary.conditions.values(), *self.vocabulary.needs.values()]
        types = inferred_types(map(self._expanded, tests))
        return {name: type_ for name, type_ in sorted(types.items()) if not name.startswith(HIDDEN)}

    def _bound(self, tree: Tree) -> Tree:
        return self.binding.bind(tree)


class _Listed(_Described):
    """A world with all its states listed, which give the types and say where an action is available."""

    def __init__(self, tree: Tree, world: TransitionTable) -> None:
        self.world = world
        self._needs: dict[str, Expression] = {}
        super().__init__(tree, Binding(world.vocabulary, world.states.variables))

    def needs(self, action: Node) -> Expression:
        if (entry := self._entry(action)) not in self._needs:
            available = self.world.rows[self.binding.action(action)] >= 0
            found = self.vocabulary.needs.get(entry) or short_formula(
                self.world.states, available, ~available
            )
            self._needs[entry] = strict(found, self.types)
        return self._needs[entry]

    def _test(self, node: Node, test: Expression | None) -> Expression:
        return self._offered(node, self.binding.meaning(node, test), not self.binding.replaces(node, test))

    def _types(self) -> dict[str, Type]:
        return {variable.name: _type(variable) for variable in self.world.states.variables}


def _type(variable: Variable) -> Type:
    kind = {"b": BOOLEAN, "i": WHOLE, "U": TEXT}.get(variable.values.dtype.kind, REAL)
    if kind == TEXT:
        return Type(TEXT, tuple(variable.values.tolist()))
    return Type(kind if variable.edges is None else REAL)
