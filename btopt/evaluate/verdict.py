"""What a tree is worth, and whether another is shown to be better."""

from dataclasses import dataclass

EPISODE_LIMIT = 1000
"""Plain returns and lengths count an episode's first so many steps, since some never end."""


@dataclass(frozen=True)
class Score:
    value: float
    """The expected discounted return."""
    episode_return: float
    episode_length: float
    interval: tuple[float, float] | None = None
    """A 95% interval for `value`. None where it is exact."""


@dataclass(frozen=True)
class Regression:
    """The state in which the new tree loses the most against the old one."""

    state: str
    loss: float


@dataclass(frozen=True)
class Verdict:
    before: Score
    after: Score
    better: bool
    reason: str
    """A sentence that says why, and on what evidence."""
    interval: tuple[float, float] | None = None
    """A 95% interval for the gain. None where it is exact."""
    regression: Regression | None = None
