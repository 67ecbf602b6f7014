"""Updates from the model between steps: backward, by priority, or at random.

The first two keep a queue of the decisions whose successors have changed in value. Backward updates
serve it in order of arrival, so a change spreads back from where it happened; prioritized sweeping
serves first the decision that may be most wrong. Dyna needs no queue.

The model is either the true table or the counts of what happened.
"""

from math import isnan, sqrt

from btopt.learn.compiled import inline_kernel
from btopt.learn.kernels.state import (
    BACKWARD,
    PRIORITY,
    RANDOM,
    DecisionStatistics,
    LearnerState,
    PairStatistics,
    revalue,
    signed,
    uniform,
    unsigned,
)

CURIOSITY = 0.02
"""The automatic κ, as a share of (1 − γ) times the largest reward."""


@inline_kernel
def backup(state: LearnerState, pair: PairStatistics) -> float:
    """A pair's Q by the model: r + γ Σ P V, plus an optimist's credits."""
    run = state.run[0]
    ahead = 0.0
    for index in range(pair.begin, pair.begin + pair.size):
        outcome = state.outcomes[index]
        ahead += outcome.weight * state.decisions[outcome.target].value
    q = (pair.reward + run.discount * ahead) / pair.total
    if pair.doubt > 0:
        q = min(q + pair.doubt * (run.ceiling - q) + pair.bonus, run.ceiling)
    return q


@inline_kernel
def refresh(state: LearnerState, decision: DecisionStatistics) -> int:
    """Update a decision's pairs from the model. Returns the work that it took."""
    run = state.run[0]
    work = 0
    curiosity = CURIOSITY * (1 - run.discount) * run.largest_reward if isnan(run.curiosity) else run.curiosity
    for index in range(decision.first, decision.first + decision.choices):
        pair = state.pairs[index]
        work += max(pair.size, 1)
        if pair.visits > 0:
            pair.q = backup(state, pair)
        if curiosity > 0:  # Dyna-Q+, to which a pair never tried leads nowhere new and pays nothing.
            plain = pair.q if pair.visits > 0 else run.discount * decision.value
            pair.q = plain + curiosity * sqrt(run.steps - pair.last_tried)
    revalue(state, decision)
    return work


@inline_kernel
def plan(state: LearnerState) -> None:
    """Spend one step's effort. Work past it is a debt that later steps pay."""
    run = state.run[0]
    run.credit = min(run.credit, 0) + run.effort
    while run.credit > 0 and (run.queued > 0 or run.planning == RANDOM):
        decision = state.decisions[_next(state)]
        run.credit -= refresh(state, decision)
        change = abs(decision.value - decision.announced)
        if change > run.threshold and run.planning != RANDOM:
            decision.announced = decision.value
            for link in range(decision.begin, decision.begin + decision.size):
                enqueue(state, state.links[link], change)


@inline_kernel
def enqueue(state: LearnerState, at: int, error: float) -> None:
    """Note that a decision's Q may be wrong by up to `error` more."""
    run, decision = state.run[0], state.decisions[at]
    if run.planning == PRIORITY:
        if decision.place == 0:
            run.queued += 1
            decision.place = run.queued
            decision.priority = 0
        decision.priority += error
        _rise(state, at, signed(decision.place))
    elif run.planning == BACKWARD and decision.place == 0:  # A list, in which `slot` is the next in line.
        if run.queued == 0:
            run.head = at
        else:
            state.decisions[run.tail].slot = at
        run.tail = at
        decision.place = 1
        run.queued += 1


@inline_kernel
def _next(state: LearnerState) -> int:
    run, decisions = state.run[0], state.decisions
    if run.planning == RANDOM:
        return unsigned(uniform(run) * run.decisions)
    run.queued -= 1
    if run.planning == BACKWARD:
        at = unsigned(run.head)
        run.head = decisions[at].slot
    else:  # The gap at the heap's top sinks to the bottom, where the last entry fills it and rises.
        at = decisions[0].slot
        place = signed(1)
        while 2 * place <= run.queued:
            child = 2 * place
            left, right = decisions[child - 1].slot, decisions[min(child, run.queued - 1)].slot
            child += decisions[right].priority > decisions[left].priority
            _put(state, decisions[child - 1].slot, place)
            place = child
        _rise(state, decisions[run.queued].slot, place)
    decisions[at].place = 0
    return at


@inline_kernel
def _rise(state: LearnerState, at: int, place: int) -> None:
    """Put a decision in the heap at `place`, or above it. Place i is the `slot` of decision i − 1."""
    decisions = state.decisions
    while place > 1:
        above = decisions[place // 2 - 1].slot
        if decisions[above].priority >= decisions[at].priority:
            break
        _put(state, above, place)
        place //= 2
    _put(state, at, place)


@inline_kernel
def _put(state: LearnerState, at: int, place: int) -> None:
    state.decisions[place - 1].slot = at
    state.decisions[at].place = place
