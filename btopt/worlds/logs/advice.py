"""What recorded play lacks: exploration, or steps in the situations that matter."""

from __future__ import annotations

import numpy as np

from btopt.decisions.dataset import OfflineDataset
from btopt.decisions.fit import rows_of
from btopt.decisions.mdp import Floats
from btopt.decisions.process import Process
from btopt.learn.offline import FEWEST_TRIES
from btopt.methods.model import Shortage

ENOUGH = 6 * FEWEST_TRIES
"""The tries that leave enough for learning and for the verdict, and a little over."""
_MOST_SHORTAGES = 10
_LEAST_SHARE = 0.001


def shortages(dataset: OfflineDataset, process: Process, visits: Floats) -> tuple[Shortage, ...]:
    """The states in which a choice has too few steps, by `visits`: first those where it is the input's."""
    rows, owners, actions = rows_of(process), process.mdp.owners, dataset.table.vocabulary.actions
    state, is_own = process.state[owners], np.isin(np.arange(len(rows)), process.written)
    short = (rows >= 0) & (dataset.tries[rows] < ENOUGH)
    count = len(visits)
    blind = np.bincount(state, short & is_own & (dataset.tries[rows] < FEWEST_TRIES), count) > 0
    shares = visits / visits.sum() * (np.bincount(state, short, count) > 0)
    ranked = np.argsort(-shares * np.where(blind, len(actions), 1), kind="stable")[:_MOST_SHORTAGES]
    found = []
    for number in ranked[shares[ranked] >= _LEAST_SHARE]:
        tries = {
            name: row for name, row in zip(actions, dataset.table.rows[:, number], strict=False) if row >= 0
        }
        lacking, own = rows[short & (state == number)], rows[is_own & (state == number)][0]
        found.append(
            Shortage(
                dataset.info.states.situation(number),
                float(shares[number]),
                {name: int(dataset.tries[row]) for name, row in tries.items() if row in lacking},
                next((name for name, row in tries.items() if row == own), None),
            )
        )
    return tuple(found)
