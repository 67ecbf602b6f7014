"""The files of recorded play, in CSV or JSON Lines, read as one sheet."""

from __future__ import annotations

import glob
import io
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from btopt.errors import InputError, Location
from btopt.files import read_bytes
from btopt.worlds.csv.sheet import MAX_COLUMNS, Column, Sheet, folded
from btopt.worlds.csv.steps import REQUIRED
from btopt.worlds.entries import Entry

FLAGS = ("done", "truncated")
_MISTAKEN_FOR = {
    "done": ("terminated", "terminal", "ended", "end", "finished", "is_done", "isdone", "game_over"),
    "episode": ("episode_id", "episodeid", "episode_number", "ep"),
}


def find_logs(entry: Entry) -> list[Path]:
    """The files that a pattern names, or each of a list of patterns, beside the world file."""
    wanted, folder = 'a file or a pattern, such as "play/*.csv"', entry.path.parent
    paths: dict[Path, Path] = {}
    for item in entry.items() if isinstance(entry.value, list) and entry.value else [entry]:
        pattern = item.expect(str, wanted).replace("\\", "/")
        names = {*glob.glob(glob.escape(pattern), root_dir=folder)}
        names = names or {*glob.glob(pattern, root_dir=folder, recursive=True)}
        if not (found := [folder / name for name in sorted(names) if (folder / name).is_file()]):
            item.fail(f"no file matches {folder / pattern}. Name {wanted}, as seen from the world file.")
        paths |= {path.resolve(): path for path in found}
    return list(paths.values())


def open_log(path: Path) -> Sheet | None:
    """None for a file with no steps, such as a game leaves when it is closed at once."""
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    if path.stat().st_size < 4096 and len(_lines(path)) < (1 if is_json else 2):
        return None
    return JsonLines(path) if is_json else Sheet(path, REQUIRED)


def blame_crash(error: InputError, paths: Sequence[Path]) -> InputError:
    """The error, with its likely cause if it lies in a last line that never ended."""
    for path in paths:
        if error.location and error.location.file == str(path) and error.location.line:
            content = path.read_bytes()
            if 1 < error.location.line == content.count(b"\n") + 1:
                cause = "the file ends inside this line, as if a crash had cut it off. If so, delete the line"
                return InputError(f"{cause}. Otherwise: {error.message}", error.location)
    return error


class JsonLines(Sheet):
    """One object a line. A key that a line leaves out is an empty cell."""

    delimiter, header_line = ",", 1

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = self._read().removeprefix(b"\xef\xbb\xbf")
        try:
            options = pyarrow.json.ReadOptions(use_threads=False, block_size=1 << 24)
            table = pyarrow.json.read_json(pa.BufferReader(self._content), options)
        except pa.ArrowException:
            table = self._read_by_line()
        self._records, self.columns = np.arange(table.num_rows), {}
        for key, cells in zip(table.column_names, table.columns, strict=True):
            if not pa.types.is_nested(cells.type):
                column = _as_column(key, cells)
                if self.columns.setdefault(folded(key), column) is not column:
                    self.fail(f"the key '{key}' is written in two ways. Spell it alike on every line.")
        for name in REQUIRED:
            if name not in self.columns:
                self.fail(f"the lines have no key '{name}'. Give it on every line, as a text or a number.")

    def fail(self, message: str, row: int | None = None) -> NoReturn:
        line = next(islice(self._objects(), row or 0, None), (1, b""))[0]
        raise InputError(message, Location(str(self.path), line))

    def _objects(self) -> Iterator[tuple[int, bytes]]:
        return ((number, line) for number, line in enumerate(io.BytesIO(self._content), 1) if line.strip())

    def _read_by_line(self) -> Any:
        """Slow, but it places a fault, and lets a key hold 1 on one line and true on the next."""
        rows: list[dict[str, str]] = []
        for number, line in self._objects():
            try:
                items = json.loads(line, parse_int=str, parse_float=str, parse_constant=str).items()
            except (ValueError, AttributeError, RecursionError):
                message = (
                    'this line is not one JSON object. Write each step as {"hp": 7, ...} on its own line.'
                )
                raise InputError(message, Location(str(self.path), number)) from None
            cells = ((k, json.dumps(v) if isinstance(v, bool) else v) for k, v in items)
            rows.append({_whole(key): _whole(cell) for key, cell in cells if isinstance(cell, str)})
        keys = dict.fromkeys(key for row in rows for key in row)
        if len(keys) > MAX_COLUMNS:
            self.fail(f"has more keys than the limit of {MAX_COLUMNS:,}. Use the same ones on every line.")
        return pa.table({key: pa.array([row.get(key) for row in rows], pa.string()) for key in keys})


