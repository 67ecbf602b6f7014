"""The evaluator of a world that can only be played: episodes, paired on their seeds."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from btopt.domain.arrays import Floats
from btopt.domain.trajectory import EpisodeSeed, SeedStream, Trajectory, discounted, episode_seeds
from btopt.errors import InputError
from btopt.evaluate.contract import (
    ALPHA,
    INTERVAL_END,
    Comparison,
    Evaluator,
    Gain,
    Interval,
    Quantity,
    Score,
)
from btopt.evaluate.exact import rounding_error
from btopt.formats.document import Document
from btopt.options import FEWEST_EPISODES, Options
from btopt.tree.nodes import Node

TRIAL_STEPS = 100_000
"""About the most steps that one tree plays for a score or a verdict. A race has RACE_TRIALS times as many."""
RACE_TRIALS = 3
MOST_EPISODES = 20_000
FEWEST_IN_RACE, MOST_IN_RACE = 6, 400
"""The episodes of one candidate in a race."""
USUAL_PAIRS = 100
"""A verdict on a likely gain has at least so many pairs, if it can afford them."""
STANDARD_ERRORS_WANTED = 20
"""A verdict has enough pairs to make the gain so many standard errors, if it can afford them."""
SCORE_TRIALS, SCORE_SETTLED = 3, 0.999
"""A verdict plays up to so many times its steps, until it is that sure which way the episode score goes."""
EQUAL_PAIRS = 300
"""So many pairs with equal episode scores settle that the score does not change."""

Play = Callable[[Document, Sequence[EpisodeSeed]], Iterable[Trajectory]]
_VALUE, _SCORE, _LENGTH = range(3)
"""The columns of an array of episodes."""


class RolloutEvaluator(Evaluator):
    """An evaluator by paired episodes. It chooses on one stream of seeds, and verifies on another."""

    def __init__(
        self, document: Document, play: Play, discount: float | None, options: Options, trial_steps: int
    ) -> None:
        """Without a `discount`, trees are judged by their episode scores."""
        self._document, self._play, self._discount = document, play, discount
        self._options, self._trial_steps = options, trial_steps
        self._raced: dict[Hashable, Floats] = {}
        self._failures: dict[Hashable, InputError] = {}
        self._has_refused = False

    def score(self) -> Score:
        count = self._options.episodes or self._affordable(self._race(self._document, FEWEST_EPISODES))
        return self._score(self._episodes(self._document, SeedStream.verification, range(count)))

    def gains(self, baseline: Node, candidates: Sequence[Node], effort: float) -> list[Gain]:
        """A tree whose episode score is clearly below the input's has that loss in place of its gain."""
        base, *others = (rewrite_of(self._document, root) for root in (baseline, *candidates))
        if base is not self._document and self._discount is not None:
            # It will stand unless it is beaten, so a fall in its score must come to light.
            self._race(base, min(USUAL_PAIRS, self._affordable(self._race(base, FEWEST_IN_RACE))))
        samples = (self._sample(base, other, FEWEST_IN_RACE) for other in others)
        length = np.mean([sample[:, _LENGTH].mean() for sample in samples if sample is not None] or 1)
        wanted = effort * RACE_TRIALS * self._trial_steps / max(length, 1)
        count = int(np.clip(wanted, FEWEST_IN_RACE, MOST_IN_RACE))
        return [self._gain(base, other, count) for other in others]

    def _gain(self, base: Document, other: Document, count: int) -> Gain:
        if (sample := self._sample(base, other, count)) is None:
            return Gain(-math.inf)
        gains = _gains(self._race(base, count), sample)
        return Gain(float(gains.mean()) - self._penalty(other) + self._penalty(base), _standard_error(gains))

    def _penalty(self, document: Document) -> float:
        """What turns a raced tree's gain into its loss of episode score, if that loss is clear."""
        if self._discount is None:
            return 0
        after = self._raced[self._key(document)]
        before = self._race(self._document, len(after))
        scores = _score_gains(before, after)
        if _interval(scores)[1] >= 0:
            return 0
        gain = float(_gains(before, after).mean())
        self._has_refused |= gain > 0
        return max(gain - float(scores.mean()), 0)

    def _sample(self, base: Document, other: Document, count: int) -> Floats | None:
        """A candidate's episodes, or None if it breaks a game that the baseline plays on the same seeds."""
        self._race(base, count)
        if (key := self._key(other)) not in self._failures:
            try:
                return self._race(other, count)
            except InputError as error:
                self._failures[key] = error
        return None

    def notes(self) -> list[str]:
        first = list(self._failures.values())[:1]
        notes = [f"A rewrite that made the game fail was left out. {error}" for error in first]
        if self._has_refused:
            notes.append(
                "Some rewrites raised the discounted return, but lost for lowering the episode score."
            )
        return notes

    def verify(self, candidate: Document) -> Comparison:
        """A one-sided t-test on the gain in each pair of episodes, whose number is fixed beforehand.

        If it shows a gain and leaves the episode score in doubt, more pairs are played. Those can only take
        the claim back, so they add no false ones.
        """
        is_same = candidate is self._document
        count = self._options.episodes or (FEWEST_EPISODES if is_same else self._pairs_needed(candidate))
        before, after = self._pairs(candidate, range(count))
        most = self._options.episodes or SCORE_TRIALS * min(self._affordable(before), self._affordable(after))
        while count < most and _sure_gain(before, after) > 0 and self._is_score_in_doubt(before, after):
            more = self._pairs(candidate, range(count, count := min(2 * count, most)))
            before, after = np.vstack([before, more[0]]), np.vstack([after, more[1]])
        return Comparison(
            before=self._score(before),
            after=self._score(after),
            evidence=f"over {count:,} fresh pairs of episodes",
            sure_gain=_sure_gain(before, after),
            interval=_interval(_gains(before, after)),
            score_interval=None if self._discount is None else _interval(_score_gains(before, after)),
            is_same=is_same,
        )

    def _pairs(self, candidate: Document, numbers: range) -> tuple[Floats, Floats]:
        """The input's and the candidate's episodes on the same fresh seeds."""
        before = self._episodes(self._document, SeedStream.verification, numbers)
        is_same = candidate is self._document
        return before, before if is_same else self._episodes(candidate, SeedStream.verification, numbers)

    def _is_score_in_doubt(self, before: Floats, after: Floats) -> bool:
        if self._discount is None:
            return False
        if not (gains := _score_gains(before, after)).any():
            return len(gains) < EQUAL_PAIRS
        return abs(float(gains.mean())) < _margin(gains, SCORE_SETTLED)

    def _pairs_needed(self, candidate: Document) -> int:
        """How many pairs would show the gain that the episodes for choosing suggest."""
        count = max(len(self._raced.get(self._key(candidate), ())), FEWEST_EPISODES)
        before, after = self._race(self._document, count), self._race(candidate, count)
        gains, most = _gains(before, after), min(self._affordable(before), self._affordable(after))
        if gains.mean() <= 0:  # Bad luck may have hidden a gain.
            return most if gains.mean() + 2 * _standard_error(gains) > 0 else FEWEST_EPISODES
        wanted = (STANDARD_ERRORS_WANTED * gains.std(ddof=1) / gains.mean()) ** 2
        return int(np.clip(wanted, min(USUAL_PAIRS, most), most))

    def _affordable(self, sample: Floats) -> int:
        episodes = self._trial_steps / max(sample[:, _LENGTH].mean(), 1)
        return int(np.clip(episodes, FEWEST_EPISODES, MOST_EPISODES))

    def _race(self, document: Document, count: int) -> Floats:
        """The tree's first episodes for choosing. None is played twice."""
        played = self._raced.get(key := self._key(document), np.zeros((0, 3)))
        if len(played) < count:
            more = self._episodes(document, SeedStream.selection, range(len(played), count))
            played = self._raced[key] = np.vstack([played, more])
        return played[:count]

    def _key(self, document: Document) -> Hashable:
        """The input has a key of its own, since another game may build a tree that looks the same."""
        return None if document is self._document else _content_of(document)

    def _episodes(self, document: Document, stream: SeedStream, numbers: range) -> Floats:
        played = self._play(document, episode_seeds(self._options.seed, stream, numbers))
        rewards, discount = (trajectory.rewards for trajectory in played), self._discount
        return np.array(
            [
                (discounted(each, discount) if discount else sum(each), sum(each), len(each))
                for each in rewards
            ]
        )

    def _score(self, episodes: Floats) -> Score:
        value, total, length = episodes.mean(axis=0).tolist()
        quantity = Quantity.EPISODE_SCORE if self._discount is None else Quantity.DISCOUNTED_RETURN
        return Score(value, total, length, _interval(episodes[:, _VALUE]), quantity)


