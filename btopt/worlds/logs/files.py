"""The files of recorded play, in CSV or JSON Lines, read as one sheet."""

import glob
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from btopt.errors import InputError, Location
from btopt.worlds.csv.readers import read_csv, read_json_lines, read_text_bytes
from btopt.worlds.csv.sheet import REQUIRED, Column, Sheet, is_variable
from btopt.worlds.entries import TomlEntry

_SMALL_BYTES = 4096
_FLAGS = ("done", "truncated")
_FIXED = (*REQUIRED, *_FLAGS, "episode")
_MISTAKEN_FOR = {
    "done": ("terminated", "terminal", "ended", "end", "finished", "is_done", "isdone", "game_over"),
    "episode": ("episode_id", "episodeid", "episode_number", "ep"),
}


def find_logs(entry: TomlEntry) -> list[Path]:
    """The files that a pattern names, or each of a list of patterns, beside the world file."""
    wanted = 'a file or a pattern, such as "play/*.csv"'
    folder = entry.path.parent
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
    """A file's rows, or None if it has none, as when a game is closed at once."""
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    if path.stat().st_size < _SMALL_BYTES:
        lines = read_text_bytes(path).strip().splitlines()
        if len(lines) < (1 if is_json else 2):
            return None
    return read_json_lines(path) if is_json else read_csv(path)


def explain_truncated_file(error: InputError, paths: Sequence[Path]) -> InputError:
    """The error, with its likely cause if it lies in a last line that never ended."""
    for path in paths:
        if error.location and error.location.file == str(path) and error.location.line:
            content = path.read_bytes()
            if 1 < error.location.line == content.count(b"\n") + 1:
                cause = "the file ends inside this line, as if a crash had cut it off. If so, delete the line"
                return InputError(f"{cause}. Otherwise: {error.message}", error.location)
    return error


def join_logs(sheets: Sequence[Sheet]) -> tuple[Sheet, NDArray[np.int64], tuple[str, ...]]:
    """The logs as one sheet of steps, which run of the game wrote each row, and the headers not read."""
    keys = dict.fromkeys(
        key for s in sheets for key in s.columns if key in _FIXED or is_variable(key, s.columns)
    )
    unread = {key: c.header for sheet in sheets for key, c in sheet.columns.items() if key not in keys}
    for name, others in _MISTAKEN_FOR.items():
        if name not in keys and (header := next(filter(None, map(unread.get, others)), None)):
            sheets[0].fail(f"there is a column '{header}', but no '{name}'. Rename it, or add '{name}'.")
    columns = {key: _joined(key, sheets) for key in keys}
    # A game that appends to its log writes the header again each time that it starts.
    is_header = np.logical_and.reduce(
        [columns[name].matching(f"(?i)^{name}$")[columns[name].codes] for name in REQUIRED]
    )
    runs = np.repeat(np.arange(len(sheets)), [len(sheet) for sheet in sheets]) + is_header.cumsum()
    steps = (column.subset(~is_header) for column in columns.values())
    return Sheet(sheets[0].header, steps, sheets[0].default_mark), runs[~is_header], tuple(unread.values())


def locate_row(paths: Sequence[Path], row: int) -> Location:
    """The file and line of a row of the joined logs. They are too large to keep, so are read again."""
    return join_logs([sheet for sheet in map(open_log, paths) if sheet])[0].columns["action"].locate(row)


def _joined(key: str, sheets: Sequence[Sheet]) -> Column:
    having = next(sheet for sheet in sheets if key in sheet.columns)
    header = having.columns[key].header
    parts = []
    for sheet in sheets:
        if key not in sheet.columns and key not in _FLAGS:
            other = Path(having.header.file).name
            sheet.fail(f"has no column '{header}', which {other} has. Add it, or leave one out.")
        empty = Column(header, pa.array([""]), np.zeros(len(sheet), np.int32), sheet.columns["action"].locate)
        parts.append(sheet.columns.get(key, empty))
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *map(len, sheets)])

    def locate(row: int) -> Location:
        index = int(starts.searchsorted(row, "right")) - 1
        return parts[index].locate(row - int(starts[index]))

    texts = pa.concat_arrays([part.texts for part in parts]).dictionary_encode()
    recodes = np.split(np.asarray(texts.indices), np.cumsum([len(part.texts) for part in parts[:-1]]))
    codes = np.concatenate([recode[part.codes] for recode, part in zip(recodes, parts, strict=True)])
    return Column(header, texts.dictionary, codes, locate, any(part.is_text for part in parts))
