"""The smallest tree that is good enough, or the best one within a budget."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from btopt.learn.compiled import announcing
from btopt.methods.allow_lists import allow_lists
from btopt.methods.anneal.annealer import Annealer, Point
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.judge import Judge
from btopt.methods.anneal.plans import units
from btopt.methods.anneal.polish import polished
from btopt.methods.anneal.schedule import Effort, search
from btopt.methods.anneal.slots import slots_of
from btopt.methods.anneal.writing import Writer
from btopt.methods.problem import Problem, Proposal
from btopt.tree.branches import branch_name
from btopt.tree.nodes import tests_in

_ALTERNATIVES = 3


def smallest_tree(problem: Problem, rebuilds: bool, protects: bool, work: float, moves: float) -> Proposal:
    """With `protects`, no possible state falls below the input by more than the allowance."""
    if not problem.process.gated.gates:
        return Proposal(problem.tree.root, protects)
    with announcing(lambda *_: problem.progress("Compiling the search (first run only)", None)):
        return _Run(problem, rebuilds, protects).proposal(work, moves)


class _Run:
    def __init__(self, problem: Problem, rebuilds: bool, protects: bool) -> None:
        self.problem, self.protects = problem, protects
        self.features, self.slots = Features(problem.process), slots_of(problem.process, rebuilds)
        self.writer = Writer(problem.process, self.features, self.slots)
        wants_the_best = rebuilds and problem.options.max_tests is not None
        judge = Judge(problem, 0 if wants_the_best else problem.allowance, protects)
        judge.imitates = judge.is_brittle(np.random.default_rng(problem.options.seed))
        self.annealer = Annealer(problem, self.features, self.slots, judge)
        self.start = self.annealer.point([slot.plan(self.features.written) for slot in self.slots])
        self.fixed = tests_in(self.writer.tree(self.start.plans)) - self.start.size
        """The tests outside the plans."""
        self.budget = problem.options.max_tests

    def proposal(self, work: float, moves: float) -> Proposal:
        annealer = self.annealer
        most = None if self.budget is None else self.budget - self.fixed
        if most is not None and most < 0:
            remark = f"--max-tests is too low: {self.fixed} tests are pinned, kept, or not part of a guard."
            return Proposal(self.problem.tree.root, remark=remark)
        work *= min(max(len(self.problem.process.mdp) / 20_000, 1), 50) ** (0.3 if self.protects else 0.4)
        if most is None and not annealer.is_large:
            _ = self.listed
        search(annealer, self.start, most, Effort(work, moves), self.problem.progress)
        front = self.front(most)
        for point in self.ranked(front):
            for candidate in (polished(self.problem, annealer, point, work / 20), point):
                if proposal := self.verified(candidate, front):
                    return proposal
        return Proposal(self.problem.tree.root, self.protects)

    @cached_property
    def listed(self) -> Point:
        """The guards that lose nothing. Once the annealer has seen them, they are what it has to beat."""
        lists = {gate: self.features.plan(test) for gate, test in allow_lists(self.problem).items()}
        return self.annealer.point([slot.plan(self.features.written | lists) for slot in self.slots])

    def front(self, most: int | None) -> list[Point]:
        """By rising size, the points that lose less than all that are smaller."""
        front: list[Point] = []
        for size, point in sorted(self.annealer.best.items()):
            is_gain = not front or point.measure.loss < front[-1].measure.loss - self.problem.noise
            if is_gain and (most is None or size <= most):
                front.append(point)
        return front

    def ranked(self, front: list[Point]) -> Iterator[Point]:
        """The smallest that is good enough comes first. The others are for when it proves not to be."""
        judge = self.annealer.judge
        good = [point for point in front if judge.meets(point.measure)]
        yield from good
        rest = front[: len(front) - len(good)]
        if self.budget is None:
            # The lists may reach the target where the search did not: it bars a failure even at a place
            # that the tree no longer comes to.
            least = rest[-1].measure.loss if rest else math.inf
            if judge.meets(self.listed.measure) or self.listed.measure.loss < least - judge.allowed:
                yield self.listed
            yield from (point for point in rest if point.measure.loss <= least + judge.allowed)
        yield from reversed(rest)

    def verified(self, point: Point, front: list[Point]) -> Proposal | None:
        """The point as a tree, if that tree is what the search took it for."""
        problem, proposal = self.problem, self.told(point)
        worth, size = problem.worth(proposal.root), tests_in(proposal.root)
        promised = problem.best - point.measure.loss
        if worth.stuck_state is not None or (self.budget is not None and size > self.budget):
            return None
        enough = min(promised - 0.01 * abs(point.measure.loss), problem.best - self.annealer.judge.allowed)
        if worth.value < enough - 10 * problem.noise:
            return None
        if (
            self.protects
            and (problem.before.by_state - worth.by_state).max() > problem.allowance + problem.noise
        ):
            return None
        smaller = [
            other
            for other in front
            if other.size < point.size and other.measure.loss < self.start.measure.loss
        ]
        others = [*smaller[:: -max(len(smaller) // _ALTERNATIVES, 1)][:_ALTERNATIVES], front[-1]]
        told = {story.root: story for story in (self.told(o) for o in others if o.size != point.size)}
        curve = tuple(self.curve(size, worth.value))
        return replace(proposal, alternatives=tuple(told), stories=told, curve=curve)

    def told(self, point: Point) -> Proposal:
        unused = (
            branch_name(self.problem.tree.root.at(slot.units[index].gate.owner))
            for slot, plan in zip(self.slots, point.plans, strict=True)
            for index in sorted(set(range(len(slot.units))) - set(units(plan)))
            if slot.is_free
        )
        return Proposal(self.writer.tree(point.plans), self.protects, unused=tuple(unused))

    def curve(self, size: int, value: float) -> Iterator[tuple[int, float]]:
        """Each size that gains on all smaller ones, and the chosen tree's own."""
        values = {self.fixed + n: self.problem.best - loss for n, loss in self.annealer.losses.items()}
        record = -math.inf
        for tests, found in sorted((values | {size: value}).items()):
            if tests == size or (found > record + self.problem.noise and tests <= (self.budget or tests)):
                record = max(record, found)
                yield tests, found
