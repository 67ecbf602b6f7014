"""From the values in the logs to the states that are learned: bins, and the situations that never came up."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from btopt.domain.discretize import (
    MOST_BINS,
    binned_variable,
    binned_variables,
    choose_edges,
    unsettled_tests,
)
from btopt.domain.observations import atoms, with_none_false
from btopt.domain.states import States, Variable, fact_name
from btopt.errors import suggest
from btopt.expressions.evaluator import scalar_evaluator
from btopt.expressions.rounding import roundest
from btopt.expressions.syntax import COMPARISONS, Apply, Expression, Literal, Name
from btopt.worlds.arrays import distinct_states, numbered_states
from btopt.worlds.entries import TomlEntry
from btopt.worlds.logs.reading import Logs

MAX_BINS = 10_000
MOST_UNSEEN = 20_000
"""Where the variables make more combinations than this, a sample of so many stands for them."""
FEWEST_ROWS_A_STATE, MOST_INTEGERS = 10, 30
"""With fewer rows in each state, a whole number with more values is binned."""
SAMPLED_ROWS = 20_000
ROWS_A_STATE = 200
"""Automatic bins are as fine as leaves about so many rows in each state."""


def states_of(logs: Logs, tests: Sequence[Expression]) -> tuple[States, NDArray[np.int32]]:
    """The states, and which of them each logged one is. A test that reads a bin joins them as a hidden fact.

    States that never came up are listed too, so that a rewrite has to leave their choices alone.
    """
    logged = logs.steps.states
    parts = list(dict.fromkeys(atom for test in tests for atom in atoms(test)))
    edges = _edges(logs, parts)
    variables = [
        _binned(v, edges[v.name]) if v.name in edges else _widened(v, parts) for v in logged.variables
    ]
    unseen = _combinations(tuple(variables))
    unseen = unseen.subset(~unseen.holds(logs.declared.end.expression))
    columns = [
        np.append(_recoded(old, new)[codes], more)
        for old, new, codes, more in zip(logged.variables, variables, logged.codes, unseen.codes, strict=True)
    ]
    for atom in unsettled_tests(parts, edges):
        variables.append(Variable(fact_name(atom), np.array([False, True])))
        columns.append(np.append(logged.holds(with_none_false(atom, logged.infinite)), unseen.holds(atom)))
    states, numbers = distinct_states(States(tuple(variables), np.array(columns, np.int32)))
    return states, numbers[: len(logged)]


def _edges(logs: Logs, tests: Sequence[Expression]) -> dict[str, list[float]]:
    """The edges for what `[bins]` names, for reals, and for whole numbers that spread the rows too thinly."""
    states, file = logs.steps.states, logs.file
    rows = len(logs.begins)
    numbers = {v.name: v.values for v in states.variables if v.values.dtype.kind in "if"}
    asked = file["bins"].table()
    for name in asked.keys() - numbers.keys():
        asked[name].fail(f"'{name}' is not a number in the logs.{suggest(name, numbers)}")
    wishes = {name: _wish(entry) for name, entry in asked.items()}
    distinct = {
        name: values[: MOST_INTEGERS + 1].tolist()
        for name, values in numbers.items()
        if name in asked or not _is_exact_real(values, is_declared=bool(file["variables"][name]))
    }
    is_thin = rows < FEWEST_ROWS_A_STATE * len(states)
    binned = binned_variables(distinct, wishes, MOST_INTEGERS if is_thin else math.inf)
    others = math.prod(len(v.values) for v in states.variables if v.name not in binned)
    some = logs.steps.state[np.random.default_rng(0).integers(rows, size=SAMPLED_ROWS)]
    columns = {n: numbers[n][states.codes[states.names.index(n), some]].tolist() for n in binned}
    edges = choose_edges(columns, wishes, tests, cells=rows / ROWS_A_STATE / min(others, len(states)))
    return {name: _fitted(edges[name], numbers[name]) for name in binned}


def _is_exact_real(values: NDArray[Any], is_declared: bool) -> bool:
    """Whether a real needs no bins, as it has few values or declared ones, and is never "nothing seen"."""
    return values.dtype.kind == "f" and values[-1] < math.inf and (is_declared or len(values) <= MOST_BINS)


def _fitted(edges: list[float], values: NDArray[Any]) -> list[float]:
    """The edges, made whole for whole numbers, and with a last bin that holds only "nothing seen"."""
    if values.dtype.kind == "i":
        return sorted({float(math.ceil(edge)) for edge in edges})
    if len(values) > 1 and values[-1] == math.inf and max(edges, default=-math.inf) <= values[-2]:
        return [*edges, roundest(float(values[-2]), math.inf)]
    return edges


def _wish(entry: TomlEntry) -> int | list[float]:
    wanted = f"a count of bins from 1 to {MAX_BINS:,}, or a list of edges such as [0.5, 2]"
    if isinstance(wish := entry.expect((int, list), wanted), list):
        wish = [item.expect((int, float), wanted) for item in entry.items()]
    if not (1 <= wish <= MAX_BINS if isinstance(wish, int) else all(abs(edge) < 2**53 for edge in wish)):
        entry.fail(f"'{entry.name}' cannot be cut like that. Write {wanted}.")
    return wish if isinstance(wish, int) else list(map(float, wish))


def _binned(variable: Variable, edges: list[float]) -> Variable:
    binned = binned_variable(variable.name, edges)
    is_whole = variable.values.dtype.kind == "i"
    return replace(binned, values=np.floor(binned.values).astype(np.int64)) if is_whole else binned


def _widened(variable: Variable, tests: Sequence[Expression]) -> Variable:
    """The variable with a value for each test that never came out the other way, such as `hp <= 2`."""
    name, values = variable.name, variable.values
    for test in tests if values.dtype.kind in "if" else ():
        match test:
            case Apply(symbol, (Name(read), Literal(bound)) | (Literal(bound), Name(read))) if (
                read == name and symbol in COMPARISONS and not isinstance(bound, str)
            ):
                holds = scalar_evaluator(test)
                outcomes = {holds({name: value}) for value in values.tolist()}
                near = np.array([bound, bound - 1, bound + 1], values.dtype)
                other = [value for value in near.tolist() if holds({name: value}) not in outcomes]
                values = np.union1d(values, np.array(other[:1], values.dtype))
    return Variable(name, values)


def _recoded(old: Variable, new: Variable) -> NDArray[np.intp]:
    if new.edges is not None:
        return new.edges.searchsorted(old.values, "right")
    return np.arange(len(old.values)) if old.values.dtype.kind == "U" else new.values.searchsorted(old.values)


def _combinations(variables: tuple[Variable, ...]) -> States:
    sizes = [len(variable.values) for variable in variables]
    if math.prod(sizes) <= MOST_UNSEEN:
        return numbered_states(variables, np.arange(math.prod(sizes)))
    codes = np.random.default_rng(0).integers(sizes, size=(MOST_UNSEEN, len(sizes))).T
    return States(variables, codes.astype(np.int32))
