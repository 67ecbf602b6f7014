"""What a tree may do at a place: the choices that a rewrite could give it, and the one that it makes now."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from btopt.decisions.gates import GatedTree
from btopt.decisions.routing import Choice, Facts, GateStates, route
from btopt.domain.arrays import Mask
from btopt.tree.flow import Place


class AllowedChoices(NamedTuple):
    """The states in which each choice is allowed, and in which the input makes it."""

    allowed: dict[Choice, Mask]
    written: dict[Choice, Mask]
    failures: dict[Hashable, Mask]
    """Where the input relies on something failing."""

    def new_failures(self, failures: Mapping[Hashable, Mask]) -> dict[Hashable, Mask]:
        """Those of a rewrite's failures that the input does not rely on."""
        new = {key: where & ~self.failures.get(key, np.False_) for key, where in failures.items()}
        return {key: where for key, where in new.items() if where.any()}


class ChoiceFinder:
    """Lists the choices of a gated tree."""

    def __init__(self, gated: GatedTree) -> None:
        self.gated = gated
        self.flow = gated.open_flow

    def offer(self, place: Place, facts: Facts, states: Mask) -> AllowedChoices:
        """The choices at a place, in those states."""
        routes = self.flow.routes(place)
        opened: GateStates = {gate.blank: facts.where(gate.written) for gate in self.gated.gates}
        written = route(routes, facts, states, opened)
        if not opened:
            return AllowedChoices(written.choices, written.choices, written.failures)
        free = np.array(states)
        for choice, where in written.choices.items():
            if self.gated.scope.pins(choice.leaf):
                free &= ~where
        allowed = route(routes, facts, free, dict.fromkeys(opened), written.failures).choices
        for choice, where in written.choices.items():
            allowed[choice] = allowed.get(choice, where) | where
        return AllowedChoices(allowed, written.choices, written.failures)
