"""The best small tree over the same actions, free to nest and repeat branches."""

from btopt.methods.candidate import Candidate
from btopt.methods.contract import Task
from btopt.methods.problem import Problem

_WORK, _MOVES_PER_PAIR, _MOST_MOVES = 6e6, 3, 1000
"""The search's `SearchBudget`."""


def rebuild(task: Task) -> list[Candidate]:
    """The method `rebuild`. It promises nothing for single states."""
    return task.search_model(_search, writes_any_guard=True)


def _search(problem: Problem) -> list[Candidate]:
    from btopt.methods.anneal.smallest import smallest_trees  # It loads numba.

    moves = min(_MOVES_PER_PAIR * len(problem.process.mdp.rewards), _MOST_MOVES)
    return smallest_trees(problem, rebuilds=True, protects=False, work=_WORK, moves=moves)
