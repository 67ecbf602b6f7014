"""The same branches under guards that are written afresh from the Q-table. Importing it loads numba."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from btopt.decisions.gates import Gate
from btopt.expressions.syntax import Expression
from btopt.methods.allow_lists import BEST_FOUND, allow_lists
from btopt.methods.anneal.features import Features
from btopt.methods.anneal.outcomes import order_of
from btopt.methods.anneal.plans import NEVER
from btopt.methods.anneal.schedule import SearchBudget
from btopt.methods.anneal.slots import slots_of, sorted_slots
from btopt.methods.anneal.smallest import SizeSearch
from btopt.methods.anneal.writing import PlanWriter
from btopt.methods.candidate import Candidate
from btopt.methods.problem import Problem
from btopt.tree.edit import Order
from btopt.tree.nodes import Position

_EFFORT = SearchBudget(work=2.5e6, moves=30)
_FRONT_POLISHING = 4
"""A whole front is polished with the effort that so many single trees would get."""


def full_rewrite(problem: Problem) -> list[Candidate]:
    """Siblings by falling max Q, under short guards that make the best choice in every possible state.

    Where that tree falls short of the best return, or is too large to write, the search chooses the order.
    """
    if problem.options.max_tests is not None or not _may_gain(problem):
        return _shortest_guards(problem)
    slots = sorted_slots(problem.process, key=lambda branch: -problem.max_q.get(branch, -math.inf))
    lists = allow_lists(problem, order_of(problem.tree.root, slots, [NEVER] * len(slots)))
    if lists is None:
        search = SizeSearch(problem, slots_of(problem.process, rebuilds=False), allowance=0)
        return [replace(found, remark=BEST_FOUND) for found in search.candidates(_EFFORT)]
    search = SizeSearch(_from_everywhere(problem), slots, allowance=0, lists=lambda: lists)
    found = [replace(candidate, curve=()) for candidate in search.candidates(_EFFORT)]
    enough = problem.playable_value(found[0].root) + problem.noise
    if enough < problem.best and problem.playable_value((free := _shortest_guards(problem))[0].root) > enough:
        return free
    return found


def _shortest_guards(problem: Problem) -> list[Candidate]:
    """The smallest tree, in any order, that is within the allowance, or else the best within `max_tests`."""
    if not problem.process.gated.gates or (problem.options.max_tests is None and not _may_gain(problem)):
        return [Candidate(problem.tree.root)]
    slots = slots_of(problem.process, rebuilds=False)
    search = SizeSearch(problem, slots, allowance=problem.allowance, lists=partial(allow_lists, problem))
    return search.candidates(_EFFORT)


def guard_front(
    problem: Problem, work: float, fixed: Collection[Position] = ()
) -> list[tuple[Order, dict[Gate, Expression]]]:
    """The best order and guards that were found at each size, by rising size, up to the allowance.

    The branches in `fixed` keep their places and their guards. `work` is in units of about a microsecond.
    """
    scope = problem.process.gated.scope
    if fixed:
        scope = replace(scope, anchored=scope.anchored.union(fixed), sealed=scope.sealed.union(fixed))
    part = replace(problem.within(scope), options=replace(problem.options, max_tests=None))
    if not _may_gain(part):
        return []
    features, effort = Features(problem.process), _EFFORT._replace(work=work)
    slots = slots_of(part.process, rebuilds=False)
    lists = partial(allow_lists, part)
    search = SizeSearch(part, slots, allowance=problem.allowance, lists=lists, features=features)
    front = search.front(effort)
    good = [solution for solution in front if search.objective.meets(solution.loss)]
    front = front[: len(front) - len(good)] + good[:1]
    share = effort._replace(work=work * _FRONT_POLISHING / max(len(front), _FRONT_POLISHING))
    writer = PlanWriter(problem.process.gated, features, slots)
    return [
        (order, {gate: features.expression(guard) for gate, guard in (features.written | guards).items()})
        for order, guards in (writer.listed(search.polished(solution, share).plans) for solution in front)
    ]


def _may_gain(problem: Problem) -> bool:
    return bool(problem.process.gated.gates) and problem.best - problem.before.value > problem.noise


def _from_everywhere(problem: Problem) -> Problem:
    """The problem in which half of the episodes start in any possible state, so that every state counts."""
    process = problem.process
    world, start = process.world, np.zeros(len(process.mdp))
    spread = (world.start + world.possible / world.possible.sum()) / 2
    start[process.fresh] = spread[world.possible]
    process = replace(process, world=replace(world, start=spread), mdp=replace(process.mdp, start=start))
    return replace(problem, process=process)
