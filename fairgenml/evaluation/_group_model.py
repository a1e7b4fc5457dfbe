"""P(group | columns, label), which a shift is a weighted sum of. It lives for one `fit`, and no model holds it.

It is boosted on squared error with one set of trees for all groups and both labels, so each leaf holds a table of
numbers. A weighted sum of its outputs is then the same trees with one number in each leaf. So a shift needs no
distilling: the rule that is evolved on out-of-fold values is the rule that the model stores.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import lightgbm
import numpy as np
from scipy import sparse

from fairgenml._errors import OutOfTime
from fairgenml._types import Array
from fairgenml.data._clusters import deal
from fairgenml.data._groups import Groups
from fairgenml.data._training_data import TrainingData
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.decision._out_of_fold import Membership
from fairgenml.learners._trees import lightgbm_blocks, lightgbm_booster

GROUP_FOLDS = 3
_LEAVES, _STEP = 8, 0.3
_FEWEST_TREES, _MOST_TREES, _ROWS_A_TREE = 12, 50, 60  # on a small table, more trees would learn noise
_MOST_ROWS, _MOST_COLUMNS = 60_000, 100  # that one tree sees, which bounds the cost on a large table
# Leaves are pulled toward 0, and each label's toward that of both labels, as if by so many more rows.
_LEAF_PULL, _LABEL_PULL = 20, 100
# Evolution's cost grows with the outputs. Rarer levels get none, and smaller intersections follow their levels.
_MOST_LEVELS, _LEAST_LEVEL = 32, 10
_MOST_INTERSECTIONS, _LEAST_INTERSECTION = 12, 200
_ROWS_A_BATCH = 50_000  # bounds the memory of the leaf numbers


@dataclass(frozen=True)
class GroupTrees:
    """The group model of one fold."""

    text: str  # the trees, as LightGBM writes them
    leaves: Array  # trees by leaves by labels by outputs
    columns: Array  # True for those that a tree splits on


@dataclass(frozen=True)
class GroupModel:
    """The group models of all folds, and what they say of the rows that they left out."""

    folds: list[GroupTrees]
    membership: Membership

    @classmethod
    def of(cls, data: TrainingData, attributes: Sequence[str], seed: int, fits: Sequence[Any]) -> GroupModel:
        """`fits` holds what `fit_group_fold` returns for each fold."""
        outputs, intersections = _outputs(data.groups, attributes)
        fold, values = _folds(data, seed), np.empty((len(data.y), 2, outputs.shape[1]), np.float32)
        for number, (_, held_out) in enumerate(fits):
            values[fold == number] = held_out
        return cls([trees for trees, _ in fits], Membership(values, intersections))

    @property
    def columns(self) -> Array:
        return np.any([fold.columns for fold in self.folds], axis=0)

    def weighted(self, weights: Array, columns: Array) -> lightgbm.Booster:
        """The mean over the folds of ``weights[y, 0] + P(group | x, y) @ weights[y, 1:]``, for y = 0 and y = 1.

        The booster reads the columns where `columns` is True. Nothing of the single groups is left in it.
        """
        position, trees = np.cumsum(columns) - 1, []
        for fold in self.folds:
            leaves = np.einsum("tlyk,yk->tyl", fold.leaves, weights[:, 1:])
            leaves[0] += weights[:, :1]
            for block, by_label in zip(lightgbm_blocks(fold.text), leaves / len(self.folds), strict=True):
                trees += [_with_leaves(block, values, position) for values in by_label]
        return lightgbm_booster(trees, int(columns.sum()), outputs=2)


def fit_group_fold(
    data: TrainingData, attributes: Sequence[str], seed: int, number: int, deadline: float
) -> tuple[GroupTrees, Array]:
    """One fold's trees, and their outputs for the rows that it leaves out."""
    fold, outputs = _folds(data, seed), _outputs(data.groups, attributes)[0]
    usable = (fold != number) & (data.weights > 0) & (True if data.held_back is None else ~data.held_back)
    train = np.sort(np.random.default_rng(seed + number).permutation(np.flatnonzero(usable))[:_MOST_ROWS])
    matrix, y, weights = data.matrix[train], data.y[train].astype(int), data.weights[train]
    matrix[:, data.monotone != 0] = 0  # a shift that never splits on a column cannot turn its direction
    targets = outputs[data.groups.cell[train]] if data.chances is None else data.chances[train] @ outputs
    shares = np.array([own @ targets / max(own.sum(), 1) for own in (weights * (y == 0), weights * (y == 1))])
    residuals, booster = (targets - shares[y]).astype(np.float32), _new_booster(data, matrix, seed)
    leaves: list[Array] = []
    for turn in range(int(np.clip(len(train) // _ROWS_A_TREE, _FEWEST_TREES, _MOST_TREES))):
        if time.monotonic() > deadline:
            raise OutOfTime
        # The outputs take turns to choose a tree's splits, and all of them learn from its leaves.
        gradient = -residuals[:, turn % outputs.shape[1]] * weights
        booster.update(fobj=lambda *_, gradient=gradient: (gradient, weights))
        if booster.num_trees() > len(leaves):  # no tree is added where there is nothing to split
            leaf = np.asarray(booster.predict(matrix, pred_leaf=True, start_iteration=len(leaves))).ravel()
            leaves.append(_leaf_values(leaf, y, residuals, weights))
            residuals -= leaves[-1].reshape(2 * _LEAVES, -1).take(2 * leaf + y, axis=0)
    leaves[0] += shares
    trees = GroupTrees(booster.model_to_string(), np.array(leaves), booster.feature_importance() > 0)
    test = np.flatnonzero(fold == number)
    batches = np.array_split(test, 1 + len(test) // _ROWS_A_BATCH)
    return trees, np.concatenate([_predict(booster, trees.leaves, data.matrix[rows]) for rows in batches])


def _outputs(groups: Groups, attributes: Sequence[str]) -> tuple[Array, Array]:
    """Cells by outputs, 1 where the cell belongs to it; and for each output, whether it is an intersection."""
    rows = np.bincount(groups.cell, minlength=groups.n_cells)

    def largest(membership: Array, most: int, least: int) -> Array:
        sizes = rows @ membership
        order = np.argsort(-sizes, kind="stable")[:most]
        return membership[:, order[sizes[order] >= min(least, sizes.max())]]

    by_level = np.hstack([groups.partition(attribute).membership() for attribute in attributes])
    levels = largest(by_level, _MOST_LEVELS, _LEAST_LEVEL)
    most = _MOST_INTERSECTIONS if len(attributes) > 1 else 0
    intersections = largest(groups.partition().membership(), most, _LEAST_INTERSECTION)
    return np.hstack([levels, intersections]), np.repeat([False, True], [levels.shape[1], intersections.shape[1]])


def _folds(data: TrainingData, seed: int) -> Array:
    """Each row's fold. They are not the user's, which may leave rows untested."""
    enough = data.clusters is not None and data.clusters.max() + 1 >= GROUP_FOLDS
    return deal(data.stratum, data.clusters if enough else None, np.random.default_rng(seed)) % GROUP_FOLDS


def _new_booster(data: TrainingData, matrix: Array, seed: int) -> lightgbm.Booster:
    least = int(np.clip(len(matrix) // 20, FEWEST_PEOPLE, 30))
    settings = {
        "objective": "none",
        "verbosity": -1,
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise" if matrix.shape[1] <= _MOST_COLUMNS else "force_col_wise": True,
        "feature_pre_filter": False,
        "seed": seed,
        "num_leaves": int(np.clip(len(matrix) // 200, 4, _LEAVES)),
        "min_data_in_leaf": least,
        "min_data_per_group": least,
        "max_cat_threshold": 64,
        "max_bin": 255 if matrix.shape[1] <= _MOST_COLUMNS else 63,
        "feature_fraction": min(1.0, _MOST_COLUMNS / matrix.shape[1]),
    }
    categorical = [position for position, column in enumerate(data.columns) if column.categories]
    binned = lightgbm.Dataset(matrix, np.zeros(len(matrix)), categorical_feature=categorical, params=settings)
    return lightgbm.Booster(settings, binned)


def _leaf_values(leaf: Array, y: Array, residuals: Array, weights: Array) -> Array:
    """Leaves by labels by outputs."""
    place, rows = 2 * leaf + y, np.arange(len(y))
    in_leaf = sparse.coo_array((weights.astype(np.float32), (place, rows)), (2 * _LEAVES, len(y)))
    sums = (in_leaf @ residuals).reshape(_LEAVES, 2, -1)
    sizes = np.bincount(place, weights, 2 * _LEAVES).reshape(_LEAVES, 2, 1)
    both = sums.sum(axis=1, keepdims=True) / (sizes.sum(axis=1, keepdims=True) + _LEAF_PULL)
    values = both + (sums - sizes * both) / (sizes + _LABEL_PULL)
    # A tree that explains all of an output, as where the group is itself a column, takes the whole step.
    squares = np.einsum("nk,nk->k", residuals * weights.astype(np.float32)[:, None], residuals)
    explained = (values * sums).sum(axis=(0, 1)) / np.maximum(squares, 1e-12)
    return (values * (_STEP + (1 - _STEP) * explained**2)).astype(np.float32)


def _predict(booster: lightgbm.Booster, leaves: Array, matrix: Array) -> Array:
    reached = np.asarray(booster.predict(matrix, pred_leaf=True)).reshape(len(matrix), len(leaves))
    return reduce(np.add, (values.take(leaf, axis=0) for values, leaf in zip(leaves, reached.T, strict=True)))


def _with_leaves(block: str, values: Array, position: Array) -> str:
    """One tree in LightGBM's text format, with other leaves and column numbers, and without what it was fitted to."""
    fields = dict(line.split("=", 1) for line in block.strip().splitlines()[1:])
    fields["split_feature"] = " ".join(str(position[int(each)]) for each in fields["split_feature"].split())
    fields["leaf_value"] = " ".join(map(repr, values[: int(fields["num_leaves"])].tolist()))
    return "".join(f"{name}={text}\n" for name, text in fields.items() if name not in ("internal_value", "split_gain"))
