"""The tree that the methods rewrite in place of a live one, and the way back to the user's nodes.

In the model each unit is one action, and what is kept of an option is one hidden fact: that it does not
refuse. Several panels stand side by side, each in states of its own.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from btopt.domain.states import HIDDEN
from btopt.domain.vocabulary import Vocabulary
from btopt.expressions.syntax import Apply, Expression, Literal, Name
from btopt.simulators.game.selectors import LiveBranch, SelectorGroup
from btopt.tree.branches import branch_name, has_action
from btopt.tree.edit import rechecked
from btopt.tree.nodes import Engine, Kind, Node, Position, Tree, selector, sequence
from btopt.tree.scope import EditScope

PANEL = HIDDEN + "panel"
_ENGINE = Engine.PY_TREES


def accepts(number: int) -> str:
    """The fact that the option's kept conditions pass, and that its body does not fail."""
    return f"{HIDDEN}accepts {number}"


def allows(number: int) -> str:
    """The fact that its replaced conditions pass, where only ticking them shows that."""
    return f"{HIDDEN}allows {number}"


def is_opaque(option: LiveBranch) -> bool:
    parts = (option.node.children[index] for index in option.replaced)
    return any(node.kind is Kind.CONDITION for part in parts for _, node in part.walk())


@dataclass(frozen=True)
class _ListedScope(EditScope):
    listed: frozenset[Position] = frozenset()

    def allows(self, position: Position) -> bool:
        return position in self.listed


class Surrogate:
    def __init__(
        self,
        source: Tree,
        scope: EditScope,
        panels: Sequence[SelectorGroup],
        refusing: Collection[Position],
        running: Collection[Position],
        moves_long: bool,
    ) -> None:
        """`refusing` are the options that were seen to refuse, and `running` the units seen to run."""
        self.source, self.panels, self._refusing, self._scope = source, panels, refusing, scope
        self.branches: dict[Position, LiveBranch] = {}
        """By their positions in the model, as are the others."""
        self._bodies: dict[Position | None, LiveBranch] = {}
        self._selectors: dict[Position, Position] = {}
        self._conditions: dict[Position | None, tuple[Node, ...]] = {}
        self._facts: dict[Position | None, LiveBranch] = {}
        self._tops = [()] if len(panels) == 1 else [(number, 1) for number in range(len(panels))]
        tops = [self._selector(p, None, p.position, at) for p, at in zip(panels, self._tops, strict=True)]
        marks = (Node(Kind.CONDITION, "", f"{PANEL} {number}") for number in range(len(panels)))
        sides = (sequence(_ENGINE, side, memory=False) for side in zip(marks, tops, strict=True))
        root = tops[0] if len(tops) == 1 else selector(_ENGINE, sides, memory=False)
        self.tree = source.with_root(_numbered(root, ()))

        def has_run(option: LiveBranch) -> bool:
            return any(unit[: len(option.position)] == option.position for unit in running)

        free = {at for at, option in self.branches.items() if option.is_gated and has_run(option)}
        steady = {at for at, o in self.branches.items() if o.latches and not (o.in_memory or moves_long)}
        self.scope = _ListedScope(
            kept=frozenset(at for at, option in self.branches.items() if scope.pins(option.position)),
            anchored=frozenset(
                at
                for at, option in self.branches.items()
                if at not in free or at in steady or option.position in scope.anchored
            ),
            listed=frozenset(free | {at for at, real in self._selectors.items() if scope.allows(real)}),
        )

    @property
    def vocabulary(self) -> Vocabulary:
        """Action n is the option of that number, in whichever panel. The last is a tick that runs none."""
        numbers = range(max(len(panel.options) for panel in self.panels))
        facts: dict[str, Expression] = {f(n): Name(f(n)) for n in numbers for f in (accepts, allows)}
        facts |= {f"{PANEL} {n}": Apply("==", (Name(PANEL), Literal(n))) for n in range(len(self.panels))}
        used = {node.name for _, node in self.tree.root.walk()}
        return Vocabulary(
            (*(f"option {number}" for number in numbers), "nothing"),
            {name: test for name, test in facts.items() if name in used},
            replaceable=frozenset(map(allows, numbers)),
        )

    def _selector(self, panel: SelectorGroup, parent: int | None, real: Position, at: Position) -> Node:
        self._selectors[at] = real
        branches = [self._branch(panel, o, (*at, rank)) for rank, o in enumerate(panel.under(parent))]
        return selector(_ENGINE, branches, memory=self.source.root.at(real).memory)

    def _branch(self, panel: SelectorGroup, option: LiveBranch, at: Position) -> Node:
        self.branches[at] = option
        parts = [option.node.children[index] for index in option.replaced]
        real = [tuple(parts)] if is_opaque(option) else [(part,) for part in parts]
        self._conditions |= {(*at, index): nodes for index, nodes in enumerate(real)}
        parts = [Node(Kind.CONDITION, "", allows(option.number))] if is_opaque(option) else parts
        if option.position in self._refusing or (option.kept and option.inner is not None):
            self._facts[*at, len(parts)] = option
            parts.append(Node(Kind.CONDITION, "", accepts(option.number)))
        self._bodies[*at, len(parts)] = option
        if option.inner is None:
            body = Node(Kind.ACTION, f"option {option.number}", branch_name(option.node))
        else:
            body = self._selector(panel, option.number, option.inner, (*at, len(parts)))
        return sequence(_ENGINE, (*parts, body), memory=False, name=option.node.name)

    def sides(self, root: Node) -> list[Node]:
        """The selector of each panel, in a rewrite of the model."""
        return [root] if len(self.panels) == 1 else [side.children[-1] for side in root.children]

    def joined(self, sides: Sequence[Node]) -> Node:
        root = self.tree.root
        for at, side in zip(self._tops, sides, strict=True):
            root = root.replaced(at, side)
        return root

    def realised(self, root: Node, holds: bool = False) -> Node:
        """The user's tree, rewritten as the model was.

        With `holds`, a new guard in a sequence with memory is read only at its start, as the old one was.
        """
        real = self.source.root
        for panel, side in reversed(list(zip(self.panels, self.sides(root), strict=True))):
            if any(option.is_gated for option in panel.options):  # Inner panels first: outer ones move them.
                real = real.replaced(panel.position, _Realiser(self, real, side, holds).build(side, ()))
        return real


