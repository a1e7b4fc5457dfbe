"""Fitted learners that are plain arrays, and need no library: logistic regression and FairContrast's network."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import expit

from fairgenml._types import Array
from fairgenml.data._preparation import Preparation
from fairgenml.learners._network import Network
from fairgenml.learners.fitted._base import Explained, FittedLearner
from fairgenml.learners.fitted._contributions import Contributions

if TYPE_CHECKING:
    from fairgenml.learners.fitted._graph import Graph, Tensor

_ROWS_FOR_A_LOOP = 200  # on fewer, a step of Python for each column costs more than the arithmetic


class FittedLinear(FittedLearner):
    """A logistic regression as one array, the intercept and then the weights, stored as JSON."""

    kind = "linear"
    explained = Explained(exact=True, by_reference=True)

    def dump(self) -> bytes:
        return json.dumps(self.estimator.tolist()).encode()

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        return cls(np.array(json.loads(content), float), preparation)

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


class FittedNetwork(FittedLearner):
    """FairContrast's multilayer perceptron, stored as JSON."""

    kind = "mlp"

    def dump(self) -> bytes:
        return json.dumps(self.estimator.to_json()).encode()

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        return cls(Network.from_json(json.loads(content)), preparation)

    def _predict(self, prepared: Array) -> Array:
        return self.estimator.probability(prepared)

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        ramps = self.estimator.ramps
        values = graph.clip((graph.columns(prepared, ramps.columns) - ramps.starts) / ramps.widths, 0, 1)
        for depth, (weights, biases) in enumerate(self.estimator.layers):
            values = (graph.add("Max", values, 0.0) if depth else values) @ weights + biases
        return graph.expit(values)
