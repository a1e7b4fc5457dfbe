"""Every number of an audit, as plain data."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, check_number
from fairgenml._plain import library_versions, strict
from fairgenml._types import Json
from fairgenml.auditing._by_group import describe_groups
from fairgenml.auditing._changes import group_changes, levelling_down, performance_changes
from fairgenml.auditing._intervals import LEVEL
from fairgenml.auditing._matched import at_same_rate, gap_changes
from fairgenml.auditing._proxies import find_proxies
from fairgenml.auditing._summary import gap_rows, performance_rows
from fairgenml.auditing._thin_groups import with_thin_groups
from fairgenml.metrics._bounds import Bound, parse_constraints
from fairgenml.metrics._decisions import Decisions, describe_left_out
from fairgenml.metrics._names import FAIRNESS, FROM_SCORES

FORMAT = 1


def compute(
    decisions: Decisions,
    baseline: Decisions | None,
    remarks: Remarks,
    *,
    frame: pd.DataFrame | None,
    used: list[str] | None,
    constraints: Any,
    resamples: int,
    seed: int,
    rows_note: str | None,
) -> Json:
    check_number("n_resamples", resamples, 19, 100_000, whole=True)
    check_number("random_state", seed, 0, whole=True)
    groups, labels = decisions.groups, decisions.labels
    labels.warn_if_favourable_assumed(["impact ratios and selection rates"], remarks)
    attributes = list(groups.levels)
    bounds = parse_constraints(constraints, attributes)
    views: dict[str, str | None] = {name: name for name in attributes}
    views[" × ".join(attributes)] = None if len(attributes) > 1 else attributes[0]

    tables, curves, unknown, changes, levelled = [], {}, {}, [], {}
    for title, attribute in views.items():
        table, curves[title] = describe_groups(decisions, attribute)
        tables += _titled(table, title)
        unknown[title] = len(decisions.y) - int(table["rows"].sum())
        if left_out := describe_left_out(decisions.comparison(attribute), table["group"].tolist(), len(decisions.y)):
            remarks.notice(f"By {title}: {left_out}")
        if baseline is not None:
            table = group_changes(decisions, baseline, attribute)
            changes += _titled(table, title)
            if notice := levelling_down(table, title, labels):
                levelled[title] = notice
                remarks.warn(notice)

    numbers: Json = {
        "format": FORMAT,
        "rows": len(decisions.y),
        "rows_note": rows_note,
        "fingerprint": _fingerprint(decisions),
        "labels": {
            "negative": labels.names[0],
            "positive": labels.names[1],
            "favourable": labels.names[labels.favours_positive],
            "favourable_assumed": labels.favourable is None,
        },
        "settings": {
            "min_group_size": decisions.min_group_size,
            "n_resamples": resamples,
            "random_state": seed,
            "level": LEVEL,
        },
        "attributes": attributes,
        "unknown": unknown,
        **_metrics(decisions, views, resamples, seed),
        "by_group": tables,
        "roc": curves,
        "baseline": None,
        "proxies": [] if frame is None else find_proxies(frame, groups, used, np.random.default_rng(seed)),
        "notices": list(remarks),
        "alarms": remarks.alarms,
        "versions": library_versions(),
        "search": None,
    }
    matched = None
    if baseline is not None:
        cost = performance_changes(decisions, baseline, np.random.default_rng(seed))
        own_cut = _metrics(baseline, views, resamples, seed)
        matched = _matched(decisions, baseline, own_cut, views, resamples, seed)
        numbers["baseline"] = own_cut | {
            "changes": changes,
            "cost": cost,
            "levelling_down": levelled,
            "matched": matched,
        }
    numbers["bounds"] = [_check(bound, decisions, numbers, matched) for bound in bounds]
    return strict(numbers)


def _matched(
    model: Decisions, baseline: Decisions, own_cut: Json, views: dict[str, str | None], resamples: int, seed: int
) -> Json | None:
    """The baseline at the model's selection rate. `own_cut` has its metrics, of which no cut changes ABROCA and AUC."""
    rng = np.random.default_rng(seed)
    if (same := at_same_rate(baseline, model)) is None:
        return None
    numbers: Json = {
        part: [old if old["metric"] in FROM_SCORES else new for old, new in zip(own_cut[part], rows, strict=True)]
        for part, rows in _metrics(replace(same, scores=None), views, resamples, seed).items()
    } | {"changes": [], "gap_changes": []}
    for title, attribute in views.items():
        numbers["changes"] += _titled(group_changes(model, same, attribute), title)
        numbers["gap_changes"] += [{"attribute": title} | row for row in gap_changes(model, same, attribute, rng)]
    return numbers


def _check(bound: Bound, decisions: Decisions, numbers: Json, matched: Json | None) -> Json:
    """A verdict is `sure` where the whole interval lies on one side of the bound. An undefined value breaks it."""

    def row_of(part: Json) -> Json:
        rows = part["summary"] + part["by_attribute"]
        return next(row for row in rows if (row.get("attribute"), row["metric"]) == (bound.attribute, bound.metric))

    row, comparison, is_gap = row_of(numbers), decisions.comparison(bound.attribute), bound.metric in FAIRNESS
    counted = [comparison.counted(rate) for rate in comparison.rates_behind(bound.metric)] if is_gap else []
    names = decisions.groups.partition(bound.attribute).names
    met = bound.holds(row["value"])
    sure = not np.isnan(row["value"]) and bound.holds(row["low"]) == bound.holds(row["high"])
    if (thin := with_thin_groups(bound, comparison, decisions.counts())) and met:
        met = bound.holds(thin.low)
        sure = not met or (sure and bound.holds(thin.high))
    return {
        "constraint": str(bound),
        **{end: row[end] for end in ("value", "low", "high")},
        "met": met,
        "sure": sure,
        "with_left_out": thin and {"value": thin.value, "low": thin.low, "high": thin.high},
        "matched": row_of(matched)["value"] if matched and is_gap else None,
        "left_out": [name for place, name in enumerate(names) if not all(each[place] for each in counted)],
    }


def _metrics(decisions: Decisions, views: dict[str, str | None], resamples: int, seed: int) -> Json:
    """The last view is the intersections, which the summary reports."""
    rng, by_attribute = np.random.default_rng(seed), []
    for title, attribute in views.items():
        values = decisions.measure(attribute)
        gaps = gap_rows(decisions, values, attribute, resamples, rng)
        if attribute is not None:
            by_attribute += [{"attribute": title} | row for row in gaps]
    return {"summary": gaps + performance_rows(decisions, values, rng), "by_attribute": by_attribute}


def _titled(table: pd.DataFrame, title: str) -> list[Json]:
    return [{"attribute": title} | row for row in table.to_dict("records")]


def _fingerprint(decisions: Decisions) -> str:
    digest = hashlib.sha256(repr(decisions.groups.levels).encode())
    for part in (decisions.y, decisions.selected, decisions.groups.cell, decisions.scores):
        if part is not None:
            digest.update(np.asarray(part, "<f8").tobytes())
    return digest.hexdigest()
