"""The arguments of `fit` that have an entry for each row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, listing
from fairgenml._types import Array
from fairgenml.data._frames import (
    as_frame,
    as_numbers,
    as_series,
    check_aligned,
    first_place,
    has_names,
    indexed_like,
    names_columns,
    sensitive_table,
)
from fairgenml.data._limits import check_size
from fairgenml.data._values import Levels

ROUNDING = 0.0301  # six probabilities, each rounded to two decimals, can miss 1 by this much


class Rows(NamedTuple):
    """Each is in any form that `fit` takes, or None."""

    X: Any
    y: Any
    s: Any = None
    sample_weight: Any = None
    group_probabilities: Any = None
    groups: Any = None  # each row's person or other cluster; the name is scikit-learn's

    def aligned(self) -> Rows:
        """As pandas objects that are known to line up. X, s and the probabilities are DataFrames."""
        frame = as_frame(self.X)
        if 0 in frame.shape:
            raise InputError(
                f"X is empty: {len(frame)} row(s) and {frame.shape[1]} feature(s) (shape={frame.shape}) while a "
                "minimum of 1 is required. Pass the table to learn from."
            )
        check_size(len(frame), frame.shape[1], "X")
        parts = {"X": frame, "y": as_series(self.y, "y")}
        if self.s is not None:
            parts["s"] = sensitive_table(self.s, frame)
        elif self.group_probabilities is None:
            raise InputError("fit needs the sensitive attributes: call fit(X, y, s) with their values or column names.")
        for name in ("groups", "sample_weight"):
            if getattr(self, name) is not None:
                parts[name] = as_series(getattr(self, name), name)
        if self.group_probabilities is not None:
            parts["group_probabilities"] = probability_table(self.group_probabilities)
        separate = [name for name in parts if name != "s" or not names_columns(self.s, frame)]
        check_aligned(**{name: indexed_like(getattr(self, name), parts[name]) for name in separate})
        return Rows(**parts)


def scaled_weights(given: Rows) -> Array:
    """Those above 0 have a mean of 1. Without `sample_weight`, all are 1."""
    if given.sample_weight is None:
        return np.ones(len(given.y))
    weights = check_weights(given.sample_weight)
    return (weights / weights[weights > 0].mean()).astype(np.float32).astype(float)  # so that no scale leaves a trace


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
