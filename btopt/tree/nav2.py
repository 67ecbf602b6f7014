"""The rules of Nav2's controls, as they are since Humble."""

from dataclasses import dataclass

from btopt.tree.kinds import FAILURE, RUNNING, SKIPPED, SUCCESS
from btopt.tree.rules import (
    NOT_RESET,
    ChildResult,
    DelayRule,
    NextStep,
    PersistentUnlessHalted,
    Rule,
    TickMemory,
)


class _SelfHalting(PersistentUnlessHalted):
    """A control that halts itself at some of its ends, and keeps its note at the others."""

    def runs_after_skip(self, memory: TickMemory, resumed: bool) -> bool:
        return False


class _LateResetting(Rule):
    """A control that resets its children only when it ends, and may tick one again before that."""

    def note_status(self, memory: TickMemory, result: ChildResult) -> None:
        position, part = self.children[result.child].key
        bare = next(rule for rule in self.children[result.child].walk() if not rule.key[1])
        if result.status is RUNNING or (result.status is SKIPPED and isinstance(bare, _SelfHalting)):
            memory.notes.pop((position, NOT_RESET), None)
        elif result.status is not SKIPPED and (part or isinstance(bare, RateRule)):
            memory.notes[position, NOT_RESET] = True  # Only guard attributes and RateController can tell.

    def forget(self, memory: TickMemory) -> None:
        super().forget(memory)
        for child in self.children:
            memory.notes.pop((child.key[0], NOT_RESET), None)


@dataclass(eq=False, kw_only=True)
class RecoveryRule(_SelfHalting):
    """RecoveryNode: the first child, and after each failure the second and then the first again.

    Its note is the number of recoveries made.
    """

    retries: int

    def start(self, memory: TickMemory) -> NextStep:
        return int(self.children[1].key in memory.running)

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        child, status, _ = result
        if status is RUNNING:
            return RUNNING
        self.halt_children(memory)
        made = memory.notes.get(self.key, 0)
        if child == 0 and status is FAILURE and made < self.retries:
            return 1
        if child == 1 and status is SUCCESS:
            memory.notes[self.key] = made + 1
            return 0
        if child == 1 and status is SKIPPED:
            return FAILURE  # Only this end keeps the count.
        memory.notes.pop(self.key, None)
        return status


@dataclass(eq=False, kw_only=True)
class RoundRobinRule(_LateResetting, _SelfHalting):
    """RoundRobin: tries its children in turn until one succeeds, and next time starts after that one.

    Its note is the child to tick, how many have failed in a row, and how many were skipped in this tick.
    """

    wraps: bool
    """Without this it fails once its last child has ended, even if that child succeeded."""

    def start(self, memory: TickMemory) -> NextStep:
        return int(memory.notes.get(self.key, (0,))[0])

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        child, status, _ = result
        self.note_status(memory, result)
        _, failed, skipped = memory.notes.pop(self.key, (0, 0, 0))
        if status is RUNNING:
            self.remember(memory, (child, failed, 0))
            return RUNNING
        following = (child + 1) % len(self.children)
        failed += status is FAILURE
        skipped += status is SKIPPED
        if failed + skipped == len(self.children) or not (following or self.wraps):
            self.halt_children(memory)
            return SKIPPED if skipped == len(self.children) else FAILURE
        if status is SUCCESS:
            self.remember(memory, (following, 0, 0))
            return SUCCESS
        self.remember(memory, (following, failed, skipped))
        return following


class PipelineRule(_LateResetting):
    """PipelineSequence: a sequence that ticks its earlier children again while a later one is running.

    Its note is the furthest child that has been running, and whether all so far in this tick were skipped.
    """

    def marks_itself(self, memory: TickMemory) -> bool:
        return False

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        child, status, _ = result
        furthest, all_skipped = memory.notes.get(self.key, (0, False))
        all_skipped = status is SKIPPED and (all_skipped or child == 0)
        self.note_status(memory, result)
        if status is RUNNING and child >= furthest:
            self.remember(memory, (child, False))
            return RUNNING
        if status is not FAILURE and child + 1 < len(self.children):
            self.remember(memory, (furthest, all_skipped))
            return child + 1
        self.halt_children(memory)
        return FAILURE if status is FAILURE else SKIPPED if all_skipped else SUCCESS


class RateRule(DelayRule):
    """RateController: ticks its child at once, but after a success waits out its period, unless reset."""

    def lingers(self, memory: TickMemory) -> bool:
        return True

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        child = self.children[result.child]
        if result.status is SKIPPED and not child.key[1] and child.runs_after_skip(memory, result.resumed):
            memory.running.add(child.key)
        return super().resume(memory, result)

    def reads_clock(self, memory: TickMemory) -> bool:
        has_started = self.key in memory.running or (self.key[0], NOT_RESET) in memory.notes
        return has_started and super().reads_clock(memory)
