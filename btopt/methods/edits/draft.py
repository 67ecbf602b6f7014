"""A draft is the user's tree with some edits, and an editor counts those and writes the tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

from btopt.decisions.gates import Gate
from btopt.expressions.syntax import FALSE, TRUE, Expression, all_of, count_tests, split
from btopt.methods.anneal.conditions import ConditionWriter
from btopt.methods.edits.formulas import AND, tests_of
from btopt.methods.edits.guard_tests import GuardTests
from btopt.methods.order import interruptible, order_constraints, written_order
from btopt.methods.problem import Problem
from btopt.tree.branches import NODE, GuardPart, branch_indices, guard_parts, nodes_in
from btopt.tree.diff.pairing import longest_rise
from btopt.tree.edit import Order, spliced, with_guard, with_part, without_part
from btopt.tree.nodes import Kind, Node, Position, check, tests_in

Children = tuple[Position, ...]

_SWITCHING_OFF, _LENGTH, _PASSING = 0.5, 0.04, 0.05
"""What it costs, in edits, to shut a branch for good, to lengthen a guard, and to pass a sibling."""


@dataclass(frozen=True, eq=False)
class Draft:
    """How a rewrite differs from the input."""

    order: Order = field(default_factory=dict)
    guards: Mapping[int, Expression] = field(default_factory=dict)
    """By the number of their gates."""
    settings: Mapping[Position, Node] = field(default_factory=dict)
    """The nodes outside the gates that have other ports or thresholds."""

    @cached_property
    def key(self) -> Hashable:
        return tuple(frozenset(part.items()) for part in (self.order, self.guards, self.settings))

    def merged(self, other: Draft, base: Draft) -> Draft:
        """This draft with what `other` added to `base`, or changed in it."""
        order, guards, settings = (
            {**mine, **{key: new for key, new in theirs.items() if old.get(key) != new}}
            for mine, theirs, old in zip(*map(_fields, (self, other, base)), strict=True)
        )
        return Draft(order, guards, settings)


def _fields(draft: Draft) -> tuple[Mapping[Hashable, object], ...]:
    return draft.order, draft.guards, draft.settings  # type: ignore[return-value]


class DraftChange(NamedTuple):
    """The edits that are told in one sentence: a branch's move, a gate's guard, or a node's settings."""

    moved: Position | None = None
    gate: int | None = None
    node: Position | None = None


class Size(NamedTuple):
    """How much a draft changes."""

    edits: int
    cost: float
    """The edits, and a little more for all that is harder to read."""
    tests: int


