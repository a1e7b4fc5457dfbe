"""Adverse impact: each group against the reference group, or else against the one with the highest rate."""

from __future__ import annotations

import numpy as np
from scipy import stats

from fairgenml._types import Array, Json
from fairgenml.auditing._grouping import Grouping
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics._counts import divide
from fairgenml.metrics._intervals import WeightedCounts, Z, difference_intervals, ranged, ratio_intervals

_SAME = 1e-12  # rates this close are equal, so that exactly four-fifths is never flagged by rounding


def impact_ratios(grouping: Grouping, counts: WeightedCounts) -> Json:
    """Columns of each group's ratio. A group below min_share has none, nor has any if the reference is too small."""
    rate, hits, size = _favoured(grouping, counts)
    highest, reference = _standards(grouping, rate)
    low, high = (ends[:, reference] for ends in ratio_intervals(hits, size))
    low[reference] = high[reference] = 1.0
    usable = rate[reference] > 0 and (
        grouping.reference is None or grouping.comparison.counted("selection_rate")[reference]
    )
    blank = np.where(grouping.rare | (not usable), np.nan, 0.0)
    ratio, place = divide(rate, rate[reference]) + blank, np.arange(len(rate))
    return ranged("impact_ratio", ratio, low + blank, high + blank) | {
        "most_favoured": place == highest,
        "reference": place == reference,
        "below_four_fifths": ratio < 0.8 - _SAME,
    }


def impact_evidence(grouping: Grouping, counts: WeightedCounts, scores: Array | None, spread: float) -> Json:
    """Columns of the standardised mean difference, the shortfall in people, and the exact test."""
    rate, hits, size = _favoured(grouping, counts)
    reference = _standards(grouping, rate)[1]
    blank = np.where(grouping.rare, np.nan, 0.0)
    others = np.arange(len(rate)) != reference

    smd = reach = np.full(len(rate), np.nan)
    if scores is not None and spread > 0:
        mean, error = grouping.means(scores)
        smd, reach = (mean - mean[reference]) / spread + blank, others * Z * np.hypot(error, error[reference]) / spread

    behind, people = rate[reference] - rate + blank, grouping.people(counts.counts.rows)
    least, most = (np.where(others, ends[reference], 0) + blank for ends in difference_intervals(hits, size))

    tested = np.flatnonzero(others & ~np.isnan(behind))
    tables = np.column_stack([hits.round(), size.round() - hits.round()]).astype(int)
    exact = np.array([stats.fisher_exact(tables[[place, reference]]).pvalue for place in tested.tolist()])
    # A group that was chosen for its high rate could have been any of them, so every pair counts as a test.
    tests = len(tested) if grouping.reference is not None else len(tested) * (len(tested) + 1) // 2
    p_value = np.full(len(rate), np.nan)
    p_value[tested] = holm(exact, tests)
    return (
        ranged("smd", smd, smd - reach, smd + reach)
        | ranged("shortfall", people * behind, people * least, people * most)
        | {"p_value": p_value}
    )


def holm(p_values: Array, tests: int) -> Array:
    """Holm's step-down correction, for a family of `tests` of which these are a part."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(p_values[order] * (tests - np.arange(len(order))))
    return corrected.clip(0, 1)


def _favoured(grouping: Grouping, counts: WeightedCounts) -> tuple[Array, Array, Array]:
    """Each group's selection rate, and its effective hits and size."""
    favoured = counts.toward(grouping.favours_positive)
    return divide(*favoured.counts.fraction("selection_rate")), *favoured.effective("selection_rate")


def _standards(grouping: Grouping, rate: Array) -> tuple[int, int]:
    """The most favoured of the groups that count, so that a handful of people cannot be it; and the reference."""
    counted = grouping.comparison.counted("selection_rate")
    counted = next(each for each in (counted, grouping.persons >= FEWEST_PEOPLE, grouping.rows >= 0) if each.any())
    rate = np.where(counted, np.nan_to_num(rate, nan=-1), -1)
    highest = int((rate >= rate.max() - _SAME).argmax())
    return highest, highest if grouping.reference is None else grouping.reference