def rewrite_of(document: Document, root: Node) -> Document:
    """The document with that root, or the document itself if the same files would be written."""
    rewritten = document.rewritten(root)
    return document if _content_of(rewritten) == _content_of(document) else rewritten


def _content_of(document: Document) -> Hashable:
    """What would be written of a tree. It tells apart even trees whose nodes all look alike."""
    return tuple(document.files(Path()).values())


def _gains(before: Floats, after: Floats) -> Floats:
    return after[:, _VALUE] - before[:, _VALUE]


def _score_gains(before: Floats, after: Floats) -> Floats:
    """The same rewards in another order have a sum that differs by rounding, which is no change."""
    gains = after[:, _SCORE] - before[:, _SCORE]
    return np.where(np.abs(gains) > rounding_error(before[:, [_VALUE, _SCORE]]), gains, 0)


def _sure_gain(before: Floats, after: Floats) -> float:
    gains = _gains(before, after)
    sure_gain = float(gains.mean()) - _margin(gains, 1 - ALPHA)
    return sure_gain if sure_gain > rounding_error(before[:, _VALUE]) else 0


def _standard_error(sample: Floats) -> float:
    return float(sample.std(ddof=1) / math.sqrt(len(sample)))


def _interval(sample: Floats) -> Interval:
    margin = _margin(sample, INTERVAL_END)
    return float(sample.mean() - margin), float(sample.mean() + margin)


def _margin(sample: Floats, confidence: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(len(sample) - 1, confidence)) * _standard_error(sample)
