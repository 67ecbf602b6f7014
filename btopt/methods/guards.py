"""The default method, `guards`, and `edits`, which is the same search held to a few edits."""

import math
from functools import partial

from btopt.methods.candidate import Candidate
from btopt.methods.contract import Task
from btopt.methods.problem import Problem

FEW_EDITS = 3


def guards(task: Task) -> list[Candidate]:
    """The edits that pay their price. If they cost nothing and have no limit, the full rewrite."""
    options = task.options
    if task.takes_scripts and not options.tolerance and options.max_tests is options.max_edits is None:
        return task.search_model(_full_rewrite, writes_any_guard=True)
    return task.search_model(partial(_edited, task, math.inf))


def edits(task: Task) -> list[Candidate]:
    """The method `edits`."""
    return task.search_model(partial(_edited, task, FEW_EDITS))


def _full_rewrite(problem: Problem) -> list[Candidate]:
    from btopt.methods.full_rewrite import full_rewrite  # It loads numba, as the search for edits does.

    return full_rewrite(problem)


def _edited(task: Task, most_edits: float, problem: Problem) -> list[Candidate]:
    from btopt.methods.edits.candidates import edited

    return edited(task, problem, most_edits if task.options.max_edits is None else task.options.max_edits)
