"""New rows against the training rows, column by column: in other units, gone empty, or far out of range.

Where most of a column is affected, the batch is refused. Where some is, or the rows are few, the column is named.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._frames import first_place
from fairgenml.data._meanings import names_a_period
from fairgenml.data._schema import UNSEEN, Column, among

_BATCH = 10  # rows; fewer are applicants, who get an answer
_MOST, _SOME = 0.5, 0.02  # of the rows
_MOST_ROWS = 5_000  # that are compared
# Another unit: sizes that differ by a factor, with most of them beyond a percentile of the training rows'
_UNITS, _BEYOND = ((8.0, 10), (2.0, 1)), 0.8


def check_batch(raw: Array, columns: Sequence[Column], index: pd.Index, remarks: Remarks, picked: bool = False) -> None:
    """`raw` is as `read_matrix` gives it. Rows that were `picked` by their decisions may well be mostly blanks."""
    rows = raw if len(raw) <= _MOST_ROWS else raw[np.random.default_rng(0).integers(len(raw), size=_MOST_ROWS)]
    found = [
        (column.name, *fault)
        for column, values in zip(columns, rows.T, strict=True)
        if len(values)
        for fault in filter(
            None, (None if picked and column.fill is None else _lacking(column, values), _out_of_range(column, values))
        )
    ]
    if refused := [f"{name!r} {fault}" for name, fault, most in found if most and len(rows) >= _BATCH]:
        raise InputError(
            f"These {len(raw):,} rows are not like those of fit, so the decisions would be wrong: {_joined(refused)}. "
            "Check the units, and how the table was joined or exported. If the column has really changed, fit again."
        )
    if found:
        remarks.warn(
            f"Unlike at fit, {_joined([f'{name!r} {fault}' for name, fault, _ in found])}. The decisions for those "
            "rows may be far off."
        )
    blank = np.flatnonzero(np.isnan(raw[:, 0]))
    blank = blank[np.isnan(raw[blank]).all(axis=1)]
    if len(blank) and len(columns) > 1:
        remarks.warn(
            f"{len(blank):,} row(s) are empty in every column that the model reads. Their decisions rest on no "
            f"information. The first is row {blank[0] + 1:,}{_also_called(index, blank[0])}."
        )


def _also_called(index: pd.Index, row: int) -> str:
    """Any other index may be people's names or numbers."""
    return f", at {first_place(index, np.arange(len(index)) == row)}" if index.name == "line" else ""


def _joined(faults: list[str]) -> str:
    return "; ".join(faults[:8]) + (f"; and {len(faults) - 8:,} more" if len(faults) > 8 else "")


def _lacking(column: Column, values: Array) -> tuple[str, bool] | None:
    """Blanks, words among numbers, and categories and codes that `fit` never saw. With whether they are most."""
    new = values == UNSEEN if column.kind == "category" else among(values, column.unseen_codes)
    lacking, usual = np.isnan(values) | new, column.missing
    by_chance = math.sqrt(usual * (1 - usual)) * (0.25 + 5 / math.sqrt(len(values)))  # at fit, and here
    rise = float(lacking.mean()) - usual
    most, some = rise > max(_MOST, by_chance), rise >= _SOME + by_chance
    if some and new.sum() < lacking.sum() / 2:
        return f"is empty{f' or not a {column.kind}' * (column.kind != 'category')} in {_share(lacking, values)}", most
    if column.kind != "category" and new.any():
        codes = listing(map(column.spell_code, np.unique(values[new])), most=3)
        return f"holds a code for no value ({codes}) in {_share(new, values)}", most
    if some:
        return f"holds categories that were not learned in {_share(new, values)}", most and not names_a_period(column)
    return None


def _out_of_range(column: Column, values: Array) -> tuple[str, bool] | None:
    if column.span is None:
        return None
    measured = values[~column.lacks(values)].astype(float)
    (low, high), varies = column.limits, len(measured) > 1 and np.ptp(measured) > 0  # one value is a "what if"
    far = (measured < low) | (measured > high)
    if column.kind == "number" and not column.offset and len(usual := column.sizes) >= 3:
        sizes = np.abs(measured)
        if varies and (factor := _other_unit(np.sort(sizes[sizes > 0]), usual)):
            rounded = f"{float(f'{max(factor, 1 / factor):.2g}'):,g}"
            return f"is about {f'{rounded} times' if factor > 1 else f'1/{rounded} of'} its usual size", True
        # Near 0 there is no room to be far away. But a few rows in a hundred may be there by nature.
        tiny = (sizes < usual[0] / 10) & ((sizes > 0) | (len(usual) == len(column.percentiles)))
        tiny |= (measured < 0) & (column.span[0] >= 0)
        far |= tiny & (tiny.sum() >= max(_BATCH / 2, 2 * _SOME * len(values)))
    if far.sum() < min(_SOME * len(values), max(_SOME / 4 * len(values), _BATCH)):
        return None
    return f"is far outside its usual range in {_share(far, values)}", varies and bool(far.mean() > _MOST)


def _share(rows: Array, values: Array) -> str:
    share = rows.sum() / len(values)
    return f"{share:.0%} of the rows" if share >= 0.01 else "under 1% of the rows"


def _other_unit(sizes: Array, usual: Array) -> float | None:
    """The factor between them, if they are spread alike. Rows picked from one end of a column are spread less."""
    if len(sizes) < _BATCH or 0.5 < sizes[len(sizes) // 2] / usual[len(usual) // 2] < 2:
        return None
    now, then = (np.log(np.percentile(each, [25, 50, 75])) for each in (sizes, usual))
    leeway = 1.5 + 3 / math.sqrt(len(sizes))
    if not np.ptp(then) / leeway - 0.01 <= np.ptp(now) <= np.ptp(then) * leeway + 0.01:
        return None
    factor = math.exp(now[1] - then[1])
    for least, percent in _UNITS:
        low, high = np.percentile(usual, [percent, 100 - percent])
        if max(factor, 1 / factor) >= least and max((sizes < low).mean(), (sizes > high).mean()) >= _BEYOND:
            return factor
    return None
