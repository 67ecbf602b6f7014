"""CSV and JSON Lines files as sheets. Arrow reads them, and Python's slower readers place the errors."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from btopt.errors import InputError, Location
from btopt.files import decode, read_bytes
from btopt.formats.foreign import refuse_foreign
from btopt.worlds.csv.sheet import REQUIRED, Column, Sheet, folded

MAX_BYTES = 1 << 30
MAX_COLUMNS = 1_000

_DELIMITERS = ",;\t|"
_HEAD_BYTES = (1 << 17) - 1
_HEAD_LINES = 100
_BLOCK_BYTES = 1 << 24


def read_csv(path: Path) -> Sheet:
    """The rows under the first line that names the required columns, without empty rows and comments."""
    content = read_text_bytes(path)
    line, start, delimiter, headers = _find_header(content, path)
    header = Location(str(path), line)

    def rows() -> Iterator[tuple[Location, list[str]]]:
        stream = io.TextIOWrapper(io.BytesIO(content[start:]), "utf-8", newline="")
        reader, here = csv.reader(stream, delimiter=delimiter), Location(str(path), line + 1)
        try:
            for cells in reader:
                yield here, cells
                here = Location(str(path), line + reader.line_num + 1)
        except csv.Error:
            raise InputError("a cell never ends. Close its quotes.", here) from None

    def locate(row: int) -> Location:
        return next(islice((here for here, cells in rows() if len(cells) == len(headers)), row, None), header)

    names = [str(index) for index in range(len(headers))]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content).slice(start) or pa.py_buffer(b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "skip" if _is_filler(row.text) else "error",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        for here, cells in rows():
            if len(cells) != len(headers) and not _is_filler(delimiter.join(cells)):
                cause = f"this row has {len(cells)} cells, and the header has {len(headers)}"
                fix = f"Fill in every column, and put a cell that holds {delimiter!r} in double quotes."
                raise InputError(f"{cause}. {fix}", here) from None
        raise InputError(
            "the rows cannot be read as CSV. Check that all quotes are closed.", header
        ) from None

    quoted = _quoted_columns(content[start : start + _HEAD_BYTES].decode(errors="ignore"), delimiter, headers)
    columns = []
    for index, cells in enumerate(table.columns):
        encoded = cells.combine_chunks().dictionary_encode()
        texts = pc.utf8_trim_whitespace(encoded.dictionary)
        if pc.any(pc.starts_with(texts, '"')).as_py():  # Quotes that followed a space: `1, "near"`.
            texts = pc.replace_substring_regex(texts, r'^"(.*)"$', r"\1")
        columns.append(Column(headers[index], texts, np.asarray(encoded.indices), locate, index in quoted))
    filled = ~np.logical_and.reduce([column.blank() for column in columns])
    filled &= ~columns[0].matching(r"^#(\s|$)").take(columns[0].codes)
    columns = [column.subset(filled) for column in columns]
    for column in columns:
        if not column.header:
            column.refuse(column.matching("."), "has no header. Name its column, or clear it.")
    return Sheet(header, (c for c in columns if c.header), default_mark="." if delimiter == "," else "")


def read_text_bytes(path: Path) -> bytes:
    """The content of a file that is checked to be UTF-8, without any byte-order mark."""
    content = read_bytes(path, MAX_BYTES)
    if b"\0" in content[:_HEAD_BYTES]:  # It is no text, and may be a log of Groot's.
        refuse_foreign(path)
    if not content.isascii():
        decode(content, path)
    return content.removeprefix(codecs.BOM_UTF8)


def _find_header(content: bytes, path: Path) -> tuple[int, int, str, list[str]]:
    """The header's line, the offset of the line after it, the delimiter, and the headers."""
    missing, nearest, end = list(REQUIRED), 1, 0
    for number, line in enumerate(content[:_HEAD_BYTES].splitlines(keepends=True)[:_HEAD_LINES], 1):
        end += len(line)
        for delimiter in _DELIMITERS:
            reader = csv.reader([line.decode(errors="replace")], delimiter=delimiter, skipinitialspace=True)
            headers = [cell.strip() for cell in next(reader)]
            absent = [name for name in REQUIRED if name not in map(folded, headers)]
            if not absent:
                _check_width(len(headers), Location(str(path), number))
                return number, end, delimiter, headers
            if len(absent) < len(missing):
                missing, nearest = absent, number
    message = f"the header has no column '{missing[0]}'. Name the columns in a line above the rows."
    raise InputError(message, Location(str(path), nearest))


