"""k-nearest neighbours."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.learners._base import Choice, FittedLearner, Learner, Range, Shape, Space, TrainingSet
from fairgenml.learners._sklearn import FittedSklearn

_PAIRS_A_BATCH = 2_000_000  # bounds the memory of the distances
_ROUNDING = 4 * np.finfo(float).eps  # of a matrix product, for each of its terms and relative to their size


class Neighbours(Learner):
    """k-nearest neighbours by Euclidean distance."""

    name = "knn"
    slow_imports = ("sklearn.neighbors",)
    baseline_classes = ("KNeighborsClassifier",)
    trusted_types = ("sklearn.neighbors._classification.KNeighborsClassifier",)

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
    by thread. SciPy's `cdist` does neither, but is five times slower at 100 columns. So here a product makes a short
    list, and only the distances on that are added up column by column.
    """

    def _predict(self, prepared: Array) -> Array:
        queries, step = np.asarray(prepared), max(_PAIRS_A_BATCH // self.estimator.n_samples_fit_, 1)
        votes = (self._vote(queries[start : start + step].astype(float)) for start in range(0, len(queries), step))
        return np.concatenate([np.empty(0), *votes])

    def _vote(self, queries: Array) -> Array:
        query, row = self._short_list(queries)
        squares = np.zeros(len(row))
        for asked, known in zip(queries.T, self._columns, strict=True):
            squares += (asked[query] - known[row]) ** 2
        firsts = np.searchsorted(query, np.arange(len(queries)))
        nearest = np.lexsort((squares, query))[firsts[:, None] + np.arange(self.estimator.n_neighbors)]
        weights = np.ones(nearest.shape)
        if self.estimator.weights == "distance":  # where some are at no distance, they alone vote
            at_zero = squares[nearest] == 0
            weights = np.where(at_zero[:, :1], at_zero, 1 / np.where(at_zero, 1, np.sqrt(squares[nearest])))
        return (weights * (self.estimator._y[row[nearest]] == 1)).sum(axis=1) / weights.sum(axis=1)

    def _short_list(self, queries: Array) -> tuple[Array, Array]:
        """Pairs of a query and a training row which, within rounding, is among its k nearest."""
        (centre, terms), k = self._product_terms, self.estimator.n_neighbors
        centred = queries - centre
        rough = np.column_stack([centred, np.ones(len(queries))]) @ terms  # the squared distance, less `own`
        kth, own = np.partition(rough, k - 1, axis=1)[:, k - 1], (centred**2).sum(axis=1)
        # A row that is as near as the kth has a squared length of at most twice the query's and that distance's.
        slack = _ROUNDING * (len(terms) + 2) * (6 * own + 4 * np.abs(kth + own))
        return np.divmod(np.flatnonzero(rough <= (kth + slack)[:, None]), rough.shape[1])

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.estimator._fit_X.T)

    @cached_property
    def _product_terms(self) -> tuple[Array, Array]:
        """The training rows' centre; and for each centred row r, -2r and its squared length."""
        centre = np.median(self._columns, axis=1).astype(float)
        centred = self._columns - centre[:, None]
        return centre, np.vstack([-2 * centred, (centred**2).sum(axis=0)])
