"""The decision rule: from a learner's score to a probability, and from that to a decision."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from fairgenml._types import Array

_SQUEEZE = 1e-4  # keeps the log-odds of a forest's 0 and 1 finite
_LEAST_WEIGHT = 0.02  # a solved weight may be 0 or less; this keeps the shift finite, at about 4 in log-odds


def log_odds(scores: Array | float) -> Array:
    return logit(_SQUEEZE + (1 - 2 * _SQUEEZE) * np.clip(scores, 0.0, 1.0))


def reweigh(probability: Array, weights: Array) -> Array:
    """Add ``log(w1) - log(w0)`` to the log-odds, from each row's weights on the negative and the positive class."""
    negative, positive = np.maximum(weights, _LEAST_WEIGHT).T
    return probability * positive / (probability * positive + (1 - probability) * negative)


class Calibration(NamedTuple):
    """Platt's map, which undoes the prior shift of a mask: ``expit(slope * log_odds(score) + intercept)``."""

    slope: float  # above 0, so that the order of the scores stays
    intercept: float

    def __call__(self, scores: Array | float) -> Array:
        return expit(self.slope * log_odds(scores) + self.intercept)


class Shift(NamedTuple):
    """Moves each row's calibrated score by an amount that depends on its columns, and never on its group."""

    calibration: Calibration  # of the learner's score
    trees: Any  # a LightGBM booster, whose two outputs are a row's weights on the negative and the positive class

    def weights(self, matrix: Array) -> Array:
        return self.trees.predict(matrix, raw_score=True)

    def added(self, matrix: Array) -> Array:
        """What is added to each row's log-odds."""
        return logit(reweigh(np.full(len(matrix), 0.5), self.weights(matrix)))

    def __call__(self, scores: Array, matrix: Array) -> Array:
        return reweigh(self.calibration(scores), self.weights(matrix))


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
