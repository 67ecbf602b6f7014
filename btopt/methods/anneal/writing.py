"""From the slots' plans back to a tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from btopt.decisions.gates import Gate
from btopt.decisions.process import Process
from btopt.expressions.syntax import FALSE, TRUE, Apply, Expression, all_of, any_of, split, transform, walk
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.outcomes import order_of
from btopt.methods.anneal.plans import ALWAYS, NEVER, Plan, guard_and_body, options
from btopt.methods.anneal.slots import Slot
from btopt.methods.order import interruptible, order_constraints, written_order
from btopt.tree.branches import is_brief
from btopt.tree.edit import rechecked
from btopt.tree.nodes import Kind, Node, check, selector, sequence


class PlanWriter:
    """Writes plans as trees."""

    def __init__(self, process: Process, features: Features, slots: Sequence[Slot]) -> None:
        self._process, self._features, self._slots = process, features, slots
        self._gated, self._engine = process.gated, process.gated.source.engine
        self._as_written = written_order(order_constraints(self._gated, long_branches_move=False))

    def tree(self, plans: Sequence[Plan]) -> Node:
        """The input with each slot as its plan says."""
        guards: dict[Gate, Plan] = {}
        for slot, plan in zip(self._slots, plans, strict=True):
            guards |= {} if slot.is_free else _listed_guards(slot, plan)
        order = {**self._as_written, **order_of(self._process, self._slots, plans)}
        guarded = frozenset(gate.owner for gate, guard in guards.items() if guard not in (ALWAYS, NEVER))
        root = interruptible(self._gated, self._filled(guards), order, guarded)
        for slot, plan in reversed(list(zip(self._slots, plans, strict=True))):
            root = self._grafted(root, slot, plan) if slot.is_free else root
        return root.transformed(self._with_conditions)

    def _filled(self, guards: dict[Gate, Plan]) -> Node:
        """The input with these guards. One that is still the user's own keeps its nodes."""
        changed = {gate: guard for gate, guard in guards.items() if guard != self._features.written[gate]}
        return self._gated.filled({gate: self._features.expression(guard) for gate, guard in changed.items()})

    def _grafted(self, root: Node, slot: Slot, plan: Plan) -> Node:
        first, last = (slot.units[end].gates[0].owner for end in (0, -1))
        position, parent = next(found for found in root.walk() if found[1].origin == first[:-1])
        # A selector cannot be empty, so a run that is never taken leaves one shut branch.
        new = self._branches(slot, plan, parent.memory) or [self._unit(slot, 0, NEVER, parent.memory)]
        children = (*parent.children[: first[-1]], *new, *parent.children[last[-1] + 1 :])
        return root.replaced(position, parent.with_children(children))

    def _branches(self, slot: Slot, plan: Plan, memory: bool) -> list[Node]:
        found = []
        for guard, body in map(guard_and_body, options(plan)):
            if isinstance(body, int):
                found.append(self._unit(slot, body, guard, memory))
            else:
                inner = selector(self._engine, self._branches(slot, body, memory), memory=memory)
                test = check(self._engine, self._features.expression(guard))
                found.append(sequence(self._engine, (test, inner), memory=memory))
        return found

    def _unit(self, slot: Slot, index: int, guard: Plan, memory: bool) -> Node:
        gate = slot.units[index].gate
        branch = self._filled({gate: guard}).at(gate.owner)
        return rechecked(branch, self._engine) if is_brief(branch) and not memory else branch

    def _with_conditions(self, node: Node) -> Node:
        """The node with each named condition as its own leaf or, in an attribute, as what it tests."""
        if node.kind is Kind.CHECK:
            return node
        children: list[Node] = []
        for child in node.children:
            if child.kind is not Kind.CHECK or not child.test or not self._names_condition(child.test):
                children.append(child)
            elif (nodes := self._nodes(child.test)).kind is node.kind is Kind.SEQUENCE:
                children += nodes.children
            else:
                children.append(nodes)
        guards = tuple((form, self._spelt_out(test)) for form, test in node.guards)
        return replace(
            node, children=tuple(children), guards=guards, test=node.test and self._spelt_out(node.test)
        )

    def _names_condition(self, test: Expression) -> bool:
        return any(part in self._features.named for part in walk(test))

    def _spelt_out(self, test: Expression) -> Expression:
        named, meaning = self._features.named, self._features.meaning
        return transform(test, lambda part: meaning(part) if part in named else part)

    def _nodes(self, test: Expression) -> Node:
        if not isinstance(test, Apply) or not self._names_condition(test):
            return self._features.named.get(test) or check(self._engine, test)
        if test.operator == "!":
            return Node(
                Kind.DECORATOR, "Inverter", children=(self._nodes(test.operands[0]),), builtin="Inverter"
            )
        terms = split(test, test.operator)
        joined, composite = (all_of, sequence) if test.operator == "&&" else (any_of, selector)
        script = joined(term for term in terms if not self._names_condition(term))
        parts = [*filter(self._names_condition, terms), *([] if script in (TRUE, FALSE) else [script])]
        return composite(self._engine, map(self._nodes, parts), memory=True)


def _listed_guards(slot: Slot, plan: Plan) -> dict[Gate, Plan]:
    """Each gate's guard. One that is never taken is shut, unless it had no guard and nothing gets as far."""
    taken = {body: guard for guard, body in map(guard_and_body, options(plan))}
    is_closed = any(slot.units[i].is_sure for i in range(len(slot.units)) if taken.get(i) == ALWAYS)
    return {
        unit.gate: taken.get(index, ALWAYS if is_closed and not unit.gate.parts else NEVER)
        for index, unit in enumerate(slot.units)
    }
