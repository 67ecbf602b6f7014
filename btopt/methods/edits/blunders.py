"""The choices that no gain elsewhere can excuse, since they are much worse than the input's in that state."""

import numpy as np

from btopt.decisions.process import STUCK
from btopt.domain.arrays import Floats, Mask
from btopt.methods.edits.outcomes import Router
from btopt.methods.problem import Problem
from btopt.tree.branches import branches, guard_parts

BLUNDER = 0.2
"""A choice is a blunder if it loses this share of the range of the returns against the input's."""
SLIP, LEEWAY = 0.01, 3
"""Against a guarded branch that is nearly always right, the limit falls to LEEWAY times its own worst loss,
but not below the share SLIP. So a rare emergency is safe even where little is at stake."""
_FEWEST_TRIES = 5
"""A learned model tells two choices apart only if each was tried so often."""
_SCATTER = 0.4
"""There a loss must also stand out from the noise, as if tries scattered by this share of the range."""


def range_of_returns(problem: Problem) -> float:
    """From the worst state to the best, when each is played well. The end of an episode is one of them."""
    acts = problem.process.choice[problem.process.written] != STUCK
    return float(np.ptp(np.append(problem.target[1][acts], 0))) + problem.noise


def is_known(problem: Problem, is_exact: bool) -> Mask:
    """Whether each pair's Q is sure enough to tell a blunder by."""
    known: Mask = problem.table.known & (is_exact | (problem.table.visits >= _FEWEST_TRIES))
    return known


def blunders(problem: Problem, regret: Floats, router: Router, is_exact: bool) -> Mask:
    """Whether each pair is a blunder."""
    process, leaves = problem.process, router.written.leaves
    guarded = {position for position, branch in branches(problem.tree.root) if any(guard_parts(branch))}
    is_guarded = [any(leaf[:depth] in guarded for depth in range(len(leaf) + 1)) for leaf in router.leaves]
    written = process.written
    known = is_known(problem, is_exact)
    span = range_of_returns(problem)
    worst = np.where([*is_guarded, False], 0, np.inf)  # The last is for NO_LEAF.
    np.maximum.at(worst, leaves, np.where(known[written], regret[written], 0))
    limits = np.clip(LEEWAY * worst, SLIP * span, BLUNDER * span)
    most = np.where(known[written], regret[written] + limits[leaves], np.inf)
    rarity = np.zeros(len(regret)) if is_exact else 1 / np.maximum(problem.table.visits, 1)
    doubt = _SCATTER * span * np.sqrt(rarity + rarity[written][process.mdp.owners])
    found: Mask = known & (regret - doubt > most[process.mdp.owners])
    return found
