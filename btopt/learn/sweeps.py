"""Gauss-Seidel sweeps over sparse rows: each new value is used at once by the rows that follow."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from btopt.decisions.mdp import Floats, Indices
from btopt.learn.compiled import kernel, part


class Rows(NamedTuple):
    """A sparse matrix by rows. Unsigned indices spare the loops a test for negative ones."""

    bounds: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    weights: Floats

    @staticmethod
    def of(matrix: csr_array) -> "Rows":
        bounds, columns = (
            np.ascontiguousarray(indices, np.int32).view(np.uint32)
            for indices in (matrix.indptr, matrix.indices)
        )
        return Rows(bounds, columns, np.ascontiguousarray(matrix.data, np.float64))


@part
def _product(rows: Rows, row: Any, values: Floats) -> float:
    total = 0.0
    for entry in range(rows.bounds[row], rows.bounds[row + np.uint64(1)]):
        total += rows.weights[entry] * values[rows.columns[entry]]
    return total


@part
def _there_and_back(turn: int, count: int) -> Any:
    return np.uint64(turn if turn < count else 2 * count - 1 - turn)


@kernel
def improve(
    first: Indices, rows: Rows, rewards: Floats, discount: float, values: Floats, policy: Indices
) -> float:
    """Give each decision its best pair and that pair's value. Returns the way back's largest change."""
    count, change = len(values), 0.0
    for turn in range(2 * count):
        decision = _there_and_back(turn, count)
        best, choice = -np.inf, np.uint64(0)
        for pair in range(np.uint64(first[decision]), np.uint64(first[decision + np.uint64(1)])):
            q = rewards[pair] + discount * _product(rows, pair, values)
            if q > best:
                best, choice = q, np.uint64(pair)
        change = max(change, abs(best - values[decision])) if turn >= count else 0.0
        values[decision], policy[decision] = best, choice
    return change


@kernel
def gather(rows: Rows, chosen: Indices, discount: float, into: Rows, gains: Floats) -> None:
    """Copy the chosen rows, discounted, with each one's loop to itself summed into its `gains`."""
    used = into.bounds[0] = 0
    for row in range(len(chosen)):
        begin, loop = used, 0.0
        for entry in range(rows.bounds[chosen[row]], rows.bounds[chosen[row] + 1]):
            if rows.columns[entry] == row:
                loop += rows.weights[entry]
            else:
                into.columns[used], into.weights[used] = rows.columns[entry], rows.weights[entry]
                used += 1
        gains[row] = 1 / (1 - discount * loop)
        for entry in range(begin, used):
            into.weights[entry] *= discount * gains[row]
        into.bounds[row + 1] = used


@kernel
def relax(rows: Rows, sources: Floats, values: Floats) -> float:
    """Move `values` towards sources + rows @ values. Returns the way back's largest change."""
    count, change = len(values), 0.0
    for turn in range(2 * count):
        row = _there_and_back(turn, count)
        value = sources[row] + _product(rows, row, values)
        change = max(change, abs(value - values[row])) if turn >= count else 0.0
        values[row] = value
    return change
