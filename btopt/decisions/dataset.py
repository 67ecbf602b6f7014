"""An offline dataset: logged steps over numbered states, and the table that they describe."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from btopt.decisions.fit import Experience, fit_table
from btopt.decisions.table import TransitionTable
from btopt.domain.arrays import Floats, Indices, Mask
from btopt.domain.states import States
from btopt.domain.vocabulary import Vocabulary
from btopt.errors import Location

SHAPING_MARGIN = 2
"""The error of bins may be so many times the correction for it."""


class _OpenTable(TransitionTable):
    """Logs cannot show that a state is impossible."""

    @cached_property
    def possible(self) -> Mask:
        return np.ones(len(self.states), bool)


class Rivals(NamedTuple):
    """Rows of a table that the input never takes, each with the input's own row in that state."""

    rows: Indices
    baselines: Indices

    def leads(self, by_row: Floats | Mask) -> Floats:
        """How much more of something each rival has than its baseline."""
        return np.asarray(np.subtract(by_row[self.rows], by_row[self.baselines], dtype=float))


@dataclass(frozen=True, eq=False, kw_only=True)
class DatasetInfo:
    """What all parts of a dataset share."""

    states: States
    logged_states: States
    """As they were logged, before any binning."""
    vocabulary: Vocabulary
    discount: float
    idle: int | None
    start: Floats
    starts_seen: int | None
    """How many episodes `start` was counted from. None if the world file gives it."""
    episode_length: float
    """The mean, as logged."""
    step_limit: int
    """The steps that an episode's score is counted over, so that it compares with the logged ones."""
    least: float
    most: float
    """The bounds that the logged rewards put on any return."""
    typical: float
    """The return of the average step, over and over."""
    remarks: tuple[str, ...]
    """What the user should know of how the logs were read."""
    location: Location | None

    @property
    def binned(self) -> list[int]:
        """The numbers of the variables that are cut into bins."""
        return [n for n, variable in enumerate(self.states.variables) if variable.edges is not None]

    def logged_values(self, number: int, unseen: float = 0) -> Floats:
        """A numeric variable's exact value in each of `logged_states`.

        "Nothing seen" is alone in its bin, so by default a finite number stands for it.
        """
        logged = self.logged_states
        values = np.nan_to_num(logged.variables[number].values.astype(float), posinf=unseen)
        return np.asarray(values[logged.codes[number]])


@dataclass(frozen=True, eq=False)
class OfflineDataset:
    """Logged steps, as columns."""

    info: DatasetInfo
    logged: NDArray[np.int32]
    """An index into `info.logged_states`."""
    logged_next: NDArray[np.int32]
    """The same for the next state, or -1 if there is none."""
    state: NDArray[Any]
    action: NDArray[Any]
    following: NDArray[Any]
    """The next state, or -1 if the episode ended."""
    reward: Floats
    shaping: Floats
    """What would be added to each reward to correct for bins. It is too rough to be used but as a doubt."""
    block: Indices
    """The episode, or the part of a long one. Blocks are what is held out, and what is resampled."""

    def __len__(self) -> int:
        return len(self.state)

    def subset(self, chosen: Mask | slice) -> OfflineDataset:
        """Some of the steps."""
        return OfflineDataset(self.info, *(getattr(self, column.name)[chosen] for column in fields(self)[1:]))

    def split(self, share: float, seed: int) -> tuple[OfflineDataset, OfflineDataset]:
        """The rest, and about this share of the blocks."""
        count = int(self.block.max()) + 1
        held = (np.random.default_rng(seed).permutation(count) < int(share * count))[self.block]
        return self.subset(~held), self.subset(held)

    @cached_property
    def table(self) -> TransitionTable:
        """The table of these steps, in which an action that was never tried gets the typical return."""
        info = self.info
        lengths, starts = np.ones(len(self), np.int64), np.zeros(1, np.int64)
        seen = Experience(self.state, self.action, self.following, self.reward, lengths, starts)
        fitted = fit_table(info.states, info.vocabulary, info.discount, seen, info.idle, untried=info.typical)
        return replace(_OpenTable(**vars(fitted.table)), start=info.start)

    @cached_property
    def row(self) -> NDArray[np.intp]:
        """Each step's row of the table."""
        return np.asarray(self.table.rows[self.action, self.state], np.intp)

    @cached_property
    def tries(self) -> Indices:
        """How many steps each row of the table rests on."""
        return np.bincount(self.row, minlength=len(self.table.rewards))

    @property
    def row_action(self) -> Indices:
        """The action of each row of the table."""
        return self.table.rows.entries[0][: len(self.tries)]

    @property
    def row_state(self) -> Indices:
        """The state of each row of the table."""
        return self.table.rows.entries[1][: len(self.tries)]

    @cached_property
    def age(self) -> Indices:
        """How many steps of its block come before each step."""
        return steps_since(np.diff(self.block, prepend=-1) != 0)

    def run_lengths(self, chosen: Mask) -> Indices:
        """How many steps in a row, just before each step and in its block, are among those chosen."""
        return steps_since(~np.roll(chosen, 1) | (self.age == 0))

    @property
    def explores(self) -> bool:
        """Whether any state has steps of two different actions."""
        return bool(np.count_nonzero(np.bincount(self.state)) < np.count_nonzero(self.tries))

    def blend(self, rivals: Rivals, counts: Mask | bool = True) -> csr_array:
        """[row, row] -> weight. Each rival's steps, if it `counts`, and one that goes as its baseline's do.

        So one lucky step cannot be repeated for ever, and a rival with no steps gains nothing.
        """
        every, kept = np.arange(len(self.tries)), np.ones(len(self.tries))
        kept[rivals.rows] = 1 - 1 / (self.tries[rivals.rows] * counts + 1)
        cells = np.array([np.append(every, rivals.rows), np.append(every, rivals.baselines)], np.int32)
        return csr_array((np.append(kept, 1 - kept[rivals.rows]), tuple(cells)), shape=(len(every),) * 2)

    def blended(self, blend: csr_array) -> TransitionTable:
        """The table whose rows are those mixtures of its own."""
        return replace(
            self.table, transitions=blend @ self.table.transitions, rewards=blend @ self.table.rewards
        )

    def means(self, values: NDArray[Any]) -> Floats:
        """For each row of the table, the mean of its steps' values."""
        return np.bincount(self.row, values, len(self.tries)) / np.maximum(self.tries, 1)

    @cached_property
    def bin_errors(self) -> Floats:
        """For each row of the table, how much more or less it may be worth than its bins make it seem."""
        return SHAPING_MARGIN * self.means(self.shaping)

    def outcomes(self, values: Floats) -> Floats:
        """The return of each step, if the states are worth `values`."""
        return np.asarray(self.reward + self.info.discount * np.append(values, 0)[self.following])

    def scatter(self, outcomes: Floats) -> tuple[Floats, float]:
        """Each row's sum of squared deviations, and the pooled variance within the rows."""
        squares = np.bincount(self.row, (outcomes - self.means(outcomes)[self.row]) ** 2, len(self.tries))
        overall = float(outcomes.var()) if len(self) else 0.0  # All there is to go by if no row repeats.
        freedom = len(self) - np.count_nonzero(self.tries) + 1
        return squares.astype(float), (squares.sum() + overall) / freedom


def steps_since(marks: Mask) -> Indices:
    """How far each step is from the last marked one, which may be itself."""
    index = np.arange(len(marks))
    return np.asarray(index - np.maximum.accumulate(np.where(marks, index, 0)))
