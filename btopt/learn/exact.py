"""Exact answers for a known decision process."""

import numpy as np
from scipy.sparse import eye_array
from scipy.sparse.linalg import spsolve

from btopt.decisions.mdp import Floats, Indices, Mdp
from btopt.learn.qtable import QTable


def policy_values(mdp: Mdp, policy: Indices, guess: Floats | None = None) -> Floats:
    """The return from each decision under `policy`. A `guess` near the answer saves time."""
    system = eye_array(len(mdp)) - mdp.discount * mdp.transitions[policy]
    return np.asarray(spsolve(system.tocsc(), mdp.rewards[policy]))


def occupancy(mdp: Mdp, policy: Indices) -> Floats:
    """The expected discounted number of visits to each decision, from the start."""
    system = eye_array(len(mdp)) - mdp.discount * mdp.transitions[policy]
    return np.asarray(spsolve(system.T.tocsc(), mdp.start))


def solve(mdp: Mdp) -> QTable:
    """The optimal Q of every pair."""
    policy = mdp.greedy(mdp.rewards)
    while True:
        q = mdp.backup(policy_values(mdp, policy))
        better = mdp.best(q) > q[policy] + 1e-13 * np.abs(q).max()
        if not better.any():
            return QTable(q, np.zeros(len(q), np.int64), np.ones(len(q), bool), "exact", 0, True)
        policy = np.where(better, mdp.greedy(q), policy)
