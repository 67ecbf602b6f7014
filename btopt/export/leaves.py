"""What a tree's leaves and tests mean to exported code, where there is no world to say."""

from dataclasses import replace

from btopt.errors import InputError
from btopt.export.values import Type, inferred_types, strict
from btopt.expressions.syntax import TRUE, Apply, Expression, Literal
from btopt.tree.branches import nodes_in
from btopt.tree.nodes import Engine, Kind, Node, Tree
from btopt.tree.semantics import case_tests

ASK = "ask"
"""The operator of a callback. It takes the condition's name, and what to test if the game passes none."""


class Leaves:
    """With no world, every custom condition is a callback and every action is available."""

    def __init__(self, tree: Tree) -> None:
        self.notes: list[str] = []
        """What was assumed, or left out."""
        self.tree = self._bound(tree)
        self.types = self._types()
        for _, node in nodes_in(self.tree.root):
            if read := [name for name in node.writes if name in self.types]:
                cause = f"'{node.label}' sets '{read[0]}', which the tree also tests"
                raise InputError(f"{cause}. Exported code only reads: set it in the game.", node.location)
            if node.writes and node.kind not in (Kind.ACTION, Kind.CONDITION):
                self.notes.append(f"'{node.label}' sets '{node.writes[0]}'; exported code does not.")

    def test(self, node: Node, test: Expression | None) -> Expression:
        """One of the node's tests, or the node itself if it is a condition."""
        try:
            return self._test(node, test)
        except InputError as error:
            raise error.at(node.location) from None

    def needs(self, action: Node) -> Expression:
        return TRUE

    def name(self, leaf: Node) -> str:
        """py_trees tells leaves apart by their names, and BehaviorTree.CPP by their types and ports."""
        return leaf.label if self.tree.engine is Engine.PY_TREES else leaf.signature

    def _test(self, node: Node, test: Expression | None) -> Expression:
        return Apply(ASK, (Literal(self.name(node)),)) if test is None else strict(test, self.types)

    def _types(self) -> dict[str, Type]:
        return inferred_types(self._scripts())

    def _scripts(self) -> list[Expression]:
        nodes = [node for _, node in nodes_in(self.tree.root)]
        cases = [test for node in nodes if node.builtin.startswith("Switch") for test in case_tests(node)]
        return [test for node in nodes for test in node.expressions()] + cases

    def _bound(self, tree: Tree) -> Tree:
        unclear: dict[str, Node] = {}
        taken: dict[str, None] = {}

        def placed(node: Node, kind: Kind | None) -> Node:
            if node.kind is not Kind.LEAF:
                return node.with_children(
                    [placed(child, _kind_at(node, i, kind)) for i, child in enumerate(node.children)]
                )
            if kind is None:
                unclear.setdefault(node.type, node)
                return node
            taken[f"{self.name(node)} ({kind.value})"] = None
            return replace(node, kind=kind)

        self.tree = tree
        root = placed(tree.root, Kind.ACTION)
        if unclear:
            raise InputError(
                f"with no world, these may be conditions or actions: {', '.join(unclear)}. "
                f"Name a world with --world, or say so, as in --node {next(iter(unclear))}=condition.",
                next(iter(unclear.values())).location,
            )
        self.notes.append("There is no world, so no action's `needs` is written in. Name one with --world.")
        if taken:
            self.notes.append(f"Taken from their places, unless --node says otherwise: {', '.join(taken)}.")
        return tree.with_root(root)


def _kind_at(parent: Node, index: int, kind: Kind | None) -> Kind | None:
    """What a leaf must be as that child, where `kind` is what it would be in the parent's place."""
    if parent.builtin == "Inverter" or (parent.builtin in ("IfThenElse", "WhileDoElse") and index == 0):
        return Kind.CONDITION
    if kind is Kind.CONDITION or index == len(parent.children) - 1:
        return kind
    # Before its last child, a sequence may test or act, and a selector may ask whether its goal is met.
    is_open = parent.kind is Kind.SELECTOR and parent.children[index].kind is Kind.LEAF
    return None if is_open or parent.kind in (Kind.SEQUENCE, Kind.PARALLEL) else kind
