"""Choosing one of a method's candidates, since a model may mislead where real play does not.

Candidates race by successive halving, and the winner then races its own neighbours.
"""

import math

from btopt.methods.candidate import Candidate
from btopt.methods.contract import Task
from btopt.tree.branches import identity
from btopt.tree.nodes import tests_in

MOST_IN_RACE = 24
NEIGHBOUR_RACES, NEIGHBOUR_EFFORT = 3, 0.4
"""The most races among neighbours, and the effort of each against that of the first race."""
GLANCE_EFFORT, REFUTING_EFFORT = 0.005, 0.1
"""A trusted candidate's rivals get a glance, and those that seem better get a closer look."""
SEEMS_BETTER, IS_BETTER = 2, 3
"""In standard errors."""
_TIE = 1e-12


def select(candidates: list[Candidate], task: Task) -> Candidate:
    """The candidate to verify. It is the input itself if the evaluator could play none."""
    if task.model and task.model.is_exact:
        return candidates[0]
    best = _best(candidates, task)
    [gain] = task.evaluator.gains(task.tree.root, [best.root], effort=0)
    return best if gain.value > -math.inf else Candidate(task.tree.root, curve=best.curve)


def _best(candidates: list[Candidate], task: Task) -> Candidate:
    if task.model and task.model.is_trusted:
        return _first_unless_refuted(candidates, task)
    best = _race(candidates, task, effort=1)
    for _ in range(NEIGHBOUR_RACES):
        winner = _race([best, *best.neighbours()], task, NEIGHBOUR_EFFORT)
        if winner is best:
            break
        best = winner
    return best


def _first_unless_refuted(candidates: list[Candidate], task: Task) -> Candidate:
    """Episodes resolve far less than a good table does, so they must be sure to overrule it."""
    first, *rivals = candidates
    for effort, errors in ((GLANCE_EFFORT, SEEMS_BETTER), (REFUTING_EFFORT, IS_BETTER)):
        leads = task.evaluator.gains(first.root, [rival.root for rival in rivals], effort) if rivals else []
        rivals = [
            r for r, lead in zip(rivals, leads, strict=True) if lead.value > errors * lead.standard_error
        ]
    return _race(rivals, task, effort=REFUTING_EFFORT) if rivals else first


def _race(candidates: list[Candidate], task: Task, effort: float) -> Candidate:
    """On a coarse model a large tree fits the noise, so there each test costs a share of the best gain."""
    field = _distinct(candidates)[:MOST_IN_RACE]
    rounds = math.ceil(math.log2(len(field)))
    price = task.options.tolerance if task.model and task.model.is_coarse else 0
    spent = 0.0
    while len(field) > 1:
        spent += effort / rounds / len(field)
        gains = [gain.value for gain in task.evaluator.gains(task.tree.root, [c.root for c in field], spent)]
        per_test = price * max(*gains, 0) + _TIE
        merits = {c: gain - per_test * tests_in(c.root) for c, gain in zip(field, gains, strict=True)}
        field = sorted(field, key=lambda candidate: -merits[candidate])[: (len(field) + 1) // 2]
    return field[0]


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """The first candidate for each tree."""
    found: dict[object, Candidate] = {}
    for candidate in candidates:
        found.setdefault(identity(candidate.root), candidate)
    return list(found.values())
