"""The compiled loop that plays episodes in a known table, with the true probabilities as its model."""

import numpy as np
from scipy.sparse import csr_array

from btopt.decisions.mdp import Mdp
from btopt.domain.arrays import Floats, Indices
from btopt.learn.compiled import inline_kernel, kernel
from btopt.learn.kernels.choice import choose
from btopt.learn.kernels.state import (
    BACKWARD,
    END,
    PRIORITY,
    DecisionStatistics,
    LearnerState,
    OutcomeRecord,
    PairStatistics,
    empty_state,
    records,
    uniform,
)
from btopt.learn.kernels.update import count_step, end_episode, update
from btopt.learn.settings import Settings

EFFORT, LARGE_EFFORT, LARGE = 16, 4, 100_000
"""The outcomes that planning reads for each step, by default. Past LARGE decisions, each read misses the
processor's cache, so more is left to the final sweeps, which read in order."""
EXPLORING_STEPS, EPISODE_STEPS = 30, 1000
"""Where an episode is cut off by default, with and without exploring starts."""


def state_of(mdp: Mdp, settings: Settings, seed: int, q: Floats, visits: Indices) -> LearnerState:
    """The state of a learner whose model is the process itself."""
    moves = mdp.transitions
    pairs = records(PairStatistics, len(q))
    pairs["q"] = q
    pairs["visits"] = visits
    pairs["reward"] = mdp.rewards
    pairs["total"] = 1
    pairs["owner"] = mdp.owners
    pairs["begin"], pairs["size"] = moves.indptr[:-1], np.diff(moves.indptr)
    outcomes = records(OutcomeRecord, moves.nnz)
    outcomes["weight"], outcomes["target"] = moves.data, moves.indices

    successors = (np.ones(moves.nnz, bool), moves.indices, moves.indptr[mdp.first])
    links = csr_array(successors, (len(mdp), len(mdp))).tocsc()
    links.sum_duplicates()
    decisions = records(DecisionStatistics, len(mdp))
    decisions["value"] = decisions["announced"] = mdp.best(q)
    decisions["first"], decisions["choices"] = mdp.first[:-1], np.diff(mdp.first)
    decisions["begin"], decisions["size"] = links.indptr[:-1], np.diff(links.indptr)

    state = empty_state(settings, mdp.discount, EFFORT if len(mdp) < LARGE else LARGE_EFFORT, seed)
    run = state.counters
    run.episode_steps = settings.episode_steps or (EXPLORING_STEPS if run.exploring_starts else EPISODE_STEPS)
    run.decisions, run.pairs = len(decisions), len(pairs)
    run.untried = int(np.count_nonzero(visits == 0))
    return state._replace(
        decisions=decisions, pairs=pairs, outcomes=outcomes, links=links.indices.astype(np.uint32)
    )


@kernel
def simulate(state: LearnerState, starts: Floats, steps: int, lengths: Indices) -> int:
    """Take up to so many steps, and as many episodes as `lengths` holds. Returns the episodes that ended.

    `starts` is the running sum of the start's chances. Stops early once planning has nothing left to do.
    """
    run = state.run[0]
    ended = 0
    for _ in range(steps):
        if ended == len(lengths) or (run.planning in (BACKWARD, PRIORITY) and run.untried + run.queued == 0):
            break
        if run.at == END and not run.exploring_starts:
            run.at = _start(starts, uniform(run))
        taken = _exploring_start(state) if run.at == END else choose(state, run.at)
        pair = state.pairs[taken]
        run.at, chance = _sample(state, taken)
        count_step(state, pair, pair.reward, 1)
        update(state, taken, pair.reward, run.at, run.discount, chance)
        if run.at == END or run.length >= run.episode_steps or _should_restart(state):
            lengths[ended] = run.length
            run.at = END
            ended += 1
            end_episode(run)
    return ended


@inline_kernel
def _start(starts: Floats, draw: float) -> int:
    low, high = 0, len(starts) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if starts[middle] > draw * starts[-1] else (middle + 1, high)
    return low


@inline_kernel
def _exploring_start(state: LearnerState) -> int:
    """Each pair in turn, but the untried ones first."""
    run = state.run[0]
    while True:
        pair = run.cursor
        run.cursor = pair + 1 if pair + 1 < run.pairs else 0
        if run.untried == 0 or state.pairs[pair].visits == 0:
            return pair


@inline_kernel
def _should_restart(state: LearnerState) -> bool:
    """Whether going on would repeat a pair, while an exploring start could try a new one."""
    run = state.run[0]
    if run.untried == 0 or not run.exploring_starts:
        return False
    decision = state.decisions[run.at]
    untried = 0
    for index in range(decision.first, decision.first + decision.choices):
        untried += state.pairs[index].visits == 0
    return untried == 0 or run.optimism == 0


@inline_kernel
def _sample(state: LearnerState, taken: int) -> tuple[int, float]:
    """Where a pair leads this time, and the chance of that."""
    pair = state.pairs[taken]
    draw = uniform(state.run[0])
    for index in range(pair.begin, pair.begin + pair.size):
        outcome = state.outcomes[index]
        draw -= outcome.weight
        if draw < 0:
            return int(outcome.target), outcome.weight
    return END, 0.0
