"""Groups that a gap leaves out: thin ones, for lack of positives or negatives, and small ones, for lack of rows.

A bound on the other groups says nothing of them, so their own evidence is checked too.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from fairgenml._types import Array
from fairgenml.auditing._intervals import LEVEL, wilson
from fairgenml.auditing._summary import rate_gap_interval
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Comparison, divide
from fairgenml.metrics._names import RATE_GAPS
from fairgenml.metrics._weighted import WeightedCounts


class WithThinGroups(NamedTuple):
    """A bounded gap, had those groups counted."""

    groups: Array  # their positions
    value: float
    low: float
    high: float


def with_thin_groups(bound: Bound, comparison: Comparison, by_cell: WeightedCounts) -> WithThinGroups | None:
    """None where there are no such groups, or the gap is undefined anyway."""
    if not _applies(bound, comparison):
        return None
    large = comparison.counted("selection_rate")
    thin = large & ~np.all([comparison.counted(rate) for rate in comparison.rates_behind(bound.metric)], axis=0)
    if not thin.any():
        return None
    parts = comparison.membership[:, large], comparison.positives[large], comparison.negatives[large]
    wider = Comparison(*parts, 1, comparison.favours_positive)
    low, high = rate_gap_interval(bound.metric, wider, by_cell.merged(wider.membership))
    return WithThinGroups(np.flatnonzero(thin), float(wider.disparity(bound.metric, by_cell.counts)), low, high)


def with_small_groups(
    bound: Bound, comparison: Comparison, by_group: WeightedCounts, small: Array
) -> WithThinGroups | None:
    """The same for some groups under `min_group_size`. The ends are the best and the worst that the rates allow.

    Wilson's interval is too short for a handful of rows, so theirs are exact, and hold for all of them at once.
    """
    if not (small.any() and _applies(bound, comparison)):
        return None
    rates, ends = comparison.rates_behind(bound.metric), []
    for rate in rates:
        hits, size = by_group.toward(comparison.favours_positive or rate != "selection_rate").effective(rate)
        tail = (1 - LEVEL) / 2 / (small.sum() * len(rates))
        exact = betaincinv(hits, size - hits + 1, tail), betaincinv(hits + 1, size - hits, 1 - tail)
        low, high = np.where(small, [np.nan_to_num(exact[0]), np.nan_to_num(exact[1], nan=1.0)], wilson(hits, size))
        ends.append((low, high, np.flatnonzero((small | comparison.counted(rate)) & (size > 0))))
    if bound.metric == "dp_ratio":
        [(low, high, groups)], standard = ends, comparison.reference
        over, under = (groups, groups) if standard is None else (groups[groups != standard], [standard])
        least, most = divide(low[over].min(), high[under].max()), divide(high[over].min(), low[under].max())
        most = np.fmin(most, 1.0 if standard is None else np.inf)
    else:
        least = np.max([low[groups].max() - high[groups].min() for low, high, groups in ends], initial=0)
        most = max(high[groups].max() - low[groups].min() for low, high, groups in ends)
    wider = replace(comparison, min_group_size=1, rare=~(small | comparison.counted("selection_rate")))
    value = wider.disparity(bound.metric, by_group.counts)
    return WithThinGroups(np.flatnonzero(small), float(value), float(least), float(most))


def _applies(bound: Bound, comparison: Comparison) -> bool:
    return bound.metric in RATE_GAPS and bound.limits_unfairness and bool(comparison.rates_behind(bound.metric))
