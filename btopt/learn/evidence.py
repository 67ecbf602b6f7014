"""The process that a learner's counts describe, how sure they are, and what a policy may lose in it."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from btopt.decisions.mdp import Mdp, spans
from btopt.domain.arrays import Floats, Indices, Mask
from btopt.learn.exact import policy_values, solve
from btopt.learn.kernels.state import LearnerState

DRAWS = 12
"""How many worlds are drawn around the counts to measure a risk."""
KNOWN_VISITS = (1, 5)
"""The tries that make a pair known: where nothing has yet been random, and elsewhere."""
MIN_VISITS = 20
"""The tries that every pair needs before a world is believed to reward no choice above another."""
UNSEEN_OUTCOME_DECAY = 0.7
"""In a random world, n tries have missed an outcome that matters with a chance of this to the power n."""


class SolvedCounts:
    """A snapshot of a learner's counts, solved. `values` is a guess at what its decisions are worth."""

    def __init__(self, state: LearnerState, starts: Floats, values: Floats) -> None:
        run = state.counters
        pairs, decisions = state.pairs[: run.pairs], state.decisions[: run.decisions]
        self.visits = pairs["visits"].copy()
        tried = self.visits > 0
        totals = np.maximum(pairs["total"], 1)
        rewards = pairs["reward"] / totals
        sizes = pairs["size"].astype(np.int64)
        outcomes = state.outcomes[spans(pairs["begin"].astype(np.int64), sizes)]
        columns, bounds = outcomes["target"].astype(np.int32), np.r_[0, np.cumsum(sizes)].astype(np.int32)

        def mean(name: str) -> csr_array:
            weights = outcomes[name] / np.repeat(totals, sizes)
            return csr_array((weights, columns, bounds), (len(pairs), len(decisions)), copy=True)

        self.model = Mdp(
            first=np.r_[decisions["first"].astype(np.int64), len(pairs)],
            transitions=mean("weight"),
            rewards=np.where(tried, rewards, rewards.min(initial=0) / (1 - run.discount)),
            start=starts / max(starts.sum(), 1),
            discount=float(run.discount),
        )
        """The counted process. An untried pair ends it, for the least possible return."""
        self.q = solve(self.model, values).q
        values = self.model.best(self.q)
        squares = pairs["squares"] / totals + 2 * (mean("paid") @ values) + mean("squares") @ values**2
        variance = squares - self.q**2
        self.noise: Floats = np.sqrt(np.where(tried & (variance > 1e-10 * squares), variance, 0))
        """The standard deviation of one try of each pair."""
        self.is_random = bool(self.noise.any() or (sizes > 1).any())
        if self.is_random:  # A few lucky tries can look like a loop that pays for ever.
            low = np.quantile(self.q, 0.05, weights=self.visits, method="inverted_cdf")
            self.model = self.model.diverted(UNSEEN_OUTCOME_DECAY**self.visits, np.minimum(self.q, low))
            self.q = solve(self.model, values).q
        self.values = values = self.model.best(self.q)

        seen = np.r_[rewards[tried], 0]
        self.ceiling = float(max(values.max(initial=0), seen.max()) + (np.ptp(seen) or 1) / 2)
        """The most that an optimist expects: a little more than the best value or reward so far."""
        self.optimistic_value = self.ceiling + 3 * max(self.ceiling, abs(float(self.model.start @ values)))
        """The Q given to untried pairs once exploration stalls, high enough to draw the learner from afar."""

    @property
    def known(self) -> Mask:
        """The pairs that have had enough tries."""
        return np.asarray(self.visits >= KNOWN_VISITS[self.is_random])

    @property
    def errors(self) -> Floats:
        """The standard error of each pair's Q, given the values of its successors."""
        return np.asarray(self.noise / np.sqrt(np.maximum(self.visits, 1)))

    @property
    def early_tries(self) -> int:
        """The number of tries made of pairs that were not yet known."""
        return int(np.minimum(self.visits, KNOWN_VISITS[self.is_random]).sum())

    @property
    def choices_matter(self) -> bool:
        """Whether any choice has been seen to matter."""
        return self.return_scale > self._rounding

    def risk(self, policy: Indices, rng: np.random.Generator, enough: float) -> float:
        """The policy's mean loss when each pair is off by about its standard error. Stops above `enough`."""
        if not self.is_random:
            return self.loss(policy)
        errors = self.errors
        risk = 0.0
        for _ in range(DRAWS):
            risk += self.loss(policy, errors * rng.standard_normal(len(errors))) / DRAWS
            if risk > enough:
                break
        return risk

    def loss(self, policy: Indices, errors: Floats | float = 0.0) -> float:
        """What `policy` loses against the best, if every untried pair pays the optimistic value."""
        model = replace(self.model, rewards=self.model.rewards + errors)
        unexplored = self.visits < (1 if self.choices_matter else MIN_VISITS)
        best = model.best(solve(model.diverted(unexplored, self.optimistic_value), self.values).q)
        return float(model.start @ (best - policy_values(model, policy, best))) - self._rounding

    @property
    def _rounding(self) -> float:
        return float(1e-8 * (abs(self.ceiling) + np.abs(self.values).max()))

    @cached_property
    def return_scale(self) -> float:
        """The size of the best return, kept between 1% and all of its gain over choosing at random."""
        model = self.model
        shares = np.where(self.visits > 0, 1, 1e-9)
        shares /= np.add.reduceat(shares, model.first[:-1])[model.owners]
        mix = csr_array((shares, np.arange(len(shares)), model.first))
        each = np.arange(len(model) + 1)
        rewards = np.add.reduceat(shares * model.rewards, model.first[:-1])
        at_random = Mdp(each, mix @ model.transitions, rewards, model.start, model.discount)
        best = model.start @ self.values
        gain = best - model.start @ policy_values(at_random, each[:-1])
        return float(np.clip(abs(best), gain / 100, gain))
