"""A TOML file as entries that know their line, and that refuse a value of the wrong type."""

from __future__ import annotations

import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from btopt.errors import InputError, Location, suggest
from btopt.files import decode, read_bytes

MAX_BYTES = 4 << 20

Keys = tuple[str | int, ...]

_BASIC_STRING = r'"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"'
_LITERAL_STRING = r"'''.*?'{3,5}|'[^']*'"
_TOKEN = re.compile("|".join([_BASIC_STRING, _LITERAL_STRING, r"#[^\n]*", r"[\[\]{}\n]"]), re.DOTALL)
_CLOSERS = {"[": "]", "{": "}"}
_CONTAINERS: dict[type, str] = {dict: "a table", list: "a list"}
_SYNTAX_FIXES = {
    "Invalid value": 'Use plain spaces, and straight "quotes" around text; write 0.5 and true just so.',
    "Invalid statement": "Begin each line with a key, a [section] or #.",
    "Found invalid character": "Remove it, and save the file with Unix or Windows line ends.",
    "Cannot overwrite": "Give each key once.",
    "Cannot declare": "Give each section once; a list of them is written [[events]].",
    "Expected ']'": 'Quote a name with ports or spaces: [actions."Patrol(speed=2)"].',
    "Expected newline": 'Put an expression in "quotes", and write decimals with a point.',
    "Invalid initial character": "Keep each { ... } on one line, with no comma before its end.",
}


@dataclass(frozen=True)
class TomlEntry:
    """A value in a TOML file, with the keys that lead to it."""

    value: Any
    """None for a key that the file leaves out."""
    keys: Keys
    path: Path
    source: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> TomlEntry:
        return self._child(key, self.expect(dict, "a table").get(key) if self else None)

    @property
    def name(self) -> str:
        """The nearest key that is no index."""
        return next((key for key in reversed(self.keys) if isinstance(key, str)), "")

    @property
    def location(self) -> Location:
        """Its line, or that of the nearest table around it that the file has."""
        return Location(str(self.path), _line_of(self.keys, self.source + "\n"))

    def fail(self, message: str) -> NoReturn:
        """Raise an InputError at this entry."""
        raise InputError(message, self.location)

    @contextmanager
    def located(self) -> Iterator[None]:
        """Place at this entry any error that has no place yet."""
        try:
            yield
        except InputError as error:
            raise error.at(self.location) from None

    def expect(self, types: type | tuple[type, ...], wanted: str) -> Any:
        """The value, which must be of one of the types. `wanted` says so to the user."""
        if not self:
            self.fail(f"'{self.name}' is missing. Add it: {wanted}.")
        if type(self.value) not in (types if isinstance(types, tuple) else (types,)):
            found = _CONTAINERS.get(type(self.value)) or repr(self.value)[:60]
            self.fail(f"found {found} in '{self.name}'. Write {wanted}.")
        return self.value

    def table(self, known: Collection[str] | None = None) -> dict[str, TomlEntry]:
        """The entries under this one, whose keys must all be `known`."""
        entries = {key: self[key] for key in self.expect(dict, "a table of key = value")} if self else {}
        for key, entry in entries.items():
            if known is not None and key not in known:
                entry.fail(f"unknown key '{key}'.{suggest(key, known)}")
        return entries

    def items(self) -> list[TomlEntry]:
        """The entries of this list."""
        values = self.expect(list, "a list in [brackets]") if self else []
        return [self._child(index, value) for index, value in enumerate(values)]

    def _child(self, key: str | int, value: Any) -> TomlEntry:
        return TomlEntry(value, (*self.keys, key), self.path, self.source)


def read_toml(path: Path) -> TomlEntry:
    """The top level of a TOML file."""
    source = decode(read_bytes(path, MAX_BYTES), path)
    try:
        return TomlEntry(tomllib.loads(source), (), path, source)
    except RecursionError:
        raise InputError("nests its brackets too deeply. Flatten them.", Location(str(path))) from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else source.rstrip().count("\n") + 1
        fixes = (fix for start, fix in _SYNTAX_FIXES.items() if cause.startswith(start))
        message = f"is not valid TOML: {cause}. {next(fixes, 'Check the quotes, commas and brackets.')}"
        raise InputError(message, Location(str(path), line)) from None


def _line_of(keys: Keys, source: str) -> int | None:
    """The first line by whose end the text holds as many of these keys as it ever does.

    tomllib tells no lines, so it is given beginnings of the text, with their open brackets closed.
    """
    closers = ""
    cuts = [(0, closers)]
    for token in _TOKEN.finditer(source):
        if token[0] == "\n":
            cuts.append((token.end(), closers))
        elif token[0] in _CLOSERS:
            closers = _CLOSERS[token[0]] + closers
        elif token[0] in _CLOSERS.values():
            closers = closers[1:]

    def depth(cut: tuple[int, str]) -> int:
        value: Any = tomllib.loads(source[: cut[0]] + cut[1])
        for found, key in enumerate(keys):
            try:
                value = value[key]
            except LookupError:
                return found
        return len(keys)

    first = bisect_left(cuts, depth(cuts[-1]), key=depth)
    return source.count("\n", 0, cuts[first - 1][0]) + 1 if first else None
