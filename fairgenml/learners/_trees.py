"""Decision trees as plain arrays, from the forms in which LightGBM, XGBoost and scikit-learn keep theirs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fairgenml._types import Array, Json

CATEGORICAL, _DEFAULT_LEFT, NAN_IS_MISSING = 1, 2, 8  # bits of LightGBM's decision_type
_ZERO = np.float32(1e-35)  # LightGBM reads a number that is no further from 0 as 0
_MOST_DENSE = 64  # columns; up to so many, a dense table is the faster
_ROWS_A_BATCH = 20_000  # bounds the memory of the leaf numbers


class Tree(NamedTuple):
    """Split 0 is the root. A child below 0 is the leaf ``~child``. A tree of one leaf has no splits."""

    features: Array
    thresholds: Array  # a row goes left where its value is at most this
    categories: dict[int, Array]  # for a split that has them instead: the codes that go left
    missing_left: Array
    left: Array
    right: Array
    leaves: Array

    @classmethod
    def constant(cls, value: float) -> Tree:
        none = np.empty(0, int)
        return cls(none, np.empty(0), {}, np.empty(0, bool), none, none, np.array([value], float))

    @classmethod
    def from_lightgbm(cls, block: str) -> Tree:
        fields = lightgbm_fields(block)

        def numbers(name: str, dtype: Any = int) -> Array:
            return np.array(fields.get(name, "").split(), dtype)

        kinds, thresholds, edges = numbers("decision_type"), numbers("threshold", float), numbers("cat_boundaries")
        bits = np.unpackbits(numbers("cat_threshold", "<u4").view(np.uint8), bitorder="little")
        categories = {
            split: np.flatnonzero(bits[32 * edges[int(thresholds[split])] : 32 * edges[int(thresholds[split]) + 1]])
            for split in np.flatnonzero(kinds & CATEGORICAL).tolist()
        }
        # A column that had no missing value in training takes one as 0.
        missing_left = np.where(kinds & NAN_IS_MISSING, kinds & _DEFAULT_LEFT > 0, thresholds >= 0)
        missing_left &= kinds & CATEGORICAL == 0
        thresholds[thresholds == -_ZERO] = np.nextafter(-_ZERO, np.float32(-1))
        children = numbers("left_child"), numbers("right_child")
        return cls(
            numbers("split_feature"), thresholds, categories, missing_left, *children, numbers("leaf_value", float)
        )

    @classmethod
    def from_xgboost(cls, tree: Json) -> Tree:
        """XGBoost goes left below its threshold, which in single precision is at most the next number down."""
        values = np.array(tree["split_conditions"], np.float32)
        nodes = (np.array(tree[name]) for name in ("split_indices", "default_left", "left_children", "right_children"))
        return cls._from_nodes(np.nextafter(values, np.float32(-np.inf)), values, *nodes)

    @classmethod
    def from_sklearn(cls, tree: Any) -> Tree:
        nodes = tree.feature, tree.missing_go_to_left, tree.children_left, tree.children_right
        return cls._from_nodes(tree.threshold, tree.value[:, 0, 1], *nodes)

    @classmethod
    def _from_nodes(
        cls, thresholds: Array, values: Array, features: Array, missing_left: Array, left: Array, right: Array
    ) -> Tree:
        """From arrays over splits and leaves together."""
        split = left >= 0
        number = np.where(split, np.cumsum(split) - 1, np.cumsum(np.where(split, 0, -1)))
        children = number[left[split]], number[right[split]]
        thresholds, values = thresholds[split].astype(float), values[~split].astype(float)
        return cls(features[split], thresholds, {}, missing_left[split] > 0, *children, values)

    def to_lightgbm(self, split_sizes: Array, leaf_sizes: Array) -> str:
        """A tree without categories in LightGBM's text format, with the training rows that reached each node."""
        fields = {
            "split_feature": self.features,
            "threshold": self.thresholds,
            "decision_type": NAN_IS_MISSING + _DEFAULT_LEFT * self.missing_left,
            "left_child": self.left,
            "right_child": self.right,
            "leaf_value": self.leaves,
            "leaf_count": leaf_sizes,
            "internal_count": split_sizes,
        }
        lines = "".join(f"{name}={' '.join(map(repr, values.tolist()))}\n" for name, values in fields.items())
        return f"num_leaves={len(self.leaves)}\nnum_cat=0\n{lines}"


