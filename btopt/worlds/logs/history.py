"""Whether what came before a step predicts its outcome, beyond what the logged variables do.

The table assumes that it does not. A step's outcome is its reward plus the value of what follows, which
covers rewards, ends and next states. Among steps with the same state and action, each gets a log-rank score
for a feature of its history: −log of the share of those steps that have at least as much of it. The
statistic is the sum of score × (outcome − mean outcome). The scores stress the extreme histories, which a
proposal may make the usual ones. Under the table's assumption they are at most exponential, and a saddlepoint
approximation gives a p-value that holds even if the evidence is a single disaster.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from btopt.decisions.dataset import OfflineDataset, Rivals
from btopt.domain.arrays import Floats, Indices, Mask
from btopt.evaluate.contract import ALPHA
from btopt.evaluate.exact import rounding_error
from btopt.worlds.logs.caveat import Caveat, action_shares

MOST_STEPS = 500_000
WINDOWS = (8, 40)
"""An action's share is taken over so many steps before. No feature has more levels than the last."""
LEAST_SHIFT = 0.02
"""Actions are tested if the proposal changes their share of the steps by this much."""
LEAST_DRIFT = 0.1
"""The standard deviations by which a proposal must move a variable's mean for its past to bear on it."""
LEAST_EFFECT = 0.25
"""An effect counts if it could cost this share of the gain."""
DISASTER, NEARLY_WORST = 5, 0.7
"""A disaster falls short by so many standard deviations, and by this share of what the worst step does."""
STEPS_A_CELL = 50
"""Bins are cut finer, so that history does not stand in for the exact value, down to about so many steps."""
NEIGHBOURS, MOST_SHARED = 3, 0.3
"""Exact values explain an effect, if so many steps that are nearest in them show this share of it."""
_ADVICE = "Something that matters is not logged. Log it too, such as a heat, a cooldown or a speed."


class _Feature(NamedTuple):
    """Something about each step's history, as a small whole number that may do harm where it is high."""

    subject: str
    levels: Indices
    rivals: Mask | None
    """The rivals by which the proposal changes it. None if the proposal does not."""


class HistoryTest:
    """The test of one proposal: the values of the states under it, and its visits to the table's rows."""

    def __init__(self, dataset: OfflineDataset, rivals: Rivals, values: Floats, visits: Floats) -> None:
        self._dataset, self._rivals, self._visits = dataset, rivals, visits
        steps = self._steps = dataset if len(dataset) <= MOST_STEPS else dataset.subset(slice(MOST_STEPS))
        self._cell = _cells(steps)
        self._shares = action_shares(dataset, visits)
        self._samples = list(self._losses(steps.outcomes(values) + steps.shaping))

    def caveats(self, before: Floats, gain: float) -> Iterator[Caveat]:
        """The effects of history that matter, given the input's visits and the gain in each step."""
        for family in (list(self._past_actions(before)), list(self._past_states(before))):
            found = []
            for feature in family:
                scores = _log_rank_scores(self._cell, feature.levels)
                for action, steps, losses in self._samples:
                    chance = _p_value(scores[steps], losses)
                    if chance < ALPHA / len(family) / len(self._samples):
                        effect = self._effect(steps, losses, _telling(scores[steps], losses))
                        if self._shares[action] * effect > LEAST_EFFECT * gain:
                            found.append((feature.rivals is None, chance, action, feature))
            if found:
                *_, action, feature = min(found, key=lambda each: each[:2])
                name = self._steps.info.vocabulary.actions[action]
                sentence = f"What comes of {name} depends on {feature.subject}, which no variable shows."
                yield Caveat(f"{sentence} {_ADVICE}", feature.rivals)

    def _losses(self, outcomes: Floats) -> Iterator[tuple[int, Indices, Floats]]:
        """Each action that the proposal uses, its steps, and how far each falls short of its cell's mean.

        Disasters are given again on their own, so that the usual noise cannot drown them.
        """
        for action in np.flatnonzero(self._shares >= LEAST_SHIFT).tolist():
            steps = np.flatnonzero(self._steps.action == action)
            losses = _centred(-outcomes[steps], self._cell[steps])
            if len(steps) and losses.max() > rounding_error(outcomes):
                yield action, steps, losses
                if (is_disaster := losses > max(DISASTER * losses.std(), NEARLY_WORST * losses.max())).any():
                    yield action, steps, _centred(losses * is_disaster, self._cell[steps])

    def _effect(self, steps: Indices, losses: Floats, chosen: Indices) -> float:
        """The mean loss of the chosen steps. 0 if those nearest in exact values share most of it."""
        from scipy.spatial import KDTree

        effect, info = float(losses[chosen].mean()), self._steps.info
        if not info.binned or len(steps) <= NEIGHBOURS:
            return effect
        values = np.column_stack([info.logged_values(n)[self._steps.logged[steps]] for n in info.binned])
        values += np.random.default_rng(0).normal(0, 1e-9, values.shape)  # Ties are broken at random.
        points = np.column_stack([values / values.std(axis=0), 1e3 * self._steps.state[steps]])
        nearest = KDTree(points).query(points[chosen], NEIGHBOURS + 1)[1]
        return effect if losses[np.asarray(nearest)[:, 1:]].mean() < MOST_SHARED * effect else 0

    def _past_actions(self, before: Floats) -> Iterator[_Feature]:
        """For each action that the proposal takes more often, or less, how much of that a history has."""
        steps, index = self._steps, np.arange(len(self._steps))
        shifts = self._shares - action_shares(self._dataset, before)
        # Of two actions, less of one is more of the other.
        for action in np.flatnonzero((shifts if len(shifts) == 2 else np.abs(shifts)) >= LEAST_SHIFT):
            subject = f"how often {steps.info.vocabulary.actions[action]} ran just before"
            rivals = shifts[action] * self._rivals.leads(self._dataset.row_action == action) > 0
            is_toward = (steps.action == action) == (shifts[action] > 0)
            yield _Feature(subject, np.minimum(steps.run_lengths(is_toward), WINDOWS[-1]), rivals)
            totals = np.append(0, is_toward.cumsum())
            for window in WINDOWS:
                span = np.minimum(steps.age, window)
                counts = (totals[index] - totals[index - span]) * window // np.maximum(span, 1)
                yield _Feature(subject, counts, rivals)

    def _past_states(self, before: Floats) -> Iterator[_Feature]:
        """For each variable, whether its last change was a rise or a fall."""
        steps, info = self._steps, self._steps.info
        for number, name in enumerate(info.logged_states.names):
            codes = info.logged_states.codes[number, steps.logged]
            change = np.sign(np.diff(codes, prepend=0)) * (steps.age > 0)
            by_row = info.states.codes[number, self._dataset.row_state]
            was, now = (by_row @ visits / (visits.sum() or 1) for visits in (before, self._visits))
            is_moved = abs(now - was) > LEAST_DRIFT * info.states.codes[number, steps.state].std() + 1e-9
            rivals = np.ones(len(self._rivals.rows), bool) if is_moved else None
            for sign in (1, -1) if change.any() else ():
                yield _Feature(f"the last change in '{name}'", 1 + sign * change, rivals)


