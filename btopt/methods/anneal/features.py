"""The tests that a guard may be made of, and their way to and from expressions."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from btopt.decisions.gates import Gate
from btopt.decisions.mdp import Mask
from btopt.decisions.process import Process
from btopt.domain.states import States, Variable
from btopt.expressions.syntax import (
    COMPARISONS,
    Apply,
    Expression,
    Literal,
    Name,
    all_of,
    any_of,
    count_tests,
    negate,
)
from btopt.methods.anneal.kernels import EXACT, ORDERED, RARE, Codes
from btopt.methods.anneal.plans import ALWAYS, NEVER, Join, Plan, Test, join, opposite
from btopt.methods.formulas import Cut, cut_test, is_hidden
from btopt.tree.edit import part_test
from btopt.tree.nodes import Kind, Node

MAX_DIFFERENCES = 12
"""The most pairs of variables that are tried against each other."""


class Feature(NamedTuple):
    """A variable, the sign of the difference of two, or one of the user's own tests."""

    subject: Variable | tuple[str, str] | Expression
    codes: Codes
    span: int
    """The number of its codes."""
    traits: int
    size: int = 1


class Features:
    def __init__(self, process: Process) -> None:
        self._process, states = process, process.world.states
        self.named: dict[Expression, Node] = {}
        """The user's conditions, by the names that stand for them in expressions."""
        self._own: dict[Test, Expression] = {}
        shown = [(v, c) for v, c in zip(states.variables, states.codes, strict=True) if not is_hidden(v)]
        self.all = [Feature(v, codes, len(v.values), _traits(v)) for v, codes in shown]
        self._variables = {Name(v.name): index for index, (v, _) in enumerate(shown)}
        self.all += _differences(shown)
        self.written = {gate: self.plan(self._as_written(gate), own=True) for gate in process.gated.gates}
        """The guard that the user gave each gate."""
        self.sizes = [feature.size for feature in self.all]
        self.traits = np.array([feature.traits for feature in self.all], np.int64)
        self.offsets = np.cumsum([0, *(feature.span for feature in self.all)])
        self.codes = np.zeros((len(states), len(self.all)), np.int32)
        """[state, feature]."""
        for index, feature in enumerate(self.all):
            self.codes[:, index] = feature.codes

    @property
    def own(self) -> list[Test]:
        """The user's own tests."""
        return list(self._own)

    def holds(self, guard: Plan) -> Mask:
        if isinstance(guard, Join):
            found = np.full(len(self.codes), guard.needs_all)
            for inner in guard.parts:
                found = found & self.holds(inner) if guard.needs_all else found | self.holds(inner)
            return found
        assert isinstance(guard, Test)
        codes = self.all[guard.feature].codes
        return np.asarray(((guard.low <= codes) & (codes <= guard.high)) == guard.inside)

    def plan(self, guard: Expression, own: bool = False) -> Plan:
        """Only the user's `own` guards may hold more than tests of one variable against a constant."""
        match guard:
            case Literal(value):
                return ALWAYS if value else NEVER
            case Apply("!", (operand,)):
                return opposite(self.plan(operand, own))
            case Apply("&&" | "||" as operator, operands):
                return join(operator == "&&", [self.plan(operand, own) for operand in operands])
        test = self._range(guard) or self._feature_for(guard)
        if own:
            self._own |= {test: guard, test._replace(inside=not test.inside): negate(guard)}
        return test

    def expression(self, guard: Plan) -> Expression:
        if isinstance(guard, Join):
            return (all_of if guard.needs_all else any_of)(map(self.expression, guard.parts))
        assert isinstance(guard, Test)
        if guard in self._own:
            return self._own[guard]
        subject = self.all[guard.feature].subject
        if isinstance(subject, Variable):
            is_exact = guard.low > 0 or not self.traits[guard.feature] & ORDERED
            return cut_test(subject, Cut(guard.feature, guard.high, is_exact), guard.inside)
        if isinstance(subject, tuple):
            operator = ("<", "==", ">")[guard.low] if guard.low == guard.high else "<="
            test: Expression = Apply(operator, tuple(map(Name, subject)))
        else:
            test = subject if guard.low else negate(subject)
        return test if guard.inside else negate(test)

    def meaning(self, test: Expression) -> Expression:
        """What one test says of the variables."""
        binding = self._process.facts.binding
        if node := self.named.get(test):
            return binding.meaning(node, node.test)
        return binding.meaning(Node(Kind.CHECK, "", test=test), test)

    def _as_written(self, gate: Gate) -> Expression:
        def read(node: Node, test: Expression | None) -> Expression:
            described = test is node.test and self._process.facts.binding.condition(node)
            if test is not None and not described:
                return test
            self.named.setdefault(name := Name(f"<{described}:{node.signature}>"), node)
            return name

        owner = self._process.gated.source.root.at(gate.owner)
        return all_of(part_test(owner, part, read) for part in gate.parts)

    def _range(self, test: Expression) -> Test | None:
        """The test as a threshold or an equality on one variable, if it is that."""
        plain = isinstance(test, Apply) and test.operator in COMPARISONS and count_tests(test) == 1
        read = next(filter(self._variables.__contains__, test.operands if plain else [test]), None)  # type: ignore[union-attr]
        if read is None:
            return None
        index = self._variables[read]  # type: ignore[index]
        variable, _, count, traits, _ = self.all[index]
        assert isinstance(variable, Variable)
        holds = States((variable,), np.arange(count, dtype=np.int32)[None]).holds(self.meaning(test))
        for inside in (True, False):
            codes = np.flatnonzero(holds == inside).tolist()
            is_prefix = 0 < len(codes) < count and codes[-1] == len(codes) - 1
            if traits & ORDERED and is_prefix:
                return Test(index, 0, codes[-1], inside)
        for inside in (True, False):
            if traits & EXACT and len(codes := np.flatnonzero(holds == inside).tolist()) == 1:
                return Test(index, codes[0], codes[0], inside)
        return None

    def _feature_for(self, test: Expression) -> Test:
        if not any(feature.subject == test for feature in self.all):
            codes = self._process.world.states.holds(self.meaning(test)).astype(np.int32)
            self.all.append(Feature(test, codes, 2, EXACT, count_tests(test)))
        return Test([feature.subject for feature in self.all].index(test), 1, 1)


def _traits(variable: Variable) -> int:
    kind = variable.values.dtype.kind
    return ORDERED * (kind in "if") + EXACT * (kind != "f" and variable.edges is None)


def _differences(variables: list[tuple[Variable, Codes]]) -> list[Feature]:
    """For the pairs of numbers whose ranges are most alike, whether the first is less, equal or more."""
    numbers = [(v, c) for v, c in variables if _traits(v) & ORDERED and v.edges is None and len(v.values) > 3]

    def overlap(pair: tuple[tuple[Variable, Codes], ...]) -> float:
        lows, highs = ([float(v.values[end]) for v, _ in pair] for end in (0, -1))
        return (min(highs) - max(lows)) / (max(highs) - min(lows))

    alike = sorted((p for p in combinations(numbers, 2) if overlap(p) > 0.5), key=overlap, reverse=True)
    return [
        Feature(
            (a.name, b.name),
            np.sign(a.values[a_codes] - b.values[b_codes]).astype(np.int32) + 1,
            3,
            ORDERED | RARE | (_traits(a) & _traits(b)),
            2,
        )
        for (a, a_codes), (b, b_codes) in alike[:MAX_DIFFERENCES]
    ]
