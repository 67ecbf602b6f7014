"""What a pair is worth according to the model, which is either the true table or counts of what happened."""

from math import isnan, sqrt
from typing import Any

from btopt.learn.compiled import part
from btopt.learn.memory import Memory, revalue

CURIOSITY = 0.02
"""The automatic κ, as a share of (1 − γ) times the largest reward."""


@part
def backup(memory: Memory, pair: Any) -> float:
    """r + γ Σ P V, with the benefit of the doubt."""
    run, ahead = memory.run[0], 0.0
    for index in range(pair.begin, pair.begin + pair.size):
        outcome = memory.outcomes[index]
        ahead += outcome.weight * memory.decisions[outcome.target].value
    q: float = (pair.reward + run.discount * ahead) / pair.total
    if pair.doubt > 0:
        q = min(q + pair.doubt * (run.ceiling - q) + pair.bonus, run.ceiling)
    return q


@part
def refresh(memory: Memory, decision: Any) -> int:
    """Update a decision's pairs from the model. Returns the work that it took."""
    run, work = memory.run[0], 0
    curiosity = CURIOSITY * (1 - run.discount) * run.largest_reward if isnan(run.curiosity) else run.curiosity
    for index in range(decision.first, decision.first + decision.choices):
        pair = memory.pairs[index]
        work += max(pair.size, 1)
        if pair.visits > 0:
            pair.q = backup(memory, pair)
        if curiosity > 0:  # Dyna-Q+, to which a pair never tried leads nowhere new and pays nothing.
            plain = pair.q if pair.visits > 0 else run.discount * decision.value
            pair.q = plain + curiosity * sqrt(run.steps - pair.last_tried)
    revalue(memory, decision)
    return work
