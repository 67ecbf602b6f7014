"""What the counts show: the process that they describe, how sure they are, and whether that is enough."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from btopt.decisions.mdp import Floats, Indices, Mask, Mdp, spans
from btopt.learn.exact import policy_values, solve
from btopt.learn.memory import Memory

TOLERANCE = 0.005
"""The share of the return that a policy may be expected to lose, once it has converged."""
DRAWS = 8
"""The plausible worlds in which that loss is measured."""
KNOWN, EXPLORED = (1, 5), (2, 12)
"""The tries that make a pair known, and explored: where nothing has yet been random, and elsewhere."""
LEAST_TRIES = 3000
"""Small worlds explore each pair for longer, so that all the tries come to this many."""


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
        self.values = values = self.model.best(self.q)
        squares = pairs["squares"] / totals + 2 * (mean("paid") @ values) + mean("squares") @ values**2
        variance = squares - self.q**2
        self.noise: Floats = np.sqrt(np.where(tried & (variance > 1e-10 * squares), variance, 0))
        """The standard deviation of one try of each pair."""
        self.is_random = bool(self.noise.any() or (sizes > 1).any())

        seen = np.r_[rewards[tried], 0]
        self.ceiling = float(max(values.max(initial=0), seen.max()) + (np.ptp(seen) or 1))
        """A little more than the best that has been found: what an optimist hopes for."""

    @property
    def known(self) -> Mask:
        return np.asarray(self.visits >= KNOWN[self.is_random])

    def suffices(self, policy: Indices, rng: np.random.Generator) -> bool:
        """Whether `policy` loses next to nothing, on average over worlds that could have given the counts.

        In each, a pair that is not yet explored pays the ceiling, and any other is off by its standard error.
        """
        model, visits = self.model, self.visits
        explored = visits >= max(EXPLORED[self.is_random], LEAST_TRIES / len(visits))
        transitions = (diags_array(explored.astype(float)) @ model.transitions).tocsr()
        errors = self.noise / np.sqrt(np.maximum(visits, 1))
        allowance = DRAWS * TOLERANCE * self._stake()
        for _ in range(DRAWS):
            rewards = model.rewards + errors * rng.standard_normal(len(errors))
            hopeful = replace(
                model, transitions=transitions, rewards=np.where(explored, rewards, self.ceiling)
            )
            best = model.best(solve(hopeful, self.values).q)
            losses = best - policy_values(replace(model, rewards=rewards), policy, best)
            allowance -= float(model.start @ losses)
            if allowance < 0:
                return False
        return True

    def _stake(self) -> float:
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
        return float(np.clip(abs(best), gain / 50, gain) + 1e-6 * abs(best))
