"""Where each unit of one slot leads in each decision, while the other slots keep their plans."""

from collections.abc import Hashable, Sequence

import numpy as np

from btopt.decisions.gates import exit_mark
from btopt.decisions.process import STUCK, Process
from btopt.decisions.routing import route
from btopt.domain.arrays import Mask
from btopt.expressions.syntax import Expression
from btopt.methods.anneal import tuning
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.kernels import BARRED, FAILS, Codes
from btopt.methods.anneal.plans import Plan, branches_of, guard_and_body
from btopt.methods.anneal.slots import Slot
from btopt.tree.edit import Order, arranged
from btopt.tree.flow import Flow
from btopt.tree.nodes import Node, Position


def order_of(root: Node, slots: Sequence[Slot], plans: Sequence[Plan]) -> Order:
    """The order that the plans give to listed branches."""
    order: dict[Position, tuple[Position, ...]] = {}
    for slot, plan in zip(slots, plans, strict=True):
        if len(slot.units) > 1 and not slot.is_free:
            run = [slot.units[i].gate.owner for i in slot.ranking(plan)]
            parent = run[0][:-1]
            first = slot.units[0].gate.owner[-1]
            children = order.get(parent) or tuple((*parent, i) for i in range(len(root.at(parent).children)))
            order[parent] = (*children[:first], *run, *children[first + len(run) :])
    return order


class OutcomeTables:
    """Makes each slot's table of outcomes."""

    def __init__(self, process: Process, features: Features, slots: Sequence[Slot]) -> None:
        self._process = process
        self._features = features
        self._slots = slots
        self._flows: dict[Hashable, Flow] = {}
        self._merged = {
            exit_mark(g.owner[:-1]) for slot in slots for unit in slot.units for g in unit.gates[1:]
        }
        """The marks of the selectors that are merged into free slots, and so can no longer run out."""
        owners = process.mdp.owners
        self._numbers = {choice: number for number, choice in enumerate(process.choices)}
        self._stuck = np.full(len(process.mdp), BARRED, np.int32)
        self._stuck[owners[process.choice == STUCK]] = np.flatnonzero(process.choice == STUCK)
        self.work = 0
        """How many times a vertex has been passed by an array of states."""

    def table(self, index: int, plans: Sequence[Plan]) -> Codes:
        """The pair for each [decision, unit], with a last column for when no unit takes the decision."""
        gated = self._process.gated
        slot = self._slots[index]
        order = order_of(gated.source.root, self._slots, plans)
        if (key := tuple(order.values())) not in self._flows:
            self._flows[key] = gated.flow(arranged(gated.blanks(), order))
        everywhere = self._process.world.possible
        opened: dict[Expression | None, Mask] = {g.blank: np.zeros_like(everywhere) for g in gated.gates}
        for other, plan in zip(self._slots, plans, strict=True):
            if other is not slot:
                self._open(other, plan, everywhere, opened)
        table = np.empty((len(self._stuck), len(slot.units) + 1), np.int32)
        passed, leaves, faults = self._route(self._flows[key], opened)
        table[:, -1] = np.where(faults > 0, BARRED, passed)
        for column, unit in enumerate(slot.units):
            pairs, others, more = self._route(
                self._flows[key], opened | {g.blank: everywhere for g in unit.gates}
            )
            is_unchanged = (others == leaves) & (more == faults)
            fails = is_unchanged & ((pairs != BARRED) | ~unit.acts[self._process.state])
            table[:, column] = np.where(fails, FAILS, np.where(more > 0, BARRED, pairs))
        return table

    def _open(self, slot: Slot, plan: Plan, arriving: Mask, opened: dict[Expression | None, Mask]) -> Mask:
        """Open each unit's gates where the plan tries it. Returns the states that are left."""
        if isinstance(plan, int):
            for gate in slot.units[plan].gates:
                opened[gate.blank] = arriving | opened[gate.blank]
            return arriving & ~slot.units[plan].acts if slot.is_free else arriving
        for guard, body in map(guard_and_body, branches_of(plan)):
            holds = self._features.holds(guard)
            arriving = (arriving & ~holds) | self._open(slot, body, arriving & holds, opened)
        return arriving

    def _route(self, flow: Flow, opened: dict[Expression | None, Mask]) -> tuple[Codes, Codes, Codes]:
        """Each decision's pair, its choice, and how many failures it relies on that the input did not."""
        process = self._process
        found = self._stuck.copy()
        chosen = np.full(len(found), STUCK, np.int32)
        faults = np.zeros(len(found), np.int32)
        decision = np.empty(len(process.world.states), np.int64)
        for place, here in process.decisions_at.items():
            decision[process.state[here]] = np.arange(here.start, here.stop)
            routing = route(flow.routes(place), process.facts, process.state[here], opened)
            self.work += len(routing.arrivals) + tuning.ROUTING_VERTICES
            for choice, where in routing.choices.items():
                if choice in self._numbers:
                    pairs = process.pairs_for(place, choice, where)
                    taken = decision[where[pairs >= 0]]
                    found[taken], chosen[taken] = pairs[pairs >= 0], self._numbers[choice]
            for key, where in process.offers[place].new_failures(routing.failures).items():
                if key not in self._merged:
                    faults[decision[where]] += 1
        return found, chosen, faults
