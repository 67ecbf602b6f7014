"""The rewrite of the DP-SAMQ paper: each action keeps the top share of its own states.

It ranks states within an action and never compares actions within a state, so it loses much of what
was learned. It is here to be compared with.
"""

from __future__ import annotations

import math

import numpy as np

from btopt.decisions.gates import Gate
from btopt.decisions.mdp import Floats, Indices, Mask
from btopt.expressions.syntax import TRUE, Expression
from btopt.methods.formulas import short_formula
from btopt.methods.needs import with_needs
from btopt.methods.order import Freedom, freedoms, interruptible
from btopt.methods.problem import Problem, Proposal
from btopt.tree.branches import guard_parts
from btopt.tree.nodes import Kind, Position


def paper(problem: Problem) -> Proposal:
    gated, world = problem.process.gated, problem.process.world
    ranking = _Ranking(problem)
    tests: dict[Gate, Expression] = {}
    for children in ranking.order.values():
        arriving = world.possible.copy()
        unlisted = ~np.any([ranking.allowed(child) for child in children], axis=0)
        unsure = unlisted & ranking.unproven(children[-1])  # These stay with the input's choice.
        for child in filter(ranking.gates.__contains__, children):
            allowed = ranking.allowed(child) | (unsure & ranking.written(child))
            last = child == children[-1]  # It catches the states that are on no list.
            tests[ranking.gates[child]] = (
                TRUE if last else short_formula(world.states, arriving & allowed, arriving & ~allowed)
            )
            arriving &= ~allowed
    guarded = frozenset(gate.owner for gate, test in tests.items() if test != TRUE)
    root = with_needs(problem, interruptible(gated, gated.filled(tests), ranking.order, guarded))
    root = problem.tree.root if problem.guesses(root) else root
    values = {child: ranking.value(child) for children in ranking.order.values() for child in children}
    return Proposal(root, values={child: value for child, value in values.items() if value > -math.inf})


class _Ranking:
    """Each branch's list and value, and the order in which values fall downwards and to the right."""

    def __init__(self, problem: Problem) -> None:
        self.problem, gated = problem, problem.process.gated
        self.free = freedoms(gated, gated.blanks(), long_branches_move=False)
        self.gates = {gate.owner: gate for gate in reversed(gated.gates)}
        self.order = {at: freedom.children for at, freedom in self.free.items()}
        self.lists: dict[Position, tuple[Mask, float]] = {}
        for at in reversed(self.free):  # Inner selectors first: a value moves up, as in a heap.
            lifted = {child: top for child in self.order[at] if (top := self.lift(child, at))}
            children = [c for child in self.order[at] for c in (lifted.get(child), child) if c]
            self.order[at] = self.free[at]._replace(children=tuple(children)).sorted(lambda c: -self.value(c))

    def nested(self, branch: Position) -> Position | None:
        """The selector that is all of the branch's body, if there is one."""
        node = self.problem.tree.root.at(branch)
        conditions = {part.position for part in guard_parts(node)}
        inside: Position = ()
        while node.at(inside).kind in (Kind.SEQUENCE, Kind.SUBTREE):
            body = [
                (*inside, i) for i in range(len(node.at(inside).children)) if (*inside, i) not in conditions
            ]
            if len(body) != 1:
                return None
            inside = body[0]
        return branch + inside if branch + inside in self.order else None

    def lift(self, branch: Position, parent: Position) -> Position | None:
        """Take the branch that outranks the others out of a nested selector, if no kept guard covers it."""
        root, inner = self.problem.tree.root, self.nested(branch)
        if inner is None or branch not in self.gates or len(self.order[inner]) < 2:
            return None
        top, second, *_ = self.order[inner]
        covered = len(list(guard_parts(root.at(branch)))) > len(self.gates[branch].parts)
        alike = root.at(inner).memory == root.at(parent).memory
        movable = _moves(self.free[parent], branch) and _moves(self.free[top[:-1]], top)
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
        q, known = np.full(len(self.problem.process.world.states), -math.inf), self.problem.table.known[pairs]
        proven = known & np.isfinite(self.problem.regret[pairs])
        np.maximum.at(q, states[proven], self.problem.table.q[pairs[proven]])
        return q

    def unproven(self, branch: Position) -> Mask:
        pairs, states = self.entries(branch)
        return self.among(states[np.isinf(self.problem.regret[pairs])])

    def written(self, branch: Position) -> Mask:
        """Where the input enters the branch."""
        pairs, states = self.entries(branch)
        return self.among(states[np.isin(pairs, self.problem.process.written)])

    def entries(self, branch: Position) -> tuple[Indices, Indices]:
        """The pairs that enter the branch, and their states."""
        process, pairs = self.problem.process, self.problem.entries.get(branch, np.zeros(0, np.int64))
        return pairs, process.state[process.mdp.owners[pairs]]

    def among(self, states: Indices) -> Mask:
        return np.bincount(states, minlength=len(self.problem.process.world.states)) > 0


def _moves(freedom: Freedom, child: Position) -> bool:
    return child not in freedom.fixed | freedom.held
