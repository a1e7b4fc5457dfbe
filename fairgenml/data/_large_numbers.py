"""Numbers that single precision would merge, as it does whole ones above 16,777,216, and what keeps them apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from fairgenml._types import Array
from fairgenml.data._values import EXACT_IN_DOUBLE

_EXACT_IN_SINGLE = 2.0**24
_LARGEST_OFFSET = 2.0**64  # so that taking it off makes no number infinite
_MOST_ROWS = 50_000  # that are compared; among so many, amounts such as incomes hardly ever merge by chance
_MATTERS = 0.05  # of the large numbers, or of the distinct ones
_NARROW = 1 / 16  # of its size, the most that a column such as 20240129 spreads; amounts spread further
_ROWS_A_CODE = 5  # on average


class Merging(NamedTuple):
    """What rounding does to a column's large numbers."""

    rows: Array  # some of those whose number becomes one with another, in the order of the numbers
    distinct: int  # how many numbers those hold
    matters: bool

    @classmethod
    def of(cls, cells: pd.Series, numbers: Array, offset: float = 0.0) -> Merging:
        """`numbers` are the `cells` in double precision."""
        if not max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers), abs(offset)) >= _EXACT_IN_SINGLE:
            return cls(np.empty(0, int), 0, False)
        rows = np.flatnonzero((np.abs(numbers - offset) >= _EXACT_IN_SINGLE) | (np.abs(numbers) >= EXACT_IN_DOUBLE))
        if len(rows) > _MOST_ROWS:
            rows = rows[np.random.default_rng(0).integers(len(rows), size=_MOST_ROWS)]
        rows = rows[np.argsort(numbers[rows], kind="stable")]
        large = numbers[rows]
        exact = pd.factorize(cells.iloc[rows] if (np.abs(large) >= EXACT_IN_DOUBLE).any() else large)[0]
        rounded, first = pd.factorize((large - offset).astype(np.float32))[0], np.unique(exact, return_index=True)[1]
        merged = np.bincount(rounded[first])[rounded] > 1
        matters = merged.any() and max(merged.mean(), merged[first].mean()) >= _MATTERS
        return cls(rows[merged], int(merged[first].sum()), bool(matters))


def offset_for(cells: pd.Series, numbers: Array, merging: Merging) -> float | None:
    """What to take off before rounding: 0 for amounts, which lose nothing that counts. None if no offset will do."""
    if not len(merging.rows):
        return 0.0
    offset = float(np.floor(numbers[merging.rows[len(merging.rows) // 2]]))
    wanted = merging.matters or _is_narrow(numbers, offset)
    if wanted and abs(offset) <= _LARGEST_OFFSET and not Merging.of(cells, numbers, offset).matters:
        return offset
    return None if merging.matters else 0.0


def are_codes(cells: pd.Series, merging: Merging, most: int) -> bool:
    """Whether there are few values, which repeat, and most of them merge."""
    return bool(cells.nunique() <= min(most, 2 * merging.distinct, cells.count() / _ROWS_A_CODE))


def _is_narrow(numbers: Array, size: float) -> bool:
    return bool((np.abs(numbers - size) < _NARROW * abs(size)).sum() > 0.8 * np.count_nonzero(~np.isnan(numbers)))