def lightgbm_blocks(text: str) -> list[str]:
    """The trees of a model in LightGBM's text format, each after its number."""
    return text.partition("\nend of trees")[0].split("\nTree=")[1:]


def lightgbm_fields(block: str) -> dict[str, str]:
    """The lines of one of those blocks, by name."""
    return dict(line.split("=", 1) for line in block.strip().splitlines()[1:])


def lightgbm_booster(trees: list[str], columns: int, outputs: int = 1) -> Any:
    """From trees in LightGBM's text format, which take turns among the outputs."""
    import lightgbm

    header = (
        f"tree\nversion=v4\nnum_class={outputs}\nnum_tree_per_iteration={outputs}\nlabel_index=0\n"
        f"max_feature_idx={columns - 1}\nfeature_names={' '.join(f'Column_{each}' for each in range(columns))}\n"
        f"feature_infos={' '.join(['none'] * columns)}\n\n"
    )
    body = "".join(f"Tree={number}\n{tree}\n\n" for number, tree in enumerate(trees))
    return lightgbm.Booster(model_str=f"{header}{body}end of trees\n")


class LeafParts:
    """A booster's score as a sum over columns, which is linear in its leaves, so that weights can be folded into them.

    Along a row's path, each split's change in the node's value is credited to the split's column (Saabas, 2014). A
    node's value is the mean of its leaves' values over the training rows. `sizes` are the leaves' training weights, for
    all trees in turn.
    """

    def __init__(self, trees: Sequence[Tree], sizes: Array, columns: int) -> None:
        first_leaf = np.cumsum([0, *(len(tree.leaves) for tree in trees)])
        first_split = np.cumsum([0, *(len(tree.left) for tree in trees)])
        leaves, splits = first_leaf[-1], first_split[-1]
        self._starts, self._values = first_leaf[:-1], np.concatenate([tree.leaves for tree in trees])
        # Nodes are numbered over all trees: first the splits, and then the leaves.
        tree_of, parent = np.repeat(np.arange(len(trees)), np.diff(first_split)), np.full(splits + leaves, -1)
        for side in ([tree.left for tree in trees], [tree.right for tree in trees]):
            child = np.concatenate(side)
            numbers = np.where(child < 0, splits + first_leaf[tree_of] + ~child, first_split[tree_of] + child)
            parent[numbers] = np.arange(splits)
        # Pair each leaf with every node on its way up, but the root.
        leaf, pairs = np.arange(leaves), [np.empty((2, 0), int)]
        node = leaf + splits
        while (going := parent[node] >= 0).any():
            pairs.append(np.array([leaf[going], node[going]]))
            leaf, node = leaf[going], parent[node[going]]
        leaf, node = np.hstack(pairs)
        sums, totals = (np.bincount(parent[node], each[leaf], splits) for each in (sizes * self._values, sizes))
        values = np.append(sums / np.maximum(totals, 1e-300), self._values)
        features = np.concatenate([tree.features for tree in trees])[parent[node]]
        self._table = sparse.csr_array((values[node] - values[parent[node]], (leaf, features)), (leaves, columns))

    def of_rows(self, reached: Array) -> Array:
        """From each row's leaf in each tree: its part for each column, and last the rest of its score."""
        table = sparse.hstack([self._table, (self._values - self._table.sum(axis=1))[:, None]], "csr", np.float32)
        table = table.toarray() if table.shape[1] <= _MOST_DENSE else table
        found = []
        for batch in np.array_split(reached, 1 + len(reached) // _ROWS_A_BATCH):
            places, ends = (batch + self._starts).ravel(), np.arange(0, batch.size + 1, batch.shape[1])
            in_leaf = sparse.csr_array((np.ones(batch.size, np.float32), places, ends), (len(batch), table.shape[0]))
            sums = in_leaf @ table
            found.append(sums.toarray() if sparse.issparse(sums) else sums)
        return np.vstack(found)

    def weighted(self, weights: Array) -> list[Array]:
        """Each tree's leaves, with each column's part of them times its weight."""
        return np.split(self._values + self._table @ (weights - 1), self._starts[1:])
