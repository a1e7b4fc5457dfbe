"""Whether probabilities mean what they say: the Brier score, and the observed rate at each level of probability."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._people import People
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics._counts import divide
from fairgenml.metrics._intervals import Z, ranged, wilson
from fairgenml.metrics._scores import rows_by_group

_MOST_BINS, _ROWS_A_BIN = 10, 50


def mean_probability(grouping: Grouping, output: Output) -> Array:
    """Each group's, and the ends of its interval. Undefined for scores that are no probabilities."""
    return _mean(grouping, _probabilities(grouping, output))


def brier(grouping: Grouping, output: Output) -> Array:
    """The same for the mean squared difference of probability and outcome."""
    if (scores := _probabilities(grouping, output)) is None or grouping.y is None:
        return _mean(grouping, None)
    errors = np.zeros(len(scores))
    errors[grouping.row] = (scores[grouping.row] - grouping.y) ** 2
    return _mean(grouping, errors)


def calibration_curves(people: People, model: Output, baseline: Output | None) -> list[Json]:
    """Of all rows, under the attribute None, and of each attribute's groups."""
    if people.y is None or _probabilities(people.everyone, model) is None:
        return []
    groupings = {None: people.everyone} | {each.title: each for each in people.groupings if each.title in people.levels}
    return [
        {"classifier": name, "attribute": title} | row
        for name, output in (("model", model), ("baseline", baseline))
        if output and _probabilities(people.everyone, output) is not None
        for title, grouping in groupings.items()
        for row in _bins(grouping, output)
    ]


def _bins(grouping: Grouping, output: Output) -> list[Json]:
    """Each group is cut at its own quantiles. One too small for a bin has none."""
    assert output.scores is not None
    scores, place = output.scores[grouping.row], grouping.group * _MOST_BINS
    for entries, rows in zip(rows_by_group(grouping.group, len(grouping.names)), grouping.rows, strict=True):
        if (count := int(min(rows // _ROWS_A_BIN, _MOST_BINS))) > 1:
            place[entries] += np.quantile(scores[entries], np.arange(1, count) / count).searchsorted(scores[entries])
    binned = replace(grouping, names=np.repeat(grouping.names, _MOST_BINS).tolist(), group=place)
    counts = binned.counts(output)
    table = {"group": binned.names, "rows": binned.rows, "mean_probability": binned.means(output.scores)[0]}
    table |= ranged("observed", divide(*counts.counts.fraction("base_rate")), *wilson(*counts.effective("base_rate")))
    shown = (binned.persons >= FEWEST_PEOPLE) & (grouping.rows.repeat(_MOST_BINS) >= _ROWS_A_BIN)
    return pd.DataFrame(table)[shown].to_dict("records")


def _probabilities(grouping: Grouping, output: Output) -> Array | None:
    scores = output.scores
    return None if scores is None or output.rescaled or (np.abs(scores[grouping.row] - 0.5) > 0.5).any() else scores


def _mean(grouping: Grouping, values: Array | None) -> Array:
    if values is None:
        return np.full((3, len(grouping.names)), np.nan)
    mean, error = grouping.means(values)
    return (mean + np.outer([0, -Z, Z], np.nan_to_num(error, nan=1.0))).clip(0, 1)
