"""Each column's influence over all rows: its mean contribution, and its importance."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgenml._types import Array
from fairgenml.data._distributions import PERCENTILES
from fairgenml.data._schema import Column
from fairgenml.learners._base import FittedLearner

_MOST_VALUES = 2_000_000  # that a `Sample` holds
_WORK = 8_000_000  # rows times leaves, which is a second or two
_FEWEST_ROWS, _MOST_ROWS, _ROWS_BY_SAMPLING = 200, 10_000, 100  # that are explained; the last if not exactly
_ROWS_A_BIN = 12
_SHUFFLED_ROWS, _MOST_SHUFFLED = 20_000, 1_000  # in all, and for one column; importances are then good to about a point


class Sample(NamedTuple):
    """Training rows in a random order, from which to find each column's mean contribution when it is first needed.

    That mean is taken off, so that contributions are against the average row. It is not 0 by itself, because a learner
    may have kept only some rows, and a shift or an average bends the sum. No file or pickle holds these rows.
    """

    matrix: Array
    weights: Array

    @classmethod
    def of(cls, matrix: Array, columns: Array, weights: Array) -> Sample:
        counted = np.flatnonzero(weights)
        rows = np.random.default_rng(0).permutation(counted)[: max(_MOST_VALUES // int(columns.sum()), _FEWEST_ROWS)]
        return cls(matrix[rows].compress(columns, axis=1), weights[rows])

    def mean_parts(self, parts_of: Callable[[Array], Array], columns: Sequence[Column], count: int) -> Array:
        """Only the first `count` rows are explained. Each bin of a column then counts by its share of all the rows."""
        parts, means = parts_of(self.matrix[:count]), []
        for column, values, own in zip(columns, self.matrix.T, parts.T, strict=True):
            bins = _bins(values, column.kind == "category", count)
            explained = np.bincount(bins[:count], self.weights[:count])
            shares = np.bincount(bins, self.weights)[: len(explained)] * (explained > 0)
            sums = np.bincount(bins[:count], self.weights[:count] * own)
            means.append(shares @ (sums / np.maximum(explained, 1e-300)) / shares.sum())
        return np.array(means)


def rows_to_explain(members: Sequence[tuple[FittedLearner, list[int]]]) -> int:
    """How many rows these learners can explain in a second or two."""
    if not all(learner.has_exact_contributions for learner, _ in members):
        return _ROWS_BY_SAMPLING
    leaves = sum(len(tree.leaves) for learner, _ in members for tree in learner.trees())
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


def shuffle_importances(margin: Callable[[Any], Array], rows: pd.DataFrame | Array) -> Array:
    """Shares of 1: how far the log-odds move, on average, when a row takes another's value of each column."""
    before, others, moves = margin(rows), np.roll(np.arange(len(rows)), 1), []
    for position in range(rows.shape[1]):
        swapped = rows.copy()
        if isinstance(swapped, pd.DataFrame):
            swapped.isetitem(position, swapped.iloc[others, position].set_axis(swapped.index))
        else:
            swapped[:, position] = swapped[others, position]
        moves.append(np.abs(margin(swapped) - before).mean())
    return np.array(moves) / (sum(moves) or 1)


def rows_to_shuffle(columns: int) -> int:
    return int(np.clip(_SHUFFLED_ROWS // columns, PERCENTILES, _MOST_SHUFFLED))
