"""Plots of a search. Their figures are its own cross-validated estimates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml.report._drawing import BLUE, GREY, INK, ORANGE, label, new_figure
from fairgenml.report._numbers import search_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_pareto_front(source: Any) -> Figure:
    """Error against unfairness, with the winner marked, and the baseline at its own and at the same selection rate.

    Parameters
    ----------
    source : FairAutoML, Audit or dict
        A fitted model, its audit, or the plain data of that audit's JSON.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Examples
    --------
    >>> from fairgenml import FairAutoML
    >>> from fairgenml.datasets import make_loans
    >>> from fairgenml.report import plot_pareto_front
    >>> X, y, s = make_loans(2_000)
    >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
    >>> plot_pareto_front(model).savefig("front.png")
    """
    search = search_of(source)
    figure, [panel] = new_figure(4.5, 3.7)
    front, metric = search["front"], search["front_metric"]
    ratio = metric.startswith("dp_ratio")
    panel.plot(front["unfairness"], front["error"], ".-", color=GREY, linewidth=0.8, markersize=4, label="Pareto front")
    for name, scores, colour, marker, size in (
        ("Baseline", search["baseline"]["scores"], "white", "s", 8),
        ("Baseline, same selection rate", search["winner"]["matched"], ORANGE, "s", 8),
        ("Model", search["winner"]["scores"], BLUE, "*", 15),
    ):
        if not scores:
            continue
        across, error = np.array([scores[axis] for axis in (metric, "error")], float)
        across = 1 - across if ratio else across
        panel.plot(across, error, marker, color=colour, mec=INK, mew=0.5, markersize=size, label=name)
    axis = "Unfairness" if metric == "unfairness" else f"1 − {metric}" if ratio else metric
    panel.set(xlabel=f"{label(axis)} (lower is better)", ylabel="Error (lower is better)")
    panel.set_title("The trade-off (the search's own estimates)", fontsize=10)
    panel.legend(frameon=False, fontsize=9)
    return figure


def plot_progress(source: Any) -> Figure:
    """Each genome's fitness in the order tried, and the leader's.

    Parameters
    ----------
    source : FairAutoML, Audit or dict
        A fitted model, its audit, or the plain data of that audit's JSON.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Examples
    --------
    >>> from fairgenml import FairAutoML
    >>> from fairgenml.datasets import make_loans
    >>> from fairgenml.report import plot_progress
    >>> X, y, s = make_loans(2_000)
    >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
    >>> plot_progress(model).savefig("progress.png")
    """
    search = search_of(source)
    trial, fitness = (np.array(search["progress"][name], float) for name in ("trial", "fitness"))
    leading = np.array(search["progress"]["new_best"], bool)
    figure, [panel] = new_figure(4.5, 3.7)
    panel.plot(trial, fitness, ".", color=GREY, markersize=4, label="A genome")
    steps = np.append(trial[leading], trial[-1]), np.append(fitness[leading], fitness[leading][-1])
    panel.step(*steps, where="post", color=BLUE, linewidth=2, label="The leader")
    panel.axhline(search["baseline"]["scores"]["fitness"], color=ORANGE, linestyle=":", label="Baseline")
    if (same := search["winner"]["matched"]) and same["fitness"] is not None:
        panel.axhline(same["fitness"], color=ORANGE, linestyle="--", label="Baseline, same selection rate")
    panel.set(xlabel="Genomes tried", ylabel="Fitness (lower is better)")
    panel.set_title("Progress (the search's own estimates)", fontsize=10)
    panel.legend(fontsize=9, edgecolor="none")
    return figure
