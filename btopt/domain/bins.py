"""Where to cut a real variable into bins."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from btopt.expressions.rounding import roundest

CELLS = 1000
"""About how many cells the binned variables make between them, unless the user says otherwise."""


def default_count(variables: int) -> int:
    """How many bins each of so many variables gets."""
    return int(min(max(round(CELLS ** (1 / max(variables, 1))), 3), 12))


def edges_of(sample: Sequence[float], count: int, thresholds: Iterable[float] = ()) -> list[float]:
    """Round edges that share the sample out evenly. The tree's own thresholds displace those near them."""
    values, fixed = np.unique(sample).tolist(), sorted(set(thresholds))
    if len(values) <= count:
        gaps = [(low, high) for low, high in pairwise(values)]
    else:
        cuts = np.unique(np.quantile(sample, np.linspace(0, 1, count + 1))).tolist()
        reaches = [min(b - a, c - b) / 3 for a, b, c in zip(cuts, cuts[1:], cuts[2:], strict=False)]
        gaps = [(cut - reach, cut + reach) for cut, reach in zip(cuts[1:], reaches, strict=False)]
        gaps = gaps or [(values[0], values[1]), (values[-2], values[-1])]
    free = (roundest(low, high) for low, high in gaps if not any(low < edge <= high for edge in fixed))
    return sorted({*free, *map(float, fixed)})
