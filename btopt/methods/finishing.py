"""The last changes to a rewrite, which make the real engine run it as the model does."""

import numpy as np

from btopt.decisions.subsets import as_mask
from btopt.domain.arrays import Mask
from btopt.domain.formulas import FormulaBudget, FormulaTooLongError, separates, short_formula
from btopt.expressions.syntax import Expression
from btopt.methods.interruption import Interruptions, LostInterruption
from btopt.methods.problem import Problem
from btopt.methods.seen_values import SeenValues
from btopt.methods.shields import Shields
from btopt.tree.branches import (
    actions,
    branch_indices,
    branch_origin,
    branches,
    is_brief,
    is_within,
    nodes_in,
)
from btopt.tree.edit import with_guard, with_rechecked_guard
from btopt.tree.nodes import Node, Position

_ROUNDS = 2
"""Tests go on branches first, and then on their parts."""


class Finisher:
    """Finishes the rewrites of one problem."""

    def __init__(self, problem: Problem, shields_may_cost: bool = False) -> None:
        self._problem = problem
        self._process = problem.process
        self._gated = problem.process.gated
        self._interruptions = Interruptions(problem.process)
        self._shields, self._seen = Shields(problem, shields_may_cost), SeenValues(problem)

    def is_sound(self, root: Node) -> bool:
        """Whether the tree, as it is, rests on evidence, and keeps the input's pins and interruptions."""
        is_intact = self._shields.are_intact(root)
        return is_intact and not self._problem.guesses(root) and not self._interruptions.lost(root)

    def finished(self, root: Node) -> Node | None:
        """The tree with the tests that keep its pins and interruptions, and `spelt`. None if it cannot be."""
        lost: dict[Position, LostInterruption] = {}
        for _ in range(_ROUNDS + 1):
            if (shielded := self._shields.added(self._seen.generalised(self._stopping(root, lost)))) is None:
                return None
            if not (lost := self._interruptions.lost(root := shielded)):
                break
        tests = {test for _, node in nodes_in(root) for test in node.expressions()}
        tests -= {test for _, node in self._gated.source.root.walk() for test in node.expressions()}
        return None if lost or not all(map(self._process.spelling.can_write, tests)) else self.spelt(root)

    def _stopping(self, root: Node, lost: dict[Position, LostInterruption]) -> Node:
        """The tree with a test on each of those nodes that can have one, and that no outer test stops."""
        added: dict[Position, Expression] = {}
        for position, (barred, wanted) in lost.items():
            stopped = (lost[outer].barred for outer in added if is_within(position, outer))
            barred = barred & ~np.any([np.zeros_like(barred), *stopped], axis=0)
            is_part = position[-1] not in branch_indices(root.at(position[:-1]))
            if barred.any() and (test := self._test_for(root.at(position), wanted, barred, is_part)):
                added[position] = test
        for position, test in reversed(added.items()):
            root = root.replaced(position, self._guarded(root.at(position), test, is_rechecked=True))
        return root

    def spelt(self, root: Node) -> Node:
        """The tree with each test that may change in a form that the engine runs."""
        if root == self._gated.source.root or not self._problem.takes_scripts:
            return root
        for position, node in nodes_in(root):
            if any(node.expressions()) and (node.origin is None or self._gated.scope.allows(node.origin)):
                root = root.replaced(position, self._process.spelling.respelt(root.at(position)))
        return root

    def with_needs(self, root: Node) -> Node:
        """The tree with `needs` written before each branch's first action that would be tried in vain."""
        if not self._problem.takes_scripts:
            return root
        facts = self._process.facts
        possible = self._process.world.possible
        failures = self._problem.value_of(root).process.first_offer.failures
        in_vain = self._process.first_offer.new_failures(failures)
        for position, _ in sorted(branches(root), reverse=True):
            branch = root.at(position)
            _, action = next(actions(branch))
            if any(branches(branch)) or action.origin not in in_vain or self._gated.scope.pins(action.origin):
                continue
            available = as_mask(facts.available[facts.binding.action(action)], len(possible))
            if test := self._test_for(branch, possible & available, possible & ~available):
                is_rechecked = not root.at(position[:-1]).memory and is_brief(branch)
                root = root.replaced(position, self._guarded(branch, test, is_rechecked))
        return root

    def _test_for(self, branch: Node, wanted: Mask, barred: Mask, is_part: bool = False) -> Expression | None:
        """A test that the branch's guard can hold, which passes all the wanted states and no barred one."""
        origin = branch_origin(branch)
        holds_writer = any(is_within(writer, origin) for writer in self._gated.ahead_of_guards)
        if is_part and self._gated.scope.allows(origin) and not holds_writer:
            unreadable = self._gated.written_keys | self._process.unspellable
        elif gate := self._gated.by_owner.get(origin):
            unreadable = self._process.unreadable(gate)
        else:
            return None
        states = self._process.world.states
        try:
            test = short_formula(states, wanted, barred, unreadable, FormulaBudget())
        except FormulaTooLongError:
            return None
        return test if separates(states.holds(test), wanted, barred) else None

    def _guarded(self, branch: Node, test: Expression, is_rechecked: bool) -> Node:
        add = with_rechecked_guard if is_rechecked else with_guard
        return add(branch, test, self._gated.source.engine, self._gated.ahead_of_guards)
