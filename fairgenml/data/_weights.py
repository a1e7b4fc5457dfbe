"""How much each row counts: its sample weight, and its probability of being in each group."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, listing
from fairgenml._types import Array
from fairgenml.data._frames import as_frame, as_numbers, first_place, has_names
from fairgenml.data._values import Levels

ROUNDING = 0.0301  # six probabilities, each rounded to two decimals, can miss 1 by this much


def check_weights(column: pd.Series) -> Array:
    weights = as_numbers(column, "sample_weight")
    if (negative := weights < 0).any():
        raise InputError(
            f"sample_weight is negative in {negative.sum():,} rows, first at {first_place(column.index, negative)}. "
            "A weight is the number of people that a row stands for; use 0 to leave a row out."
        )
    if not weights.any():
        raise InputError("sample_weight is 0 in every row, so there is nobody to count. Pass weights above 0.")
    return weights


def probability_table(given: Any) -> pd.DataFrame:
    """One column for each group. A row that is empty or 0 throughout is of unknown group, and comes back as zeros."""
    given = pd.DataFrame(given) if isinstance(given, Mapping) else given
    if not has_names(given) or len(given.columns) < 2:
        raise InputError(
            "group_probabilities must have a named column for each group, and at least two. For two groups, add a "
            "column of 1 - p."
        )
    given = as_frame(given, "group_probabilities")
    empty = np.all([_is_blank(column) for _, column in given.items()], axis=0)
    table = np.zeros(given.shape)
    for place, (name, column) in enumerate(given[~empty].items()):
        table[~empty, place] = as_numbers(column, f"Column {name!r} of group_probabilities")
    sums = table.sum(axis=1)
    if (wrong := (table < 0).any(axis=1) | ((sums != 0) & (np.abs(sums - 1) > ROUNDING))).any():
        first = table[wrong][0]
        remedy = "Give a column for every group, with one for all other people if need be."
        raise InputError(
            f"group_probabilities must be from 0 to 1, and add up to 1 in each row. In {wrong.sum():,} rows they do "
            f"not, first at {first_place(given.index, wrong)}: {listing(first.round(4))}. "
            f"{'If they are percentages, divide them by 100.' if first.sum() > 50 else remedy}"
        )
    return pd.DataFrame(table, given.index, given.columns)


def _is_blank(column: pd.Series) -> Array:
    return column.isna().to_numpy() if column.dtype.kind in "biuf" else Levels.of(column).codes < 0
