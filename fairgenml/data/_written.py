"""A column of numbers or dates that came as text."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._parsing import CURRENCY, ISO_DATE, date_meanings, has_short_year, number_meanings
from fairgenml.data._values import NO_NUMBER, factorize, key

_PLAIN_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII)
_TRUTH = {"true": 1.0, "false": 0.0}
_SECONDS_A_DAY = 86_400
_STYLES = {"number": ("with a decimal point", "with a decimal comma"), "date": ("month first", "day first")}
_LEEWAY = 3  # times beyond the training rows' sizes that a number is still likely; its two meanings differ by 1,000


@dataclass(frozen=True)
class Written:
    """A column's distinct cells, with what each means in either style: decimal point or comma, month or day first."""

    kind: str  # "number" or "date"
    codes: Array  # -1 where the cell is missing
    cells: list[Any]
    meanings: Array  # cells by styles; NaN where it means nothing

    @classmethod
    def of(cls, column: pd.Series, kind: str) -> Written:
        codes, cells = factorize(column)
        return cls(kind, codes, cells, np.array([meanings(cell, kind) for cell in cells]).reshape(-1, 2))

    @classmethod
    def of_cell(cls, cell: Any, kind: str) -> Written:
        return cls(kind, np.zeros(1, int), [cell], np.array([meanings(cell, kind)]))

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.cells) + 1)[1:]

    @cached_property
    def understood(self) -> Array:
        return np.asarray(~np.isnan(self.meanings).all(axis=1))

    @cached_property
    def strays(self) -> list[int]:
        """The cells that are neither understood nor a word for "missing"."""
        return [code for code in np.flatnonzero(~self.understood).tolist() if key(self.cells[code]) not in NO_NUMBER]

    @cached_property
    def styles(self) -> set[int]:
        """Those that some cell can only be in."""
        return styles_among(~np.isnan(self.meanings))

    @cached_property
    def ambiguous(self) -> list[int]:
        first, second = self.meanings.T
        return np.flatnonzero((first < second) | (first > second)).tolist()

    @cached_property
    def short_years(self) -> Array:
        """The dates whose year has two digits."""
        dates = np.flatnonzero(self.understood).tolist() if self.kind == "date" else []
        return np.array([code for code in dates if has_short_year(self.cells[code])], int)

    @property
    def needs_style(self) -> list[int]:
        """The ambiguous cells, less those that Python itself would read, as it does 1.234."""
        return [code for code in self.ambiguous if not _PLAIN_NUMBER.fullmatch(self.cells[code].strip())]

    def values(self, style: int) -> Array:
        """For each row. A cell that has only one meaning keeps it."""
        chosen, other = self.meanings[:, style], self.meanings[:, 1 - style]
        return np.append(np.where(np.isnan(chosen), other, chosen), np.nan)[self.codes]

    def doubt(self, name: str) -> str:
        """What makes an ambiguous column so."""
        code = (self.needs_style or self.ambiguous)[0]
        first, second = map(self._in_words, self.meanings[code])
        return f"In column {name!r}, {self.cells[code]!r} could mean {first} or {second}"

    def reading(self, style: int) -> str | None:
        """How it is read, in words, unless all its cells are plain numbers or ISO 8601 dates."""
        texts = (self.cells[code] for code in np.flatnonzero(self.understood).tolist())
        if all(not isinstance(text, str) or is_plain(text, self.kind) for text in texts):
            return None
        return f"{self.kind}s {_STYLES[self.kind][style]}" if self.styles or self.ambiguous else f"{self.kind}s"

    def report(self, name: str, remarks: Remarks) -> None:
        """As in a file, a column in two styles or currencies is refused."""
        if len(self.styles) == 2:
            examples = (self.cells[(np.isnan(each) & self.understood).argmax()] for each in self.meanings.T[::-1])
            raise InputError(
                f"Column {name!r} mixes two ways to write {self.kind}s, as in {listing(examples)}. Use one."
            )
        texts = [
            cell for cell, known in zip(self.cells, self.understood, strict=True) if known and isinstance(cell, str)
        ]
        if self.kind == "number" and len(currencies := set(CURRENCY.findall(" ".join(texts)))) > 1:
            raise InputError(f"Column {name!r} mixes the currencies {listing(sorted(currencies))}. Use one.")
        if self.strays:
            remarks.notice(
                f"Column {name!r} holds {self.kind}s, so {self.sizes[self.strays].sum():,} cell(s) with other text "
                "count as missing."
            )

    def _in_words(self, value: float) -> str:
        return f"{value:.15g}" if self.kind == "number" else str(np.datetime64(math.floor(value), "D"))


