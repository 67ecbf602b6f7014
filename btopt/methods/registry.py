"""The methods, by name."""

from collections.abc import Callable

from btopt.errors import InputError
from btopt.methods.edits.beam import edits
from btopt.methods.guards import guards
from btopt.methods.paper import paper
from btopt.methods.problem import Problem, Proposal
from btopt.methods.rebuild import rebuild
from btopt.methods.reorder import reorder

METHODS: dict[str, Callable[[Problem], Proposal]] = {
    "guards": guards,
    "paper": paper,
    "reorder": reorder,
    "edits": edits,
    "rebuild": rebuild,
}


def propose(method: str, problem: Problem) -> Proposal:
    if method not in ("reorder", "edits") and not problem.takes_scripts:
        raise InputError(
            "format 3 has no scripts for guards. Move it to format 4, or use --method reorder or edits.",
            problem.tree.root.location,
        )
    return METHODS[method](problem)
