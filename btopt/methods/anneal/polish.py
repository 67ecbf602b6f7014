"""Among plans that are as good and as small, those that read best."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations

from btopt.domain.states import Variable
from btopt.expressions.syntax import Literal, walk
from btopt.methods.anneal.annealer import Annealer, Point
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.kernels import ORDERED
from btopt.methods.anneal.plans import (
    Plan,
    Test,
    both,
    either,
    guard_and_body,
    leaves,
    opposite,
    options,
    program,
    replaced,
    units,
    without,
)
from btopt.methods.anneal.slots import Slot
from btopt.methods.formulas import digits
from btopt.methods.problem import Problem


def polished(problem: Problem, annealer: Annealer, point: Point, work: float) -> Point:
    until = annealer.work + work
    limit = max(point.measure.loss + 0.3 * problem.noise, annealer.judge.allowed)
    for index, slot in enumerate(annealer.slots):
        taste, tried = _Taste(problem, annealer.features, slot), set()
        while True:
            plan, flaws = point.plans[index], taste.flaws(point.plans[index])
            for change, variant in taste.variants(plan):
                if annealer.work > until:
                    return point
                if change in tried or not slot.permits(variant) or taste.flaws(variant) >= flaws:
                    continue
                new = annealer.point((*point.plans[:index], variant, *point.plans[index + 1 :]), index)
                if not new.barred and not new.measure.fault and new.measure.loss <= limit:
                    point = new
                    break
                tried.add(change)
            else:
                break
    return point


class _Taste:
    def __init__(self, problem: Problem, features: Features, slot: Slot) -> None:
        self.features, self.slot = features, slot
        self.values = [problem.max_q.get(unit.gate.owner, -math.inf) for unit in slot.units]
        self.written = [features.written[unit.gate] for unit in slot.units]
        self.costs: dict[Test, float] = dict.fromkeys(features.own, 0)

    def flaws(self, plan: Plan) -> tuple[float, ...]:
        """Tests, branches, pairs out of max-Q order, changed guards, and the digits of new tests."""
        listed = [] if self.slot.is_free else [guard_and_body(branch) for branch in options(plan)]
        values = [self.values[unit] for unit in units(plan)] if listed else []
        return (
            program(plan, 0, self.features.sizes, self.slot.sizes)[1],
            len(units(plan)),
            sum(above < below for above, below in combinations(values, 2)),
            sum(guard != self.written[unit] for guard, unit in listed if isinstance(unit, int)),
            sum(self.cost(leaf) for _, leaf in leaves(plan) if isinstance(leaf, Test)),
        )

    def cost(self, test: Test) -> float:
        if test not in self.costs:
            literals = (
                part.value for part in walk(self.features.expression(test)) if isinstance(part, Literal)
            )
            self.costs[test] = max(
                (digits(value) for value in literals if not isinstance(value, str)), default=1
            )
        return self.costs[test]

    def variants(self, plan: Plan) -> Iterator[tuple[object, Plan]]:
        """Each with a key for its change, so that one that has failed is not tried again."""
        found = list(leaves(plan))[::-1]
        for path, leaf in found:
            yield (path, leaf), without(plan, path)
        if not self.slot.is_free:
            yield from ((variant, variant) for variant in self.relisted(options(plan)))
        for path, leaf in found:
            for test in [*self.features.own, *self.rounded(leaf)] if isinstance(leaf, Test) else ():
                yield (path, leaf, test), replaced(plan, path, test)

    def relisted(self, branches: tuple[Plan, ...]) -> Iterator[Plan]:
        for rank, (guard, unit) in enumerate(map(guard_and_body, branches)):
            assert isinstance(unit, int)
            above, below = branches[:rank], branches[rank + 1 :]
            yield either(*above, both(self.written[unit], unit), *below)
            for target in range(rank):
                yield either(*above[:target], branches[rank], *above[target:], *below)
            for target in range(len(below), 0, -1):
                yield either(*above, *below[:target], branches[rank], *below[target:])
            if len(below) == 1:
                yield either(*above, both(opposite(guard), *below), unit)

    def rounded(self, test: Test) -> Iterator[Test]:
        """The same threshold, at the round numbers near it."""
        variable, _, count, traits, _ = self.features.all[test.feature]
        if test.low or not traits & ORDERED or not isinstance(variable, Variable):
            return
        marks = variable.values if variable.edges is None else variable.edges
        mark = float(marks[test.high])
        magnitude = 10.0 ** math.floor(math.log10(abs(mark) or 1))
        for step in (magnitude, magnitude / 2, magnitude / 10, magnitude / 100):
            for rounding in (math.floor, math.ceil):
                code = int(marks.searchsorted(rounding(mark / step) * step - 1e-9 * step))
                yield from (test._replace(high=high) for high in (code, code - 1) if 0 <= high < count - 1)
