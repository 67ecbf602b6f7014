"""When a learner that plays has learned enough. Each test must hold at two reviews running.

*Sure*: the greedy policy loses next to nothing in most worlds that could have given the counts.
*Settled*: the later half of the steps did not improve the policy. That is judged on the counts, or, where
the states hide part of the world and counts mislead, on what the episodes really returned.
"""

from bisect import bisect
from math import sqrt

import numpy as np

from btopt.decisions.mdp import Indices
from btopt.learn.evidence import TOLERANCE, Evidence

LEAST_STEPS = 5000
NEWS = 0.02
"""Discoveries have dried up when at most this share of the latest steps made a pair known."""
LEAST_EPISODES = 30
"""Of each of two spans whose returns are compared."""


class StopRule:
    def __init__(self, seed: int, is_coarse: bool) -> None:
        self.seed, self.is_coarse = seed, is_coarse
        self.stalled = self.sure = self.settled = False
        self._was_sure = self._was_settled = False
        self.next_review = self._early_tries = 0
        self._reviews, self._policies = [0], [np.zeros(0, np.int64)]
        self._ends: list[int] = []
        self._returns: list[float] = []

    def note_episode(self, steps: int, value: float) -> None:
        """An episode ended, with this discounted return, when so many steps had been taken in all."""
        self._ends.append(steps)
        self._returns.append(value)

    def review(self, steps: int, evidence: Evidence, policy: Indices) -> None:
        self.stalled = evidence.early_tries - self._early_tries <= NEWS * (steps - self._reviews[-1])
        sure = settled = False
        if steps >= LEAST_STEPS and self.is_coarse:
            settled = evidence.is_fruitful and self._returns_are_level(steps)
        if steps >= LEAST_STEPS and self.stalled and not settled:
            sure = evidence.suffices(policy, np.random.default_rng([self.seed, steps]))
            spread = float(np.std(self._returns[len(self._returns) // 2 :] or [0]))
            settled = sure or evidence.bears_out(self._policy_at(steps // 2, evidence), spread=spread)
        self.sure, self.settled = sure and self._was_sure, settled and self._was_settled
        self._was_sure, self._was_settled, self._early_tries = sure, settled, evidence.early_tries
        # Where nothing is random, a second look has no luck to rule out, and can come soon.
        self.next_review = steps + max(200, steps // (20 if sure and not evidence.is_random else 4))
        self._reviews.append(steps)
        self._policies.append(policy)

    def _policy_at(self, steps: int, evidence: Evidence) -> Indices:
        """It takes the first choice of any decision that had not been met."""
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
