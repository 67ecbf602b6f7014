"""The transition table of a world: every state, step and reward, as arrays."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from btopt.domain.states import States
from btopt.domain.vocabulary import Vocabulary

_SWEEP_BUDGET = 10_000_000
"""Sweeping over this many edges takes less time than importing scipy's graph search."""


@dataclass(frozen=True, eq=False)
class TransitionTable:
    """A world with every state and step listed. States in which the episode has ended are left out."""

    states: States
    vocabulary: Vocabulary
    discount: float
    start: NDArray[np.float64]
    """The chance of starting in each state."""
    rows: NDArray[np.int32]
    """[action, state] -> row of `transitions` and `rewards`, or -1 where the action is not available.

    One more action follows the vocabulary's: the idle step.
    """
    transitions: csr_array
    """[row, next state] -> probability. What a row lacks of 1 is the chance that the episode ends."""
    rewards: NDArray[np.float64]
    """The expected reward of each row."""
    inputs: tuple[Path, ...] = ()
    """The files that it was read from, the world file first."""

    @cached_property
    def possible(self) -> NDArray[np.bool_]:
        """The states that some run of actions reaches from a start."""
        available = self.rows.T >= 0
        first = np.concatenate([[0], np.cumsum(available.sum(axis=1))])
        table = self.transitions  # Only its pattern is copied, which is under half of its memory.
        pattern = csr_array((np.ones(table.nnz, bool), table.indices, table.indptr), table.shape)
        return reachable(pattern[self.rows.T[available]], first, self.start > 0)


def reachable(moves: csr_array, first: NDArray[np.int64], sources: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """What can be reached from `sources`, where state s owns rows `first[s]:first[s + 1]` of `moves`."""
    if sources.all():
        return sources
    count = len(sources)  # One more vertex leads to all the sources.
    targets = np.concatenate([moves.indices, np.flatnonzero(sources).astype(moves.indices.dtype)])
    offsets = np.append(moves.indptr[first], len(targets)).astype(moves.indptr.dtype)
    graph = csr_array((np.broadcast_to(1.0, len(targets)), targets, offsets), shape=(count + 1, count + 1))
    reached: NDArray[np.bool_] = np.arange(count + 1) == count
    backwards = graph.T
    for _ in range(_SWEEP_BUDGET // (len(targets) + 10_000)):
        grown = reached | (backwards @ reached > 0)
        if (grown == reached).all():
            return reached[:count]
        reached = grown
    from scipy.sparse.csgraph import breadth_first_order

    reached[breadth_first_order(graph, count, return_predecessors=False)] = True
    return reached[:count]
