"""The choice rules: ε-greedy, and Metropolis with its cooling."""

from math import exp, inf, isnan

from btopt.learn.compiled import inline_kernel
from btopt.learn.kernels.state import LearnerState, SettingsAndCounters, signed, uniform

MOST_LOSS = 20
"""A choice that loses more than so many temperatures is never taken."""


@inline_kernel
def choose(state: LearnerState, at: int) -> int:
    """The pair to take.

    An optimist first tries any pair that has had no more than half the square root of an even share of
    the tries, so that early bad luck hides none for ever.
    """
    run, decision = state.run[0], state.decisions[at]
    first, choices = signed(decision.first), signed(decision.choices)
    due = decision.visits / 4 if run.optimism > 0 else -1.0
    greedy = ties = 0
    best = decision.value
    for index in range(first, first + choices):
        pair = state.pairs[index]
        neglected = pair.visits * pair.visits * choices <= due
        if neglected and best < inf:
            ties = 0
            best = inf
        if neglected or pair.q >= best:
            ties += 1
            if ties == 1 or uniform(run) * ties < 1:
                greedy = index
    if best > decision.value:
        return greedy
    if not run.metropolis:
        return int(first + uniform(run) * choices) if uniform(run) < run.epsilon else greedy
    drawn = int(first + uniform(run) * choices)
    loss = best - state.pairs[drawn].q
    if loss < MOST_LOSS * run.temperature and uniform(run) < exp(-loss / run.temperature):
        return drawn
    return greedy


@inline_kernel
def cool(run: SettingsAndCounters) -> None:
    """Set T = T₀ · a^(N^(1/M)). Unless it is given, T₀ is the return of steps of the mean size."""
    first = run.first_temperature
    if isnan(first):
        first = run.earned / max(run.steps, 1) / (1 - run.discount)
    run.temperature = first * run.cooling ** (run.episodes**run.cooling_power)
