"""The rules of the parallels, which the two engines define differently."""

from dataclasses import dataclass

from btopt.tree.rules import FAILURE, RUNNING, SKIPPED, SUCCESS, Move, Outcome, Rule, Status, TickMemory

Results = tuple[Status, ...]


@dataclass(eq=False, kw_only=True)
class Parallel(Rule):
    """Ticks each unfinished child in turn. Its note is every child's last status."""

    finished: tuple[Status, ...] = (SUCCESS, FAILURE)
    """A child that ended so is not ticked again."""

    def verdict(self, results: Results, all_ticked: bool) -> Status | None:
        """The parallel's status, or None to go on."""
        raise NotImplementedError

    def start(self, memory: TickMemory) -> Move:
        last = memory.notes.get(self.key, (RUNNING,) * len(self.children))
        return self.go_on(memory, tuple(s if s in self.finished else RUNNING for s in last), after=-1)

    def resume(self, memory: TickMemory, outcome: Outcome) -> Move:
        results = list(memory.notes[self.key])
        results[outcome.child] = outcome.status
        return self.verdict(tuple(results), all_ticked=False) or self.go_on(
            memory, tuple(results), after=outcome.child
        )

    def go_on(self, memory: TickMemory, results: Results, after: int) -> Move:
        memory.notes[self.key] = results
        for child in range(after + 1, len(results)):
            if results[child] not in self.finished:
                return child
        return self.verdict(results, all_ticked=True) or RUNNING


@dataclass(eq=False, kw_only=True)
class ThresholdParallel(Parallel):
    """BehaviorTree.CPP's Parallel, which tests its thresholds after each child."""

    successes: int
    failures: int

    def verdict(self, results: Results, all_ticked: bool) -> Status | None:
        needed, allowed = (_threshold(n, results) for n in (self.successes, self.failures))
        succeeded, failed, skipped = map(results.count, (SUCCESS, FAILURE, SKIPPED))
        if succeeded + skipped * (self.successes < 0) >= needed:
            return SUCCESS
        if failed == allowed or len(results) - failed < needed:
            return FAILURE
        return SKIPPED if skipped == len(results) else None


@dataclass(eq=False, kw_only=True)
class ParallelAll(Parallel):
    failures: int

    def verdict(self, results: Results, all_ticked: bool) -> Status | None:
        if not all_ticked or RUNNING in results:
            return None
        if results.count(SKIPPED) == len(results):
            return SKIPPED
        return FAILURE if results.count(FAILURE) >= _threshold(self.failures, results) else SUCCESS


@dataclass(eq=False, kw_only=True)
class PolicyParallel(Parallel):
    """py_trees' Parallel: any failure fails it. It needs the `selected` children, or any one if None."""

    selected: tuple[int, ...] | None

    def verdict(self, results: Results, all_ticked: bool) -> Status | None:
        if not all_ticked:
            return None
        if FAILURE in results:
            return FAILURE
        if self.selected is None:
            return SUCCESS if SUCCESS in results or not results else None
        return SUCCESS if all(results[child] is SUCCESS for child in self.selected) else None


def _threshold(count: int, results: Results) -> int:
    return count if count >= 0 else max(len(results) + count + 1, 0)
