"""The figures of an experiment. Each has a panel for each data set."""

from __future__ import annotations

import json
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairgenml._types import Json
from fairgenml.report._drawing import GRID, MARKERS, PALETTE, label, legend_below, name_rows, new_figure
from fairgenml.report._numbers import metric_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAPTIONS = {
    "fronts": "Each method's front on held-out rows. Marks are the means of its setups, with corrected intervals. A "
    "hollow one is beaten on both axes by another of the same method.",
    "tradeoff": "Fairness against performance on held-out rows. Small marks are runs; large ones are means.",
    "data_selection": "Which data-selection techniques the chosen models used.",
    "learners": "How often each learner was chosen.",
    "columns": "How often each column was an input of the chosen model.",
    "generations": "The leading genome by generation: the mean of the search's own estimates. A run that has ended "
    "keeps its last value.",
}
_MOST_COLUMNS = 40  # in a plot, the least often chosen; more names could not be read


def figures(numbers: Json) -> dict[str, Figure]:
    """A run that lacks a figure's columns is left out of it."""
    runs, drawn = pd.DataFrame(numbers["runs"]).dropna(axis=1, how="all"), {}
    styles = _styles(runs["setup"])
    if numbers["axes"] and numbers["fronts"]:
        drawn["fronts"] = _fronts(pd.DataFrame(numbers["fronts"]), numbers["axes"])
    numeric = list(runs.select_dtypes("number"))
    gaps = [name for name in ("dp", "eo", "abroca") if name in numeric]
    performance = next((name for name in ("mcc", "accuracy", "f1", "auc") if name in numeric), None)
    if gaps and performance:
        drawn["tradeoff"] = _tradeoff(runs, gaps, performance, styles)
    if {"rows_kept", "columns_kept"} <= set(numeric) and len(kept := runs[["rows_kept", "columns_kept"]].dropna()):
        kinds = np.array(["neither", "rows", "columns", "both"])[(kept < 1).to_numpy() @ [1, 2]]
        drawn["data_selection"] = _shares(runs, pd.get_dummies(kinds).set_axis(kept.index), styles)
    if "learner" in runs:
        drawn["learners"] = _shares(runs, pd.get_dummies(runs["learner"].dropna()), styles)
    if "columns" in runs and len(masks := runs["columns"][runs["columns"].astype(str).str.startswith('{"')]):
        drawn["columns"] = _shares(runs, pd.DataFrame(map(json.loads, masks), masks.index, dtype=float), styles)
    steps = pd.DataFrame(numbers["generations"]).dropna(axis=1, how="all")
    if metrics := [name for name in steps.select_dtypes("number") if name not in ("seed", "fold", "generation")]:
        drawn["generations"] = _generations(steps, metrics, styles)
    return drawn


def _styles(names: pd.Series) -> Json:
    return dict(zip(names.unique(), zip(cycle(PALETTE), cycle(MARKERS[:5])), strict=False))


def _grid(runs: pd.DataFrame, rows: int, height: float) -> tuple[Figure, list[tuple[pd.DataFrame, list[Any]]]]:
    """A figure, and each data set's runs with its column of panels."""
    parts = list(runs.groupby("dataset", sort=False))
    figure, panels = new_figure(max(9, 3 * len(parts)), height, rows, len(parts))
    for panel, (name, _) in zip(panels, parts, strict=False):
        panel.set_title(label(name, 30), fontsize=10)
    return figure, [(part, panels[place :: len(parts)]) for place, (_, part) in enumerate(parts)]


