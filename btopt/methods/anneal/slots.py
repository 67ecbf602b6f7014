"""The parts of a tree that the search writes, one plan each.

A slot is a run of sibling branches that may change places, or else one gate that stays where it is.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from btopt.decisions.gates import Gate
from btopt.decisions.process import Process
from btopt.decisions.routing import route
from btopt.domain.arrays import Mask
from btopt.expressions.syntax import TRUE
from btopt.methods.anneal.plans import Plan, both, branches_of, either, guard_and_body, program, units
from btopt.methods.order import order_constraints
from btopt.tree.branches import NODE, branch_indices, guard_parts, is_brief, is_within
from btopt.tree.flow import Flow
from btopt.tree.nodes import Kind, Position, tests_in


@dataclass(frozen=True, eq=False)
class BranchBody:
    """A branch without its guard, which a plan places as a whole."""

    gates: tuple[Gate, ...]
    """Those that lead to it within its slot, its own last."""
    acts: Mask
    """The states in which it is sure to run an action, once it is entered."""
    is_sure: bool
    size: int
    """The tests that each copy of it adds to the tree."""
    is_uninterruptible: bool
    """Whether it would not give way once running, so that all that was above it must stay above."""

    @property
    def gate(self) -> Gate:
        return self.gates[-1]


@dataclass(frozen=True, eq=False)
class Slot:
    """The units that one plan arranges. Their gates may all read the same variables."""

    units: tuple[BranchBody, ...]
    is_free: bool = False
    """Whether branches may be nested and repeated. If not, a plan is a list with each unit at most once."""
    order: tuple[int, ...] = ()
    """The order that a list must give the units. Empty if the search chooses it."""

    @cached_property
    def sizes(self) -> list[int]:
        return [unit.size for unit in self.units]

    @cached_property
    def uninterruptible(self) -> frozenset[int]:
        return frozenset(index for index, unit in enumerate(self.units) if unit.is_uninterruptible)

    def size(self, plan: Plan, test_sizes: Sequence[int]) -> int:
        """The number of tests in a plan, given that in each feature."""
        return program(plan, 0, test_sizes, self.sizes)[1]

    def permits(self, plan: Plan) -> bool:
        """Whether it keeps to `order`, with each uninterruptible unit at the top level and passing none."""
        if self.order:
            return plan == self.sorted(plan)
        latest = -1
        for branch in branches_of(plan) if self.uninterruptible else ():
            inside = units(branch)
            if min(inside, default=latest) < latest:
                return False
            if not self.uninterruptible.isdisjoint(inside):
                if not isinstance(body := guard_and_body(branch)[1], int):
                    return False
                latest = body
        return True

    def sorted(self, plan: Plan) -> Plan:
        """The plan with its branches in the slot's `order`, if it has one."""
        if not self.order:
            return plan
        by_unit = {guard_and_body(branch)[1]: branch for branch in branches_of(plan)}
        return either(*(by_unit[unit] for unit in self.order if unit in by_unit))

    def ranking(self, plan: Plan) -> tuple[int, ...]:
        """All the units, in the order in which a list has them. Without `order`, those left out come last."""
        return self.order or tuple(dict.fromkeys([*units(plan), *range(len(self.units))]))

    def plan(self, guards: Mapping[Gate, Plan]) -> Plan:
        """The plan with these guards, in `order` or the input's, and nested like the input if it may be."""

        def nested(among: Iterable[int], depth: int) -> Iterator[Plan]:
            for gate, group in groupby(among, lambda index: self.units[index].gates[depth]):
                below = list(group)
                is_own = self.units[below[0]].gate == gate
                yield both(guards[gate], below[0] if is_own else either(*nested(below, depth + 1)))

        if self.permits(plan := either(*nested(self.order or range(len(self.units)), 0))):
            return plan
        return either(*(both(*(guards[g] for g in unit.gates), i) for i, unit in enumerate(self.units)))


def slots_of(process: Process, rebuilds: bool) -> list[Slot]:
    """The slots that hold a tree's gates. With `rebuilds` they are free, and merge nested selectors."""
    return list(_SlotFinder(process, rebuilds).slots())


