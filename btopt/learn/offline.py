"""Safe policy improvement: learning from recorded play, with the input tree as the baseline.

As in SPIBB (Laroche, Trichelair and Tachet des Combes, 2019), a decision keeps the baseline's choice unless
both that and its rival have been tried often enough. A rival also pays for the doubt in its advantage, each
time that it is taken. The price is part of the rewards, so that every method of rewriting pays it too.
"""

from dataclasses import replace

import numpy as np

from btopt.decisions.dataset import OfflineDataset
from btopt.decisions.fit import rows_of
from btopt.decisions.gates import GatedTree
from btopt.decisions.process import Process, compile_process, facts_of
from btopt.domain.arrays import Floats, Indices, Mask
from btopt.learn.exact import policy_values, solve
from btopt.learn.qtable import QTable

FEWEST_TRIES = 5
CAUTION = 0.25
"""The standard errors by which a rival must be ahead."""
_MOST_IMBALANCE = 1.0
"""How many standard deviations apart two actions' steps may lie within a bin."""
_ROUNDS = 2


def learn_safely(gated: GatedTree, dataset: OfflineDataset) -> tuple[Process, QTable]:
    """The tree's decisions, with each rival's price taken from its reward, and their Q values."""
    world, facts = dataset.table, facts_of(dataset.table)
    plain = process = compile_process(gated, world, facts)
    rows = rows_of(plain)
    own = rows[plain.written][plain.mdp.owners]
    tries = np.append(dataset.tries, 0)
    known = (np.minimum(tries[rows], tries[own]) >= FEWEST_TRIES) & ~_confounded(dataset, rows, own)
    is_rival = (rows >= 0) & ~np.isin(rows, own)
    rivals, baselines = rows[is_rival & known], own[is_rival & known]

    policy, values = plain.written, policy_values(plain.mdp, plain.written)
    for _ in range(_ROUNDS):
        in_gaps = replace(plain.mdp, rewards=(tries[rows] == 0).astype(float))
        gaps = policy_values(in_gaps, policy)[plain.fresh]
        price = np.zeros(len(world.rewards))
        price[rows[is_rival]] = 2 * (dataset.info.most - dataset.info.least)
        price[rivals] = CAUTION * _standard_errors(dataset, values[plain.fresh], rivals, baselines)
        price[rivals] += _price_of_gaps(dataset, gaps, rivals, baselines)
        process = compile_process(gated, replace(world, rewards=world.rewards - price), facts)
        table = solve(process.mdp, values)
        policy, values = process.mdp.greedy(table.q), process.mdp.best(table.q)
    return process, replace(table, visits=tries[rows], known=known, steps=len(dataset))


def _standard_errors(dataset: OfflineDataset, values: Floats, rivals: Indices, baselines: Indices) -> Floats:
    """The standard error of each rival's advantage."""
    squares, usual = dataset.scatter(dataset.outcomes(values))
    variances = (squares + usual) / np.maximum(dataset.tries, 1) ** 2
    return np.asarray(np.sqrt(variances[rivals] + variances[baselines]))


def _price_of_gaps(dataset: OfflineDataset, gaps: Floats, rivals: Indices, baselines: Indices) -> Floats:
    """The price that cancels what a rival gains by leading to untried actions, or away from them."""
    info, moves = dataset.info, dataset.table.transitions
    more = moves[rivals] - moves[baselines]
    is_gap = gaps >= 1
    later = more @ np.where(is_gap, 0, gaps)
    toward = more.maximum(0) @ is_gap + later.clip(min=0)
    away = -(more.minimum(0) @ is_gap + later.clip(max=0))
    return np.asarray(toward * (info.typical - info.least) + away * (info.most - info.typical))


def _confounded(dataset: OfflineDataset, rows: Indices, own: Indices) -> Mask:
    """The pairs whose action was logged in another part of a bin than the baseline's, and so is no rival."""
    logged = dataset.info.logged_states
    tries = np.maximum(dataset.tries, 1)
    found = np.zeros(len(rows), bool)
    for exact, codes, variable in zip(
        logged.variables, logged.codes, dataset.info.states.variables, strict=False
    ):
        if variable.edges is not None:
            # "Nothing seen" is alone in its bin, so any finite number can stand for it.
            values = np.nan_to_num(exact.values.astype(float), posinf=0)[codes[dataset.logged]]
            means = dataset.means(values)
            squares = dataset.scatter(values)[0]
            spread = np.sqrt((squares[rows] + squares[own]) / (tries[rows] + tries[own]))
            found |= np.abs(means[rows] - means[own]) > _MOST_IMBALANCE * spread + 1e-9 * np.abs(means[own])
    return found
