"""The table of a game, from steps that leave gaps in it and facts that only ticking shows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from btopt.decisions.fit import Estimate
from btopt.decisions.table import TransitionTable
from btopt.domain.states import States, Variable

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]

_MOST_DOUBTS = 3
"""How many of a state's facts may go either way. The others go the likelier one."""


class Neighbours:
    """Finds the most similar state, within one of some `groups` that are unrelated."""

    def __init__(self, states: States, groups: Indices) -> None:
        axes = [groups[:, None] * 1e6]
        for variable, codes in zip(states.variables, states.codes, strict=True):
            count = len(variable.values)
            is_text = variable.values.dtype.kind == "U" and count <= 32
            axes.append(np.eye(count)[codes] * 0.7 if is_text else codes[:, None] / max(count - 1, 1))
        self._points = np.hstack(axes)

    def nearest(self, among: Mask) -> Indices:
        """For each state, the nearest of those; or itself, if its group has none."""
        from scipy.spatial import KDTree

        found, chosen = np.arange(len(among)), np.flatnonzero(among)
        if 0 < len(chosen) < len(among):
            distance, index = KDTree(self._points[chosen]).query(self._points[~among])
            found[~among] = np.where(distance < 1e5, chosen[index], found[~among])
        return found

    def chances(self, passes: Indices, tries: Indices) -> Floats:
        """How often a fact holds in each state. One that was never put to the test does not."""
        source = self.nearest(tries > 0)
        return np.asarray(passes[source] / np.maximum(tries[source], 1))


def with_gaps_filled(found: Estimate, neighbours: Neighbours) -> TransitionTable:
    """An action that was never tried in a state does what it did in the most similar one."""
    rows = np.array([row[neighbours.nearest(found.tries[row] > 0)] for row in found.world.rows])
    return replace(found.world, rows=rows)


def with_facts(world: TransitionTable, chances: Mapping[str, Floats]) -> tuple[TransitionTable, Indices]:
    """The world in which each state is entered with its hidden facts drawn by these chances.

    Also gives the old state of each new one.
    """
    count = len(world.states)
    odds = np.reshape(list(chances.values()), (len(chances), count))
    ranks = np.argsort(np.argsort(np.abs(odds - 0.5), axis=0, kind="stable"), axis=0)
    odds = np.where(ranks < _MOST_DOUBTS, odds, odds.round())
    old, weights, codes = np.arange(count), np.ones(count), world.states.codes
    for chance in odds:
        shares = np.stack([1 - chance[old], chance[old]], axis=1)
        state, holds = np.nonzero(shares)
        old, weights = old[state], weights[state] * shares[state, holds]
        codes = np.vstack([codes[:, state], holds]).astype(np.int32)
    facts = (Variable(name, np.array([False, True])) for name in chances)
    entering = csr_array((weights, (old.astype(np.int32), np.arange(len(old), dtype=np.int32))))
    widened = replace(
        world,
        states=States((*world.states.variables, *facts), codes),
        start=world.start[old] * weights,
        rows=world.rows[:, old],
        transitions=(world.transitions @ entering).tocsr(),
    )
    return widened, old
