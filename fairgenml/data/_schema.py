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
from fairgenml.data._distributions import customary_beyond
from fairgenml.data._parsing import SECONDS_A_DAY, days, has_short_year, meanings
from fairgenml.data._values import BLANK, EXACT_IN_DOUBLE, Levels, key, spell
from fairgenml.data._written import TableStyle, Written, in_century, settle_style, with_centuries

MOST_CATEGORIES = 1_000  # rarer ones count as missing, which bounds the memory of free text
UNSEEN = -1  # a category that was not learned, until `Column.complete` puts something in its place
_OFTEN_BLANK = 0.04  # of the training rows; one more blank is then no surprise
_LIFETIME = 25_000  # days; a date so much later than any in training is no date
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Column:
    """An input column's name and kind, and what was seen of it in training."""

    name: str
    kind: str  # "number", "date" or "category"
    categories: tuple[str, ...] = ()  # commonest first
    missing: float = 0.0  # the share of the training rows that were blank, or of a category that is not kept
    style: int | None = None  # of its text, if it came as text that showed one
    percentiles: tuple[float, ...] = ()  # encoded, but before the offset; empty if they are not known
    offset: float = 0.0  # taken off its numbers, where single precision would merge them
    codes: tuple[float, ...] = ()  # the numbers that stood for "no value", and count as blanks
    fill: float | None = None  # the typical value, which blanks get if training had too few to learn from
    other: float | None = None  # likewise, for a category that was not learned
    span: tuple[float, float] | None = None  # about the least and the greatest of its encoded numbers
    guessed: tuple[float, ...] = ()  # in place of unknown percentiles; good for inventing rows, and for no check

    @property
    def distribution(self) -> tuple[float, ...]:
        """Its percentiles as the learners see them."""
        return tuple(each - self.offset for each in self.percentiles) or self.guessed

    @cached_property
    def typical(self) -> float:
        """The commonest category or the median, encoded."""
        return 0.0 if self.kind == "category" else float(np.quantile(self.distribution or [0], 0.5, method="lower"))

    def decode(self, encoded: float) -> Any:
        """A value in the column's own terms, with no more digits than single precision holds."""
        if self.kind == "category":
            return self.categories[int(encoded)]
        number = float(str(np.float32(encoded))) + self.offset
        return pd.Timestamp(np.datetime64(round(number * SECONDS_A_DAY), "s")) if self.kind == "date" else number

    @cached_property
    def sizes(self) -> Array:
        """Those of its percentiles that are not 0, rising."""
        return np.sort(np.abs([each for each in self.percentiles if each]))

    @cached_property
    def limits(self) -> tuple[float, float]:
        """Beyond these an encoded value is far from those of training. A later date or year never is."""
        if self.span is None:
            return (0, math.inf) if self.kind == "category" else (-math.inf, math.inf)
        low, high = (each + self.offset for each in self.span)
        least, most = min(2 * low - high, low - abs(low) / 3), max(2 * high - low, high + abs(high) / 2)
        return least - self.offset, math.inf if self.kind == "date" else most - self.offset

    @cached_property
    def unseen_codes(self) -> Array:
        """Customary codes that training did not have, and that cannot be measurements in this column."""
        if self.span is None or self.offset:
            return np.empty(0, np.float32)
        low, high = self.limits if self.kind == "number" else (self.limits[0], self.span[1] + _LIFETIME)
        never_negative = self.kind == "number" and self.span[0] >= 0
        return np.setdiff1d(customary_beyond(0 if never_negative else low, high, self.kind), self.codes)

    @cached_property
    def all_codes(self) -> Array:
        return np.append(self.codes, self.unseen_codes).astype(np.float32)

    def spell_code(self, code: float) -> str:
        return str(np.datetime64(int(code), "D")) if self.kind == "date" else f"{code:.7g}"

    def lacks(self, raw: Array) -> Array:
        """Where a value is blank, or a code."""
        return np.asarray(np.isnan(raw) | among(raw, self.all_codes))

    def complete(self, raw: Array) -> Array:
        """What learners see: no codes, and the typical value for a blank unless they have learned what one means."""
        lacking = self.lacks(raw)
        if lacking.any():
            raw = np.where(lacking, np.nan if self.fill is None else self.fill, raw)
        if self.kind == "category" and (unseen := raw == UNSEEN).any():
            raw = np.where(unseen, np.nan if self.other is None else self.other, raw)
        return raw

    def is_usual(self, raw: float) -> bool:
        """Whether a value needs neither completing nor a remark."""
        if math.isnan(raw):
            return self.fill is None and self.missing >= _OFTEN_BLANK
        return self.limits[0] <= raw <= self.limits[1] and raw not in self._set_of_codes

    @cached_property
    def _set_of_codes(self) -> frozenset[float]:
        return frozenset(self.all_codes.tolist())

    def read(self, values: pd.Series) -> Array | Levels | Written:
        """The values, as far as they can be read without the rest of the table."""
        if self.kind == "category":
            return Levels.of(values)
        if self.kind == "date" and values.dtype.kind == "M":
            return days(values)
        if values.dtype.kind == "m":
            return (values / pd.Timedelta(days=1)).to_numpy(float)
        if self.kind == "number" and values.dtype.kind in "biuf":
            return values.to_numpy(float, na_value=np.nan)
        return Written.of(values, self.kind)

    def encode(self, read: Array | Levels | Written, styles: Mapping[str, TableStyle], remarks: Remarks) -> Array:
        """Numbers less the offset, dates as days since 1970, categories by position or UNSEEN; NaN for blanks."""
        if isinstance(read, Levels):
            return self._positions(read)
        if isinstance(read, Written):
            read.check_consistent()
            if len(read.strays):
                remarks.notice(
                    f"Column {self.name!r} holds {self.kind}s, so {read.sizes[read.strays].sum():,} cell(s) with other "
                    "text count as missing."
                )
            read = with_centuries(read, self.percentiles, remarks)
            read = read.values(self._style(read, styles[self.kind], remarks))
        endless = np.abs(read) > _LARGEST
        if endless.any():
            remarks.notice(f"Column {self.name!r} has {endless.sum():,} infinite value(s), which count as missing.")
            read = np.where(endless, np.nan, read)
        return read - self.offset if self.offset else read

    def encode_value(self, value: Any) -> float | None:
        """What `encode` gives for a value that has one meaning and calls for no remark; None for any other."""
        if self.kind == "number" and isinstance(value, float | int):
            return None if abs(value) > _LARGEST else float(value) - self.offset
        if isinstance(value, str):
            if value in BLANK:
                return math.nan
        elif pd.isna(value):
            return math.nan
        elif self.kind == "category" and _has_lost_digits(value):
            return None
        if self.kind == "category":
            return self._code_of_spelling.get(spell(value))
        first, second = meanings(value, self.kind)
        only = second if math.isnan(first) else first
        if math.isnan(only) or first < second or first > second:
            return None
        if self.kind == "date" and has_short_year(value):
            return in_century(only, self.percentiles)
        return only - self.offset if abs(only) <= _LARGEST else None

    @cached_property
    def _code_of_key(self) -> dict[str, int]:
        return {key(each): code for code, each in enumerate(self.categories)}

    @cached_property
    def _code_of_spelling(self) -> dict[str, int]:
        return {each: code for code, each in enumerate(self.categories)}

    def _positions(self, levels: Levels) -> Array:
        known = self._code_of_key
        if any(map(_has_lost_digits, levels.values)):
            raise InputError(
                f"Column {self.name!r} has long codes as floats, which hold too few digits to tell them from their "
                'neighbours. Give them as text, or with the dtype "Int64".'
            )
        return levels.spread([known.get(each, UNSEEN) for each in levels.keys])

    def _style(self, written: Written, table: TableStyle, remarks: Remarks) -> int:
        if not written.ambiguous.any():
            return 0
        style = settle_style(written, table, remarks, trained=self.style, percentiles=self.percentiles)
        if style is not None:
            return style
        remedy = "Give it as a number." if self.kind == "number" else "Give it as a date, or write it as in 2024-01-31."
        raise InputError(f"{written.doubt()}. {remedy}")


