"""The plots of the comparison with the peers."""

from __future__ import annotations

import math
from typing import Any

import pandas as pd
from census import CASES
from matplotlib.figure import Figure

STYLES: dict[str, dict[str, Any]] = {
    "fairgenml": {"color": "#D55E00", "marker": "*", "markersize": 13, "zorder": 3},
    "ExponentiatedGradient": {"color": "#0072B2", "marker": "s"},
    "ThresholdOptimizer": {"color": "#56B4E9", "marker": "v"},
    "error-parity": {"color": "#CC79A7", "marker": "o"},
    "OxonFair": {"color": "#009E73", "marker": "D"},
    "LightGBM": {"color": "#555555", "marker": "X"},
}


def plot_census(runs: pd.DataFrame) -> Figure:
    """A panel for each case. A line joins a peer's runs: filled at the bound as it is, hollow at tighter ones."""
    names = list(runs["case"].unique())
    height = min(2, len(names))
    width = math.ceil(len(names) / height)
    figure = Figure((max(3 * width, 10), 2.9 * height + 0.9), dpi=90, layout="constrained")
    for place, name in enumerate(names):
        case = CASES[name]
        panel = figure.add_subplot(height, width, place % height * width + place // height + 1)
        panel.axvspan(0, case.bound, color="#eeeeee")
        panel.axvline(case.bound, color="#777777", linestyle=":")
        for system, own in runs[runs["case"] == name].sort_values("factor").groupby("system"):
            if system == "LightGBM":  # its gap is so wide that a point would squeeze the rest
                panel.axhline(own["accuracy"].item(), color=STYLES[system]["color"], linestyle="--", label=system)
                continue
            panel.plot("gap", "accuracy", data=own, linewidth=1, markerfacecolor="white", label="_", **STYLES[system])
            panel.plot("gap", "accuracy", data=own[own["factor"] == 1], linewidth=0, label=system, **STYLES[system])
        panel.set(xlim=0, xlabel=f"true {case.metric.upper()} gap")
        panel.set_title(case.title, fontsize="medium")
    figure.supylabel("accuracy on the population")
    _add_legend(
        figure,
        "The shaded side keeps the bound. Hollow marks were given a tighter one, and LightGBM none.\n"
        "ThresholdOptimizer and error-parity read each person's group to decide, even where it is not an input.",
    )
    return figure


def plot_tasks(runs: pd.DataFrame) -> Figure:
    """A panel for each gap and task, and a point for each system and bound."""
    tasks = list(runs["task"].unique())
    figure = Figure((max(2.5 * len(tasks), 10), 5.2), dpi=90, layout="constrained")
    panels = figure.subplots(2, len(tasks), squeeze=False)
    for (metric, task), of_task in runs.groupby(["metric", "task"]):
        panel = panels[int(metric == "eo"), tasks.index(task)]
        for bound in of_task["bound"].unique():
            panel.axvline(bound, color="#bbbbbb", linestyle=":")
        for system, own in of_task.groupby("system"):
            panel.plot("gap", "accuracy", data=own, label=system, linewidth=1, **STYLES[system])
        panel.set(xlabel=f"held-out {metric.upper()}", title=task if metric == "dp" else None, xlim=0)
    figure.supylabel("held-out accuracy")
    _add_legend(figure, "Up and to the left is better. Dotted lines are the bounds that were asked for.")
    return figure


def _add_legend(figure: Figure, title: str) -> None:
    drawn = {line.get_label(): line for line in figure.axes[0].lines}
    marks = [drawn[system] for system in STYLES if system in drawn]
    figure.legend(handles=marks, loc="outside lower center", ncols=len(marks), title=title)
