"""The input of a user's own learner, which is as wide whatever columns a genome drops, and has their names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgenml._types import Array
from fairgenml.data._preparation import MOST_INDICATORS, Preparation
from fairgenml.data._schema import Column


class Layout(NamedTuple):
    """Where the prepared columns go. The others are 0 in every row, so that nothing is learned from them."""

    names: list[str]  # of all columns; an indicator is called column=category
    places: list[int]
    named: bool = True  # False for a learner that takes only arrays

    @classmethod
    def of(cls, columns: Sequence[Column], kept: Array, preparation: Preparation, one_hot: bool) -> Layout:
        names: list[str] = []
        places, indicators = list[int](), iter(preparation.indicators)
        for column, is_kept in zip(columns, kept, strict=True):
            categories = column.categories[: next(indicators) if is_kept else MOST_INDICATORS * one_hot]
            own = [f"{column.name}={category}" for category in categories] or [column.name]
            places += range(len(names), len(names) + len(own)) if is_kept else []
            names += own
        return cls(names, places)

    def apply(self, dense: Array) -> Any:
        wide = np.zeros((len(dense), len(self.names)), dense.dtype, order="F")
        wide[:, self.places] = dense
        return pd.DataFrame(wide, columns=self.names, copy=False) if self.named else wide