def among(values: Array, codes: Array) -> Array:
    """As `numpy.isin`, but quick where most codes lie outside the values, as they nearly always do."""
    found = np.zeros(len(values), bool)
    if len(codes) and len(values):
        for code in codes[(codes >= np.fmin.reduce(values)) & (codes <= np.fmax.reduce(values))]:
            found |= values == code
    return found


def _has_lost_digits(value: Any) -> bool:
    return isinstance(value, float) and EXACT_IN_DOUBLE <= abs(value) < math.inf


def encode(frame: pd.DataFrame, columns: Sequence[Column], remarks: Remarks) -> Array:
    """The matrix that learners see."""
    return complete(read_matrix(frame, columns, remarks), columns)


def complete(raw: Array, columns: Sequence[Column]) -> Array:
    """In place."""
    for position, column in enumerate(columns if len(raw) else ()):
        raw[:, position] = column.complete(raw[:, position])
    return raw


def read_matrix(frame: pd.DataFrame, columns: Sequence[Column], remarks: Remarks) -> Array:
    """With blanks, codes and unseen categories as they came."""
    check_present(columns, frame.columns)
    matrix, written = np.empty((len(frame), len(columns)), np.float32, order="F"), {}
    for position, column in enumerate(columns):
        read = column.read(frame[column.name])
        if isinstance(read, Written):
            written[position] = read
        else:
            matrix[:, position] = column.encode(read, {}, remarks)
    styles = table_styles((read, columns[position].style) for position, read in written.items())
    for position, read in written.items():
        matrix[:, position] = columns[position].encode(read, styles, remarks)
    return matrix


def read_row(row: Sequence[Any], columns: Sequence[Column], remarks: Remarks) -> Array:
    """As `read_matrix` does a table of one row, in a small share of the time."""
    encoded = [column.encode_value(value) for column, value in zip(columns, row, strict=True)]
    if None in encoded:
        read: dict[int, Levels | Written] = {}
        for place, (column, value) in enumerate(zip(columns, row, strict=True)):
            if column.kind != "category" and (encoded[place] is None or isinstance(value, str)):
                read[place] = Written.of_value(column.name, value, column.kind)  # which may show the row's style
            elif encoded[place] is None:
                read[place] = Levels.of_value(value)
        styles = table_styles((each, columns[place].style) for place, each in read.items())
        for place in read:
            if encoded[place] is None:
                encoded[place] = columns[place].encode(read[place], styles, remarks)[0]
    return np.array([encoded], np.float32)


def table_styles(columns: Iterable[tuple[object, int | None]]) -> dict[str, TableStyle]:
    """By kind, over those of a table's columns that are `Written`, each with its style in training."""
    written = [(read, trained) for read, trained in columns if isinstance(read, Written)]
    return {
        kind: TableStyle.of((read.styles, trained) for read, trained in written if read.kind == kind)
        for kind in ("number", "date")
    }


def check_present(columns: Sequence[Column], names: Collection[str]) -> None:
    if absent := [column.name for column in columns if column.name not in names]:
        strangers = [name for name in names if name not in {column.name for column in columns}]
        raise InputError(
            f"The model needs the column(s) {listing(absent)}, which the table lacks. Add or rename them."
            + (f" For {absent[0]!r}: {nearest(absent[0], strangers)}" if strangers else "")
        )
