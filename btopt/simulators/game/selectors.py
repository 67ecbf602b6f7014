"""The choices that a tree has in a game: its selectors, in groups, and their branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from btopt.decisions.index import ranks
from btopt.tree.branches import actions, branch_indices, branch_name, is_condition
from btopt.tree.nodes import Kind, Node, Position
from btopt.tree.scope import EditScope

NONE = -1
"""In place of a leaf branch's number: none is preferred, none ran, or none is running."""


@dataclass(frozen=True, kw_only=True)
class LiveBranch:
    """A selector's child: some leading conditions, and then a body or another selector."""

    number: int
    """Depth first within its group."""
    node: Node
    position: Position
    parent: int | None = None
    """The branch that holds its selector, unless that is the group's top one."""
    in_memory: bool = False
    """Whether its selector goes on with a running child, and asks no other."""
    is_gated: bool = False
    """Whether it may get a new guard."""
    lead: int = 0
    """How many conditions stand at the head of its sequence."""
    replaced: tuple[int, ...] = ()
    """Which of them a new guard replaces."""
    inner: Position | None = None
    """Its selector. A branch without one is a leaf branch."""

    @property
    def is_sequence(self) -> bool:
        return self.node.kind is Kind.SEQUENCE

    @property
    def kept_conditions(self) -> tuple[Node, ...]:
        return tuple(self.node.children[i] for i in range(self.lead) if i not in self.replaced)

    @property
    def replaced_conditions(self) -> tuple[Node, ...]:
        return tuple(self.node.children[index] for index in self.replaced)

    @property
    def gate(self) -> Position:
        """The node in front of which its guard is read."""
        if not self.is_sequence:
            return self.position
        return (*self.position, self.replaced[0] if self.replaced else self.lead)

    @cached_property
    def latches(self) -> bool:
        """Whether its guard is read only as it starts. Otherwise it is read on every tick."""
        restarts = self.is_sequence and not self.node.memory
        if restarts and (self.replaced or len(self.node.children) > self.lead + 1):
            return False
        return self.in_memory or (self.inner is None and len(list(actions(self.node))) > 1)

    @property
    def label(self) -> str:
        return f"{branch_name(self.node)} at {ranks(self.position)}"


@dataclass(frozen=True)
class SelectorGroup:
    """A selector with the selectors straight below it. Together they choose one leaf branch."""

    position: Position
    branches: tuple[LiveBranch, ...]

    @cached_property
    def leaf_branches(self) -> tuple[LiveBranch, ...]:
        return tuple(branch for branch in self.branches if branch.inner is None)

    @property
    def is_gated(self) -> bool:
        return any(branch.is_gated for branch in self.branches)

    @cached_property
    def choices(self) -> dict[int, str]:
        """The label of each leaf branch that a learner may prefer, and first that of preferring none."""
        as_written = {NONE: f"as written at {ranks(self.position)}"}
        return as_written | {branch.number: branch.label for branch in self.leaf_branches}

    @cached_property
    def places(self) -> dict[int, str]:
        """The label of its place while a leaf branch runs and keeps others from starting, or none does."""
        free = f"selector {ranks(self.position)}"
        return {NONE: free} | {
            branch.number: f"{free}; {branch.label} running" for branch in self.leaf_branches
        }

    def under(self, parent: int | None) -> list[LiveBranch]:
        """The children of one selector."""
        return [branch for branch in self.branches if branch.parent == parent]

    def path(self, branch: LiveBranch) -> list[LiveBranch]:
        """The branch, and those that hold it."""
        return [branch] if branch.parent is None else [branch, *self.path(self.branches[branch.parent])]

    def blocked_by(self, running: LiveBranch) -> frozenset[int]:
        """The leaf branches that no guard can start in place of one that is running."""
        skipped = {
            sibling.number
            for step in self.path(running)
            for sibling in self.under(step.parent)
            if (step.in_memory if sibling.number < step.number else step.latches and sibling is not step)
        }
        blocked = (leaf for leaf in self.leaf_branches if any(b.number in skipped for b in self.path(leaf)))
        return frozenset(leaf.number for leaf in blocked)


def find_groups(root: Node, scope: EditScope, replaces: Callable[[Node], bool]) -> tuple[SelectorGroup, ...]:
    """The tree's groups. One that offers no choice is one group of one branch.

    `replaces` says whether a guard may stand in for a check or a custom condition.
    """

    def is_replaceable(condition: Node) -> bool:
        leaves = (node for _, node in condition.walk() if not node.children)
        position = condition.origin or ()
        return scope.allows(position) and not scope.holds_pin(position) and all(map(replaces, leaves))

    def add(branches: list[LiveBranch], at: Position, parent: int | None) -> None:
        selector = root.at(at)
        for index, node in enumerate(selector.children):
            position = (*at, index)
            is_sequence = node.kind is Kind.SEQUENCE
            is_gated = index in branch_indices(selector) and scope.allows(position)
            lead = list(takewhile(is_condition, node.children)) if is_sequence else []
            body = (*position, len(lead)) if is_sequence and len(node.children) == len(lead) + 1 else position
            branch = LiveBranch(
                number=len(branches),
                node=node,
                position=position,
                parent=parent,
                in_memory=selector.memory,
                is_gated=is_gated,
                lead=len(lead),
                replaced=tuple(
                    i for i, condition in enumerate(lead) if is_gated and is_replaceable(condition)
                ),
                inner=body if branch_indices(root.at(body)) else None,
            )
            branches.append(branch)
            if branch.inner is not None:
                add(branches, branch.inner, branch.number)

    def groups() -> Iterator[SelectorGroup]:
        taken: set[Position | None] = set()
        for position, node in root.walk():
            if position not in taken and branch_indices(node):
                branches: list[LiveBranch] = []
                add(branches, position, None)
                taken.update(branch.inner for branch in branches)
                yield SelectorGroup(position, tuple(branches))

    gated = tuple(group for group in groups() if group.is_gated)
    return gated or (SelectorGroup((), (LiveBranch(number=0, node=root, position=()),)),)
