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

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from btopt.domain.observations import NOTHING
from btopt.errors import InputError, Location
from btopt.files import decode, read_bytes
from btopt.formats.foreign import refuse_foreign
from btopt.worlds.csv.sheet import REQUIRED, Column, Sheet, folded, is_variable

MAX_BYTES = 1 << 30
MAX_COLUMNS = 1_000

_DELIMITERS = ",;\t|"
_HEAD_BYTES = (1 << 17) - 1
_HEAD_LINES = 100
_BLOCK_BYTES = 1 << 24

_JsonRow = dict[str, str | float | None]


def read_csv(path: Path) -> Sheet:
    """The rows under the first line that names the required columns, without empty rows and comments."""
    content = read_text_bytes(path)
    line, start, delimiter, headers = _find_header(content, path)
    header = Location(str(path), line)

    def rows() -> Iterator[tuple[Location, list[str]]]:
        stream = io.TextIOWrapper(io.BytesIO(content[start:]), "utf-8", newline="")
        reader = csv.reader(stream, delimiter=delimiter)
        here = Location(str(path), line + 1)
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
        raise InputError("the rows cannot be read as CSV. Close all quotes.", header) from None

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
    missing, nearest = list(REQUIRED), 1
    end = 0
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
        raise InputError(f"has over the limit of {MAX_COLUMNS:,} columns. Use fewer variables.", location)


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
    """The rows of a file of flat objects. A key left out is an empty cell, and a variable's null is None."""
    content = read_text_bytes(path)

    def lines() -> Iterator[tuple[Location, bytes]]:
        numbered = enumerate(io.BytesIO(content), 1)
        return ((Location(str(path), number), line) for number, line in numbered if line.strip())

    def locate(row: int) -> Location:
        return next(islice(lines(), row, None), (Location(str(path), 1),))[0]

    first = next((_parsed(*line) for line in lines()), {})
    columns = _columns_by_arrow(content, first, locate)
    if columns is None:
        columns = list(_columns_by_line([_parsed(*line) for line in lines()], locate))
    if any(column.is_text and folded(column.header) == "reward" for column in columns):
        # As in CSV, the quotes of a file that also quotes its numbers say nothing.
        columns = [replace(column, is_text=bool(column.matching(r"^0\d").any())) for column in columns]
    return Sheet(locate(0), columns)


def _parsed(location: Location, line: bytes) -> _JsonRow:
    try:
        return {
            _whole_characters(key): _whole_characters(cell) if isinstance(cell, str) else cell
            for key, cell in json.loads(line).items()
            if not isinstance(cell, list | dict)
        }
    except (ValueError, AttributeError, RecursionError):
        message = 'this line is not one JSON object. Write each step as {"hp": 7, ...} on its own line.'
        raise InputError(message, location) from None


def _whole_characters(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON can spell half of a character.


def _columns_by_arrow(
    content: bytes, first: _JsonRow, locate: Callable[[int], Location]
) -> list[Column] | None:
    """The columns, read quickly, or None if Arrow cannot read them faithfully."""
    try:
        # Arrow would take a text such as "2031-03-01" for a time, and spell it another way.
        schema = pa.schema([(key, pa.string()) for key, cell in first.items() if isinstance(cell, str)])
        table = pyarrow.json.read_json(
            pa.BufferReader(content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.json.ParseOptions(explicit_schema=schema),
        )
    except pa.ArrowException:
        return None
    names = set(map(folded, table.column_names))
    columns = []
    for key, cells in zip(table.column_names, table.columns, strict=True):
        # To Arrow, a key that is left out is a null too.
        nulls = _count_nulls(content, key) if cells.null_count and is_variable(key, names) else 0
        if nulls not in (0, cells.null_count) or pa.types.is_timestamp(cells.type):
            return None
        if not pa.types.is_nested(cells.type):
            is_text = cells.type == pa.string()
            cells = cells.cast(pa.string()) if pa.types.is_null(cells.type) else cells
            encoded = cells.combine_chunks().dictionary_encode(null_encoding="encode")
            texts = encoded.dictionary.cast(pa.string()).fill_null(NOTHING if nulls else "")
            columns.append(Column(key, texts, np.asarray(encoded.indices), locate, is_text))
    return columns


def _count_nulls(content: bytes, key: str) -> int:
    spellings = {json.dumps(key), json.dumps(key, ensure_ascii=False)}
    return sum(len(re.findall(re.escape(name.encode()) + rb"\s*:\s*null", content)) for name in spellings)


def _columns_by_line(rows: list[_JsonRow], locate: Callable[[int], Location]) -> Iterator[Column]:
    """The columns, read slowly. A key may hold 1 on one line and true on the next."""
    keys = dict.fromkeys(key for row in rows for key in row)
    _check_width(len(keys), locate(0))
    names = set(map(folded, keys))
    for key in keys:
        are_texts = {n: isinstance(row[key], str) for n, row in enumerate(rows) if row.get(key) is not None}
        is_text = next(iter(are_texts.values()), False)
        odd = [number for number in are_texts if are_texts[number] != is_text]
        if odd and f"next_{folded(key)}" in names:
            message = f"'{key}' is a text on some lines and not on others. Write it alike on every line."
            raise InputError(message, locate(odd[0]))
        null = NOTHING if is_variable(key, names) else ""
        cells = (row.get(key, "") for row in rows)
        texts = [
            null if cell is None else cell if isinstance(cell, str) else json.dumps(cell) for cell in cells
        ]
        encoded = pa.array(texts, pa.string()).dictionary_encode()
        yield Column(key, encoded.dictionary, np.asarray(encoded.indices), locate, is_text and not odd)
