"""The last changes to a rewrite, which make the real engine run it as the model does."""

from dataclasses import replace

import numpy as np

from btopt.domain.arrays import Mask
from btopt.domain.formulas import short_formula
from btopt.expressions.syntax import Expression
from btopt.methods.interruption import Interruptions
from btopt.methods.problem import Problem
from btopt.tree.branches import actions, branch_origin, branches, is_brief, is_within, nodes_in
from btopt.tree.edit import with_guard, with_rechecked_guard
from btopt.tree.nodes import Node, Position


class Finisher:
    """Finishes the rewrites of one problem."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._process, self._gated = problem, problem.process, problem.process.gated
        self._interruptions = Interruptions(problem.process)

    def keeps_interruptions(self, root: Node) -> bool:
        """Whether every RUNNING action is still interrupted where the input interrupted it."""
        return not self._interruptions.lost(root)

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
        return self.spelt(root) if can_write and (not lost or self.keeps_interruptions(root)) else None

    def spelt(self, root: Node) -> Node:
        """The tree with each test that may change in a form that the engine runs."""
        if root == self._gated.source.root or not self._problem.takes_scripts:
            return root
        for position, node in nodes_in(root):
            if any(node.expressions()) and (node.origin is None or self._gated.scope.allows(node.origin)):
                respelt = self._process.spelling.respelt(replace(node, children=()))
                root = root.replaced(position, replace(respelt, children=root.at(position).children))
        return root

    def with_needs(self, root: Node) -> Node:
        """The tree with `needs` written before each branch's first action that would be tried in vain."""
        if not self._problem.takes_scripts:
            return root
        facts, possible = self._process.facts, self._process.world.possible
        relied_on = next(iter(self._process.offers.values())).failures
        failures = next(iter(self._problem.value_of(root).process.offers.values())).failures
        for position, _ in sorted(branches(root), reverse=True):
            branch = root.at(position)
            _, action = next(actions(branch))
            in_vain = failures.get(action.origin, np.False_) & ~relied_on.get(action.origin, np.False_)
            if any(branches(branch)) or not in_vain.any() or self._gated.scope.pins(action.origin):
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
        holds = states.holds(test)
        return test if holds[wanted].all() and not holds[barred].any() else None

    def _guarded(self, branch: Node, test: Expression, is_rechecked: bool) -> Node:
        add = with_rechecked_guard if is_rechecked else with_guard
        return add(branch, test, self._gated.source.engine, self._gated.ahead_of_guards)
