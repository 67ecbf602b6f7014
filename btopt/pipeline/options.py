"""The choices that a user has. Each is a flag of `btopt optimize`, and a keyword of `btopt.optimize`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from btopt.errors import InputError, suggest

LEARNERS = ("dp-samq", "samq", "saq", "gq", "sweeping", "dyna-q", "dyna-q-plus", "exact")
METHODS = ("guards", "paper", "reorder")


@dataclass(frozen=True, kw_only=True)
class Options:
    seed: int = 0
    steps: int | None = None
    learner: str = "dp-samq"
    method: str = "guards"
    tolerance: float = 0.01
    share: float = 0.5
    max_tests: int | None = None
    max_edits: int | None = None
    keep: Sequence[str] = ()
    only: Sequence[str] = ()
    jobs: int = 1
    force: bool = False

    def __post_init__(self) -> None:
        _require_known("learner", self.learner, LEARNERS)
        _require_known("method", self.method, METHODS)
        for name, least in (("seed", 0), ("steps", 0), ("max_tests", 0), ("max_edits", 0), ("jobs", 1)):
            value = getattr(self, name)
            if value is not None and value < least:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give {least} or more.")
        for name in ("tolerance", "share"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"--{name} is {getattr(self, name)}. Give a share from 0 to 1.")
        for name in ("keep", "only"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))


def _require_known(what: str, word: str, known: Collection[str]) -> None:
    if word not in known:
        raise InputError(f"unknown {what} '{word}'.{suggest(word, known)}")
