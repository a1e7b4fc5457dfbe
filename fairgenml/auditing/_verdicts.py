"""Whether each bound holds on the audited rows, and how surely."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Json
from fairgenml.auditing._grouping import Output
from fairgenml.auditing._intervals import Z
from fairgenml.auditing._losses import baseline_and_error
from fairgenml.auditing._people import People
from fairgenml.auditing._probable import regression_rates
from fairgenml.auditing._thin_groups import with_thin_groups
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._names import FAIRNESS


def check_bound(
    bound: Bound,
    people: People,
    output: Output,
    baseline: Output | None,
    measured: Json,
    matched: Json | None,
    whole: People | None = None,
) -> Json:
    """A verdict is `sure` where the whole interval lies on one side of the bound. An undefined value breaks it.

    A ratio of probable groups is also not sure if its second estimate breaks the bound.
    Where `people` are a part of a `whole`, its groups that they lack count as left out.
    For a bound that follows from the baseline, the interval is that of the difference, and so is narrower.
    """

    def row_of(part: Json) -> Json:
        rows = part["summary"] + part["by_attribute"]
        return next(row for row in rows if (row.get("attribute"), row["metric"]) == (bound.attribute, bound.metric))

    grouping, is_gap = people.grouping(bound.attribute), bound.metric in FAIRNESS
    row, comparison = row_of(measured), grouping.comparison
    theirs = None
    if baseline and bound.from_baseline is not None:
        theirs, error = baseline_and_error(bound.metric, people.everyone, output, baseline)
        bound, row = (
            bound.against({bound.metric: theirs}),
            row | {"low": row["value"] - Z * error, "high": row["value"] + Z * error},
        )
    counted = [comparison.counted(rate) for rate in comparison.rates_behind(bound.metric)] if is_gap else []
    met = bound.holds(row["value"])
    sure = not np.isnan(row["value"]) and bound.holds(row["low"]) == bound.holds(row["high"])
    if (thin := with_thin_groups(bound, comparison, grouping.counts(output))) and met:
        met = bound.holds(thin.low)
        sure = not met or (sure and bound.holds(thin.high))
    second = np.nan
    if met and bound.metric == "dp_ratio" and people.is_probable(grouping):
        second = float(comparison.lowest_ratio(regression_rates(people, output)[counted[0]]))
    doubted = bound.excess(second) > 1e-9
    names, present = people.names(bound.attribute), np.flatnonzero((whole or people).grouping(bound.attribute).rows)
    return {
        "constraint": str(bound),
        "metric": bound.metric,
        "attribute": bound.attribute,
        "limit": bound.limit,
        "upper": bound.upper,
        "baseline": theirs,
        "period": None,
        **{end: row[end] for end in ("value", "low", "high")},
        "met": met,
        "sure": sure and not doubted,
        "by_regression": second if doubted else None,
        "with_left_out": thin and {"value": thin.value, "low": thin.low, "high": thin.high},
        "matched": row_of(matched)["value"] if matched and is_gap else None,
        "left_out": [names[place] for place in present if not all(each[place] for each in counted)],
    }
