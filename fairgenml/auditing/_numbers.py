"""Every number of an audit, as plain data."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number
from fairgenml._plain import library_versions, strict
from fairgenml._types import Json
from fairgenml.auditing._by_group import describe_groups
from fairgenml.auditing._by_period import describe_periods
from fairgenml.auditing._changes import group_changes, levelling_down, performance_changes
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._intervals import LEVEL
from fairgenml.auditing._matched import at_same_rate, gap_changes
from fairgenml.auditing._people import People
from fairgenml.auditing._probable import regression_rates
from fairgenml.auditing._proxies import find_proxies
from fairgenml.auditing._summary import summarise
from fairgenml.auditing._verdicts import check_bound
from fairgenml.data._attributes import PROBABLE, PROBABLE_CAVEAT
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._costs import require_costs
from fairgenml.metrics._counts import divide
from fairgenml.metrics._decisions import describe_left_out
from fairgenml.metrics._fitness import Term
from fairgenml.metrics._names import FROM_SCORES, WITHOUT_OUTCOMES

FORMAT = 1


def compute(
    people: People,
    model: Output,
    baseline: Output | None,
    remarks: Remarks,
    *,
    frame: pd.DataFrame | None,
    used: list[str] | None,
    bounds: list[Bound],
    resamples: int,
    seed: int,
    rows_note: str | None,
    own: Sequence[Term] = (),
) -> Json:
    check_number("n_resamples", resamples, 19, 100_000, whole=True)
    check_number("random_state", seed, 0, whole=True)
    _check_bounds(bounds, people, baseline)
    labels, weights = people.labels, people.weights
    labels.warn_if_favourable_assumed(["impact ratios and selection rates"], remarks)
    if people.probabilities is not None:
        remarks.alarm(PROBABLE_CAVEAT)

    numbers: Json = {
        "format": FORMAT,
        "rows": len(people.everyone.row),
        "rows_note": rows_note,
        "fingerprint": _fingerprint(people, model),
        "labels": {
            "negative": labels.names[0],
            "positive": labels.names[1],
            "favourable": labels.names[labels.favours_positive],
            "favourable_assumed": labels.favourable is None,
        },
        "settings": {
            "min_group_size": people.min_group_size,
            "min_share": people.min_share,
            "unknown": people.unknown,
            "n_resamples": resamples,
            "random_state": seed,
            "level": LEVEL,
        },
        "outcomes": people.y is not None,
        "cut": None,
        "effective_rows": None if people.sample_weight is None else weights.sum() ** 2 / (weights @ weights),
        "attributes": list(people.levels),
        "probable": None if people.probabilities is None else PROBABLE,
        "reference": people.references,
        "unknown": {each.title: round(len(people.everyone.row) - each.rows.sum()) for each in people.groupings},
        "unknown_share": {each.title: max(1 - each.weight.sum() / weights.sum(), 0) for each in people.groupings},
        "maybe_unknown": people.maybe_unknown,
        **summarise(people, model, resamples, seed, own),
        **_groups(people, model, remarks),
        "periods": people.periods and describe_periods(people, people.periods, model),
        "baseline": baseline and _against_baseline(people, model, baseline, remarks, resamples, seed, own),
        "proxies": [] if frame is None else find_proxies(frame, people, used, np.random.default_rng(seed)),
        "notices": list(remarks),
        "alarms": remarks.alarms,
        "versions": library_versions(),
        "search": None,
        "importances": None,
        "confirmation": None,
    }
    matched = numbers["baseline"] and numbers["baseline"]["matched"]
    numbers["bounds"] = [check_bound(bound, people, model, baseline, numbers, matched) for bound in bounds]
    if bounds and people.periods and len(people.periods.names) > 1:
        rows = np.flatnonzero(people.periods.of_row == len(people.periods.names) - 1)
        latest, period = (people.take(rows), model.take(rows)), {"period": people.periods.names[-1]}
        measured = summarise(*latest, resamples, seed)
        numbers["bounds"] += [
            check_bound(bound, *latest, baseline and baseline.take(rows), measured, None, whole=people) | period
            for bound in bounds
        ]
    return strict(numbers)


def _check_bounds(bounds: list[Bound], people: People, baseline: Output | None) -> None:
    require_costs(people.costs, [bound.metric for bound in bounds])
    for bound in bounds:
        if baseline is None and bound.from_baseline is not None:
            raise InputError(f"The bound {bound} needs the baseline's decisions. Pass baseline_pred.")
        if people.y is None and bound.metric not in WITHOUT_OUTCOMES:
            raise InputError(
                f"The bound {bound} needs each row's true outcome. Pass y_true, or bound only "
                f"{', '.join(WITHOUT_OUTCOMES)}."
            )


def _groups(people: People, model: Output, remarks: Remarks) -> Json:
    spread = np.nan
    if model.scores is not None and np.ptp(model.scores[people.everyone.row]) > 0:
        spread = float(np.sqrt(np.cov(model.scores, aweights=people.weights, bias=True)))
    rows, curves = [], {}
    for grouping in people.groupings:
        table, curves[grouping.title] = describe_groups(grouping, model, spread)
        if people.is_probable(grouping):
            rates = regression_rates(people, model)
            ratios = divide(rates, rates[table["reference"].argmax()])
            table["regression_ratio"] = np.where(table["impact_ratio"].isna(), np.nan, ratios)
        rows += _titled(table, grouping)
        names = grouping.names if grouping.title in people.levels else None  # intersections' names would fill a screen
        if left_out := describe_left_out(
            grouping.comparison, names, len(people.everyone.row), outcomes=people.y is not None
        ):
            remarks.notice(f"By {grouping.title}: {left_out}")
    return {"by_group": rows, "roc": curves}


def _against_baseline(
    people: People, model: Output, baseline: Output, remarks: Remarks, resamples: int, seed: int, own: Sequence[Term]
) -> Json:
    changes, levelled = [], {}
    for grouping in people.groupings:
        table = group_changes(grouping, model, baseline)
        changes += _titled(table, grouping)
        if notice := levelling_down(table, grouping.title, people.labels):
            levelled[grouping.title] = notice
            remarks.warn(notice)
    own_cut = summarise(people, baseline, resamples, seed, own)
    return own_cut | {
        "changes": changes,
        "cost": performance_changes(people.everyone, model, baseline, np.random.default_rng(seed)),
        "levelling_down": levelled,
        "matched": _matched(people, model, baseline, own_cut, resamples, seed, own),
    }


def _matched(
    people: People, model: Output, baseline: Output, own_cut: Json, resamples: int, seed: int, own: Sequence[Term]
) -> Json | None:
    """The baseline at the model's selection rate. `own_cut` has its metrics, of which some follow no cut."""
    rng = np.random.default_rng(seed)
    if (same := at_same_rate(people, baseline, model)) is None:
        return None
    uncut = set(FROM_SCORES) - {term.subject for term in own}
    numbers: Json = {
        part: [old if old["metric"] in uncut else new for old, new in zip(own_cut[part], rows, strict=True)]
        for part, rows in summarise(people, replace(same, scores=None), resamples, seed, own).items()
    } | {"changes": [], "gap_changes": []}
    for grouping in people.groupings:
        numbers["changes"] += _titled(group_changes(grouping, model, same), grouping)
        numbers["gap_changes"] += [
            {"attribute": grouping.title} | row for row in gap_changes(grouping, model, same, rng)
        ]
    return numbers


def _titled(table: pd.DataFrame, grouping: Grouping) -> list[Json]:
    return [{"attribute": grouping.title} | row for row in grouping.records(table)]


def _fingerprint(people: People, model: Output) -> str:
    digest = hashlib.sha256(repr(people.levels).encode())
    given = people.sample_weight, people.probabilities, people.periods and people.periods.of_row
    for part in (people.y, model.selected, people.cell, model.scores, *given):
        if part is not None:
            digest.update(np.asarray(part, "<f8").tobytes())
    return digest.hexdigest()
