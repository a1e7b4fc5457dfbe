"""Plots of impact ratios: by group, and over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._errors import InputError
from fairgenml._types import Json
from fairgenml.report._drawing import (
    BLUE,
    GREY,
    INK,
    MARKERS,
    ORANGE,
    PALETTE,
    SAME_RATE,
    VERMILION,
    column,
    label,
    new_figure,
)
from fairgenml.report._numbers import NAME_WIDTH, matched_of, numbers_of, pick_view, rows_of, short_name
from fairgenml.report._opening import chart_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_TICKS = 40, 8


def plot_impact_ratios(audit: Any) -> Figure:
    """Each attribute's impact ratios with their intervals, and the baseline's; of many, the lowest and the largest.

    Parameters
    ----------
    audit : Audit or dict
        An audit, or the plain data of its JSON.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Examples
    --------
    >>> from fairgenml import audit
    >>> from fairgenml.datasets import make_loans
    >>> from fairgenml.report import plot_impact_ratios
    >>> X, approved, s = make_loans(2_000)
    >>> plot_impact_ratios(audit(None, approved, s)).savefig("ratios.png")
    """
    numbers = numbers_of(audit)
    if not (chart := chart_rows(numbers, numbers["attributes"], _MOST_ROWS)):
        raise InputError("There are no impact ratios to draw: they need two groups with enough rows, and a selection.")
    return draw_ratios(numbers, chart)


def draw_ratios(numbers: Json, chart: dict[str, list[Json]]) -> Figure:
    lines, matched = sum(len(rows) + 1 for rows in chart.values()), matched_of(numbers)
    figure, [panel] = new_figure(5.6, 0.6 + 0.25 * bool(matched) + lines * min(0.3, max(2.6 / lines, 0.165)))
    names: list[str] = []
    titles, legend = [], {}
    for title, rows in chart.items():
        titles.append(len(names))
        places, ratios = len(names) + 1 + np.arange(len(rows)), column(rows, "impact_ratio")
        names += [label(title, NAME_WIDTH), *(label(row["group"], NAME_WIDTH) for row in rows)]
        if matched:
            before = _baseline_ratios(numbers, matched, title, rows)
            [legend["Model"]] = panel.plot([], "o", color=BLUE, markersize=6)
            [legend[SAME_RATE]] = panel.plot(before, places, "s", color=ORANGE, markersize=6)
        flagged = (column(rows, "below_four_fifths") > 0) & (not numbers["labels"]["favourable_assumed"])
        colours = np.where(flagged, VERMILION, BLUE)
        highs = np.nan_to_num(column(rows, "impact_ratio_high"), nan=2 * ratios.max())
        panel.hlines(places, column(rows, "impact_ratio_low"), highs, colors=colours, linewidth=2, zorder=3)
        faces = ["white" if row["reference"] else colour for row, colour in zip(rows, colours, strict=True)]
        panel.scatter(ratios, places, 34, faces, edgecolors=colours, zorder=4)
    panel.axvline(0.8, color=INK, linestyle="--", linewidth=0.8)
    panel.axvline(1, color=GREY, linewidth=0.8)
    panel.set(ylim=(lines - 0.4, -0.5), xlabel="Impact ratio", yticks=range(lines), yticklabels=names)
    panel.set_xlim(max(min(panel.get_xlim()[0], 0.75), -0.02), max(panel.get_xlim()[1], 1.03))
    panel.locator_params(axis="x", nbins=7, steps=[1, 2, 10])
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    for place in titles:
        panel.get_yticklabels()[place].set_fontweight("bold")
    if legend:
        figure.legend(legend.values(), list(legend), loc="outside lower right", ncols=2, frameon=False, fontsize=9)
    return figure


def _baseline_ratios(numbers: Json, matched: Json, title: str, rows: list[Json]) -> list[float]:
    """`rows` ends with the model's reference. Unless the user chose it, the baseline has its own highest rate."""
    rates = {row["group"]: row["baseline_selection_rate"] for row in rows_of(matched["changes"], title) if row["in_dp"]}
    standard = rates[rows[-1]["group"]] if title in numbers["reference"] else max(rates.values())
    return [rates[row["group"]] / (standard or np.nan) for row in rows]


