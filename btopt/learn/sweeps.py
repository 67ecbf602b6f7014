"""Policy evaluation in large processes: x = b + γPx by Gauss-Seidel sweeps, which use each new value at once.

Sweeps finish a chain that drifts one way. BiCGSTAB, with a sweep as its preconditioner, finishes one
that mixes. A chain that defeats both is long and thin, and such a chain factorises with little fill.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from btopt.domain.arrays import Floats, Indices
from btopt.learn.compiled import inline_kernel, kernel

MOST_SWEEPS = 1024
"""The sweeps after which a chain is factorised."""
_MOST_EXTRAPOLATED, _MOST_STALLS = 2000, 8
SLOW_RATE = 0.7
"""BiCGSTAB is tried when a sweep leaves more than this share of the change."""


class SparseRows(NamedTuple):
    """A sparse matrix by rows. Unsigned indices spare the loops a test for negative ones."""

    bounds: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    weights: Floats

    @staticmethod
    def of(matrix: csr_array) -> "SparseRows":
        bounds, columns = (
            np.ascontiguousarray(indices, np.int32).view(np.uint32)
            for indices in (matrix.indptr, matrix.indices)
        )
        return SparseRows(bounds, columns, np.ascontiguousarray(matrix.data, np.float64))


class LinearSystem:
    """The system whose P is the `chosen` rows of a matrix, and whose b is `sources`."""

    def __init__(self, rows: SparseRows, chosen: Indices, sources: Floats, discount: float) -> None:
        size = int((rows.bounds[1:][chosen] - rows.bounds[chosen]).sum())
        self.rows = SparseRows(
            np.empty(len(chosen) + 1, np.uint32), np.empty(size, np.uint32), np.empty(size)
        )
        gains = np.empty(len(chosen))
        _gather(rows, chosen, discount, self.rows, gains)
        self.sources = sources * gains

    def solve(self, values: Floats, precision: float, sweeps: int = MOST_SWEEPS) -> float:
        """Work on `values` until a sweep moves none by `precision` of the largest. Returns that move."""
        change = relax(self.rows, self.sources, values)
        done = 0
        plain, iterations = 4, 8  # The sweeps of a round, and BiCGSTAB's. The better one gets more.
        while change > (enough := precision * np.abs(values).max()) and done < min(sweeps, MOST_SWEEPS):
            before = change
            for _ in range(plain):
                if (change := relax(self.rows, self.sources, values)) <= enough:
                    return change
            done += plain
            rate = (change / before) ** (1 / plain)
            if rate > SLOW_RATE and done < sweeps:
                by_sweeps = change * rate ** (4 * iterations)
                change = self._bicgstab_step(values, change, max(enough / change / 2, 1e-8), iterations)
                done += 2 * iterations
                plain, iterations = (4, 2 * iterations) if change < by_sweeps else (4 * plain, iterations + 4)
        if sweeps >= MOST_SWEEPS and change > enough:
            values[:] = self._factorised()
            return 0.0
        return change

    def _bicgstab_step(self, values: Floats, change: float, reduction: float, iterations: int) -> float:
        def step(start: Floats, sources: Floats) -> Floats:
            end = start.copy()
            relax(self.rows, sources, end)
            return end - start

        zeros = np.zeros(len(values))
        system = LinearOperator((len(values),) * 2, lambda x: -step(x, zeros), dtype=np.float64)
        with np.errstate(all="ignore"):  # It can break down, and is then ignored.
            move, _ = bicgstab(
                system, step(values, self.sources) / change, rtol=reduction, maxiter=iterations
            )
            candidate = values + change * move
        if np.isfinite(candidate).all() and (left := relax(self.rows, self.sources, candidate)) < change:
            values[:] = candidate
            return left
        return change

    def _factorised(self) -> Floats:
        bounds, columns, weights = self.rows
        count = len(self.sources)
        moves = csr_array((weights, columns.view(np.int32), bounds.view(np.int32)), (count, count))
        return np.asarray(splu((eye_array(count) - moves).tocsc()).solve(self.sources))


@inline_kernel
def _product(rows: SparseRows, row: Any, values: Floats) -> float:
    total = 0.0
    for entry in range(rows.bounds[row], rows.bounds[row + np.uint64(1)]):
        total += rows.weights[entry] * values[rows.columns[entry]]
    return total


@inline_kernel
def _there_and_back(turn: int, count: int) -> Any:
    return np.uint64(turn if turn < count else 2 * count - 1 - turn)


@kernel
def improve(
    first: Indices, rows: SparseRows, rewards: Floats, discount: float, values: Floats, policy: Indices
) -> float:
    """Give each decision its best pair and that pair's value. Returns the way back's largest change."""
    count = len(values)
    change = 0.0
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
def _gather(rows: SparseRows, chosen: Indices, discount: float, into: SparseRows, gains: Floats) -> None:
    """Copy the chosen rows, discounted, with each one's loop to itself summed into its `gains`."""
    used = into.bounds[0] = 0
    for row in range(len(chosen)):
        begin = used
        loop = 0.0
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
def relax(rows: SparseRows, sources: Floats, values: Floats) -> float:
    """Move `values` towards sources + rows @ values. Returns the way back's largest change."""
    count = len(values)
    change = 0.0
    for turn in range(2 * count):
        row = _there_and_back(turn, count)
        value = sources[row] + _product(rows, row, values)
        change = max(change, abs(value - values[row])) if turn >= count else 0.0
        values[row] = value
    return change


