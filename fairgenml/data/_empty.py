"""Warnings of new rows that lack what the model was trained with. They still get an answer, from missing values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, listing
from fairgenml._types import Array
from fairgenml.data._frames import first_place
from fairgenml.data._schema import Column

_SURPRISE = 7.0  # rows times the squared rise in the missing share; by Hoeffding, a chance of one in a million
_LEAST_RISE = 0.2
_ROWS_OF_AN_OLD_MODEL = 30  # which does not know what was missing at `fit`; in fewer, a column may be empty by chance


def warn_of_empty(matrix: Array, columns: Sequence[Column], index: pd.Index, remarks: Remarks) -> None:
    missing = np.isnan(matrix)
    if not missing.any():
        return
    shares = missing.mean(axis=0)
    if emptied := [each.name for each, share in zip(columns, shares, strict=True) if _emptied(each, share, len(index))]:
        remarks.warn(
            f"The column(s) {listing(emptied)} are empty in all or many of these {len(index):,} row(s), unlike at fit, "
            "so the decisions are made without them and may be far off. Check how the table was joined or exported."
        )
    blank = np.asarray(missing.all(axis=1))
    if blank.any() and (len(columns) > 1 or not columns[0].missing):
        remarks.warn(
            f"{blank.sum():,} row(s) are empty in every column that the model reads, first at "
            f"{first_place(index, blank)}. Their decisions rest on no information. "
            "Fill them in, or drop them."
        )


def _emptied(column: Column, share: float, rows: int) -> bool:
    if column.missing is None:
        return share == 1 and rows >= _ROWS_OF_AN_OLD_MODEL
    rise = share - column.missing
    beyond_chance = rise > min(_LEAST_RISE, (1 - column.missing) / 2) and rows * rise**2 > _SURPRISE
    return beyond_chance or (column.missing == 0 and share > 0.5)
