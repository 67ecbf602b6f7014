"""What a policy loses against the target, computed exactly, and where a change would pay.

With r the regret of each pair, a policy's loss from each decision is the L that solves L = r + γPL.
Working in losses keeps the small differences between good policies accurate.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from btopt.decisions.mdp import Floats, Indices
from btopt.learn.sweeps import Rows
from btopt.methods.anneal import kernels
from btopt.methods.anneal.kernels import Codes, Unsigned
from btopt.methods.problem import REAL_WEIGHT, Problem

_PRECISION = 1e-4
_BRITTLE = 4
_MOVE_COST = 0.0016
"""The work of passing one entry of a matrix. A unit of work takes about a microsecond."""


class Measure(NamedTuple):
    loss: float
    """From the start, with a charge for each choice that rests on no evidence."""
    fault: float
    """How far the policy is from what it must be: safe in every state, and backed by evidence."""
    badness: float
    """What the search lowers. It is always positive."""


class Lens(NamedTuple):
    """A linear view of the loss: the sum, over decisions, of their stakes times their pairs' q."""

    stakes: Floats
    q: Floats
    unit: float
    """The badness of a sum of 1."""


class Judge:
    def __init__(self, problem: Problem, allowance: float, protects: bool) -> None:
        """With `protects`, no possible state may fall below the input by more than the allowance."""
        mdp, (target, values) = problem.process.mdp, problem.target
        self.work, self.allowed = 0.0, 0.998 * allowance
        """The loss that is as good as none."""
        self._mdp, self._noise, self._fresh = mdp, problem.noise, problem.process.fresh
        regret = values[mdp.owners] - mdp.backup(values)
        self._unproven = np.isinf(problem.regret)
        regret[(np.abs(regret) < 0.3 * problem.noise) | (self._unproven & (regret < 0))] = 0
        self._spans = mdp.best(np.minimum(regret, np.ptp(values) + np.abs(values).max())) + problem.noise
        self._charge = float(self._spans.mean())
        self._charges = self._unproven * self._charge if self._unproven.any() else None
        self._regret = regret if self._charges is None else regret + self._charges
        self._moves, self._lingering = _without_loops(problem)
        self._rows, self._sources = Rows.of(self._moves), regret * self._lingering
        self._room = values[self._fresh] - problem.before.by_state + self.allowed if protects else None
        self._floor = 0.3 * problem.allowance + 1e-3 * max(problem.best - problem.before.value, problem.noise)
        count = len(mdp)
        self._starts, self._everywhere = np.flatnonzero(mdp.start), np.arange(count)
        self._seen, self._stack = np.zeros(count, bool), np.zeros((count, 2), np.uint32)
        self._order, self._scratch = np.zeros(count, np.uint32), np.zeros((count, 5))
        self._measures: dict[int, Measure] = {}
        self._losses, self._trial = np.zeros(count), np.zeros(count)
        self._target = target.astype(np.int32)
        self._ideal = self._arrivals(self._target, mdp.start)
        self._blame = np.sqrt(np.maximum(self._regret, 0) / self._charge)
        self._slip = float(np.sqrt(self._ideal[self._ideal > 0]).mean())
        self.imitates = False
        """Whether badness counts the policy's mistakes, and not what they lose."""

    def is_brittle(self, random: np.random.Generator) -> bool:
        """Whether a few mistakes lose far more than their regrets, as when they trap a walker in a loop.

        Nearly every policy is then equally bad, and its loss gives the search nothing to go by.
        """
        first, policy = self._mdp.first, self._target.copy()
        slips = random.random(len(policy)) < 0.3
        policy[slips] = random.integers(first[:-1], first[1:])[slips]
        regrets = float(self._ideal @ np.minimum(self._regret[policy], self._spans))
        return self.measure(policy).loss > _BRITTLE * regrets + self._noise

    def measure(self, policy: Codes) -> Measure:
        order, moves, digest = self._explore(policy, self._starts if self._room is None else self._everywhere)
        if self.imitates:
            return self._imitation(policy, order, moves, digest)
        return self._exact(policy, order, moves, digest)

    def _imitation(self, policy: Codes, order: Unsigned, moves: int, digest: int) -> Measure:
        loss, fault, _ = self._exact(policy, order, moves, digest, afresh=self._room is not None)
        mistakes = float(self._exposure(policy, self._trial if fault else None) @ self._blame[policy])
        return Measure(loss, fault, 3 * self._slip + mistakes)

    def _exposure(self, policy: Codes, losses: Floats | None) -> Floats:
        """How much a mistake counts in each decision, on the way that the policy would go without any."""
        exposure = np.sqrt(
            self._arrivals(np.where(self._blame[policy] > 0, self._target, policy), self._mdp.start)
        )
        if losses is not None and self._room is not None:
            exposure[self._fresh] += self._slip * (self._excess(losses) > 0)
        self.work += 15
        return exposure

    def _exact(
        self, policy: Codes, order: Unsigned, moves: int, digest: int, afresh: bool = False
    ) -> Measure:
        if afresh or digest not in self._measures:
            self._trial[:] = self._losses
            self._settle(policy, order, moves, self._trial)
            loss = float(self._mdp.start @ self._trial)
            fault = 0.0 if self._room is None else float(np.linalg.norm(self._excess(self._trial)))
            unease = 0.0
            if self._charges is not None and (guesses := self._unproven[policy]).any():
                visits = self._arrivals(policy, self._mdp.start) * self._lingering[policy]
                guessed, unease = visits[guesses], float(guesses.mean())
                loss += self._charge * float(guessed.sum())
                fault += self._charge * float(guessed[guessed > REAL_WEIGHT * visits.sum()].sum())
            beyond = max(loss - self.allowed, 0) + max(min(loss, self.allowed) / 10, -self._floor / 2)
            self._measures[digest] = Measure(loss, fault, (self._floor + beyond + fault) * (1 + unease))
        return self._measures[digest]

    def meets(self, measure: Measure) -> bool:
        return not measure.fault and measure.loss <= self.allowed + 0.3 * self._noise

    def lenses(self, policy: Codes) -> tuple[Lens, Lens]:
        """What a change would gain if the rest stayed as it is, and if the rest were played well."""
        order, moves, _ = self._explore(policy, self._everywhere)
        self._settle(policy, order, moves, self._losses)
        if self.imitates:
            exposure = self._exposure(policy, self._losses) + 0.02 * self._slip
            lens = Lens(exposure / exposure.sum(), self._blame, float(exposure.sum()))
            return lens, lens
        start = self._mdp.start.copy()
        if self._room is not None and (excess := self._excess(self._losses)).any():
            start[self._fresh] += excess / np.linalg.norm(excess)
        own = self._arrivals(policy, start)
        own += 1e-4 * own.sum() / len(own)
        q = self._sources + self._moves @ self._losses
        self.work += 60 + self._moves.nnz * _MOVE_COST + len(q) * 0.01
        return (
            self._lens(own + 0.02 * self._ideal, q if self._charges is None else q + self._charges),
            self._lens(own + self._ideal, self._regret),
        )

    def _lens(self, stakes: Floats, q: Floats) -> Lens:
        unit = float(stakes @ self._spans)
        return Lens(stakes / unit, q, unit)

    def _excess(self, losses: Floats) -> Floats:
        assert self._room is not None
        return np.maximum(losses[self._fresh] - self._room - 0.3 * self._noise, 0)

    def _explore(self, policy: Codes, seeds: Indices) -> tuple[Unsigned, int, int]:
        bounds, columns, _ = self._rows
        count, moves, digest = kernels.explore(
            bounds, columns, policy, seeds, self._seen, self._stack, self._order
        )
        self.work += 4 + (moves + 8 * count) * _MOVE_COST
        return self._order[:count], moves + 6 * count, digest

    def _settle(self, policy: Codes, order: Unsigned, moves: int, losses: Floats) -> None:
        if not self._sources[policy[order]].any():
            losses[order] = 0
            return
        slack = 1 - self._mdp.discount
        limits = _PRECISION * slack, 0.01 * self._noise * slack
        sweeps = kernels.settle(*self._rows, self._sources, policy, order, losses, self._scratch, *limits)
        self.work += 15 + sweeps * moves * _MOVE_COST

    def _arrivals(self, policy: Codes, start: Floats) -> Floats:
        """Roughly, the discounted number of times that each decision is reached from another."""
        order, moves, _ = self._explore(policy, np.flatnonzero(start))
        arrivals = np.zeros(len(start))
        sweeps = kernels.spread(*self._rows, policy, order, start.copy(), arrivals, np.zeros(len(start)))
        self.work += 10 + sweeps * moves * _MOVE_COST
        return arrivals


def _without_loops(problem: Problem) -> tuple[csr_array, Floats]:
    """Each pair's discounted moves to other decisions, and the discounted steps that it takes to leave."""
    mdp = problem.process.mdp
    matrix = mdp.transitions
    pair = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    loops = matrix.indices == mdp.owners.astype(np.int32)[pair]
    lingering = 1 / (1 - mdp.discount * np.bincount(pair[loops], matrix.data[loops], matrix.shape[0]))
    weights = (mdp.discount * lingering)[pair]
    weights *= matrix.data
    weights[loops] = 0
    moves = csr_array((weights, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
    moves.eliminate_zeros()
    return moves, lingering
