"""A strictly increasing map from a learner's score to a probability, which undoes the prior shift of a mask."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fairgenml._types import Array

_SQUEEZE = 1e-4  # keeps the log-odds of a forest's 0 and 1 finite
_LEAST_SLOPE = 1e-3


def log_odds(scores: Array | float) -> Array:
    return logit(_SQUEEZE + (1 - 2 * _SQUEEZE) * np.clip(scores, 0.0, 1.0))


class Calibration(NamedTuple):
    """Platt's map: ``probability = expit(slope * log_odds(score) + intercept)``, with a slope above 0."""

    slope: float
    intercept: float

    def __call__(self, scores: Array | float) -> Array:
        return expit(self.slope * log_odds(scores) + self.intercept)

    @classmethod
    def fit(cls, y: Array, scores: Array) -> Calibration:
        """Maximum likelihood on out-of-fold scores, pooled in narrow bins."""
        z = log_odds(scores)
        bins = ((z - z.min()) * (511 / (np.ptp(z) or 1.0))).astype(int)
        rows = np.bincount(bins)
        used = rows > 0
        # Platt's softened targets keep the slope finite where the classes separate.
        targets = np.where(y, (y.sum() + 1) / (y.sum() + 2), 1 / ((~y).sum() + 2))
        z, hits, rows = np.bincount(bins, z)[used] / rows[used], np.bincount(bins, targets)[used], rows[used]
        design = np.column_stack([z, np.ones_like(z)])

        def loss(theta: Array) -> float:
            return float(rows @ np.logaddexp(0, design @ theta) - hits @ (design @ theta))

        theta = np.array([0.0, logit(hits.sum() / rows.sum())])
        for _ in range(50):
            p = expit(design @ theta)
            curvature = design.T @ (design * (rows * p * (1 - p))[:, None]) + 1e-9 * np.eye(2)
            step = np.linalg.solve(curvature, design.T @ (rows * p - hits))
            while loss(theta - step) > loss(theta) and np.abs(step).max() > 1e-7:
                step /= 2
            theta -= step
            if np.abs(step).max() < 1e-6:
                break
        return cls(max(float(theta[0]), _LEAST_SLOPE), float(theta[1]))
