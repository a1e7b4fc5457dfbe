"""Logistic regression."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from fairgenml._types import Array, Json
from fairgenml.learners._base import FittedLearner, Learner, Range, Shape, Space, TrainingSet
from fairgenml.learners._log_odds import Contributions

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

_ROWS_FOR_A_LOOP = 200  # on fewer, a step of Python for each column costs more than the arithmetic


class Logistic(Learner):
    """Logistic regression with an L2 penalty."""

    name = "logistic_regression"
    slow_imports = ("sklearn.linear_model",)
    baseline_classes = ("LogisticRegression",)
    obeys_monotone = takes_weights = True

    def space(self, shape: Shape) -> Space:
        return {"C": Range(0.001, 100.0, log=True)}

    def starts(self, shape: Shape) -> list[Json]:
        return [{"C": 1.0}, {"C": 0.1}]

    def cost(self, params: Json, shape: Shape) -> float:
        return 0.01 + 6e-8 * shape.rows * shape.width

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        from sklearn.linear_model import LogisticRegression

        preparation, dense, y = training.prepare()
        solver = "newton-cholesky" if dense.shape[1] <= 100 else "lbfgs"
        dense = dense.astype(float)
        fitted = LogisticRegression(solver=solver, max_iter=200, tol=1e-4, **params).fit(dense, y, training.weights)
        coefficients, signs = np.append(fitted.intercept_, fitted.coef_[0]), training.directions(preparation)
        if signs and (coefficients[1:] * signs < 0).any():
            coefficients = _with_signs(dense, y, training.weights, params["C"], np.array([0, *signs]), coefficients)
        return FittedLinear(coefficients, preparation)

    def has_parts(self, params: Json, monotone: bool) -> bool:
        return True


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


class FittedLinear(FittedLearner):
    """A logistic regression as one array, the intercept and then the weights, stored as JSON."""

    kind = "linear"
    has_exact_contributions = True

    def dump(self) -> bytes:
        return json.dumps(self.estimator.tolist()).encode()

    @staticmethod
    def parse(content: bytes) -> Array:
        return np.array(json.loads(content), float)

    def _predict(self, prepared: Array) -> Array:
        """Both ways add column by column, because the rounding of a matrix product depends on the size of the batch."""
        intercept, weights = self.estimator[0], self.estimator[1:]
        if len(prepared) < _ROWS_FOR_A_LOOP:
            terms = prepared * weights
            terms[:, 0] += intercept
            return expit(terms.cumsum(axis=1)[:, -1])
        columns = (weight * column.astype(float) for weight, column in zip(weights, prepared.T, strict=True))
        return expit(sum(columns, intercept))

    def _parts(self, prepared: Array) -> Array:
        return np.column_stack([prepared * self.estimator[1:], np.full(len(prepared), self.estimator[0])])

    def _weighted(self, weights: Array) -> Array:
        return self.estimator * np.append(1, weights)

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        intercept, weights, means = self.estimator[0], self.estimator[1:], self._prepare(reference).mean(0, float)
        return Contributions(float(intercept + weights @ means), weights * (prepared - means))

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        return graph.expit(prepared @ self.estimator[1:, None] + self.estimator[0])
