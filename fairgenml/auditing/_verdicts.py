"""Whether each bound holds on the audited rows, and how surely.

A bound is `met` if the value keeps it; an undefined value does not. The verdict is `sure` where the whole interval lies
on one side of the bound. What cannot be checked does not pass.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fairgenml._types import Json
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._people import People
from fairgenml.auditing._summary import Options, summarise
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics import _influence
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._definitions import FAIRNESS, FROM_SCORES
from fairgenml.metrics._intervals import WithLeftOut, Z, with_small_groups, with_thin_groups
from fairgenml.metrics._scores import scores_fall


def why_meaningless(people: People, output: Output) -> str | None:
    """Why no gap of these decisions, however small, speaks for them."""
    selected, y = output.selected[people.everyone.row], people.everyone.y
    if selected.all() or not selected.any():
        return f"every decision is {people.labels.names[int(selected[0])]!r}, so the groups cannot differ"
    if people.has_outcomes and scores_fall(selected.astype(float), None, y):
        return "the decisions are clearly worse than guessing, as if their labels were swapped"
    return None


def check_bounds(
    bounds: list[Bound],
    unchecked: Mapping[Bound, str],
    people: People,
    model: Output,
    baseline: Output | None,
    numbers: Json,
    options: Options,
) -> list[Json]:
    """On all rows, and then on the latest period's. `unchecked` says why some of the bounds cannot be checked."""
    matched, checks = numbers["baseline"] and numbers["baseline"]["matched"], []
    for bound in bounds:
        if bound in unchecked:
            checks.append(_not_met(bound) | {"unchecked": unchecked[bound]})
            continue
        check = _check(bound, people, model, baseline, numbers) | {"left_out": _left_out(bound, people, people)}
        if matched and bound.metric in FAIRNESS:
            check["matched"] = _row_of(bound, matched)["value"]
        checks.append(check)
    bounds = [bound for bound in bounds if bound not in unchecked]
    if bounds and people.periods and len(periods := people.periods.names) > 1:
        rows = np.flatnonzero(people.periods.of_row == len(periods) - 1)
        latest, model, baseline = people.take(rows), model.take(rows), baseline and baseline.take(rows)
        measured = summarise(latest, model, options._replace(own_metrics=()))
        for bound in bounds:
            check = _check(bound, latest, model, baseline, measured)
            checks.append(check | {"period": periods[-1], "left_out": _left_out(bound, latest, people)})
    return checks


def _check(bound: Bound, people: People, model: Output, baseline: Output | None, measured: Json) -> Json:
    """`measured` has the model's metrics on these people."""
    grouping, row = people.grouping(bound.attribute), _row_of(bound, measured)
    value, low, high, of_baseline = row["value"], row["low"], row["high"], None
    if baseline and bound.from_baseline is not None:  # the interval is that of the difference, and so is narrower
        of_baseline, error = _baseline_and_error(bound.metric, people.everyone, model, baseline)
        bound, low, high = bound.against({bound.metric: of_baseline}), value - Z * error, value + Z * error
    met = bound.holds(value)
    sure = not np.isnan(value) and bound.holds(low) == bound.holds(high)
    met, sure, wider = _with_left_out_groups(bound, grouping, model, met, sure)
    by_regression = None
    if met and bound.metric == "dp_ratio" and people.is_probable(grouping):
        rates = people.regression_rates(model)[grouping.comparison.counted("selection_rate")]
        if bound.excess(second := float(grouping.comparison.lowest_ratio(rates))) > 1e-9:
            by_regression, sure = second, False
    return _not_met(bound) | {
        "baseline": of_baseline,
        "value": value,
        "low": low,
        "high": high,
        "met": met,
        "sure": sure,
        "by_regression": by_regression,
        "with_left_out": wider and {"value": wider.value, "low": wider.low, "high": wider.high},
    }


def _with_left_out_groups(
    bound: Bound, grouping: Grouping, model: Output, met: bool, sure: bool
) -> tuple[bool, bool, WithLeftOut | None]:
    """Groups that a gap leaves out break its bound if they do so beyond doubt, and make it unsure if they seem to."""
    comparison, counts = grouping.comparison, grouping.counts(model)
    wider = with_thin_groups(bound, comparison, counts)
    if met and wider:
        met = bound.holds(wider.low)
        sure = not met or (sure and bound.holds(wider.high))
    small = ~comparison.counted("selection_rate") & ~grouping.rare & (grouping.persons >= FEWEST_PEOPLE)
    if (
        met
        and (with_small := with_small_groups(bound, comparison, counts, small))
        and not bound.holds(with_small.value)
    ):
        met = bound.holds(with_small.low if bound.upper else with_small.high)
        return met, not met, with_small
    return met, sure, wider


def _left_out(bound: Bound, people: People, whole: People) -> list[str]:
    """The groups that a gap does not count in full. Where `people` are a part of the `whole`, they may lack some."""
    comparison, names = people.grouping(bound.attribute).comparison, people.names(bound.attribute)
    rates = comparison.rates_behind(bound.metric) if bound.metric in FAIRNESS else []
    counted = [comparison.counted(rate) for rate in rates]
    present = np.flatnonzero(whole.grouping(bound.attribute).rows)
    return [names[place] for place in present if not all(each[place] for each in counted)]


def _baseline_and_error(metric: str, everyone: Grouping, model: Output, baseline: Output) -> tuple[float, float]:
    """The baseline's performance, and the standard error of the model's difference from it."""
    y, weights, comparison = everyone.y, everyone.weight, everyone.comparison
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


def _row_of(bound: Bound, measured: Json) -> Json:
    rows = measured["summary"] + measured["by_attribute"]
    return next(row for row in rows if (row.get("attribute"), row["metric"]) == (bound.attribute, bound.metric))


def _not_met(bound: Bound) -> Json:
    """A verdict with all its fields, and nothing measured."""
    asked = {name: getattr(bound, name) for name in ("metric", "attribute", "limit", "upper")}
    undefined = "baseline", "period", "value", "low", "high", "by_regression", "with_left_out", "matched", "unchecked"
    return {"constraint": str(bound), **asked, **dict.fromkeys(undefined), "met": False, "sure": False, "left_out": []}
