"""Each metric with its interval and, for a gap, what chance alone would give."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.auditing._abroca import abroca_evidence
from fairgenml.auditing._calibration import brier
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._people import People
from fairgenml.metrics._counts import Comparison
from fairgenml.metrics._definitions import FAIRNESS, FROM_SCORES, PERFORMANCE, WITHOUT_OUTCOMES
from fairgenml.metrics._fitness import Term
from fairgenml.metrics._intervals import (
    WeightedCounts,
    auc_interval,
    central,
    chance_values,
    confusion,
    ks_interval,
    rate_gap_interval,
    wilson,
)
from fairgenml.metrics._scores import widest_pair

POSTERIOR_DRAWS = 4_000  # leaves 100 draws beyond each end of a 95% interval


def summarise(people: People, output: Output, resamples: int, seed: int, own: Sequence[Term] = ()) -> Json:
    """The summary is over the intersections, which come last. A user's `own` metrics end it, with no interval."""
    rng, by_attribute = np.random.default_rng(seed), []
    for grouping in people.groupings:
        gaps = _gap_rows(grouping, output, resamples, rng)
        if grouping.title in people.levels:
            by_attribute += [{"attribute": grouping.title} | row for row in gaps]
    rows = [*gaps, *_performance_rows(people.everyone, output, rng), *(_own_row(term, people, output) for term in own)]
    return {"summary": list({row["metric"]: row for row in rows}.values()), "by_attribute": by_attribute}


def measurable(metrics: tuple[str, ...], grouping: Grouping) -> list[str]:
    return [metric for metric in metrics if grouping.y is not None or metric in WITHOUT_OUTCOMES]


def rate_gap(metric: str, comparison: Comparison, by_group: WeightedCounts) -> Json:
    """A gap or ratio that follows from counts, with its interval."""
    value = float(comparison.disparity(metric, by_group.counts))
    if np.isnan(value):
        return _row(metric, value)
    low, high = rate_gap_interval(metric, comparison, by_group)
    return _row(metric, value, max(low, 0.0), high)


def _gap_rows(grouping: Grouping, output: Output, resamples: int, rng: np.random.Generator) -> list[Json]:
    comparison, counts, rows = grouping.comparison, grouping.counts(output), []
    for metric in measurable(FAIRNESS, grouping):
        if metric == "abroca":
            rows.append(_abroca_row(grouping, output, resamples, rng))
        elif np.isnan((row := rate_gap(metric, comparison, counts))["value"]):
            rows.append(row)
        else:
            rows.append(
                row | _evidence(metric, row["value"], chance_values(metric, comparison, counts, resamples, rng))
            )
    return rows


def _abroca_row(grouping: Grouping, output: Output, resamples: int, rng: np.random.Generator) -> Json:
    counted, published = grouping.comparison.counted("roc"), grouping.min_group_size == 0
    value = widest_pair([curve for place, curve in grouping.curves(output).items() if counted[place]], published)[0]
    if np.isnan(value):
        return _row("abroca", value)
    assert output.scores is not None
    sizes = grouping.roc_sizes(output)
    seen, low, high, null = abroca_evidence(grouping, output.scores[grouping.row], sizes, resamples, rng)
    return _row("abroca", value, max(low, 0.0), min(high + max(value - seen, 0), 1.0)) | _evidence("abroca", seen, null)


def _evidence(metric: str, seen: float, null: Array) -> Json:
    null = null[~np.isnan(null)]
    as_far = null <= seen + 1e-12 if metric == "dp_ratio" else null >= seen - 1e-12
    return {"chance": null.mean() if len(null) else np.nan, "p_value": (1 + as_far.sum()) / (1 + len(null))}


def _performance_rows(everyone: Grouping, output: Output, rng: np.random.Generator) -> list[Json]:
    total, favours_positive = everyone.counts(output), everyone.favours_positive
    draws = confusion(everyone.tally(output.selected).redraw(0.5, POSTERIOR_DRAWS, rng)[1:, 0])  # Jeffreys' prior
    curve, rows = everyone.curves(output).get(0), []
    for metric in measurable((*PERFORMANCE, "cost") if everyone.costs else PERFORMANCE, everyone):
        if metric in FROM_SCORES:
            value = getattr(curve, metric) if curve else np.nan
        else:
            value = everyone.comparison.performance(metric, total.counts).item()
        ends: tuple[Array | float, Array | float]
        if np.isnan(value):
            ends = np.nan, np.nan
        elif metric in FROM_SCORES and curve:
            sizes = everyone.roc_sizes(output)[::-1, 0].tolist()
            ends = auc_interval(value, *sizes) if metric == "auc" else ks_interval(curve, *sizes)
        elif metric in ("mcc", "f1", "balanced_accuracy", "cost"):
            ends = central(everyone.comparison.performance(metric, draws))
        else:
            ends = wilson(*total.toward(favours_positive or metric != "selection_rate").effective(metric))
        rows.append(_row(metric, value, *(np.asarray(end).item() for end in ends)))
    return rows if everyone.y is None else [*rows, _row("brier", *brier(everyone, output)[:, 0])]


def _own_row(term: Term, people: People, output: Output) -> Json:
    """It is given the same rows as in the search."""
    grouping = people.grouping(term.attribute) if term.fairness else people.everyone
    assert grouping.y is not None
    given = grouping.comparison.counted("selection_rate")[grouping.group] | (not term.fairness)
    names = np.array(people.names(term.attribute))[grouping.group[given]] if term.fairness else None
    selected, weights = output.selected[grouping.row[given]] > 0.5, None if grouping.whole else grouping.weight[given]
    return _row(term.subject, term.call(grouping.y[given], selected, names, weights) if given.any() else np.nan)


def _row(metric: str, value: float, low: float = np.nan, high: float = np.nan) -> Json:
    ends = {"low": np.minimum(low, value), "high": np.maximum(high, value)}
    return {"metric": metric, "value": value, **ends, "chance": np.nan, "p_value": np.nan}
