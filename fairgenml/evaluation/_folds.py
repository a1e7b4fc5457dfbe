"""Cross-validation folds, and their scores pooled."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from fairgenml._errors import InputError, check_number
from fairgenml._types import Array
from fairgenml.data._clusters import deal
from fairgenml.data._training_data import TrainingData
from fairgenml.decision._out_of_fold import Membership, OutOfFold
from fairgenml.learners._log_odds import mean_score

Fold = tuple[Array, Array]  # training rows, rising, and test rows
_FEW_CLUSTERS = 500  # below this they need balancing, which is too slow for more
# A small table's scores owe more to the luck of the split, and cost less to repeat. So fresh splits are repeated
# until they test about so many rows, within the part of the budget that the finalists get.
_FRESH_ROWS, _MOST_REPEATS = 6_000, 4
_THOROUGH_ROWS, _THOROUGH_REPEATS = 200_000, 3  # the same, where there is time to spare


class FoldScores(NamedTuple):
    """What a model says of the rows that its fold tests."""

    scores: Array
    parts: Array | None = None  # of their log-odds: one for each column of the data, and last the rest

    def without_parts(self) -> FoldScores:
        """For a task that does not need them, since they are far larger to send."""
        return FoldScores(self.scores)

    @classmethod
    def mean(cls, members: Sequence[FoldScores]) -> FoldScores:
        """It has parts only if all of its members have."""
        parts = [each.parts for each in members if each.parts is not None]
        return cls(
            mean_score([each.scores for each in members]),
            np.mean(parts, axis=0) if len(parts) == len(members) else None,
        )


def make_folds(cv: Any, data: TrainingData, X: Any, seed: int, thorough: bool = False) -> tuple[list[Fold], list[Fold]]:
    """The search's folds, and fresh splits of the same rows for its finalists: none if the user chose the splits."""
    if not isinstance(cv, numbers.Number | str | None):
        folds = users_folds(cv, X, data.y, data.given_clusters)
        return check_folds(folds if data.originals is None else _with_copies(folds, data.originals), data.y), []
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
    repeats = int(np.clip(_FRESH_ROWS // len(data.y), 1, _MOST_REPEATS))
    if thorough:
        repeats = max(repeats, min(_THOROUGH_ROWS // len(data.y), _THOROUGH_REPEATS))
    generator = np.random.default_rng(seed)
    splits = (stratified_folds(data.stratum, data.y, data.clusters, count, generator) for _ in range(1 + repeats))
    search, *fresh = (check_folds(folds, data.y) for folds in splits)
    return search, [fold for folds in fresh for fold in folds]


def tested_rows(folds: Sequence[Fold]) -> Array:
    return np.unique(np.concatenate([test for _, test in folds]))


def pooled_rows(data: TrainingData, folds: Sequence[Fold]) -> Array:
    """The row that each pooled score is of."""
    rows = np.concatenate([test for _, test in folds])
    return rows[data.entries(rows).place]


def pooled_parts(data: TrainingData, folds: Sequence[Fold], count: int, seed: int) -> Array:
    """An even part for each pooled score. A row that is tested several times, and its cluster, lie in one part."""
    tested = tested_rows(folds)
    stratum = data.stratum[tested]
    clusters = None if data.clusters is None else np.unique(data.clusters[tested], return_inverse=True)[1]
    enough = clusters is not None and clusters.max() + 1 >= count
    turn = deal(stratum, clusters if enough else None, np.random.default_rng(seed))
    return turn[np.searchsorted(tested, pooled_rows(data, folds))] % count


def pool_scores(
    data: TrainingData, folds: Sequence[Fold], scores: Sequence[FoldScores], membership: Membership | None = None
) -> OutOfFold:
    """`scores` are those of the first so many folds."""
    rows = np.concatenate([test for _, test in folds[: len(scores)]])
    repeats = len(rows) / np.count_nonzero(np.bincount(rows))
    entries, parts = data.entries(rows), [each.parts for each in scores if each.parts is not None]
    rows = rows[entries.place]
    return OutOfFold(
        np.concatenate([each.scores for each in scores])[entries.place],
        data.y[rows],
        replace(data.groups, cell=entries.cell),
        repeats,
        membership and membership.take(rows),
        None if data.clusters is None else data.clusters[rows],
        sample_weight=entries.weights,
        chances=entries.chances,
        parts=np.concatenate(parts)[entries.place] if parts else None,
    )


def by_row(folds: Sequence[Fold], values: Sequence[Array], rows: int) -> Array:
    """Each fold's values in the places of its test rows. A row that several folds test has the last one's."""
    placed = np.zeros(rows, values[0].dtype)
    for (_, test), own in zip(folds, values, strict=True):
        placed[test] = own
    return placed


def stratified_folds(
    stratum: Array, y: Array, clusters: Array | None, count: int, generator: np.random.Generator
) -> list[Fold]:
    if clusters is not None and clusters.max() < _FEW_CLUSTERS:
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=int(generator.integers(2**31)))
        return list(splitter.split(stratum, y, clusters))
    fold = deal(stratum, clusters, generator) % count
    return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in range(count)]


def users_folds(cv: Any, X: Any, y: Array, clusters: Array | None) -> list[Fold]:
    try:
        splits = cv.split(X, y.astype(int), clusters) if hasattr(cv, "split") else cv
        rows = np.arange(len(y))
        return [(np.unique(rows[train]), rows[test]) for train, test in splits]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"cv could not split the rows: {error} Give a number of folds, a scikit-learn splitter (with groups= if "
            "it needs them), or a list of (train, test) row positions."
        ) from error


def _with_copies(folds: list[Fold], originals: Array) -> list[Fold]:
    """Each copy goes where the first row like it went."""
    return [tuple(np.flatnonzero(np.isin(originals, rows)) for rows in fold) for fold in folds]  # type: ignore[misc]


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
