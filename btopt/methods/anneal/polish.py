"""The last stage of the search: among plans that are as good and as small, those that read best."""

import math
from collections.abc import Iterator
from itertools import combinations

from btopt.domain.formulas import digits
from btopt.domain.states import Variable
from btopt.expressions.syntax import Literal, walk
from btopt.methods.anneal import tuning
from btopt.methods.anneal.annealer import Annealer, AnnealState
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.kernels import ORDERED
from btopt.methods.anneal.plans import (
    FeatureTest,
    Plan,
    both,
    branches_of,
    either,
    guard_and_body,
    leaves,
    opposite,
    replaced,
    units,
    without,
)
from btopt.methods.anneal.slots import Slot
from btopt.methods.problem import Problem


def polished(problem: Problem, annealer: Annealer, solution: AnnealState, work: float) -> AnnealState:
    """The solution, made easier to read at no more loss."""
    until = annealer.work + work
    limit = max(solution.loss.value + tuning.NEGLIGIBLE * problem.noise, annealer.objective.allowed)
    for index, slot in enumerate(annealer.slots):
        cost = _ReadabilityCost(annealer.features, slot)
        tried = set()
        while True:
            flaws = cost.flaws(solution.plans[index])
            for change, variant in cost.variants(solution.plans[index]):
                if annealer.work > until:
                    return solution
                if change in tried or not slot.permits(variant) or cost.flaws(variant) >= flaws:
                    continue
                new = annealer.solution(solution.plans_with(index, variant), index)
                if not new.barred and not new.loss.fault and new.loss.value <= limit:
                    solution = new
                    break
                tried.add(change)
            else:
                break
    return solution


class _ReadabilityCost:
    def __init__(self, features: Features, slot: Slot) -> None:
        self.features = features
        self.slot = slot
        self.written = [features.written[unit.gate] for unit in slot.units]
        traits = features.traits_in(slot.units[0].gate)
        self.own = [test for test in features.own if traits[test.feature]]
        self.costs: dict[FeatureTest, float] = dict.fromkeys(features.own, 0)

    def flaws(self, plan: Plan) -> tuple[float, ...]:
        """Tests, branches, pairs out of the input's order, changed guards, and the digits of new tests."""
        listed = [] if self.slot.is_free else [guard_and_body(branch) for branch in branches_of(plan)]
        return (
            self.slot.size(plan, self.features.sizes),
            len(units(plan)),
            sum(above > below for above, below in combinations(units(plan) if listed else (), 2)),
            sum(guard != self.written[unit] for guard, unit in listed if isinstance(unit, int)),
            sum(self.cost(leaf) for _, leaf in leaves(plan) if isinstance(leaf, FeatureTest)),
        )

    def cost(self, test: FeatureTest) -> float:
        if test not in self.costs:
            values = (p.value for p in walk(self.features.expression(test)) if isinstance(p, Literal))
            self.costs[test] = max((digits(v) for v in values if not isinstance(v, str)), default=1)
        return self.costs[test]

    def variants(self, plan: Plan) -> Iterator[tuple[object, Plan]]:
        """The plans that are one change away, each with a key so that a change is tried only once."""
        found = list(leaves(plan))[::-1]
        for path, leaf in found:
            yield (path, leaf), without(plan, path)
        if not self.slot.is_free:
            yield from ((variant, variant) for variant in self.relisted(branches_of(plan)))
        for path, leaf in found:
            for test in [*self.own, *self.rounded(leaf)] if isinstance(leaf, FeatureTest) else ():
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

    def rounded(self, test: FeatureTest) -> Iterator[FeatureTest]:
        """The same threshold, at the round numbers near it."""
        variable, _, count, traits, *_ = self.features.all[test.feature]
        if test.low or not traits & ORDERED or not isinstance(variable, Variable):
            return
        marks = variable.values if variable.edges is None else variable.edges
        mark = float(marks[test.high])
        magnitude = 10.0 ** math.floor(math.log10(abs(mark) or 1))
        for step in (magnitude, magnitude / 2, magnitude / 10, magnitude / 100):
            for rounding in (math.floor, math.ceil):
                code = int(marks.searchsorted(rounding(mark / step) * step - 1e-9 * step))
                yield from (test._replace(high=high) for high in (code, code - 1) if 0 <= high < count - 1)
