"""The learners by name, each a choice of parts, and the numbers that steer those parts."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any, Literal

from btopt.errors import InputError, suggest

CHOICES = ("epsilon", "metropolis")
PLANNINGS = ("none", "backward", "priority", "replay")
MAX_TRACE = 10_000
SAMPLES = 10
"""The tries that make a pair known to a learner without a model."""


@dataclass(frozen=True)
class Settings:
    """A learner's parts and numbers. None leaves one to the learner, which may take it from the world."""

    discount: float | None = None
    """γ, in place of the world's."""
    alpha: float | None = None
    """α, the step size."""
    initial_q: float | None = None
    """The Q of an untried pair, for a learner without optimism."""
    trace: int | None = None
    """n, the pairs that one step updates. 1 switches the multi-step update off."""
    trace_decay: float | None = None
    """λ."""
    cut_trace: bool | None = None
    """Whether an exploratory choice hides what follows it from the pairs before it."""
    choice: Literal["epsilon", "metropolis"] | None = None
    epsilon: float | None = None
    temperature: float | None = None
    """T₀. After N episodes the temperature is T₀ · cooling^(N^cooling_power)."""
    cooling: float | None = None
    cooling_power: float | None = None
    planning: Literal["none", "backward", "priority", "replay"] | None = None
    """Which decisions are updated from the model between steps. "none" switches backward updates off."""
    effort: int | None = None
    """How many of the model's outcomes planning may read for each step."""
    finish: bool | None = None
    """Whether the planning that is pending after the last step is completed."""
    optimism: float | None = None
    """How much a planner adds to the Q of a little-tried pair. 0 for not at all."""
    curiosity: float | None = None
    """κ. Planning adds κ√τ to the reward of a pair that has not been tried for τ steps."""
    recency: float | None = None
    """The count model weighs step t by t^recency, so that it follows a world that changes."""
    exploring_starts: bool | None = None
    """Whether episodes in a known table start everywhere, rather than where the world starts them."""
    episode_steps: int | None = None
    """Where an episode in a known table is cut off."""
    episodes: int | None = None
    """Learning stops after so many."""

    def __post_init__(self) -> None:
        for name, known in (("choice", CHOICES), ("planning", PLANNINGS)):
            if (word := getattr(self, name)) not in (None, *known):
                raise InputError(f"unknown {name} '{word}'.{suggest(str(word), known)}")
        for name, (holds, wanted) in _RANGES.items():
            if (value := getattr(self, name)) is not None and (isinstance(value, str) or not holds(value)):
                raise InputError(f"{name} must be {wanted}, not {value!r}.")

    @property
    def plans(self) -> bool:
        """Whether the learner updates from a model between steps."""
        return self.planning != "none"

    def over(self, defaults: "Settings") -> "Settings":
        """These settings, with `defaults` wherever they have none."""
        return replace(defaults, **{name: value for name, value in vars(self).items() if value is not None})


_SHARE = (lambda x: 0 <= x <= 1, "from 0 to 1")
_RATE = (lambda x: 0 < x <= 1, "above 0 and at most 1")
_SIZE = (lambda x: 0 <= x < inf, "a number from 0 up")
_COUNT = (lambda x: 1 <= x < 2**62 and x % 1 == 0, "a whole number from 1 up")
_RANGES: dict[str, tuple[Any, str]] = {
    "discount": (lambda x: 0 < x < 1, "above 0 and below 1"),
    "trace": (lambda x: 1 <= x <= MAX_TRACE and x % 1 == 0, f"a whole number from 1 to {MAX_TRACE:,}"),
    "initial_q": (lambda x: abs(x) < inf, "a number"),
    "recency": (lambda x: 0 <= x <= 8, "from 0 to 8"),
    **dict.fromkeys(("trace_decay", "epsilon"), _SHARE),
    **dict.fromkeys(("alpha", "cooling", "cooling_power"), _RATE),
    **dict.fromkeys(("temperature", "optimism", "curiosity"), _SIZE),
    **dict.fromkeys(("effort", "episode_steps", "episodes"), _COUNT),
}

PAPER = Settings(
    discount=0.9,
    alpha=0.4,
    trace_decay=0.85,
    cut_trace=False,
    temperature=500,
    cooling=0.99,
    cooling_power=1,
    finish=False,
    optimism=0,
    exploring_starts=False,
    episodes=1000,
)
"""The paper's settings, for any learner. Its n of 10 is the default, and the cooling is ours."""

_COMMON: dict[str, Any] = {
    "trace": 1,
    "trace_decay": 0.85,
    "cut_trace": True,
    "choice": "epsilon",
    "epsilon": 0.1,
    "cooling": 0.95,
    "cooling_power": 0.5,
    "exploring_starts": True,
    "planning": "none",
    "finish": True,
    "optimism": 0,
    "curiosity": 0,
    "recency": 0,
}
_PARTS: dict[str, dict[str, Any]] = {
    "dp-samq": {
        "choice": "metropolis",
        "trace": 10,
        "planning": "backward",
        "optimism": 0.7,
        "cooling": 0.99,
    },
    "samq": {"choice": "metropolis", "trace": 10},
    "saq": {"choice": "metropolis"},
    "gq": {},
    "sweeping": {"planning": "priority", "optimism": 0.7},
    "dyna-q": {"planning": "replay", "recency": 2},
    "dyna-q-plus": {"planning": "replay", "recency": 2, "curiosity": None},
}
LEARNERS = (*_PARTS, "exact")


def settings_of(learner: str, given: Settings | None = None) -> Settings:
    """The parts and numbers of a learner that takes steps, overridden by any that are `given`."""
    if learner == "exact":
        raise InputError("the learner 'exact' needs a world whose table is known. Use 'dp-samq'.")
    if learner not in _PARTS:
        raise InputError(f"unknown learner '{learner}'.{suggest(learner, LEARNERS)}")
    return (given or Settings()).over(Settings(**_COMMON | _PARTS[learner]))


def check_run(seed: int, steps: int | None) -> None:
    """Refuse a negative seed or number of steps."""
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}.")
    if steps is not None and steps < 0:
        raise InputError(f"the number of steps must be 0 or more, not {steps}.")
