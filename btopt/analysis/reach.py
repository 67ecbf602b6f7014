"""Which nodes a tick can reach, found by sending sets of states through the tree.

It errs only towards reaching: once an action has run, and under a node that is not followed here, the state
may be any. So a node that is not reached can never run.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from btopt.analysis.guesses import tests_of
from btopt.analysis.logic import Logic, StateSet
from btopt.expressions.syntax import Expression, names
from btopt.tree.nodes import Kind, Node, Position
from btopt.tree.rules import FAILURE, RUNNING, SKIPPED, SUCCESS, Status
from btopt.tree.semantics import ATTRIBUTES, CONSTANTS, RELABELS, case_tests

_PLAIN_CHAINS = ("", "Fallback", "ReactiveFallback", "Selector", "Sequence", "ReactiveSequence")


class Reach(NamedTuple):
    fresh: StateSet
    """The states that get here in a tick in which nothing has happened yet."""
    later: StateSet
    """Those that may get here after something has."""

    def within(self, states: StateSet) -> Reach:
        return Reach(self.fresh & states, self.later & states)

    def join(self, other: Reach) -> Reach:
        return Reach(self.fresh | other.fresh, self.later | other.later)

    def any(self) -> bool:
        return bool(self.fresh.any() or self.later.any())


Outcomes = dict[Status, Reach]
"""The states in which a node returns each status. One that it never returns is left out."""


class Sweep:
    def __init__(self, root: Node, logic: Logic, fallible: bool) -> None:
        """A `fallible` action may fail or go on running in any state. Any other succeeds where it can run."""
        self.logic, self.fallible = logic, fallible
        self.nothing = ~logic.everything & logic.everything
        self.reached: set[Position] = set()
        self._anywhere = Reach(self.nothing, logic.everything)
        self._from_anywhere: dict[Position, Outcomes] = {}
        self._tested = {name for _, node in root.walk() for test in tests_of(node) for name in names(test)}

    def visit(self, node: Node, position: Position, reach: Reach, resumed: bool = False) -> Outcomes:
        """`resumed` says that the parent comes back to a running child without testing anything."""
        ends: list[tuple[Status, Reach]] = []
        for attribute, test in node.guards:
            yes, no = self._split(node, test, reach)
            passes, otherwise = ATTRIBUTES[attribute]
            reach, stopped = (yes, no) if passes is SUCCESS else (no, yes)
            ends.append((otherwise, stopped))
        if reach.any():
            outcomes = self._tick(node, position, reach)
            if node.kind is not Kind.ACTION or SUCCESS in outcomes:
                self.reached.add(position)
            ends += outcomes.items()
            if RUNNING in outcomes and (resumed or node.guards) and not node.memory:
                if position not in self._from_anywhere:
                    self._from_anywhere[position] = self._tick(node, position, self._anywhere)
                ends += self._from_anywhere[position].items()
            if RUNNING in outcomes and "_while" in dict(node.guards):
                ends.append((SKIPPED, self._anywhere))
        outputs = (value.strip("{}") for _, value in node.ports if value.startswith("{") and not node.builtin)
        changes = not self._tested.isdisjoint([*node.writes, *(() if self.logic.has_world else outputs)])
        return dict.fromkeys(_merged(ends), self._anywhere) if changes else _merged(ends)

    def _tick(self, node: Node, position: Position, reach: Reach) -> Outcomes:
        def child(index: int, states: Reach) -> Outcomes:
            resumed = node.memory or node.builtin in ("IfThenElse", "Precondition")
            return self.visit(node.children[index], (*position, index), states, resumed)

        count = len(node.children)
        if node.kind in (Kind.CHECK, Kind.CONDITION):
            return _merged(zip((SUCCESS, FAILURE), self._split(node, node.test, reach), strict=True))
        if node.kind in (Kind.CONSTANT, Kind.SCRIPT):
            return {CONSTANTS.get(node.builtin, SUCCESS): reach}
        if node.kind is Kind.ACTION and not self.fallible:
            available = self.logic.available(node)
            done = [(SUCCESS, self._anywhere)] if reach.within(available).any() else []
            return _merged([*done, (FAILURE, reach.within(~available))])
        if node.kind in (Kind.SELECTOR, Kind.SEQUENCE) and node.builtin in _PLAIN_CHAINS:
            goes_on = SUCCESS if node.kind is Kind.SEQUENCE else FAILURE
            ends, skipped = [], True
            for index in range(count):
                outcomes = child(index, reach)
                skipped &= SKIPPED in outcomes
                ends += [end for end in outcomes.items() if end[0] not in (goes_on, SKIPPED)]
                onward = _merged((goes_on, outcomes[s]) for s in (goes_on, SKIPPED) if s in outcomes)
                if not onward:
                    return _merged(ends)
                reach = onward[goes_on]
            # Which of these states skipped every child is not kept, so none is claimed to be fresh.
            return _merged([*ends, (goes_on, reach), *[(SKIPPED, _stale(reach))] * skipped])
        if count == 1 and (node.kind is Kind.SUBTREE or node.builtin in RELABELS):
            changes = RELABELS.get(node.builtin, {})
            ends = [(changes.get(status, status), states) for status, states in child(0, reach).items()]
            if node.builtin == "Delay":
                ends += child(0, self._anywhere).items()
            stopped = node.builtin == "Timeout" and RUNNING in dict(ends)
            return _merged([*ends, *[(FAILURE, self._anywhere)] * stopped])
        if count == 1 and node.builtin in ("Precondition", "EternalGuard"):
            yes, no = self._split(node, node.test, reach)
            otherwise = Status.__members__.get(node.port("else").upper(), FAILURE)
            return _merged([*child(0, yes).items(), (otherwise, no)])
        if count > 1 and node.builtin in ("IfThenElse", "WhileDoElse"):
            ends = []
            for status, states in child(0, reach).items():
                arm = {SUCCESS: 1, FAILURE: 2}.get(status, count)
                ends += child(arm, states).items() if arm < count else [(status, states)]
            return _merged(ends)
        if count and node.builtin.startswith("Switch"):
            ends = []
            for index, test in enumerate(case_tests(node)):
                yes, reach = self._split(node, test, reach)
                ends += child(index, yes).items()
            return _merged([*ends, *child(count - 1, reach).items()])
        for index in range(0 if node.kind is Kind.ACTION else count):
            child(index, self._anywhere)
        return dict.fromkeys((SUCCESS, FAILURE, RUNNING), self._anywhere)

    def _split(self, node: Node, test: Expression | None, reach: Reach) -> tuple[Reach, Reach]:
        holds = self.logic.where(self.logic.meaning(node, test))
        return reach.within(holds), reach.within(~holds)


def _stale(reach: Reach) -> Reach:
    return Reach(reach.fresh & ~reach.fresh, reach.fresh | reach.later)


def _merged(ends: Iterable[tuple[Status, Reach]]) -> Outcomes:
    outcomes: Outcomes = {}
    for status, reach in ends:
        if reach.any():
            outcomes[status] = outcomes[status].join(reach) if status in outcomes else reach
    return outcomes