@kernel
def walk(
    rows: SparseRows, policy: Indices, here: Floats, after: Floats, visits: Floats, least: float
) -> float:
    """Move the chances in `here` one step on, into `after`, and add them to `visits`. Returns their sum.

    It drops those that are not above `least`, and so skips most of a large process.
    """
    total = 0.0
    for decision in range(len(here)):
        chance = here[decision]
        if chance > least:
            total += chance
            visits[decision] += chance
            pair = np.uint64(policy[decision])
            for entry in range(rows.bounds[pair], rows.bounds[pair + np.uint64(1)]):
                after[rows.columns[entry]] += chance * rows.weights[entry]
        here[decision] = 0
    return total


@kernel
def solve_reached(
    rows: SparseRows,
    sources: Floats,
    policy: NDArray[np.int32],
    order: NDArray[np.uint32],
    values: Floats,
    work: Floats,
    precision: float,
    floor: float,
) -> int:
    """Solve values = sources + rows @ values for the policy's pairs, in the decisions of `order` only.

    It sweeps, with Anderson's extrapolation from the last three, until no value moves by `precision` of
    the largest, or by `floor`. Returns the number of sweeps.
    """
    bounds, columns, weights = rows
    sweeps = stalled = 0
    least = np.inf
    while True:
        change = largest = aa = ab = bb = ar = br = 0.0
        for rank in range(len(order)):
            decision = order[rank]
            pair = np.uint64(policy[decision])
            value = sources[pair]
            for entry in range(bounds[pair], bounds[pair + np.uint64(1)]):
                value += weights[entry] * values[columns[entry]]
            move = value - values[decision]
            values[decision] = value
            change, largest = max(change, abs(move)), max(largest, abs(value))
            # A row of `work`: the last move and its last two changes, then the same for the value.
            a, b = move - work[rank, 0], work[rank, 1]
            work[rank, 0], work[rank, 1] = move, a
            work[rank, 2], work[rank, 3], work[rank, 4] = value, value - work[rank, 2], work[rank, 3]
            aa, ab, bb, ar, br = aa + a * a, ab + a * b, bb + b * b, ar + a * move, br + b * move
        sweeps += 1
        if change <= max(precision * largest, floor) or sweeps >= _MOST_EXTRAPOLATED:
            return sweeps
        least, stalled = (change, 0) if change < least else (least, stalled + 1)
        if sweeps < 3 or aa == 0 or stalled > _MOST_STALLS:  # Plain sweeps always converge.
            continue
        determinant = aa * bb - ab * ab
        near, far = ar / aa, 0.0
        if determinant > 1e-8 * aa * bb:
            near, far = (ar * bb - br * ab) / determinant, (br * aa - ar * ab) / determinant
        for rank in range(len(order)):
            values[order[rank]] -= near * work[rank, 3] + far * work[rank, 4]
