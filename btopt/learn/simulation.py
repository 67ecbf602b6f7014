"""The compiled loop that plays episodes in a known table, with the true probabilities as its model."""

import numpy as np
from scipy.sparse import csr_array

from btopt.decisions.mdp import Floats, Indices, Mdp
from btopt.learn.choice import choose
from btopt.learn.compiled import kernel, part
from btopt.learn.memory import (
    BACKWARD,
    DECISION,
    END,
    OUTCOME,
    PAIR,
    PRIORITY,
    Memory,
    configure,
    new_run,
    uniform,
)
from btopt.learn.settings import Settings
from btopt.learn.update import count_step, end_episode, update

EFFORT, LARGE_EFFORT, LARGE = 16, 4, 100_000
"""The outcomes that planning reads for each step, by default. Past LARGE decisions, each read misses the
processor's cache, so more is left to the final sweeps, which read in order."""
EXPLORING_STEPS, EPISODE_STEPS = 30, 1000
"""Where an episode is cut off by default, with and without exploring starts."""


def memory_of(mdp: Mdp, settings: Settings, seed: int, q: Floats, visits: Indices) -> Memory:
    run, moves = new_run(seed), mdp.transitions
    trace = configure(run, settings, mdp.discount, EFFORT if len(mdp) < LARGE else LARGE_EFFORT)
    run["episode_steps"] = settings.episode_steps or (
        EXPLORING_STEPS if settings.exploring_starts else EPISODE_STEPS
    )
    run["decisions"], run["pairs"], run["untried"] = len(mdp), len(q), np.count_nonzero(visits == 0)

    pairs = np.zeros(len(q), PAIR)
    pairs["q"], pairs["visits"], pairs["reward"], pairs["total"] = q, visits, mdp.rewards, 1
    pairs["owner"], pairs["begin"], pairs["size"] = mdp.owners, moves.indptr[:-1], np.diff(moves.indptr)
    outcomes = np.empty(moves.nnz, OUTCOME)
    outcomes["weight"], outcomes["target"] = moves.data, moves.indices

    links = csr_array(
        (np.ones(moves.nnz, bool), moves.indices, moves.indptr[mdp.first]), (len(mdp),) * 2
    ).tocsc()
    links.sum_duplicates()
    decisions = np.zeros(len(mdp), DECISION)
    decisions["value"] = decisions["announced"] = mdp.best(q)
    decisions["first"], decisions["choices"] = mdp.first[:-1], np.diff(mdp.first)
    decisions["begin"], decisions["size"] = links.indptr[:-1], np.diff(links.indptr)
    return Memory(run, decisions, pairs, outcomes, links.indices.astype(np.uint32), trace)


@kernel
def simulate(memory: Memory, starts: Floats, steps: int, lengths: Indices) -> int:
    """Take up to so many steps, and as many episodes as `lengths` holds. Returns the episodes that ended.

    `starts` is the running sum of the start's chances. Stops early once planning has nothing left to do.
    """
    run, ended = memory.run[0], 0
    for _ in range(steps):
        if ended == len(lengths) or (run.planning in (BACKWARD, PRIORITY) and run.untried + run.queued == 0):
            break
        if run.at == END and not run.exploring_starts:
            run.at = _start(starts, uniform(run))
        taken = _exploring_start(memory) if run.at == END else choose(memory, run.at)
        pair = memory.pairs[taken]
        run.at, chance = _sample(memory, taken)
        count_step(memory, pair, pair.reward, 1)
        update(memory, taken, pair.reward, run.at, run.discount, chance)
        if run.at == END or run.length >= run.episode_steps or _is_old_ground(memory):
            lengths[ended], run.at = run.length, END
            ended += 1
            end_episode(run)
    return ended


@part
def _start(starts: Floats, draw: float) -> int:
    low, high = 0, len(starts) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if starts[middle] > draw * starts[-1] else (middle + 1, high)
    return low


@part
def _exploring_start(memory: Memory) -> int:
    """Each pair in turn, but the untried ones first."""
    run = memory.run[0]
    while True:
        pair: int = run.cursor
        run.cursor = pair + 1 if pair + 1 < run.pairs else 0
        if run.untried == 0 or memory.pairs[pair].visits == 0:
            return pair


@part
def _is_old_ground(memory: Memory) -> bool:
    """Whether going on would repeat a pair, while an exploring start could try a new one."""
    run = memory.run[0]
    if run.untried == 0 or not run.exploring_starts:
        return False
    decision, untried = memory.decisions[run.at], 0
    for index in range(decision.first, decision.first + decision.choices):
        untried += memory.pairs[index].visits == 0
    return untried == 0 or run.optimism == 0


@part
def _sample(memory: Memory, taken: int) -> tuple[int, float]:
    """Where a pair leads this time, and the chance of that."""
    pair, draw = memory.pairs[taken], uniform(memory.run[0])
    for index in range(pair.begin, pair.begin + pair.size):
        outcome = memory.outcomes[index]
        draw -= outcome.weight
        if draw < 0:
            return int(outcome.target), outcome.weight
    return END, 0.0
