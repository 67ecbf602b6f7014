"""Errors in the user's environment or game, with what it takes to repeat them."""

import math
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from btopt.errors import InputError, Location

_OURS = str(Path(__file__).parents[1]) + os.sep


@contextmanager
def in_episode(name: str) -> Iterator[None]:
    """`name` is such as "learning episode 3 (seed 17)". A fault of our own passes through as it is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"in {name}: {error.message}", error.location) from error.__cause__
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(_OURS)]
        frames = [
            frame for frame in frames if os.path.dirname(frame.filename) != os.path.dirname(os.__file__)
        ]
        if not frames:
            raise
        frame = next((f for f in reversed(frames) if "site-packages" not in f.filename), frames[-1])
        message = f"in {name}: {type(error).__name__}: {error}. Reset with that seed to repeat it."
        raise InputError(message, Location(frame.filename, frame.lineno)) from error


def checked_reward(reward: Any) -> float:
    try:
        if math.isfinite(reward):
            return float(reward)
    except TypeError:
        pass
    raise InputError(f"the reward is {reward!r}. Give a finite number.")
