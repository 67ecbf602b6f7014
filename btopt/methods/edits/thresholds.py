"""The other numbers that a threshold might be."""

from itertools import pairwise

import numpy as np

from btopt.domain.states import Variable
from btopt.expressions.rounding import roundest

_BIN_STEPS = (-0.35, 0.35, -1.2, 1.2)
"""How far a threshold is nudged, in bins."""
_ROUNDING_ROOM = (0.7, 1.3)
"""The shares of such a step between which the roundest number is taken."""


def beside(variable: Variable, threshold: float) -> list[float]:
    """The next value on either side or, for a binned variable, a short and a long step to each."""
    values = variable.values[np.isfinite(variable.values)]
    if variable.edges is None:
        return [*values[values < threshold][-1:].tolist(), *values[values > threshold][:1].tolist()]
    width = float(np.ptp(values[np.argsort(np.abs(values - threshold))[:2]])) or 1.0
    return [roundest(*sorted(threshold + step * width * x for x in _ROUNDING_ROOM)) for step in _BIN_STEPS]


def far_from(variable: Variable, threshold: float) -> list[float]:
    """The thresholds that lie 1, 2, 4, ... places to either side."""
    marks = variable.values.tolist() if variable.edges is None else variable.edges.tolist()
    if variable.edges is None and variable.values.dtype.kind == "f":
        marks = [roundest(low, float(np.nextafter(high, low))) for low, high in pairwise(marks)]
    sides = [m for m in reversed(marks) if m < threshold], [m for m in marks if m > threshold]
    return [side[2**power - 1] for side in sides for power in range(len(side).bit_length())]
