"""A rewritten tree relies on an action failing only where the input did. Elsewhere its guard says so."""

import numpy as np

from btopt.expressions.syntax import Expression
from btopt.methods.formulas import short_formula
from btopt.methods.problem import Problem
from btopt.tree.branches import actions, branches, is_brief
from btopt.tree.edit import rechecked, with_guard
from btopt.tree.nodes import Node


def with_needs(problem: Problem, root: Node) -> Node:
    """The tree with `needs` written before each branch's first action that would be tried in vain."""
    if not problem.takes_scripts:
        return root
    relied_on = next(iter(problem.process.offers.values())).failures
    failures = next(iter(problem.worth(root).process.offers.values())).failures
    for position, _ in sorted(branches(root), key=lambda found: found[0], reverse=True):
        branch = root.at(position)
        _, action = next(actions(branch))
        if (
            any(branches(branch))
            or action.origin not in failures
            or problem.process.gated.scope.pins(action.origin)
        ):
            continue
        if (failures[action.origin] & ~relied_on.get(action.origin, np.False_)).any():
            guarded = with_guard(branch, _needs(problem, action), problem.tree.engine)
            reactive = not root.at(position[:-1]).memory and is_brief(branch)
            root = root.replaced(position, rechecked(guarded, problem.tree.engine) if reactive else guarded)
    return root


def _needs(problem: Problem, action: Node) -> Expression:
    world, facts = problem.process.world, problem.process.facts
    index = facts.binding.action(action)
    available = facts.available[index]
    return short_formula(world.states, world.possible & available, world.possible & ~available)
