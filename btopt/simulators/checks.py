"""Checks on the numbers that a user's game or environment gives."""

import math
from typing import Any

from btopt.errors import InputError


def check_discount(discount: object) -> None:
    """Refuse a discount with which returns would not be finite, or would not count. None states none."""
    if discount is not None and not (isinstance(discount, int | float) and 0 < discount < 1):
        raise InputError(f"the discount is {discount!r}. Give a number above 0 and below 1, or leave it out.")


def checked_reward(reward: Any) -> float:
    """The reward as a float, if it is a finite number."""
    try:
        if math.isfinite(reward):
            return float(reward)
    except TypeError:
        pass
    raise InputError(f"the reward is {reward!r}. Give a finite number.")
