"""The rules of the parallels, which the two engines define differently."""

from dataclasses import dataclass

from btopt.tree.kinds import FAILURE, RUNNING, SKIPPED, SUCCESS, Status
from btopt.tree.rules import ChildResult, NextStep, Rule, TickMemory

ChildStatuses = tuple[Status, ...]


@dataclass(eq=False, kw_only=True)
class ParallelRule(Rule):
    """Ticks each unfinished child in turn. Its note is every child's last status."""

    finished: tuple[Status, ...] = (SUCCESS, FAILURE)
    """A child that ended so is not ticked again."""

    def status_for(self, statuses: ChildStatuses, all_ticked: bool) -> Status | None:
        """The parallel's status, or None to go on."""
        raise NotImplementedError

    def start(self, memory: TickMemory) -> NextStep:
        last = memory.notes.get(self.key, (RUNNING,) * len(self.children))
        return self.go_on(memory, tuple(s if s in self.finished else RUNNING for s in last), after=-1)

    def resume(self, memory: TickMemory, result: ChildResult) -> NextStep:
        last = memory.notes[self.key]
        statuses = (*last[: result.child], result.status, *last[result.child + 1 :])
        return self.status_for(statuses, all_ticked=False) or self.go_on(memory, statuses, after=result.child)

    def go_on(self, memory: TickMemory, statuses: ChildStatuses, after: int) -> NextStep:
        memory.notes[self.key] = statuses
        for child in range(after + 1, len(statuses)):
            if statuses[child] not in self.finished:
                return child
        return self.status_for(statuses, all_ticked=True) or RUNNING


@dataclass(eq=False, kw_only=True)
class ThresholdParallelRule(ParallelRule):
    """BehaviorTree.CPP's Parallel, which tests its thresholds after each child."""

    successes: int
    failures: int

    def status_for(self, statuses: ChildStatuses, all_ticked: bool) -> Status | None:
        needed, allowed = (_threshold(n, statuses) for n in (self.successes, self.failures))
        succeeded, failed, skipped = map(statuses.count, (SUCCESS, FAILURE, SKIPPED))
        if succeeded + (skipped if self.successes < 0 else 0) >= needed:
            return SUCCESS
        if failed == allowed or len(statuses) - failed < needed:
            return FAILURE
        return SKIPPED if skipped == len(statuses) else None


@dataclass(eq=False, kw_only=True)
class ParallelAllRule(ParallelRule):
    """ParallelAll, which waits for every child."""

    failures: int

    def status_for(self, statuses: ChildStatuses, all_ticked: bool) -> Status | None:
        if not all_ticked or RUNNING in statuses:
            return None
        if statuses.count(SKIPPED) == len(statuses):
            return SKIPPED
        return FAILURE if statuses.count(FAILURE) >= _threshold(self.failures, statuses) else SUCCESS


@dataclass(eq=False, kw_only=True)
class PolicyParallelRule(ParallelRule):
    """py_trees' Parallel: any failure fails it. It needs the `selected` children, or any one if None."""

    selected: tuple[int, ...] | None

    def status_for(self, statuses: ChildStatuses, all_ticked: bool) -> Status | None:
        if not all_ticked:
            return None
        if FAILURE in statuses:
            return FAILURE
        if self.selected is None:
            return SUCCESS if SUCCESS in statuses or not statuses else None
        return SUCCESS if all(statuses[child] is SUCCESS for child in self.selected) else None


def _threshold(count: int, statuses: ChildStatuses) -> int:
    return count if count >= 0 else max(len(statuses) + count + 1, 0)
