"""One decision for each of many agents at once."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from btopt.errors import InputError, Location, suggest
from btopt.expressions.evaluator import CompiledExpression, array_evaluator
from btopt.expressions.syntax import Apply, Expression, Literal, Name
from btopt.expressions.types import BOOLEAN, NOTHING_SEEN, REAL, TEXT, WHOLE
from btopt.files import read_bytes

MAX_BYTES = 64 << 20
_DTYPES = {BOOLEAN: "biu", WHOLE: "biuf", REAL: "biuf", TEXT: "UOT"}


class Crowd:
    """A tree that `btopt export --to crowd` has written, which decides over arrays."""

    actions: tuple[str | None, ...]
    """What `choose` numbers. The first is None, for no action."""

    def __init__(self, file: str | os.PathLike[str]) -> None:
        self._conditions: dict[str, CompiledExpression | None] = {}
        try:
            saved = json.loads(read_bytes(Path(file), MAX_BYTES))
            if saved["btopt_crowd"] != 1:
                raise ValueError
            self.variables: dict[str, str | list[str]] = dict(saved["variables"])
            """Each variable's kind, or an enum's texts in the order of their codes."""
            steps = saved["steps"]
            self.actions = tuple(dict.fromkeys([None, *(step.get("action") for step in steps)]))
            self._steps: list[int | tuple[CompiledExpression, int, int]] = [
                (array_evaluator(self._expression(step["test"])), step["yes"], step["no"])
                if "test" in step
                else self.actions.index(step["action"])
                for step in steps
            ]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            message = "is not a crowd's file. Write one with `btopt export TREE --to crowd -o FILE.json`."
            raise InputError(message, Location(str(file))) from None

    def decide(self, /, **variables: ArrayLike) -> NDArray[Any]:
        """Each agent's action by name, or None. It takes what `choose` does."""
        return np.asarray(np.array(self.actions, object).take(self.choose(**variables)), object)

    def choose(self, /, **variables: ArrayLike) -> NDArray[Any]:
        """Each agent's action as an index into `actions`.

        A variable is an array with a value for each agent, or one value for all. An enum is texts, or
        their codes. A kept condition is an array of booleans, under the condition's name.
        """
        given = {name: np.asarray(values) for name, values in variables.items()}
        try:
            shape = np.broadcast_shapes(*(values.shape for values in given.values()))
        except ValueError:
            shapes = ", ".join(f"{name} {values.shape}" for name, values in given.items())
            raise InputError(f"the arrays differ in size: {shapes}. Give a value for each agent.") from None
        chosen = np.zeros(shape, np.min_scalar_type(len(self.actions)))
        if not chosen.size:
            return chosen
        columns = {name: _column(name, kind, given) for name, kind in self.variables.items()}
        arrived: dict[int, Any] = {0: np.ones(shape, bool)}
        with np.errstate(all="ignore"):  # A test is computed also for the agents that never come to it.
            for name, default in self._conditions.items():
                if default and (name not in given or name in self.variables):
                    columns[f"{name}()"] = default(columns)
                else:
                    columns[f"{name}()"] = _column(name, BOOLEAN, given)
            for number, step in enumerate(self._steps):
                here = arrived.pop(number)
                if isinstance(step, int):
                    chosen += here * chosen.dtype.type(step)
                    continue
                test, yes, no = step
                passed = here & test(columns)
                for way, agents in ((yes, passed), (no, here ^ passed)):
                    arrived[way] = arrived[way] | agents if way in arrived else agents
        return chosen

    def _expression(self, nested: Any) -> Expression:
        match nested:
            case {"variable": name}:
                return Name(name)
            case ["ask", name, *default]:
                self._conditions[name] = array_evaluator(self._expression(*default)) if default else None
                return Name(f"{name}()")
            case [operator, {"variable": name}, str(text)] if isinstance(self.variables[name], list):
                return Apply(operator, (Name(name), Literal(self.variables[name].index(text))))
            case [operator, *operands]:
                return Apply(operator, tuple(map(self._expression, operands)))
        return Literal(nested)


def _column(name: str, kind: str | list[str], given: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """One variable's checked values, with an enum as its codes."""
    if (values := given.get(name)) is None:
        raise InputError(f"the crowd's tree reads '{name}', which is missing.{suggest(name, given)}")
    if values.dtype == object:
        unseen = NOTHING_SEEN[kind if isinstance(kind, str) else TEXT]
        values = np.array([unseen if value is None else value for value in values.flat]).reshape(values.shape)
    if isinstance(kind, str):
        if values.dtype.kind not in _DTYPES[kind]:
            raise InputError(f"'{name}' must hold {kind} values, not {values.dtype}.")
        # Arithmetic in a narrow type would wrap around, or round.
        wide = float if kind == REAL or values.dtype.kind == "f" else np.int64
        return values if kind == TEXT else values.astype(bool if kind == BOOLEAN else wide, copy=False)
    codes = values
    if values.dtype.kind not in "iu":
        codes = np.full(values.shape, -1, np.min_scalar_type(-len(kind) - 1))
        for code, text in enumerate(kind, 1):
            codes += (values == text) * codes.dtype.type(code)
    if codes.min() < 0 or codes.max() >= len(kind):
        wrong = values[(codes < 0) | (codes >= len(kind))].tolist()[0]
        raise InputError(f"{name} must be one of {', '.join(kind)}, or its index among them, not {wrong!r}.")
    return codes
