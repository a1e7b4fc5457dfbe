"""Out-of-fold scores: all that a decision rule is chosen from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from fairgenml._types import Array
from fairgenml.data._groups import Groups
from fairgenml.metrics._counts import Counts
from fairgenml.model._rule import Calibration, log_odds

_BINS = 512  # scores are pooled in these for calibration, so that its cost does not grow with the rows
_LEAST_SLOPE = 1e-3  # a slope of 0 or less would flatten or reverse the order of the scores


@dataclass(frozen=True)
class OutOfFold:
    """Each tested row's score from a model that was not trained on it, with the row's label and group."""

    scores: Array
    y: Array
    groups: Groups
    repeats: float = 1.0  # how many times the folds tested each row

    def counts(self, values: Array, thresholds: Array) -> Counts:
        """The confusion counts of ``values >= threshold``, by threshold and cell, with each row counted once."""
        return Counts.sweep(self.y, values, self.groups.cell, self.groups.n_cells, thresholds).scaled(1 / self.repeats)

    def calibration(self) -> Calibration:
        """Platt scaling: a logistic regression of the labels on the scores' log-odds."""
        y, z = self.y, log_odds(self.scores)
        bins = ((z - z.min()) * ((_BINS - 1) / (np.ptp(z) or 1.0))).astype(int)
        rows = np.bincount(bins)
        used = rows > 0
        # Platt's softened targets keep the slope finite where the classes separate.
        targets = np.where(y, (y.sum() + 1) / (y.sum() + 2), 1 / ((~y).sum() + 2))
        z, hits, rows = np.bincount(bins, z)[used] / rows[used], np.bincount(bins, targets)[used], rows[used]
        fitted = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(
            np.tile(z, 2)[:, None], np.repeat([1, 0], len(z)), sample_weight=np.append(hits, rows - hits)
        )
        return Calibration(max(fitted.coef_.item(), _LEAST_SLOPE), fitted.intercept_.item())
