"""Rows as they are counted: with their weights, and once for each cell that they may be in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairgenml._types import Array


class Entries(NamedTuple):
    """One for each row, where groups are recorded. A row of weight 0 has none."""

    place: Array  # each entry's position among the rows that were asked for
    cell: Array
    chances: Array | None  # of the row's being in that cell
    weights: Array | None  # the row's weight times that chance

    @classmethod
    def of(cls, rows: Array, cell: Array, weights: Array | None, chances: sparse.csr_array | None) -> Entries:
        place = np.arange(len(rows)) if weights is None else np.flatnonzero(weights[rows])
        if chances is None:
            return cls(place, cell[rows[place]], None, None if weights is None else weights[rows[place]])
        own = chances[rows[place]]
        place = np.repeat(place, np.diff(own.indptr))
        return cls(place, own.indices, own.data, own.data if weights is None else own.data * weights[rows[place]])
