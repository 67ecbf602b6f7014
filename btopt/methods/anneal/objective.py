"""What a policy loses against the target, computed exactly, and where a change would pay.

With r the regret of each pair, a policy's loss from each decision is the L that solves L = r + γPL.
Working in losses keeps the small differences between good policies accurate.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from btopt.domain.arrays import Floats, Indices
from btopt.learn.sweeps import SparseRows, solve_reached
from btopt.methods.anneal import kernels, tuning
from btopt.methods.anneal.kernels import Codes, Unsigned
from btopt.methods.problem import REAL_WEIGHT, Problem

_SOLVED = 0.01
"""A loss that moves by less than this share of the problem's noise has converged."""


class Loss(NamedTuple):
    """What a policy loses against the target."""

    value: float
    """From the start, with a charge for each choice that rests on no evidence."""
    fault: float
    """The charge for its choices of real weight that rest on no evidence. It must be 0."""
    energy: float
    """What the search lowers. It is always positive."""


class LinearizedLoss(NamedTuple):
    """The loss to first order: the sum, over decisions, of their occupancy times their pairs' q."""

    occupancy: Floats
    q: Floats
    unit: float
    """The energy of a sum of 1."""


class Objective:
    """The loss of policies."""

    def __init__(self, problem: Problem, allowance: float) -> None:
        mdp = self._mdp = problem.process.mdp
        target, values = problem.target
        self.work = 0.0
        self.allowed = tuning.SPENT_ALLOWANCE * allowance
        """The loss that is as good as none."""
        self._noise = problem.noise
        self._negligible = tuning.NEGLIGIBLE * problem.noise
        regret = values[mdp.owners] - mdp.backup(values)
        self._unproven = np.isinf(problem.regret)
        regret[(np.abs(regret) < self._negligible) | (self._unproven & (regret < 0))] = 0
        self._spans = mdp.best(np.minimum(regret, np.ptp(values) + np.abs(values).max())) + problem.noise
        self._charge = float(self._spans.mean())
        self._charges = self._unproven * self._charge if self._unproven.any() else None
        self._regret = regret if self._charges is None else regret + self._charges
        self._moves, self._lingering = _without_loops(problem)
        self._rows = SparseRows.of(self._moves)
        self._sources = regret * self._lingering
        gain = max(problem.best - problem.before.value, problem.noise)
        self._floor = tuning.FLOOR_OF_ALLOWANCE * problem.allowance + tuning.FLOOR_OF_GAIN * gain
        count = len(mdp)
        self._starts = np.flatnonzero(mdp.start)
        self._everywhere = np.arange(count)
        self._exploring = np.zeros(count, bool), np.zeros((count, 2), np.uint32), np.zeros(count, np.uint32)
        self._scratch = np.zeros((count, 5))
        self._known: dict[int, Loss] = {}
        self._losses, self._trial_losses = np.zeros(count), np.zeros(count)
        self._target = target.astype(np.int32)
        self._ideal = self._arrivals(self._target, mdp.start)
        self._blame = np.sqrt(np.maximum(self._regret, 0) / self._charge)
        self._slip = float(np.sqrt(self._ideal[self._ideal > 0]).mean())
        self._counts_mistakes = False
        """Whether the energy counts the policy's mistakes, and not what they lose."""
        self._counts_mistakes = self._is_brittle(np.random.default_rng(problem.options.seed))

    def _is_brittle(self, random: np.random.Generator) -> bool:
        """Whether a few mistakes lose far more than their regrets, as when they trap a walker in a loop.

        Nearly every policy is then equally bad, and its loss gives the search nothing to go by.
        """
        first = self._mdp.first
        policy = self._target.copy()
        slips = random.random(len(policy)) < tuning.SLIP_CHANCE
        policy[slips] = random.integers(first[:-1], first[1:])[slips]
        regrets = float(self._ideal @ np.minimum(self._regret[policy], self._spans))
        return self.loss(policy).value > tuning.BRITTLE * regrets + self._noise

    def loss(self, policy: Codes) -> Loss:
        """The policy's loss, solved from the world's table."""
        order, moves, digest = self._explore(policy, self._starts)
        if digest not in self._known:
            self._known[digest] = self._solved(policy, order, moves)
        loss = self._known[digest]
        if not self._counts_mistakes:
            return loss
        exposure = self._exposure(policy)
        return loss._replace(energy=tuning.FLOOR_SLIPS * self._slip + float(exposure @ self._blame[policy]))

    def _exposure(self, policy: Codes) -> Floats:
        """How much a mistake counts in each decision, on the way that the policy would go without any."""
        mended = np.where(self._blame[policy] > 0, self._target, policy)
        exposure = np.sqrt(self._arrivals(mended, self._mdp.start))
        self.work += tuning.EXPOSURE_WORK
        return exposure

    def _solved(self, policy: Codes, order: Unsigned, moves: int) -> Loss:
        losses = self._trial_losses
        losses[:] = self._losses
        self._settle(policy, order, moves, losses)
        value = float(self._mdp.start @ losses)
        fault = guessed_share = 0.0
        if self._charges is not None and (guesses := self._unproven[policy]).any():
            visits = self._arrivals(policy, self._mdp.start) * self._lingering[policy]
            guessed = visits[guesses]
            guessed_share = float(guesses.mean())
            value += self._charge * float(guessed.sum())
            fault = self._charge * float(guessed[guessed > REAL_WEIGHT * visits.sum()].sum())
        within = max(min(value, self.allowed) / tuning.ALLOWED_LOSS_DISCOUNT, -self._floor / 2)
        counted = max(value - self.allowed, 0) + within
        return Loss(value, fault, energy=(self._floor + counted + fault) * (1 + guessed_share))

    def meets(self, loss: Loss) -> bool:
        """Whether the loss is as good as none."""
        return not loss.fault and loss.value <= self.allowed + self._negligible

    def linearized(self, policy: Codes) -> tuple[LinearizedLoss, LinearizedLoss]:
        """The loss around a policy: if the other decisions stay as they are, and if they are played well."""
        order, moves, _ = self._explore(policy, self._everywhere)
        self._settle(policy, order, moves, self._losses)
        if self._counts_mistakes:
            exposure = self._exposure(policy) + tuning.IDEAL_OCCUPANCY * self._slip
            linear = LinearizedLoss(exposure / exposure.sum(), self._blame, float(exposure.sum()))
            return linear, linear
        own = self._arrivals(policy, self._mdp.start)
        own += tuning.UNIFORM_OCCUPANCY * own.sum() / len(own)
        q = self._sources + self._moves @ self._losses
        if self._charges is not None:
            q += self._charges
        self.work += (
            tuning.LINEARIZE_WORK + self._moves.nnz * tuning.ENTRY_WORK + len(q) * tuning.LINEARIZE_PAIR_WORK
        )
        local = self._normalized(own + tuning.IDEAL_OCCUPANCY * self._ideal, q)
        return local, self._normalized(own + self._ideal, self._regret)

    def _normalized(self, occupancy: Floats, q: Floats) -> LinearizedLoss:
        unit = float(occupancy @ self._spans)
        return LinearizedLoss(occupancy / unit, q, unit)

    def _explore(self, policy: Codes, seeds: Indices) -> tuple[Unsigned, int, int]:
        bounds, columns, _ = self._rows
        seen, stack, order = self._exploring
        count, moves, digest = kernels.explore(bounds, columns, policy, seeds, seen, stack, order)
        self.work += tuning.EXPLORE_WORK + (moves + tuning.EXPLORE_ENTRIES * count) * tuning.ENTRY_WORK
        return order[:count], moves + tuning.SWEEP_ENTRIES * count, digest

    def _settle(self, policy: Codes, order: Unsigned, moves: int, losses: Floats) -> None:
        if not self._sources[policy[order]].any():
            losses[order] = 0
            return
        slack = 1 - self._mdp.discount
        limits = tuning.PRECISION * slack, _SOLVED * self._noise * slack
        sweeps = solve_reached(self._rows, self._sources, policy, order, losses, self._scratch, *limits)
        self.work += tuning.SETTLE_WORK + sweeps * moves * tuning.ENTRY_WORK

    def _arrivals(self, policy: Codes, start: Floats) -> Floats:
        """Roughly, the discounted number of times that each decision is reached from another."""
        order, moves, _ = self._explore(policy, np.flatnonzero(start))
        arrivals = np.zeros(len(start))
        sweeps = kernels.spread(*self._rows, policy, order, start.copy(), arrivals, np.zeros(len(start)))
        self.work += tuning.SPREAD_WORK + sweeps * moves * tuning.ENTRY_WORK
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