def _with_legend(figure: Figure, styles: Json, shown: pd.Series) -> Figure:
    from matplotlib.lines import Line2D

    styles = {name: style for name, style in styles.items() if name in set(shown)}
    handles = [Line2D([], [], color=colour, marker=marker, linestyle="") for colour, marker in styles.values()]
    names = [label(name, 60) for name in styles]
    columns = int(np.clip(figure.get_figwidth() * 11 // (6 + max(map(len, names), default=0)), 1, 4))
    figure.set_figheight(figure.get_figheight() + 0.22 * ((len(names) - 1) // columns))
    legend_below(figure, handles, names, columns)
    return figure


def _fronts(points: pd.DataFrame, axes: Json) -> Figure:
    styles, (figure, columns) = _styles(points["method"]), _grid(points, 1, 4.2)
    for part, [panel] in columns:
        for method, own in part.sort_values("gap").groupby("method"):
            (colour, marker), front = styles[method], own[own["on_front"]]
            reaches = own[["value_reach", "gap_reach"]].astype(float).fillna(0).to_numpy().T
            panel.errorbar(own["gap"], own["value"], *reaches, fmt="none", ecolor=colour, alpha=0.3)
            panel.plot(own["gap"], own["value"], marker, color=colour, markerfacecolor="white")
            panel.plot(front["gap"], front["value"], marker=marker, color=colour)
        panel.set(xlabel=label(metric_name(axes["gap"])), ylabel=label(metric_name(axes["value"])))
    return _with_legend(figure, styles, points["method"])


def _tradeoff(runs: pd.DataFrame, gaps: list[str], performance: str, styles: Json) -> Figure:
    figure, columns = _grid(runs, len(gaps), 0.7 + 2.3 * len(gaps))
    for part, panels in columns:
        for panel, gap in zip(panels, gaps, strict=True):
            for setup, own in part.dropna(subset=[gap, performance]).groupby("setup"):
                colour, marker = styles[setup]
                panel.plot(own[gap], own[performance], marker, color=colour, alpha=0.4, markersize=3.5)
                panel.plot(
                    own[gap].mean(), own[performance].mean(), marker, color=colour, mec="black", markersize=9, zorder=3
                )
            panel.set(xlabel=metric_name(gap), ylabel=metric_name(performance))
    return _with_legend(figure, styles, runs["setup"])


def _shares(runs: pd.DataFrame, chosen: pd.DataFrame, styles: Json) -> Figure:
    """`chosen` has a row for each run that tells, and a column for each option. The least chosen ones are shown."""
    runs = runs.loc[chosen.index]
    most = int(chosen.groupby(runs["dataset"]).count().gt(0).sum(axis=1).max())
    figure, columns = _grid(runs, 1, 1.4 + 0.26 * min(most, _MOST_COLUMNS))
    for part, [panel] in columns:
        shares = chosen.loc[part.index].dropna(axis=1, how="all").astype(float).fillna(0).groupby(part["setup"]).mean()
        shares = shares.loc[:, shares.mean().rank(method="first") <= _MOST_COLUMNS]
        places = np.arange(shares.shape[1])
        for shift, (setup, row) in zip(np.linspace(-0.3, 0.3, len(shares) + 2)[1:-1], shares.iterrows(), strict=True):
            panel.plot(row, places + shift, styles[setup][1], color=styles[setup][0], markersize=5, clip_on=False)
        name_rows(panel, [label(name, 24) for name in shares])
        panel.set(xlim=(0, 1), xlabel="Share of runs")
        panel.xaxis.set_major_formatter("{x:.0%}")
        panel.grid(color=GRID)
    return _with_legend(figure, styles, runs["setup"])


def _generations(steps: pd.DataFrame, metrics: list[str], styles: Json) -> Figure:
    figure, columns = _grid(steps, len(metrics), 0.8 + 1.5 * len(metrics))
    for part, panels in columns:
        for panel, metric in zip(panels, metrics, strict=True):
            for setup, own in part[part["setup"].isin(styles)].dropna(subset=metric).groupby("setup"):
                means = own.pivot_table(metric, "generation", ["seed", "fold"]).ffill().mean(axis=1)
                panel.plot(means, color=styles[setup][0], marker=styles[setup][1], markersize=3, markevery=0.15)
            panel.set_ylabel(label(metric))
        panels[-1].set_xlabel("Generation")
    return _with_legend(figure, styles, steps["setup"])
