"""A Markov decision process as bare arrays: all that a learner or a solver sees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from btopt.domain.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Mdp:
    """A Markov decision process.

    Decision d offers the *pairs* `first[d]:first[d + 1]`, at least one. A policy is one pair for each.
    """

    first: Indices
    transitions: csr_array
    """[pair, next decision] -> probability. What a row lacks of 1 is the chance that the episode ends."""
    rewards: Floats
    """The expected reward of each pair."""
    start: Floats
    """The chance of starting at each decision."""
    discount: float

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def owners(self) -> Indices:
        """The decision of each pair."""
        return np.repeat(np.arange(len(self)), np.diff(self.first))

    @cached_property
    def equations(self) -> csr_array:
        """[pair, decision] -> coefficient. A policy's rows, times its values, give its rewards."""
        pairs = len(self.rewards)
        own = csr_array((np.ones(pairs), self.owners, np.arange(pairs + 1)), (pairs, len(self)))
        equations: csr_array = own - self.discount * self.transitions
        equations.sum_duplicates()
        return equations

    def diverted(self, chances: Floats | Mask, returns: Floats | float) -> Mdp:
        """The process in which each pair, with its chance, instead ends the episode for its return."""
        kept = 1.0 - chances
        transitions = (diags_array(kept) @ self.transitions).tocsr()
        return replace(self, transitions=transitions, rewards=kept * self.rewards + chances * returns)

    def backup(self, values: Floats) -> Floats:
        """Q of each pair, if the decisions are worth `values` from the next step on."""
        return np.asarray(self.rewards + self.discount * (self.transitions @ values))

    def best(self, q: Floats) -> Floats:
        return np.maximum.reduceat(q, self.first[:-1])

    def greedy(self, q: Floats) -> Indices:
        """The policy that takes each decision's first best pair."""
        tops = np.flatnonzero(q == self.best(q)[self.owners])
        return tops[np.searchsorted(tops, self.first[:-1])]


def spans(begins: NDArray[np.integer], sizes: NDArray[np.integer]) -> Indices:
    """The ranges of these beginnings and sizes, one after another."""
    offsets = np.repeat(begins - np.cumsum(sizes) + sizes, sizes)
    return np.asarray(offsets + np.arange(len(offsets)), np.int64)
