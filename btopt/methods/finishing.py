"""The last changes to a rewrite, which make the real engine run it as the model does."""

import numpy as np

from btopt.domain.arrays import Mask
from btopt.domain.formulas import separates, short_formula
from btopt.expressions.syntax import Expression
from btopt.methods.interruption import Interruptions
from btopt.methods.problem import Problem
from btopt.tree.branches import actions, branch_origin, branches, is_brief, is_within, nodes_in
from btopt.tree.edit import with_guard, with_rechecked_guard
from btopt.tree.nodes import Node, Position


class Finisher:
    """Finishes the rewrites of one problem."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._process = problem.process
        self._gated = problem.process.gated
        self._interruptions = Interruptions(problem.process)

    def is_sound(self, root: Node) -> bool:
        """Whether the tree, as it is, rests on evidence and interrupts each action where the input did."""
        return not self._problem.guesses(root) and not self._interruptions.lost(root)

    def finished(self, root: Node) -> Node | None:
        """The tree with the tests that keep its interruptions, and `spelt`. None if that cannot be done."""
        lost = self._interruptions.lost(root)
        added: dict[Position, Expression] = {}
        for position, (barred, wanted) in lost.items():
            stopped = (lost[outer].barred for outer in added if is_within(position, outer))
            barred = barred & ~np.any([np.zeros_like(barred), *stopped], axis=0)
            if barred.any() and (test := self._test_for(root.at(position), wanted, barred)):
                added[position] = test
        for position, test in reversed(added.items()):
            root = root.replaced(position, self._guarded(root.at(position), test, is_rechecked=True))
        tests = {test for _, node in nodes_in(root) for test in node.expressions()}
        tests -= {test for _, node in self._gated.source.root.walk() for test in node.expressions()}
        can_write = all(map(self._process.spelling.can_write, tests))
        return None if not can_write or (lost and self._interruptions.lost(root)) else self.spelt(root)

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
            available = facts.available[facts.binding.action(action)]
            if test := self._test_for(branch, possible & available, possible & ~available):
                is_rechecked = not root.at(position[:-1]).memory and is_brief(branch)
                root = root.replaced(position, self._guarded(branch, test, is_rechecked))
        return root

    def _test_for(self, branch: Node, wanted: Mask, barred: Mask) -> Expression | None:
        """A test that the branch's guard can hold, which passes all the wanted states and no barred one."""
        if not (gate := self._gated.by_owner.get(branch_origin(branch))):
            return None
        states = self._process.world.states
        test = short_formula(states, wanted, barred, self._process.unreadable(gate))
        return test if separates(states.holds(test), wanted, barred) else None

    def _guarded(self, branch: Node, test: Expression, is_rechecked: bool) -> Node:
        add = with_rechecked_guard if is_rechecked else with_guard
        return add(branch, test, self._gated.source.engine, self._gated.ahead_of_guards)
