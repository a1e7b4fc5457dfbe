"""The columns in which a model's probability may move one way only."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._frames import find_columns
from fairgenml.data._schema import Column


def check_monotone(monotone: Any) -> None:
    if monotone is None:
        return
    if not isinstance(monotone, Mapping):
        raise InputError(
            f'monotone must map columns to directions, as in {{"debt": 1, "income": -1}}, not {monotone!r}.'
        )
    for name, direction in monotone.items():
        if isinstance(direction, bool) or direction not in (1, -1, 0):
            raise InputError(
                f"monotone gives {name!r} the direction {direction!r}. Use 1 if the probability of the positive class "
                "may only rise with it, and -1 if it may only fall."
            )


def constrained(monotone: Any, frame: pd.DataFrame) -> dict[str, int]:
    return {find_columns([name], frame, "monotone")[0]: int(sign) for name, sign in (monotone or {}).items() if sign}


def directions(monotone: Any, frame: pd.DataFrame, columns: Sequence[Column], remarks: Remarks) -> Array:
    """For each column that learners may see: 1, -1, or 0 where it is free."""
    wanted = constrained(monotone, frame)
    if unordered := [column.name for column in columns if column.name in wanted and column.categories]:
        raise InputError(
            f"monotone names {listing(unordered)}, whose values are categories with no order. Give them as numbers "
            "that rise in the order that you mean, or leave them out of monotone."
        )
    if unseen := [name for name in wanted if all(name != column.name for column in columns)]:
        remarks.notice(f"monotone names {listing(unseen)}, which no learner sees.")
    return np.array([wanted.get(column.name, 0) for column in columns])
