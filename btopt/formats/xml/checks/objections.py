"""The versions of BehaviorTree.CPP that btopt knows, and how an objection of some of them is reported."""

from collections.abc import Iterable
from typing import NamedTuple

from btopt.errors import Location
from btopt.formats.document import Defect

V3: tuple[str, ...] = ("3.8",)
V4_8: tuple[str, ...] = ("4.8",)
V4_10: tuple[str, ...] = ("4.10",)
V4 = V4_8 + V4_10
VERSIONS = V3 + V4


class Objection(NamedTuple):
    """A reason why some versions of the engine refuse a file, or throw when they tick one of its nodes."""

    cause: str
    """In sentences, with the fix."""
    versions: tuple[str, ...] = VERSIONS
    on_tick: bool = False
    is_sure: bool = True
    """False if it depends on what the game's own code does."""
    is_fault: bool = False
    """Whether it leaves the tree with no meaning for btopt either."""
    location: Location | None = None

    def as_defect(self, possible: tuple[str, ...]) -> Defect | None:
        """The finding for a file that is meant for one of the `possible` versions."""
        if not (objecting := [version for version in possible if version in self.versions]):
            return None
        is_general = len(objecting) == len(possible)
        kind = "engine-version" if not is_general else "throws" if self.on_tick else "does-not-load"
        message = self.cause
        if self.on_tick or self.versions != VERSIONS:
            names = "" if self.versions == VERSIONS else f" {' and '.join(objecting)}"
            event = "ticking this throws" if self.on_tick else "this does not load"
            message = f"{event} in BehaviorTree.CPP{names}: {message}"
        return Defect(kind, message, self.location, is_error=is_general and self.is_sure)


def placed(location: Location, *groups: Iterable[Objection]) -> list[Objection]:
    """The objections, each at `location` unless it has a place of its own."""
    return [found._replace(location=found.location or location) for group in groups for found in group]
