"""Rows as columns of text, and what their cells mean: numbers, booleans and names."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from btopt.errors import InputError, Location
from btopt.worlds.arrays import ranks

REQUIRED = ("action", "reward")

_PLAIN = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}\s*%?$"
"""`1,234` and `1.234`, where the mark may set off decimals or thousands."""
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_FLAGS = {"true": 1, "yes": 1, "false": 0, "no": 0, "": 0}


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a sheet. It is read through its `texts`, which are few however many rows it has."""

    header: str
    texts: Any
    """The distinct cells, as an Arrow array."""
    codes: NDArray[np.int32]
    """Each row's index into `texts`."""
    locate: Callable[[int], Location]
    """A row's file and line."""
    is_text: bool = False
    """Whether the file marks the cells as text, so that `"01"` is no number."""

    def matching(self, pattern: str) -> NDArray[np.bool_]:
        """Which of `texts` match."""
        return np.asarray(pc.match_substring_regex(self.texts, pattern), bool)

    def blank(self) -> NDArray[np.bool_]:
        """Which rows are empty here."""
        return np.asarray(np.asarray(pc.binary_length(self.texts)) == 0).take(self.codes)

    def subset(self, rows: NDArray[np.bool_]) -> Column:
        """These rows, with only the texts that they use."""
        if rows.all():
            return self
        codes, locate = self.codes[rows], self.locate
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        return replace(
            self,
            texts=self.texts.filter(used),
            codes=ranks(used)[codes],
            locate=lambda row: locate(int(np.flatnonzero(rows)[row])),
        )

    def names(self, verbatim: bool = False) -> list[str]:
        """Each text as a name: unless `verbatim`, without single quotes and with its accents composed."""
        names: list[str] = self.texts.to_pylist()
        if not verbatim:
            names = [re.sub(r"^'(.*)'$", r"\1", unicodedata.normalize("NFC", name)) for name in names]
        unfit = [not name or "\n" in name or "\0" in name for name in names]
        self.refuse(unfit, "is not a name. Fill in every row, and close all quotes.")
        return names

    def refuse(self, bad: NDArray[np.bool_] | list[bool], complaint: str) -> None:
        """Raise an InputError at the first of `texts` that is `bad`, if any is."""
        for index in np.flatnonzero(bad)[:1]:
            text = self.texts[index].as_py()
            cell = repr(text[:60]) if text else "an empty cell"
            row = int((self.codes == index).argmax())
            raise InputError(f"{cell} under '{self.header}' {complaint}", self.locate(row))


def folded(header: str) -> str:
    """A column's name, whatever its case and spacing: `Next HP` is `next_hp`."""
    return identifier(header).casefold()


def is_variable(header: str, columns: Container[str]) -> bool:
    """Whether a column holds a variable, now or next, among columns of these folded names."""
    return folded(header).startswith("next_") or f"next_{folded(header)}" in columns


def identifier(header: str) -> str:
    """A header as a variable's name: `Max HP` is `Max_HP`."""
    return re.sub(r"[\s-]+", "_", header.strip())


class Sheet:
    """The rows of a table or log. `default_mark` is the decimal mark if no cell shows it, or is empty."""

    def __init__(self, header: Location, columns: Iterable[Column], default_mark: str = ".") -> None:
        self.header, self.default_mark = header, default_mark
        self.columns: dict[str, Column] = {}
        """By folded name."""
        for column in columns:
            if self.columns.setdefault(folded(column.header), column) is not column:
                self.fail(f"there are two columns '{column.header}'. Rename or remove one.")
        for name in REQUIRED:
            if name not in self.columns:
                self.fail(f"there is no '{name}'. Give it on every line, as a text or a number.")
        if not len(self):
            self.fail("there are no rows under the header. Add some.")

    def __len__(self) -> int:
        return len(self.columns["action"].codes)

    def fail(self, message: str, row: int | None = None) -> NoReturn:
        """Refuse the file at this row, or else at its header."""
        raise InputError(message, self.header if row is None else self.columns["action"].locate(row))

    def numbers(self, column: Column) -> NDArray[np.float64]:
        """Each of the column's texts as a number, or NaN."""
        ambiguous = column.matching(_AMBIGUOUS)
        if ambiguous.any() and not self._decimal_mark:
            fix = "Write it with no thousands separator, or with another number of decimals."
            column.refuse(ambiguous, f"may have decimals or thousands. {fix}")
        plain = column.matching(_PLAIN) & ~ambiguous
        values = np.full(len(plain), np.nan)
        values[plain] = pc.cast(pc.replace_substring(column.texts.filter(plain), ",", "."), pa.float64())
        values[~plain] = [self._number(text) for text in column.texts.filter(~plain).to_pylist()]
        return np.where(np.isfinite(values), values, np.nan)

    def required_numbers(self, column: Column) -> NDArray[np.float64]:
        """Each of the column's texts as a number, which it must be."""
        values = self.numbers(column)
        column.refuse(np.isnan(values), "is not a finite number. Write one such as 0, -2.5, 25% or 1/3.")
        column.refuse(abs(values) > 1e100, "is over the limit of 1e100. Use a smaller unit.")
        return values

    def flags(self, column: Column, false: NDArray[np.bool_] | bool = False) -> NDArray[np.bool_]:
        """Each of the column's texts as true or false. Empty ones are false, as are those in `false`."""
        cells = zip(column.texts.to_pylist(), self.numbers(column), strict=True)
        values = np.where(false, 0, [_FLAGS.get(text.casefold(), number) for text, number in cells])
        column.refuse(~np.isin(values, (0, 1)), "is neither true nor false. Write one of those.")
        return values.astype(bool)

    def flagged(self, key: str) -> NDArray[np.bool_]:
        """Which rows are true in this column. None is, if there is no such column."""
        column = self.columns.get(key)
        return self.flags(column)[column.codes] if column else np.zeros(len(self), bool)

    @cached_property
    def _decimal_mark(self) -> str:
        """The decimal mark that the unambiguous numbers use, or nothing if they do not settle it."""
        columns = [column for column in self.columns.values() if not column.is_text]
        marks = []
        for mark, other in (".,", ",."):
            decimals = rf"^[-+]?(\d[\d{other}]*)?[{mark}]\d+([eE][-+]?\d+)?\s*%?$"
            found = (replace(c, texts=c.texts.filter(c.matching(decimals))) for c in columns)
            if not all(column.matching(_AMBIGUOUS).all() for column in found):
                marks.append(mark)
        return "" if len(marks) > 1 else next(iter(marks), self.default_mark)

    def _number(self, text: str) -> float:
        """A fraction, a percentage, or a number with thousands set off."""
        if fraction := re.fullmatch(r"([-+]?\d{1,18})\s*/\s*([1-9]\d{0,17})", text):
            return int(fraction[1]) / int(fraction[2])
        digits = text.removesuffix("%").rstrip()
        grouped = _GROUPED.fullmatch(digits)
        if grouped and not (re.match(_AMBIGUOUS, digits) and grouped[1] == self._decimal_mark):
            digits = digits.replace(grouped[1], "")
        if not re.match(_PLAIN, digits):
            return np.nan
        return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)
