"""k-nearest neighbours."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from fairgenml._types import Array, Json
from fairgenml.learners._base import Choice, FittedLearner, Learner, Range, Shape, Space, TrainingSet
from fairgenml.learners._sklearn import FittedSklearn

_PAIRS_A_BATCH = 2_000_000  # bounds the memory of the distances


class Neighbours(Learner):
    """k-nearest neighbours by Euclidean distance."""

    name = "knn"
    slow_imports = ("sklearn.neighbors",)
    baseline_classes = ("KNeighborsClassifier",)
    trusted_types = ("sklearn.neighbors._classification.KNeighborsClassifier",)
    obeys_monotone = takes_weights = False

    def space(self, shape: Shape) -> Space:
        most = int(np.clip(shape.rows // 10, 5, 150))
        return {"n_neighbors": Range(3, most, log=True), "weights": Choice(("uniform", "distance"))}

    def starts(self, shape: Shape) -> list[Json]:
        return [{"n_neighbors": 25, "weights": "uniform"}]

    def cost(self, params: Json, shape: Shape) -> float:
        return 0.01 + shape.rows**2 * (1e-9 + 3e-11 * shape.width)

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        from sklearn.neighbors import KNeighborsClassifier

        preparation, dense, y = training.prepare()
        k = min(params["n_neighbors"], len(y))
        classifier = KNeighborsClassifier(k, weights=params["weights"], algorithm="brute").fit(dense, y)
        return FittedNeighbours(classifier, preparation)


class FittedNeighbours(FittedSklearn):
    """scikit-learn only keeps the rows. Of two that are equally near, the earlier is the nearer.

    Its own `predict_proba` takes distances from a matrix product, whose rounding depends on the batch, and breaks ties
    by thread. SciPy's `cdist` measures each pair by itself.
    """

    def _predict(self, prepared: Array) -> Array:
        queries, step = np.asarray(prepared), max(_PAIRS_A_BATCH // len(self._rows), 1)
        votes = (self._vote(queries[start : start + step]) for start in range(0, len(queries), step))
        return np.concatenate([np.empty(0), *votes])

    def _vote(self, queries: Array) -> Array:
        squares = cdist(queries, self._rows, "sqeuclidean")
        nearest = _smallest(squares, self.estimator.n_neighbors)
        weights = np.ones(nearest.shape)
        if self.estimator.weights == "distance":  # where some are at no distance, they alone vote
            distances = np.sqrt(np.take_along_axis(squares, nearest, axis=1))
            at_zero = distances == 0
            weights = np.where(at_zero[:, :1], at_zero, 1 / np.where(at_zero, 1, distances))
        return (weights * (self.estimator._y[nearest] == 1)).sum(axis=1) / weights.sum(axis=1)

    @cached_property
    def _rows(self) -> Array:
        return np.ascontiguousarray(self.estimator._fit_X, float)


def _smallest(values: Array, k: int) -> Array:
    """The first k columns of a stable argsort of each row, without sorting the rest."""
    kth = np.partition(values, k - 1, axis=1)[:, [k - 1]]
    row, column = np.divmod(np.flatnonzero(values <= kth), values.shape[1])
    order = np.lexsort((values[row, column], row))
    return column[order[np.searchsorted(row, np.arange(len(values)))[:, None] + np.arange(k)]]
