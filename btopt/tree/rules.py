"""What each kind of node does when it is ticked, and when one of its children returns.

A rule never calls its children. It names the next one to tick, or its own status, and keeps all that
it must remember in a `TickMemory`. A tick can therefore be paused at any leaf, copied and compared.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from btopt.expressions.syntax import Expression
from btopt.tree.kinds import FAILURE as FAILURE
from btopt.tree.kinds import RUNNING as RUNNING
from btopt.tree.kinds import SKIPPED as SKIPPED
from btopt.tree.kinds import SUCCESS as SUCCESS
from btopt.tree.kinds import Status as Status
from btopt.tree.nodes import Kind, Node, Position

FOR_EVER = 1000
"""In a world, a loop of this many rounds or more is taken to have no limit, and its count is not kept."""

RuleKey = tuple[Position, str]
"""A node's position, and which part of the node is meant: itself ("") or one of its tests."""

Move = int | Status
"""The child to tick next, or the status to return."""


class TickMemory(NamedTuple):
    running: set[RuleKey]
    notes: dict[RuleKey, Any]


class Outcome(NamedTuple):
    """What a child has just returned."""

    child: int
    status: Status
    resumed: bool
    """Whether it was running before this tick."""


@dataclass(eq=False)
class Rule:
    key: RuleKey
    children: tuple[Rule, ...] = ()

    def start(self, memory: TickMemory) -> Move:
        return 0

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        return outcome.status

    def acts(self) -> bool:
        return any(child.acts() for child in self.children)

    def fit_to_steps(self) -> None:
        """Adapt the rule to a world whose time passes in steps."""

    def marks_itself(self, memory: TickMemory) -> bool:
        """Whether the engine marks it as running before it ticks a child."""
        return bool(self.children)

    def lingers(self, memory: TickMemory) -> bool:
        """Whether it counts as running after passing on a skip, until its parent resets it.

        In BehaviorTree.CPP every node that `marks_itself` does. That shows only in a count that is
        not cleared, or in a guard attribute that is not read again, so only those cases are noted.
        """
        return any(child.key in memory.running for child in self.children)

    def forget(self, memory: TickMemory) -> None:
        """Called when the node finishes, and when it is interrupted."""
        memory.notes.pop(self.key, None)

    def halt(self, memory: TickMemory) -> None:
        if self.key in memory.running:
            memory.running.remove(self.key)
            self.forget(memory)
            self.halt_children(memory)

    def halt_children(self, memory: TickMemory, but: int | None = None) -> None:
        for index, child in enumerate(self.children if memory.running else ()):
            if index != but:
                child.halt(memory)


class Remembering(Rule):
    """A node whose note outlives its run."""

    def forget(self, memory: TickMemory) -> None:
        pass


@dataclass(eq=False, kw_only=True)
class LeafRule(Rule):
    """A leaf, or a test that a node holds. Whoever drives the tick gives its status."""

    node: Node
    test: Expression | None

    def acts(self) -> bool:
        return self.node.kind is Kind.ACTION and not self.key[1]


@dataclass(eq=False, kw_only=True)
class Constant(Rule):
    status: Status

    def start(self, memory: TickMemory) -> Move:
        return self.status


@dataclass(eq=False, kw_only=True)
class Chain(Rule):
    """A sequence, which goes on while its children succeed, or a selector, while they fail.

    Its note is the child to resume at, and whether every child so far was skipped.
    """

    goes_on: Status
    resumes: bool
    pauses_after: Collection[int] = ()
    """The children after which it returns RUNNING, and asks to be ticked again."""

    def fit_to_steps(self) -> None:
        """A game ticks again at once when asked to, so a pause with no action before it takes no time."""
        self.pauses_after = {child for child in self.pauses_after if self.children[child].acts()}

    def start(self, memory: TickMemory) -> Move:
        if not self.resumes:
            self.forget(memory)
        return int(memory.notes.get(self.key, (0,))[0]) if self.children else self.goes_on

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        child, status, resumed = outcome
        all_skipped = child == 0 or memory.notes.get(self.key, (0, False))[1]
        if status is RUNNING:
            self.halt_children(memory, but=child)
            self.note(memory, child, all_skipped and child > 0, stays=True)
            return RUNNING
        if status not in (self.goes_on, SKIPPED):
            return self.stop(memory, child, status)
        self.children[child].halt(memory)
        all_skipped = all_skipped and status is SKIPPED
        if child + 1 == len(self.children):
            memory.notes.pop(self.key, None)
            return SKIPPED if all_skipped else self.goes_on
        pauses = child in self.pauses_after and status is not SKIPPED and not resumed
        self.note(memory, child + 1, all_skipped, stays=pauses)
        return RUNNING if pauses else child + 1

    def note(self, memory: TickMemory, child: int, all_skipped: bool, stays: bool) -> None:
        """Note no more than is needed, so that ticks with the same future compare equal."""
        note = (child if stays and self.resumes else 0, all_skipped)
        if any(note):
            memory.notes[self.key] = note
        else:
            memory.notes.pop(self.key, None)

    def stop(self, memory: TickMemory, child: int, status: Status) -> Move:
        return status


