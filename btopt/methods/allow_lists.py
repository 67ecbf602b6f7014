"""For each gate in turn: the states that it must let through, and those that it must stop.

A state is on neither list if it is impossible, if earlier branches have taken it, or if both ways
through the gate lead to equally good choices.
"""

from dataclasses import replace

import numpy as np

from btopt.decisions.gates import Gate, blank_in, is_exit
from btopt.decisions.routing import choice_at, failure_of, passing, route
from btopt.decisions.subsets import NOWHERE, as_mask
from btopt.domain.arrays import Floats, Mask
from btopt.domain.formulas import MOST_TESTS, FormulaBudget, FormulaTooLongError, separates, short_formula
from btopt.expressions.syntax import TRUE, Expression, count_tests
from btopt.learn.exact import occupancy
from btopt.methods.problem import Problem
from btopt.tree.edit import Order, arranged
from btopt.tree.flow import ActionVertex, ConditionVertex, Place, Vertex

TOO_LONG = f"Complete allow-lists are over the limit of {MOST_TESTS:,} tests, or of work, in this world."
BEST_FOUND = f"{TOO_LONG} This is the best tree that was found without them."
_SPENT_ALLOWANCE = 0.99
_RUIN = 1e3
"""The loss of a choice that is not allowed, as a multiple of the range of the returns."""
_LEAST_VISITS = 1e-12


def allow_lists(problem: Problem, order: Order | None = None) -> dict[Gate, Expression] | None:
    """Guards that make the best choice in every state, for the gates whose own guards do not.

    The branches stand in `order`, or as they do in the input. None if the guards overrun a `FormulaBudget`.
    """
    states = problem.process.world.states
    lists, budget = _AllowLists(problem, order), FormulaBudget()
    slack = _SPENT_ALLOWANCE * problem.allowance * (1 - problem.process.mdp.discount)
    tests = {}
    for gate in lists.gates:
        wanted, barred = lists.lists(gate, slack)
        test: Expression = TRUE
        if wanted.any() or barred.any() or gate.parts:
            try:
                test = short_formula(states, wanted, barred, problem.process.unreadable(gate), budget)
            except FormulaTooLongError:
                return None
        opened = states.holds(gate.written)
        if not separates(opened, wanted, barred) or count_tests(gate.written) > count_tests(test):
            tests[gate] = test
        lists.opened[gate.blank] = states.holds(tests[gate]) if gate in tests else opened
    return tests


class _AllowLists:
    """The lists of each gate, which must be asked for, and then put in `opened`, in the order of `gates`."""

    def __init__(self, problem: Problem, order: Order | None) -> None:
        self._problem = problem
        process = self._process = problem.process
        gated = process.gated
        flow = gated.flow(arranged(gated.blanks(), order)) if order else gated.open_flow
        self._size = len(process.world.states)
        self._routes = {place: flow.routes(place) for place in process.offers}
        self.opened: dict[Expression | None, Mask | None] = {g.blank: None for g in process.gated.gates}
        self._ruin = _RUIN * (float(np.ptp(problem.target[1])) + float(np.abs(process.mdp.rewards).max()) + 1)
        self._weights = self._place_weights()
        self._losses = {place: self._least_losses(place) for place in self._routes}
        by_blank: dict[Expression | None, Gate] = {gate.blank: gate for gate in process.gated.gates}
        tests = (test for _, node in flow.tree.root.walk() for test in node.expressions())
        self.gates = [by_blank[b] for b, _ in map(blank_in, tests) if b in by_blank]

    def lists(self, gate: Gate, slack: float) -> tuple[Mask, Mask]:
        """The wanted and the barred states, when a loss of `slack` at each decision is accepted."""
        wanted, barred = np.zeros(self._size, bool), np.zeros(self._size, bool)
        gain = np.zeros(self._size)
        for place, routes in self._routes.items():
            forks = [
                v for v in routes if isinstance(v, ConditionVertex) and blank_in(v.test)[0] == gate.blank
            ]
            if not forks:
                continue
            before = routes[: routes.index(forks[-1])] or routes[:1]
            present = self._weights[place] > 0
            failures = self._process.offers[place].failures
            arrivals = route(before, self._process.facts, present, self.opened, failures).arrivals
            for fork in filter(arrivals.__contains__, forks):
                ways = (fork.no, fork.yes) if blank_in(fork.test)[1] else (fork.yes, fork.no)
                here = arrivals[fork]
                if_open, if_shut = (self._losses[place][way][here] for way in ways)
                accepted = np.maximum(np.minimum(if_open, if_shut) + self._problem.noise, slack)
                wanted[here] |= if_shut > accepted
                barred[here] |= if_open > accepted
                gain[here] += self._weights[place][here] * (if_shut - if_open)
        # One guard serves every place in the tree. Where they disagree, the weightier wins.
        return wanted & (~barred | (gain > 0)), barred & (~wanted | (gain <= 0))

    def _place_weights(self) -> dict[Place, Floats]:
        """How much each state counts at each place; 0 where the tree cannot be."""
        process = self._process
        mdp = process.mdp
        visits = np.ones(len(mdp))
        if len(process.offers) > 1:
            start = mdp.start + (process.place == 0) / len(mdp)
            visits = np.maximum(occupancy(replace(mdp, start=start), self._problem.target[0]), _LEAST_VISITS)
        weights = np.zeros((len(process.offers), self._size))
        weights[process.place, process.state] = visits
        return dict(zip(process.offers, weights, strict=True))

    def _least_losses(self, place: Place) -> dict[Vertex, Floats]:
        """The least regret that can be reached from each vertex, if every later gate is set well."""
        facts = self._process.facts
        failures = self._process.offers[place].failures
        ruin = np.full(self._size, self._ruin)
        regrets = {}
        for choice, pairs in self._process.pairs_of(place):
            regrets[choice] = ruin.copy()
            states = self._process.states_of(pairs)
            regrets[choice][states] = np.minimum(self._problem.regret[pairs], self._ruin)
        losses: dict[Vertex, Floats] = {}
        for vertex in reversed(self._routes[place]):
            may_fail = as_mask(failures.get(failure_of(vertex), NOWHERE), self._size)
            if not isinstance(vertex, ConditionVertex):
                choice = choice_at(vertex, facts.binding)
                refused = (
                    np.where(may_fail, losses[vertex.refused], ruin)
                    if isinstance(vertex, ActionVertex)
                    else ruin
                )
                available = as_mask(facts.available[choice.action], self._size)
                losses[vertex] = np.where(available, regrets.get(choice, ruin), refused)
            elif is_exit(vertex.test):
                losses[vertex] = np.where(may_fail, losses[vertex.yes], ruin)
            elif (passes := passing(vertex, facts, self.opened)) is None:
                losses[vertex] = np.minimum(losses[vertex.yes], losses[vertex.no])
            else:
                losses[vertex] = np.where(passes, losses[vertex.yes], losses[vertex.no])
        return losses