class Editor:
    """The edits that one problem allows."""

    def __init__(self, problem: Problem, is_exact: bool) -> None:
        self._is_exact = is_exact
        self._gated = gated = problem.process.gated
        self.source, self.gates = gated.source.root, gated.gates
        self.tests = GuardTests(problem)
        self.written = [self.tests.features.as_written(gate) for gate in gated.gates]
        self.catch_alls = frozenset(_catch_alls(self.source))
        """They stay last, and get no guard."""
        self.constraints = {
            at: each._replace(pinned=each.pinned | self.catch_alls.intersection(each.children))
            for at, each in order_constraints(gated, long_branches_move=True).items()
        }
        self.editable = frozenset(
            number
            for number, gate in enumerate(gated.gates)
            if problem.takes_scripts and (gate.parts or gate.owner not in self.catch_alls)
        )
        """The gates whose guards may change."""
        self._source_tests = tests_in(self.source)
        self._conditions = ConditionWriter(self.tests.features, gated.source.engine)
        self._guard_size = cache(self._guard_size)  # type: ignore[method-assign]

    def site(self, number: int) -> Position:
        """The node within which a gate chooses: its branch's selector, or its own conditional."""
        gate = self.gates[number]
        is_conditional = self.source.at(gate.owner).spec.is_if and gate.parts == (GuardPart((0,), NODE),)
        return gate.owner if is_conditional else gate.owner[:-1]

    def may_shut(self, number: int) -> bool:
        """Whether a gate may be shut for good. A model knows too little of what lies beyond a threshold."""
        tests = tests_of(self.written[number])
        is_unknown = any(self.tests.is_unseen(test, True) for test in tests)
        return not is_unknown and (self._is_exact or not any(map(self.tests.is_bound, tests)))

    def allows(self, draft: Draft) -> bool:
        """Whether a draft that was made elsewhere keeps to the limits."""
        return (
            self.editable.issuperset(draft.guards)
            and all(self.may_shut(number) for number, guard in draft.guards.items() if guard == FALSE)
            and all(self.constraints[selector].permits(order) for selector, order in draft.order.items())
        )

    def guard(self, draft: Draft, number: int) -> Expression:
        return draft.guards.get(number, self.written[number])

    def children(self, draft: Draft, selector: Position) -> Children:
        return draft.order.get(selector) or self.constraints[selector].children

    def with_guard(self, draft: Draft, number: int, guard: Expression) -> Draft:
        guards = {**draft.guards, number: guard}
        if set(split(guard, AND)) == set(split(self.written[number], AND)):
            del guards[number]
        return replace(draft, guards=guards)

    def with_order(self, draft: Draft, selector: Position, children: Children) -> Draft:
        order = {**draft.order, selector: children}
        if children == self.constraints[selector].children:
            del order[selector]
        return replace(draft, order=order)

    def with_setting(self, draft: Draft, position: Position, node: Node) -> Draft:
        settings = {**draft.settings, position: node}
        if node == self.source.at(position):
            del settings[position]
        return replace(draft, settings=settings)

    def moved(self, draft: Draft, branch: Position, to: Position) -> Draft | None:
        """The draft in which a branch has just passed its sibling `to`, if it may."""
        children = list(self.children(draft, selector := branch[:-1]))
        rank = children.index(to)
        children.remove(branch)
        children.insert(rank, branch)
        is_allowed = self.constraints[selector].permits(children)
        return self.with_order(draft, selector, tuple(children)) if is_allowed else None

    def changes(self, draft: Draft) -> list[DraftChange]:
        return [
            *(
                DraftChange(moved=branch)
                for children in draft.order.values()
                for branch in moved_in(children)
            ),
            *(DraftChange(gate=number) for number in draft.guards),
            *(DraftChange(node=position) for position in draft.settings),
        ]

    def undone(self, draft: Draft, change: DraftChange) -> Draft:
        """The draft without one of its changes."""
        if change.gate is not None:
            return self.with_guard(draft, change.gate, self.written[change.gate])
        if change.node is not None:
            return self.with_setting(draft, change.node, self.source.at(change.node))
        branch = change.moved or ()
        children = list(self.children(draft, branch[:-1]))
        away = moved_in(tuple(children))
        children.remove(branch)
        later = (rank for rank, child in enumerate(children) if child > branch and child not in away)
        children.insert(next(later, len(children)), branch)
        return self.with_order(draft, branch[:-1], tuple(children))

    def size(self, draft: Draft) -> Size:
        others = sum(len(moved_in(children)) for children in draft.order.values())
        others += sum(_differences(self.source.at(at), node) for at, node in draft.settings.items())
        shifts = (abs(rank - child[-1]) for order in draft.order.values() for rank, child in enumerate(order))
        passed = sum(shifts) / 2
        guards = [self._guard_size(*item) for item in draft.guards.items()]
        return Size(
            *map(sum, zip((others, others + _PASSING * passed, self._source_tests), *guards, strict=True))
        )

    def _guard_size(self, number: int, guard: Expression) -> Size:
        """A test that takes the place of one on the same variable is one edit, and not two."""
        more = count_tests(guard) - count_tests(self.written[number])
        if guard == FALSE:
            return Size(1, 1 + _SWITCHING_OFF, more)
        old, new = Counter(tests_of(self.written[number])), Counter(tests_of(guard))
        dropped, added = list((old - new).elements()), list((new - old).elements())
        subjects = [Counter(map(self.tests.reads, tests)) for tests in (dropped, added)]
        edits = max(sum(map(count_tests, added)) + (subjects[0] - subjects[1]).total(), 1)
        clutter = max(self.tests.intricacy(guard) - self.tests.intricacy(self.written[number]), 0)
        return Size(edits, edits + _LENGTH * more + clutter + sum(map(self.tests.clutter, added)), more)

    def tree(self, draft: Draft) -> Node:
        """The input with the draft's edits. Whatever they leave alone keeps its nodes."""
        root = self.source
        for position, node in draft.settings.items():
            root = root.replaced(position, node.with_children(root.at(position).children))
        for number in sorted(draft.guards, reverse=True):
            owner = self.gates[number].owner
            branch = self._rewritten(root.at(owner), self.gates[number], draft.guards[number])
            root = root.replaced(owner, self._conditions.written(branch))
        guarded = frozenset(self.gates[n].owner for n, guard in draft.guards.items() if tests_of(guard))
        return interruptible(self._gated, root, {**written_order(self.constraints), **draft.order}, guarded)

    def _rewritten(self, branch: Node, gate: Gate, guard: Expression) -> Node:
        engine = self._gated.source.engine
        if not gate.parts:
            return with_guard(branch, guard, engine, self._gated.ahead_of_guards)
        tests = {part: self.tests.features.as_written(replace(gate, parts=(part,))) for part in gate.parts}
        new = list(split(guard, AND)) if guard != TRUE else []
        hosts: dict[GuardPart, list[Expression]] = {}
        for part, test in tests.items():
            terms = split(test, AND)
            if not set(terms) <= set(new):
                hosts[part] = [term for term in terms if term in new]
            new = [term for term in new if term not in terms]
        last = gate.parts[-1]
        if new and not hosts and _stands_alone(branch, last):
            after = (*last.position[:-1], last.position[-1] + 1)
            return spliced(branch, after, 0, [check(engine, all_of(new))])
        if new and not hosts:
            hosts[last] = [tests[last]]
        for term in new:
            reads = set(self.tests.reads(term))
            hosts[max(hosts, key=lambda part: len(reads.intersection(self.tests.reads(tests[part]))))].append(
                term
            )
        for part in reversed(hosts):
            is_needed = hosts[part] or (branch.kind is Kind.CONDITIONAL and part.form == NODE)
            branch = (
                with_part(branch, part, all_of(hosts[part]), engine)
                if is_needed
                else without_part(branch, part)
            )
        return branch


