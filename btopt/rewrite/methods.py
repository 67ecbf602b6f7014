"""The methods, by name."""

from collections.abc import Callable

from btopt.errors import InputError
from btopt.rewrite.guards import guards
from btopt.rewrite.paper import paper
from btopt.rewrite.problem import Problem, Proposal
from btopt.rewrite.reorder import reorder

METHODS: dict[str, Callable[[Problem], Proposal]] = {"guards": guards, "paper": paper, "reorder": reorder}


def propose(method: str, problem: Problem) -> Proposal:
    if method != "reorder" and not problem.takes_scripts:
        raise InputError(
            "format 3 has no scripts for guards. Move the file to format 4, or use --method reorder.",
            problem.tree.root.location,
        )
    return METHODS[method](problem)
