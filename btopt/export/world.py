"""All that exported code takes from a world."""

from collections.abc import Collection
from dataclasses import dataclass

from btopt.decisions.table import TransitionTable
from btopt.domain.checking import type_of
from btopt.domain.states import HIDDEN, Variable
from btopt.domain.vocabulary import Vocabulary
from btopt.expressions.types import REAL, WHOLE, Type, Types


@dataclass(frozen=True)
class WorldFacts:
    """A world's names, and what it knows of its variables."""

    vocabulary: Vocabulary
    table: TransitionTable | None = None
    """Where all states are listed. They give every type, and say where an action is available."""
    seen: tuple[Variable, ...] = ()
    """Otherwise, the variables with the values met so far."""
    declared: Collection[str] = ()
    """Those of them that can have no other values."""

    def types(self, used: Types) -> Types:
        """The types of the variables that `decide` takes, given how the tests use them."""
        if self.table:
            return {
                v.name: type_of(v) if v.edges is None else Type(REAL) for v in self.table.states.variables
            }
        types = {name: used[name] for name in sorted(used) if not name.startswith(HIDDEN)}
        for variable in self.seen:
            name, kind = variable.name, type_of(variable).kind
            if name in types:
                is_unproved = kind == WHOLE and name not in self.declared and used[name].kind != WHOLE
                types[name] = Type(REAL if is_unproved else kind)
        return types
