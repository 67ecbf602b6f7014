"""Simulated annealing over plans, for the log of their energy plus a price for each test.

The price rises while the plans are over a given size, and falls while they are not, so the walk keeps
growing and pruning around that size. The best plans of every size that it passes are kept.
"""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from btopt.domain.arrays import Floats, Indices
from btopt.methods.anneal import tuning
from btopt.methods.anneal.evaluator import PlanEvaluator, PlanTrial
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.kernels import BARRED, SEED_BITS, TINY, Codes
from btopt.methods.anneal.moves import MoveSampler
from btopt.methods.anneal.objective import LinearizedLoss, Loss, Objective
from btopt.methods.anneal.outcomes import OutcomeTables
from btopt.methods.anneal.plans import Plan
from btopt.methods.anneal.slots import Slot
from btopt.methods.problem import Problem

_MOST_EXPONENT = 100


class AnnealState(NamedTuple):
    """A plan for each slot, evaluated."""

    plans: tuple[Plan, ...]
    size: int
    """The tests in the plans."""
    policy: Codes
    barred: int
    loss: Loss

    def plans_with(self, index: int, plan: Plan) -> tuple[Plan, ...]:
        """The plans, with another for one slot."""
        return (*self.plans[:index], plan, *self.plans[index + 1 :])


