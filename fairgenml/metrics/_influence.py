"""How far each row moves a measure of performance, for each unit of its weight.

A standard error is the root of a sum of squared influences. That of a difference between two classifiers on the same
rows follows from the difference of their influences, and is far smaller than either's own.
"""

from __future__ import annotations

import numpy as np

from fairgenml._types import Array
from fairgenml.metrics._counts import Counts, GroupComparison

_PADDING = 0.5  # rows added to each corner of the confusion matrix, or a rate of 0 or 1 would seem certain
_STEP = 1e-4  # in rows, for the slopes


def corner_slopes(metric: str, total: Counts, comparison: GroupComparison) -> tuple[Array, Array]:
    """The counts of TN, FP, FN and TP, and the metric's slope in each."""

    def measure(tn: Array, fp: Array, fn: Array, tp: Array) -> Array:
        return comparison.performance(metric, Counts(tp, fp, tp + fn, fp + tn))

    corners = np.array([total.tn, total.fp, total.fn, total.tp]) + _PADDING
    stepped = [measure(*(corners.T + step).T) for step in _STEP * np.eye(4)]
    return corners, (np.array(stepped) - measure(*corners)) / _STEP


def of_decisions(metric: str, y: Array, selected: Array, weights: Array | None, comparison: GroupComparison) -> Array:
    """On a measure of performance that follows from counts."""
    total = Counts.of_all(y, selected, weights)
    influence = corner_slopes(metric, total, comparison)[1][2 * y + selected]
    return influence - np.average(influence, weights=weights)


def of_scores(metric: str, y: Array, scores: Array, weights: Array | None) -> Array:
    """On AUC, as DeLong has it; or on KS, which is a difference of two rates at the cut where they differ most."""
    level = np.unique(scores, return_inverse=True)[1]
    by_label = np.bincount(2 * level + y, weights, 2 * level.max() + 2).reshape(-1, 2)
    sizes = by_label.sum(axis=0)
    shares = by_label / sizes
    up_to = shares.cumsum(axis=0)
    if metric == "auc":
        values = (up_to - shares / 2)[:, ::-1] * [-1, 1]
    else:
        widest = np.abs(up_to[:, 0] - up_to[:, 1]).argmax()
        values = np.outer(np.arange(len(shares)) > widest, [-1, 1]) * np.sign(up_to[widest, 0] - up_to[widest, 1])
    return ((values - (values * shares).sum(axis=0)) / sizes)[level, y.astype(int)]
