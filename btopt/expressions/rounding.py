"""Thresholds that people can read."""

import math


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that lies above `low`, and not above `high`."""
    high = high if math.isfinite(high) else low + 2 * max(abs(low), 1)
    for digits in range(-math.ceil(math.log10(max(abs(low), abs(high)))) - 1, 330):
        if low < (rounded := round((low + high) / 2, digits)) <= high:
            return rounded + 0.0
    return high
