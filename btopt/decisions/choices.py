"""What a tree may do at a place: the choices that a rewrite could give it, and the one that it makes now."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from btopt.decisions.gates import GatedTree
from btopt.decisions.routing import Choice, Facts, GateStates, route
from btopt.decisions.subsets import NOWHERE, union, without
from btopt.domain.arrays import Indices
from btopt.tree.flow import Place


class AllowedChoices(NamedTuple):
    """The states in which each choice is allowed, and in which the input makes it, as `subsets`."""

    allowed: dict[Choice, Indices]
    written: dict[Choice, Indices]
    failures: dict[Hashable, Indices]
    """Where the input relies on something failing."""

    def new_failures(self, failures: Mapping[Hashable, Indices]) -> dict[Hashable, Indices]:
        """Those of a rewrite's failures that the input does not rely on."""
        new = {key: without(where, self.failures.get(key, NOWHERE)) for key, where in failures.items()}
        return {key: where for key, where in new.items() if len(where)}


class ChoiceFinder:
    """Lists the choices of a gated tree."""

    def __init__(self, gated: GatedTree) -> None:
        self.gated = gated
        self.flow = gated.open_flow

    def offer(self, place: Place, facts: Facts, states: Indices) -> AllowedChoices:
        """The choices at a place, in those states."""
        routes = self.flow.routes(place)
        opened: GateStates = {gate.blank: facts.where(gate.written) for gate in self.gated.gates}
        _, written, failures = route(routes, facts, states, opened)
        if not opened:
            return AllowedChoices(written, written, failures)
        for choice, where in written.items():
            if self.gated.scope.pins(choice.leaf):
                states = without(states, where)
        allowed = route(routes, facts, states, dict.fromkeys(opened), failures).choices
        for choice, where in written.items():
            allowed[choice] = union(allowed.get(choice, NOWHERE), where)
        return AllowedChoices(allowed, written, failures)
