"""What the counts show: the process that they describe, how sure they are, and whether that is enough."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from btopt.decisions.mdp import Floats, Indices, Mask, Mdp, spans
from btopt.learn.exact import policy_values, solve
from btopt.learn.memory import Memory

DRAWS = 12
"""The plausible worlds in which a risk is measured."""
KNOWN = (1, 5)
"""The tries that make a pair known: where nothing has yet been random, and elsewhere."""
FRUITLESS = 20
"""The tries that every pair needs before a world is believed to reward no choice above another."""
LUCK = 0.7
"""In a random world, n tries are taken to have missed an outcome that matters with a chance of LUCKⁿ."""


class Evidence:
    """The counts of a learner's memory at one time. `values` is a guess at what its decisions are worth."""

    def __init__(self, memory: Memory, starts: Floats, values: Floats) -> None:
        run = memory.run[0]
        pairs, decisions = memory.pairs[: run["pairs"]], memory.decisions[: run["decisions"]]
        sizes, self.visits = pairs["size"].astype(np.int64), pairs["visits"].copy()
        outcomes = memory.outcomes[spans(pairs["begin"].astype(np.int64), sizes)]
        totals, tried = np.maximum(pairs["total"], 1), self.visits > 0
        columns, bounds = outcomes["target"].astype(np.int32), np.r_[0, np.cumsum(sizes)].astype(np.int32)

        def mean(name: str) -> csr_array:
            weights = outcomes[name] / np.repeat(totals, sizes)
            return csr_array((weights, columns, bounds), (len(pairs), len(decisions)), copy=True)

        rewards, discount = pairs["reward"] / totals, float(run["discount"])
        self.model = Mdp(
            np.r_[decisions["first"].astype(np.int64), len(pairs)],
            mean("weight"),
            np.where(tried, rewards, rewards.min(initial=0) / (1 - discount)),
            starts / max(starts.sum(), 1),
            discount,
        )
        self.q = solve(self.model, values).q
        values = self.model.best(self.q)
        squares = pairs["squares"] / totals + 2 * (mean("paid") @ values) + mean("squares") @ values**2
        variance = squares - self.q**2
        self.noise: Floats = np.sqrt(np.where(tried & (variance > 1e-10 * squares), variance, 0))
        """The standard deviation of one try of each pair."""
        self.is_random = bool(self.noise.any() or (sizes > 1).any())
        if self.is_random:  # A few lucky tries can look like a loop that pays for ever.
            low = np.quantile(self.q, 0.05, weights=self.visits, method="inverted_cdf")
            self.model = self.model.diverted(LUCK**self.visits, np.minimum(self.q, low))
            self.q = solve(self.model, values).q
        self.values = values = self.model.best(self.q)

        seen = np.r_[rewards[tried], 0]
        self.ceiling = float(max(values.max(initial=0), seen.max()) + (np.ptp(seen) or 1) / 2)
        """A little more than the best that has been found: what an optimist hopes for."""
        self.wild_hope = self.ceiling + 3 * max(self.ceiling, abs(float(self.model.start @ values)))
        """Enough to be worth a long way round, to a pair that has never been tried."""

    @property
    def known(self) -> Mask:
        return np.asarray(self.visits >= KNOWN[self.is_random])

    @property
    def errors(self) -> Floats:
        """The standard error of each pair's Q, given the values of its successors."""
        return np.asarray(self.noise / np.sqrt(np.maximum(self.visits, 1)))

    @property
    def early_tries(self) -> int:
        """The tries that made a pair known. While this grows, there is more to find."""
        return int(np.minimum(self.visits, KNOWN[self.is_random]).sum())

    @property
    def is_fruitful(self) -> bool:
        """Whether any choice has been seen to matter."""
        return self.stake > self._rounding

    def risk(self, policy: Indices, rng: np.random.Generator, enough: float) -> float:
        """The mean loss in worlds where each pair is off by about its standard error, up to `enough`."""
        if not self.is_random:
            return self.loss(policy)
        errors, risk = self.errors, 0.0
        for _ in range(DRAWS):
            if (risk := risk + self.loss(policy, errors * rng.standard_normal(len(errors))) / DRAWS) > enough:
                break
        return risk

    def loss(self, policy: Indices, errors: Floats | float = 0.0) -> float:
        """What `policy` loses against the best, if every untried pair pays the wild hope."""
        model = replace(self.model, rewards=self.model.rewards + errors)
        unexplored = self.visits < (1 if self.is_fruitful else FRUITLESS)
        best = model.best(solve(model.diverted(unexplored, self.wild_hope), self.values).q)
        return float(model.start @ (best - policy_values(model, policy, best))) - self._rounding

    @property
    def _rounding(self) -> float:
        return float(1e-8 * (abs(self.ceiling) + np.abs(self.values).max()))

    @cached_property
    def stake(self) -> float:
        """The size of the return, kept between a small share and the whole of its gain over aimless play."""
        model, tried = self.model, self.visits > 0
        shares = np.where(tried, 1, 1e-9)
        shares /= np.add.reduceat(shares, model.first[:-1])[model.owners]
        mix = csr_array((shares, np.arange(len(shares)), model.first))
        each = np.arange(len(model) + 1)
        rewards = np.add.reduceat(shares * model.rewards, model.first[:-1])
        aimless = Mdp(each, mix @ model.transitions, rewards, model.start, model.discount)
        best = model.start @ self.values
        gain = best - model.start @ policy_values(aimless, each[:-1])
        return float(np.clip(abs(best), gain / 100, gain))
