"""What recorded play lacks: exploration, or steps in the situations that matter."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from btopt.decisions.mdp import Floats
from btopt.decisions.process import Process
from btopt.domain.states import HIDDEN, States
from btopt.evaluate.off_policy import rows_of
from btopt.expressions.printer import literal_text
from btopt.pipeline.findings import Shortage
from btopt.pipeline.studies.logs.learning import FEWEST_TRIES
from btopt.worlds.logs.dataset import OfflineDataset

ENOUGH = 6 * FEWEST_TRIES
"""The tries that leave enough for learning and for the verdict, and a little over."""
_MOST_SHORTAGES = 10
_LEAST_SHARE = 0.001


def explores(play: OfflineDataset) -> bool:
    """Whether any state has steps of two different actions."""
    return bool(np.count_nonzero(np.bincount(play.state)) < np.count_nonzero(play.tries))


def shortages(play: OfflineDataset, process: Process, visits: Floats) -> tuple[Shortage, ...]:
    """The states in which a choice has too few steps, by `visits`: first those where it is the input's."""
    rows, owners, actions = rows_of(process), process.mdp.owners, play.world.vocabulary.actions
    state, is_own = process.state[owners], np.isin(np.arange(len(rows)), process.written)
    short = (rows >= 0) & (play.tries[rows] < ENOUGH)
    count = len(visits)
    blind = np.bincount(state, short & is_own & (play.tries[rows] < FEWEST_TRIES), count) > 0
    shares = visits / visits.sum() * (np.bincount(state, short, count) > 0)
    ranked = np.argsort(-shares * np.where(blind, len(actions), 1), kind="stable")[:_MOST_SHORTAGES]
    found = []
    for number in ranked[shares[ranked] >= _LEAST_SHARE]:
        tries = {
            name: row for name, row in zip(actions, play.world.rows[:, number], strict=False) if row >= 0
        }
        lacking, own = rows[short & (state == number)], rows[is_own & (state == number)][0]
        found.append(
            Shortage(
                situation(play.world.states, number),
                float(shares[number]),
                {name: int(play.tries[row]) for name, row in tries.items() if row in lacking},
                next((name for name, row in tries.items() if row == own), None),
            )
        )
    return tuple(found)


def situation(states: States, state: int) -> str:
    return ", ".join(_terms(states, state))


def _terms(states: States, state: int) -> Iterator[str]:
    for variable, code in zip(states.variables, states.codes[:, state], strict=True):
        name, edges = variable.name, variable.edges
        if edges is not None and len(edges):
            low, high = f"{edges[code - 1]:g} <= " if code else "", edges[code : code + 1]
            yield f"{low}{name} < {high[0]:g}" if len(high) else f"{name} >= {edges[-1]:g}"
        elif edges is None and not name.startswith(HIDDEN):
            yield f"{name}={literal_text(variable.values[code].item())}"
