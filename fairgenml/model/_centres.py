"""Each column's mean contribution over the training rows, which is taken off so that all are against the average row.

A learner's own base is that of the rows which it kept, and a shift or an average bends the sum. So the means are not 0.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fairgenml._types import Array
from fairgenml.data._schema import Column
from fairgenml.model._average import Member

_MOST_CELLS = 2_000_000  # that are held
_WORK = 8_000_000  # rows times leaves, which is a second or two
_FEWEST_ROWS, _MOST_ROWS, _ROWS_BY_SAMPLING = 200, 10_000, 100
_ROWS_A_BIN = 12


class Sample(NamedTuple):
    """Training rows in a random order, held in memory until they are needed. No file or pickle holds them."""

    matrix: Array
    weights: Array

    @classmethod
    def of(cls, matrix: Array, columns: Array, weights: Array) -> Sample:
        counted = np.flatnonzero(weights)
        rows = np.random.default_rng(0).permutation(counted)[: max(_MOST_CELLS // int(columns.sum()), _FEWEST_ROWS)]
        return cls(matrix[rows].compress(columns, axis=1), weights[rows])

    def mean_parts(
        self, parts_of: Callable[[Array], Array], columns: Sequence[Column], members: Sequence[Member]
    ) -> Array:
        """From as many rows as are cheap to explain. Each bin of a column then counts by its share of all the rows."""
        count = affordable_rows(members)
        parts, means = parts_of(self.matrix[:count]), []
        for column, values, own in zip(columns, self.matrix.T, parts.T, strict=True):
            bins = _bins(values, column.kind == "category", count)
            shares, explained = np.bincount(bins, self.weights), np.bincount(bins[:count], self.weights[:count], 0)
            shares = shares[: len(explained)] * (explained > 0)
            sums = np.bincount(bins[:count], self.weights[:count] * own)
            means.append(shares @ (sums / np.maximum(explained, 1e-300)) / shares.sum())
        return np.array(means)


def affordable_rows(members: Sequence[Member]) -> int:
    """So many can be explained in a second or two."""
    if not all(member.learner.explained.exact for member in members):
        return _ROWS_BY_SAMPLING
    leaves = sum(len(tree.leaves) for member in members for tree in member.learner.trees())
    return int(np.clip(_WORK // (leaves + 1), _FEWEST_ROWS, _MOST_ROWS))


def _bins(values: Array, categorical: bool, explained: int) -> Array:
    """0 for a blank, and for a category that none of the explained rows has."""
    head = values[:explained][~np.isnan(values[:explained])]
    if categorical:
        return np.where(np.isin(values, head), values + 1, 0).astype(int)
    edges = np.unique(np.sort(head)[_ROWS_A_BIN::_ROWS_A_BIN])
    bins = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    met = np.unique(bins[:explained])  # a number between those that were explained joins the next bin
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(met, bins).clip(max=len(met) - 1))
