"""Each group's rates, impact ratio and ROC curve."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.auditing._intervals import Z, auc_interval, ratio_intervals, wilson
from fairgenml.metrics._counts import divide
from fairgenml.metrics._decisions import Decisions
from fairgenml.metrics._roc import Curve, group_curves, widest_pair

_CURVE_GRID = np.linspace(0, 1, 101) ** 1.5  # finer where a curve is steep


def describe_groups(decisions: Decisions, attribute: str | None) -> tuple[pd.DataFrame, Json | None]:
    """A row for each group, and their ROC curves where there are scores."""
    comparison, names = decisions.comparison(attribute), decisions.groups.partition(attribute).names
    counts = decisions.counts().merged(comparison.membership)
    favoured = counts.toward(comparison.favours_positive)
    table = pd.DataFrame({"group": names, "rows": counts.rows, "positives": counts.positives})
    table["favoured"] = favoured.tp + favoured.fp
    table = table.astype(dict.fromkeys(["rows", "positives", "favoured"], int))
    for rate in ("base_rate", "selection_rate", "tpr", "fpr", "precision"):
        hits, size = (favoured if rate == "selection_rate" else counts).fraction(rate)
        _add(table, rate, divide(hits, size), *wilson(hits, size))

    group, curves = decisions.groups.of_rows(attribute), {}
    if decisions.scores is not None:
        curves = group_curves(decisions.y, decisions.scores, group, np.ones(len(names), bool))
    aucs = np.full((3, len(names)), np.nan)
    for position, curve in curves.items():
        aucs[:, position] = curve.auc, *auc_interval(curve.auc, counts.positives[position], counts.negatives[position])
    _add(table, "auc", *aucs)
    _add(table, "mean_probability", *_mean_probability(decisions.scores, group, len(names)))
    _add_impact_ratios(table, comparison.counted("selection_rate"))
    for column, rate in (
        ("in_dp", "selection_rate"),
        ("in_tpr_gap", "tpr"),
        ("in_fpr_gap", "fpr"),
        ("in_abroca", "roc"),
    ):
        table[column] = comparison.counted(rate)
    counted = {names[position]: curve for position, curve in curves.items() if comparison.counted("roc")[position]}
    return table, _describe_curves(counted, decisions.min_group_size == 0)


def _add(table: pd.DataFrame, name: str, value: Array, low: Array, high: Array) -> None:
    table[name], table[f"{name}_low"], table[f"{name}_high"] = value, low, high


def _mean_probability(scores: Array | None, group: Array, count: int) -> Array:
    """Undefined for scores that are no probabilities."""
    if scores is None or scores.min() < 0 or scores.max() > 1:
        return np.full((3, count), np.nan)
    described = pd.Series(scores).groupby(group).agg(["mean", "sem"]).reindex(range(count))
    return (described["mean"].to_numpy() + np.outer([0, -Z, Z], described["sem"].fillna(1))).clip(0, 1)


def _add_impact_ratios(table: pd.DataFrame, counted: Array) -> None:
    """Against the most favoured of the groups that count, so that a handful of people cannot set the standard."""
    hits, size, rate = (table[column].to_numpy() for column in ("favoured", "rows", "selection_rate"))
    reference = int(np.where(counted | ~counted.any(), rate, -1).argmax())
    low, high = (ends[:, reference] for ends in ratio_intervals(hits, size))
    low[reference] = high[reference] = 1.0
    undefined = np.nan if hits[reference] == 0 else 0.0
    _add(table, "impact_ratio", divide(rate, rate[reference]), low + undefined, high + undefined)
    table["most_favoured"] = np.arange(len(table)) == reference
    # In whole numbers, so that exactly four-fifths is never flagged by rounding.
    table["below_four_fifths"] = 5 * hits * size[reference] < 4 * hits[reference] * size


def _describe_curves(curves: dict[str, Curve], published: bool) -> Json | None:
    if len(curves) < 2:
        return None
    area, *pair = widest_pair(list(curves.values()), published)
    return {
        "fpr": _CURVE_GRID.round(5).tolist(),
        "tpr": {name: np.interp(_CURVE_GRID, curve.fpr, curve.tpr).round(4).tolist() for name, curve in curves.items()},
        "widest_pair": [list(curves)[position] for position in pair],
        "area": area,
    }
