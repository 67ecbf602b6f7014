"""The best order for the user's own conditions. Every order that is tried is evaluated exactly."""

import math
from collections.abc import Iterator
from itertools import combinations, permutations, product, takewhile

from btopt.methods.needs import with_needs
from btopt.methods.order import Freedom, Order, freedoms, interruptible, moves
from btopt.methods.problem import Problem, Proposal
from btopt.tree.nodes import Position


def reorder(problem: Problem) -> Proposal:
    """Try every order if the budget allows. Otherwise move one branch at a time, for as long as that pays."""
    gated = problem.process.gated
    free = freedoms(gated, problem.tree.root, long_branches_move=True)
    search = _Search(problem, {at: freedom.children for at, freedom in free.items()})
    if math.prod(math.factorial(len(freedom.children)) for freedom in free.values()) <= search.budget:
        for order in sorted(_all_orders(free), key=_inversions):
            search.consider(order)
    else:
        search.climb(free, search.best)
        search.climb(
            free, {at: f.sorted(lambda c: -problem.max_q.get(c, -math.inf)) for at, f in free.items()}
        )
    return Proposal(with_needs(problem, interruptible(gated, problem.tree.root, search.best)))


class _Search:
    def __init__(self, problem: Problem, start: Order) -> None:
        self.problem, self.best, self.best_value = problem, start, problem.before.value
        self.budget = min(max(50_000_000 // (problem.before.process.mdp.transitions.nnz + 1), 30), 5040)
        self.values: dict[tuple[tuple[Position, ...], ...], float] = {}

    def consider(self, order: Order) -> float:
        problem, key = self.problem, tuple(order.values())
        if key not in self.values:
            worth = problem.worth(root := interruptible(problem.process.gated, problem.tree.root, order))
            is_gain = worth.value > self.best_value
            is_unsound = worth.stuck_state is not None or (is_gain and problem.guesses(root))
            self.values[key] = -math.inf if is_unsound else worth.value
            problem.progress("Trying orders", len(self.values) / self.budget)
        if self.values[key] > self.best_value + problem.noise:
            self.best, self.best_value = order, self.values[key]
        return self.values[key]

    def climb(self, free: dict[Position, Freedom], order: Order) -> None:
        limit = len(self.values) + self.budget // 2
        while True:
            enough = self.consider(order) + self.problem.noise
            near = takewhile(lambda _: len(self.values) < limit, moves(free, order))
            if not (better := next((new for new, _, _ in near if self.consider(new) > enough), None)):
                return
            order = better


def _all_orders(free: dict[Position, Freedom]) -> Iterator[Order]:
    each = (filter(freedom.permits, permutations(freedom.children)) for freedom in free.values())
    return (dict(zip(free, children, strict=True)) for children in product(*each))


def _inversions(order: Order) -> int:
    return sum(above > below for children in order.values() for above, below in combinations(children, 2))
