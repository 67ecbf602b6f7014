"""The smallest tree that is good enough, or the best one within a budget."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from btopt.decisions.gates import Gate
from btopt.expressions.syntax import Expression
from btopt.learn.compiled import announcing
from btopt.methods.anneal import tuning
from btopt.methods.anneal.annealer import Annealer, AnnealState
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.objective import Objective
from btopt.methods.anneal.plans import units
from btopt.methods.anneal.polish import polished
from btopt.methods.anneal.schedule import SearchBudget, search
from btopt.methods.anneal.slots import Slot
from btopt.methods.anneal.writing import PlanWriter
from btopt.methods.candidate import Candidate, CurvePoint
from btopt.methods.finishing import Finisher
from btopt.methods.problem import Problem
from btopt.tree.branches import branch_name, identity
from btopt.tree.nodes import tests_in

_ALTERNATIVES = 3
_LOSS_ERROR, _NOISE_MARGIN = 0.01, 10
"""How far a tree may fall short of the search's figure, as a share of the loss and in units of noise."""


class SizeSearch:
    """One run of the annealer over some slots, within the problem's `max_tests`."""

    def __init__(
        self,
        problem: Problem,
        slots: Sequence[Slot],
        *,
        allowance: float,
        lists: Callable[[], Mapping[Gate, Expression] | None] = lambda: None,
        features: Features | None = None,
    ) -> None:
        """`lists` gives guards that lose nothing, to fall back on where there is no budget of tests."""
        self.problem = problem
        self.slots = slots
        self._lists = lists
        self.features = features or Features(problem.process)
        self.writer = PlanWriter(problem.process.gated, self.features, slots)
        self.finisher = Finisher(problem, shields_may_cost=True)
        self.budget = problem.options.max_tests
        with announcing(problem.progress):
            self.objective = Objective(problem, allowance)
            self.annealer = Annealer(problem, self.features, slots, self.objective)
            self.start = self.annealer.solution([slot.plan(self.features.written) for slot in slots])
        self.fixed = tests_in(self.writer.tree(self.start.plans)) - self.start.size
        """The tests outside the plans."""

    def candidates(self, effort: SearchBudget) -> list[Candidate]:
        """The annealer's best tree, and then some of other sizes."""
        if self.budget is not None and self.budget < self.fixed:
            remark = f"--max-tests is too low: {self.fixed} tests are pinned, kept, or not part of a guard."
            return [Candidate(self.problem.tree.root, remark=remark)]
        front = self.front(effort)
        best, most = None, -math.inf
        for solution in (s for each in self.ranked(front) for s in (self.polished(each, effort), each)):
            if not (candidate := self.to_candidate(solution)):
                continue
            # Finishing may have cost a tree some of the return that the search took it to have.
            value = self.problem.playable_value(candidate.root)
            is_intact = value >= self._least_value(solution)
            if value > most and (is_intact or not self.problem.guesses(candidate.root)):
                best, most = (candidate, solution), value
            if is_intact:
                break
        return self._with_others(*best, most, front) if best else [Candidate(self.problem.tree.root)]

    def front(self, effort: SearchBudget) -> list[AnnealState]:
        """Search, and give the solutions that lose less than all smaller ones, by rising size."""
        most = None if self.budget is None else self.budget - self.fixed
        if most is None and not self.annealer.is_large:
            _ = self.listed
        with announcing(self.problem.progress):
            search(self.annealer, self.start, most, self._scaled(effort), self.problem.progress)
        front: list[AnnealState] = []
        for size, solution in sorted(self.annealer.best.items()):
            is_gain = not front or solution.loss.value < front[-1].loss.value - self.problem.noise
            if is_gain and (most is None or size <= most):
                front.append(solution)
        return front

    def polished(self, solution: AnnealState, effort: SearchBudget) -> AnnealState:
        """The solution, made easier to read for a share of the effort."""
        work = self._scaled(effort).work * tuning.POLISHING_SHARE
        return polished(self.problem, self.annealer, solution, work)

    def _scaled(self, effort: SearchBudget) -> SearchBudget:
        scale = min(max(len(self.problem.process.mdp) / tuning.WORK_DECISIONS, 1), tuning.MOST_WORK_SCALE)
        return effort._replace(work=effort.work * scale**tuning.WORK_POWER)

    @cached_property
    def listed(self) -> AnnealState | None:
        """The guards that lose nothing. Once the annealer has seen them, they are what it has to beat."""
        if (lists := self._lists()) is None:
            return None
        guards = self.features.written | {gate: self.features.plan(test) for gate, test in lists.items()}
        return self.annealer.solution([slot.plan(guards) for slot in self.slots])

    def ranked(self, front: list[AnnealState]) -> Iterator[AnnealState]:
        """The solutions to try: the smallest that is good enough, then others in case it fails to verify."""
        objective = self.objective
        good = [solution for solution in front if objective.meets(solution.loss)]
        yield from good
        rest = front[: len(front) - len(good)]
        if self.budget is None:
            # The lists may reach the target where the search did not: it bars a failure even at a place
            # that the tree no longer comes to.
            least = rest[-1].loss.value if rest else math.inf
            listed = self.listed
            if listed and (objective.meets(listed.loss) or listed.loss.value < least - objective.allowed):
                yield listed
            yield from (solution for solution in rest if solution.loss.value <= least + objective.allowed)
        yield from reversed(rest)

    def _least_value(self, solution: AnnealState) -> float:
        loss = max(solution.loss.value + _LOSS_ERROR * abs(solution.loss.value), self.objective.allowed)
        return self.problem.best - loss - _NOISE_MARGIN * self.problem.noise

    def _with_others(
        self, candidate: Candidate, solution: AnnealState, value: float, front: list[AnnealState]
    ) -> list[Candidate]:
        """The chosen candidate and a few of other sizes, each with the curve."""
        smaller = [s for s in front if s.size < solution.size and s.loss.value < self.start.loss.value]
        spread = [*smaller[:: -max(len(smaller) // _ALTERNATIVES, 1)][:_ALTERNATIVES], *front[-1:]]
        others = filter(None, (self.to_candidate(other) for other in spread if other.size != solution.size))
        distinct = {identity(found.root): found for found in (candidate, *others)}
        curve = tuple(self.curve(tests_in(candidate.root), value))
        return [replace(found, curve=curve) for found in distinct.values()]

    def to_candidate(self, solution: AnnealState) -> Candidate | None:
        """The solution's finished tree, unless it cannot be finished within the budget."""
        root = self.finisher.finished(self.writer.tree(solution.plans))
        if root is None or (self.budget is not None and tests_in(root) > self.budget):
            return None
        unused = (
            branch_name(self.problem.tree.root.at(slot.units[index].gate.owner))
            for slot, plan in zip(self.slots, solution.plans, strict=True)
            for index in sorted(set(range(len(slot.units))) - set(units(plan)))
            if slot.is_free and slot.units[index].gate.owner not in self.problem.process.gated.scope.reached
        )
        return Candidate(root, unused=tuple(unused))

    def curve(self, size: int, value: float) -> Iterator[CurvePoint]:
        """Each size that gains on all smaller ones, and the chosen tree's own."""
        values = {self.fixed + n: self.problem.best - s.loss.value for n, s in self.annealer.best.items()}
        record = -math.inf
        for tests, found in sorted((values | {size: value}).items()):
            if tests == size or (found > record + self.problem.noise and tests <= (self.budget or tests)):
                record = max(record, found)
                yield CurvePoint(tests, found)
