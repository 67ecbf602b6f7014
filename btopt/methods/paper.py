"""The rewrite of the DP-SAMQ paper: each action keeps the top share of its own states.

It ranks states within an action and never compares actions within a state, so it loses much of what
was learned. It is here to be compared with.
"""

import math

import numpy as np

from btopt.decisions.gates import Gate
from btopt.domain.arrays import Floats, Indices, Mask
from btopt.domain.formulas import FormulaBudget, FormulaTooLongError, short_formula
from btopt.expressions.syntax import TRUE, Expression
from btopt.methods.allow_lists import TOO_LONG
from btopt.methods.candidate import Candidate
from btopt.methods.contract import Task
from btopt.methods.finishing import Finisher
from btopt.methods.order import OrderConstraints, interruptible, order_constraints, written_order
from btopt.methods.problem import Problem
from btopt.tree.branches import guard_parts, is_within
from btopt.tree.nodes import Kind, Position


def paper(task: Task) -> list[Candidate]:
    """The method `paper`: each branch under the list of its best states, in order of their best Q."""
    return task.search_model(_search)


def _search(problem: Problem) -> list[Candidate]:
    gated = problem.process.gated
    ranking = _Ranking(problem)
    try:
        tests = _guards(problem, ranking)
    except FormulaTooLongError:
        return [Candidate(problem.tree.root, remark=f"{TOO_LONG} Lower --share, or use another method.")]
    guarded = frozenset(gate.owner for gate, test in tests.items() if test != TRUE)
    finisher = Finisher(problem, shields_may_cost=True)
    root = finisher.finished(
        finisher.with_needs(interruptible(gated, gated.filled(tests), ranking.order, guarded))
    )
    if root is None or problem.guesses(root):
        root = problem.tree.root
    values = {child: ranking.value(child) for children in ranking.order.values() for child in children}
    return [Candidate(root, branch_values={at: value for at, value in values.items() if value > -math.inf})]


def _guards(problem: Problem, ranking: "_Ranking") -> dict[Gate, Expression]:
    """Each branch's list as a guard."""
    gated, world = problem.process.gated, problem.process.world
    tests: dict[Gate, Expression] = {}
    budget = FormulaBudget()
    for children in ranking.order.values():
        arriving = world.possible.copy()
        unlisted = ~np.any([ranking.allowed(child) for child in children], axis=0)
        unsure = unlisted & ranking.unproven(children[-1])  # These stay with the input's choice.
        for child in filter(gated.by_owner.__contains__, children):
            allowed = ranking.allowed(child) | (unsure & ranking.written(child))
            gate = gated.by_owner[child]
            tests[gate] = TRUE  # The last branch catches the states that are on no list.
            if child != children[-1]:
                unreadable = problem.process.unreadable(gate)
                tests[gate] = short_formula(
                    world.states, arriving & allowed, arriving & ~allowed, unreadable, budget
                )
            arriving &= ~allowed
    return tests


class _Ranking:
    """Each branch's list and value, and the order in which values fall downwards and to the right."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.constraints = order_constraints(problem.process.gated, long_branches_move=False)
        self.order = written_order(self.constraints)
        self.lists: dict[Position, tuple[Mask, float]] = {}
        for at in reversed(self.constraints):  # Inner selectors first: a value moves up, as in a heap.
            lifted = {child: top for child in self.order[at] if (top := self.lift(child, at))}
            children = [c for child in self.order[at] for c in (lifted.get(child), child) if c]
            selector = self.constraints[at]._replace(children=tuple(children))
            self.order[at] = selector.sorted(lambda child: -self.value(child))

    def nested(self, branch: Position) -> Position | None:
        """The selector that is all of the branch's body, if there is one."""
        node = self.problem.tree.root.at(branch)
        conditions = {part.position for part in guard_parts(node)}
        inside: Position = ()
        while node.at(inside).kind in (Kind.SEQUENCE, Kind.SUBTREE):
            children = ((*inside, index) for index in range(len(node.at(inside).children)))
            if len(body := [child for child in children if child not in conditions]) != 1:
                return None
            inside = body[0]
        return branch + inside if branch + inside in self.order else None

    def lift(self, branch: Position, parent: Position) -> Position | None:
        """Take the branch that outranks the others out of a nested selector, if no kept guard covers it."""
        root = self.problem.tree.root
        inner = self.nested(branch)
        gate = self.problem.process.gated.by_owner.get(branch)
        if inner is None or gate is None or len(self.order[inner]) < 2:
            return None
        top, second, *_ = self.order[inner]
        covered = len(list(guard_parts(root.at(branch)))) > len(gate.parts)
        alike = root.at(inner).memory == root.at(parent).memory
        movable = _moves(self.constraints[parent], branch) and _moves(self.constraints[top[:-1]], top)
        if covered or not (alike and movable) or self.value(top) <= self.value(second):
            return None
        self.order[inner] = self.order[inner][1:]
        return top

    def allowed(self, branch: Position) -> Mask:
        if inner := self.nested(branch):
            return np.asarray(np.any([self.allowed(child) for child in self.order[inner]], axis=0))
        return self.own_list(branch)[0]

    def value(self, branch: Position) -> float:
        inner = self.nested(branch)
        return max(map(self.value, self.order[inner])) if inner else self.own_list(branch)[1]

    def own_list(self, branch: Position) -> tuple[Mask, float]:
        if branch not in self.lists:
            q = self.q(branch)
            positive = np.flatnonzero(q > 0)
            top = positive[np.argsort(-q[positive], kind="stable")]
            top = top[: math.ceil(self.problem.options.share * len(top))]
            self.lists[branch] = self.among(top), float(q[top].max(initial=-math.inf))
        return self.lists[branch]

    def q(self, branch: Position) -> Floats:
        """The Q of entering the branch in each state, where there is evidence for it."""
        pairs, states = self.entries(branch)
        q = np.full(len(self.problem.process.world.states), -math.inf)
        proven = self.problem.table.known[pairs] & np.isfinite(self.problem.regret[pairs])
        np.maximum.at(q, states[proven], self.problem.table.q[pairs[proven]])
        return q

    def unproven(self, branch: Position) -> Mask:
        pairs, states = self.entries(branch)
        return self.among(states[np.isinf(self.problem.regret[pairs])])

    def written(self, branch: Position) -> Mask:
        """Where the input enters the branch."""
        process = self.problem.process
        pairs, states = self.entries(branch)
        is_inside = np.array([*(is_within(choice.leaf, branch) for choice in process.choices), False])
        return self.among(states[np.isin(pairs, process.written) & is_inside[process.choice[pairs]]])

    def entries(self, branch: Position) -> tuple[Indices, Indices]:
        """The pairs that enter the branch, and their states."""
        pairs = self.problem.entries(branch)
        return pairs, self.problem.process.states_of(pairs)

    def among(self, states: Indices) -> Mask:
        return np.bincount(states, minlength=len(self.problem.process.world.states)) > 0


def _moves(constraints: OrderConstraints, child: Position) -> bool:
    return child not in constraints.pinned | constraints.uninterruptible
