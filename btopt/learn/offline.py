"""Safe policy improvement: learning from recorded play, with the input tree as the baseline.

As in SPIBB (Laroche, Trichelair and Tachet des Combes, 2019), a decision keeps the baseline's choice unless
there is evidence on both that and its rival. A rival's steps are joined by one that goes as the baseline's
do, so a rival with few steps gains little, and one with none gains nothing. It also pays, each time that it
is taken, for the doubt in its advantage, for leading to untried actions and, if it overrides a safeguard, for
a disaster too rare to have been logged. The price is part of the rewards, so every method pays it too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from btopt.decisions.dataset import OfflineDataset, Rivals
from btopt.decisions.fit import rows_of
from btopt.decisions.gates import GatedTree
from btopt.decisions.process import Process, compile_process, facts_of
from btopt.decisions.table import TransitionTable
from btopt.domain.arrays import Floats, Indices, Mask
from btopt.learn.exact import policy_values, solve
from btopt.learn.pooling import pooled_tries
from btopt.learn.qtable import QTable

FEWEST_TRIES = 5
"""The tries that it takes to know an action in a situation."""
CAUTION = 0.25
"""The standard errors by which a rival must be ahead."""
RULE_OF_THREE = 3
"""After n tries with no disaster, one whose chance is up to 3 / n is still plausible."""
ACCEPTED_RISK = 0.005
"""The chance of an unseen disaster that is left for real play to find."""
SELDOM = 0.01
"""A rival that is held back by a greater chance than this came too seldom to judge."""
DISASTER = 3
"""An unseen disaster costs at least so many horizons of the largest mean reward of an action."""
_MOST_IMBALANCE = 1.0
"""How many standard deviations apart two actions' steps may lie within a bin."""
_ROUNDS = 2


class SafePolicy(NamedTuple):
    """A tree's decisions at their prices, and their Q values."""

    process: Process
    table: QTable
    too_seldom: Mask
    """The rivals that would pay, but for a disaster that they have too few tries to rule out."""


class SafeLearner:
    """A learner of a tree's decisions from logged steps."""

    def __init__(self, gated: GatedTree, dataset: OfflineDataset) -> None:
        self._dataset = dataset
        plain = self._plain = compile_process(gated, dataset.table, facts_of(dataset.table))
        rows = self._rows = rows_of(plain)
        own = rows[plain.written][plain.mdp.owners]
        pairs = np.flatnonzero((rows >= 0) & (own >= 0) & ~np.isin(rows, own))
        pairs = self._pairs = pairs[np.unique(rows[pairs], return_index=True)[1]]
        self.rivals = Rivals(rows[pairs], own[pairs])

        tries = np.append(dataset.tries, 0)
        pooled, is_safeguard = pooled_tries(plain, pairs, dataset)
        self._known = (np.minimum(tries[rows], tries[own]) > 0) & ~_confounded(dataset, rows, own)
        self._known &= ~np.isin(rows, self.rivals.rows[pooled < FEWEST_TRIES])
        plausible = RULE_OF_THREE / np.maximum(pooled, RULE_OF_THREE)
        self._risk = (is_safeguard | (pooled < FEWEST_TRIES)) * np.maximum(plausible - ACCEPTED_RISK, 0)

    def learn(self, withheld: Mask) -> SafePolicy:
        """What the steps support, if they are no evidence for the `withheld` rivals."""
        dataset, plain, rivals, rows = self._dataset, self._plain, self.rivals, self._rows
        known = self._known & ~np.isin(rows, rivals.rows[withheld])
        blend = dataset.blend(rivals, known[self._pairs])
        world = dataset.blended(blend)
        mdp = compile_process(plain.gated, world, plain.facts).mdp
        visits = np.append(dataset.tries, 0)[rows]
        in_gaps = replace(mdp, rewards=((visits == 0) & ~np.isin(rows, rivals.rows)).astype(float))

        policy, values = plain.written, policy_values(mdp, plain.written)
        disaster = np.where(withheld, 1, self._risk) * _stake(dataset, values[plain.fresh])
        binning = -rivals.leads(blend @ dataset.bin_errors).clip(max=0)
        price = np.zeros(len(world.rewards))
        for _ in range(_ROUNDS):
            gaps = policy_values(in_gaps, policy)[plain.fresh]
            price[rivals.rows] = CAUTION * _standard_errors(dataset, values[plain.fresh], rivals)
            price[rivals.rows] += _price_of_gaps(dataset, world, gaps, rivals) + disaster + binning
            process = compile_process(plain.gated, replace(world, rewards=world.rewards - price), plain.facts)
            table = solve(process.mdp, values)
            policy, values = process.mdp.greedy(table.q), process.mdp.best(table.q)
        lead = table.q[self._pairs] - table.q[plain.written[mdp.owners[self._pairs]]]
        too_seldom = known[self._pairs] & (lead <= 0) & (lead + disaster > 0) & (self._risk > SELDOM)
        known &= ~np.isin(rows, rivals.rows[too_seldom])
        return SafePolicy(process, replace(table, visits=visits, known=known, steps=len(dataset)), too_seldom)


def _stake(dataset: OfflineDataset, values: Floats) -> float:
    """What a disaster would cost: the fall to the worst step that was logged, or more."""
    means = np.bincount(dataset.action, dataset.reward) / np.maximum(np.bincount(dataset.action), 1)
    unseen = DISASTER * np.abs(means).max(initial=0) / (1 - dataset.info.discount)
    return float((values[dataset.state] - dataset.outcomes(values)).max(initial=unseen))


def _standard_errors(dataset: OfflineDataset, values: Floats, rivals: Rivals) -> Floats:
    """The standard error of each rival's advantage."""
    squares, usual = dataset.scatter(dataset.outcomes(values))
    variances = (squares + usual) / np.maximum(dataset.tries, 1) ** 2
    return np.asarray(np.sqrt(variances[rivals.rows] + variances[rivals.baselines]))


def _price_of_gaps(dataset: OfflineDataset, world: TransitionTable, gaps: Floats, rivals: Rivals) -> Floats:
    """The price that cancels what a rival gains by leading to untried actions, or away from them."""
    info = dataset.info
    more = world.transitions[rivals.rows] - world.transitions[rivals.baselines]
    is_gap = gaps >= 1
    later = more @ np.where(is_gap, 0, gaps)
    toward = more.maximum(0) @ is_gap + later.clip(min=0)
    away = -(more.minimum(0) @ is_gap + later.clip(max=0))
    return np.asarray(toward * (info.typical - info.least) + away * (info.most - info.typical))


def _confounded(dataset: OfflineDataset, rows: Indices, own: Indices) -> Mask:
    """The pairs whose action was logged in another part of a bin than the baseline's, and so is no rival."""
    tries = np.maximum(dataset.tries, 1)
    found = np.zeros(len(rows), bool)
    for number in dataset.info.binned:
        values = dataset.info.logged_values(number)[dataset.logged]
        means = dataset.means(values)
        squares = dataset.scatter(values)[0]
        spread = np.sqrt((squares[rows] + squares[own]) / (tries[rows] + tries[own]))
        found |= np.abs(means[rows] - means[own]) > _MOST_IMBALANCE * spread + 1e-9 * np.abs(means[own])
    return found