class _Realiser:
    def __init__(self, model: Surrogate, real: Node, side: Node, holds: bool) -> None:
        self.model, self.real, self.holds = model, real, holds
        self.order = [model._bodies[n.origin] for _, n in side.walk() if n.origin in model._bodies]

    def build(self, node: Node, conditions: tuple[Node, ...]) -> Node:
        """The real tree for a part that acts, behind those conditions."""
        model, option = self.model, self.model._bodies.get(node.origin)
        if node.kind is Kind.SEQUENCE:
            return self.build(node.children[-1], conditions + node.children[:-1])
        if option and option.inner is None:
            return self.guarded(option, self.real.at(option.position), conditions)
        position = model._selectors.get(node.origin) if node.origin is not None else None
        shell = replace(node, origin=None) if position is None else self.real.at(position)
        chooser = shell.with_children(
            self.build(child, ()) if has_action(child) else self.condition(child)[0]
            for child in node.children
        )
        if option and option.inner is not None:
            branch = self.real.at(option.position).replaced(option.inner[len(option.position) :], chooser)
            return self.guarded(option, branch, conditions)
        tests = [test for part in conditions for test in self.condition(part)]
        return sequence(_ENGINE, (*tests, chooser), memory=False) if tests else chooser

    def condition(self, node: Node) -> tuple[Node, ...]:
        model = self.model
        if node.origin in model._facts:
            return model._facts[node.origin].kept
        if node.origin in model._conditions and node == model.tree.root.at(node.origin or ()):
            return model._conditions[node.origin]
        parts = (self.condition(child) for child in node.children)
        children = (p[0] if len(p) == 1 else sequence(_ENGINE, p, memory=False) for p in parts)
        return (replace(node, origin=None, children=tuple(children)),)

    def guarded(self, option: LiveBranch, branch: Node, conditions: tuple[Node, ...]) -> Node:
        others = (part for part in conditions if self.model._facts.get(part.origin) is not option)
        tests = tuple(test for part in others for test in self.condition(part))
        gives_way = not (option.in_memory or option.latches) and self.has_passed(option)
        if tests != tuple(option.node.children[index] for index in option.replaced):
            latches = option.latches or (
                self.holds and option.is_sequence and branch.memory and not gives_way
            )
            branch = _with_tests(option, branch, tests, latches)
        # What stood above it could interrupt it. That still happens, if its conditions are read again.
        return rechecked(branch, _ENGINE) if gives_way else branch

    def has_passed(self, option: LiveBranch) -> bool:
        later = self.order[self.order.index(option) + 1 :]
        return any(other.parent == option.parent and other.number < option.number for other in later)


def _with_tests(option: LiveBranch, branch: Node, tests: tuple[Node, ...], latches: bool) -> Node:
    """The branch with these tests in place of its replaced conditions, or else after its kept ones."""
    if not option.is_sequence:
        return sequence(_ENGINE, (*tests, branch), memory=latches)
    kept, body, rank = option.kept, branch.children[option.lead :], option.gate[-1]
    in_place = branch.with_children((*kept[:rank], *tests, *kept[rank:], *body))
    if branch.memory == latches or not tests:
        return in_place
    if branch.memory and not kept:
        return rechecked(in_place, _ENGINE)
    lasting = (sequence(_ENGINE, body, memory=True),) if len(body) > 1 else body
    return branch.with_children((*kept, sequence(_ENGINE, (*tests, *lasting), memory=latches)))


def _numbered(node: Node, position: Position) -> Node:
    children: Iterator[Node] = (_numbered(child, (*position, i)) for i, child in enumerate(node.children))
    return replace(node, origin=position, children=tuple(children))
