"""A decision tree as plain arrays, from the forms in which LightGBM, XGBoost and scikit-learn keep theirs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fairgenml._types import Array, Json

_CATEGORICAL, _DEFAULT_LEFT, _NAN_IS_MISSING = 1, 2, 8  # bits of LightGBM's decision_type
_ZERO = np.float32(1e-35)  # LightGBM reads a number that is no further from 0 as 0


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
    def from_lightgbm(cls, block: str) -> Tree:
        fields = dict(line.split("=", 1) for line in block.strip().splitlines()[1:])

        def numbers(name: str, dtype: Any = int) -> Array:
            return np.array(fields.get(name, "").split(), dtype)

        kinds, thresholds, edges = numbers("decision_type"), numbers("threshold", float), numbers("cat_boundaries")
        bits = np.unpackbits(numbers("cat_threshold", "<u4").view(np.uint8), bitorder="little")
        categories = {
            split: np.flatnonzero(bits[32 * edges[int(thresholds[split])] : 32 * edges[int(thresholds[split]) + 1]])
            for split in np.flatnonzero(kinds & _CATEGORICAL).tolist()
        }
        # A column that had no missing value in training takes one as 0.
        missing_left = np.where(kinds & _NAN_IS_MISSING, kinds & _DEFAULT_LEFT > 0, thresholds >= 0)
        missing_left &= kinds & _CATEGORICAL == 0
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
            "decision_type": _NAN_IS_MISSING + _DEFAULT_LEFT * self.missing_left,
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
