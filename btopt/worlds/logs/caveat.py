"""What the checks of a proposal are given, and what they give back."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from btopt.decisions.dataset import OfflineDataset
from btopt.decisions.fit import rows_of
from btopt.decisions.process import Process
from btopt.domain.arrays import Floats, Indices, Mask
from btopt.learn.exact import occupancy

LONGEST_HORIZON = 300


class Caveat(NamedTuple):
    """A reason not to trust the logs' table."""

    sentence: str
    rivals: Mask | None
    """The rivals to withhold for it. None if it does not bear on the proposal."""


def row_visits(dataset: OfflineDataset, process: Process, policy: Indices) -> Floats:
    """How often a policy takes each row of the table, over about the length of a logged episode."""
    horizon = min(dataset.info.episode_length, LONGEST_HORIZON)
    mdp = replace(process.mdp, discount=max(dataset.info.discount, 1 - 1 / horizon))
    visits = np.bincount(rows_of(process)[policy] + 1, occupancy(mdp, policy), len(dataset.tries) + 1)
    return visits[1:].astype(float)


def action_shares(dataset: OfflineDataset, visits: Floats) -> Floats:
    """The share of those visits that goes to each action."""
    totals = np.bincount(dataset.row_action, visits, len(dataset.info.vocabulary.actions))
    return np.asarray(totals / (totals.sum() or 1))