def _check_width(columns: int, location: Location) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"has more columns than the limit of {MAX_COLUMNS:,}. Use fewer variables.", location
        )


def _is_filler(line: str) -> bool:
    return line.lstrip().startswith("#") or not line.strip(_DELIMITERS + ' "')


def _quoted_columns(head: str, delimiter: str, headers: list[str]) -> set[int]:
    """The columns that the first rows put in quotes to mark them as text.

    Quotes say nothing around a cell that needs them, as `"0,5"` may. Nor do they in a row that also quotes
    its reward, unless they keep a leading zero.
    """
    emptied = re.sub(r'"(?:[^"]|"")*"', lambda m: '""' if set(m[0]) & {delimiter, "\n"} else m[0], head)
    reward = [*map(folded, headers)].index("reward")
    rows = (line.split(delimiter) for line in emptied.splitlines() if not _is_filler(line))
    return {
        index
        for cells in rows
        if len(cells) == len(headers)
        for index, cell in enumerate(cells)
        if re.match(r' *"0\d' if '"' in cells[reward] else r' *"[^"]', cell)
    }


def read_json_lines(path: Path) -> Sheet:
    """One flat object a line. A key that a line leaves out is an empty cell."""
    content = read_text_bytes(path)

    def lines() -> Iterator[tuple[Location, bytes]]:
        numbered = enumerate(io.BytesIO(content), 1)
        return ((Location(str(path), number), line) for number, line in numbered if line.strip())

    def locate(row: int) -> Location:
        return next(islice(lines(), row, None), (Location(str(path), 1),))[0]

    first = next((_parsed(*line) for line in lines()), {})
    try:
        # Arrow would take a text such as "2031-03-01" for a time, and spell it another way.
        schema = pa.schema([(key, pa.string()) for key, cell in first.items() if cell[1]])
        table = pyarrow.json.read_json(
            pa.BufferReader(content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.json.ParseOptions(explicit_schema=schema),
        )
    except pa.ArrowException:
        table = None
    if table is None or any(map(pa.types.is_timestamp, table.schema.types)):
        columns = list(_columns_by_line([_parsed(*line) for line in lines()], locate))
    else:
        columns = [
            _json_column(key, cells.combine_chunks(), locate, is_text=cells.type == pa.string())
            for key, cells in zip(table.column_names, table.columns, strict=True)
            if not pa.types.is_nested(cells.type)
        ]
    if any(column.is_text and folded(column.header) == "reward" for column in columns):
        # As in CSV, the quotes of a file that also quotes its numbers say nothing.
        columns = [replace(column, is_text=bool(column.matching(r"^0\d").any())) for column in columns]
    return Sheet(locate(0), columns)


def _parsed(location: Location, line: bytes) -> dict[str, tuple[str, bool]]:
    """A line's flat values, each as text and with whether it was a text."""
    try:
        return {
            key.encode(errors="replace").decode(): (  # JSON can spell half of a character.
                cell.encode(errors="replace").decode() if isinstance(cell, str) else json.dumps(cell),
                isinstance(cell, str),
            )
            for key, cell in json.loads(line).items()
            if isinstance(cell, str | int | float)
        }
    except (ValueError, AttributeError, RecursionError):
        message = 'this line is not one JSON object. Write each step as {"hp": 7, ...} on its own line.'
        raise InputError(message, location) from None


def _columns_by_line(
    rows: list[dict[str, tuple[str, bool]]], locate: Callable[[int], Location]
) -> Iterator[Column]:
    """Slow, but it lets a key hold 1 on one line and true on the next."""
    keys = dict.fromkeys(key for row in rows for key in row)
    _check_width(len(keys), locate(0))
    for key in keys:
        first_rows = {row[key][1]: number for number, row in reversed(list(enumerate(rows))) if key in row}
        if len(first_rows) > 1 and f"next_{folded(key)}" in map(folded, keys):
            message = f"'{key}' is a text on some lines and not on others. Write it alike on every line."
            raise InputError(message, locate(max(first_rows.values())))
        cells = pa.array([row[key][0] if key in row else "" for row in rows], pa.string())
        yield _json_column(key, cells, locate, is_text=all(first_rows))


def _json_column(key: str, cells: Any, locate: Callable[[int], Location], is_text: bool) -> Column:
    cells = cells.cast(pa.string()) if pa.types.is_null(cells.type) else cells
    encoded = cells.dictionary_encode(null_encoding="encode")
    texts = encoded.dictionary.cast(pa.string()).fill_null("")
    return Column(key, texts, np.asarray(encoded.indices), locate, is_text)
