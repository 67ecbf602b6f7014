"""The default method: a branch's guard becomes the states in which it is the best choice."""

import math

from btopt.decisions.gates import Gate
from btopt.expressions.syntax import FALSE, TRUE, Expression, count_tests
from btopt.rewrite.allow_lists import AllowLists
from btopt.rewrite.formulas import short_formula
from btopt.rewrite.order import Order, freedoms, interruptible
from btopt.rewrite.problem import Problem, Proposal
from btopt.tree.nodes import Node, tests_in


def guards(problem: Problem) -> Proposal:
    gated = problem.process.gated
    free = freedoms(gated, gated.blanks(), long_branches_move=False)
    by_q = {at: f.sorted(lambda child: -problem.max_q.get(child, -math.inf)) for at, f in free.items()}
    as_written = {at: freedom.children for at, freedom in free.items()}
    orders = [by_q] if by_q == as_written else [by_q, as_written]
    roots = [_written(problem, order, _fitted(problem, order)) for order in orders]
    return Proposal(min(roots, key=tests_in), protects_every_state=True)


def _fitted(problem: Problem, order: Order) -> dict[Gate, Expression]:
    states, lists = problem.process.world.states, AllowLists(problem, order)
    slack = problem.allowance * (1 - problem.process.mdp.discount)
    tests = {}
    for gate in lists.gates:
        wanted, barred = lists.lists(gate, slack)
        test = short_formula(states, wanted, barred) if wanted.any() or barred.any() or gate.parts else TRUE
        opened = states.holds(gate.written)
        if (
            opened[wanted].all()
            and not opened[barred].any()
            and count_tests(gate.written) <= count_tests(test)
        ):
            lists.settle(gate, opened)  # The user's own guard does as well.
        else:
            lists.settle(gate, states.holds(test))
            tests[gate] = test
    return tests


def _written(problem: Problem, order: Order, tests: dict[Gate, Expression]) -> Node:
    gated = problem.process.gated
    opened = {gate.owner for gate in gated.gates if tests.get(gate, gate.written) not in (TRUE, FALSE)}
    return interruptible(gated, gated.filled(tests), order, frozenset(opened))