def plot_periods(audit: Any, attribute: str | None = None) -> Figure:
    """Selection rates, impact ratios and gaps in each period, with intervals, and the drift of the scores.

    Parameters
    ----------
    audit : Audit or dict
        An audit with `period`, or the plain data of its JSON.
    attribute : str, default=None
        One sensitive attribute. By default the groups are the intersections of all. The six largest are drawn.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Examples
    --------
    >>> from fairgenml import audit
    >>> from fairgenml.datasets import make_loans
    >>> from fairgenml.report import plot_periods
    >>> X, approved, s = make_loans(5_000)
    >>> result = audit(None, approved, s, period=X["applied_on"].dt.year)
    >>> plot_periods(result, "sex").savefig("periods.png")
    """
    numbers = numbers_of(audit)
    title, periods = pick_view(numbers, attribute), numbers["periods"]
    if not periods:
        raise InputError("This audit has no periods. Pass period, a label for each row, to audit(...).")
    names, drifts = periods["names"], "psi" in periods["overall"][0]
    figure, panels = new_figure(9, 5.6, 2, 2, sharex=True) if drifts else new_figure(9, 3.3, 1, 3, sharex=True)
    counted = [row for row in rows_of(numbers["by_group"], title) if row["in_dp"]]
    largest = sorted(counted, key=lambda row: (not row["reference"], -row["rows"]))[: len(PALETTE)]

    def draw(
        panel: Any, rows: list[Json], value: str, ends: tuple[str, str] | None, shift: float = 0, **style: Any
    ) -> Any:
        across = np.array([names.index(row["period"]) for row in rows]) + shift
        if ends:
            panel.vlines(across, *(column(rows, end) for end in ends), color=style["color"], linewidth=1, alpha=0.6)
        return panel.plot(across, column(rows, value), markersize=4, linewidth=1.2, **style)[0]

    legend = []
    for number, group in enumerate(row["group"] for row in largest):
        rows = [row for row in rows_of(periods["by_group"], title) if row["group"] == group and row["in_dp"]]
        style: Json = {"color": PALETTE[number], "marker": MARKERS[number], "shift": 0.06 * (number - len(largest) / 2)}
        for panel, value in zip(panels, ("selection_rate", "impact_ratio"), strict=False):
            line = draw(panel, rows, value, (f"{value}_low", f"{value}_high"), **style)
        legend.append((line, label(short_name(group, numbers["attributes"]), 34)))
    for metric, colour, shift in (("dp", INK, -0.04), ("eo", GREY, 0.04)):
        if rows := [row for row in rows_of(periods["gaps"], title) if row["metric"] == metric]:
            draw(panels[2], rows, "value", ("low", "high"), shift, color=colour, marker="o", label=metric.upper())
    if drifts:
        draw(panels[3], periods["overall"], "psi", None, color=INK, marker="o", label="All rows")
        draw(panels[3], periods["overall"], "psi_chance", None, color=GREY, linestyle=":", label="Chance alone")
    panels[0].yaxis.set_major_formatter("{x:.0%}")
    panels[1].axhline(0.8, color=INK, linestyle="--", linewidth=0.8)
    ticks = np.arange(len(names))[:: -int(np.ceil(len(names) / _MOST_TICKS))]
    headings = "Selection rate", "Impact ratio", "Gaps", "Drift of the scores from the first period (PSI)"
    for panel, heading in zip(panels, headings, strict=False):
        panel.set_title(heading, fontsize=10)
        panel.set_xticks(
            ticks, [label(names[place], 16) for place in ticks], rotation=40, ha="right", rotation_mode="anchor"
        )
        panel.grid(axis="y", color="#e8e8e8")
    for panel in panels[2:]:
        panel.set_ylim(0, max(panel.get_ylim()[1], 0.1))
        panel.legend(fontsize=8.5, frameon=False)
    if legend:
        figure.legend(*zip(*legend, strict=True), loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return figure
