"""Variables, and a list of states held as one column of codes for each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from btopt.expressions.evaluator import array_evaluator
from btopt.expressions.printer import literal_text
from btopt.expressions.syntax import Expression, Value, names


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    values: NDArray[Any]
    """What each code stands for: booleans, an enum's texts, or int64 or float64 in rising order."""
    edges: NDArray[np.float64] | None = None
    """For a binned real: code i covers `edges[i - 1] <= x < edges[i]`, and `values[i]` lies within that."""


@dataclass(frozen=True, eq=False)
class States:
    variables: tuple[Variable, ...]
    codes: NDArray[np.int32]
    """[variable, state] -> index into that variable's values."""

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    def subset(self, chosen: NDArray[Any]) -> States:
        return States(self.variables, self.codes[:, chosen])

    def evaluate(self, expression: Expression) -> NDArray[Any]:
        """The expression's value in every state."""
        read = names(expression)
        columns = {
            v.name: v.values[c] for v, c in zip(self.variables, self.codes, strict=True) if v.name in read
        }
        return np.broadcast_to(array_evaluator(expression)(columns), len(self))

    def holds(self, test: Expression) -> NDArray[np.bool_]:
        return self.evaluate(test).astype(bool)

    def values(self, state: int) -> dict[str, Value]:
        return {v.name: v.values[c].item() for v, c in zip(self.variables, self.codes[:, state], strict=True)}

    def describe(self, state: int) -> str:
        return ", ".join(f"{name}={literal_text(value)}" for name, value in self.values(state).items())
