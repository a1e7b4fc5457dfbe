"""Standard errors of metrics on out-of-fold scores, allowing for weights and for rows that belong to one cluster.

Each is the root of a sum of squared influences: how far one independent unit, a row or a cluster, moves the metric.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from fairgenml._types import Array
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.metrics import _influence
from fairgenml.metrics._counts import Comparison, Counts, divide


def performance_error(metric: str, total: Counts, comparison: Comparison) -> Array:
    """By the delta method, for independent rows of equal weight."""
    corners, slopes = _influence.corner_slopes(metric, total, comparison)
    return np.sqrt((corners * slopes**2).sum(axis=0))


def performance_inflation(metric: str, rows: OutOfFold, selected: Array, comparison: Comparison) -> float:
    """The factor by which weights and clusters change `performance_error`."""
    if rows.clusters is None and rows.weights is None:
        return 1.0
    influence = _influence.of_decisions(metric, rows.y, selected, rows.weights, comparison)
    return error_of(influence, rows) / np.sqrt(rows.each @ influence**2 * rows.repeats) if influence.any() else 1.0


def rate_inflation(rate: str, rows: OutOfFold, selected: Array, group: Array, comparison: Comparison) -> Array:
    """The factor that widens the error of each counted group's rate, beyond that at Kish's effective size.

    Weights do so if the rarer decision has the larger ones, and clusters as far as what they share reaches a gap.
    """
    counted = comparison.counted(rate)
    basis = {"tpr": rows.y, "fpr": ~rows.y, "precision": selected}.get(rate, True) & np.append(counted, False)[group]
    hit, weights = (rows.y if rate == "precision" else selected)[basis], rows.each[basis]
    group, count = (np.cumsum(counted) - 1)[group[basis]], int(counted.sum())
    totals = np.bincount(group, weights, count)
    rates = divide(np.bincount(group, hit * weights, count), totals)
    influence = (hit - rates[group]) * weights / totals[group]
    independent = np.bincount(group, influence**2, count) * rows.repeats
    at_kish = rates * (1 - rates) * divide(np.bincount(group, weights**2, count), totals**2) * rows.repeats
    effect = np.fmax(independent / np.maximum(at_kish, 1e-30), 1)
    if rows.clusters is None:
        return np.sqrt(effect)
    by_cluster = sparse.csr_array((influence, (rows.clusters[basis], group)), (rows.clusters.max() + 1, count))
    clusters = np.bincount(by_cluster.indices, minlength=count)
    variance = by_cluster.power(2).sum(axis=0)
    # What a cluster, such as a school, adds to all groups alike cancels in the differences between them.
    of_differences = count * variance.sum() - (by_cluster.sum(axis=1) ** 2).sum()
    left = of_differences / max((count - 1) * variance.sum(), 1e-30)
    clustered = left * variance * clusters / np.maximum(clusters - 1, 1) / np.maximum(independent, 1e-30)
    # A rate of 0 or 1, or a single cluster, shows no spread. Each cluster then counts as one row.
    blind, sizes = (independent == 0) | (clusters < 2), np.bincount(group, minlength=count)
    return np.sqrt(effect * np.maximum(np.where(blind, sizes / rows.repeats / np.maximum(clusters, 1), clustered), 1))


def score_influence(metric: str, rows: OutOfFold, among: Array | None = None) -> Array:
    """On the AUC or KS of some rows, by default all."""
    influence, own = np.zeros(len(rows.y)), slice(None) if among is None else among
    influence[own] = _influence.of_scores(metric, rows.y[own], rows.scores[own], rows.each[own])
    return influence


def error_of(influence: Array, rows: OutOfFold) -> float:
    """Clusters can only widen it."""
    variance = rows.squares @ influence**2 * rows.repeats
    if rows.clusters is not None:
        clusters = np.count_nonzero(np.bincount(rows.clusters))
        sums = np.bincount(rows.clusters, rows.each * influence)
        variance = max(variance, sums @ sums * clusters / max(clusters - 1, 1))
    return float(np.sqrt(variance))
