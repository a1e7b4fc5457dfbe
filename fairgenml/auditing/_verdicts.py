"""Whether each bound holds on the audited rows, and how surely."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Json
from fairgenml.auditing._grouping import Output
from fairgenml.auditing._losses import baseline_and_error
from fairgenml.auditing._people import People, regression_rates
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._definitions import FAIRNESS
from fairgenml.metrics._intervals import Z, with_small_groups, with_thin_groups
from fairgenml.metrics._scores import scores_fall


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

    Groups that a gap leaves out break its bound if they do so beyond doubt, and make it unsure if they seem to.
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
    counts = grouping.counts(output)
    if (wider := with_thin_groups(bound, comparison, counts)) and met:
        met = bound.holds(wider.low)
        sure = not met or (sure and bound.holds(wider.high))
    left_out = ~comparison.counted("selection_rate") & ~grouping.rare & (grouping.persons >= FEWEST_PEOPLE)
    if met and (small := with_small_groups(bound, comparison, counts, left_out)) and not bound.holds(small.value):
        met = bound.holds(small.low if bound.upper else small.high)
        sure, wider = not met, small
    second = np.nan
    if met and bound.metric == "dp_ratio" and people.is_probable(grouping):
        second = float(comparison.lowest_ratio(regression_rates(people, output)[counted[0]]))
    doubted = bound.excess(second) > 1e-9
    names, present = people.names(bound.attribute), np.flatnonzero((whole or people).grouping(bound.attribute).rows)
    return _unmet(bound) | {
        "baseline": theirs,
        **{end: row[end] for end in ("value", "low", "high")},
        "met": met,
        "sure": sure and not doubted,
        "by_regression": second if doubted else None,
        "with_left_out": wider and {"value": wider.value, "low": wider.low, "high": wider.high},
        "matched": row_of(matched)["value"] if matched and is_gap else None,
        "left_out": [names[place] for place in present if not all(each[place] for each in counted)],
    }


def not_checked(bound: Bound, reason: str) -> Json:
    """What cannot be checked does not pass."""
    return _unmet(bound) | {"unchecked": reason}


def why_void(people: People, output: Output) -> str | None:
    """Why no gap of these decisions, however small, speaks for them."""
    selected, y = output.selected[people.everyone.row], people.everyone.y
    if selected.all() or not selected.any():
        return f"every decision is {people.labels.names[int(selected[0])]!r}, so the groups cannot differ"
    if y is not None and scores_fall(selected.astype(float), None, y):
        return "the decisions are clearly worse than guessing, as if their labels were swapped"
    return None


def _unmet(bound: Bound) -> Json:
    asked = {name: getattr(bound, name) for name in ("metric", "attribute", "limit", "upper")}
    undefined = "baseline", "period", "value", "low", "high", "by_regression", "with_left_out", "matched", "unchecked"
    return {"constraint": str(bound), **asked, **dict.fromkeys(undefined), "met": False, "sure": False, "left_out": []}
