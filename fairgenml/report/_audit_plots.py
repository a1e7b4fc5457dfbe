"""Plots of what an audit measured: ratios, gaps, rates, ROC curves, calibration and periods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._errors import InputError
from fairgenml._types import Json
from fairgenml.report._drawing import (
    BLUE,
    GREY,
    GRID,
    INK,
    MARKERS,
    ORANGE,
    PALETTE,
    SAME_RATE,
    VERMILION,
    column,
    label,
    legend_below,
    name_rows,
    new_figure,
    new_grid,
)
from fairgenml.report._numbers import (
    FOUR_FIFTHS,
    MAIN_GAPS,
    NAME_WIDTH,
    chart_rows,
    matched_of,
    metrics_of,
    numbers_of,
    pick_title,
    rows_of,
    short_name,
    titles_of,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# More of each could not be read, and the tables have all.
MOST_GROUPS, _MOST_RATIOS, _MOST_PANELS, _MOST_TICKS = 60, 40, 12, 8
_GAP_TITLES = {"dp": "Demographic parity (DP)", "eo": "Equalised odds (EO)", "abroca": "ROC curves (ABROCA)"}
_RATES = (  # each one's column, the column that says whether a group counts, and its title
    ("selection_rate", "in_dp", "Selection rate"),
    ("tpr", "in_tpr_gap", "True positive rate"),
    ("fpr", "in_fpr_gap", "False positive rate"),
)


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
    if not (chart := chart_rows(numbers, numbers["attributes"], _MOST_RATIOS)):
        raise InputError("There are no impact ratios to draw: they need two groups with enough rows, and a selection.")
    return draw_ratios(numbers, chart)


def draw_ratios(numbers: Json, chart: dict[str, list[Json]]) -> Figure:
    """`chart` has the groups to draw, as `chart_rows` gives them."""
    lines, matched = sum(len(rows) + 1 for rows in chart.values()), matched_of(numbers)
    margin, line_height = 0.85 if matched else 0.6, min(0.3, max(2.6 / lines, 0.165))
    figure, [panel] = new_figure(5.6, margin + lines * line_height)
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
    panel.axvline(FOUR_FIFTHS, color=INK, linestyle="--", linewidth=0.8)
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


def plot_gaps(audit: Any) -> Figure:
    """The main gaps by attribute, with their intervals, the baseline's at both cut-offs, and their chance level.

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
    >>> from fairgenml.report import plot_gaps
    >>> X, y, s = make_loans(2_000)
    >>> score = X["credit_score"].fillna(0)
    >>> result = audit(y, score > score.median(), s, score, n_resamples=99)
    >>> plot_gaps(result).savefig("gaps.png")
    """
    numbers = numbers_of(audit)
    titles = titles_of(numbers)
    drawn = [
        ("Baseline", numbers["baseline"], ORANGE, "white", "s"),
        (SAME_RATE, matched_of(numbers), ORANGE, ORANGE, "s"),
        ("Model", numbers, BLUE, BLUE, "o"),
    ]
    series = [(name, part, colour, face, marker) for name, part, colour, face, marker in drawn if part]
    gaps = [metric for metric in MAIN_GAPS if metric in metrics_of(numbers)]
    figure, panels = new_figure(9, 1.25 + (0.3 + 0.12 * len(series)) * len(titles), 1, len(gaps), sharey=True)
    places = np.arange(len(titles))
    for panel, metric in zip(panels, gaps, strict=True):
        for number, (name, part, colour, face, marker) in enumerate(series):
            shift = 0.24 * (number - (len(series) - 1) / 2)
            rows = [metrics_of(part, title)[metric] for title in titles]
            panel.hlines(places + shift, column(rows, "low"), column(rows, "high"), color=colour, linewidth=2)
            panel.plot(column(rows, "value"), places + shift, marker, color=colour, mfc=face, label=name, clip_on=False)
            chance = "Chance alone" if part is numbers else None
            panel.plot(column(rows, "chance"), places + shift, "|", color=INK, markersize=10, mew=1.5, label=chance)
        for place in places[np.isnan(column(rows, "value"))]:
            panel.annotate("undefined", (0.5, place), xycoords=("axes fraction", "data"), ha="center", color=GREY)
        panel.set_xlim(0, max(panel.get_xlim()[1], 0.05))
        panel.set_title(_GAP_TITLES[metric], fontsize=10)
        panel.grid(axis="x", color=GRID)
    name_rows(panels[0], [label(title, 36) for title in titles])
    handles, names = panels[0].get_legend_handles_labels()
    legend_below(figure, handles, names, 4)
    return figure


def plot_group_rates(audit: Any, attribute: str | None = None) -> Figure:
    """Selection rate and, given outcomes, TPR and FPR, with intervals, for the 60 largest groups.

    Parameters
    ----------
    audit : Audit or dict
        An audit, or the plain data of its JSON.
    attribute : str, default=None
        One sensitive attribute. By default the groups are the intersections of all.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Examples
    --------
    >>> from fairgenml import audit
    >>> from fairgenml.datasets import make_loans
    >>> from fairgenml.report import plot_group_rates
    >>> X, y, s = make_loans(2_000)
    >>> score = X["credit_score"].fillna(0)
    >>> result = audit(y, score > score.median(), s, score, n_resamples=99)
    >>> plot_group_rates(result, "sex").savefig("rates.png")
    """
    numbers = numbers_of(audit)
    title = pick_title(numbers, attribute)
    if not (rows := [row for row in rows_of(numbers["by_group"], title) if row["selection_rate"] is not None]):
        raise InputError(f"There are no rates to draw by {title}: every group has fewer than five people.")
    rows = [rows[position] for position in np.sort(np.argsort(-column(rows, "rows"), kind="stable")[:MOST_GROUPS])]
    places = np.arange(len(rows))
    rates = _RATES if numbers["outcomes"] else _RATES[:1]
    figure, panels = new_figure(9, 1.2 + len(rows) * (0.3 if len(rows) < 15 else 0.19), 1, len(rates), sharey=True)
    for name, part, face in (("Baseline", numbers["baseline"], "white"), (SAME_RATE, matched_of(numbers), ORANGE)):
        if part:
            before = {row["group"]: row["baseline_selection_rate"] for row in rows_of(part["changes"], title)}
            across = [before[row["group"]] for row in rows]
            panels[0].plot(across, places, "s", color=ORANGE, mfc=face, label=name, clip_on=False)
    legend: dict[str, Any] = {}
    for panel, (rate, included, name) in zip(panels, rates, strict=True):
        counted = column(rows, included) > 0
        for chosen, colour, face, meaning in (
            (counted, BLUE, BLUE, "Model"),
            (~counted, GREY, "white", "Too few rows: left out of the gap"),
        ):
            if chosen.any():
                ends = (column(rows, f"{rate}_{end}")[chosen] for end in ("low", "high"))
                panel.hlines(places[chosen], *ends, color=colour, linewidth=1.5)
                style = {"color": colour, "mfc": face, "markersize": 5, "clip_on": False}
                panel.plot(column(rows, rate)[chosen], places[chosen], "o", label=meaning, **style)
        panel.set_xlim(0, 1)
        panel.set_title(name, fontsize=10)
        panel.xaxis.set_major_formatter("{x:.0%}")
        panel.grid(color=GRID)
        legend |= {name: handle for handle, name in zip(*panel.get_legend_handles_labels(), strict=True)}
    names = [f"{label(short_name(row['group'], numbers['attributes']), 44)} ({row['rows']:,.0f})" for row in rows]
    name_rows(panels[0], names)
    legend_below(figure, legend.values(), legend, 4)
    return figure


def plot_roc(audit: Any, attribute: str | None = None) -> Figure:
    """ROC curves of the groups that count, with the area between the pair that gives ABROCA shaded.

    Parameters
    ----------
    audit : Audit or dict
        An audit, or the plain data of its JSON.
    attribute : str, default=None
        One sensitive attribute. By default the groups are the intersections of all.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Examples
    --------
    >>> from fairgenml import audit
    >>> from fairgenml.datasets import make_loans
    >>> from fairgenml.report import plot_roc
    >>> X, y, s = make_loans(2_000)
    >>> score = X["credit_score"].fillna(0)
    >>> result = audit(y, score > score.median(), s, score, n_resamples=99)
    >>> plot_roc(result, "ethnicity").savefig("roc.png")
    """
    numbers = numbers_of(audit)
    title = pick_title(numbers, attribute)
    roc = numbers["roc"][title]
    if roc is None:
        raise InputError(f"There are no ROC curves by {title}: they need outcomes, scores and two large groups.")
    figure, [panel] = new_figure(4.5, 4.3)
    pair, curves = roc["widest_pair"], roc["tpr"]
    named = pair + [name for name in curves if name not in pair and len(curves) <= 4]
    legend = []
    for name in (name for name in curves if name not in named):
        [other] = panel.plot(roc["fpr"], curves[name], color="#c4c4c4", linewidth=0.7)
    for name, colour, dashes in zip(named, PALETTE, ("-", "--", "-.", ":"), strict=False):
        [line] = panel.plot(roc["fpr"], curves[name], dashes, color=colour, linewidth=1.8)
        legend.append((line, label(short_name(name, numbers["attributes"]), 38)))
    if len(named) < len(curves):
        legend.append((other, f"{len(curves) - len(named)} other groups"))
    shade = panel.fill_between(roc["fpr"], *(curves[name] for name in pair), color=ORANGE, alpha=0.35, linewidth=0)
    legend.append((shade, f"ABROCA {roc['area']:.3f}"))
    panel.plot([0, 1], [0, 1], ":", color=GREY, linewidth=0.8)
    panel.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="False positive rate", ylabel="True positive rate")
    panel.set_title(f"By {label(title, 44)}", fontsize=10)
    panel.legend(*zip(*legend, strict=True), loc="lower right", fontsize=8.5, edgecolor="none")
    return figure


def plot_calibration(audit: Any, attribute: str | None = None) -> Figure:
    """The observed rate against the mean probability, in up to ten equal bins, beside the baseline's.

    There is a panel for all rows, and one for each of the eleven largest groups.

    Parameters
    ----------
    audit : Audit or dict
        An audit with outcomes and probabilities, or the plain data of its JSON.
    attribute : str, default=None
        One sensitive attribute. By default the groups are those of each attribute.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Examples
    --------
    >>> from fairgenml import FairAutoML
    >>> from fairgenml.datasets import make_loans
    >>> from fairgenml.report import plot_calibration
    >>> X, y, s = make_loans(2_000)
    >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
    >>> plot_calibration(model.audit(*make_loans(2_000, random_state=1), n_resamples=99)).savefig("calibration.png")
    """
    numbers = numbers_of(audit)
    titles = numbers["attributes"] if attribute is None else [pick_title(numbers, attribute)]
    curves: dict[tuple[str | None, str], dict[str, list[Any]]] = {}
    for row in numbers["calibration"]:
        if row["attribute"] in (None, *titles):
            curves.setdefault((row["attribute"], row["group"]), {}).setdefault(row["classifier"], []).append(row)
    if not curves:
        raise InputError("This audit has no calibration. That needs outcomes, probabilities and 50 rows.")
    groups = {(row["attribute"], row["group"]): row for row in numbers["by_group"]}
    largest = sorted(curves, key=lambda each: -groups.get(each, numbers)["rows"])[:_MOST_PANELS]
    figure, panels = new_grid(len(largest), 4 if len(largest) > 6 else 3, 2.5, sharex=True, sharey=True)
    overall = {
        "brier": metrics_of(numbers)["brier"]["value"],
        "baseline_brier": numbers["baseline"] and metrics_of(numbers["baseline"])["brier"]["value"],
    }
    for panel, (title, group) in zip(panels, (each for each in curves if each in largest), strict=True):
        panel.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=0.8)
        for name, colour, marker in (("baseline", ORANGE, "s"), ("model", BLUE, "o")):
            if rows := curves[title, group].get(name):
                across = column(rows, "mean_probability")
                panel.vlines(across, column(rows, "observed_low"), column(rows, "observed_high"), colour, linewidth=0.8)
                style = {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1}
                panel.plot(across, column(rows, "observed"), label=name.capitalize(), **style)
        own = groups.get((title, group), overall)
        scores = [f"{own[name]:.4f}" for name in ("brier", "baseline_brier") if own.get(name) is not None]
        named = f"{label(title, 14)}: {label(group, 18)}" if title else "All rows"
        panel.set_title(f"{named}\nBrier {', baseline '.join(scores)}", fontsize=9)
    figure.supxlabel(f"Mean probability of {label(repr(numbers['labels']['positive']), 30)}", fontsize=9)
    figure.supylabel("Observed rate, with its 95% interval", fontsize=9)
    panels[0].legend(frameon=False, fontsize=9, loc="upper left")
    return figure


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
    title, periods = pick_title(numbers, attribute), numbers["periods"]
    if not periods:
        raise InputError("This audit has no periods. Pass period, a label for each row, to audit(...).")
    names, drifts = periods["names"], "psi" in periods["overall"][0]
    figure, panels = new_figure(9, 5.6, 2, 2, sharex=True) if drifts else new_figure(9, 3.3, 1, 3, sharex=True)
    counted = [row for row in rows_of(numbers["by_group"], title) if row["in_dp"]]
    largest = sorted(counted, key=lambda row: (not row["reference"], -row["rows"]))[: len(PALETTE)]

    legend = []
    for number, group in enumerate(row["group"] for row in largest):
        rows = [row for row in rows_of(periods["by_group"], title) if row["group"] == group and row["in_dp"]]
        style: Json = {"color": PALETTE[number], "marker": MARKERS[number], "shift": 0.06 * (number - len(largest) / 2)}
        for panel, value in zip(panels, ("selection_rate", "impact_ratio"), strict=False):
            line = _draw_over_time(panel, names, rows, value, f"{value}_", **style)
        legend.append((line, label(short_name(group, numbers["attributes"]), 34)))
    for metric, colour, shift in (("dp", INK, -0.04), ("eo", GREY, 0.04)):
        if rows := [row for row in rows_of(periods["gaps"], title) if row["metric"] == metric]:
            style = {"color": colour, "marker": "o", "label": metric.upper(), "shift": shift}
            _draw_over_time(panels[2], names, rows, "value", "", **style)
    if drifts:
        overall = periods["overall"]
        _draw_over_time(panels[3], names, overall, "psi", None, color=INK, marker="o", label="All rows")
        _draw_over_time(panels[3], names, overall, "psi_chance", None, color=GREY, linestyle=":", label="Chance alone")
    panels[0].yaxis.set_major_formatter("{x:.0%}")
    panels[1].axhline(FOUR_FIFTHS, color=INK, linestyle="--", linewidth=0.8)
    ticks = np.arange(len(names))[:: -int(np.ceil(len(names) / _MOST_TICKS))]
    headings = "Selection rate", "Impact ratio", "Gaps", "Drift of the scores from the first period (PSI)"
    for panel, heading in zip(panels, headings, strict=False):
        panel.set_title(heading, fontsize=10)
        panel.set_xticks(
            ticks, [label(names[place], 16) for place in ticks], rotation=40, ha="right", rotation_mode="anchor"
        )
        panel.grid(axis="y", color=GRID)
    for panel in panels[2:]:
        panel.set_ylim(0, max(panel.get_ylim()[1], 0.1))
        panel.legend(fontsize=8.5, frameon=False)
    if legend:
        figure.legend(*zip(*legend, strict=True), loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return figure


def _draw_over_time(
    panel: Any, periods: list[str], rows: list[Json], value: str, ends: str | None, shift: float = 0, **style: Any
) -> Any:
    """The line of one column. `ends` is what comes before "low" and "high" in the columns of its interval."""
    across = np.array([periods.index(row["period"]) for row in rows]) + shift
    if ends is not None:
        low, high = column(rows, f"{ends}low"), column(rows, f"{ends}high")
        panel.vlines(across, low, high, color=style["color"], linewidth=1, alpha=0.6)
    return panel.plot(across, column(rows, value), markersize=4, linewidth=1.2, **style)[0]
