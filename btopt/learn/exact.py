"""Exact answers for a known decision process.

A policy π is worth the V that solves V = r_π + γ P_π V, and the optimum solves V = max(r + γPV). If one
more backup moves no value by more than δ, then every value is within δ / (1 − γ) of the answer.

A policy is evaluated in one of three ways, each the fastest for its case:
- a small process is factorised here, and needs no compiled code;
- a large one is swept by `sweeps.LinearSystem`;
- a run of like policies, as in annealing, is swept only where each reaches, by `sweeps.solve_reached`.
"""

from collections.abc import Iterator
from math import log

import numpy as np
from scipy.sparse import csc_array

from btopt.decisions.mdp import Mdp, spans
from btopt.domain.arrays import Floats, Indices
from btopt.learn.compiled import announcing
from btopt.learn.qtable import Interrupted, QTable
from btopt.progress import Progress, silent

ACCURACY = 1e-10
"""The largest error, as a share of the largest value."""
ROUNDING = 4e-15
"""The least share of a value that floating-point sums can resolve."""
SMALL = 1000
"""The most decisions of a process that is factorised."""
_ENDED = 1e-12
"""An episode that goes on with a smaller chance than this has ended."""


def policy_values(mdp: Mdp, policy: Indices, guess: Floats | None = None) -> Floats:
    """The return from each decision under `policy`. A `guess` near the answer saves time."""
    if len(mdp) <= SMALL:
        return _factorised(mdp, policy, mdp.rewards[policy], transposed=False)
    from btopt.learn.sweeps import LinearSystem, SparseRows

    values = np.zeros(len(mdp)) if guess is None else np.array(guess, np.float64)
    system = LinearSystem(SparseRows.of(mdp.transitions), policy, mdp.rewards[policy], mdp.discount)
    system.solve(values, precision(mdp))
    return values


def occupancy(mdp: Mdp, policy: Indices) -> Floats:
    """The expected discounted number of visits to each decision, from the start."""
    if len(mdp) <= SMALL:
        return np.maximum(_factorised(mdp, policy, mdp.start, transposed=True), 0)
    from btopt.learn.sweeps import LinearSystem, SparseRows

    visits = np.zeros(len(mdp))
    arrivals = SparseRows.of(mdp.transitions[policy].T.tocsr())
    LinearSystem(arrivals, np.arange(len(mdp)), mdp.start, mdp.discount).solve(visits, precision(mdp))
    return np.maximum(visits, 0)


def episode_visits(mdp: Mdp, policy: Indices, steps: int) -> Floats:
    """The expected number of visits to each decision in an episode that is cut off after so many steps."""
    here, visits = mdp.start.astype(np.float64), np.zeros(len(mdp))
    if len(mdp) > SMALL:
        from btopt.learn.sweeps import SparseRows, walk

        rows, after = SparseRows.of(mdp.transitions), np.zeros(len(mdp))
        for _ in range(steps):
            if walk(rows, policy, here, after, visits, _ENDED / len(mdp)) < _ENDED:
                break
            here, after = after, here
        return visits
    forward = mdp.transitions[policy].T
    for _ in range(steps):
        visits += here
        here = forward @ here
        if here.sum() < _ENDED:
            break
    return visits


def solve(mdp: Mdp, guess: Floats | None = None, progress: Progress = silent) -> QTable:
    """The optimal Q of every pair. A `guess` near the decisions' values saves time."""
    values = np.full(len(mdp), value_floor(mdp)) if guess is None else np.array(guess, np.float64)

    def table(converged: bool) -> QTable:
        q = mdp.backup(values)
        known = np.full(len(q), converged)
        return QTable(q, np.zeros(len(q), np.int64), known, learner="exact", steps=0, converged=converged)

    try:
        if len(mdp) <= SMALL:
            _iterate_policies(mdp, values)
        else:
            with announcing(progress):
                for share in _sweep_policies(mdp, values):
                    progress("Solving", share)
    except KeyboardInterrupt:
        raise Interrupted(table(converged=False)) from None
    return table(converged=True)


def value_floor(mdp: Mdp) -> float:
    """A value that no decision falls below, if it is played well."""
    return float(mdp.best(mdp.rewards).min(initial=0)) / (1 - mdp.discount)


def precision(mdp: Mdp, accuracy: float = ACCURACY) -> float:
    """The residual that proves `accuracy`, or else the least that rounding allows; both as shares."""
    return max(accuracy * (1 - mdp.discount), ROUNDING)


def _factorised(mdp: Mdp, policy: Indices, sources: Floats, transposed: bool) -> Floats:
    count, equations = len(mdp), mdp.equations
    sizes = np.diff(equations.indptr)[policy]
    bounds = np.concatenate(([0], np.cumsum(sizes)), dtype=np.int32)
    entries = spans(equations.indptr[policy], sizes)
    columns, weights = equations.indices[entries].astype(np.int32), equations.data[entries]
    if count <= 100 or len(columns) > count**2 / 16:
        cells = np.repeat(np.arange(count) * count, sizes) + columns
        dense = np.bincount(cells, weights, count**2).reshape(count, count)
        return np.asarray(np.linalg.solve(dense.T if transposed else dense, sources), np.float64)
    from scipy.sparse.linalg import splu

    # Rows read as columns are the transpose, whose diagonal dominates and so needs no pivoting.
    factors = splu(csc_array((weights, columns, bounds), (count, count)), relax=1, panel_size=1)
    return np.asarray(factors.solve(sources, "N" if transposed else "T"))  # type: ignore[call-overload]


def _iterate_policies(mdp: Mdp, values: Floats) -> None:
    """Howard's policy iteration."""
    policy = mdp.greedy(mdp.backup(values))
    seen = set()
    while (key := policy.tobytes()) not in seen:  # Rounding can lead back to an earlier policy.
        seen.add(key)
        values[:] = policy_values(mdp, policy)
        q = mdp.backup(values)
        better = mdp.best(q) > q[policy] + precision(mdp) * np.abs(values).max(initial=0)
        policy = np.where(better, mdp.greedy(q), policy)


def _sweep_policies(mdp: Mdp, values: Floats) -> Iterator[float]:
    """Modified policy iteration, which evaluates harder while that is what lags. Yields the share done."""
    from btopt.learn.sweeps import MOST_SWEEPS, LinearSystem, SparseRows, improve

    rows = SparseRows.of(mdp.transitions)
    policy = np.empty(len(mdp), np.int64)
    goal = precision(mdp)
    sweeps = 4
    left = share = 0.0
    while True:
        change = improve(mdp.first, rows, mdp.rewards, mdp.discount, values, policy)
        scale = np.abs(values).max()
        if change <= goal * scale:
            return
        yield (share := max(share, log(change / (scale + change)) / log(goal)))
        if change < 2 * left:  # The policy gained little, so it is the evaluation that lags.
            sweeps = min(2 * sweeps, MOST_SWEEPS)
        system = LinearSystem(rows, policy, mdp.rewards[policy], mdp.discount)
        left = system.solve(values, max(goal / 2, 0.01 * change / (scale + change)), sweeps)
