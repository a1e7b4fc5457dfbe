"""The two plots of the comparison with the peers."""

from __future__ import annotations

import pandas as pd
from matplotlib.figure import Figure

STYLES = {
    "fairgenml": {"color": "#D55E00", "marker": "o", "zorder": 3},
    "ExponentiatedGradient": {"color": "#0072B2", "marker": "s"},
    "ThresholdOptimizer": {"color": "#56B4E9", "marker": "v"},
    "OxonFair": {"color": "#009E73", "marker": "D"},
    "LightGBM": {"color": "#555555", "marker": "X"},
}


def plot_gaps(results: pd.DataFrame) -> Figure:
    """A panel for each gap and task, and a point for each system and bound."""
    tasks = list(results["task"].unique())
    figure = Figure((2.5 * len(tasks), 5.2), dpi=90, layout="constrained")
    panels = figure.subplots(2, len(tasks), squeeze=False)
    for (metric, task), runs in results.groupby(["metric", "task"]):
        panel = panels[int(metric == "eo"), tasks.index(task)]
        for bound in runs["bound"].unique():
            panel.axvline(bound, color="#bbbbbb", linestyle=":")
        for system, style in STYLES.items():
            panel.plot("gap", "accuracy", data=runs[runs["system"] == system], label=system, linewidth=1, **style)
        panel.set(xlabel=f"held-out {metric.upper()}", title=task if metric == "dp" else None, xlim=0)
    figure.supylabel("held-out accuracy")
    title = "Up and to the left is better. Dotted lines are the bounds that were asked for."
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, title=title)
    return figure


def plot_times(results: pd.DataFrame) -> Figure:
    """Accuracy and the gap against the time taken, for one task and bound."""
    task, metric, bound = results.iloc[0][["task", "metric", "bound"]]
    figure = Figure((8, 3.4), dpi=90, layout="constrained")
    panels = figure.subplots(1, 2)
    for panel, (column, name) in zip(panels, {"accuracy": "accuracy", "gap": metric.upper()}.items(), strict=True):
        for system, style in STYLES.items():
            if system != "LightGBM":
                runs = results[results["system"] == system].sort_values("seconds")
                panel.plot("seconds", column, data=runs, label=system, linewidth=1, **style)
        panel.set(xlabel="seconds a fit", ylabel=f"held-out {name}", xlim=0)
    panels[1].axhline(bound, color="#bbbbbb", linestyle=":")
    figure.suptitle(f"{task}, {metric.upper()} ≤ {bound:g}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
