"""Cross-validation folds."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from fairgenml._errors import InputError, check_number
from fairgenml._types import Array
from fairgenml.data._splits import deal
from fairgenml.data._training import TrainingData

Fold = tuple[Array, Array]  # training rows, rising, and test rows
_FEW_CLUSTERS = 500


@dataclass(frozen=True)
class Folds:
    search: list[Fold]
    fresh: list[Fold]  # other splits of the same rows, for the finalists; none where the user chose the splits

    @property
    def tested(self) -> Array:
        return np.unique(np.concatenate([test for _, test in self.search]))


def make_folds(cv: Any, data: TrainingData, X: Any, seed: int) -> Folds:
    if not isinstance(cv, numbers.Number | str | None):
        return Folds(check_folds(_users_folds(cv, data, X), data.y), [])
    check_number("cv", cv, 2, whole=True)
    count = int(cv)  # type: ignore[arg-type]
    rarest = min(int(data.y.sum()), int((~data.y).sum()))
    if rarest < count:
        raise InputError(f"The rarer class has {rarest} row(s), too few for cv={count} folds. Add rows, or lower cv.")
    if data.clusters is not None and data.clusters.max() + 1 < count:
        raise InputError(
            f"groups has {data.clusters.max() + 1} distinct values, too few for cv={count} folds. It names each row's "
            "person, so that one person's rows stay in one fold; sensitive attributes go in s."
        )
    # A small table's scores owe more to the luck of the split, and cost less to repeat.
    repeats = int(np.clip(6_000 // len(data.y), 1, 4))
    generator = np.random.default_rng(seed)
    search, *fresh = (check_folds(_stratified(data, count, generator), data.y) for _ in range(1 + repeats))
    return Folds(search, [fold for folds in fresh for fold in folds])


def _stratified(data: TrainingData, count: int, generator: np.random.Generator) -> list[Fold]:
    """By label and then by group. A few large clusters need balancing, which is too slow for many small ones."""
    stratum = data.y * data.groups.n_cells + data.groups.cell
    if data.clusters is not None and data.clusters.max() < _FEW_CLUSTERS:
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=int(generator.integers(2**31)))
        return list(splitter.split(stratum, data.y, data.clusters))
    fold = deal(stratum, data.clusters, generator) % count
    return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in range(count)]


def _users_folds(cv: Any, data: TrainingData, X: Any) -> list[Fold]:
    try:
        splits = cv.split(X, data.y.astype(int), data.clusters) if hasattr(cv, "split") else cv
        rows = np.arange(len(data.y))
        return [(np.unique(rows[train]), rows[test]) for train, test in splits]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"cv could not split the rows: {error} Give a number of folds, a scikit-learn splitter (with groups= if "
            "it needs them), or a list of (train, test) row positions."
        ) from error


def check_folds(folds: list[Fold], y: Array) -> list[Fold]:
    for number, (train, test) in enumerate(folds, 1):
        if np.isin(test, train).any():
            raise InputError(f"Fold {number} of cv tests rows that it trains on. Use a splitter that keeps them apart.")
        if not 0 < y[train].sum() < len(train) or not len(test):
            raise InputError(f"Fold {number} of cv trains on one class only, or tests no row. Use fewer, larger folds.")
    tested = np.concatenate([np.empty(0, int), *(test for _, test in folds)])
    if not 0 < y[tested].sum() < len(tested):
        raise InputError("The rows that cv tests do not hold both classes. Use a stratified splitter.")
    return [(train.astype(np.int32), test.astype(np.int32)) for train, test in folds]
