"""What each kind of node does when it is ticked, and when one of its children returns.

A rule never calls its children. It names the next one to tick, or its own status, and keeps all that
it must remember in a `TickMemory`. A tick can therefore be paused at any leaf, copied and compared.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from btopt.expressions.syntax import Expression
from btopt.tree.kinds import FAILURE, RUNNING, SKIPPED, SUCCESS, Status
from btopt.tree.nodes import Kind, Node, Position

UNLIMITED_ROUNDS = 1000
"""In a world, a loop of this many rounds or more is taken to have no limit, and its count is not kept."""

RuleKey = tuple[Position, str]
"""A node's position, and which part of the node is meant: itself ("") or one of its tests."""

CLOCK = "clock"
"""The part of a timer that asks whether its time has passed."""
NOT_RESET = "not reset"
"""The part under which a parent notes that a child has ended, and will be ticked again as it is."""

NextStep = int | Status
"""The child to tick next, or the status to return."""


class TickMemory(NamedTuple):
    """The running nodes, and what each node remembers."""

    running: set[RuleKey]
    notes: dict[RuleKey, Any]


class ChildResult(NamedTuple):
    """What a child has just returned."""

    child: int
    status: Status
    resumed: bool
    """Whether it was running before this tick."""


@dataclass(eq=False)
class Rule:
    """How one node ticks. This base passes on the status of its only child, as a subtree call does."""

    key: RuleKey
    children: tuple[Rule, ...] = ()

    def start(self, memory: TickMemory) -> NextStep:
        """What it does when it is ticked."""
        return 0

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        """What it does when a child returns."""
        return result.status

    def walk(self) -> Iterator[Rule]:
        """This rule and all below it, parents first."""
        stack = [self]
        while stack:
            yield (rule := stack.pop())
            stack.extend(reversed(rule.children))

    def acts(self) -> bool:
        """Whether it holds an action."""
        return any(child.acts() for child in self.children)

    def fit_to_steps(self) -> None:
        """Adapt the rule to a world whose time passes in steps."""

    def marks_itself(self, memory: TickMemory) -> bool:
        """Whether the engine marks it as running before it ticks a child."""
        return bool(self.children)

    def runs_after_skip(self, memory: TickMemory, resumed: bool) -> bool:
        """Whether a skip leaves it marked as running, so that its guard attributes are not read again."""
        return bool(self.children) and (resumed or self.marks_itself(memory))

    def lingers(self, memory: TickMemory) -> bool:
        """Whether it counts as running after passing on a skip, until its parent resets it.

        In BehaviorTree.CPP every node that `marks_itself` does. That shows only in a count that is
        not cleared, or in a guard attribute that is not read again, so only those cases are noted.
        """
        return any(child.key in memory.running for child in self.children)

    def remember(self, memory: TickMemory, note: tuple[int, ...]) -> None:
        """Keep the note, unless it is all zeros, so that ticks with the same future compare equal."""
        if any(note):
            memory.notes[self.key] = note
        else:
            memory.notes.pop(self.key, None)

    def forget(self, memory: TickMemory) -> None:
        """Called when the node finishes, and when it is interrupted."""
        memory.notes.pop(self.key, None)

    def record(self, memory: TickMemory, status: Status) -> None:
        """Note that it has returned `status`."""
        if status is RUNNING or (status is SKIPPED and self.lingers(memory)):
            memory.running.add(self.key)
        else:
            memory.running.discard(self.key)
            self.forget(memory)
            self.halt_children(memory)

    def halt(self, memory: TickMemory) -> None:
        """Interrupt it, if it is running."""
        if self.key in memory.running:
            memory.running.remove(self.key)
            self.forget(memory)
            self.halt_children(memory)

    def halt_children(self, memory: TickMemory, but: int | None = None) -> None:
        for index, child in enumerate(self.children if memory.running else ()):
            if index != but:
                child.halt(memory)


class PersistentRule(Rule):
    """A node whose note outlives its run."""

    def forget(self, memory: TickMemory) -> None:
        pass


class PersistentUnlessHalted(PersistentRule):
    """A node whose note outlives its run, but not an interruption."""

    def halt(self, memory: TickMemory) -> None:
        if self.key in memory.running:
            memory.notes.pop(self.key, None)
        super().halt(memory)


class UnknownRule(Rule):
    """A node whose meaning is not known. It can be analysed, but not ticked."""


@dataclass(eq=False, kw_only=True)
class LeafRule(Rule):
    """A leaf, or a test that a node holds. Whoever drives the tick gives its status."""

    node: Node
    test: Expression | None

    def acts(self) -> bool:
        return self.node.kind is Kind.ACTION and not self.key[1]


@dataclass(eq=False, kw_only=True)
class ConstantRule(Rule):
    """A leaf that always has one status."""

    status: Status

    def start(self, memory: TickMemory) -> NextStep:
        return self.status


@dataclass(eq=False, kw_only=True)
class ChainRule(Rule):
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

    def start(self, memory: TickMemory) -> NextStep:
        if not self.resumes:
            self.forget(memory)
        return int(memory.notes.get(self.key, (0,))[0]) if self.children else self.goes_on

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        child, status, resumed = result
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
        self.remember(memory, (child if stays and self.resumes else 0, all_skipped))

    def stop(self, memory: TickMemory, child: int, status: Status) -> NextStep:
        return status


class MemorySequenceRule(PersistentRule, ChainRule):
    """SequenceWithMemory: keeps its place after a failure or an interruption."""

    def stop(self, memory: TickMemory, child: int, status: Status) -> NextStep:
        self.note(memory, child, all_skipped=False, stays=True)
        return status


