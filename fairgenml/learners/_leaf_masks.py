"""Score many rows with small trees, several times faster than by walking down each tree.

The method is QuickScorer's (Lucchese et al., 2015). A tree's leaves are bits, from left to right. A split that sends a
row right rules out the leaves on its left, and the row ends in the first leaf that no split rules out. What a column
rules out depends only on where its value lies among that column's thresholds, so it is one look-up for all the trees.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from fairgenml._types import Array
from fairgenml.learners._trees import Tree

_MOST_LEAVES = 64  # the bits of the widest integer
_MOST_BITS = 2_048  # leaves times columns; the time for a tree grows with these, and a walk's does not
_VALUES_A_BLOCK = 200_000  # rows times trees; so many masks stay in a core's cache
_FEWEST_ROWS = 16  # in a block; a lone row's values numpy would add in pairs, and not in order


class _Column(NamedTuple):
    """What all the splits on one column rule out."""

    position: int
    edges: Array  # ascending. A value's bin is the number of edges below it, and a missing value has the last bin
    masks: Array  # for each bin and tree, the leaves that this column leaves open


class LeafMasks:
    """The sums of trees that take turns among `outputs`, added in LightGBM's order, so equal to its own bit for bit."""

    def __init__(self, trees: Sequence[Tree], outputs: int) -> None:
        width = max(len(tree.leaves) for tree in trees)
        self._outputs, self._all = outputs, np.min_scalar_type(2**width - 1).type(2**width - 1)
        self._values = np.zeros((len(trees), width))
        splits: dict[int, list[tuple[int, Tree, int, int]]] = {}
        for number, tree in enumerate(trees):
            order, on_the_left = _leaves_in_order(tree)
            self._values[number, : len(order)] = tree.leaves[order]
            for split, column in enumerate(tree.features.tolist()):
                splits.setdefault(column, []).append((number, tree, split, on_the_left[split]))
        self._columns = [self._column(position, own) for position, own in splits.items()]

    @classmethod
    def of(cls, trees: Sequence[Tree], outputs: int) -> LeafMasks | None:
        """None where the trees are too large, or read too many columns, to gain by it."""
        leaves = max(len(tree.leaves) for tree in trees)
        columns = len(np.unique(np.concatenate([tree.features for tree in trees])))
        return cls(trees, outputs) if leaves <= _MOST_LEAVES and leaves * columns <= _MOST_BITS else None

    def _column(self, position: int, splits: list[tuple[int, Tree, int, int]]) -> _Column:
        codes = [tree.categories[split] for _, tree, split, _ in splits if split in tree.categories]
        if codes:  # each code gets a bin, and so do the values below and above all codes
            edges = np.arange(-1.0, max(each.max(initial=0) for each in codes) + 1)
        else:
            edges = np.unique([tree.thresholds[split] for _, tree, split, _ in splits])
        tops = np.append(edges, np.inf)
        masks = np.full((len(self._values), len(edges) + 2), self._all)
        for number, tree, split, on_the_left in splits:
            if codes:
                left = np.zeros(len(tops) + 1, bool)
                left[tree.categories[split] + 1] = True
            else:
                left = np.append(tops <= tree.thresholds[split], tree.missing_left[split])
            masks[number, ~left] &= self._all ^ on_the_left
        return _Column(position, edges, np.ascontiguousarray(masks.T))

    def sums(self, matrix: Array) -> Array:
        """A row for each row of the matrix, and a column for each output."""
        # As many threads as LightGBM would take, so that a worker or a forked child keeps to its one.
        openmp = ThreadpoolController().select(user_api="openmp").lib_controllers
        threads = min((library.num_threads for library in openmp), default=1)
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(self._sums, np.array_split(matrix, threads))))

    def _sums(self, matrix: Array) -> Array:
        """Blocks are of one size, so that they can share their arrays; `take` needs "clip" to write into one."""
        bins = [_bins(matrix[:, column.position], column.edges) for column in self._columns]
        count, width = self._values.shape
        size = min(max(_VALUES_A_BLOCK // count, _FEWEST_ROWS), len(matrix))
        left_open, masks = np.empty((2, size, count), type(self._all))
        places, values = np.empty((count, size), np.intp), np.empty((count, size))
        sums, starts = np.empty((len(matrix), self._outputs)), width * np.arange(count)[:, None] - 1
        for start in [*range(0, len(matrix) - size, size), len(matrix) - size]:
            rows = slice(start, start + size)
            left_open.fill(self._all)
            for column, own in zip(self._columns, bins, strict=True):
                left_open &= column.masks.take(own[rows], 0, masks, "clip")
            left_open ^= np.subtract(left_open, 1, out=masks)  # which sets the bits up to the first open leaf
            np.add(np.bitwise_count(left_open).T, starts, out=places)
            self._values.take(places, None, values, "clip")
            sums[rows] = np.add.reduce(values.reshape(-1, self._outputs, size), axis=0).T
        return sums


def _bins(values: Array, edges: Array) -> Array:
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def _leaves_in_order(tree: Tree) -> tuple[list[int], dict[int, int]]:
    """The leaves from left to right, and for each split the bits of those on its left."""
    order: list[int] = []
    on_the_left: dict[int, int] = {}
    left, right = tree.left.tolist(), tree.right.tolist()

    def visit(node: int) -> None:
        if node < 0:
            order.append(~node)
            return
        first = len(order)
        visit(left[node])
        on_the_left[node] = 2 ** len(order) - 2**first
        visit(right[node])

    visit(0 if left else -1)
    return order, on_the_left
