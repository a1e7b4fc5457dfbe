"""A booster's score as a sum over columns, which is linear in its leaves, so that weights can be folded into them.

Along a row's path, each split's change in the node's value is credited to the split's column (Saabas, 2014). A node's
value is the mean of its leaves' values over the training rows.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fairgenml._types import Array
from fairgenml.learners.fitted._trees import Tree

_MOST_DENSE = 64  # columns; up to so many, a dense table is the faster
_ROWS_A_BATCH = 20_000  # bounds the memory of the leaf numbers


class LeafParts:
    """Each leaf's value by column, for all trees' leaves in turn. `sizes` are those leaves' training weights."""

    def __init__(self, trees: Sequence[Tree], sizes: Array, columns: int) -> None:
        leaves, splits = (np.cumsum([0, *(len(getattr(tree, name)) for tree in trees)]) for name in ("leaves", "left"))
        self._starts, self._values = leaves[:-1], np.concatenate([tree.leaves for tree in trees])
        # Nodes are numbered over all trees: first the splits, and then the leaves.
        tree_of, parent = np.repeat(np.arange(len(trees)), np.diff(splits)), np.full(splits[-1] + leaves[-1], -1)
        for side in ("left", "right"):
            child = np.concatenate([getattr(tree, side) for tree in trees])
            parent[np.where(child < 0, splits[-1] + leaves[tree_of] + ~child, splits[tree_of] + child)] = range(
                len(child)
            )
        leaf, steps = np.arange(leaves[-1]), [np.empty((2, 0), int)]
        node = leaf + splits[-1]
        while (going := parent[node] >= 0).any():
            steps.append(np.array([leaf[going], node[going]]))
            leaf, node = leaf[going], parent[node[going]]
        leaf, node = np.hstack(steps)
        sums, totals = (np.bincount(parent[node], each[leaf], splits[-1]) for each in (sizes * self._values, sizes))
        values = np.append(sums / np.maximum(totals, 1e-300), self._values)
        features = np.concatenate([tree.features for tree in trees])[parent[node]]
        self._table = sparse.csr_array((values[node] - values[parent[node]], (leaf, features)), (leaves[-1], columns))

    def of_rows(self, reached: Array) -> Array:
        """From each row's leaf in each tree: its part for each column, and last the rest of its score."""
        table = sparse.hstack([self._table, (self._values - self._table.sum(axis=1))[:, None]], "csr", np.float32)
        table = table.toarray() if table.shape[1] <= _MOST_DENSE else table
        found = []
        for batch in np.array_split(reached, 1 + len(reached) // _ROWS_A_BATCH):
            places, ends = (batch + self._starts).ravel(), np.arange(0, batch.size + 1, batch.shape[1])
            sums = (
                sparse.csr_array((np.ones(batch.size, np.float32), places, ends), (len(batch), table.shape[0])) @ table
            )
            found.append(sums.toarray() if sparse.issparse(sums) else sums)
        return np.vstack(found)

    def weighted(self, weights: Array) -> list[Array]:
        """Each tree's leaves, with each column's part of them times its weight."""
        return np.split(self._values + self._table @ (weights - 1), self._starts[1:])