def styles_among(possible: Array) -> set[int]:
    """From cells by styles, the styles that are the only possible one for some cell."""
    return {style for style in (0, 1) if (possible[:, style] & ~possible[:, 1 - style]).any()}


def is_plain(text: str, kind: str) -> bool:
    """Whether it is a number as Python writes one, or a date as ISO 8601 does."""
    if kind == "date":
        return bool(ISO_DATE.fullmatch(text.strip()))
    return bool(_PLAIN_NUMBER.fullmatch(key(text))) or key(text) in _TRUTH


def meanings(cell: Any, kind: str) -> tuple[float, float]:
    """As a number or as days since 1970, in either style."""
    if kind == "date":
        if isinstance(cell, datetime.date | np.datetime64):
            return (as_days(pd.Timestamp(cell)),) * 2
        first, second = date_meanings(cell) if isinstance(cell, str) else (None, None)
        return (as_days(first),) * 2 if first is second else (as_days(first), as_days(second))
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return (pd.Timedelta(cell) / pd.Timedelta(days=1),) * 2
    if isinstance(cell, str) and (pair := number_meanings(cell)) != (None, None):
        return math.nan if pair[0] is None else pair[0], math.nan if pair[1] is None else pair[1]
    text = key(cell)
    return (float(text) if _PLAIN_NUMBER.fullmatch(text) else _TRUTH.get(text, math.nan),) * 2


def days(dates: pd.Series) -> Array:
    """Since 1970, in UTC. By way of whole seconds, in which every version of pandas can hold the year 9999."""
    if isinstance(dates.dtype, pd.ArrowDtype):
        dates = pd.Series(dates.array.__arrow_array__().to_numpy())
    seconds = (dates if dates.dt.tz is None else dates.dt.tz_convert(None)).to_numpy().astype("datetime64[s]")
    return np.where(np.isnat(seconds), np.nan, seconds.astype(np.int64) / _SECONDS_A_DAY)


def as_days(date: pd.Timestamp | None) -> float:
    return math.nan if date is None else int(date.asm8.astype("datetime64[s]").view(np.int64)) / _SECONDS_A_DAY


class Shown(NamedTuple):
    """What a table's columns of one kind show."""

    style: int | None = None  # if they agree on one
    changed: bool = False  # whether one of them was in the other style in training

    @classmethod
    def by(cls, columns: Iterable[tuple[set[int], int | None]]) -> Shown:
        """From each column's styles, and the one that it had in training."""
        pairs = [(style, trained) for styles, trained in columns for style in styles]
        return cls(_only({style for style, _ in pairs}), any(trained == 1 - style for style, trained in pairs))


def settle(
    name: str,
    written: Written,
    shown: Shown,
    remarks: Remarks,
    trained: int | None = None,
    percentiles: Sequence[float] = (),
    plain: bool = True,
) -> int | None:
    """None if nothing settles it. With `plain`, 1.234 has a decimal point unless something shows otherwise."""
    own, pointed = _only(written.styles), bool(written.ambiguous) and not written.needs_style
    evidence = own, shown.style if shown.changed else None, trained, shown.style, 0 if plain and pointed else None
    style, sized = next((each for each in evidence if each is not None), None), _by_size(written, percentiles)
    if style is None or not written.ambiguous:
        return sized if style is None else style
    if sized not in (None, style) and own is None:
        raise InputError(
            f"{written.doubt(name)}: how the table is written says one, and the sizes seen in training the other. "
            "Write it so that it has one meaning, or give it as a number."
        )
    if pointed and style == 1 and 1 not in (sized, trained):
        where = "its other cells" if own is not None else "other columns"
        remarks.notice(f"In column {name!r}, a point separates thousands, since {where} have a decimal comma.")
    return style


def _by_size(written: Written, percentiles: Sequence[float]) -> int | None:
    """The style in which alone the ambiguous numbers are of a size seen in training."""
    sizes = np.abs([each for each in percentiles if each])
    if written.kind != "number" or not len(sizes):
        return None
    meant = np.abs(written.meanings[written.ambiguous])
    return _only(styles_among((meant >= sizes.min() / _LEEWAY) & (meant <= sizes.max() * _LEEWAY)))


def _only(styles: set[int]) -> int | None:
    return min(styles) if len(styles) == 1 else None
