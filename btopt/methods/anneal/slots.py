"""The parts of a tree that the search writes, one plan each.

A slot is a run of sibling branches that may change places, or else one gate that stays where it is.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from btopt.decisions.gates import Gate, GatedTree
from btopt.decisions.mdp import Mask
from btopt.decisions.process import Process
from btopt.decisions.routing import route
from btopt.expressions.syntax import TRUE
from btopt.methods.anneal.plans import Plan, both, either, guard_and_body, options, units
from btopt.methods.order import freedoms
from btopt.tree.branches import NODE, branch_indices, guard_parts, is_brief
from btopt.tree.flow import Flow
from btopt.tree.nodes import Kind, Position, tests_in


@dataclass(frozen=True, eq=False)
class Unit:
    gates: tuple[Gate, ...]
    """Those that lead to it within its slot, its own last."""
    acts: Mask
    """The states in which it is sure to run an action, once it is entered."""
    is_sure: bool
    size: int
    """The tests that each copy of it adds to the tree."""
    is_steady: bool
    """Whether it would not give way once running, so that all that was above it must stay above."""

    @property
    def gate(self) -> Gate:
        return self.gates[-1]


@dataclass(frozen=True, eq=False)
class Slot:
    units: tuple[Unit, ...]
    is_free: bool = False
    """Whether branches may be nested and repeated. If not, a plan is a list with each unit at most once."""

    @cached_property
    def sizes(self) -> list[int]:
        return [unit.size for unit in self.units]

    @cached_property
    def steady(self) -> frozenset[int]:
        return frozenset(index for index, unit in enumerate(self.units) if unit.is_steady)

    def permits(self, plan: Plan) -> bool:
        """Whether every steady unit is at the top level, and below all that were above it."""
        latest = -1
        for branch in options(plan) if self.steady else ():
            inside, body = units(branch), guard_and_body(branch)[1]
            if min(inside, default=latest) < latest:
                return False
            if not self.steady.isdisjoint(inside):
                if not isinstance(body, int):
                    return False
                latest = body
        return True

    def plan(self, guards: Mapping[Gate, Plan]) -> Plan:
        """The input's own order, and as far as that is permitted its nesting, with these guards."""

        def nested(among: Iterable[int], depth: int) -> Iterator[Plan]:
            for gate, group in groupby(among, lambda index: self.units[index].gates[depth]):
                below = list(group)
                is_own = self.units[below[0]].gate == gate
                yield both(guards[gate], below[0] if is_own else either(*nested(below, depth + 1)))

        if self.permits(plan := either(*nested(range(len(self.units)), 0))):
            return plan
        return either(*(both(*(guards[g] for g in unit.gates), i) for i, unit in enumerate(self.units)))


def slots_of(process: Process, rebuilds: bool) -> list[Slot]:
    return list(_Finder(process, rebuilds).slots())


class _Finder:
    def __init__(self, process: Process, rebuilds: bool) -> None:
        self.process, self.rebuilds = process, rebuilds
        self.gated: GatedTree = process.gated
        self.root = self.gated.source.root
        self.freedoms = freedoms(self.gated, self.gated.blanks(), long_branches_move=rebuilds)
        self.gates = {gate.owner: gate for gate in reversed(self.gated.gates)}

    def slots(self) -> Iterator[Slot]:
        left = dict.fromkeys(self.gated.gates)
        for freedom in self.freedoms.values():
            paths = [self.paths(child) if self.gates.get(child) in left else [] for child in freedom.children]
            for moves, group in groupby(paths, bool):
                run = [path for found in group for path in found]
                if moves and len(run) > 1:
                    left = {gate: None for gate in left if not any(gate in path for path in run)}
                    yield Slot(tuple(self.unit(path, self.rebuilds) for path in run), self.rebuilds)
        yield from (Slot((self.unit((gate,), is_free=False),)) for gate in left)

    def paths(self, branch: Position) -> list[tuple[Gate, ...]]:
        """The gates to each unit that the branch is made of. None if it must stay where it is."""
        if branch in self.freedoms[branch[:-1]].fixed or not (gate := self.gates.get(branch)):
            return []
        if not (self.rebuilds and self.holds_gates(gate)):
            return [(gate,)]
        inner = self.nested(gate)
        below = [self.paths(child) for child in self.freedoms[inner].children] if inner else [[]]
        return [(gate, *path) for found in below for path in found] if all(below) else []

    def holds_gates(self, gate: Gate) -> bool:
        return any(
            other != gate and other.owner[: len(gate.owner)] == gate.owner for other in self.gated.gates
        )

    def nested(self, gate: Gate) -> Position | None:
        """The selector that is all of a branch but its gate, if it can be merged into the one above."""
        position, node = gate.owner, self.root.at(gate.owner)
        if node.guards or any(part.form != NODE or len(part.position) > 1 for part in gate.parts):
            return None
        if node.kind is Kind.SEQUENCE and len(node.children) == len(gate.parts) + 1:
            position, node = (*position, len(gate.parts)), node.children[-1]
        is_alike = node.memory == self.root.at(gate.owner[:-1]).memory and not node.guards
        return position if is_alike and branch_indices(node) and position in self.freedoms else None

    def unit(self, gates: tuple[Gate, ...], is_free: bool) -> Unit:
        gate, possible = gates[-1], self.process.world.possible
        branch, acts = self.gated.filled({gate: TRUE}).at(gate.owner), np.zeros_like(possible)
        if not self.holds_gates(gate):
            flow = Flow(self.gated.source.with_root(branch))
            for choice, where in route(
                flow.routes(flow.start), self.process.facts, possible, {}
            ).choices.items():
                acts |= where & (choice.leaf is not None)
        freedom = self.freedoms.get(gate.owner[:-1])
        is_steady = freedom is not None and gate.owner in freedom.held
        if is_free:  # A new guard above it would cut a long body short, and would misread a skip.
            is_long = not is_brief(branch) and not self.root.at(gate.owner[:-1]).memory
            is_steady |= is_long or any(part.form != NODE for part in guard_parts(self.root.at(gate.owner)))
        return Unit(gates, acts, bool(acts[possible].all()), tests_in(branch) * is_free, is_steady)
