"""The choices that a user has. Each is a flag of `btopt optimize`, and a keyword of `btopt.optimize`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

from btopt.errors import InputError, suggest
from btopt.learn.settings import LEARNERS, PAPER, Settings

if TYPE_CHECKING:
    from btopt.pipeline.checkpoint import Checkpoint

METHODS = ("guards", "paper", "reorder", "edits", "rebuild")
_USED_BY = {"max_tests": ("guards", "rebuild"), "max_edits": ("edits",), "share": ("paper",)}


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
    scheduler: str | None = None
    force: bool = False
    episodes: int | None = None
    resume: str | PathLike[str] | Checkpoint | None = None
    preset: str | None = None
    alpha: float | None = None
    gamma: float | None = None
    trace_decay: float | None = None
    trace: int | None = None
    temperature: float | None = None
    cooling: float | None = None

    @property
    def settings(self) -> Settings:
        """The learner's numbers: those given one by one, over the preset's."""
        names = ("alpha", "trace_decay", "trace", "temperature", "cooling")
        given = Settings(discount=self.gamma, **{name: getattr(self, name) for name in names})
        return given.over(PAPER) if self.preset else given

    def __post_init__(self) -> None:
        _require_known("learner", self.learner, LEARNERS)
        _require_known("preset", self.preset or "paper", ["paper"])
        _ = self.settings  # Refuses a number that is out of range.
        _require_known("method", self.method, METHODS)
        for name, least in (
            ("seed", 0),
            ("steps", 0),
            ("max_tests", 0),
            ("max_edits", 0),
            ("jobs", 1),
            ("episodes", 30),
        ):
            value = getattr(self, name)
            if value is not None and value < least:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give {least} or more.")
        for name in ("tolerance", "share"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"--{name} is {getattr(self, name)}. Give a share from 0 to 1.")
        for name, methods in _USED_BY.items():
            if self.method not in methods and getattr(self, name) != getattr(Options, name):
                raise InputError(
                    f"--{name.replace('_', '-')} has no effect with --method {self.method}. "
                    f"Leave it out, or use --method {' or '.join(methods)}."
                )
        for name in ("keep", "only"):
            nodes = getattr(self, name) or ()
            object.__setattr__(self, name, (nodes,) if isinstance(nodes, str) else tuple(nodes))


def _require_known(what: str, word: str, known: Collection[str]) -> None:
    if word not in known:
        raise InputError(f"unknown {what} '{word}'.{suggest(word, known)}")
