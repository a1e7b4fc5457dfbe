"""The century of a year of two digits, as in 3/25/68. Today's date plays no part."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fairgenml._errors import InputError, Remarks
from fairgenml._types import Array
from fairgenml.data._distributions import percentiles as percentiles_of
from fairgenml.data._written import Written

_DIGITS = np.arange(100)
_CANDIDATES = _DIGITS[:, None] + np.arange(1600, 2200, 100)  # the years that each two digits may stand for
_PLACEHOLDERS = (-25_569, -25_567)  # 1899-12-30 to 1900-01-01, which spreadsheets and databases write for "no date"
_MARGIN = 5  # years by which one century must be nearer than the next to the dates seen
_EARLIEST_UNSEEN, _LATEST_UNSEEN = 1976, 2039  # where no dates are known; the rest could as well be a birth or to come
_REMEDY = "Write all four digits, or give the column as dates."


class _Years(NamedTuple):
    """For each two digits, from 00 to 99."""

    likeliest: Array
    next_best: Array
    settled: Array
    beyond_doubt: Array


def with_centuries(name: str, written: Written, percentiles: Sequence[float] | None, remarks: Remarks) -> Written:
    """With each year of two digits in the century that is nearest to the dates seen at `fit`, or refused.

    `percentiles` is None at `fit` itself, where the column's own years decide. It is empty for a model that stores
    none, which reads 76 to 39 as 1976 to 2039. Numbers, and dates with full years, come back as they are.
    """
    short = written.short_years
    if not len(short):
        return written
    digits = _digits(written)
    seen = _own_percentiles(name, written, digits) if percentiles is None else tuple(percentiles)
    years = _years_near(seen)
    moved = _moved(written, years.likeliest[digits])
    lost = np.isnan(moved.meanings[short]).all(axis=1)  # 2/29/00, where 1900 is the nearest

    def doubt(place: np.intp) -> str:
        first, second = sorted((years.likeliest[digits[place]], years.next_best[digits[place]]))
        return f"In column {name!r}, {written.cells[short[place]]!r} could be in {first} or {second}"

    if (open_ := ~years.settled[digits] | lost).any():
        source = "the column's other dates" if percentiles is None else "the dates that the model knows"
        raise InputError(f"{doubt(open_.argmax())}, and {source} do not show which. {_REMEDY}")
    if percentiles is None:
        _say_reading(name, years.likeliest[digits], remarks)
    elif (doubtful := ~years.beyond_doubt[digits]).any():
        remarks.warn(
            f"In column {name!r}, {written.sizes[short[doubtful]].sum():,} year(s) of two digits are far from any date "
            f"that the model knows, so their century is a guess. {_REMEDY}"
        )
    return moved


def in_century(day: float, percentiles: tuple[float, ...]) -> float | None:
    """What `with_centuries` gives for one date, or None where it would remark or refuse."""
    years, days = _years_near(percentiles), np.array([day])
    digits = _years_of(days) % 100
    moved = float(_in_years(days, years.likeliest[digits])[0])
    return moved if years.beyond_doubt[digits[0]] and not np.isnan(moved) else None


@lru_cache(256)
def _years_near(percentiles: tuple[float, ...]) -> _Years:
    seen = _years_of(_real(np.array(percentiles, float)))
    if not len(seen):
        usual = _from(_EARLIEST_UNSEEN, _DIGITS)
        return _Years(usual, usual - 100, usual <= _LATEST_UNSEEN, np.zeros(100, bool))
    distances = np.abs(_CANDIDATES[..., None] - seen).min(axis=2)
    if np.ptp(seen) < 100:  # then only one candidate can lie among them
        distances[(seen.min() <= _CANDIDATES) & (seen.max() >= _CANDIDATES)] = -_MARGIN
    order = np.argsort(distances, axis=1, kind="stable")[:, :2]
    near, far = np.take_along_axis(distances, order, 1).T
    likeliest, next_best = np.take_along_axis(_CANDIDATES, order, 1).T
    return _Years(likeliest, next_best, far >= near + _MARGIN, far >= near + np.maximum(near, 0) + _MARGIN)


def _own_percentiles(name: str, written: Written, digits: Array) -> tuple[float, ...]:
    """Those that a model will keep of this column, so that it reads these cells later as they are read now."""
    short, days = written.short_years, np.fmax(*written.meanings.T)
    full = np.setdiff1d(np.flatnonzero(written.understood), short)
    anchors = _real(np.repeat(days[full], written.sizes[full]))
    if len(anchors) > written.sizes[short].sum():
        return percentiles_of(anchors, "date")
    used = np.union1d(digits, _years_of(anchors) % 100)
    gaps = np.diff(used, prepend=used[-1] - 100)
    if gaps.max() < _MARGIN:
        raise InputError(
            f"Column {name!r} has years of two digits, as in {written.cells[short[0]]!r}, from all round the century, "
            f"so nothing shows which are the earliest. {_REMEDY}"
        )
    first, length = used[gaps.argmax()], 100 - gaps.max()
    middle = np.median(_years_of(anchors)) if len(anchors) else 2000
    start = _CANDIDATES[first, np.abs(_CANDIDATES[first] + length / 2 - middle).argmin()]
    return percentiles_of(_moved(written, _from(start, digits)).values(0), "date")


def _say_reading(name: str, years: Array, remarks: Remarks) -> None:
    """Refuse years in two spans that could change places. To be a century off throughout changes no decision."""
    first, last = int(years.min()), int(years.max())
    span = f"{first} to {last}" if last > first else str(first)
    if 2 * np.diff(np.unique(years), prepend=first).max() > 100 - (last - first):
        raise InputError(f"Column {name!r} has years of two digits in two spans, and either could be first. {_REMEDY}")
    remarks.notice(f"Column {name!r} has years of two digits. They are read as {span}.")


def _digits(written: Written) -> Array:
    return _years_of(np.fmax(*written.meanings[written.short_years].T)) % 100


def _from(first: int, digits: Array) -> Array:
    return first + (digits - first) % 100


def _moved(written: Written, years: Array) -> Written:
    meanings = written.meanings.copy()
    for style in (0, 1):
        meanings[written.short_years, style] = _in_years(meanings[written.short_years, style], years)
    return replace(written, meanings=meanings)


def _in_years(days: Array, years: Array) -> Array:
    """The same month, day and time in other years. NaN where there is no such day."""
    seconds = np.round(np.nan_to_num(days) * 86_400).astype(np.int64).astype("datetime64[s]")
    months = seconds.astype("datetime64[M]")
    wanted = months + (1200 * np.round((years - _years_of(np.nan_to_num(days))) / 100)).astype("timedelta64[M]")
    moved = wanted + (seconds - months)
    return np.where(np.isnan(days) | (moved.astype("datetime64[M]") != wanted), np.nan, moved.astype(np.int64) / 86_400)


def _years_of(days: Array) -> Array:
    return np.floor(days).astype(np.int64).astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) + 1970


def _real(days: Array) -> Array:
    """Without placeholders such as 1900-01-01 and 9999-12-31."""
    years = _years_of(days)
    placeholder = (days >= _PLACEHOLDERS[0]) & (days <= _PLACEHOLDERS[1])
    return np.asarray(days[~placeholder & (years >= _CANDIDATES.min()) & (years <= _CANDIDATES.max())])
