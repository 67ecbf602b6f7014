"""The one error that users see: where, why, and the likely fix."""

from collections.abc import Iterable
from typing import NamedTuple


class Location(NamedTuple):
    """A file, and a line in it."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class InputError(Exception):
    """Something is wrong with what the user gave us. The command line prints it and exits 2."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message, location)
        self.message, self.location = message, location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message

    def at(self, location: Location | None) -> "InputError":
        """This error, placed at `location` unless it already has a place."""
        return InputError(self.message, self.location or location)


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known name or lists them."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), by_folded, n=1):
        return f" Did you mean '{by_folded[close[0]]}'?"
    names = list(by_folded.values())
    return f" Known: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}." if names else ""
