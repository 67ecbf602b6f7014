"""Reward shaping that measures the error of bins.

A table moves each step that enters a bin to the bin's average position. A tree can seem to gain by just that:
it cools a motor by one degree, into a wide bin, and the table cools it by five. Let Φ(s) be what the exact
values are worth beyond their bin's average. Adding γΦ(s′) − Φ(s) to each reward changes no tree's true rank
(Ng, Harada and Russell, 1999), so what it changes in the table is error. Φ is linear within each state, and
is fitted to the logged play by least-squares temporal differences (LSTD).
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from btopt.decisions.dataset import OfflineDataset
from btopt.domain.arrays import Floats

MOST_STEPS = 200_000
RIDGE = 10
"""Each slope is shrunk as if by so many steps that show none."""
_TOLERANCE, _MOST_ITERATIONS = 1e-6, 2000


def shaped(dataset: OfflineDataset, state_of: NDArray[np.int32]) -> OfflineDataset:
    """The dataset with its `shaping`. `state_of` gives the state of each of its `logged_states`."""
    from scipy.sparse.linalg import bicgstab

    info = dataset.info
    if not info.binned:
        return dataset
    offsets = np.column_stack(
        [np.ones(len(state_of)), *(_offsets(dataset, state_of, n) for n in info.binned)]
    )
    width, some = offsets.shape[1], dataset.subset(slice(None, None, len(dataset) // MOST_STEPS + 1))

    def features(logged: NDArray[np.int32], scale: NDArray[np.floating]) -> csr_array:
        columns = state_of[logged, None] * width + np.arange(width)
        parts = (
            (offsets[logged] * scale[:, None]).ravel(),
            columns.ravel(),
            np.arange(len(some) + 1) * width,
        )
        return csr_array(parts, shape=(len(some), len(info.states) * width))

    discounts = info.discount * (some.following >= 0)
    now = features(some.logged, np.ones(len(some)))
    # Values are counted from the typical return, which a state with no steps then gets.
    targets = now.T @ (some.reward - (1 - discounts) * info.typical)
    ridge = diags_array(np.tile([1e-3, *[RIDGE] * (width - 1)], len(info.states)))
    system = now.T @ (now - features(some.logged_next, discounts)) + ridge
    jacobi = diags_array(1 / np.maximum(system.diagonal(), 1e-3))
    weights, failed = bicgstab(system, targets, rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS, M=jacobi)
    if failed:
        return dataset
    potential = np.einsum("ij,ij->i", offsets[:, 1:], weights.reshape(-1, width)[state_of, 1:])
    later = info.discount * potential[dataset.logged_next] * (dataset.following >= 0)
    return replace(dataset, shaping=later - potential[dataset.logged])


def _offsets(dataset: OfflineDataset, state_of: NDArray[np.int32], number: int) -> Floats:
    """How many standard deviations each logged value of a variable lies from the mean of its state."""
    count = len(dataset.info.states)
    steps = np.maximum(np.bincount(dataset.state, minlength=count), 1)
    values = dataset.info.logged_values(number)
    offsets = values - (np.bincount(dataset.state, values[dataset.logged], count) / steps)[state_of]
    spread = np.sqrt(np.bincount(dataset.state, offsets[dataset.logged] ** 2, count) / steps)[state_of]
    return np.asarray(offsets / np.where(spread > 1e-9 * np.abs(values), spread, np.inf))
