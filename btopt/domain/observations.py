"""From what a game says of itself to numbered states, as they are met."""

from __future__ import annotations

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import Enum
from operator import itemgetter
from typing import Any

import numpy as np

from btopt.domain.bins import default_count, edges_of
from btopt.domain.states import HIDDEN, States, Variable, fact_name
from btopt.errors import InputError, suggest
from btopt.expressions.evaluator import scalar_evaluator
from btopt.expressions.syntax import COMPARISONS, Apply, Expression, Literal, Name, Value, names, walk

MAX_STATES = 2_000_000
_PLAIN: dict[type, Callable[[Any], Value]] = {int: int, float: float, np.float32: float, np.float64: float}

Observation = Mapping[str, Any]
Key = tuple[Value, ...]
Bins = int | Mapping[str, int | Sequence[float]] | None
"""How many bins each real variable gets; or for some variables, how many or their edges."""


def plain(observation: object) -> dict[str, Value]:
    """The observation in Python's own types, or an error that says what is wrong with it."""
    if not isinstance(observation, Mapping):
        raise InputError(f'observe gave {type(observation).__name__}. Return a dict, such as {{"hp": 7}}.')
    return {_checked_name(name): _plain_value(name, value) for name, value in observation.items()}


def _checked_name(name: object) -> str:
    if not (isinstance(name, str) and (name.isidentifier() or name.startswith(HIDDEN))):
        raise InputError(f"observe gave the variable {name!r}. Name it with letters, digits and underscores.")
    return name


def _plain_value(name: str, value: object) -> Value:
    if (kind := _PLAIN.get(type(value))) and value == value:  # The usual case, and not NaN.
        return kind(value)
    value = (
        value.name if isinstance(value, Enum) else value.item() if isinstance(value, np.generic) else value
    )
    if value is None:
        return "None"
    if not isinstance(value, bool | int | float | str):
        raise InputError(
            f"observe gave {type(value).__name__} for '{name}', which cannot be part of a state. "
            "Give a number, a boolean or a text for each variable."
        )
    if isinstance(value, float) and math.isnan(value):
        raise InputError(f"observe gave NaN for '{name}'. Give a number.")
    return value


def variables_in(sample: Sequence[Mapping[str, Value]], tests: Iterable[Expression]) -> tuple[Variable, ...]:
    """The variables of some observations. A text that a test names is taken to be possible too."""
    named = [(name, value) for test in tests for name, value in comparisons_with_constants(test)]
    variables = []
    for name in sample[0]:
        values = {observation.get(name, sample[0][name]) for observation in sample}
        if any(isinstance(value, str) for value in values):
            values |= {value for other, value in named if other == name and isinstance(value, str)}
        variables.append(Variable(name, _sorted(name, values)))
    return tuple(variables)


def choose_edges(
    sample: Sequence[Mapping[str, Value]],
    bins: Bins,
    tests: Iterable[Expression],
    most_integers: float = math.inf,
) -> dict[str, list[float]]:
    """Edges for the real variables, for those that `bins` names, and for integers with too many values."""
    asked = bins if isinstance(bins, Mapping) else {}
    columns = {name: [o[name] for o in sample if name in o] for name in sample[0]}
    numbers = {n: [float(x) for x in c] for n, c in columns.items() if not any(isinstance(x, str) for x in c)}
    for name in asked.keys() - numbers.keys():
        raise InputError(
            f"bins names '{name}', which is not a number that observe gives.{suggest(name, numbers)}"
        )
    binned = [
        name
        for name in numbers
        if name in asked or len(set(columns[name])) > most_integers or float in map(type, columns[name])
    ]
    named = [(name, value) for test in tests for name, value in comparisons_with_constants(test)]
    edges = {}
    for name in binned:
        wish = asked.get(name, bins if isinstance(bins, int) else default_count(len(binned)))
        if isinstance(wish, int):
            thresholds = [float(value) for other, value in named if other == name]
            finite = [x for x in numbers[name] if math.isfinite(x)]
            edges[name] = edges_of(finite, max(wish, 1), thresholds)
        else:
            edges[name] = sorted({float(edge) for edge in wish})
    return edges