def sorted_slots(process: Process, key: Callable[[Position], float]) -> list[Slot]:
    """The slots, each bound to list its branches by rising key, as far as they may move."""
    finder = _SlotFinder(process, rebuilds=False)

    def ordered(slot: Slot) -> Slot:
        owners = tuple(unit.gate.owner for unit in slot.units)
        children = finder.constraints[owners[0][:-1]]._replace(children=owners).sorted(key)
        return replace(slot, order=tuple(map(owners.index, children)))

    return [ordered(slot) if len(slot.units) > 1 else slot for slot in finder.slots()]


class _SlotFinder:
    def __init__(self, process: Process, rebuilds: bool) -> None:
        self.process = process
        self.rebuilds = rebuilds
        self.gated = process.gated
        self.root = self.gated.source.root
        self.constraints = order_constraints(self.gated, long_branches_move=rebuilds)

    def slots(self) -> Iterator[Slot]:
        left = dict.fromkeys(self.gated.gates)
        for selector in self.constraints.values():
            paths = [
                self.paths(child) if self.gated.by_owner.get(child) in left else []
                for child in selector.children
            ]
            for _, group in groupby(paths, lambda found: found[0][0].unreadable if found else None):
                run = [path for found in group for path in found]
                if len(run) > 1:
                    left = {gate: None for gate in left if not any(gate in path for path in run)}
                    yield Slot(tuple(self.unit(path, self.rebuilds) for path in run), self.rebuilds)
        yield from (Slot((self.unit((gate,), is_free=False),)) for gate in left)

    def paths(self, branch: Position) -> list[tuple[Gate, ...]]:
        """The gates to each unit that the branch is made of. Empty if it must stay where it is."""
        if branch in self.constraints[branch[:-1]].pinned or not (gate := self.gated.by_owner.get(branch)):
            return []
        if self.rebuilds and gate.follows_sensor:
            return []
        if not (self.rebuilds and self.holds_gates(gate)):
            return [(gate,)]
        inner = self.nested(gate)
        below = [self.paths(child) for child in self.constraints[inner].children] if inner else [[]]
        is_alike = all(found and found[0][0].unreadable == gate.unreadable for found in below)
        return [(gate, *path) for found in below for path in found] if is_alike else []

    def holds_gates(self, gate: Gate) -> bool:
        return any(other != gate and is_within(other.owner, gate.owner) for other in self.gated.gates)

    def nested(self, gate: Gate) -> Position | None:
        """The selector that is all of a branch but its gate, if it can be merged into the one above."""
        position = gate.owner
        node = self.root.at(gate.owner)
        if (
            node.guards
            or node.writes
            or any(part.form != NODE or len(part.position) > 1 for part in gate.parts)
        ):
            return None
        if node.kind is Kind.SEQUENCE and len(node.children) == len(gate.parts) + 1:
            position, node = (*position, len(gate.parts)), node.children[-1]
        is_alike = node.memory == self.root.at(gate.owner[:-1]).memory and not (node.guards or node.writes)
        return position if is_alike and branch_indices(node) and position in self.constraints else None

    def unit(self, gates: tuple[Gate, ...], is_free: bool) -> BranchBody:
        gate = gates[-1]
        possible = self.process.world.possible
        branch = self.gated.filled({gate: TRUE}).at(gate.owner)
        acts = np.zeros_like(possible)
        if not self.holds_gates(gate):
            flow = Flow(self.gated.source.with_root(branch))
            for leaf, where in route(flow.routes(flow.start), self.process.facts, possible).by_leaf().items():
                if leaf is not None:
                    acts[where] = True
        selector = self.constraints.get(gate.owner[:-1])
        stays = selector is not None and gate.owner in selector.uninterruptible
        if is_free:  # A new guard above it would cut a long body short, and would misread a skip.
            is_long = not is_brief(branch) and not self.root.at(gate.owner[:-1]).memory
            stays |= is_long or any(part.form != NODE for part in guard_parts(self.root.at(gate.owner)))
        size = tests_in(branch) if is_free else 0
        return BranchBody(
            gates, acts, is_sure=bool(acts[possible].all()), size=size, is_uninterruptible=stays
        )
