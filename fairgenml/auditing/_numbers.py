"""Every number of an audit, as plain data."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, check_number, listing
from fairgenml._plain import library_versions, strict
from fairgenml._types import Json
from fairgenml.auditing._by_group import describe_groups
from fairgenml.auditing._by_period import describe_periods
from fairgenml.auditing._calibration import calibration_curves
from fairgenml.auditing._changes import group_changes, levelling_down, overall_changes
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._matched import at_same_rate, gap_changes
from fairgenml.auditing._people import People, regression_rates
from fairgenml.auditing._proxies import find_proxies
from fairgenml.auditing._summary import summarise
from fairgenml.auditing._verdicts import check_bound, not_checked, why_void
from fairgenml.data._attributes import PROBABLE, PROBABLE_CAVEAT
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import describe_left_out, divide
from fairgenml.metrics._definitions import FAIRNESS, FROM_SCORES
from fairgenml.metrics._fitness import Term
from fairgenml.metrics._intervals import LEVEL
from fairgenml.report._stored import FORMAT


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
    unchecked: Mapping[Bound, str] | None = None,
    baseline_in_use: bool = True,
) -> Json:
    """`unchecked` has the reason for each of the `bounds` that these rows cannot be held to."""
    check_number("n_resamples", resamples, 19, 100_000, whole=True)
    check_number("random_state", seed, 0, whole=True)
    labels, weights, reasons = people.labels, people.weights, dict(unchecked or {})
    if labels.favourable_is_open or (labels.doubted_by and labels.favourable is None):
        remarks.alarm(
            f"Rates and ratios are of the outcome {labels.names[1]!r}, which people may not want. Say which of "
            f"{listing(labels.classes)} they do, with favourable_label."
        )
    elif labels.favourable is None:
        remarks.notice(f"Rates and ratios are of the outcome {labels.names[1]!r}. Set favourable_label to choose.")
    if people.person is not None:
        remarks.notice(
            f"Intervals and tests allow for the rows' {len(np.unique(people.person)):,} persons or clusters."
        )
    if void := why_void(people, model):
        remarks.alarm(f"{void[0].upper()}{void[1:]}. No bound on a gap can pass.")
        reasons = {bound: void for bound in bounds if bound.metric in FAIRNESS} | reasons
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
        "persons": round(people.everyone.persons.item()) if people.counts_persons else None,
        "outcomes": people.y is not None,
        "cut": None,
        "effective_rows": None if people.sample_weight is None else weights.sum() ** 2 / (weights @ weights),
        "attributes": list(people.levels),
        "probable": None if people.probabilities is None else PROBABLE,
        "reference": people.references,
        "unknown": {each.title: round(len(people.everyone.row) - each.rows.sum()) for each in people.groupings},
        "unknown_share": {each.title: max(1 - each.weight.sum() / weights.sum(), 0) for each in people.groupings},
        **summarise(people, model, resamples, seed, own),
        **_groups(people, model, baseline, remarks),
        "calibration": calibration_curves(people, model, baseline),
        "periods": people.periods and describe_periods(people, people.periods, model),
        "baseline": baseline and _against_baseline(people, model, baseline, baseline_in_use, resamples, seed, own),
        "proxies": [] if frame is None else find_proxies(frame, people, used, np.random.default_rng(seed)),
        "notices": remarks,
        "alarms": remarks.alarms,
        "versions": library_versions(),
        "search": None,
        "importances": None,
        "effects": None,
        "reasons": None,
        "confirmation": None,
    }
    if baseline and (levelled := numbers["baseline"]["levelling_down"]):
        remarks.warn(" ".join(levelled.values()))
    matched = numbers["baseline"] and numbers["baseline"]["matched"]
    numbers["bounds"] = [
        not_checked(bound, reasons[bound])
        if bound in reasons
        else check_bound(bound, people, model, baseline, numbers, matched)
        for bound in bounds
    ]
    bounds = [bound for bound in bounds if bound not in reasons]
    if bounds and people.periods and len(people.periods.names) > 1:
        rows = np.flatnonzero(people.periods.of_row == len(people.periods.names) - 1)
        latest, period = (people.take(rows), model.take(rows)), {"period": people.periods.names[-1]}
        measured = summarise(*latest, resamples, seed)
        numbers["bounds"] += [
            check_bound(bound, *latest, baseline and baseline.take(rows), measured, None, whole=people) | period
            for bound in bounds
        ]
    return strict(numbers)


def _groups(people: People, model: Output, baseline: Output | None, remarks: Remarks) -> Json:
    spread = np.nan
    if model.scores is not None and np.ptp(model.scores[people.everyone.row]) > 0:
        spread = float(np.sqrt(np.cov(model.scores, aweights=people.weights, bias=True)))
    rows, curves = [], {}
    for grouping in people.groupings:
        table, curves[grouping.title] = describe_groups(grouping, model, baseline, spread)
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
    people: People, model: Output, baseline: Output, in_use: bool, resamples: int, seed: int, own: Sequence[Term]
) -> Json:
    """The baseline at its own cut-off and, under "matched", at the model's selection rate."""
    rng, same = np.random.default_rng(seed), at_same_rate(people, baseline, model)

    def changes(other: Output) -> tuple[list[pd.DataFrame], Json]:
        tables = [group_changes(grouping, model, other) for grouping in people.groupings]
        rows = [row for pair in zip(tables, people.groupings, strict=True) for row in _titled(*pair)]
        return tables, {"changes": rows} | overall_changes(people.everyone, model, other, rng)

    own_cut, matched = summarise(people, baseline, resamples, seed, own), None
    at_own, moved = changes(baseline)
    at_same = at_own
    if same is not None:
        uncut = {*FROM_SCORES, "brier"} - {term.subject for term in own}  # these follow no cut
        at_same, matched = changes(same)
        for part, rows in summarise(people, replace(same, scores=None), resamples, seed, own).items():
            matched[part] = [
                old if old["metric"] in uncut else new for old, new in zip(own_cut[part], rows, strict=True)
            ]
        matched["gap_changes"] = [
            {"attribute": each.title} | row for each in people.groupings for row in gap_changes(each, model, same, rng)
        ]
    levelled = {
        grouping.title: notice
        for grouping, first, second in zip(people.groupings, at_same, at_own, strict=True)
        if grouping.title in people.levels  # among many small intersections, one always seems to
        and (notice := levelling_down(grouping.title, first, second if in_use else None, people.labels))
    }
    return own_cut | moved | {"levelling_down": levelled, "matched": matched}


def _titled(table: pd.DataFrame, grouping: Grouping) -> list[Json]:
    return [{"attribute": grouping.title} | row for row in grouping.records(table)]


def _fingerprint(people: People, model: Output) -> str:
    digest = hashlib.sha256(repr(people.levels).encode())
    given = people.sample_weight, people.probabilities, people.periods and people.periods.of_row, people.person
    for part in (people.y, model.selected, people.cell, model.scores, *given):
        if part is not None:
            digest.update(np.asarray(part, "<f8").tobytes())
    return digest.hexdigest()
