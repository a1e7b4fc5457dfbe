"""The decision rule: from a learner's score to a probability, and from that to a decision."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from fairgenml._types import Array
from fairgenml.learners._lightgbm import FittedLightGBM, predict_lightgbm, sum_of_trees
from fairgenml.learners._log_odds import Contributions, log_odds

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

LEAST_SUM = 0.02  # a sum of evolved weights may be 0 or less; this keeps the shift finite, at about 4 in log-odds


def reweigh(probability: Array, weights: Array) -> Array:
    """Add ``log(w1) - log(w0)`` to the log-odds, from each row's weights on the negative and the positive class."""
    negative, positive = np.maximum(weights, LEAST_SUM).T
    return probability * positive / (probability * positive + (1 - probability) * negative)


class Calibration(NamedTuple):
    """Platt's map, which undoes the prior shift of a mask: ``expit(slope * log_odds(score) + intercept)``."""

    slope: float  # above 0, so that the order of the scores stays
    intercept: float

    def __call__(self, scores: Array | float) -> Array:
        return expit(self.margin(scores))

    def margin(self, scores: Array | float) -> Array:
        return self.slope * log_odds(scores) + self.intercept

    def export_margin(self, graph: Graph, scores: Tensor) -> Tensor:
        return graph.log_odds(scores) * self.slope + self.intercept


class Shift(NamedTuple):
    """Moves each row's calibrated score by an amount that depends on its columns, and never on its group."""

    calibration: Calibration  # of the learner's score
    trees: Any  # a LightGBM booster, whose two outputs are a row's weights on the negative and the positive class

    @property
    def learner(self) -> FittedLightGBM:
        return FittedLightGBM(self.trees)

    def weights(self, matrix: Array) -> Array:
        return sum_of_trees(self.trees, matrix)

    def added(self, matrix: Array) -> Array:
        """What is added to each row's log-odds."""
        return logit(reweigh(np.full(len(matrix), 0.5), self.weights(matrix)))

    def __call__(self, scores: Array, matrix: Array) -> Array:
        return reweigh(self.calibration(scores), self.weights(matrix))

    def contributions(self, of_scores: Contributions, matrix: Array) -> Contributions:
        """Contributions to the shifted score's log-odds, from those to the learner's."""
        negative, positive = (
            Contributions.from_library(values).through(lambda weight: np.log(np.maximum(weight, LEAST_SUM)))
            for values in np.hsplit(predict_lightgbm(self.trees, matrix, pred_contrib=True), 2)
        )
        added = of_scores.scaled(*self.calibration).plus(positive).plus(negative.scaled(-1))
        return added.through(lambda margin: log_odds(expit(margin)))

    def export(self, graph: Graph, scores: Tensor, matrix: Tensor) -> Tensor:
        trees = self.learner.trees()
        negative, positive = (graph.add("Max", graph.sum_of_trees(matrix, trees[y::2]), LEAST_SUM) for y in (0, 1))
        return graph.expit(self.calibration.export_margin(graph, scores) + graph.add("Log", positive / negative))


class DecisionRule(NamedTuple):
    """Shifts a score, calibrates it, and says yes where it is at least one threshold, the same for every row."""

    calibration: Calibration
    threshold: float
    shift: Shift | None = None

    def shifted(self, scores: Array, matrix: Array | None = None) -> Array:
        """`matrix` holds the encoded rows, which only a shift needs."""
        return scores if self.shift is None or matrix is None else self.shift(scores, matrix)

    def probability(self, scores: Array, matrix: Array | None = None) -> Array:
        return self.calibration(self.shifted(scores, matrix))

    def selects(self, probability: Array) -> Array:
        return probability >= self.threshold

    def contributions(self, of_scores: Contributions, matrix: Array) -> Contributions:
        """Contributions to the logit of the probability, from those to the log-odds of the learner's score."""
        return (self.shift.contributions(of_scores, matrix) if self.shift else of_scores).scaled(*self.calibration)

    def export(self, graph: Graph, scores: Tensor, matrix: Tensor) -> Tensor:
        """Add `probability` to an ONNX graph."""
        shifted = self.shift.export(graph, scores, matrix) if self.shift else scores
        return graph.expit(self.calibration.export_margin(graph, shifted))
