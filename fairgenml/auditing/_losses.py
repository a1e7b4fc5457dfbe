"""A measure of performance against the baseline's on the same rows, for the bounds that follow from it."""

from __future__ import annotations

import numpy as np

from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.metrics import _influence
from fairgenml.metrics._definitions import FROM_SCORES


def baseline_and_error(metric: str, everyone: Grouping, model: Output, baseline: Output) -> tuple[float, float]:
    """The baseline's value, and the standard error of the model's difference from it."""
    y, weights, comparison = (
        np.zeros(len(everyone.row), bool) if everyone.y is None else everyone.y,
        everyone.weight,
        everyone.comparison,
    )
    both = [each.take(everyone.row) for each in (model, baseline)]
    if metric not in FROM_SCORES:
        value = comparison.performance(metric, everyone.counts(baseline).counts).item()
        now, before = (_influence.of_decisions(metric, y, each.selected, weights, comparison) for each in both)
    elif curve := everyone.curves(baseline).get(0):
        value = getattr(curve, metric)
        now, before = (_influence.of_scores(metric, y, np.asarray(each.scores), weights) for each in both)
    else:
        return np.nan, np.nan
    return value, float(np.sqrt(everyone.squares(now - before).item()))
