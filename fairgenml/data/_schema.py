"""What each column holds, and any table or single row as a matrix of those columns."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml._types import Array
from fairgenml.data._centuries import from_first_year, in_century, with_centuries
from fairgenml.data._spellings import has_short_year
from fairgenml.data._styles import Shown, settle
from fairgenml.data._values import BLANK, EXACT_IN_DOUBLE, Levels, key, spell
from fairgenml.data._written import Written, days, meanings

MOST_CATEGORIES = 1_000  # rarer ones count as missing, which bounds the memory of free text
FORMAT_1_CATEGORIES = 250  # the limit that models and checkpoints of format 1 were made with, and go on with
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Column:
    """An input column's name and kind, and what was seen of it in training."""

    name: str
    kind: str  # "number", "date" or "category"
    categories: tuple[str, ...] = ()  # commonest first
    missing: float | None = None  # the share of the training rows; a model of format 1 or 2 does not know it
    style: int | None = None  # of its text, if it came as text that showed one
    percentiles: tuple[float, ...] | None = None  # encoded, but before the offset; formats 1 to 4 have none
    offset: float = 0.0  # taken off its numbers, where single precision would merge them
    first_year: int | None = None  # of those that two digits stand for, in a run that began in format 5

    def read(self, values: pd.Series, spellings: bool = True) -> Array | Levels | Written:
        """The cells, as far as they can be read without the rest of the table."""
        if self.kind == "category":
            return Levels.of(values)
        if self.kind == "date" and values.dtype.kind == "M":
            return days(values)
        if values.dtype.kind == "m":
            return (values / pd.Timedelta(days=1)).to_numpy(float)
        if self.kind == "number" and values.dtype.kind in "biuf":
            return values.to_numpy(float, na_value=np.nan)
        return Written.of(values, self.kind, spellings)

    def encode(self, read: Array | Levels | Written, shown: Mapping[str, Shown], remarks: Remarks) -> Array:
        """Numbers less the offset, dates as days since 1970, categories as codes; NaN for the missing and unseen."""
        if isinstance(read, Levels):
            return self._codes(read, remarks)
        if isinstance(read, Written):
            read.report(self.name, remarks)
            if self.first_year is None:
                read = with_centuries(self.name, read, self.percentiles or (), remarks)
            else:
                read = from_first_year(self.name, read, self.first_year, remarks)
            read = read.values(self._style(read, shown[self.kind], remarks))
        endless = np.abs(read) > _LARGEST
        if endless.any():
            remarks.warn(f"Column {self.name!r} has {endless.sum():,} infinite value(s), which count as missing.")
            read = np.where(endless, np.nan, read)
        return read - self.offset if self.offset else read

    def encode_cell(self, cell: Any) -> float | None:
        """What `encode` gives for a cell that has one meaning and calls for no remark; None for any other."""
        if self.kind == "number" and isinstance(cell, float | int):
            return None if abs(cell) > _LARGEST else float(cell) - self.offset
        if isinstance(cell, str):
            if cell in BLANK:
                return math.nan
        elif pd.isna(cell):
            return math.nan
        elif self.kind == "category" and _has_lost_digits(cell):
            return None
        if self.kind == "category":
            return self._code_of_spelling.get(spell(cell))
        first, second = meanings(cell, self.kind)
        only = second if math.isnan(first) else first if math.isnan(second) or first == second else math.nan
        if self.kind == "date" and not math.isnan(only) and has_short_year(cell):
            return in_century(only, self.percentiles or ()) if self.first_year is None else None
        return only - self.offset if abs(only) <= _LARGEST else None

    @cached_property
    def _code_of_key(self) -> dict[str, int]:
        return {key(each): code for code, each in enumerate(self.categories)}

    @cached_property
    def _code_of_spelling(self) -> dict[str, int]:
        return {each: code for code, each in enumerate(self.categories)}

    def _codes(self, levels: Levels, remarks: Remarks) -> Array:
        known = self._code_of_key
        levels.report_merged(f"column {self.name!r}", remarks)
        if rounded := next(filter(_has_lost_digits, levels.values), None):
            remarks.warn(
                f"Column {self.name!r} has codes such as {rounded:.0f} as floats, which hold too few digits to tell "
                'them from their neighbours. Give them as text, or with the dtype "Int64".'
            )
        respelt = [
            value
            for each, value in zip(levels.keys, levels.values, strict=True)
            if isinstance(value, str) and each in known and spell(value) != self.categories[known[each]]
        ]
        if respelt and not levels.merged:
            remarks.notice(
                f"In column {self.name!r}, {listing(respelt, most=4)} matched categories that were learned under "
                "another spelling."
            )
        unseen = [value for each, value in zip(levels.keys, levels.values, strict=True) if each not in known]
        if unseen and len(known) not in (MOST_CATEGORIES, FORMAT_1_CATEGORIES):
            remarks.notice(
                f"In column {self.name!r}, {listing(unseen, most=4)} did not occur in training: taken as missing."
            )
        return levels.spread([known.get(each, np.nan) for each in levels.keys])

    def _style(self, written: Written, shown: Shown, remarks: Remarks) -> int:
        style = settle(self.name, written, shown, remarks, self.style, self.percentiles) if written.ambiguous else 0
        if style is not None:
            return style
        remedy = "Give it as a number." if self.kind == "number" else "Give it as a date, or write it as in 2024-01-31."
        raise InputError(f"{written.doubt(self.name)}. {remedy}")