def moved_in(children: Children) -> list[Position]:
    """The fewest children whose moves give this order. Of two that swap, it is the one that rose."""
    stayed = set(longest_rise([child[-1] for child in children]))
    return [child for child in children if child[-1] not in stayed]


def _catch_alls(root: Node) -> Iterator[Position]:
    """Each last branch that has no guard, though an earlier one has. A bare list of actions has none."""
    for position, node in nodes_in(root):
        if indices := branch_indices(node):
            *earlier, last = (any(guard_parts(node.children[index])) for index in indices)
            if any(earlier) and not last:
                yield (*position, indices[-1])


def _stands_alone(branch: Node, part: GuardPart) -> bool:
    """Whether a new test is better put behind the part than into it, which would belie its name."""
    node = branch.at(part.position)
    is_in_sequence = part.form == NODE and branch.at(part.position[:-1]).kind is Kind.SEQUENCE
    return is_in_sequence and (node.kind is not Kind.CHECK or bool(node.name) or node.test is None)


def _differences(old: Node, new: Node) -> int:
    """How many ports and thresholds differ."""
    tests = [[test for script in node.expressions() for test in tests_of(script)] for node in (old, new)]
    return max(len(set(new.ports) - set(old.ports)) + len(set(tests[1]) - set(tests[0])), 1)
