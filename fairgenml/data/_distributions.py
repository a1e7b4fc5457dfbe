"""What a column's numbers look like: their percentiles, and the codes among them.

From a hundred percentiles of each column, a model that holds no rows can invent some.

A code is a number that stands for "no value", such as 9999, -9 or 1900-01-01: a repeated value that lies far from the
rest of its column. A customary one needs less distance than any other. Zero is never a code, and neither is a long
tail, whose values do not repeat or do not stand apart.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fairgenml._types import Array
from fairgenml.data._values import FEWEST_PEOPLE

PERCENTILES = 100
_ROWS_FOR_PERCENTILES = 50_000  # that are sorted; more would not change the second digit

_NINES = [10**digits - 1 for digits in range(2, 13)]
_LARGE_CODES = [
    *(nines - less for nines in _NINES for less in (0, 1, 2, 3)),  # 996 to 999
    *(nines + decimals for nines in _NINES[:4] for decimals in (0.9, 0.99)),
    *(nines // 9 * digit for nines in _NINES for digit in (7, 8)),  # 777 and 888
    *(2**bits - 1 for bits in (15, 16, 31)),
]
_NO_DATES = (
    "0001-01-01 1753-01-01 1800-01-01 1899-12-30 1899-12-31 1900-01-01 1970-01-01 2099-12-31 2999-12-31 9999-01-01 "
    "9999-12-31"
)
_CUSTOMARY = {
    "number": np.unique(np.array([7, 8, 9, -1, -7, -8, -9, *_LARGE_CODES, *np.negative(_LARGE_CODES)], np.float32)),
    "date": np.array(_NO_DATES.split(), "datetime64[D]").astype(np.float32),
}
_REPEATED = 5  # rows
_MOST_AT_AN_END = 8  # distinct values
_FAR, _APART = 5.0, 0.5  # times the range of the rest: for any value, and for a customary one
_FEWEST_MEASURED = 10  # distinct values; among fewer, any one may stand apart by nature
_ROWS_FOR_CODES = 200_000  # that are sorted


def percentiles(encoded: Array, kind: str, *, to_store: bool = False) -> tuple[float, ...]:
    """A value that occurs, for each hundredth of the rows that is not missing.

    Among numbers it is the one nearest to that hundredth's mean, so that a long tail keeps its weight in the mean.
    Those `to_store` are no one row's.
    """
    drawn = (
        encoded
        if len(encoded) <= _ROWS_FOR_PERCENTILES
        else np.random.default_rng(0).choice(encoded, _ROWS_FOR_PERCENTILES)
    )
    present = np.sort(drawn[~np.isnan(drawn)]).astype(np.float32)
    present = blurred(present) if to_store and kind != "category" else present
    count = int(np.ceil(PERCENTILES * len(present) / max(len(drawn), 1) - 0.5)) or min(len(present), 1)
    if kind == "category" or len(present) <= count:
        return tuple(present[((np.arange(count) + 0.5) * len(present) / max(count, 1)).astype(int)].tolist())
    edges = np.arange(count + 1) * len(present) // count
    means = np.add.reduceat(present.astype(float), edges[:-1]) / np.diff(edges)
    above = np.searchsorted(present, means).clip(1, len(present) - 1)
    return tuple(present[above - (means - present[above - 1] < present[above] - means)].tolist())


def blurred(rising: Array) -> Array:
    """With the extremes drawn in, and each value that few rows share replaced by the mean of its neighbours."""
    if len(rising) < 2 * FEWEST_PEOPLE:
        return np.full_like(rising, rising.mean() if len(rising) else 0)
    _, value, counts = np.unique(rising, return_inverse=True, return_counts=True)
    drawn_in = rising.clip(rising[FEWEST_PEOPLE - 1], rising[-FEWEST_PEOPLE])
    block = np.minimum(np.arange(len(rising)) // (FEWEST_PEOPLE + 1), len(rising) // (FEWEST_PEOPLE + 1) - 1)
    means = np.bincount(block, drawn_in) / np.bincount(block)
    return np.sort(np.where(counts[value] >= FEWEST_PEOPLE, rising, means[block]).astype(np.float32))


def invent_rows(distributions: Sequence[Sequence[float]], rows: int) -> Array:
    """An encoded matrix in which each column is spread evenly over its percentiles, independently of the others."""
    rng, places = np.random.default_rng(0), ((np.arange(rows) + 0.5) * PERCENTILES / rows).astype(int)
    whole = (np.append(values, np.full(PERCENTILES - len(values), np.nan)) for values in distributions)
    return np.column_stack([rng.permutation(values[places]) for values in whole]).astype(np.float32)


def find_codes(numbers: Array, kind: str = "number") -> Array:
    """Those among a column's numbers, or among its dates as days since 1970."""
    drawn = numbers if len(numbers) <= _ROWS_FOR_CODES else np.random.default_rng(0).choice(numbers, _ROWS_FOR_CODES)
    values, counts = np.unique(drawn[np.isfinite(drawn)], return_counts=True)
    customary = np.isin(values.astype(np.float32), _CUSTOMARY[kind])
    repeated = ((counts >= _REPEATED) & (values != 0)) | customary
    is_code = _negative(values, counts, customary) if kind == "number" else np.zeros(len(values), bool)
    for sign in (1, -1, 1):  # a code at one end can hide one at the other
        rest = np.flatnonzero(~is_code)[::sign]
        is_code[rest[_far_above(sign * values[rest].astype(float), counts[rest], repeated[rest], customary[rest])]] = 1
    return values[is_code]


def customary_beyond(low: float, high: float, kind: str) -> Array:
    """The customary codes that lie outside a range. A single digit above 0 is too often a count to be among them."""
    known = _CUSTOMARY[kind]
    return known[((known < low) | (known > high)) & ((known <= 0) | (known > 9))]


def _far_above(values: Array, counts: Array, repeated: Array, customary: Array) -> Array:
    """Positions in rising values. A few single values, such as slips of typing, may lie among the codes."""
    for start in range(max(len(values) - _MOST_AT_AN_END, 2), len(values)):
        codes = start + np.flatnonzero(repeated[start:])
        rows = counts[codes].sum()
        if not rows or counts[start:].sum() - rows > min(rows // 20, 3):
            continue
        rest, sizes = values[:start], np.abs(values[codes])
        gap, width = values[codes[0]] - rest[-1], rest[-1] - rest[0]
        if gap > _FAR * width and (start >= _FEWEST_MEASURED or (customary[codes].all() and sizes.min() > 9)):
            return codes
        stands_out = sizes.min() >= 999 or (gap > 3 * np.diff(rest).max() and sizes.max() >= 9)
        if gap > _APART * width and stands_out and rows >= _REPEATED and customary[codes].all():
            return codes
    return np.empty(0, int)


def _negative(values: Array, counts: Array, customary: Array) -> Array:
    """A few negative whole numbers in a column that has no others, if they do not continue its scale."""
    below, positive = values < 0, np.flatnonzero(values > 0)
    few = 0 < below.sum() < _MOST_AT_AN_END and counts[below].sum() >= _REPEATED and not (values[below] % 1).any()
    if not few or (~below).sum() < 2:
        return np.zeros(len(values), bool)
    rest = values[~below]
    step = np.median(np.diff(rest[:_FEWEST_MEASURED]))
    detached = customary[below].all() and rest[0] - values[below][-1] > 1.5 * step
    spike = len(rest) > _FEWEST_MEASURED and counts[below].max() >= counts[positive[0]] * (1 if below.sum() == 1 else 3)
    return np.asarray(below & bool(detached or spike))
