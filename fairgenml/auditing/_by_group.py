"""Each group's rates and ROC curve."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._types import Json
from fairgenml.auditing._calibration import brier, mean_probability
from fairgenml.auditing._grouping import Grouping, Output, too_few
from fairgenml.auditing._impact import impact_evidence, impact_ratios
from fairgenml.metrics._counts import divide
from fairgenml.metrics._intervals import WeightedCounts, auc_interval, ranged, wilson
from fairgenml.metrics._scores import Curve, widest_pair

_CURVE_GRID = np.linspace(0, 1, 101) ** 1.5  # finer where a curve is steep


def describe_groups(
    grouping: Grouping, output: Output, baseline: Output | None, spread: float
) -> tuple[pd.DataFrame, Json | None]:
    """A row for each group, and their ROC curves. `spread` is the standard deviation of all scores."""
    comparison, counts, curves = grouping.comparison, grouping.counts(output), grouping.curves(output)
    columns = group_rates(grouping, counts)
    if grouping.y is not None:
        aucs = np.full((3, len(grouping.names)), np.nan)
        negatives, positives = grouping.roc_sizes(output)
        for place, curve in curves.items():
            aucs[:, place] = curve.auc, *auc_interval(curve.auc, positives[place], negatives[place])
        columns |= ranged("auc", *aucs) | ranged("brier", *brier(grouping, output))
        columns |= {"baseline_brier": brier(grouping, baseline)[0]} if baseline else {}
    columns |= ranged("mean_probability", *mean_probability(grouping, output))
    columns |= impact_ratios(grouping, counts)
    included = {"in_dp": "selection_rate", "in_tpr_gap": "tpr", "in_fpr_gap": "fpr", "in_abroca": "roc"}
    for column, rate in list(included.items())[: 1 if grouping.y is None else None]:
        columns[column] = comparison.counted(rate)
    columns |= impact_evidence(grouping, counts, output.scores, spread)
    drawn = comparison.counted("roc") & ~too_few(columns)
    counted = {grouping.names[place]: curve for place, curve in curves.items() if drawn[place]}
    return pd.DataFrame(columns), _describe_curves(counted, grouping.min_group_size == 0)


def group_sizes(grouping: Grouping) -> Json:
    """The first columns of a table of the groups: whole numbers, unless they are sums of probabilities."""
    sizes = {"rows": grouping.rows} | ({"persons": grouping.persons} if grouping.counts_persons else {})
    return {"group": grouping.names} | {name: n if (n % 1).any() else n.astype(int) for name, n in sizes.items()}


def group_rates(grouping: Grouping, counts: WeightedCounts) -> Json:
    """Columns of each group's size, and of its rates with their intervals."""
    favoured, columns = counts.toward(grouping.favours_positive), group_sizes(grouping)
    if not grouping.whole:
        columns["people"] = grouping.people(counts.counts.rows)
    if not grouping.whole or grouping.person is not None:
        columns["effective_rows"] = favoured.effective("selection_rate")[1]
    if grouping.y is not None:
        columns["positives"] = grouping.people(counts.counts.positives)
    columns["favoured"] = grouping.people(favoured.counts.tp + favoured.counts.fp)
    for rate in (
        ["selection_rate"] if grouping.y is None else ["base_rate", "selection_rate", "tpr", "fpr", "precision"]
    ):
        own = favoured if rate == "selection_rate" else counts
        columns |= ranged(rate, divide(*own.counts.fraction(rate)), *wilson(*own.effective(rate)))
    return columns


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
