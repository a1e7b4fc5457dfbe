"""Learners from scikit-learn: logistic regression, the two forests, and nearest neighbours."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from fairgenml._types import Array, Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.learners._base import Learner, Shape, TrainingSet
from fairgenml.learners._dimensions import Choice, Range, Space
from fairgenml.learners.fitted._arrays import FittedLinear
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.learners.fitted._sklearn import FittedForest, FittedNeighbours


class Logistic(Learner):
    """Logistic regression with an L2 penalty."""

    name = "logistic_regression"

    def space(self, shape: Shape) -> Space:
        return {"C": Range(0.001, 100.0, log=True)}

    def starts(self, shape: Shape) -> list[Json]:
        return [{"C": 1.0}, {"C": 0.1}]

    def cost(self, params: Json, shape: Shape) -> float:
        return 0.01 + 6e-8 * shape.rows * shape.width

    def has_parts(self, params: Json, monotone: bool) -> bool:
        return True

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        preparation, dense, y = training.prepare()
        solver = "newton-cholesky" if dense.shape[1] <= 100 else "lbfgs"
        dense = dense.astype(float)
        fitted = LogisticRegression(solver=solver, max_iter=200, tol=1e-4, **params).fit(dense, y, training.weights)
        coefficients, signs = np.append(fitted.intercept_, fitted.coef_[0]), training.directions(preparation)
        if signs and (coefficients[1:] * signs < 0).any():
            coefficients = _with_signs(dense, y, training.weights, params["C"], np.array([0, *signs]), coefficients)
        return FittedLinear(coefficients, preparation)


def _with_signs(dense: Array, y: Array, weights: Array | None, C: float, signs: Array, start: Array) -> Array:
    """The same penalised likelihood, with each coefficient kept to its sign, which scikit-learn cannot do."""
    share = np.ones(len(y)) if weights is None else weights
    scales = np.append(1, np.maximum(dense.std(axis=0), 1e-6))  # columns of like spread, or L-BFGS crawls
    centres = dense.mean(axis=0)
    design = np.column_stack([np.ones(len(y)), dense - centres]) / scales
    penalty = np.append(0, 1 / (C * scales[1:] ** 2))

    def loss(scaled: Array) -> tuple[float, Array]:
        log_odds = design @ scaled
        value = share @ (np.logaddexp(0, log_odds) - y * log_odds) + penalty @ scaled**2 / 2
        return value / share.sum(), ((share * (expit(log_odds) - y)) @ design + penalty * scaled) / share.sum()

    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    start = np.append(start[0] + centres @ start[1:], start[1:]) * scales
    solved = minimize(loss, start.clip(bounds.lb, bounds.ub), jac=True, method="L-BFGS-B", bounds=bounds).x / scales
    return np.append(solved[0] - centres @ solved[1:], solved[1:])


class RandomForest(Learner):
    """A random forest, grown a few trees at a time so that it can stop at the deadline."""

    name = "random_forest"
    preprocessing = ("imputer", "encoder")
    _forest = RandomForestClassifier
    _split_cost = 3e-9
    _TREES_A_STEP = 25

    def space(self, shape: Shape) -> Space:
        return {
            "n_estimators": Range(20, 400, log=True),
            "max_features": Range(min(0.05, self._usual_features(shape)), 0.8, log=True),
            "min_samples_leaf": Range(FEWEST_PEOPLE, int(np.clip(shape.rows // 40, 10, 100)), log=True),
            "max_samples": Range(min(0.2, self._usual_samples(shape)), 1.0, log=True),
            "criterion": Choice(("gini", "entropy")),
        }

    def starts(self, shape: Shape) -> list[Json]:
        return [
            {
                "n_estimators": 40 if shape.rows > 3_000 else 80,
                "max_features": self._usual_features(shape),
                "min_samples_leaf": FEWEST_PEOPLE,
                "max_samples": self._usual_samples(shape),
                "criterion": "gini",
            }
        ]

    def cost(self, params: Json, shape: Shape) -> float:
        drawn = max(shape.rows * params["max_samples"], 2)
        # A column of numbers costs far more to split than a one-hot indicator.
        tried = (shape.width + 5 * shape.columns) * params["max_features"]
        splitting = self._split_cost * drawn * math.log2(drawn) * tried
        return params["n_estimators"] * (1.1e-3 + splitting + 6e-8 * shape.rows)

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        preparation, dense, y = training.prepare()
        forest = self._forest(bootstrap=True, warm_start=True, random_state=training.seed, **params)
        forest.set_params(monotonic_cst=training.directions(preparation))
        for grown in range(0, params["n_estimators"], self._TREES_A_STEP):
            training.check_deadline()
            forest.set_params(n_estimators=min(grown + self._TREES_A_STEP, params["n_estimators"]))
            forest.fit(dense, y, training.weights)
        return FittedForest(forest, preparation)

    @staticmethod
    def _usual_features(shape: Shape) -> float:
        return round(min(0.8, 1.5 / math.sqrt(shape.width)), 3)

    @staticmethod
    def _usual_samples(shape: Shape) -> float:
        return float(f"{min(1.0, 4_000 / shape.rows):.2g}")


class ExtraTrees(RandomForest):
    """Extremely randomised trees, with the random forest's hyperparameters."""

    name = "extra_trees"
    _forest = ExtraTreesClassifier
    _split_cost = 2e-9


class Neighbours(Learner):
    """k-nearest neighbours."""

    name = "knn"
    obeys_monotone = takes_weights = False

    def space(self, shape: Shape) -> Space:
        most = int(np.clip(shape.rows // 10, 5, 150))
        return {"n_neighbors": Range(3, most, log=True), "weights": Choice(("uniform", "distance"))}

    def starts(self, shape: Shape) -> list[Json]:
        return [{"n_neighbors": 25, "weights": "uniform"}]

    def cost(self, params: Json, shape: Shape) -> float:
        return 0.01 + shape.rows**2 * (1e-9 + 3e-11 * shape.width)

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        preparation, dense, y = training.prepare()
        neighbours = KNeighborsClassifier(
            min(params["n_neighbors"], len(y)), weights=params["weights"], algorithm="brute"
        )
        return FittedNeighbours(neighbours.fit(dense, y), preparation)
