"""The surrogate: a tree that the methods rewrite in place of a game's, whose real nodes no table can hold.

Each leaf branch is one action. A branch's kept conditions and its body's failures are one random variable:
whether it accepts. Several selector groups stand side by side, each in states of its own.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from btopt.domain.states import HIDDEN
from btopt.domain.vocabulary import Vocabulary
from btopt.expressions.syntax import Expression, Name, compare
from btopt.simulators.game.selectors import LiveBranch, SelectorGroup
from btopt.tree.branches import branch_name, has_action, is_condition, is_within, renumbered
from btopt.tree.edit import rechecked
from btopt.tree.nodes import Engine, Kind, Node, Position, Tree, selector, sequence
from btopt.tree.scope import EditScope, with_pins

GROUP = HIDDEN + "group"
_ENGINE = Engine.PY_TREES


def accepts(number: int) -> str:
    """The fact that the branch's kept conditions pass, and that its body does not fail."""
    return f"{HIDDEN}accepts {number}"


def allows(number: int) -> str:
    """The fact that its replaced conditions pass, where only ticking them shows that."""
    return f"{HIDDEN}allows {number}"


def _fact(name: str) -> Node:
    return Node(Kind.CONDITION, "", name)


def _is_opaque(branch: LiveBranch) -> bool:
    return any(node.kind is Kind.CONDITION for part in branch.replaced_conditions for _, node in part.walk())


@dataclass(frozen=True)
class _ListedScope(EditScope):
    listed: frozenset[Position] = frozenset()

    def allows(self, position: Position) -> bool:
        return position in self.listed and super().allows(position)


