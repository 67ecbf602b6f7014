"""The default method: the same branches, under the shortest guards and in the order that needs them."""

from btopt.methods.candidate import Candidate
from btopt.methods.contract import Task
from btopt.methods.problem import Problem


def guards(task: Task) -> list[Candidate]:
    """The method `guards`."""
    return task.search_model(_search, writes_any_guard=True)


def _search(problem: Problem) -> list[Candidate]:
    from btopt.methods.full_rewrite import full_rewrite, shortest_guards  # It loads numba.

    is_full = not problem.options.tolerance and problem.options.max_tests is None
    return full_rewrite(problem) if is_full else shortest_guards(problem)
