"""Every number of an audit, as plain data."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, check_number
from fairgenml._plain import library_versions, strict
from fairgenml._types import Json
from fairgenml.auditing._by_group import describe_groups
from fairgenml.auditing._changes import group_changes, levelling_down, performance_changes
from fairgenml.auditing._intervals import LEVEL
from fairgenml.auditing._proxies import find_proxies
from fairgenml.auditing._summary import gap_rows, performance_rows
from fairgenml.metrics._bounds import Bound, parse_constraints
from fairgenml.metrics._decisions import Decisions, describe_left_out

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
            if notice := levelling_down(table, title):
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
        "versions": library_versions(),
        "search": None,
    }
    if baseline is not None:
        cost = performance_changes(decisions, baseline, np.random.default_rng(seed))
        numbers["baseline"] = _metrics(baseline, views, resamples, seed) | {
            "changes": changes,
            "cost": cost,
            "levelling_down": levelled,
        }
    numbers["bounds"] = [_check(bound, numbers["summary"] + numbers["by_attribute"]) for bound in bounds]
    return strict(numbers)


def _check(bound: Bound, rows: list[Json]) -> Json:
    """A verdict is `sure` where the whole interval lies on one side of the bound. An undefined value breaks it."""
    row = next(row for row in rows if (row.get("attribute"), row["metric"]) == (bound.attribute, bound.metric))
    sure = not np.isnan(row["value"]) and bound.holds(row["low"]) == bound.holds(row["high"])
    figures = {end: row[end] for end in ("value", "low", "high")}
    return {"constraint": str(bound), **figures, "met": bound.holds(row["value"]), "sure": sure}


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
