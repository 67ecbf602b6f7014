"""Moving branches, within what the user's pins and the tree's interruptions allow."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from btopt.decisions.gates import GatedTree
from btopt.tree.branches import branch_indices, is_brief, nodes_in
from btopt.tree.edit import can_recheck, rechecked
from btopt.tree.nodes import Node, Position

Order = Mapping[Position, tuple[Position, ...]]
"""For some of the input's selectors, the children that each now has, all by their positions in the input."""


class Freedom(NamedTuple):
    """How one selector's children may move."""

    children: tuple[Position, ...]
    fixed: frozenset[Position]
    """Nothing passes these, and they pass nothing."""
    held: frozenset[Position]
    """These would not give way once running, so all that is above them stays above."""

    def may_pass(self, later: Position, earlier: Position) -> bool:
        return later not in self.held and not self.fixed & {later, earlier}

    def permits(self, order: Sequence[Position]) -> bool:
        return not (self.fixed or self.held) or all(
            above < below or self.may_pass(above, below)
            for rank, above in enumerate(order)
            for below in order[rank + 1 :]
        )

    def sorted(self, key: Callable[[Position], float]) -> tuple[Position, ...]:
        """The children by rising key, as far as they may move."""
        order: list[Position] = []
        for child in self.children:
            rank = len(order)
            while rank and key(child) < key(order[rank - 1]) and self.may_pass(child, order[rank - 1]):
                rank -= 1
            order.insert(rank, child)
        return tuple(order)


def freedoms(gated: GatedTree, root: Node, long_branches_move: bool) -> dict[Position, Freedom]:
    """For each selector that may be reordered. `root` is the input, with or without new guards."""
    found = {}
    for _, node in nodes_in(root):
        if node.origin is None or not gated.scope.allows(node.origin) or not (free := branch_indices(node)):
            continue
        children = {(*node.origin, index): child for index, child in enumerate(node.children)}
        fixed = {
            position
            for position, child in children.items()
            if position[-1] not in free
            or position in gated.scope.anchored
            or not (long_branches_move or is_brief(child))
        }
        held = {position for position, child in children.items() if not (node.memory or can_recheck(child))}
        found[node.origin] = Freedom(tuple(children), frozenset(fixed), frozenset(held))
    return found


def moves(free: Mapping[Position, Freedom], order: Order) -> Iterator[tuple[Order, Position, Position]]:
    """Each order that is one move away, with the branch that moved and the last one that it passed.

    Moves to the top come first, since the first branches decide the most.
    """
    for target in range(max(map(len, order.values()), default=0)):
        for at, before in order.items():
            for source in range(len(before) if target < len(before) else 0):
                children = list(before)
                children.insert(target, children.pop(source))
                if source not in (target, target - 1) and free[at].permits(children):
                    yield {**order, at: tuple(children)}, before[source], before[target]


def arranged(
    root: Node, order: Order, finish: Callable[[Node, Position], Node] = lambda node, _: node
) -> Node:
    """`root`, which is in the input's order, put in this one. `finish` has the last word on each child."""
    selectors = {node.origin: node for _, node in root.walk() if node.origin in order}

    def build(node: Node) -> Node:
        if node.origin is None or node.origin not in order:
            return node.with_children(map(build, node.children))
        return node.with_children(
            finish(build(selectors[p[:-1]].children[p[-1]]), p) for p in order[node.origin]
        )

    return build(root)


def interruptible(
    gated: GatedTree, root: Node, order: Order, guarded: frozenset[Position] = frozenset()
) -> Node:
    """`root` in the new order, with the guards re-checked that would otherwise hide a choice.

    In a reactive selector those are the guards of a branch that has passed another, which could
    interrupt it, and the new guards (`guarded`) of brief branches, which now give way to later ones.
    """
    source = gated.source
    passing = {
        child
        for children in order.values()
        for rank, child in enumerate(children)
        if any(below < child for below in children[rank + 1 :])
    }

    def finish(branch: Node, position: Position) -> Node:
        gives_way = position in passing or (position in guarded and is_brief(branch))
        reactive = not source.root.at(position[:-1]).memory
        return rechecked(branch, source.engine) if reactive and gives_way else branch

    return arranged(root, order, finish)
