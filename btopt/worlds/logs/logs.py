"""A world that is known only from recorded play: its steps, its episodes and its names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from btopt.domain.states import States, Variable
from btopt.domain.vocabulary import Vocabulary, leaf_name
from btopt.expressions.syntax import Apply, Expression, Literal, Name, walk
from btopt.worlds.declarations import Declarations
from btopt.worlds.entries import TomlEntry

if TYPE_CHECKING:
    from btopt.worlds.csv.steps import Steps  # The CSV reader is slow to import.


@dataclass(frozen=True, eq=False)
class Logs:
    file: TomlEntry
    discount: float
    steps: Steps
    """Episode by episode, however the files mixed them."""
    begins: NDArray[np.bool_]
    """Which steps are the first of an episode."""
    unread: tuple[str, ...]
    """The columns that are no part of a step."""
    inputs: tuple[Path, ...]

    @cached_property
    def declared(self) -> Declarations:
        return Declarations(self.file, self.steps.states.variables, self.steps.actions)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.declared.vocabulary

    @property
    def idle(self) -> int | None:
        """The action that stands for the idle step, if any does."""
        return self.steps.actions.index(leaf_name(entry.value)) if (entry := self.file["idle"]) else None

    def naming(self, actions: Iterable[str], tests: Sequence[Expression]) -> Logs:
        """The same play, in a world that also has these actions and the texts that these tests name."""
        states, file = self.steps.states, self.file
        taken = {*states.names, *file["define"].table(), *file["conditions"].table()}
        variables = tuple(
            v if file["variables"][v.name] else _with_texts(v, tests, taken) for v in states.variables
        )
        known = tuple(dict.fromkeys([*self.steps.actions, *actions]))
        return replace(self, steps=replace(self.steps, states=States(variables, states.codes), actions=known))


def likely_meant(word: str, known: Iterable[str]) -> str | None:
    """The known name that `word` seems to misspell."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.75)
    return by_folded[close[0]] if close and word not in by_folded.values() else None


def _with_texts(variable: Variable, tests: Sequence[Expression], taken: set[str]) -> Variable:
    """A text that never came up may still be possible, unless it looks like a slip for one that did."""
    if variable.values.dtype.kind != "U":
        return variable
    seen, named = variable.values.tolist(), []
    for part in (part for test in tests for part in walk(test)):
        if isinstance(part, Apply) and part.operator in ("==", "!=") and Name(variable.name) in part.operands:
            named += [o.value for o in part.operands if isinstance(o, Literal) and isinstance(o.value, str)]
            named += [o.id for o in part.operands if isinstance(o, Name) and o.id not in taken]
    texts = dict.fromkeys([*seen, *(text for text in named if not likely_meant(text, seen))])
    return Variable(variable.name, np.array(list(texts)))
