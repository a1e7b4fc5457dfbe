"""The winner, in a few readable lines."""

from __future__ import annotations

from fairgenml._errors import listing
from fairgenml._types import Json
from fairgenml.model._record import Record

_MOST_GROUPS = 12  # so that the explanation fits on one screen
_SHOWN = ("fitness", "dp", "dp_ratio", "eo", "abroca", "mcc", "tpr", "accuracy", "selection_rate")
GROUP_RATES_CAVEAT = (
    "Keep-rates by group act through columns that are related to the group, and they cost calibration within groups."
)


def explain(record: Record) -> str:
    lines = [f"{title}: {text}" for title, text in describe_pipeline(record)]
    lines += _rows_kept(record.winner.genome, record.data.labels)
    scores, baseline = record.winner.scores, record.baseline.scores
    lines.append("The search's own cross-validated estimates, baseline -> model (audit new rows for evidence):")
    lines.append("  " + ", ".join(f"{name} {baseline[name]:.3f} -> {scores[name]:.3f}" for name in _SHOWN))
    lines += [
        f"  {check['constraint']}: {'met' if check['met'] else 'MISSED'} at {check['value']:.3f}"
        for check in record.winner.constraints
    ]
    return "\n".join(lines)


def describe_pipeline(record: Record) -> list[tuple[str, str]]:
    genome, data = record.winner.genome, record.data
    settings = ", ".join(f"{name}={value}" for name, value in (genome["params"] | genome["preprocessing"]).items())
    used = [name for name in data.sensitive_columns if name in genome["columns"]]
    withheld = ", ".join(f"{name!r} ({reason})" for name, reason in list(data.withheld.items())[:20])
    more = len(data.withheld) - 20
    return [
        ("Learner", genome["learner"] + (f" ({settings})" if settings else "")),
        ("Columns dropped by the search", listing(genome["dropped_columns"], most=20) or "none"),
        ("Columns withheld beforehand", (withheld or "none") + (f" and {more:,} more" if more > 0 else "")),
        ("Sensitive columns as inputs", listing(used) or "none"),
        ("Threshold", f"predicts {data.labels[1]!r} at a probability of {genome['threshold']:.3f} or more"),
        ("Training rows kept", f"{genome['rows_kept']:.1%} of {data.rows:,}"),
    ]


def _rows_kept(genome: Json, labels: list[object]) -> list[str]:
    if genome["rows_kept"] == 1:
        return []
    cells = sorted(genome["kept_by_group"], key=lambda cell: -sum(cell["rows"]))
    lines = [
        f"  {cell['group']}: "
        + ", ".join(
            f"{kept / rows:.0%} of {rows:,} with {label!r}"
            for label, kept, rows in zip(labels, cell["kept"], cell["rows"], strict=True)
            if rows
        )
        for cell in cells[:_MOST_GROUPS]
    ]
    if len(cells) > _MOST_GROUPS:
        lines.append(f"  and {len(cells) - _MOST_GROUPS} smaller groups, in best_genome_['kept_by_group']")
    return lines + [f"  {GROUP_RATES_CAVEAT}"] * (genome["instance_selection"] == "cells")
