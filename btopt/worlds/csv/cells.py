"""What a sheet's cells mean: numbers, truth values and names, as people write them."""

import re
import unicodedata
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from btopt.worlds.csv.sheet import Column, Sheet

_PLAIN = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_EITHER = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*%?$"
"""`1,234` and `1.234`, where the mark may set off decimals or thousands."""
_WITH_DECIMALS = r"^[-+−]?(\d[\d{other}' ]*)?[{mark}]\d+([eE][-+]?\d+)?\s*%?$"
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")

_TRUE = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "falsch", "faux", "falso", "onwaar")
BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
"""As spreadsheets save them, in several languages."""
_FLAGS = BOOLEANS | dict.fromkeys(("yes", "y", "t", "x"), True) | dict.fromkeys(("no", "n", "f", ""), False)


class Cells:
    """Reads a sheet's columns. Each method gives one value for each of a column's distinct `texts`."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet

    def numbers(self, column: Column) -> NDArray[np.float64]:
        """NaN stands for a cell that is no number."""
        plain = column.matching(_PLAIN) & ~column.matching(_EITHER)
        values = np.full(len(plain), np.nan)
        values[plain] = pc.cast(pc.replace_substring(column.texts.filter(plain), ",", "."), pa.float64())
        unusual = np.flatnonzero(~plain & column.matching(r"^[-+−(]?[.,]?\d"))
        for index, text in zip(unusual, column.texts.take(unusual).to_pylist(), strict=True):
            if re.match(_EITHER, text) and not self._decimal_mark:
                fix = "Write it with no thousands separator, or with another number of decimals."
                self.refuse(column, index, f"may have decimals or thousands. {fix}")
            values[index] = self._number(text)
        return np.where(np.isfinite(values), values, np.nan)

    def required_numbers(self, column: Column) -> NDArray[np.float64]:
        values = self.numbers(column)
        if (bad := np.isnan(values)).any():
            self.refuse(column, bad.argmax(), "is not a finite number. Write one such as 0, 2.5, 25% or 1/3.")
        if (bad := np.abs(values) > 1e100).any():  # Its square must be finite too.
            self.refuse(column, bad.argmax(), "is over the limit of 1e100. Use a smaller unit.")
        return values

    def flags(self, column: Column) -> NDArray[np.bool_]:
        """Yes or no, where an empty cell is no."""
        numbers = self.numbers(column)
        for index, text in enumerate(column.texts.to_pylist()):
            numbers[index] = _FLAGS.get(text.casefold(), numbers[index])
            if numbers[index] not in (0, 1):
                self.refuse(column, index, "is neither true nor false. Write one of those.")
        return numbers.astype(bool)

    def names(self, column: Column) -> list[str]:
        """Texts without their quotes, and with their accents composed, as a keyboard types them."""
        texts = (unicodedata.normalize("NFC", text) for text in column.texts.to_pylist())
        names = [re.sub(r"^'(.*)'$", r"\1", text) for text in texts]
        for index, name in enumerate(names):
            if not name or "\n" in name or "\0" in name:
                self.refuse(column, index, "is not a name. Fill in every row, and close all quotes.")
        return names

    def refuse(self, column: Column, index: int | np.integer[Any], complaint: str) -> NoReturn:
        """Refuse the first row that has this one of the column's texts."""
        text = column.texts[int(index)].as_py()
        cell = repr(text[:60]) if text else "an empty cell"
        self.sheet.fail(f"{cell} under '{column.header}' {complaint}", int((column.codes == index).argmax()))

    @cached_property
    def _decimal_mark(self) -> str:
        """The one that the sheet's unambiguous numbers use, or nothing if they do not settle it."""
        marks = [
            mark
            for mark, other in (".,", ",.")
            if any(
                (
                    column.matching(_WITH_DECIMALS.format(mark=mark, other=other)) & ~column.matching(_EITHER)
                ).any()
                for column in self.sheet.columns.values()
            )
        ]
        if not marks and self.sheet.delimiter == ",":
            return "."
        return marks[0] if len(marks) == 1 else ""

    def _number(self, text: str) -> float:
        text = re.sub(r"^\((.*)\)$", r"-\1", text.replace("−", "-"))  # Accountants write (5) for -5.
        if fraction := re.fullmatch(r"([-+]?\d{1,18})\s*/\s*([1-9]\d{0,17})", text):
            return int(fraction[1]) / int(fraction[2])
        digits = text.removesuffix("%").rstrip()
        grouped = _GROUPED.fullmatch(digits)
        if grouped and not (re.match(_EITHER, digits) and grouped[1] == self._decimal_mark):
            digits = digits.replace(grouped[1], "")
        if not re.match(_PLAIN, digits):
            return np.nan
        return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)
