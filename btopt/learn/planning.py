"""Updates from the model between steps: backward, by priority, or at random.

The first two keep a queue of the decisions whose successors have changed in value. Backward updates
serve it in order of arrival, so a change spreads back from where it happened; prioritized sweeping
serves first the decision that may be most wrong. Dyna needs no queue.
"""

from typing import Any

import numpy as np

from btopt.learn.compiled import part
from btopt.learn.memory import BACKWARD, PRIORITY, REPLAY, Memory, uniform
from btopt.learn.model import refresh


@part
def plan(memory: Memory) -> None:
    """Spend one step's effort. Work past it is a debt that later steps pay."""
    run = memory.run[0]
    run.credit = min(run.credit, 0) + run.effort
    while run.credit > 0 and (run.queued > 0 or run.planning == REPLAY):
        decision = memory.decisions[_next(memory)]
        run.credit -= refresh(memory, decision)
        change = abs(decision.value - decision.announced)
        if change > run.threshold and run.planning != REPLAY:
            decision.announced = decision.value
            for link in range(decision.begin, decision.begin + decision.size):
                enqueue(memory, memory.links[link], change)


@part
def enqueue(memory: Memory, at: np.uint32, error: float) -> None:
    """Note that a decision's Q may be wrong by up to `error` more."""
    run, decision = memory.run[0], memory.decisions[at]
    if run.planning == PRIORITY:
        if decision.place == 0:
            run.queued += 1
            decision.place, decision.priority = run.queued, 0
        decision.priority += error
        _rise(memory, at, np.int64(decision.place))
    elif run.planning == BACKWARD and decision.place == 0:  # A list, in which `slot` is the next in line.
        if run.queued == 0:
            run.head = at
        else:
            memory.decisions[run.tail].slot = at
        run.tail, decision.place = at, 1
        run.queued += 1


@part
def _next(memory: Memory) -> np.uint32:
    run, decisions = memory.run[0], memory.decisions
    if run.planning == REPLAY:
        return np.uint32(uniform(run) * run.decisions)
    run.queued -= 1
    if run.planning == BACKWARD:
        at = np.uint32(run.head)
        run.head = decisions[at].slot
    else:  # The gap at the heap's top sinks to the bottom, where the last entry fills it and rises.
        at, place = decisions[0].slot, np.int64(1)
        while 2 * place <= run.queued:
            child = 2 * place
            left, right = decisions[child - 1].slot, decisions[min(child, run.queued - 1)].slot
            child += decisions[right].priority > decisions[left].priority
            _put(memory, decisions[child - 1].slot, place)
            place = child
        _rise(memory, decisions[run.queued].slot, place)
    decisions[at].place = 0
    return at


@part
def _rise(memory: Memory, at: np.uint32, place: Any) -> None:
    """Put a decision in the heap at `place`, or above it. Place i is the `slot` of decision i − 1."""
    decisions = memory.decisions
    while place > 1:
        above = decisions[place // 2 - 1].slot
        if decisions[above].priority >= decisions[at].priority:
            break
        _put(memory, above, place)
        place //= 2
    _put(memory, at, place)


@part
def _put(memory: Memory, at: np.uint32, place: Any) -> None:
    memory.decisions[place - 1].slot, memory.decisions[at].place = at, place