class JoinedLogs(Sheet):
    """The rows of several logs in turn, with only the columns that describe a step."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        first = sheets[0]
        self.path, self.delimiter, self._sheets = first.path, first.delimiter, sheets
        self._firsts = np.cumsum([0, *map(len, sheets)])
        self._records = np.arange(self._firsts[-1])
        keys = dict.fromkeys(key for sheet in sheets for key in sheet.columns if _is_read(key, sheet))
        self.columns = {key: self._joined(key) for key in keys}
        self.unread = tuple(
            dict.fromkeys(c.header for s in sheets for k, c in s.columns.items() if k not in keys)
        )
        """The headers of the other columns."""
        for name, others in _MISTAKEN_FOR.items():
            for header in self.unread:
                if name not in keys and folded(header) in others:
                    self.fail(f"there is a column '{header}', but no '{name}'. Rename it, or add '{name}'.")

        # A game that appends to its log writes the header again each time that it starts.
        is_header = np.logical_and.reduce(
            [self.columns[name].matching(f"(?i)^{name}$")[self.columns[name].codes] for name in REQUIRED]
        )
        self.run = np.repeat(np.arange(len(sheets)), np.diff(self._firsts)) + is_header.cumsum()
        """For each row, which run of the game wrote it."""
        if is_header.all():
            self.fail("there are no rows under the header. Play, and log each step.")
        if is_header.any():
            self._records, self.run = self._records[~is_header], self.run[~is_header]
            self.columns = {key: column.subset(~is_header) for key, column in self.columns.items()}

    def fail(self, message: str, row: int | None = None) -> NoReturn:
        if row is None:
            self._sheets[0].fail(message)
        index = int(self._firsts.searchsorted(self._records[row], "right")) - 1
        self._sheets[index].fail(message, int(self._records[row] - self._firsts[index]))

    def _joined(self, key: str) -> Column:
        having = next(sheet for sheet in self._sheets if key in sheet.columns)
        header, parts = having.columns[key].header, []
        for sheet in self._sheets:
            if key not in sheet.columns and key not in FLAGS:
                sheet.fail(
                    f"has no column '{header}', which {having.path.name} has. Add it, or leave one out."
                )
            parts.append(
                sheet.columns.get(key) or Column(header, pa.array([""]), np.zeros(len(sheet), np.int32))
            )
        if len(parts) == 1:
            return parts[0]
        texts = pa.concat_arrays([part.texts for part in parts]).dictionary_encode()
        recodes = np.split(np.asarray(texts.indices), np.cumsum([len(part.texts) for part in parts[:-1]]))
        codes = [recode[part.codes] for recode, part in zip(recodes, parts, strict=True)]
        return Column(header, texts.dictionary, np.concatenate(codes))


def _is_read(key: str, sheet: Sheet) -> bool:
    return key in (*REQUIRED, *FLAGS, "episode") or key.startswith("next_") or f"next_{key}" in sheet.columns


def _as_column(key: str, cells: Any) -> Column:
    cells = cells.cast(pa.string()) if pa.types.is_null(cells.type) else cells
    encoded = cells.combine_chunks().dictionary_encode(null_encoding="encode")
    texts = pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.string()).fill_null(""))
    return Column(key, texts, np.asarray(encoded.indices))


def _whole(text: str) -> str:
    """JSON can spell half of a character."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _lines(path: Path) -> list[bytes]:
    return read_bytes(path, 4096).removeprefix(b"\xef\xbb\xbf").strip().splitlines()
