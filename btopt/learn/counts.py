"""The count model, and the compiled calls of a learner that is stepped from outside.

A pair's outcomes, and a decision's predecessors, each lie together in one shared array. A span whose size
is a power of two is full, and moves to the array's end, with twice the room, when it next grows.
"""

from math import log, sqrt
from typing import Any

import numpy as np

from btopt.learn import choice, update
from btopt.learn import memory as layout
from btopt.learn.compiled import kernel, part
from btopt.learn.memory import END, Memory, Records
from btopt.learn.model import refresh
from btopt.learn.planning import enqueue

OUTCOME = np.dtype([*layout.OUTCOME.descr, ("squares", "f8"), ("paid", "f8")])
"""With g a try's discount, `weight` is the sum of g / γ, `squares` of g² and `paid` of r·g."""


@kernel
def choose(memory: Memory, at: int) -> int:
    return choice.choose(memory, at)


@kernel
def observe(memory: Memory, taken: int, reward: float, after: int, duration: int) -> int:
    """Count one try and learn from it. Returns the room that is left for outcomes and links."""
    run, pair = memory.run[0], memory.pairs[taken]
    update.count_step(memory, pair, reward, duration)
    share, chance = max(run.steps, 1) ** run.recency, 0.0
    discount = min(run.discount ** float(duration), 1 - 1e-9)  # Even a loop of no steps has a value.
    pair.total += share
    pair.reward += share * reward
    pair.squares += share * reward**2
    if after != END:
        outcome = memory.outcomes[_outcome(memory, pair, after)]
        outcome.weight += share * discount / run.discount
        outcome.squares += share * discount**2
        outcome.paid += share * reward * discount
        chance = outcome.weight / pair.total
    _weigh_doubt(memory, pair)
    update.update(memory, taken, reward, after, discount, chance)
    return int(min(len(memory.outcomes) - run.outcomes, len(memory.links) - run.links))


@kernel
def end_episode(run: Records) -> None:
    update.end_episode(run[0])


@kernel
def reconsider(memory: Memory) -> None:
    """Have planning go over every decision, after the ceiling and the noise have changed."""
    run = memory.run[0]
    for index in range(run.pairs):
        if memory.pairs[index].visits > 0:
            _weigh_doubt(memory, memory.pairs[index])
    for at in range(run.decisions):
        refresh(memory, memory.decisions[at])
        enqueue(memory, np.uint32(at), 0.0)


@part
def _weigh_doubt(memory: Memory, pair: Any) -> None:
    """An optimist imagines another try, which paid the ceiling, and adds to Q in standard errors.

    It adds more, the smaller the pair's share of its decision's tries, so that bad luck starves no pair.
    """
    optimism, lag = memory.run[0].optimism, memory.decisions[pair.owner].visits / pair.visits
    pair.doubt = optimism / (optimism + pair.visits)
    pair.bonus = optimism * pair.noise * sqrt(log(1 + lag * lag) / (2 * pair.visits))


@part
def _outcome(memory: Memory, pair: Any, after: int) -> int:
    """The index of the pair's outcome that leads to `after`, which is added if it is new."""
    run, target = memory.run[0], memory.decisions[after]
    for index in range(pair.begin, pair.begin + pair.size):
        if memory.outcomes[index].target == after:
            return int(np.int64(index))
    linked = False
    for index in range(target.begin, target.begin + target.size):
        linked |= memory.links[index] == pair.owner
    if not linked:
        run.links = _extend(memory.links, run.links, target)
        memory.links[target.begin + target.size - 1] = pair.owner
    run.outcomes = _extend(memory.outcomes, run.outcomes, pair)
    last = int(np.int64(pair.begin + pair.size - 1))
    memory.outcomes[last].target = after
    return last


@part
def _extend(entries: Records, used: int, span: Any) -> int:
    """Lengthen a span by one blank entry. Returns how many of `entries` are then used."""
    size = int(np.int64(span.size))
    span.size += 1
    if size & (size - 1):
        return used
    for index in range(size):
        entries[used + index] = entries[span.begin + index]
    span.begin = used
    return used + max(2 * size, 1)
