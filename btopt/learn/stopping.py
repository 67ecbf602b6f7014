"""The rule by which an `Agent` has learned enough. Each test must hold at two reviews running.

*Sure*: the greedy policy loses at most TOLERANCE, on average over worlds that could have given the counts.
*Settled*: the later half of the steps did not improve the policy, and the risk is at most twice that.
Where the states hide part of the world, counts mislead, so it is enough that returns have stopped rising.
"""

from bisect import bisect
from math import sqrt

import numpy as np

from btopt.domain.arrays import Indices
from btopt.learn.evidence import SolvedCounts

TOLERANCE = 0.01
"""The share of the return that may be lost."""
LEAST_STEPS = 5000
DISCOVERY_RATE = 0.02
"""Exploration has stalled when at most this share of the latest steps tried a pair not yet known."""
LEAST_EPISODES = 30
"""No span of fewer episodes is judged."""


class StopRule:
    """The test of when to stop, which is told of every episode, and reviews the counts now and then."""

    def __init__(self, seed: int, is_coarse: bool) -> None:
        self.seed, self.is_coarse = seed, is_coarse
        self.stalled = self.sure = self.settled = False
        self._was_sure = self._was_settled = False
        self.next_review = self._early_tries = 0
        self._reviews = [0]
        self._policies = [np.zeros(0, np.int64)]
        self._ends: list[int] = []
        self._returns: list[float] = []
        self._starts: set[int] = set()
        self._new_starts: list[bool] = []

    def note_start(self, decision: int, is_new: bool) -> None:
        """Record where an episode began, and whether that decision had never been met."""
        self._starts.add(decision)
        self._new_starts.append(is_new)

    def note_episode(self, steps: int, value: float) -> None:
        """Record an episode's discounted return, and the steps taken in all by its end."""
        self._ends.append(steps)
        self._returns.append(value)

    def review(self, steps: int, evidence: SolvedCounts, policy: Indices) -> None:
        """Update `stalled`, `sure` and `settled` for the greedy `policy`, and set the next review."""
        self.stalled = evidence.early_tries - self._early_tries <= DISCOVERY_RATE * (
            steps - self._reviews[-1]
        )
        sure = settled = False
        if steps >= LEAST_STEPS and self.is_coarse:
            settled = evidence.choices_matter and self._returns_are_level(steps)
        if steps >= LEAST_STEPS and self.stalled and not settled and self._has_met_the_starts():
            spread = float(np.std(self._returns[len(self._returns) // 2 :] or [0]))
            small = TOLERANCE * max(evidence.return_scale, spread)
            risk = evidence.risk(policy, np.random.default_rng([self.seed, steps]), enough=2 * small)
            sure = risk <= TOLERANCE * evidence.return_scale
            settled = sure or (
                risk <= 2 * small and evidence.loss(self._policy_at(steps // 2, evidence)) <= small
            )
        self.sure, self.settled = sure and self._was_sure, settled and self._was_settled
        self._was_sure, self._was_settled = sure, settled
        self._early_tries = evidence.early_tries
        # Where nothing is random, a second look has no luck to rule out, and can come soon.
        self.next_review = steps + max(200, steps // (20 if sure and not evidence.is_random else 4))
        self._reviews.append(steps)
        self._policies.append(policy)

    def _has_met_the_starts(self) -> bool:
        """Whether episodes have stopped beginning in decisions that had never been met."""
        later = self._new_starts[len(self._new_starts) // 2 :]
        return len(self._starts) <= 1 or (
            len(later) >= LEAST_EPISODES and sum(later) <= DISCOVERY_RATE * len(later) / 2
        )

    def _policy_at(self, steps: int, evidence: SolvedCounts) -> Indices:
        """The greedy policy of that time, with the first choice in any decision that it had not met."""
        policy = self._policies[bisect(self._reviews, steps) - 1]
        return np.concatenate((policy, evidence.model.first[len(policy) : -1]))

    def _returns_are_level(self, steps: int) -> bool:
        """Whether the later half of the steps played no better than the quarter before, but for chance."""
        quarter, half = bisect(self._ends, steps // 4), bisect(self._ends, steps // 2)
        earlier, later = np.array(self._returns[quarter:half]), np.array(self._returns[half:])
        if min(len(earlier), len(later)) < LEAST_EPISODES:
            return False
        error = sqrt(earlier.var() / len(earlier) + later.var() / len(later))
        gain = later.mean() - np.mean(self._returns[:LEAST_EPISODES])
        return bool(later.mean() - earlier.mean() <= 10 * TOLERANCE * max(gain, 0) + error)
