"""What a tree is worth where it can only be played: by episodes, paired on their seeds."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from btopt.decisions.mdp import Floats
from btopt.evaluate.verdict import EPISODE_LIMIT, Score, Verdict

ALPHA = 0.01
FEWEST = 30
"""No verdict rests on fewer episodes."""


class SeedStream(IntEnum):
    """Each has seeds of its own, so that a verdict is given on episodes that nothing was fitted to."""

    learning = 0
    sampling = 1
    selection = 2
    verification = 3


class EpisodeSeed(NamedTuple):
    """One episode to play."""

    purpose: SeedStream
    number: int
    seed: int

    def __str__(self) -> str:
        return f"{self.purpose.name} episode {self.number + 1} (seed {self.seed})"


class Episode(NamedTuple):
    value: float
    """The discounted return."""
    total: float
    length: int


Play = Callable[[Sequence[EpisodeSeed]], Iterable[Episode]]


def ticket(seed: int, purpose: SeedStream, number: int) -> EpisodeSeed:
    """The seeds stay below 2^31, which every generator takes."""
    return EpisodeSeed(purpose, number, seed * 2654435761 % 2**30 + purpose * 2**27 + number)


def horizon(discount: float) -> int:
    """Where an episode that does not end is cut off: what follows is under 1/10,000 of any return."""
    return max(EPISODE_LIMIT, math.ceil(math.log(1e-4) / math.log(discount)))


def score_of(episodes: Sequence[Episode]) -> Score:
    values, totals, lengths = np.array(episodes, float).T
    return Score(float(values.mean()), float(totals.mean()), float(lengths.mean()), _interval(values))


def gains(before: Sequence[Episode], after: Sequence[Episode]) -> Floats:
    return np.array([new.value - old.value for old, new in zip(before, after, strict=True)])


def paired_verdict(before: Sequence[Episode], after: Sequence[Episode]) -> Verdict:
    """A one-sided t-test on the gain in each pair of episodes."""
    gain = gains(before, after)
    noise = 1e-9 * max(abs(episode.value) for episode in before)
    better = bool(gain.mean() - _margin(gain, 1 - ALPHA) > noise)
    low, high = _interval(gain)
    evidence = (
        f"{gain.mean():.4g} (95% interval {low:.4g} to {high:.4g}) over {len(gain):,} fresh pairs of episodes"
    )
    reason = (
        f"The return rises by {evidence}." if better else f"No gain is shown: the rewrite's is {evidence}."
    )
    return Verdict(score_of(before), score_of(after), better, reason, (low, high))


def episodes_needed(gain: Floats, most: int) -> int:
    """How many pairs would show a gain like the one in this earlier sample, and measure it to a tenth."""
    if gain.mean() <= 0:  # Bad luck may have hidden a gain.
        return max(most, FEWEST) if gain.mean() + 2 * standard_error(gain) > 0 else FEWEST
    return int(
        np.clip((20 * gain.std(ddof=1) / gain.mean()) ** 2, max(min(100, most), FEWEST), max(most, FEWEST))
    )


def standard_error(sample: Floats) -> float:
    return float(sample.std(ddof=1) / math.sqrt(len(sample)))


def _interval(sample: Floats) -> tuple[float, float]:
    margin = _margin(sample, 0.975)
    return float(sample.mean() - margin), float(sample.mean() + margin)


def _margin(sample: Floats, confidence: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(len(sample) - 1, confidence)) * standard_error(sample)
