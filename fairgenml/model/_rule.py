"""The decision rule: from a learner's score to a probability, and from that to a decision."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fairgenml._types import Array

_SQUEEZE = 1e-4  # keeps the log-odds of a forest's 0 and 1 finite


def log_odds(scores: Array | float) -> Array:
    return logit(_SQUEEZE + (1 - 2 * _SQUEEZE) * np.clip(scores, 0.0, 1.0))


class Calibration(NamedTuple):
    """Platt's map, which undoes the prior shift of a mask: ``expit(slope * log_odds(score) + intercept)``."""

    slope: float  # above 0, so that the order of the scores stays
    intercept: float

    def __call__(self, scores: Array | float) -> Array:
        return expit(self.slope * log_odds(scores) + self.intercept)


class DecisionRule(NamedTuple):
    """Says yes where the calibrated probability is at least one threshold, the same for every row."""

    calibration: Calibration
    threshold: float

    def probability(self, scores: Array) -> Array:
        return self.calibration(scores)

    def selects(self, probability: Array) -> Array:
        return probability >= self.threshold

    def summary(self) -> dict[str, float]:
        """The rule as users read it, in `best_genome_`, `trials_` and `pareto_front_`."""
        return {"threshold": self.threshold}
