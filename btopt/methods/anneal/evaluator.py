"""Running one slot's plans over some decisions, and choosing the tests that they leave open."""

from __future__ import annotations

from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

import numpy as np

from btopt.domain.arrays import Floats, Indices
from btopt.methods.anneal import kernels, tuning
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.kernels import FAILS, SEED_BITS, TINY, Codes
from btopt.methods.anneal.objective import LinearizedLoss
from btopt.methods.anneal.plans import BLANK, FeatureTest, Join, Plan, PlanPath, program
from btopt.methods.anneal.slots import Slot

_LEAST_REGRET = 1e-200
"""Makes the draw go by occupancy where nothing is lost."""
_TIE = 1e-6


class PlanTrial(NamedTuple):
    """One slot's plan, run in every decision."""

    plan: Plan
    size: int
    policy: Codes
    barred: int
    """The number of decisions in which it does what a rewrite may not."""
    changed: int
    rise: float
    """The rise of the linearized loss, against the policy that it was moved from."""
    harmed_decision: int
    """A decision that it bars or harms, or NOWHERE."""


@dataclass(eq=False)
class PlanEvaluator:
    """Runs one slot's plans, given each decision's feature codes and the outcome of each unit."""

    slot: Slot
    features: Features
    codes: Codes
    outcomes: Codes
    random: Random

    def __post_init__(self) -> None:
        self.work = 0.0
        self._traits = self.features.traits_in(self.slot.units[0].gate)
        self._bins = np.zeros((self.features.offsets[-1], 2))
        self._gains: list[tuple[LinearizedLoss, Floats]] = []

    def subset(self, decisions: Indices) -> PlanEvaluator:
        """An evaluator for some of the decisions."""
        return replace(self, codes=self.codes[decisions], outcomes=self.outcomes[decisions])

    def run(self, plan: Plan, old: Codes, linear: LinearizedLoss) -> PlanTrial:
        """The plan's policy, compared with the `old` one."""
        rows, size = self._program(plan)
        return self._follow(plan, rows, size, old, linear)

    def fit(
        self, plan: Plan, old: Codes, linear: LinearizedLoss, focus: int
    ) -> tuple[FeatureTest, PlanTrial] | None:
        """The test for the plan's hole, and the trial with it. The trial's plan still shows the hole."""
        rows, size = self._program(plan)
        features = self.features
        view = rows, self.codes, self.outcomes, linear.occupancy, linear.q
        seed = self.random.getrandbits(SEED_BITS)
        test = FeatureTest(*kernels.fit(*view, features.offsets, self._traits, self._bins, focus, seed))
        each = tuning.FIT_DECISION_WORK + tuning.FIT_FEATURE_WORK * len(features.all)
        self.work += tuning.FIT_WORK + len(old) * each + tuning.FIT_BIN_WORK * len(self._bins)
        if test.feature == BLANK:
            return None
        return test, self._follow(plan, rows, size + features.sizes[test.feature], old, linear)

    def sample_by_regret(self, policy: Codes, linear: LinearizedLoss) -> int:
        """A decision, drawn by what a better choice there would gain."""
        gains = next((gains for seen, gains in self._gains if seen is linear), None)
        if gains is None:
            q_values = np.where(self.outcomes >= 0, linear.q[np.maximum(self.outcomes, 0)], np.inf)
            regrets = linear.q[policy] - q_values.min(axis=1) + _LEAST_REGRET
            gains = (linear.occupancy * regrets).cumsum()
            self._gains = [*self._gains[-1:], (linear, gains)]
            self.work += tuning.REGRET_WORK + tuning.REGRET_OUTCOME_WORK * self.outcomes.size
        return min(int(gains.searchsorted(self.random.random() * gains[-1])), len(gains) - 1)

    def better_unit(self, decision: int, pair: int, linear: LinearizedLoss) -> int | None:
        """One of the units that beat `pair` in the decision, most often the best."""
        q_values = [linear.q.item(own) if own >= 0 else np.inf for own in self.outcomes[decision].tolist()]
        limit = linear.q.item(pair) if pair >= 0 else np.inf
        if self.random.random() < tuning.BEST_UNIT_CHANCE:
            limit = min(limit, (least := min(q_values)) + _TIE * abs(least) + TINY)
        better = [unit for unit, q in enumerate(q_values[:-1]) if q < limit]
        return self.random.choice(better) if better else None

    def trace(self, plan: Plan, decision: int) -> list[PlanPath]:
        """The leaves that the decision meets, in turn."""
        codes = self.codes[decision].tolist()
        met: list[PlanPath] = []

        def passes(part: Plan, path: PlanPath) -> bool:
            if type(part) is Join:
                for index, inner in enumerate(part.parts):
                    if passes(inner, (*path, index)) != part.needs_all:
                        return not part.needs_all
                return part.needs_all
            met.append(path)
            if type(part) is FeatureTest:
                return bool(part.low <= codes[part.feature] <= part.high) == part.inside
            return bool(self.outcomes[decision, part] != FAILS)

        passes(plan, ())
        return met

    def _program(self, plan: Plan) -> tuple[Codes, int]:
        rows, size = program(plan, len(self.slot.units), self.features.sizes, self.slot.sizes)
        self.work += tuning.PROGRAM_WORK + tuning.PROGRAM_CELL_WORK * len(rows)
        return np.array(rows, np.int32), size

    def _follow(self, plan: Plan, rows: Codes, size: int, old: Codes, linear: LinearizedLoss) -> PlanTrial:
        new = np.empty_like(old)
        seed = self.random.getrandbits(SEED_BITS)
        each = tuning.RUN_DECISION_WORK + tuning.RUN_CELL_WORK * len(rows)
        self.work += tuning.RUN_WORK + len(old) * each
        changes = kernels.follow(rows, self.codes, self.outcomes, linear.occupancy, linear.q, old, new, seed)
        return PlanTrial(plan, size, new, *changes)
