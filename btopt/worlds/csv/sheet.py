"""A CSV file, as a program writes it or a spreadsheet saves it, read into columns of text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from btopt.errors import InputError, Location
from btopt.files import decode, read_bytes

MAX_BYTES = 1 << 30
MAX_COLUMNS = 1_000

_DELIMITERS = ",;\t|"
_HEAD_BYTES = 1 << 17
_HEAD_LINES = 100


@dataclass(frozen=True, eq=False)
class Column:
    header: str
    texts: Any
    """The distinct cells, trimmed, as an Arrow array. They are few, however many rows there are."""
    codes: NDArray[np.int32]
    """Each row's index into `texts`."""

    def matching(self, pattern: str) -> NDArray[np.bool_]:
        """Which of `texts` match."""
        return np.asarray(pc.match_substring_regex(self.texts, pattern), bool)

    def blank(self) -> NDArray[np.bool_]:
        """Which rows are empty here."""
        return np.asarray(np.asarray(pc.binary_length(self.texts)) == 0).take(self.codes)

    def subset(self, rows: NDArray[np.bool_]) -> Column:
        """These rows, with only the texts that they use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        return Column(self.header, self.texts.filter(used), (used.cumsum(dtype=np.int32) - 1)[codes])


def folded(header: str) -> str:
    """A column's name, whatever its case and spacing: `Next HP` is `next_hp`."""
    return identifier(header).casefold()


def identifier(header: str) -> str:
    return re.sub(r"[\s-]+", "_", header.strip())


class Sheet:
    """The rows under a header, which is the first line that names all the `required` columns."""

    def __init__(self, path: Path, required: Collection[str]) -> None:
        self.path = path
        self._content = self._read()
        self.delimiter, self.header_line, headers = self._find_header(required)
        self._width = len(headers)
        columns = self._parse(headers)
        filled = ~np.logical_and.reduce([column.blank() for column in columns])
        filled &= ~columns[0].matching(r"^#(\s|$)").take(columns[0].codes)
        self._records = np.flatnonzero(filled)
        self.columns: dict[str, Column] = {}
        """By folded name, without empty rows and comments."""
        for column in columns if filled.all() else (column.subset(filled) for column in columns):
            if not column.header and not (blank := column.blank()).all():
                self.fail("a cell stands under no header. Name its column, or clear it.", int(blank.argmin()))
            if column.header and self.columns.setdefault(folded(column.header), column) is not column:
                self.fail(f"there are two columns '{column.header}'. Rename or remove one.")
        if not len(self):
            self.fail("there are no rows under the header. Add some.")

    def __len__(self) -> int:
        return len(self._records)

    def fail(self, message: str, row: int | None = None) -> NoReturn:
        """Refuse the file at this row, or else at its header."""
        line = self.header_line
        if row is not None:
            lines = (line for line, cells in self._rows() if len(cells) == self._width)
            line = next(islice(lines, int(self._records[row]), None), line)
        raise InputError(message, Location(str(self.path), line))

    def _read(self) -> bytes:
        content = read_bytes(self.path, MAX_BYTES)
        if not content.isascii():
            decode(content, self.path)
        return content

    def _find_header(self, required: Collection[str]) -> tuple[str, int, list[str]]:
        lines = self._content[:_HEAD_BYTES].splitlines(keepends=True)[:_HEAD_LINES]
        texts = [line.decode("utf-8-sig", "replace")[: _HEAD_BYTES - 1] for line in lines]
        missing, nearest = list(required), 1
        for number, text in enumerate(texts, 1):
            for delimiter in _DELIMITERS:
                headers = [cell.strip() for cell in _cells(text, delimiter)]
                absent = [name for name in required if name not in map(folded, headers)]
                if len(absent) < len(missing):
                    missing, nearest = absent, number
                if absent:
                    continue
                if len(headers) > MAX_COLUMNS:
                    message = f"has more columns than the limit of {MAX_COLUMNS:,}. Use fewer variables."
                    raise InputError(message, Location(str(self.path), number))
                self._start = sum(map(len, lines[:number]))
                first = next((_cells(t, delimiter) for t in texts[number:] if t.strip()), headers)
                while len(first) < len(headers) and not headers[-1]:  # Only the header ends in a delimiter,
                    headers.pop()
                if not "".join(first[len(headers) :]).strip():  # or only the rows do.
                    headers += [""] * (min(len(first), MAX_COLUMNS) - len(headers))
                return delimiter, number, headers
        message = f"the header has no column '{missing[0]}'. Name the columns in a line above the rows."
        raise InputError(message, Location(str(self.path), nearest))

    def _parse(self, headers: list[str]) -> list[Column]:
        names = [str(index) for index in range(len(headers))]
        body = pa.py_buffer(self._content).slice(self._start)
        if not body.size:
            self.fail("there are no rows under the header. Add some.")
        try:
            table = pyarrow.csv.read_csv(
                body,
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "skip" if _is_filler(row.text) else "error",
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            self._refuse_ragged()
        encoded = (column.combine_chunks().dictionary_encode() for column in table.columns)
        return [
            Column(header, _trimmed(cells.dictionary), np.asarray(cells.indices))
            for header, cells in zip(headers, encoded, strict=True)
        ]

    def _refuse_ragged(self) -> NoReturn:
        for line, cells in self._rows():
            if len(cells) != self._width and not _is_filler(self.delimiter.join(cells)):
                cause = f"this row has {len(cells)} cells, and the header has {self._width}"
                fix = f"Fill in every column, and put a cell that holds {self.delimiter!r} in double quotes."
                raise InputError(f"{cause}. {fix}", Location(str(self.path), line))
        self.fail("the rows cannot be read as CSV. Check that all quotes are closed.")

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line and cells of each row. This is slow, and serves only to place an error."""
        stream = io.TextIOWrapper(io.BytesIO(self._content[self._start :]), "utf-8", "replace", newline="")
        reader, line = csv.reader(stream, delimiter=self.delimiter), self.header_line + 1
        try:
            for cells in reader:
                yield line, cells
                line = self.header_line + reader.line_num + 1
        except csv.Error:
            raise InputError("a cell never ends. Close its quotes.", Location(str(self.path), line)) from None


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _is_filler(line: str) -> bool:
    return line.lstrip().startswith("#") or not line.strip(_DELIMITERS + ' "')


def _trimmed(texts: Any) -> Any:
    texts = pc.utf8_trim_whitespace(texts)
    if pc.any(pc.starts_with(texts, '"')).as_py():  # Quotes that followed a space: `1, "near"`.
        return pc.replace_substring_regex(texts, r'^"(.*)"$', r"\1")
    return texts