class Observer:
    """Numbers the states. A test that a bin does not settle joins the state, as a hidden fact."""

    def __init__(
        self, names_: Sequence[str], edges: Mapping[str, Sequence[float]], tests: Iterable[Expression]
    ):
        self._names, self._edges, self._tests = tuple(names_), dict(edges), tuple(tests)
        parts = (part for test in self._tests for part in atoms(test) if self._edges.keys() & names(part))
        self._facts = {fact_name(atom): scalar_evaluator(atom) for atom in parts}
        self._columns = [(name, self._edges.get(name)) for name in self._names]
        self._numbers: dict[Key, int] = {}
        self._seen: dict[Hashable, int] = {}
        self._raw: Callable[[Observation], Hashable] = (
            itemgetter(*self._names) if self._names else lambda _: ()
        )

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def is_coarse(self) -> bool:
        """Whether some variable is binned."""
        return bool(self._edges)

    def number(self, observation: Observation) -> int:
        if self._edges:
            return self.number_of(self.key(observation))
        try:
            return self._seen[self._raw(observation)]
        except (KeyError, TypeError, IndexError):  # New, or not an observation at all.
            state = self.number_of(self.key(observation))
            self._seen[self._raw(observation)] = state
            return state

    def states(self) -> States:
        """All that have been met, in the order of their numbers."""
        columns = list(zip(*self._numbers, strict=True))
        rows = [dict(zip((*self._names, *self._facts), key, strict=True)) for key in self._numbers]
        variables, codes = [], []
        for variable, column in zip(variables_in(rows, self._tests), columns, strict=True):
            if (edges := self._edges.get(variable.name)) is None:
                variables.append(variable)
                codes.append(variable.values.searchsorted(column))
            else:
                variables.append(Variable(variable.name, middles(edges), np.array(edges, float)))
                codes.append(np.array(column))
        return States(tuple(variables), np.array(codes, np.int32).reshape(len(variables), len(self)))

    def to_text(self) -> str:
        return json.dumps({"names": self._names, "edges": self._edges, "states": self.keys()})

    @classmethod
    def from_text(cls, text: str, tests: Iterable[Expression]) -> Observer:
        saved = json.loads(text)
        observer = cls(saved["names"], saved["edges"], tests)
        observer._numbers = {tuple(key): number for number, key in enumerate(saved["states"])}
        return observer

    def _complete(self, observation: Observation) -> dict[str, Value]:
        values = plain(observation)
        if missing := [name for name in self._names if name not in values]:
            raise InputError(
                f"observe gave '{missing[0]}' before, but not now. Give every variable each time."
            )
        return values

    def key(self, observation: Observation) -> Key:
        """What tells its state from others, in plain values that can be sent to another process."""
        values, edges = self._complete(observation), self._edges
        if texts := [name for name in edges if isinstance(values[name], str)]:
            raise InputError(f"observe gave '{texts[0]}' as a number and as a text. Keep to one.")
        key = [bisect_right(edges[n], values[n]) if n in edges else values[n] for n in self._names]
        return (*key, *(bool(fact(values)) for fact in self._facts.values()))

    def glance(self, observation: Observation) -> Hashable:
        """Equal only for observations with one key. It is quick, since it checks nothing."""
        seen: list[Hashable] = []
        for name, edges in self._columns:
            seen.append(observation[name] if edges is None else bisect_right(edges, observation[name]))
        for fact in self._facts.values():
            seen.append(fact(observation))
        return tuple(seen)

    def keys(self) -> list[Key]:
        """Of all the states, in the order of their numbers."""
        return list(self._numbers)

    def unnumbered(self) -> Observer:
        """One that has met no state yet."""
        return Observer(self._names, self._edges, self._tests)

    def number_of(self, key: Key) -> int:
        number = self._numbers.setdefault(key, len(self._numbers))
        if number >= MAX_STATES:
            sizes = sorted(
                zip(map(len, map(set, zip(*self._numbers, strict=True))), self._names, strict=False)
            )
            largest = ", ".join(f"{name} ({size:,} values)" for size, name in sizes[:-4:-1])
            raise InputError(
                f"the game has shown over the limit of {MAX_STATES:,} states, mostly through {largest}. "
                "Observe less, or give those variables bins."
            )
        return number


def _sorted(name: str, values: set[Value]) -> Any:
    if len({isinstance(value, str) for value in values}) > 1:
        raise InputError(f"observe gave '{name}' as a number and as a text. Keep to one.")
    return np.array(sorted(values))


def middles(edges: Sequence[float]) -> Any:
    """A value inside each bin."""
    if not edges:
        return np.zeros(1)
    reach = (edges[-1] - edges[0]) / len(edges) or abs(edges[0]) or 1.0
    bounds = np.array([edges[0] - reach, *edges, edges[-1] + reach])
    return (bounds[:-1] + bounds[1:]) / 2


def atoms(test: Expression) -> Iterable[Expression]:
    if isinstance(test, Apply) and test.operator in ("&&", "||", "!"):
        return [atom for operand in test.operands for atom in atoms(operand)]
    return [test]


def comparisons_with_constants(test: Expression) -> Iterable[tuple[str, Value]]:
    for part in walk(test):
        match part:
            case Apply(symbol, (Name(name), Literal(value)) | (Literal(value), Name(name))) if (
                symbol in COMPARISONS
            ):
                yield name, value
