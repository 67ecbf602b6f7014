"""The choices that a tree has in a live game.

A *panel* is a selector with several branches, together with the selectors that lie straight below it.
Each of their children is an *option*: some leading conditions, and then a body or one of those selectors.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from btopt.tree.branches import actions, branch_indices, is_condition
from btopt.tree.nodes import Kind, Node, Position
from btopt.tree.scope import EditScope


@dataclass(frozen=True)
class LiveBranch:
    number: int
    """Depth first within its panel."""
    node: Node
    position: Position
    parent: int | None
    """The option that holds its selector, unless that is the panel's own."""
    in_memory: bool
    """Whether its selector goes on with a running child, and asks no other."""
    is_gated: bool
    lead: int
    """How many conditions stand at the head of its sequence."""
    replaced: tuple[int, ...]
    """Which of them a new guard replaces."""
    inner: Position | None
    """Its selector. An option without one is a *unit*."""

    @property
    def is_sequence(self) -> bool:
        return self.node.kind is Kind.SEQUENCE

    @property
    def kept(self) -> tuple[Node, ...]:
        return tuple(self.node.children[i] for i in range(self.lead) if i not in self.replaced)

    @property
    def gate(self) -> Position:
        """The node in front of which its guard is read."""
        return (*self.position, (*self.replaced, self.lead)[0]) if self.is_sequence else self.position

    @cached_property
    def latches(self) -> bool:
        """Whether its guard is read only as it starts. Otherwise it is read on every tick."""
        restarts = self.is_sequence and not self.node.memory
        if restarts and (self.replaced or len(self.node.children) > self.lead + 1):
            return False
        return self.in_memory or (self.inner is None and len(list(actions(self.node))) > 1)


@dataclass(frozen=True)
class SelectorGroup:
    position: Position
    options: tuple[LiveBranch, ...]

    @cached_property
    def units(self) -> tuple[LiveBranch, ...]:
        return tuple(option for option in self.options if option.inner is None)

    def under(self, parent: int | None) -> list[LiveBranch]:
        return [option for option in self.options if option.parent == parent]

    def path(self, option: LiveBranch) -> list[LiveBranch]:
        """The option, and those that hold it."""
        return [option] if option.parent is None else [option, *self.path(self.options[option.parent])]

    def passed_over(self, running: LiveBranch) -> frozenset[int]:
        """The units that no guard can start in place of one that is running."""
        skipped = {
            sibling.number
            for step in self.path(running)
            for sibling in self.under(step.parent)
            if (step.in_memory if sibling.number < step.number else step.latches and sibling is not step)
        }
        return frozenset(u.number for u in self.units if any(s.number in skipped for s in self.path(u)))


def find_panels(root: Node, scope: EditScope, replaces: Callable[[Node], bool]) -> tuple[SelectorGroup, ...]:
    """`replaces` says whether a guard may stand in for a check or a custom condition.

    A tree that offers no choice is one panel of one unit.
    """

    def replaceable(part: Node) -> bool:
        leaves = (node for _, node in part.walk() if not node.children)
        return not scope.holds_pin(part.origin or ()) and all(map(replaces, leaves))

    def add(options: list[LiveBranch], at: Position, parent: int | None) -> None:
        selector = root.at(at)
        for index, node in enumerate(selector.children):
            position, is_sequence = (*at, index), node.kind is Kind.SEQUENCE
            is_gated = index in branch_indices(selector) and scope.allows(position)
            lead = list(takewhile(is_condition, node.children)) if is_sequence else []
            replaced = tuple(i for i, part in enumerate(lead) if is_gated and replaceable(part))
            body = (*position, len(lead)) if len(node.children) == len(lead) + 1 and is_sequence else position
            inner = body if branch_indices(root.at(body)) else None
            number = len(options)
            options.append(
                LiveBranch(
                    number, node, position, parent, selector.memory, is_gated, len(lead), replaced, inner
                )
            )
            if inner is not None:
                add(options, inner, number)

    def panels() -> Iterator[SelectorGroup]:
        taken: set[Position | None] = set()
        for position, node in root.walk():
            if position not in taken and branch_indices(node):
                options: list[LiveBranch] = []
                add(options, position, None)
                taken.update(option.inner for option in options)
                if any(option.is_gated for option in options):
                    yield SelectorGroup(position, tuple(options))

    whole = LiveBranch(0, root, (), None, in_memory=False, is_gated=False, lead=0, replaced=(), inner=None)
    return tuple(panels()) or (SelectorGroup((), (whole,)),)
