"""The default method: the same branches, under the shortest guards and in the order that needs them."""

from btopt.methods.candidate import Candidate
from btopt.methods.contract import Task
from btopt.methods.problem import Problem

_WORK, _MOVES = 2.5e6, 30
"""The search's `SearchBudget`."""


def guards(task: Task) -> list[Candidate]:
    """The method `guards`. Without a budget of tests, no possible state loses more than the allowance."""
    return task.search_model(_search, writes_any_guard=True)


def _search(problem: Problem) -> list[Candidate]:
    has_budget = problem.options.max_tests is not None
    if problem.best - problem.before.value <= problem.noise and not has_budget:
        return [Candidate(problem.tree.root, protects_every_state=True)]
    from btopt.methods.anneal.smallest import smallest_trees  # It loads numba.

    return smallest_trees(problem, rebuilds=False, protects=not has_budget, work=_WORK, moves=_MOVES)
