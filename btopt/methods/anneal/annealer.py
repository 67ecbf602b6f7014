"""Simulated annealing over plans, for the log of their badness plus a price for each test.

The price rises while the plans are over a given size, and falls while they are not, so the walk keeps
growing and pruning around that size. The best plans of every size that it passes are kept.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from btopt.decisions.mdp import Floats, Indices
from btopt.methods.anneal.bench import Bench, Draft
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.judge import Judge, Lens, Measure
from btopt.methods.anneal.kernels import BARRED, Codes
from btopt.methods.anneal.moves import Mover
from btopt.methods.anneal.outcomes import Outcomes
from btopt.methods.anneal.plans import Plan, program
from btopt.methods.anneal.slots import Slot
from btopt.methods.problem import Problem

LARGE = 6000
"""With more decisions, moves are judged on a sample, and only their sum is evaluated exactly."""
SAMPLE = 4000
_TRUST = 0.3
"""A move is not evaluated if even this share of its harm, as the lens sees it, would be too much."""
_STINT = 50
"""The moves in one slot before another has its turn."""

_RATE = 0.03
"""How much the price moves at each step."""


class Point(NamedTuple):
    plans: tuple[Plan, ...]
    size: int
    """The tests in the plans."""
    policy: Codes
    barred: int
    measure: Measure


class Annealer:
    def __init__(self, problem: Problem, features: Features, slots: Sequence[Slot], judge: Judge) -> None:
        self.features, self.slots, self.judge = features, slots, judge
        self.best: dict[int, Point] = {}
        """For each size, the best plans that break no rule."""
        self.losses: dict[int, float] = {}
        """For each size, the least loss, even of plans that leave some state worse off."""
        self.smallest: Point | None = None
        """Of those that lose no more than is allowed."""
        self.steps, self.is_large = 0, len(problem.process.mdp) > LARGE
        self._process, self._random = problem.process, Random(problem.options.seed)
        self._outcomes = Outcomes(problem.process, features, slots)
        self._codes, self._written = (
            features.codes[problem.process.state],
            problem.process.written.astype(np.int32),
        )
        self._price, self._usual_price, self._spent = 0.1, 0.1, 0.0
        self._table: tuple[object, Bench] | None = None
        self._lenses: tuple[Measure, tuple[Lens, Lens]] | None = None
        self._plain = Lens(np.zeros(len(self._written)), np.zeros(len(problem.process.choice)), 1)
        self._stakes: Floats | None = None
        self._shares = [len(slot.units) for slot in slots]

    @property
    def work(self) -> float:
        """The arithmetic done so far, in units of about a microsecond. It is counted, never timed."""
        routing = self._outcomes.work * (12 + 0.002 * len(self._written))
        return self._spent + self.judge.work + routing + (self._table[1].work if self._table else 0)

    def point(self, plans: Sequence[Plan], index: int = 0) -> Point:
        """The plans, evaluated. Asking again with changes to the slot at `index` alone is quick."""
        draft = self._bench(plans, index).run(plans[index], self._written, self._plain)
        sizes = (
            program(p, 0, self.features.sizes, s.sizes)[1] for s, p in zip(self.slots, plans, strict=True)
        )
        return self._judged(tuple(plans), sum(sizes), draft)

    def walk(self, now: Point, size: int, heat: float) -> Point:
        """A stint of moves in one slot, around that size."""
        index = self._random.choices(range(len(self.slots)), self._shares)[0]
        bench = self._bench(now.plans, index)
        return (self._sampled if self.is_large else self._exact)(now, bench, index, size, heat)

    def _exact(self, now: Point, bench: Bench, index: int, size: int, heat: float) -> Point:
        mover, own = Mover(bench, self._random), bench.run(now.plans[index], now.policy, self._plain)
        elsewhere = now.size - own.size
        for _ in range(_STINT):
            lens = self._lenses_of(now)[self._random.random() < 0.4]
            draft = self._draft(mover, own, lens, size - elsewhere)
            if draft is None:
                continue
            limit, plain = self._limit(now.measure.badness, own, draft, heat), self._lenses_of(now)[0]
            if draft.changed and not own.barred:
                rise = (
                    draft.rise
                    if lens is plain
                    else plain.stakes @ (plain.q[draft.policy] - plain.q[own.policy])
                )
                if rise > 0 and now.measure.badness + _TRUST * rise * plain.unit > limit:
                    continue
            plans = (*now.plans[:index], draft.plan, *now.plans[index + 1 :])
            new = self._judged(plans, elsewhere + draft.size, draft, None if draft.changed else now.measure)
            if new.measure.badness <= limit:
                now, own = new, draft
        return now

    def _sampled(self, now: Point, bench: Bench, index: int, size: int, heat: float) -> Point:
        """Stakes are averaged over the stints, so that what one has mended the next does not forget."""
        own_lens, ideal = self._lenses_of(now)
        self._stakes = ideal.stakes if self._stakes is None else 0.65 * self._stakes + 0.35 * ideal.stakes
        is_local = not now.measure.fault and self._random.random() < 0.5
        start = bench.run(now.plans[index], now.policy, self._plain)
        whole = own_lens if is_local else ideal._replace(stakes=self._stakes)
        decisions, lens = self._sample(whole, now.policy, np.flatnonzero(start.policy == BARRED))
        part, elsewhere, base = bench.subset(decisions), now.size - start.size, now.measure.badness
        own = part.run(start.plan, start.policy[decisions], lens)
        if is_local:  # This lens holds only nearby, so a plan pays for each choice that it alters.
            lens = lens._replace(q=lens.q.copy())
            lens.q[now.policy] -= 3 * self._random.random() ** 2 * base / lens.unit / float(lens.stakes.sum())
        else:
            lens = lens._replace(
                unit=0.9 * base / float(lens.stakes @ lens.q[now.policy[decisions]] + 1e-300)
            )
        plan = self._descent(
            part, own, lens, base, size - elsewhere, heat / 2, max(0.3 * len(now.policy), 40_000)
        )
        self._spent += part.work + 0.08 * len(now.policy)
        draft = bench.run(plan, start.policy, self._plain)
        new = self._judged((*now.plans[:index], plan, *now.plans[index + 1 :]), elsewhere + draft.size, draft)
        is_forced = new.barred < now.barred or new.size <= size < now.size
        return new if is_forced or new.measure.badness < base * (1 + heat) else now

    def _descent(
        self, bench: Bench, own: Draft, lens: Lens, base: float, size: int, heat: float, work: float
    ) -> Plan:
        """The best plan within the size that a walk meets, going by the lens alone."""
        mover, risen = Mover(bench, self._random), 0.0
        best = (own.barred, max(own.size, size), risen), own.plan
        while bench.work < work:
            bench.work += 10
            draft, guess = self._draft(mover, own, lens, size), max(base + risen, 0.1 * base)
            if draft and guess + lens.unit * draft.rise <= self._limit(guess, own, draft, heat):
                own, risen = draft, risen + lens.unit * draft.rise
                if (rank := (own.barred, max(own.size, size), risen)) < best[0]:
                    best = rank, own.plan
        return best[1]

    def _sample(self, lens: Lens, policy: Codes, barred: Indices) -> tuple[Indices, Lens]:
        """Decisions drawn by their stakes, and more so where they lose. The lens makes up for that."""
        random = np.random.default_rng(self._random.getrandbits(62))
        lost = lens.stakes * (lens.q[policy] - np.minimum.reduceat(lens.q, self._process.mdp.first[:-1]))
        shares = (
            0.45 * lost / (lost.sum() + 1e-300) + 0.45 * lens.stakes / lens.stakes.sum() + 0.1 / len(lost)
        )
        chances = np.minimum(SAMPLE * shares, 1)
        chances[random.permutation(barred)[: SAMPLE // 10]] = 1
        decisions = np.flatnonzero(random.random(len(chances)) < chances)
        return decisions, lens._replace(stakes=lens.stakes[decisions] / chances[decisions])

    def _draft(self, mover: Mover, own: Draft, lens: Lens, size: int) -> Draft | None:
        self.steps, self._spent = self.steps + 1, self._spent + 25
        is_over = own.size > size
        self._price = min(max(self._price * (1 + _RATE) ** (1 if is_over else -1), 0.02 / (abs(size) + 5)), 8)
        self._usual_price *= (self._price / self._usual_price) ** 0.005
        draft = mover.draft(own, lens, grows=not is_over)
        return draft if draft and draft.barred <= own.barred else None

    def _limit(self, badness: float, own: Draft, draft: Draft, heat: float) -> float:
        """The most badness at which the draft is taken."""
        if draft.barred < own.barred:
            return math.inf
        slack = -heat * self._usual_price * math.log(1 - self._random.random()) + self._price * (
            own.size - draft.size
        )
        return badness * math.exp(min(slack, 100))

    def _judged(
        self, plans: tuple[Plan, ...], size: int, draft: Draft, measure: Measure | None = None
    ) -> Point:
        policy = (
            np.where(draft.policy == BARRED, self._written, draft.policy) if draft.barred else draft.policy
        )
        point = Point(plans, size, policy, draft.barred, measure or self.judge.measure(policy))
        if not point.barred:
            self.losses[size] = min(self.losses.get(size, math.inf), point.measure.loss)
        if not point.barred and not point.measure.fault:
            if size not in self.best or point.measure < self.best[size].measure:
                self.best[size] = point
            if self.judge.meets(point.measure) and (self.smallest is None or size <= self.smallest.size):
                self.smallest = self.best[size]
        return point

    def _lenses_of(self, point: Point) -> tuple[Lens, Lens]:
        if self._lenses is None or self._lenses[0] != point.measure:
            self._lenses = point.measure, self.judge.lenses(point.policy)
        return self._lenses[1]

    def _bench(self, plans: Sequence[Plan], index: int) -> Bench:
        key = (index, *plans[:index], *plans[index + 1 :])
        if self._table is None or self._table[0] != key:
            self._spent += self._table[1].work if self._table else 0
            outcomes = self._outcomes.table(index, plans)
            self._table = key, Bench(self.slots[index], self.features, self._codes, outcomes, self._random)
        return self._table[1]
