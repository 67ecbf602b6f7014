"""The discounted visits of a policy, found from those of a similar one.

Where the policies differ, each visit sends its successors elsewhere. That difference is pushed along the new
policy until it has died out, so the work grows with how far a change reaches, and not with the world.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from btopt.decisions.mdp import Mdp
from btopt.domain.arrays import Floats, Indices, Mask
from btopt.learn.compiled import inline_kernel, kernel
from btopt.learn.exact import occupancy
from btopt.learn.sweeps import SparseRows

_MOST_SWEEPS = 300
"""Past the work of so many sweeps over a policy, its visits are solved afresh."""


class Visits(NamedTuple):
    """A policy's visits to each decision, but for those that still follow from `pending`."""

    policy: Indices
    settled: Floats
    pending: Floats


class VisitCounter:
    """Finds the visits of policies in one process."""

    def __init__(self, mdp: Mdp) -> None:
        self._mdp, self.rows = mdp, SparseRows.of(mdp.transitions)
        self._queue, self._is_queued = np.empty(len(mdp), np.int64), np.zeros(len(mdp), bool)
        self._most = _MOST_SWEEPS * (mdp.transitions.nnz * len(mdp) // len(mdp.rewards) + len(mdp))
        self.work = 0.0
        """About the microseconds that it has taken."""

    def of(self, policy: Indices, near: Visits | None, least: float) -> Visits:
        """The policy's visits, with no more than `least` pending at any decision."""
        mdp = self._mdp
        near = near or Visits(policy, np.zeros(len(mdp)), mdp.start)
        new = Visits(policy, near.settled.copy(), near.pending.astype(np.float64))
        entries = _push(
            self.rows, mdp.discount, near.policy, new, least, self._most, self._queue, self._is_queued
        )
        self.work += 20 + len(mdp) / 100 + entries / 150
        return new if entries < self._most else Visits(policy, occupancy(mdp, policy), np.zeros(len(mdp)))


@inline_kernel
def _spread(rows: SparseRows, pair: int, mass: float, pending: Floats) -> None:
    for entry in range(rows.bounds[pair], rows.bounds[pair + 1]):
        pending[rows.columns[entry]] += mass * rows.weights[entry]


@kernel
def _push(
    rows: SparseRows,
    discount: float,
    old: Indices,
    visits: Visits,
    least: float,
    most: int,
    queue: Indices,
    is_queued: Mask,
) -> int:
    """Turn the old policy's visits into the new one's. Returns the entries read, and stops at `most`."""
    policy, settled, pending = visits
    count, head, waiting, entries = len(policy), 0, 0, 0
    for decision in range(count):
        if policy[decision] != old[decision] and settled[decision]:
            _spread(rows, old[decision], -discount * settled[decision], pending)
            _spread(rows, policy[decision], discount * settled[decision], pending)
    for decision in range(count):
        is_queued[decision] = abs(pending[decision]) > least
        queue[waiting] = decision
        waiting += is_queued[decision] and waiting < count
    while waiting and entries < most:
        decision = queue[head]
        head, waiting = head + 1 if head + 1 < count else 0, waiting - 1
        begin, end = rows.bounds[policy[decision]], rows.bounds[policy[decision] + 1]
        loop = 0.0
        for entry in range(begin, end):
            loop += rows.weights[entry] if rows.columns[entry] == decision else 0.0
        mass = pending[decision] / (1 - discount * loop)
        settled[decision] += mass
        for entry in range(begin, end):
            following = rows.columns[entry]
            pending[following] += discount * mass * rows.weights[entry]
            if not is_queued[following] and abs(pending[following]) > least:
                is_queued[following] = True
                tail = head + waiting
                queue[tail if tail < count else tail - count] = following
                waiting += 1
        pending[decision], is_queued[decision] = 0.0, False
        entries += 1 + int(end - begin)
    return entries
