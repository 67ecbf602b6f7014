"""Recorded play as numbered steps, its split into parts, and the world that each part describes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from btopt.decisions.fit import Experience, estimate
from btopt.decisions.table import TransitionTable
from btopt.domain.states import States
from btopt.expressions.syntax import Expression
from btopt.worlds.logs.logs import Logs
from btopt.worlds.logs.states import states_of

Floats = NDArray[np.float64]

STRETCHES = 60
"""An episode that holds more than one in so many of all the steps is cut into stretches of that length."""


class OpenWorld(TransitionTable):
    """Logs cannot show that a state is impossible."""

    @cached_property
    def possible(self) -> NDArray[np.bool_]:
        return np.ones(len(self.states), bool)


@dataclass(frozen=True, eq=False)
class DatasetInfo:
    """What all parts of the play share."""

    logs: Logs
    states: States
    start: Floats
    starts_seen: int | None
    """How many episodes `start` was counted from. None if the world file gives it."""
    least: float
    most: float
    """The bounds that the logged rewards put on any return."""
    typical: float
    """The return of the average step, over and over."""
    remarks: tuple[str, ...]
    """What the user should know of how the logs were read."""


@dataclass(frozen=True, eq=False)
class OfflineDataset:
    """Steps, one to an entry, and what they say of the world."""

    setting: DatasetInfo
    logged: NDArray[np.int32]
    """The state as it was logged, before any binning."""
    state: NDArray[Any]
    action: NDArray[Any]
    following: NDArray[Any]
    """The next state, or -1 if the episode ended."""
    reward: Floats
    stretch: NDArray[np.int64]
    """The episode, or the stretch of a long one."""

    def __len__(self) -> int:
        return len(self.state)

    def subset(self, chosen: NDArray[np.bool_] | slice) -> OfflineDataset:
        columns: Any = (self.logged, self.state, self.action, self.following, self.reward, self.stretch)
        return OfflineDataset(self.setting, *(column[chosen] for column in columns))

    def split(self, share: float, seed: int) -> tuple[OfflineDataset, OfflineDataset]:
        """The rest, and about this share of the stretches."""
        count = int(self.stretch.max()) + 1
        held = (np.random.default_rng(seed).permutation(count) < int(share * count))[self.stretch]
        return self.subset(~held), self.subset(held)

    @cached_property
    def world(self) -> TransitionTable:
        """An action that was never tried in a state ends the episode there, for the typical return."""
        setting, logs = self.setting, self.setting.logs
        lengths, starts = np.ones(len(self), np.int64), np.zeros(1, np.int64)
        seen = Experience(self.state, self.action, self.following, self.reward, lengths, starts)
        world, tries = estimate(setting.states, logs.vocabulary, logs.discount, seen, logs.idle)
        rewards = np.where(tries > 0, world.rewards, setting.typical)
        return replace(OpenWorld(**vars(world)), start=setting.start, rewards=rewards, inputs=logs.inputs)

    @cached_property
    def row(self) -> NDArray[np.intp]:
        """Each step's row of the world."""
        return np.asarray(self.world.rows[self.action, self.state], np.intp)

    @cached_property
    def tries(self) -> NDArray[np.int64]:
        """How many steps each row of the world rests on."""
        return np.bincount(self.row, minlength=len(self.world.rewards))

    def means(self, values: NDArray[Any]) -> Floats:
        """For each row of the world, the mean of its steps' values."""
        return np.bincount(self.row, values, len(self.tries)) / np.maximum(self.tries, 1)

    def outcomes(self, values: Floats) -> Floats:
        """What each step led to, if the states are worth `values`."""
        return np.asarray(self.reward + self.world.discount * np.append(values, 0)[self.following])

    def scatter(self, outcomes: Floats) -> tuple[Floats, float]:
        """Each row's sum of squared deviations, and the variance that is usual within a row."""
        squares = np.bincount(self.row, (outcomes - self.means(outcomes)[self.row]) ** 2, len(self.tries))
        overall = float(outcomes.var()) if len(self) else 0.0  # All there is to go by if no row repeats.
        return squares.astype(float), (squares.sum() + overall) / (
            len(self) - np.count_nonzero(self.tries) + 1
        )


def dataset_of(logs: Logs, tests: Sequence[Expression]) -> OfflineDataset:
    """The play, in states that settle each of these tests."""
    steps, declared, remarks = logs.steps, logs.declared, []
    declared.check_conditions(steps.states)
    states, numbers = states_of(logs, tests)
    ended = declared.end.holds(steps.states)
    kept = ~ended[steps.state]
    for name, needs in declared.needs.items():
        refused = kept & (steps.action == steps.actions.index(name)) & ~needs.holds(steps.states)[steps.state]
        if refused.any():
            remarks.append(f"{refused.sum():,} rows have {name} where its `needs` fails, and were left out.")
        kept &= ~refused
    if not kept.any():
        logs.file["logs"].fail("no logged step is left once `end` and `needs` are applied. Check those.")

    following = np.append(np.where(ended, -1, numbers), -1)[steps.next_state]
    start, starts_seen = np.zeros(len(ended)), None
    if logs.file["start"]:
        start[~ended] = declared.start(steps.states.subset(~ended))
    else:
        starts, starts_seen = logs.begins & ~ended[steps.state], int(logs.begins.sum())
        if why := _why_no_starts(logs) or ("" if starts.any() else "Every episode begins where `end` holds"):
            remarks.append(f"{why}, so returns are averaged over all logged states. `start` changes that.")
            starts, starts_seen = kept, None
        start = np.bincount(steps.state[starts], minlength=len(ended)) / starts.sum()
    if logs.unread:
        remarks.append(f"Columns with no next_ twin, which were not read: {', '.join(logs.unread)}.")

    reward, goes_on, discount = steps.reward[kept], following[kept] >= 0, logs.discount
    returns = np.where(goes_on, reward / (1 - discount), reward)
    least, most = float(returns.min(initial=0)), float(returns.max(initial=0))
    typical = float(reward.mean() / (1 - discount * goes_on.mean()))
    start = np.bincount(numbers, start, len(states)).astype(float)
    setting = DatasetInfo(logs, states, start, starts_seen, least, most, typical, tuple(remarks))
    state, stretch = numbers[steps.state], _stretches(logs.begins)
    return OfflineDataset(setting, steps.state, state, steps.action, following, steps.reward, stretch).subset(
        kept
    )


def _why_no_starts(logs: Logs) -> str:
    """Why the first row of each episode would not show where play starts."""
    steps, begins = logs.steps, logs.begins
    if (
        2 * np.count_nonzero(steps.state[1:] != steps.next_state[:-1])
        > len(begins) + 2 * (steps.next_state < 0).sum()
    ):
        return "Most rows do not go on from the row before"
    if begins.sum() < 10 and len(begins) * (1 - logs.discount) > 20 * begins.sum():
        return "The logs hold only a few long episodes"
    return ""


def _stretches(begins: NDArray[np.bool_]) -> NDArray[np.int64]:
    index = np.arange(len(begins))
    since = index - np.maximum.accumulate(np.where(begins, index, 0))
    return np.asarray(np.cumsum(since % -(-len(begins) // STRETCHES) == 0) - 1)
