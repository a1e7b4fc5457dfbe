"""Standard errors of metrics on out-of-fold scores, allowing for weights and for rows that belong to one cluster.

Each is the root of a sum of squared influences: how far one independent unit, a row or a cluster, moves the metric.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fairgenml._types import Array
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.metrics import _influence
from fairgenml.metrics._counts import Comparison, Counts, divide
from fairgenml.metrics._names import FROM_SCORES


def standard_error(
    metric: str, rows: OutOfFold, selected: Array, comparison: Comparison, pair: Sequence[Array], paired: bool
) -> float:
    """ABROCA's is that of the difference in AUC between the `pair` of groups that set it, each given by its rows.

    If `paired`, it is the error of a measure of performance less the baseline's on the same rows.
    """

    def influence(scores: Array, decisions: Array) -> Array:
        if metric in FROM_SCORES:
            return _influence.of_scores(metric, rows.y, scores, rows.weights)
        return _influence.of_decisions(metric, rows.y, decisions, rows.weights, comparison)

    if metric == "abroca":
        difference = np.zeros(len(rows.y))
        for sign, own in zip((1, -1), pair, strict=False):
            difference[own] = sign * _influence.of_scores("auc", rows.y[own], rows.scores[own], rows.each[own])
        return _error_of(difference, rows)
    ours = influence(rows.scores, selected)
    if paired and rows.baseline:
        return _error_of(ours - influence(*rows.baseline), rows)
    if metric in FROM_SCORES:
        return _error_of(ours, rows)
    # The padded counts keep a rate of 0 or 1 from seeming certain. Weights and clusters then widen their error.
    total = Counts.of(rows.y, selected, np.zeros(len(selected), int), 1, rows.weights).total().scaled(1 / rows.repeats)
    corners, slopes = _influence.corner_slopes(metric, total, comparison)
    widened = _error_of(ours, rows) / np.sqrt(rows.each @ ours**2 * rows.repeats) if ours.any() else 1.0
    return float(np.sqrt(corners @ slopes**2) * widened)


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


def _error_of(influence: Array, rows: OutOfFold) -> float:
    """Clusters can only widen it."""
    variance = rows.squares @ influence**2 * rows.repeats
    if rows.clusters is not None:
        clusters = np.count_nonzero(np.bincount(rows.clusters))
        sums = np.bincount(rows.clusters, rows.each * influence)
        variance = max(variance, sums @ sums * clusters / max(clusters - 1, 1))
    return float(np.sqrt(variance))
