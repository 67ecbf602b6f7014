"""Numbering states and rows, many at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from btopt.decisions.subsets import distinct
from btopt.domain.states import States, Variable


def ranks(chosen: NDArray[np.bool_]) -> NDArray[np.int32]:
    """The number of each true entry among the true ones, from 0, and -1 for each false one."""
    return np.where(chosen, chosen.cumsum(dtype=np.int32).reshape(chosen.shape) - 1, -1)


def numbered_states(variables: tuple[Variable, ...], numbers: NDArray[Any]) -> States:
    """The states with these numbers, which count through the last variable fastest."""
    codes = np.empty((len(variables), len(numbers)), np.int32)
    for row, variable in zip(codes[::-1], variables[::-1], strict=True):
        higher = numbers // len(variable.values)
        np.subtract(numbers, higher * len(variable.values), out=row)
        numbers = higher
    return States(variables, codes)


def distinct_states(states: States) -> tuple[States, NDArray[np.int32]]:
    """The states in order and without repeats, and where each of the given ones stands among them."""
    keys = np.zeros(len(states), np.int64)
    bound = 1
    for variable, codes in zip(states.variables, states.codes, strict=True):
        if bound * len(variable.values) >= 2**63:
            keys, bound = np.unique(keys, return_inverse=True)[1], len(keys)
        keys *= len(variable.values)
        keys += codes
        bound *= len(variable.values)
    _, numbers = distinct(keys, bound)
    examples = np.empty(numbers.max() + 1, np.int64)
    examples[numbers] = np.arange(len(numbers))
    return states.subset(examples), numbers