class StarSequenceRule(PersistentUnlessHalted, MemorySequenceRule):
    """SequenceStar: keeps its place after a failure, but not after an interruption."""


@dataclass(eq=False, kw_only=True)
class ConditionalRule(Rule):
    """The first `tests` children choose one of the rest: IfThenElse, WhileDoElse and Switch."""

    tests: int
    rechecks: bool

    def start(self, memory: TickMemory) -> NextStep:
        if self.rechecks:
            return 0
        return next((i for i, child in enumerate(self.children) if child.key in memory.running), 0)

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        child, status, _ = result
        if status is SKIPPED and self.marks_itself(memory):
            self.halt_children(memory)
        if child >= self.tests or status in (RUNNING, SKIPPED):
            return status
        if status is FAILURE and child + 1 < self.tests:
            return child + 1
        arm = self.tests + child + (status is FAILURE)
        self.halt_children(memory, but=arm)
        return arm if arm < len(self.children) else FAILURE


class SwitchRule(ConditionalRule):
    """Switch, whose tests are its cases."""

    def marks_itself(self, memory: TickMemory) -> bool:
        return False


@dataclass(eq=False, kw_only=True)
class GuardedRule(Rule):
    """A test, then the node that it guards: guard attributes, EternalGuard and BlackboardCheck."""

    passes: Status
    """What the test must return for the node to be ticked."""
    otherwise: Status
    rechecks: bool

    def marks_itself(self, memory: TickMemory) -> bool:
        return False

    def start(self, memory: TickMemory) -> NextStep:
        if (self.key[0], NOT_RESET) in memory.notes and self.key[1]:
            return 1  # The engine reads no guard attribute of a node that is not reset.
        return 1 if self.children[1].key in memory.running and not self.rechecks else 0

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        guarded = self.children[1]
        if result.child == 1:
            if result.status is SKIPPED and guarded.runs_after_skip(memory, result.resumed):
                memory.running.add(guarded.key)
            return result.status
        if result.status is self.passes:
            return 1
        guarded.halt(memory)
        return self.otherwise


class PreconditionRule(PersistentRule, GuardedRule):
    """Its test is not read again until the child finishes, even if the child is interrupted."""

    def start(self, memory: TickMemory) -> NextStep:
        return 1 if self.key in memory.notes else 0

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        if result.child == 1 and result.status in (SUCCESS, FAILURE):
            memory.notes.pop(self.key, None)
        elif result.child == 1:
            memory.notes[self.key] = True
        return super().resume(memory, result)


@dataclass(eq=False, kw_only=True)
class RelabelRule(Rule):
    """A decorator that turns some of its child's statuses into others."""

    changes: Mapping[Status, Status] = field(default_factory=dict)

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        return self.changes.get(result.status, result.status)


@dataclass(eq=False)
class DelayRule(Rule):
    """Delay: a clock, then the child, which starts once the time has passed.

    A world has steps and no clock, so there every timer just ticks its child.
    """

    has_clock: bool = True

    def fit_to_steps(self) -> None:
        self.has_clock = False

    def reads_clock(self, memory: TickMemory) -> bool:
        return self.children[1].key not in memory.running

    def start(self, memory: TickMemory) -> NextStep:
        return 0 if self.has_clock and self.reads_clock(memory) else 1

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        return result.status if result.child else self.on_clock(has_passed=result.status is SUCCESS)

    def on_clock(self, has_passed: bool) -> NextStep:
        return 1 if has_passed else RUNNING


class TimeoutRule(DelayRule):
    """Timeout: fails once its child has run for too long."""

    def reads_clock(self, memory: TickMemory) -> bool:
        return self.key in memory.running

    def on_clock(self, has_passed: bool) -> NextStep:
        return FAILURE if has_passed else 1


@dataclass(eq=False, kw_only=True)
class LoopRule(Rule):
    """Repeat and Retry: run the child until it has returned `counted` so many times (-1: for ever)."""

    counted: Status
    times: int
    restarts: bool
    """Whether a child that had been running starts its next round in the same tick."""

    def start(self, memory: TickMemory) -> NextStep:
        return 0 if self.times else self.counted

    def fit_to_steps(self) -> None:
        self.times = -1 if self.times >= UNLIMITED_ROUNDS else self.times

    def lingers(self, memory: TickMemory) -> bool:
        return self.key in memory.notes

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        if result.status is not RUNNING:
            self.halt_children(memory)
        if result.status is not self.counted:
            return result.status
        if self.times > 0:
            memory.notes[self.key] = memory.notes.get(self.key, 0) + 1
            if memory.notes[self.key] == self.times:
                return self.counted
        return 0 if self.restarts and result.resumed else RUNNING


@dataclass(eq=False, kw_only=True)
class OnceRule(PersistentRule):
    """RunOnce and OneShot: after the child has ended in one of `final`, it is never ticked again."""

    final: tuple[Status, ...]
    then_skips: bool

    def marks_itself(self, memory: TickMemory) -> bool:
        return self.key not in memory.notes

    def start(self, memory: TickMemory) -> NextStep:
        status: Status | None = memory.notes.get(self.key)
        return status or 0

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        if result.status in self.final:
            memory.notes[self.key] = SKIPPED if self.then_skips else result.status
        return result.status


class TryCatchRule(Rule):
    """A sequence, and a last child that runs if that fails."""

    def start(self, memory: TickMemory) -> NextStep:
        return int(self.children[1].key in memory.running)

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        if result.child == 0:
            return 1 if result.status is FAILURE else result.status
        return RUNNING if result.status is RUNNING else FAILURE
