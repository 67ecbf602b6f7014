"""What a tree is worth according to recorded play, and how sure that is.

The tree is solved exactly in the world that the steps describe. Two things leave that in doubt.

*Chance.* To first order, a step moves the estimate by visits(row) / tries(row) times its deviation from
its row's mean outcome. Those moves are summed by episode, and the episodes are resampled.

*Gaps.* Where a tree takes an action that has no steps, what follows may be worth anything that the logged
rewards allow. Each end of an interval takes the worst case for each gap.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from btopt.decisions.mdp import Floats, Indices
from btopt.decisions.process import STUCK, Process, facts_of
from btopt.evaluate.exact import ExactEvaluator, PolicyValue
from btopt.evaluate.verdict import Score
from btopt.tree.nodes import Tree
from btopt.worlds.logs.dataset import OfflineDataset

RESAMPLES = 4000
MOST_GROUPS = 500
"""More episodes than this are resampled in so many groups."""
FEWEST_STRETCHES = 5
MOST_GAPS = 0.25
"""The logs cannot tell anything that rests on gaps for more than this share."""


@dataclass(frozen=True, eq=False)
class OffPolicyEstimate:
    """A tree's return, or the difference between two, with all that it rests on."""

    play: OfflineDataset
    value: float
    visits: Floats
    """The discounted visits to each row of the world."""
    moves: Floats
    """How far each step moves the value."""
    by_state: Floats
    variance: float
    """That of a step's outcome within a row, as a rule."""

    def __sub__(self, other: OffPolicyEstimate) -> OffPolicyEstimate:
        return OffPolicyEstimate(
            self.play,
            self.value - other.value,
            self.visits - other.visits,
            self.moves - other.moves,
            self.by_state - other.by_state,
            max(self.variance, other.variance),
        )

    @property
    def gaps(self) -> float:
        """The discounted chance of coming to an action that has no steps."""
        visits = self.visits[self.play.tries == 0]
        return float(max(visits.clip(min=0).sum(), -visits.clip(max=0).sum()))

    def bounds(self, confidence: float) -> tuple[float, float]:
        """Below and above the value, each with that one-sided confidence."""
        setting, visits = self.play.setting, self.visits[self.play.tries == 0]
        extremes = np.outer(visits, [setting.least - setting.typical, setting.most - setting.typical])
        margin, widest = self._margin(confidence), setting.most - setting.least
        low, high = extremes.min(axis=1).sum() - margin, extremes.max(axis=1).sum() + margin
        return self.value + max(float(low), -widest), self.value + min(float(high), widest)

    def _margin(self, confidence: float) -> float:
        from scipy.special import ndtri, stdtrit

        if (count := len(self._by_episode)) < FEWEST_STRETCHES:
            return np.inf
        # The bootstrap is too narrow on few episodes, by Student's factor.
        widening = stdtrit(count - 1, confidence) / ndtri(confidence) * np.sqrt(count / (count - 1))
        return float(widening * np.quantile(np.abs(self._errors), 2 * confidence - 1))

    @cached_property
    def _by_episode(self) -> Floats:
        stretches = np.cumsum(np.diff(self.play.stretch, prepend=-1) != 0) - 1
        return np.bincount(stretches % MOST_GROUPS, self.moves).astype(float)

    @cached_property
    def _errors(self) -> Floats:
        """Resampling cannot show an outcome that never came up, so each row gets one more step's doubt."""
        rng, sums, setting, tries = (
            np.random.default_rng(0),
            self._by_episode,
            self.play.setting,
            self.play.tries,
        )
        variance = self.variance * ((self.visits[tries > 0] / tries[tries > 0]) ** 2).sum()
        if setting.starts_seen:
            variance += setting.start @ (self.by_state - self.value) ** 2 / setting.starts_seen
        resampled = sums[rng.integers(len(sums), size=(RESAMPLES, len(sums)))].sum(axis=1)
        return np.asarray(resampled + rng.normal(0, np.sqrt(variance), RESAMPLES))


class LoggedEvaluator:
    def __init__(self, play: OfflineDataset) -> None:
        self.play, self._exact = play, ExactEvaluator(play.world, facts_of(play.world))

    def worth(self, tree: Tree) -> PolicyValue:
        """The tree must be bound."""
        return self._exact.worth(tree)

    def appraise(self, worth: PolicyValue) -> OffPolicyEstimate:
        play, process, tries = self.play, worth.process, self.play.tries
        rows, places = rows_of(process), list(process.offers)
        then = np.array([places.index(choice.then) for choice in process.choices] + [-1])[process.choice]
        visits, moves = np.zeros(len(tries)), np.zeros(len(play))
        for place in np.unique(then[rows >= 0]):
            going, here = (then == place) & (rows >= 0), process.place == place
            share = np.bincount(rows[going], worth.visits[going], len(tries))
            values = np.zeros(len(play.world.states))
            values[process.state[here]] = worth.values[here]
            outcomes = play.outcomes(values)
            moves += (share / np.maximum(tries, 1))[play.row] * (outcomes - play.means(outcomes)[play.row])
            visits += share
        variance = play.scatter(play.outcomes(worth.by_state))[1]
        return OffPolicyEstimate(play, worth.value, visits, moves, worth.by_state, variance)

    def score(self, worth: PolicyValue) -> Score:
        return replace(worth.score, interval=self.appraise(worth).bounds(0.975))


def rows_of(process: Process) -> Indices:
    """The world's row for each pair, or -1 where no action runs."""
    action = np.array([choice.action for choice in process.choices] + [0])[process.choice]
    return np.where(
        process.choice == STUCK, -1, process.world.rows[action, process.state[process.mdp.owners]]
    )
