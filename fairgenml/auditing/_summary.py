"""Each metric with its interval and, for a gap, what chance alone would give."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.auditing._abroca import abroca_evidence
from fairgenml.auditing._intervals import auc_interval, central, gap_interval, lowest_ratio_interval, wilson
from fairgenml.metrics._counts import Comparison, Counts, performance
from fairgenml.metrics._decisions import Decisions
from fairgenml.metrics._names import FAIRNESS, PERFORMANCE

POSTERIOR_DRAWS = 4_000  # leaves 100 draws beyond each end of a 95% interval


def gap_rows(
    decisions: Decisions, values: dict[str, float], attribute: str | None, resamples: int, rng: np.random.Generator
) -> list[Json]:
    comparison = decisions.comparison(attribute)
    observed = decisions.counts().merged(comparison.membership)
    within = Comparison(
        np.eye(len(observed.tp)),
        observed.positives,
        observed.negatives,
        decisions.min_group_size,
        comparison.favours_positive,
    )
    rows = []
    for metric in FAIRNESS:
        value = seen = values[metric]
        if np.isnan(value):
            rows.append(_row(metric, value))
            continue
        if metric == "abroca":
            assert decisions.scores is not None
            group, published = decisions.groups.of_rows(attribute), decisions.min_group_size == 0
            seen, low, high, null = abroca_evidence(
                decisions.y, decisions.scores, group, comparison.counted("roc"), published, resamples, rng
            )
            high = min(high + max(value - seen, 0), 1.0)
        else:
            low, high = rate_gap_interval(metric, comparison, observed)
            null = within.disparity(metric, _shuffled(metric, observed, resamples, rng))
        null = null[~np.isnan(null)]
        as_far = null <= seen + 1e-12 if metric == "dp_ratio" else null >= seen - 1e-12
        evidence = {"chance": null.mean() if len(null) else np.nan, "p_value": (1 + as_far.sum()) / (1 + len(null))}
        rows.append(_row(metric, value, max(low, 0.0), high) | evidence)
    return rows


def performance_rows(decisions: Decisions, values: dict[str, float], rng: np.random.Generator) -> list[Json]:
    total, favours_positive = decisions.counts().total(), decisions.labels.favours_positive
    cells = np.array([total.tp, total.fp, total.positives - total.tp, total.negatives - total.fp])
    tp, fp, fn, tn = (rng.dirichlet(cells + 0.5, POSTERIOR_DRAWS) * cells.sum()).T  # Jeffreys' prior
    rows = []
    for metric in PERFORMANCE:
        ends: tuple[Array | float, Array | float]
        if np.isnan(values[metric]):
            ends = np.nan, np.nan
        elif metric == "auc":
            ends = auc_interval(values[metric], float(total.positives), float(total.negatives))
        elif metric in ("mcc", "f1", "balanced_accuracy"):
            ends = central(performance(metric, Counts(tp, fp, tp + fn, fp + tn)))
        else:
            ends = wilson(*total.toward(favours_positive or metric != "selection_rate").fraction(metric))
        rows.append(_row(metric, values[metric], float(ends[0]), float(ends[1])))
    return rows


def _row(metric: str, value: float, low: float = np.nan, high: float = np.nan) -> Json:
    ends = {"low": np.minimum(low, value), "high": np.maximum(high, value)}
    return {"metric": metric, "value": value, **ends, "chance": np.nan, "p_value": np.nan}


def rate_gap_interval(metric: str, comparison: Comparison, by_group: Counts) -> tuple[float, float]:
    if metric == "dp_ratio":
        hits, size = by_group.toward(comparison.favours_positive).fraction("selection_rate")
        counted = comparison.counted("selection_rate")
        return lowest_ratio_interval(hits[counted], size[counted])
    rates, ends = comparison.rates_behind(metric), []
    for rate in rates:
        hits, size = by_group.fraction(rate)
        ends.append(gap_interval(hits[comparison.counted(rate)], size[comparison.counted(rate)], len(rates)))
    low, high = np.max(ends, axis=0)
    return float(low), float(high)


def _shuffled(metric: str, by_group: Counts, resamples: int, rng: np.random.Generator) -> Counts:
    """The counts after shuffling who is in which group: among all rows for DP, among the selected for precision, and
    within each label for the rest. Drawing the counts directly is the same as shuffling rows, and far cheaper."""

    def deal(hits: Array, size: Array) -> Array:
        return rng.multivariate_hypergeometric(size.round().astype(int), round(hits.sum()), resamples).astype(float)

    if metric in ("dp", "dp_ratio"):
        selected = deal(*by_group.fraction("selection_rate"))
        tp, fp = selected, np.zeros_like(selected)  # only their sum matters
    elif metric == "predictive_parity":
        tp = deal(*by_group.fraction("precision"))
        fp = by_group.tp + by_group.fp - tp
    else:
        tp, fp = deal(*by_group.fraction("tpr")), deal(*by_group.fraction("fpr"))
    return Counts(tp, fp, by_group.positives, by_group.negatives)
