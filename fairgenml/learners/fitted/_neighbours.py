"""The vote of k nearest neighbours, the same for a row in any batch and on any number of threads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairgenml._types import Array

_PAIRS_A_BATCH = 2_000_000  # bounds the memory of the distances
_ROUNDING = 4 * np.finfo(float).eps  # of a matrix product, for each of its terms and relative to their size


@dataclass(frozen=True)
class Electorate:
    """Training rows and their labels. Of two that are equally near, the earlier is the nearer.

    scikit-learn takes distances from a matrix product, whose rounding depends on the batch, and breaks ties by thread.
    Here that product only makes a short list, on which the distances are then added up column by column.
    """

    rows: Array
    positive: Array
    k: int
    by_distance: bool

    def vote(self, queries: Array) -> Array:
        step = max(_PAIRS_A_BATCH // len(self.rows), 1)
        batches = (queries[start : start + step].astype(float) for start in range(0, len(queries), step))
        return np.concatenate([np.empty(0), *map(self._vote, batches)])

    def _vote(self, queries: Array) -> Array:
        nearest, distances = self._nearest(queries)
        weights = np.ones(nearest.shape)
        if self.by_distance:  # where some are at no distance, they alone vote
            at_zero = distances == 0
            weights = np.where(at_zero[:, :1], at_zero, 1 / np.where(at_zero, 1, distances))
        return (weights * self.positive[nearest]).sum(axis=1) / weights.sum(axis=1)

    def _nearest(self, queries: Array) -> tuple[Array, Array]:
        centre, terms = self._expanded
        centred = queries - centre
        rough = np.column_stack([centred, np.ones(len(queries))]) @ terms  # the squared distance, less a row's constant
        kth, own = np.partition(rough, self.k - 1, axis=1)[:, self.k - 1], (centred**2).sum(axis=1)
        # A row that is as near as the kth has a squared length of at most twice the query's and that distance's.
        slack = _ROUNDING * (len(terms) + 2) * (6 * own + 4 * np.abs(kth + own))
        query, row = np.divmod(np.flatnonzero(rough <= (kth + slack)[:, None]), len(self.rows))
        squares = np.zeros(len(row))
        for asked, known in zip(queries.T, self.rows.T, strict=True):
            squares += (asked[query] - known[row]) ** 2
        firsts = np.searchsorted(query, np.arange(len(queries)))
        chosen = np.lexsort((squares, query))[firsts[:, None] + np.arange(self.k)]
        return row[chosen], np.sqrt(squares[chosen])

    @cached_property
    def _expanded(self) -> tuple[Array, Array]:
        centre = np.median(self.rows, axis=0).astype(float)
        centred = self.rows - centre
        return centre, np.vstack([-2 * centred.T, (centred**2).sum(axis=1)])
