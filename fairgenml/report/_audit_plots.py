"""Plots of what an audit measured."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._errors import InputError
from fairgenml.report._drawing import BLUE, GREY, INK, ORANGE, PALETTE, SAME_RATE, column, label, new_figure
from fairgenml.report._numbers import MAIN_GAPS, matched_of, metrics_of, numbers_of, pick_view, rows_of, short_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_GROUPS = 60  # in a plot, the largest; more could not be read, and the tables have all
_GAP_TITLES = {"dp": "Demographic parity (DP)", "eo": "Equalised odds (EO)", "abroca": "ROC curves (ABROCA)"}
_RATES = (
    ("selection_rate", "in_dp", "Selection rate"),
    ("tpr", "in_tpr_gap", "True positive rate"),
    ("fpr", "in_fpr_gap", "False positive rate"),
)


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
    titles = list(numbers["unknown"])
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
        panel.set(xlim=(0, max(panel.get_xlim()[1], 0.05)), ylim=(len(titles) - 0.5, -0.5))
        panel.set_title(_GAP_TITLES[metric], fontsize=10)
        panel.grid(axis="x", color="#e8e8e8")
    panels[0].set_yticks(places, [label(title, 36) for title in titles])
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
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
    title = pick_view(numbers, attribute)
    if not (rows := [row for row in rows_of(numbers["by_group"], title) if row["selection_rate"] is not None]):
        raise InputError(f"There are no rates to draw by {title}: every group has fewer than five people.")
    rows = [rows[position] for position in np.sort(np.argsort(-column(rows, "rows"), kind="stable")[:MOST_GROUPS])]
    places = np.arange(len(rows))
    rates = _RATES[: None if "tpr" in rows[0] else 1]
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
        panel.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5))
        panel.set_title(name, fontsize=10)
        panel.xaxis.set_major_formatter("{x:.0%}")
        panel.grid(color="#e8e8e8")
        legend |= {name: handle for handle, name in zip(*panel.get_legend_handles_labels(), strict=True)}
    names = [f"{label(short_name(row['group'], numbers['attributes']), 44)} ({row['rows']:,.0f})" for row in rows]
    panels[0].set_yticks(places, names)
    figure.legend(legend.values(), list(legend), loc="outside lower center", ncols=4, frameon=False)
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
    title = pick_view(numbers, attribute)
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