def _cells(steps: OfflineDataset) -> Indices:
    """A number for each step that is equal where the action, the state and nearly the exact values are."""
    info = steps.info
    keys = steps.state.astype(np.int64) * len(info.vocabulary.actions) + steps.action
    cell = np.unique(keys, return_inverse=True)[1]
    parts = int((len(steps) / STEPS_A_CELL / (cell.max() + 1)) ** (1 / max(len(info.binned), 1)))
    for number in info.binned if parts > 1 else ():
        # Steps with equal values get equal ranks.
        codes, bins = info.logged_states.codes[number, steps.logged], info.states.codes[number, steps.state]
        counts, sizes = np.bincount(codes), np.bincount(bins)
        rank = (counts.cumsum() - counts)[codes] - (sizes.cumsum() - sizes)[bins]
        cell = np.unique(cell * parts + rank * parts // sizes[bins], return_inverse=True)[1]
    return cell


def _centred(values: Floats, cell: Indices) -> Floats:
    return np.asarray(values - np.bincount(cell, values)[cell] / np.bincount(cell)[cell])


def _log_rank_scores(cell: Indices, levels: Indices) -> Floats:
    width = int(levels.max()) + 1
    keys = cell * width + levels
    counts = np.bincount(keys, minlength=(cell.max() + 1) * width).reshape(-1, width)
    at_least = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.asarray(np.log(at_least[cell, 0] / at_least[cell, levels]))


def _p_value(scores: Floats, losses: Floats) -> float:
    """The chance of so high a sum of score × loss with exponential scores, by Barndorff-Nielsen's r*."""
    from scipy.optimize import brentq
    from scipy.special import ndtr

    total = float(scores @ losses)
    if total <= 2 * np.sqrt(losses @ losses):  # Far from any level that is tested.
        return 1
    tilt = brentq(lambda t: (losses / (1 - t * losses)).sum() - total, 0, (1 - 1e-12) / losses.max())
    root = np.sqrt(2 * (tilt * total + np.log1p(-tilt * losses).sum()))
    wald = tilt * np.linalg.norm(losses / (1 - tilt * losses))
    return float(ndtr(-root - np.log(wald / root) / root))


def _telling(scores: Floats, losses: Floats) -> Indices:
    """The steps from the score upwards that sets their losses apart most clearly."""
    levels = (2 * scores).astype(np.int64)
    sums, counts = (np.bincount(levels, weights)[::-1].cumsum() for weights in (losses, None))
    return np.flatnonzero(levels >= levels.max() - (sums / np.sqrt(counts)).argmax())
