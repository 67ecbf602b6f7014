"""Running one slot's plans over some decisions, and choosing the tests that they leave open."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from btopt.decisions.mdp import Floats, Indices
from btopt.methods.anneal import kernels
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.judge import Lens
from btopt.methods.anneal.kernels import FAILS, Codes
from btopt.methods.anneal.plans import BLANK, Join, Path, Plan, Test, program
from btopt.methods.anneal.slots import Slot


class Draft(NamedTuple):
    plan: Plan
    size: int
    policy: Codes
    barred: int
    """The number of decisions in which it does what a rewrite may not."""
    changed: int
    rise: float
    """In the lens's sum, against the policy that it was drafted from."""
    victim: int
    """A decision that it bars or harms, or -1."""


class Bench:
    def __init__(self, slot: Slot, features: Features, codes: Codes, outcomes: Codes, random: Random) -> None:
        self.slot, self.features, self.codes, self.outcomes = slot, features, codes, outcomes
        self.work, self._random = 0.0, random
        self._bins = np.zeros((features.offsets[-1], 2))
        self._gains: list[tuple[Lens, Floats]] = []

    def subset(self, decisions: Indices) -> Bench:
        return Bench(self.slot, self.features, self.codes[decisions], self.outcomes[decisions], self._random)

    def run(self, plan: Plan, old: Codes, lens: Lens) -> Draft:
        rows, size = self._program(plan)
        return self._follow(plan, rows, size, old, lens)

    def fit(self, plan: Plan, old: Codes, lens: Lens, focus: int) -> tuple[Test, Draft] | None:
        """The test for the plan's hole, and the draft with it. The draft's plan still shows the hole."""
        (rows, size), features = self._program(plan), self.features
        view = rows, self.codes, self.outcomes, lens.stakes, lens.q
        seed = self._random.getrandbits(62)
        test = Test(*kernels.fit(*view, features.offsets, features.traits, self._bins, focus, seed))
        self.work += 8 + len(old) * (0.025 + 0.0004 * len(features.all)) + 0.01 * len(self._bins)
        if test.feature == BLANK:
            return None
        return test, self._follow(plan, rows, size + features.sizes[test.feature], old, lens)

    def needy(self, policy: Codes, lens: Lens) -> int:
        """A decision, drawn by what a better choice there would gain."""
        gains = next((gains for seen, gains in self._gains if seen is lens), None)
        if gains is None:
            gains = (lens.stakes * (lens.q[policy] - self.worths(lens).min(axis=1) + 1e-200)).cumsum()
            self._gains = [*self._gains[-1:], (lens, gains)]
            self.work += 20 + 0.012 * self.outcomes.size
        return min(int(gains.searchsorted(self._random.random() * gains[-1])), len(gains) - 1)

    def worths(self, lens: Lens, decisions: int | slice = slice(None)) -> Floats:
        """The q of each unit, or infinity where it cannot take the decision."""
        pairs = self.outcomes[decisions]
        return np.where(pairs >= 0, lens.q[np.maximum(pairs, 0)], np.inf)

    def better_unit(self, decision: int, pair: int, lens: Lens) -> int | None:
        """One of the units that beat `pair` in the decision, most often the best."""
        worths = self.worths(lens, decision).tolist()
        limit = lens.q[pair] if pair >= 0 else np.inf
        if self._random.random() < 0.7:
            limit = min(limit, (least := min(worths)) + 1e-6 * abs(least) + 1e-300)
        better = [unit for unit, worth in enumerate(worths[:-1]) if worth < limit]
        return self._random.choice(better) if better else None

    def trace(self, plan: Plan, decision: int) -> list[Path]:
        """The leaves that the decision meets, in turn."""
        codes, outcomes = self.codes[decision].tolist(), self.outcomes[decision].tolist()
        met: list[Path] = []

        def passes(part: Plan, path: Path) -> bool:
            if type(part) is Join:
                results: Iterator[bool] = (passes(p, (*path, i)) for i, p in enumerate(part.parts))
                return all(results) if part.needs_all else any(results)
            met.append(path)
            if type(part) is Test:
                return bool(part.low <= codes[part.feature] <= part.high) == part.inside
            return bool(outcomes[part] != FAILS)

        passes(plan, ())
        return met

    def _program(self, plan: Plan) -> tuple[Codes, int]:
        rows, size = program(plan, len(self.slot.units), self.features.sizes, self.slot.sizes)
        self.work += 25 + 0.3 * len(rows)
        return np.array(rows, np.int32), size

    def _follow(self, plan: Plan, rows: Codes, size: int, old: Codes, lens: Lens) -> Draft:
        new, seed = np.empty_like(old), self._random.getrandbits(62)
        self.work += 4 + len(old) * (0.015 + 0.00004 * len(rows))
        return Draft(
            plan,
            size,
            new,
            *kernels.follow(rows, self.codes, self.outcomes, lens.stakes, lens.q, old, new, seed),
        )
