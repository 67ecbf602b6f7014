"""Sets of states, as sorted indices without repeats.

An operation may return one of its arguments, so no set is ever changed in place.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from btopt.domain.arrays import Indices, Mask

NOWHERE: Indices = np.zeros(0, np.int64)

_DENSE = 16
"""A table over all the numbers beats searching and sorting if it has at most so many entries for each."""


def as_mask(states: Indices, count: int) -> Mask:
    """Whether each of `count` states is in the set."""
    mask = np.zeros(count, bool)
    mask[states] = True
    return mask


def among(states: Indices, others: Indices) -> Mask:
    """Whether each of the states is one of the others."""
    if not (len(states) and len(others)):
        return np.zeros(len(states), bool)
    if (count := max(states[-1], others[-1]) + 1) <= _DENSE * len(states):
        return as_mask(others, count)[states]
    found: Mask = others.take(others.searchsorted(states), mode="clip") == states
    return found


def parted(states: Indices, chosen: Mask) -> tuple[Indices, Indices]:
    """The states that a mask of the same length picks, and the rest."""
    count = np.count_nonzero(chosen)
    if count in (0, len(states)):
        return (states, NOWHERE) if count else (NOWHERE, states)
    return states[chosen], states[~chosen]


def common(first: Indices, second: Indices) -> Indices:
    """The states that are in both sets."""
    small, large = (first, second) if len(first) <= len(second) else (second, first)
    if not len(small) or _covers(large, small):
        return small
    return parted(small, among(small, large))[0]


def without(states: Indices, others: Indices) -> Indices:
    """The states that are not among the others."""
    if not (len(states) and len(others)):
        return states
    return NOWHERE if _covers(others, states) else parted(states, among(states, others))[1]


def union(first: Indices, second: Indices) -> Indices:
    """The states that are in either set."""
    small, large = (first, second) if len(first) < len(second) else (second, first)
    more = without(small, large)
    return merged((large, more)) if len(more) else large


def merged(parts: Iterable[Indices]) -> Indices:
    """The union of sets that share no state."""
    return np.sort(np.concatenate([NOWHERE, *parts]), kind="stable")


def _covers(large: Indices, small: Indices) -> bool:
    """Whether one set holds another for a reason that takes no work: it is the same, or has no gaps."""
    return large is small or bool(small[-1] <= large[-1] == len(large) - 1)


def looked_up(keys: NDArray[Any], known: Indices, values: NDArray[Any]) -> Indices:
    """The value of each key, given the `values` of the sorted keys that are `known`. -1 for any other."""
    if not len(known):
        return np.full(np.shape(keys), -1)
    found = known.searchsorted(keys)
    return np.where(known.take(found, mode="clip") == keys, values.take(found, mode="clip"), np.int64(-1))


def distinct(numbers: NDArray[Any], bound: int) -> tuple[Indices, NDArray[np.int32]]:
    """The set of these numbers, which are below `bound`, and where each of them stands in it."""
    if bound > _DENSE * len(numbers):
        found, places = np.unique(numbers, return_inverse=True)
        return found.astype(np.int64), places.astype(np.int32)
    found = np.flatnonzero(as_mask(numbers, bound))
    return found, ranks_in(found, numbers, bound)


def ranks_in(members: Indices, numbers: NDArray[Any], bound: int) -> NDArray[np.int32]:
    """Where each of the numbers stands in a set that holds them all, and none from `bound` up."""
    if bound > _DENSE * len(numbers):
        return members.searchsorted(numbers).astype(np.int32)
    ranks = np.empty(bound, np.int32)
    ranks[members] = np.arange(len(members), dtype=np.int32)
    return np.asarray(ranks[numbers])
