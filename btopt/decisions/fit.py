"""The table of a world that can only be played, estimated from the steps that were seen."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from btopt.decisions.table import TransitionTable
from btopt.domain.states import States
from btopt.domain.vocabulary import Vocabulary


class Experience(NamedTuple):
    """Steps, one to an entry."""

    state: NDArray[np.int64]
    action: NDArray[np.int64]
    following: NDArray[np.int64]
    """The next state, or -1 if the episode ended. One that was only cut off has a real next state."""
    reward: NDArray[np.float64]
    length: NDArray[np.int64]
    """How many of the world's steps it took. The reward is discounted to the first of them."""
    starts: NDArray[np.int64]
    """The first state of each episode."""


class Estimate(NamedTuple):
    world: TransitionTable
    tries: NDArray[np.int64]
    """How often each of its rows was seen."""


def estimate(
    states: States, vocabulary: Vocabulary, discount: float, seen: Experience, idle: int | None = None
) -> Estimate:
    """An action that was never tried in a state ends the episode there, for the least that a return can be.

    `idle` is the action that stands for the idle step, if any does.
    """
    available = np.ones((len(vocabulary.actions) + 1, len(states)), bool)
    for action, name in enumerate(vocabulary.actions):
        if name in vocabulary.needs:
            available[action] = states.holds(vocabulary.needs[name])
    available[-1] = False
    available[seen.action, seen.state] = True
    rows = np.where(available, available.cumsum().reshape(available.shape) - 1, -1).astype(np.int32)
    row, count = rows[seen.action, seen.state], int(available.sum())
    if idle is not None:
        rows[-1] = rows[idle]

    tries = np.bincount(row, minlength=count)
    rewards = np.bincount(row, seen.reward, count) / np.maximum(tries, 1)
    rewards[tries == 0] = rewards.min(initial=0) / (1 - discount)
    # A longer step is discounted further by losing that much of its probability.
    goes_on = seen.following >= 0
    shares = discount ** (seen.length[goes_on] - 1.0) / tries[row[goes_on]]
    cells = (row[goes_on], seen.following[goes_on].astype(np.int32))
    transitions = csr_array((shares, cells), shape=(count, len(states)))
    start = np.bincount(seen.starts, minlength=len(states)) / len(seen.starts)
    return Estimate(TransitionTable(states, vocabulary, discount, start, rows, transitions, rewards), tries)
