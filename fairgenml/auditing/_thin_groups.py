"""Groups with enough rows to count, which a gap still leaves out for lack of positives or negatives.

A bound on the other groups says nothing of them, so their own evidence is checked too.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fairgenml._types import Array
from fairgenml.auditing._summary import rate_gap_interval
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Comparison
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
    if bound.metric not in RATE_GAPS or not bound.limits_unfairness or not comparison.rates_behind(bound.metric):
        return None
    large = comparison.counted("selection_rate")
    thin = large & ~np.all([comparison.counted(rate) for rate in comparison.rates_behind(bound.metric)], axis=0)
    if not thin.any():
        return None
    parts = comparison.membership[:, large], comparison.positives[large], comparison.negatives[large]
    wider = Comparison(*parts, 1, comparison.favours_positive)
    low, high = rate_gap_interval(bound.metric, wider, by_cell.merged(wider.membership))
    return WithThinGroups(np.flatnonzero(thin), float(wider.disparity(bound.metric, by_cell.counts)), low, high)
