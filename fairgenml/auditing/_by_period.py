"""Rates, ratios and gaps in each period, and the drift of the scores from the first."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.auditing._by_group import group_rates
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._impact import impact_ratios
from fairgenml.auditing._people import People
from fairgenml.auditing._summary import measurable, rate_gap
from fairgenml.data._periods import Periods
from fairgenml.metrics._counts import divide
from fairgenml.metrics._scores import quantiles

_TENTHS = np.arange(1, 10) / 10
_MANY_SHARE = 0.05  # half a bin
_LEAST_SHARE = 1e-4  # stands in for an empty bin, whose logarithm would make the index infinite


def describe_periods(people: People, periods: Periods, output: Output) -> Json:
    """Each period is measured as an audit of its rows alone would measure it."""
    found: Json = {"names": periods.names, "overall": [], "gaps": [], "by_group": []}
    edges = None
    first: dict[int, tuple[Array, Array]] = {}
    for place, name in enumerate(periods.names):
        rows = np.flatnonzero(periods.of_row == place)
        part, own = people.take(rows), output.take(rows)
        if own.scores is not None and edges is None:
            edges = _edges(own.scores, part.weights)
        for number, grouping in enumerate([part.everyone, *part.groupings]):
            counts, where = grouping.counts(own), {"period": name, "attribute": grouping.title}
            columns = group_rates(grouping, counts)
            if own.scores is not None and edges is not None:
                spread = _histograms(grouping, own.scores, edges)
                columns |= _drift(first.setdefault(number, spread), spread, compared=place > 0)
            if grouping is part.everyone:
                found["overall"] += [
                    {"period": name} | pd.DataFrame(columns).drop(columns="group").to_dict("records")[0]
                ]
                continue
            columns |= impact_ratios(grouping, counts) | {"in_dp": grouping.comparison.counted("selection_rate")}
            found["by_group"] += [where | row for row in grouping.records(pd.DataFrame(columns))]
            for metric in measurable(("dp", "dp_ratio", "eo"), grouping):
                row = rate_gap(metric, grouping.comparison, counts)
                found["gaps"].append(where | {each: row[each] for each in ("metric", "value", "low", "high")})
    return found


def _edges(scores: Array, weights: Array) -> Array:
    """The tenths. A score that many share, such as a grade, gets a bin of its own, or a fall from it would not show."""
    tenths = np.unique(quantiles(scores, weights, _TENTHS))
    shared = [edge for edge in tenths if np.average(scores == edge, weights=weights) > _MANY_SHARE + 1e-9]
    return np.union1d(tenths, np.nextafter(shared, -np.inf))


def _histograms(grouping: Grouping, scores: Array, edges: Array) -> tuple[Array, Array]:
    """Each group's share in each bin, and its effective size. A bin ends with its edge."""
    width, total = len(edges) + 1, grouping.sums()
    place = grouping.group * width + np.searchsorted(edges, scores[grouping.row])
    weight = np.bincount(place, grouping.weight, len(total) * width).reshape(-1, width)
    return divide(weight, total[:, None]), np.where(total > 0, grouping.ranked_size(scores), np.nan)


def _drift(first: tuple[Array, Array], now: tuple[Array, Array], compared: bool) -> Json:
    """The population stability index (PSI), and its mean where nothing has drifted (Yurdakul, 2018)."""
    before, after = (np.maximum(shares, _LEAST_SHARE) for shares, _ in (first, now))
    filled = ((first[0] > 0) | (now[0] > 0)).sum(axis=1)
    return {
        "psi": ((after - before) * np.log(after / before)).sum(axis=1),
        "psi_chance": compared * (filled - 1) * (1 / first[1] + 1 / now[1]),
    }