class Annealer:
    """The random walk over plans, and the best that it has met."""

    def __init__(
        self, problem: Problem, features: Features, slots: Sequence[Slot], objective: Objective
    ) -> None:
        self.features = features
        self.slots = slots
        self.objective = objective
        self.best: dict[int, AnnealState] = {}
        """For each size, the best plans that break no rule."""
        self.smallest: AnnealState | None = None
        """The smallest plans that lose no more than is allowed."""
        self.steps = 0
        process = self._process = problem.process
        self.is_large = len(process.mdp) > tuning.LARGE_WORLD
        self._random = Random(problem.options.seed)
        self._outcomes = OutcomeTables(process, features, slots)
        self._codes = features.codes[process.state]
        self._written = process.written.astype(np.int32)
        self._price = self._usual_price = tuning.FIRST_PRICE
        self._spent = 0.0
        self._last_evaluator: tuple[object, PlanEvaluator] | None = None
        self._last_linearized: tuple[Loss, tuple[LinearizedLoss, LinearizedLoss]] | None = None
        self._no_loss = LinearizedLoss(np.zeros(len(self._written)), np.zeros(len(process.choice)), unit=1)
        self._occupancy: Floats | None = None

    @property
    def work(self) -> float:
        """The arithmetic done so far, in units of about a microsecond."""
        vertex = tuning.VERTEX_WORK + tuning.VERTEX_DECISION_WORK * len(self._written)
        evaluating = self._last_evaluator[1].work if self._last_evaluator else 0
        return self._spent + self.objective.work + self._outcomes.work * vertex + evaluating

    def solution(self, plans: Sequence[Plan], index: int = 0) -> AnnealState:
        """The plans, evaluated. Asking again with changes to the slot at `index` alone is quick."""
        trial = self._evaluator(plans, index).run(plans[index], self._written, self._no_loss)
        sizes = (slot.size(plan, self.features.sizes) for slot, plan in zip(self.slots, plans, strict=True))
        return self._recorded(tuple(plans), sum(sizes), trial)

    def walk(self, now: AnnealState, size: int, temperature: float) -> AnnealState:
        """Where a run of moves in one slot leads, with the price holding the plans near that size."""
        index = self._random.choices(range(len(self.slots)), [len(slot.units) for slot in self.slots])[0]
        return (self._walk_on_sample if self.is_large else self._walk_exactly)(now, index, size, temperature)

    def _walk_exactly(self, now: AnnealState, index: int, size: int, temperature: float) -> AnnealState:
        evaluator = self._evaluator(now.plans, index)
        sampler = MoveSampler(evaluator)
        own = evaluator.run(now.plans[index], now.policy, self._no_loss)
        elsewhere = now.size - own.size
        for _ in range(tuning.MOVES_PER_SLOT):
            local, ideal = self._linearized(now)
            linear = ideal if self._random.random() < tuning.IDEAL_CHANCE else local
            if (trial := self._trial(sampler, own, linear, size - elsewhere)) is None:
                continue
            limit = self._limit(now.loss.energy, own, trial, temperature)
            if trial.changed and not own.barred:
                rise = trial.rise
                if linear is not local:
                    rise = float(local.occupancy @ (local.q[trial.policy] - local.q[own.policy]))
                if rise > 0 and now.loss.energy + tuning.TRUST * rise * local.unit > limit:
                    continue
            known = None if trial.changed else now.loss
            new = self._recorded(now.plans_with(index, trial.plan), elsewhere + trial.size, trial, known)
            if new.loss.energy <= limit:
                now, own = new, trial
        return now

    def _walk_on_sample(self, now: AnnealState, index: int, size: int, temperature: float) -> AnnealState:
        """A descent on a sample of the decisions, whose result is then accepted or not as one move."""
        evaluator = self._evaluator(now.plans, index)
        energy = now.loss.energy
        local, ideal = self._linearized(now)
        if self._occupancy is not None:  # An average keeps in view the decisions that earlier walks mended.
            mixed = (1 - tuning.NEW_OCCUPANCY) * self._occupancy + tuning.NEW_OCCUPANCY * ideal.occupancy
            ideal = ideal._replace(occupancy=mixed)
        self._occupancy = ideal.occupancy
        is_local = not now.loss.fault and self._random.random() < tuning.LOCAL_CHANCE
        start = evaluator.run(now.plans[index], now.policy, self._no_loss)
        barred = np.flatnonzero(start.policy == BARRED)
        decisions, linear = self._sample(local if is_local else ideal, now.policy, barred)
        part = evaluator.subset(decisions)
        own = part.run(start.plan, start.policy[decisions], linear)
        if is_local:  # The linearization holds only nearby, so a plan pays for each choice that it alters.
            penalty = tuning.CHANGE_PENALTY * self._random.random() ** 2 * energy / linear.unit
            linear = linear._replace(q=linear.q.copy())
            linear.q[now.policy] -= penalty / float(linear.occupancy.sum())
        else:
            total = float(linear.occupancy @ linear.q[now.policy[decisions]] + TINY)
            linear = linear._replace(unit=tuning.REMOVABLE_ENERGY * energy / total)
        elsewhere = now.size - start.size
        plan = self._descent(
            part, own, linear, energy=energy, size=size - elsewhere, temperature=temperature / 2
        )
        self._spent += part.work + tuning.SAMPLING_DECISION_WORK * len(now.policy)
        trial = evaluator.run(plan, start.policy, self._no_loss)
        new = self._recorded(now.plans_with(index, plan), elsewhere + trial.size, trial)
        is_forced = new.barred < now.barred or new.size <= size < now.size
        return new if is_forced or new.loss.energy < energy * (1 + temperature) else now

    def _descent(
        self,
        part: PlanEvaluator,
        own: PlanTrial,
        linear: LinearizedLoss,
        energy: float,
        size: int,
        temperature: float,
    ) -> Plan:
        """The best plan within the size that a walk meets, going by the linearized loss alone."""
        sampler = MoveSampler(part)
        risen = 0.0
        best, best_rank = own.plan, (own.barred, max(own.size, size), risen)
        work = max(tuning.DESCENT_WORK_PER_DECISION * len(self._written), tuning.LEAST_DESCENT_WORK)
        while part.work < work:
            part.work += tuning.DESCENT_MOVE_WORK
            trial = self._trial(sampler, own, linear, size)
            guess = max(energy + risen, tuning.LEAST_ENERGY * energy)
            if trial and guess + linear.unit * trial.rise <= self._limit(guess, own, trial, temperature):
                own = trial
                risen += linear.unit * trial.rise
                if (rank := (own.barred, max(own.size, size), risen)) < best_rank:
                    best, best_rank = own.plan, rank
        return best

    def _sample(
        self, linear: LinearizedLoss, policy: Codes, barred: Indices
    ) -> tuple[Indices, LinearizedLoss]:
        """Decisions drawn by occupancy and by regret, and the loss on them, weighted to be unbiased."""
        random = np.random.default_rng(self._random.getrandbits(SEED_BITS))
        occupancy, q, _ = linear
        lost = occupancy * (q[policy] - np.minimum.reduceat(q, self._process.mdp.first[:-1]))
        shares = (
            tuning.BY_REGRET * lost / (lost.sum() + TINY) + tuning.BY_OCCUPANCY * occupancy / occupancy.sum()
        )
        chances = np.minimum(tuning.SAMPLE_SIZE * (shares + tuning.UNIFORM / len(lost)), 1)
        chances[random.permutation(barred)[: round(tuning.SAMPLE_SIZE * tuning.BARRED_SHARE)]] = 1
        decisions = np.flatnonzero(random.random(len(chances)) < chances)
        return decisions, linear._replace(occupancy=occupancy[decisions] / chances[decisions])

    def _trial(
        self, sampler: MoveSampler, own: PlanTrial, linear: LinearizedLoss, size: int
    ) -> PlanTrial | None:
        """One move, after one step of the price. None if it leads nowhere, or bars more decisions."""
        self.steps += 1
        self._spent += tuning.MOVE_WORK
        is_over = own.size > size
        price = self._price * (1 + tuning.PRICE_STEP) ** (1 if is_over else -1)
        least = tuning.LEAST_PRICE / (abs(size) + tuning.LEAST_PRICE_SIZE)
        self._price = min(max(price, least), tuning.MOST_PRICE)
        self._usual_price *= (self._price / self._usual_price) ** tuning.USUAL_PRICE_STEP
        trial = sampler.trial(own, linear, grows=not is_over)
        return trial if trial and trial.barred <= own.barred else None

    def _limit(self, energy: float, own: PlanTrial, trial: PlanTrial, temperature: float) -> float:
        """The most energy at which the trial is accepted."""
        if trial.barred < own.barred:
            return math.inf
        luck = -temperature * self._usual_price * math.log(1 - self._random.random())
        return energy * math.exp(min(luck + self._price * (own.size - trial.size), _MOST_EXPONENT))

    def _recorded(
        self, plans: tuple[Plan, ...], size: int, trial: PlanTrial, loss: Loss | None = None
    ) -> AnnealState:
        policy = trial.policy
        if trial.barred:
            policy = np.where(policy == BARRED, self._written, policy)
        loss = loss or self.objective.loss(policy)
        solution = AnnealState(plans, size, policy, trial.barred, loss)
        if not trial.barred and not loss.fault:
            if size not in self.best or loss < self.best[size].loss:
                self.best[size] = solution
            if self.objective.meets(loss) and (self.smallest is None or size <= self.smallest.size):
                self.smallest = self.best[size]
        return solution

    def _linearized(self, solution: AnnealState) -> tuple[LinearizedLoss, LinearizedLoss]:
        if self._last_linearized is None or self._last_linearized[0] != solution.loss:
            self._last_linearized = solution.loss, self.objective.linearized(solution.policy)
        return self._last_linearized[1]

    def _evaluator(self, plans: Sequence[Plan], index: int) -> PlanEvaluator:
        key = (index, *plans[:index], *plans[index + 1 :])
        if self._last_evaluator is None or self._last_evaluator[0] != key:
            self._spent += self._last_evaluator[1].work if self._last_evaluator else 0
            outcomes = self._outcomes.table(index, plans)
            evaluator = PlanEvaluator(self.slots[index], self.features, self._codes, outcomes, self._random)
            self._last_evaluator = key, evaluator
        return self._last_evaluator[1]
