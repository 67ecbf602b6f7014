"""Large systems x = b + γPx, solved by the cheapest means that makes headway.

Sweeps finish a chain that drifts one way. BiCGSTAB, with a sweep as its preconditioner, finishes one
that mixes. A chain that defeats both is long and thin, and such a chain factorises with little fill.
"""

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

from btopt.decisions.mdp import Floats, Indices
from btopt.learn.sweeps import Rows, gather, relax

PATIENCE = 1024
"""The sweeps after which a chain is factorised."""


class Chain:
    """The system whose P is the `chosen` rows of a matrix, and whose b is `sources`."""

    def __init__(self, rows: Rows, chosen: Indices, sources: Floats, discount: float) -> None:
        size = int((rows.bounds[1:][chosen] - rows.bounds[chosen]).sum())
        self.rows = Rows(np.empty(len(chosen) + 1, np.uint32), np.empty(size, np.uint32), np.empty(size))
        gains = np.empty(len(chosen))
        gather(rows, chosen, discount, self.rows, gains)
        self.sources = sources * gains

    def settle(self, values: Floats, precision: float, sweeps: int = PATIENCE) -> float:
        """Work on `values` until a sweep moves none by `precision` of the largest. Returns that move."""
        change, done, plain, leaping = relax(self.rows, self.sources, values), 0, 4, 8
        while change > (enough := precision * np.abs(values).max()) and done < min(sweeps, PATIENCE):
            before = change
            for _ in range(plain):
                if (change := relax(self.rows, self.sources, values)) <= enough:
                    return change
            done, rate = done + plain, (change / before) ** (1 / plain)
            if rate > 0.7 and done < sweeps:  # Whichever means does better gets more of the work.
                left = self._leap(values, change, max(enough / change / 2, 1e-8), leaping)
                done, leapt = done + 2 * leaping, left < change * rate ** (4 * leaping)
                plain, leaping = (4, 2 * leaping) if leapt else (4 * plain, leaping + 4)
                change = left
        if sweeps >= PATIENCE and change > enough:
            values[:] = self._factorised()
            return 0.0
        return change

    def _leap(self, values: Floats, change: float, reduction: float, iterations: int) -> float:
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
        count, used = len(self.sources), bounds[-1]
        moves = csr_array(
            (weights[:used], columns[:used].view(np.int32), bounds.view(np.int32)), (count, count)
        )
        return np.asarray(splu((eye_array(count) - moves).tocsc()).solve(self.sources))