class Surrogate:
    """A game's tree as the methods see it, with the ways from the one to the other."""

    def __init__(
        self,
        source: Tree,
        scope: EditScope,
        groups: Sequence[SelectorGroup],
        *,
        refusing: Collection[Position],
        ran: Collection[Position],
        moves_long_branches: bool,
    ) -> None:
        """`refusing` are the branches that were seen to refuse, and `ran` the leaf branches seen to run."""
        self.source, self.groups, self._refusing = source, groups, refusing
        self.branches: dict[Position, LiveBranch] = {}
        """By their positions in the surrogate, as are the four below."""
        self.bodies: dict[Position | None, LiveBranch] = {}
        self.selectors: dict[Position | None, Position] = {}
        self.conditions: dict[Position | None, tuple[Node, ...]] = {}
        self.facts: dict[Position | None, LiveBranch] = {}
        self._tops = [()] if len(groups) == 1 else [(number, 1) for number in range(len(groups))]
        tops = [self._selector(g, None, g.position, at) for g, at in zip(groups, self._tops, strict=True)]
        sides = (sequence(_ENGINE, (_fact(f"{GROUP} {n}"), top), memory=False) for n, top in enumerate(tops))
        root = tops[0] if len(tops) == 1 else selector(_ENGINE, sides, memory=False)
        self.tree = source.with_root(renumbered(root))

        branches, scope = self.branches.items(), with_pins(scope, source.root)
        free = {at for at, b in branches if b.is_gated and any(is_within(leaf, b.position) for leaf in ran)}
        latching = {at for at, b in branches if b.latches and not (b.in_memory or moves_long_branches)}
        anchored = {at for at, b in branches if at not in free or b.position in scope.anchored}
        self.scope = _ListedScope(
            kept=frozenset(at for at, branch in branches if scope.pins(branch.position)),
            anchored=frozenset(anchored | latching),
            sealed=frozenset(at for at, branch in branches if branch.position in scope.sealed),
            reached=frozenset(at or () for at, real in self.selectors.items() if real in scope.reached),
            listed=frozenset(free | {at or () for at, real in self.selectors.items() if scope.allows(real)}),
        )

    @property
    def vocabulary(self) -> Vocabulary:
        """Action n is the branch of that number, in whichever group. The last is a tick that runs none."""
        numbers = range(max(len(group.branches) for group in self.groups))
        facts: dict[str, Expression] = {f(n): Name(f(n)) for n in numbers for f in (accepts, allows)}
        facts |= {f"{GROUP} {number}": compare(GROUP, "==", number) for number in range(len(self.groups))}
        used = {node.name for _, node in self.tree.root.walk()}
        return Vocabulary(
            (*(f"branch {number}" for number in numbers), "nothing"),
            {name: test for name, test in facts.items() if name in used},
            replaceable=frozenset(map(allows, numbers)),
        )

    def _selector(self, group: SelectorGroup, parent: int | None, real: Position, at: Position) -> Node:
        self.selectors[at] = real
        branches = [self._branch(group, b, (*at, rank)) for rank, b in enumerate(group.under(parent))]
        return selector(_ENGINE, branches, memory=self.source.root.at(real).memory)

    def _branch(self, group: SelectorGroup, branch: LiveBranch, at: Position) -> Node:
        self.branches[at] = branch
        parts = list(branch.replaced_conditions)
        if _is_opaque(branch):
            self.conditions[*at, 0] = branch.replaced_conditions
            parts = [_fact(allows(branch.number))]
        else:
            self.conditions |= {(*at, index): (part,) for index, part in enumerate(parts)}
        if branch.position in self._refusing or (branch.kept_conditions and branch.inner is not None):
            self.facts[*at, len(parts)] = branch
            parts.append(_fact(accepts(branch.number)))
        self.bodies[*at, len(parts)] = branch
        if branch.inner is None:
            body = Node(Kind.ACTION, f"branch {branch.number}", branch_name(branch.node))
        else:
            body = self._selector(group, branch.number, branch.inner, (*at, len(parts)))
        return sequence(
            _ENGINE, (*parts, body), memory=branch.latches and branch.in_memory, name=branch.node.name
        )

    def sides(self, root: Node) -> list[Node]:
        """The selector of each group, in a rewrite of the surrogate."""
        return [root] if len(self.groups) == 1 else [side.children[-1] for side in root.children]

    def joined(self, sides: Sequence[Node]) -> Node:
        """The rewrite that has these selectors."""
        root = self.tree.root
        for at, side in zip(self._tops, sides, strict=True):
            root = root.replaced(at, side)
        return root

    def to_real(self, root: Node, latching: bool = False) -> Node:
        """The user's tree, rewritten as the surrogate was.

        With `latching`, a new guard in a sequence with memory is read only at its start, as the old one was.
        """
        real = self.source.root
        for group, side in reversed(list(zip(self.groups, self.sides(root), strict=True))):
            if group.is_gated:  # Inner groups come first, since outer ones move them.
                real = real.replaced(group.position, _RealTree(self, real, side, latching).build(side, ()))
        return real

    def from_real(self, root: Node) -> Node:
        """A rewrite of the user's tree as one of the surrogate."""
        sides = [selector(_ENGINE, self._guarded_leaves(root, group), memory=False) for group in self.groups]
        return self.joined(sides)

    def _guarded_leaves(self, root: Node, group: SelectorGroup) -> Iterator[Node]:
        """The group's leaf branches in the order of `root`, each behind all the conditions on its way."""
        stand_ins = {branch.position: self.tree.root.at(at) for at, branch in self.branches.items()}
        leaves = {_body_origin(leaf): leaf for leaf in group.leaf_branches}
        found = [(position, leaves[node.origin]) for position, node in root.walk() if node.origin in leaves]
        top = next((n for n, (a, b) in enumerate(zip(found[0][0], found[-1][0], strict=False)) if a != b), 0)
        for position, leaf in found:
            path = group.path(leaf)
            tests = (test for met in _conditions_before(root, position, top) for test in _modelled(met, path))
            names = [accepts(branch.number) for branch in path]
            facts = (part for b in path for part in stand_ins[b.position].children if part.name in names)
            yield sequence(_ENGINE, (*tests, *facts, stand_ins[leaf.position].children[-1]), memory=False)


def _modelled(condition: Node, path: list[LiveBranch]) -> list[Node]:
    """A real condition as the surrogate has it. A kept one is there only as part of a fact."""
    origin = next((node.origin for _, node in condition.walk() if node.origin is not None), None)
    for branch in path:
        if any(is_within(origin, (*branch.position, index)) for index in branch.replaced):
            return [_fact(allows(branch.number)) if _is_opaque(branch) else condition]
    return [condition] if origin is None else []


def _body_origin(leaf: LiveBranch) -> Position | None:
    """The origin of a node that the branch keeps, whatever is done to its guard."""
    body = leaf.node.children[leaf.lead :] if leaf.is_sequence else ()
    return body[0].origin if body else leaf.position