class LastingSequence(Remembering, Chain):
    """SequenceWithMemory: keeps its place after a failure or an interruption."""

    def stop(self, memory: TickMemory, child: int, status: Status) -> Move:
        self.note(memory, child, all_skipped=False, stays=True)
        return status


class StarSequence(LastingSequence):
    """SequenceStar: keeps its place after a failure, but not after an interruption."""

    def halt(self, memory: TickMemory) -> None:
        if self.key in memory.running:
            memory.notes.pop(self.key, None)
        super().halt(memory)


@dataclass(eq=False, kw_only=True)
class Arms(Rule):
    """The first `tests` children choose one of the rest: IfThenElse, WhileDoElse and Switch."""

    tests: int
    rechecks: bool

    def start(self, memory: TickMemory) -> Move:
        if self.rechecks:
            return 0
        return next((i for i, child in enumerate(self.children) if child.key in memory.running), 0)

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        child, status, _ = outcome
        if status is SKIPPED and self.marks_itself(memory):
            self.halt_children(memory)
        if child >= self.tests or status in (RUNNING, SKIPPED):
            return status
        if status is FAILURE and child + 1 < self.tests:
            return child + 1
        arm = self.tests + child + (status is FAILURE)
        self.halt_children(memory, but=arm)
        return arm if arm < len(self.children) else FAILURE


class Switch(Arms):
    def marks_itself(self, memory: TickMemory) -> bool:
        return False


@dataclass(eq=False, kw_only=True)
class Guarded(Rule):
    """A test, then the node that it guards: guard attributes, and EternalGuard."""

    passes: Status
    """What the test must return for the node to be ticked."""
    otherwise: Status
    rechecks: bool

    def marks_itself(self, memory: TickMemory) -> bool:
        return False

    def start(self, memory: TickMemory) -> Move:
        return 1 if self.children[1].key in memory.running and not self.rechecks else 0

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        guarded = self.children[1]
        if outcome.child == 1:
            if (
                outcome.status is SKIPPED
                and guarded.children
                and (outcome.resumed or guarded.marks_itself(memory))
            ):
                memory.running.add(guarded.key)
            return outcome.status
        if outcome.status is self.passes:
            return 1
        guarded.halt(memory)
        return self.otherwise


class Precondition(Remembering, Guarded):
    """Its test is not read again until the child finishes, even if the child is interrupted."""

    def start(self, memory: TickMemory) -> Move:
        return 1 if self.key in memory.notes else 0

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        if outcome.child == 1 and outcome.status in (SUCCESS, FAILURE):
            memory.notes.pop(self.key, None)
        elif outcome.child == 1:
            memory.notes[self.key] = True
        return super().resume(memory, outcome)


@dataclass(eq=False, kw_only=True)
class Relabel(Rule):
    """A decorator that turns some of its child's statuses into others."""

    changes: Mapping[Status, Status] = field(default_factory=dict)

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        return self.changes.get(outcome.status, outcome.status)


@dataclass(eq=False, kw_only=True)
class Loop(Rule):
    """Repeat and Retry: run the child until it has returned `counted` so many times (-1: for ever)."""

    counted: Status
    times: int
    restarts: bool
    """Whether a child that had been running starts its next round in the same tick."""

    def start(self, memory: TickMemory) -> Move:
        return 0 if self.times else self.counted

    def fit_to_steps(self) -> None:
        self.times = -1 if self.times >= FOR_EVER else self.times

    def lingers(self, memory: TickMemory) -> bool:
        return self.key in memory.notes

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        if outcome.status is not RUNNING:
            self.halt_children(memory)
        if outcome.status is not self.counted:
            return outcome.status
        if self.times > 0:
            memory.notes[self.key] = memory.notes.get(self.key, 0) + 1
            if memory.notes[self.key] == self.times:
                return self.counted
        return 0 if self.restarts and outcome.resumed else RUNNING


@dataclass(eq=False, kw_only=True)
class Once(Remembering):
    """RunOnce and OneShot: after the child has ended in one of `final`, it is never ticked again."""

    final: tuple[Status, ...]
    then_skips: bool

    def marks_itself(self, memory: TickMemory) -> bool:
        return self.key not in memory.notes

    def start(self, memory: TickMemory) -> Move:
        status: Status | None = memory.notes.get(self.key)
        return status or 0

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        if outcome.status in self.final:
            memory.notes[self.key] = SKIPPED if self.then_skips else outcome.status
        return outcome.status


class TryCatch(Rule):
    """A sequence, and a last child that runs if that fails."""

    def start(self, memory: TickMemory) -> Move:
        return int(self.children[1].key in memory.running)

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        if outcome.child == 0:
            return 1 if outcome.status is FAILURE else outcome.status
        return RUNNING if outcome.status is RUNNING else FAILURE
