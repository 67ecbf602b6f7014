"""The choice rules: ε-greedy, and Metropolis with its cooling."""

from math import exp, inf, isnan
from typing import Any

import numpy as np

from btopt.learn.compiled import part
from btopt.learn.memory import METROPOLIS, Memory, uniform


@part
def choose(memory: Memory, at: int) -> int:
    """The pair to take.

    An optimist first tries any pair that has had no more than half the square root of an even share of
    the tries, so that early bad luck hides none for ever.
    """
    run, decision = memory.run[0], memory.decisions[at]
    first, choices = np.int64(decision.first), np.int64(decision.choices)
    due = decision.visits / 4 if run.optimism > 0 else -1.0
    greedy, ties, best = 0, 0, decision.value
    for index in range(first, first + choices):
        pair = memory.pairs[index]
        neglected = pair.visits * pair.visits * choices <= due
        if neglected and best < inf:
            ties, best = 0, inf
        if neglected or pair.q >= best:
            ties += 1
            if ties == 1 or uniform(run) * ties < 1:
                greedy = index
    if best > decision.value:
        return greedy
    if run.choice != METROPOLIS:
        return int(first + uniform(run) * choices) if uniform(run) < run.epsilon else greedy
    drawn = int(first + uniform(run) * choices)
    loss = best - memory.pairs[drawn].q
    return drawn if loss < 20 * run.temperature and uniform(run) < exp(-loss / run.temperature) else greedy


@part
def cool(run: Any) -> None:
    """T = T₀ · a^(N^(1/M)). Unless it is given, T₀ is the return of steps of the mean size."""
    first = run.first_temperature
    if isnan(first):
        first = run.earned / max(run.steps, 1) / (1 - run.discount)
    run.temperature = first * run.cooling ** (run.episodes**run.cooling_power)
