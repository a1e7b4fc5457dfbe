"""An audit on one screen of a terminal: the verdict, then a small table for each attribute."""

from __future__ import annotations

import math
import textwrap

from fairgenml._types import Json
from fairgenml.report import _prose
from fairgenml.report._numbers import (
    clipped,
    extremes,
    failing_against_highest,
    interval_of,
    latest_ratio,
    lowest_and_largest,
    matched_of,
    metrics_of,
    p_value,
    people,
    ratio,
    rows_of,
)
from fairgenml.report._verdict import alternative_of, bound_clauses, headline

_WIDTH, _NAME = 100, 38  # letters in a line, and in a user's name for a column or a group
_MOST_GROUPS, _MOST_WARNINGS = 8, 3  # groups of each attribute; the report has all


def as_text(numbers: Json) -> str:
    lines = [*_wrapped(_prose.short_scope(numbers)), "", f"{headline(numbers)}."]
    if alternative := alternative_of(numbers):
        lines[:0] = _wrapped(f"{alternative}.")
    for first, *others in bound_clauses(numbers):
        lines += _wrapped(first, "  ") + [f"    {clause}" for clause in others]
    warnings = _prose.warnings_of(numbers)
    for text in warnings[:_MOST_WARNINGS]:
        lines += _wrapped(f"Warning: {_prose.first_sentence(text, 2 * _WIDTH)}")
    if more := warnings[_MOST_WARNINGS:]:
        lines.append(f"The report has {len(more)} more warning(s).")
    for title in numbers["attributes"]:
        lines += ["", *table(_groups(numbers, title)), *(f"  {line}" for line in _lines_below(numbers, title))]
    lines.append("")
    closing = (_prose.intersections(numbers), *_prose.selection(numbers), *_prose.performance_sentences(numbers))
    for text in filter(None, closing):
        lines += _wrapped(text)
    return "\n".join(lines)


def table(rows: list[list[str]], text_columns: int = 1) -> list[str]:
    """Aligned lines, with text to the left and figures to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<" if place < text_columns else ">" for place in range(len(widths))]
    patterns = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, patterns)).rstrip() for row in rows]


def _groups(numbers: Json, title: str) -> list[list[str]]:
    rows = sorted(rows_of(numbers["by_group"], title), key=lambda row: (not row["in_dp"], row["selection_rate"] or 0))
    chosen = lowest_and_largest(rows, _MOST_GROUPS)
    shown = [row for row in rows if row in chosen or row["reference"]]
    cells = [[f"By {clipped(title, _NAME - 1)}", "rows", "selected", "ratio", "95% interval", "shortfall", "p"]]
    for row in shown:
        rate = "" if row["selection_rate"] is None else f"{row['selection_rate']:.1%}"
        own = [f"  {clipped(row['group'], _NAME)}", f"{row['rows']:,.0f}", rate]
        cells.append(own + _against_reference(row, named_reference=title in numbers["reference"]))
    if more := len(rows) - len(shown):
        cells.append([f"  and {more} more"])
    if unknown := numbers["unknown"][title]:
        cells.append(["  (unknown)", f"{unknown:,}"])
    return [row + [""] * (len(cells[0]) - len(row)) for row in cells]


def _against_reference(row: Json, named_reference: bool) -> list[str]:
    if not row["in_dp"] or row["selection_rate"] is None:
        return ["", "too small"]
    if row["impact_ratio"] is None:
        return ["", "undefined"]
    if row["reference"]:
        return ["", "reference" if named_reference else "highest"]
    interval = f"{row['impact_ratio_low']:.2f} to {row['impact_ratio_high'] or math.inf:.2f}"
    return [ratio(row["impact_ratio"], 3), interval, people(row["shortfall"]), p_value(row["p_value"])]


def _lines_below(numbers: Json, title: str) -> list[str]:
    clauses, gaps = _prose.gap_clauses(numbers, title), metrics_of(numbers, title)
    if matched_of(numbers):
        lines = [clause for metric, clause in clauses.items() if metric != "abroca"]
    else:
        levels = [f"{metric.upper()} {gaps[metric]['value']:.3f}" for metric in clauses if metric != "dp_ratio"]
        lines = [f"gaps: {', '.join(levels)}"] if levels else []
    if highest := failing_against_highest(numbers, title):
        lines.append(f"against the highest rate, the lowest ratio would be {highest}")
    if latest := latest_ratio(numbers, title):
        value = "undefined" if latest["value"] is None else interval_of(latest)
        lines.append(f"in {clipped(latest['period'], 20)}, the lowest ratio is {value}")
    if title == numbers["probable"] and (pair := extremes(numbers, title)):
        lowest = pair[0]
        lines.append(
            f"by regression, the ratio of {clipped(lowest['group'], 29)} is {ratio(lowest['regression_ratio'], 3)}"
        )
    return lines


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        clipped(text, 1_000), _WIDTH, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False
    )