def _conditions_before(root: Node, position: Position, top: int) -> Iterator[Node]:
    """The conditions that must pass for a tick to get to the node from its ancestor at depth `top`."""
    for depth in range(top, len(position)):
        if (host := root.at(position[:depth])).kind is Kind.SEQUENCE:
            yield from filter(is_condition, host.children[: position[depth]])


class _RealTree:
    """Builds one group's selector from the user's own nodes, in the shape of a rewritten side."""

    def __init__(self, surrogate: Surrogate, real: Node, side: Node, latching: bool) -> None:
        self.surrogate, self.real, self.latching = surrogate, real, latching
        self.order = [
            surrogate.bodies[node.origin] for _, node in side.walk() if node.origin in surrogate.bodies
        ]

    def build(self, node: Node, conditions: tuple[Node, ...]) -> Node:
        """The real tree for a part that acts, behind those conditions."""
        branch = self.surrogate.bodies.get(node.origin)
        if node.kind is Kind.SEQUENCE:
            return self.build(node.children[-1], conditions + node.children[:-1])
        if branch and branch.inner is None:
            return self.guarded(branch, self.real.at(branch.position), conditions)
        position = self.surrogate.selectors.get(node.origin)
        shell = replace(node, origin=None) if position is None else self.real.at(position)
        chooser = shell.with_children(
            self.build(child, ()) if has_action(child) else self.condition(child)[0]
            for child in node.children
        )
        if branch and branch.inner is not None:
            holder = self.real.at(branch.position).replaced(branch.inner[len(branch.position) :], chooser)
            return self.guarded(branch, holder, conditions)
        tests = [test for part in conditions for test in self.condition(part)]
        return sequence(_ENGINE, (*tests, chooser), memory=False) if tests else chooser

    def condition(self, node: Node) -> tuple[Node, ...]:
        """The real nodes for one of the surrogate's conditions."""
        surrogate = self.surrogate
        if node.origin in surrogate.facts:
            return surrogate.facts[node.origin].kept_conditions
        if node.origin in surrogate.conditions and node == surrogate.tree.root.at(node.origin or ()):
            return surrogate.conditions[node.origin]
        parts = map(self.condition, node.children)
        children = (part[0] if len(part) == 1 else sequence(_ENGINE, part, memory=False) for part in parts)
        return (replace(node, origin=None, children=tuple(children)),)

    def guarded(self, branch: LiveBranch, node: Node, conditions: tuple[Node, ...]) -> Node:
        """The branch's real node, with those conditions in the place of the ones that are replaced."""
        others = (part for part in conditions if self.surrogate.facts.get(part.origin) is not branch)
        tests = tuple(test for part in others for test in self.condition(part))
        # What stood above it could interrupt it. That still happens, if its conditions are read again.
        gives_way = not (branch.in_memory or branch.latches) and self.has_moved_up(branch)
        if tests != branch.replaced_conditions:
            latches = branch.latches or (
                self.latching and branch.is_sequence and node.memory and not gives_way
            )
            node = _with_tests(branch, node, tests, latches)
        return rechecked(node, _ENGINE) if gives_way else node

    def has_moved_up(self, branch: LiveBranch) -> bool:
        later = self.order[self.order.index(branch) + 1 :]
        return any(other.parent == branch.parent and other.number < branch.number for other in later)


def _with_tests(branch: LiveBranch, node: Node, tests: tuple[Node, ...], latches: bool) -> Node:
    """The branch's node with these tests in place of its replaced conditions, or else after its kept ones."""
    if not branch.is_sequence:
        return sequence(_ENGINE, (*tests, node), memory=latches)
    kept, body, rank = branch.kept_conditions, node.children[branch.lead :], branch.gate[-1]
    in_place = node.with_children((*kept[:rank], *tests, *kept[rank:], *body))
    if node.memory == latches or not tests:
        return in_place
    if node.memory and not kept:
        return rechecked(in_place, _ENGINE)
    lasting = (sequence(_ENGINE, body, memory=True),) if len(body) > 1 else body
    return node.with_children((*kept, sequence(_ENGINE, (*tests, *lasting), memory=latches)))
