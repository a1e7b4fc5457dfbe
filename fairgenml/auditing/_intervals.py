"""95% intervals for rates, and for gaps and ratios between groups.

Highest-minus-lowest is biased upward, so a percentile bootstrap of it never reaches a true gap of zero. Instead each
pair of groups gets an interval, and the gap's follows from those. The end that claims a disparity must hold for every
pair at once, so it uses Tukey's critical value. The other end need hold only for the pair that is truly widest.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy import stats

from fairgenml._types import Array, Json
from fairgenml.metrics._counts import divide
from fairgenml.metrics._roc import Curve, auc_variance

LEVEL = 0.95
Z = float(stats.norm.ppf((1 + LEVEL) / 2))


def wilson(hits: Array, size: Array, z: float = Z) -> tuple[Array, Array]:
    """Wilson's score interval; NaN for a rate that rests on no rows."""
    rate = divide(hits, size)
    centre, reach = hits + z**2 / 2, z * np.sqrt(size * rate * (1 - rate) + z**2 / 4)
    return np.clip((centre - reach) / (size + z**2), 0, rate), np.clip((centre + reach) / (size + z**2), rate, 1)


def auc_interval(auc: float, positives: float, negatives: float) -> tuple[float, float]:
    """The AUCs that lie within Z of their own standard errors of the observed one, as Wilson's does for a rate."""
    grid = np.append(np.linspace(0, 1, 4001), auc)
    # Hanley and McNeil's variance is not symmetric in the two classes, so take the larger.
    variance = np.maximum(auc_variance(grid, positives, negatives), auc_variance(grid, negatives, positives))
    plausible = grid[(grid - auc) ** 2 <= Z**2 * np.maximum(variance, 0)]
    return float(plausible.min()), float(plausible.max())


def ks_interval(curve: Curve, positives: float, negatives: float) -> tuple[float, float]:
    """Newcombe's, for the two rates at the cut where they differ most. Picking that cut flatters KS a little."""
    widest, sizes = np.abs(curve.tpr - curve.fpr).argmax(), np.array([positives, negatives])
    rates = np.array([curve.tpr[widest], curve.fpr[widest]])
    low, high = (end[rates.argmax(), 1 - rates.argmax()] for end in difference_intervals(rates * sizes, sizes))
    return max(float(low), 0.0), float(high)


@cache
def tukey(n_groups: int, families: int = 1) -> float:
    """The critical value for every pair of groups, in each of several families of rates, at once."""
    return float(stats.studentized_range.ppf(1 - (1 - LEVEL) / families, n_groups, np.inf) / np.sqrt(2))


def difference_intervals(hits: Array, size: Array, z: float = Z) -> tuple[Array, Array]:
    """For each group's rate minus each other's, by Newcombe's method."""
    rate, (low, high) = divide(hits, size), wilson(hits, size, z)
    lower = rate[:, None] - rate - np.hypot((rate - low)[:, None], high - rate)
    return lower, -lower.T


def gap_interval(hits: Array, size: Array, families: int = 1) -> tuple[float, float]:
    """For the highest rate minus the lowest."""
    lower, upper = difference_intervals(hits, size, tukey(len(size), families))[0], difference_intervals(hits, size)[1]
    np.fill_diagonal(upper, 0)
    # A group with no rows for the rate, which only the published protocol counts, could have any rate.
    return float(np.nan_to_num(lower).max(initial=0)), float(np.nan_to_num(upper, nan=1.0).max())


def ratio_intervals(hits: Array, size: Array, z: float = Z) -> tuple[Array, Array]:
    """For each group's rate over each other's, by Donner and Zou's method of variance recovery."""
    rate, (low, high) = divide(hits, size), wilson(hits, size, z)
    product, down, up = np.outer(rate, rate), low * (2 * rate - low), high * (2 * rate - high)
    # The lower end is the smaller root of a quadratic, written so that it stays finite; the upper end mirrors it.
    lower = np.nan_to_num(divide(down[:, None], product + np.sqrt(np.maximum(product**2 - np.outer(down, up), 0))))
    lower = np.where(np.isnan(product), np.nan, lower)
    with np.errstate(divide="ignore"):
        return lower, 1 / lower.T


def lowest_ratio_interval(hits: Array, size: Array, reference: int | None) -> tuple[float, float]:
    """For the lowest rate over the highest, or the lowest of the others over a reference group's."""
    pairs = ~np.eye(len(size), dtype=bool)
    if reference is None:
        z, most = tukey(len(size)), 1.0
    else:  # only the pairs with the reference, by Bonferroni's rule
        pairs &= np.arange(len(size)) == reference
        z, most = float(stats.norm.isf((1 - LEVEL) / 2 / pairs.sum())), np.inf
    lower, upper = ratio_intervals(hits, size)[0], ratio_intervals(hits, size, z)[1]
    return float(lower[pairs].min()), float(upper[pairs].min(initial=most))


def ranged(name: str, value: Array, low: Array, high: Array) -> Json:
    """Three columns of a table: a figure, and the ends of its interval."""
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def central(draws: Array) -> tuple[float, float]:
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)
