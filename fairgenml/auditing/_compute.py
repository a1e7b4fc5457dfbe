"""Every number of an audit, as plain data. Both kinds of audit end here, and `report/` reads nothing else."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, check_number, listing
from fairgenml._plain import library_versions, strict
from fairgenml._types import Json
from fairgenml.auditing._baseline import describe_baseline
from fairgenml.auditing._by_group import describe_calibration, describe_groups, describe_periods
from fairgenml.auditing._grouping import Output
from fairgenml.auditing._people import People
from fairgenml.auditing._proxies import find_proxies
from fairgenml.auditing._summary import Options, summarise
from fairgenml.auditing._verdicts import check_bounds, why_meaningless
from fairgenml.data._groups import PROBABLE, PROBABLE_CAVEAT
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import describe_left_out
from fairgenml.metrics._definitions import FAIRNESS
from fairgenml.metrics._intervals import LEVEL
from fairgenml.report._stored import FORMAT

_OF_A_MODEL = ("search", "importances", "effects", "reasons", "confirmation")  # a model's audit fills these in


def compute(
    people: People,
    model: Output,
    baseline: Output | None,
    options: Options,
    remarks: Remarks,
    *,
    bounds: list[Bound],
    rows_note: str | None,
    X: pd.DataFrame | None,
    used_columns: list[str] | None = None,
    unchecked: Mapping[Bound, str] | None = None,
    baseline_in_use: bool = True,
) -> Json:
    """`X` is searched for proxies. `unchecked` has the reason for each bound that these rows cannot be held to."""
    check_number("n_resamples", options.resamples, 19, 100_000, whole=True)
    check_number("random_state", options.seed, 0, whole=True)
    unchecked = dict(unchecked or {})
    if meaningless := why_meaningless(people, model):
        unchecked = {bound: meaningless for bound in bounds if bound.metric in FAIRNESS} | unchecked
    _remark_on(people, meaningless, remarks)
    numbers = {
        "format": FORMAT,
        **_describe_people(people, model, options, rows_note),
        **summarise(people, model, options),
        **describe_groups(people, model, baseline),
        "calibration": describe_calibration(people, model, baseline),
        "periods": people.periods and describe_periods(people, people.periods, model),
        "baseline": baseline and describe_baseline(people, model, baseline, options, baseline_in_use),
        "proxies": [] if X is None else find_proxies(X, people, used_columns, options.seed),
        "notices": remarks,
        "alarms": remarks.alarms,
        "versions": library_versions(),
        **dict.fromkeys(_OF_A_MODEL),
    }
    if baseline and (levelled := numbers["baseline"]["levelling_down"]):
        remarks.warn(" ".join(levelled.values()))
    numbers["bounds"] = check_bounds(bounds, unchecked, people, model, baseline, numbers, options)
    return strict(numbers)


def _remark_on(people: People, meaningless: str | None, remarks: Remarks) -> None:
    """What a reader must know before any figure."""
    labels = people.labels
    if labels.favourable_is_open or (labels.doubted_by and labels.favourable is None):
        remarks.alarm(
            f"Rates and ratios are of the outcome {labels.names[1]!r}, which people may not want. Say which of "
            f"{listing(labels.classes)} they do, with favourable_label."
        )
    elif labels.favourable is None:
        remarks.notice(f"Rates and ratios are of the outcome {labels.names[1]!r}. Set favourable_label to choose.")
    if people.person is not None:
        persons = len(np.unique(people.person))
        remarks.notice(f"Intervals and tests allow for the rows' {persons:,} persons or clusters.")
    if meaningless:
        remarks.alarm(f"{meaningless[0].upper()}{meaningless[1:]}. No bound on a gap can pass.")
    if people.probabilities is not None:
        remarks.alarm(PROBABLE_CAVEAT)
    rows = len(people.everyone.row)
    for grouping in people.groupings:
        names = grouping.names if grouping.title in people.levels else None  # intersections' names would fill a screen
        if left_out := describe_left_out(grouping.comparison, names, rows, outcomes=people.has_outcomes):
            remarks.notice(f"By {grouping.title}: {left_out}")


def _describe_people(people: People, model: Output, options: Options, rows_note: str | None) -> Json:
    """Which rows were audited, and under which settings."""
    labels, weights, rows = people.labels, people.weights, len(people.everyone.row)
    return {
        "rows": rows,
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
            "n_resamples": options.resamples,
            "random_state": options.seed,
            "level": LEVEL,
        },
        "persons": round(people.everyone.persons.item()) if people.counts_persons else None,
        "outcomes": people.has_outcomes,
        "cut": None,  # `audit` fills it in, if it made the decisions from scores
        "effective_rows": weights.sum() ** 2 / (weights @ weights) if people.weighted else None,
        "attributes": list(people.levels),
        "probable": None if people.probabilities is None else PROBABLE,
        "reference": people.references,
        "unknown": {each.title: round(rows - each.rows.sum()) for each in people.groupings},
        "unknown_share": {each.title: max(1 - each.weight.sum() / weights.sum(), 0) for each in people.groupings},
    }


def _fingerprint(people: People, model: Output) -> str:
    """Of what the user gave, and not of what was filled in."""
    digest = hashlib.sha256(repr(people.levels).encode())
    for part in (
        people.y if people.has_outcomes else None,
        model.selected,
        people.cell,
        model.scores,
        people.sample_weight if people.weighted else None,
        people.probabilities,
        people.periods and people.periods.of_row,
        people.person,
    ):
        if part is not None:
            digest.update(np.asarray(part, "<f8").tobytes())
    return digest.hexdigest()
