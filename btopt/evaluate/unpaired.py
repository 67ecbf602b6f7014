"""Two trees compared by episodes that each played on its own, with Welch's t-test.

Some episodes may be *shared*: the trees agree at every step, so either may have played them. Until they
first disagree the trees play alike, so both have the same chance p of an episode that is not shared. A tree's
mean is (1 − p) × that of the shared episodes + p × that of its own, whoever played the shared ones.
"""

import math

import numpy as np

from btopt.domain.arrays import Floats
from btopt.evaluate.contract import ALPHA, INTERVAL_END, Comparison, Interval, Score
from btopt.evaluate.exact import rounding_error

_RETURN, _SCORE = range(2)


def compare_episodes(old: Floats, new: Floats, shared: Floats) -> Comparison:
    """The comparison of these episodes. Each is a row: its discounted return, its score and its length."""
    total = len(old) + len(new) + len(shared)
    share = 1 - len(shared) / total
    usual = shared.mean(axis=0) if len(shared) else np.zeros(3)

    def margin(column: int, difference: float, confidence: float, *samples: tuple[float, Floats]) -> float:
        """For a weighted sum of the samples' means, which moves with `share` by `difference`."""
        parts = [
            (weight**2 * s[:, column].var(ddof=1) / len(s), len(s)) for weight, s in samples if len(s) > 1
        ]
        return _welch_margin([*parts, (difference**2 * share * (1 - share) / total, total)], confidence)

    def score(own: Floats) -> Score:
        lead = own.mean(axis=0) - usual
        value, episode_return, length = (usual + share * lead).tolist()
        spread = margin(_RETURN, lead[_RETURN], INTERVAL_END, (share, own), (1 - share, shared))
        return Score(value, episode_return, length, (value - spread, value + spread))

    def gain(column: int, confidence: float) -> Interval:
        lead = float(new[:, column].mean() - old[:, column].mean())
        spread = margin(column, lead, confidence, (share, old), (share, new))
        spread += rounding_error(np.append(old[:, column], new[:, column]))
        return share * lead - spread, share * lead + spread

    alike = f", and {len(shared):,} that both trees would play alike" if len(shared) else ""
    return Comparison(
        before=score(old),
        after=score(new),
        evidence=f"over {len(old):,} logged episodes of the old tree and {len(new):,} of the new{alike}",
        sure_gain=max(gain(_RETURN, 1 - ALPHA)[0], 0),
        interval=gain(_RETURN, INTERVAL_END),
        score_interval=gain(_SCORE, INTERVAL_END),
    )


def _welch_margin(parts: list[tuple[float, int]], confidence: float) -> float:
    """The one-sided margin of a sum of independent terms, each a variance and its sample's size."""
    from scipy.special import stdtrit

    if not (variance := sum(part for part, _ in parts)):
        return 0
    freedom = 1 / sum((part / variance) ** 2 / (count - 1) for part, count in parts)
    return float(stdtrit(freedom, confidence)) * math.sqrt(variance)
