"""Whether a proposal would lead the play beyond what was logged, where the table cannot follow it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from btopt.decisions.dataset import OfflineDataset, Rivals
from btopt.domain.arrays import Floats, Mask
from btopt.learn.offline import FEWEST_TRIES
from btopt.worlds.logs.caveat import Caveat, action_shares

NEARLY_ALWAYS = 0.95
LONG_RUN = 10


class _OpenBin(NamedTuple):
    """A binned variable's first or last bin, which in the table goes on for ever."""

    beyond: str
    """What lies outside the logs, such as "temp above 66"."""
    width: float
    """From the bin's edge to the furthest value that was logged."""
    rows: Mask
    push: Floats
    """How far each row of the table moves the variable outwards, on average."""


class LoggedRanges:
    """The values and the runs of actions that the logs hold."""

    def __init__(self, dataset: OfflineDataset, rivals: Rivals, before: Floats) -> None:
        """`before` has the input's visits to each row."""
        self._dataset, self._rivals, self._before = dataset, rivals, before
        self._bins = [each for number in dataset.info.binned for each in _open_bins(dataset, number)]

    def caveats(self, visits: Floats, withheld: Mask | bool = False) -> Iterator[Caveat]:
        """What a policy with these visits would leave. `withheld` are the rivals that it had to do without.

        Play that stays in range can move outwards within an open bin by no more than its width, in all. A
        variable that the input also takes further than that only adds up, as a clock or a score does.
        """
        rivals = self._rivals
        for beyond, width, rows, push in self._bins:
            if self._before[rows] @ push[rows] <= width < visits[rows] @ push[rows]:
                outwards = rivals.leads(push) > 0
                inside = outwards & rows[rivals.rows]
                yield Caveat(
                    f"A change that seemed to pay would take {beyond}, where the logs hold nothing. "
                    "If that is safe, log play that goes there.",
                    inside if (inside & ~np.asarray(withheld)).any() else outwards,
                )
        yield from self._endless_runs(visits)

    def _endless_runs(self, visits: Floats) -> Iterator[Caveat]:
        """The tree may ration an action for a reason that only a long run of it would show."""
        dataset = self._dataset
        was, now = (action_shares(dataset, each) for each in (self._before, visits))
        action = int(now.argmax())
        if 0 < was[action] < 0.5 and now[action] > NEARLY_ALWAYS:
            is_it = dataset.action == action
            longest = int((dataset.run_lengths(is_it) + 1)[is_it].max(initial=0))
            if longest < min(LONG_RUN, dataset.info.episode_length):
                name = dataset.info.vocabulary.actions[action]
                yield Caveat(
                    f"A change that seemed to pay would run {name} all the time, and the logs hold no run of "
                    f"it over {longest} steps. If that is safe, log play that keeps to it for longer.",
                    dataset.row_action[self._rivals.rows] == action,
                )


def _open_bins(dataset: OfflineDataset, number: int) -> Iterator[_OpenBin]:
    """A variable's outer bins, except where the logs show a wall that stops it."""
    info = dataset.info
    values = np.append(info.logged_values(number, unseen=np.nan), np.nan)
    now, then = values[dataset.logged], values[dataset.logged_next]
    moves = np.isfinite(now) & np.isfinite(then)
    if not moves.any():
        return
    row, now, then, count = dataset.row[moves], now[moves], then[moves], len(dataset.tries)
    drift = np.bincount(row, then - now, count) / np.maximum(np.bincount(row, minlength=count), 1)
    bins = info.states.codes[number, dataset.row_state]
    for sign, side in ((1, "above"), (-1, "below")):
        rows = bins == bins[row[(sign * now).argmax()]]
        furthest = max((sign * now).max(), (sign * then).max())
        if np.count_nonzero(sign * drift[row[sign * now == furthest]] > 0) < FEWEST_TRIES:
            width = furthest - (sign * now[rows[row]]).min()
            beyond = f"'{info.states.names[number]}' {side} {sign * furthest:g}"
            yield _OpenBin(beyond, width, rows, sign * drift)
