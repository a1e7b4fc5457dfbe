"""Standard errors of metrics on out-of-fold scores, allowing for rows that belong to one cluster.

Each is the root of a sum of squared influences: how far one independent unit, a row or a cluster, moves the metric.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from fairgenml._types import Array
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.metrics._counts import Counts, divide, performance

_PADDING = 0.5  # rows added to each corner of the confusion matrix, or a rate of 0 or 1 would seem certain
_STEP = 1e-4  # in rows, for the slopes


def performance_error(metric: str, total: Counts, favours_positive: bool) -> Array:
    """By the delta method, for independent rows."""
    corners, slopes = _slopes(metric, total, favours_positive)
    return np.sqrt((corners * slopes**2).sum(axis=0))


def performance_inflation(metric: str, rows: OutOfFold, selected: Array, favours_positive: bool) -> float:
    """The factor by which clusters widen `performance_error`."""
    if rows.clusters is None:
        return 1.0
    total = Counts.of(rows.y, selected, np.zeros(len(selected), int), 1).total()
    influence = _slopes(metric, total, favours_positive)[1][2 * rows.y + selected]
    return _inflation(influence - influence.mean(), rows)


def rate_inflation(rate: str, rows: OutOfFold, selected: Array, group: Array, counted: Array) -> Array:
    """The factor by which clusters widen the error of each counted group's rate, as far as that reaches a gap."""
    count = int(counted.sum())
    if rows.clusters is None:
        return np.ones(count)
    basis = {"tpr": rows.y, "fpr": ~rows.y, "precision": selected}.get(rate, True) & np.append(counted, False)[group]
    hit, cluster = (rows.y if rate == "precision" else selected)[basis], rows.clusters[basis]
    group = (np.cumsum(counted) - 1)[group[basis]]
    sizes = np.bincount(group, minlength=count)
    influence = (hit - divide(np.bincount(group, hit, count), sizes)[group]) / sizes[group]
    by_cluster = sparse.csr_array((influence, (cluster, group)), (rows.clusters.max() + 1, count))
    clusters = np.bincount(by_cluster.indices, minlength=count)
    variance = by_cluster.power(2).sum(axis=0)
    # What a cluster, such as a school, adds to all groups alike cancels in the differences between them.
    of_differences = count * variance.sum() - (by_cluster.sum(axis=1) ** 2).sum()
    left = of_differences / max((count - 1) * variance.sum(), 1e-30)
    independent = np.bincount(group, influence**2, count) * rows.repeats
    effect = left * variance * clusters / np.maximum(clusters - 1, 1) / np.maximum(independent, 1e-30)
    # A rate of 0 or 1, or a single cluster, shows no spread. Each cluster then counts as one row.
    blind = (independent == 0) | (clusters < 2)
    return np.sqrt(np.maximum(np.where(blind, sizes / rows.repeats / np.maximum(clusters, 1), effect), 1))


def auc_error(rows: OutOfFold, among: Array | None = None, against: Array | None = None) -> float:
    """DeLong's error of the AUC of some rows, by default all; or of its difference from that of others."""
    influence = _auc_influence(rows, np.ones(len(rows.y), bool) if among is None else among)
    if against is not None:
        influence -= _auc_influence(rows, against)
    return float(np.sqrt(influence @ influence * rows.repeats)) * _inflation(influence, rows)


def _slopes(metric: str, total: Counts, favours_positive: bool) -> tuple[Array, Array]:
    """The counts of TN, FP, FN and TP, and the metric's slope in each."""

    def measure(tn: Array, fp: Array, fn: Array, tp: Array) -> Array:
        return performance(metric, Counts(tp, fp, tp + fn, fp + tn), favours_positive)

    corners = np.array([total.negatives - total.fp, total.fp, total.positives - total.tp, total.tp]) + _PADDING
    stepped = [measure(*(corners.T + step).T) for step in _STEP * np.eye(4)]
    return corners, (np.array(stepped) - measure(*corners)) / _STEP


def _auc_influence(rows: OutOfFold, among: Array) -> Array:
    y, scores, influence = rows.y[among], rows.scores[among], np.zeros(len(rows.y))
    below = rankdata(scores)  # and then, of the other class alone
    for label, sign in ((True, 1), (False, -1)):
        own = y == label
        share = (below[own] - rankdata(scores[own])) / (~own).sum()
        influence[np.flatnonzero(among)[own]] = sign * (share - share.mean()) / own.sum()
    return influence


def _inflation(influence: Array, rows: OutOfFold) -> float:
    if rows.clusters is None or not influence.any():
        return 1.0
    clusters = np.count_nonzero(np.bincount(rows.clusters))
    variance = (np.bincount(rows.clusters, influence) ** 2).sum() * clusters / max(clusters - 1, 1)
    return float(np.sqrt(max(variance / (influence @ influence * rows.repeats), 1)))
