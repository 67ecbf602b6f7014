"""The count model, and the compiled calls of a learner that is stepped from outside.

A pair's outcomes, and a decision's predecessors, each lie together in one shared array. A span whose size
is a power of two is full, and moves to the array's end, with twice the room, when it next grows.
"""

from math import log, sqrt
from typing import Any

from btopt.learn.compiled import inline_kernel, kernel
from btopt.learn.kernels import choice, update
from btopt.learn.kernels.planning import enqueue, refresh
from btopt.learn.kernels.state import (
    END,
    DecisionStatistics,
    LearnerState,
    PairStatistics,
    Records,
    SettingsAndCounters,
    signed,
    unsigned,
)


@kernel
def add_decision(state: LearnerState, choices: int, initial_q: float) -> None:
    """Put one more decision and its pairs to use. An optimist starts them at its ceiling."""
    run = state.run[0]
    decision = state.decisions[run.decisions]
    decision.first = run.pairs
    decision.choices = choices
    decision.value = decision.announced = run.ceiling if run.optimism else initial_q
    for index in range(run.pairs, run.pairs + choices):
        state.pairs[index].owner = run.decisions
        state.pairs[index].q = decision.value
    run.decisions += 1
    run.pairs += choices
    run.untried += choices


@kernel
def choose(state: LearnerState, at: int) -> int:
    """The pair to take in a decision."""
    return choice.choose(state, at)


@kernel
def observe(state: LearnerState, taken: int, reward: float, after: int, duration: int) -> int:
    """Count one try and learn from it. Returns the room that is left for outcomes and links."""
    run, pair = state.run[0], state.pairs[taken]
    update.count_step(state, pair, reward, duration)
    share = max(run.steps, 1) ** run.recency
    discount = min(run.discount ** float(duration), 1 - 1e-9)  # Even a loop of no steps has a value.
    pair.total += share
    pair.reward += share * reward
    pair.squares += share * reward**2
    chance = 0.0
    if after != END:
        outcome = state.outcomes[_outcome(state, pair, after)]
        outcome.weight += share * discount / run.discount
        outcome.squares += share * discount**2
        outcome.paid += share * reward * discount
        chance = outcome.weight / pair.total
    _set_optimism(state, pair)
    update.update(state, taken, reward, after, discount, chance)
    return min(len(state.outcomes) - run.outcomes, len(state.links) - run.links)


@kernel
def end_episode(run: Records[SettingsAndCounters]) -> None:
    """Close the episode."""
    update.end_episode(run[0])


@kernel
def reconsider(state: LearnerState) -> None:
    """Have planning go over every decision, after the ceiling and the noise have changed."""
    run = state.run[0]
    for index in range(run.pairs):
        if state.pairs[index].visits > 0:
            _set_optimism(state, state.pairs[index])
    for at in range(run.decisions):
        refresh(state, state.decisions[at])
        enqueue(state, unsigned(at), 0.0)


@inline_kernel
def _set_optimism(state: LearnerState, pair: PairStatistics) -> None:
    """Set an optimist's credits: an imagined try that paid the ceiling, and a bonus in standard errors.

    The bonus grows as the pair's share of its decision's tries falls, so that bad luck starves no pair.
    """
    optimism = state.run[0].optimism
    lag = state.decisions[pair.owner].visits / pair.visits
    pair.doubt = optimism / (optimism + pair.visits)
    pair.bonus = optimism * pair.noise * sqrt(log(1 + lag * lag) / (2 * pair.visits))


@inline_kernel
def _outcome(state: LearnerState, pair: PairStatistics, after: int) -> int:
    """The index of the pair's outcome that leads to `after`, which is added if it is new."""
    run, target = state.run[0], state.decisions[after]
    for index in range(pair.begin, pair.begin + pair.size):
        if state.outcomes[index].target == after:
            return signed(index)
    linked = False
    for index in range(target.begin, target.begin + target.size):
        linked |= state.links[index] == pair.owner
    if not linked:
        run.links = _extend(state.links, run.links, target)
        state.links[target.begin + target.size - 1] = pair.owner
    run.outcomes = _extend(state.outcomes, run.outcomes, pair)
    last = signed(pair.begin + pair.size - 1)
    state.outcomes[last].target = after
    return last


@inline_kernel
def _extend(entries: Any, used: int, span: DecisionStatistics | PairStatistics) -> int:
    """Lengthen a span by one blank entry. Returns how many of `entries` are then used."""
    size = signed(span.size)
    span.size += 1
    if size & (size - 1):
        return used
    for index in range(size):
        entries[used + index] = entries[span.begin + index]
    span.begin = used
    return used + max(2 * size, 1)