def _has_lost_digits(cell: Any) -> bool:
    return isinstance(cell, float) and EXACT_IN_DOUBLE <= abs(cell) < math.inf


def encode(frame: pd.DataFrame, columns: Sequence[Column], remarks: Remarks, spellings: bool = True) -> Array:
    check_present(columns, frame.columns)
    matrix, written = np.empty((len(frame), len(columns)), np.float32, order="F"), {}
    for position, column in enumerate(columns):
        read = column.read(frame[column.name], spellings)
        if isinstance(read, Written):
            written[position] = read
        else:
            matrix[:, position] = column.encode(read, {}, remarks)
    shown = styles_shown((read, columns[position].style) for position, read in written.items())
    for position, read in written.items():
        matrix[:, position] = columns[position].encode(read, shown, remarks)
    return matrix


def encode_row(cells: Sequence[Any], columns: Sequence[Column], remarks: Remarks) -> Array:
    """As `encode` does a table of one row, in a small share of the time."""
    values = [column.encode_cell(cell) for column, cell in zip(columns, cells, strict=True)]
    if None in values:
        read = {
            position: Levels.of_cell(cell) if column.kind == "category" else Written.of_cell(cell, column.kind)
            for position, (column, cell) in enumerate(zip(columns, cells, strict=True))
            if values[position] is None or (isinstance(cell, str) and column.kind != "category")
        }
        shown = styles_shown((each, columns[position].style) for position, each in read.items())
        for position in (position for position in read if values[position] is None):
            values[position] = columns[position].encode(read[position], shown, remarks)[0]
    return np.array([values], np.float32)


def styles_shown(columns: Iterable[tuple[object, int | None]]) -> dict[str, Shown]:
    """By kind, over those of a table's columns that are `Written`, each with its style in training."""
    written = [(read, trained) for read, trained in columns if isinstance(read, Written)]
    return {
        kind: Shown.by((read.styles, trained) for read, trained in written if read.kind == kind)
        for kind in ("number", "date")
    }


def check_present(columns: Sequence[Column], names: Collection[str]) -> None:
    if absent := [column.name for column in columns if column.name not in names]:
        strangers = [name for name in names if name not in {column.name for column in columns}]
        raise InputError(
            f"The model needs the column(s) {listing(absent)}, which the table lacks. Add or rename them."
            + (f" For {absent[0]!r}: {nearest(absent[0], strangers)}" if strangers else "")
        )
