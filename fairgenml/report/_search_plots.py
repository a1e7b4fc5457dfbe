"""Plots of a search. Their figures are its own cross-validated estimates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._errors import InputError
from fairgenml._types import Json
from fairgenml.report._drawing import BLUE, GREY, INK, ORANGE, SKY, VERMILION, label, new_figure
from fairgenml.report._numbers import NAMES, numbers_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS, _PANELS_A_ROW = 6, 3
_REACH, _LEAST_REACH = 4, 0.05  # allowed losses, and a share of the baseline's value: how far from it the axis goes


def plot_alternatives(source: Any) -> Figure:
    """Each genome's performance against a group's ratio, where it selects as many as the baseline.

    There is a panel for each of the six groups that the baseline leaves furthest behind.

    Parameters
    ----------
    source : FairAutoML, Audit or dict
        A model that was fitted with `baseline` or `max_loss`, its audit, or the plain data of that audit's JSON.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Examples
    --------
    >>> from fairgenml import FairAutoML
    >>> from fairgenml.datasets import make_loans
    >>> from fairgenml.report import plot_alternatives
    >>> X, y, s = make_loans(2_000)
    >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], max_loss={"auc": 0.01}).fit(X, y, s)
    >>> plot_alternatives(model).savefig("alternatives.png")
    """
    if not (found := _search_of(source).get("alternatives")):
        raise InputError("This search recorded no alternatives to a baseline. Fit with baseline or max_loss.")
    baseline, model, limit = found["baseline"], found["model"], found["limit"]
    ratios = {name: value for name, value in baseline.items() if name != "performance" and value is not None}
    groups = sorted(ratios, key=lambda name: (ratios[name] == 1, ratios[name]))
    groups = groups[: min(max(sum(value != 1 for value in ratios.values()), 1), _MOST_PANELS)]
    rows, columns = -(-len(groups) // _PANELS_A_ROW), min(len(groups), _PANELS_A_ROW)
    figure, panels = new_figure(9.3, 0.9 + 2.7 * rows, rows, columns, sharey=True)
    own, performance = baseline["performance"], np.array(found["trials"]["performance"], float)
    reach = max(_REACH * abs(own - (own if limit is None else limit)), _LEAST_REACH * abs(own))
    near, kept = np.abs(performance - own) <= reach, np.array(found["trials"]["constraints_met"], bool)
    near |= (performance < own) == (found["metric"] == "cost")  # only those that are far worse are left out
    for panel, group in zip(panels, groups, strict=False):
        across = np.array(found["trials"][group], float)
        for shown, colour, name in ((near & ~kept, GREY, "Breaks a bound"), (near & kept, SKY, "An alternative")):
            panel.plot(
                across[shown], performance[shown], ".", color=colour, markersize=5, label=name if shown.any() else None
            )
        panel.axvline(baseline[group], color=ORANGE, linestyle=":", linewidth=1)
        if limit is not None:
            panel.axhline(limit, color=VERMILION, linestyle="--", linewidth=1, label="The allowed loss")
        for name, point, colour, marker, size in (
            ("Baseline", baseline, ORANGE, "s", 8),
            ("Model", model, BLUE, "*", 15),
        ):
            place = np.array([point[group], point["performance"]], float)
            panel.plot(*place, marker, color=colour, mec=INK, mew=0.5, markersize=size, label=name)
        panel.set_xlabel(f"Ratio of {label(group.removeprefix('ratio[').removesuffix(']'), 34)}", fontsize=9)
    for panel in panels[len(groups) :]:
        panel.remove()
    for panel in panels[::columns]:
        panel.set_ylabel(NAMES[found["metric"]], fontsize=9)
    hidden = f"; {(~near).sum():,} far worse are not drawn" * (not near.all())
    figure.suptitle(f"Alternatives at the baseline's selection rate (the search's own estimates{hidden})", fontsize=10)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False, fontsize=9
    )
    return figure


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
    search = _search_of(source)
    figure, [panel] = new_figure(4.5, 3.7)
    front, metric = search["front"], search.get("front_metric", "unfairness")
    ratio = metric.startswith("dp_ratio")
    panel.plot(front["unfairness"], front["error"], ".-", color=GREY, linewidth=0.8, markersize=4, label="Pareto front")
    for name, scores, colour, marker, size in (
        ("Baseline", search["baseline"]["scores"], "white", "s", 8),
        ("Baseline, same selection rate", search["winner"].get("matched"), ORANGE, "s", 8),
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
    search = _search_of(source)
    trial, fitness = (np.array(search["progress"][name], float) for name in ("trial", "fitness"))
    leading = np.array(search["progress"]["new_best"], bool)
    figure, [panel] = new_figure(4.5, 3.7)
    panel.plot(trial, fitness, ".", color=GREY, markersize=4, label="A genome")
    steps = np.append(trial[leading], trial[-1]), np.append(fitness[leading], fitness[leading][-1])
    panel.step(*steps, where="post", color=BLUE, linewidth=2, label="The leader")
    panel.axhline(search["baseline"]["scores"]["fitness"], color=ORANGE, linestyle=":", label="Baseline")
    if (same := search["winner"].get("matched")) and same["fitness"] is not None:
        panel.axhline(same["fitness"], color=ORANGE, linestyle="--", label="Baseline, same selection rate")
    panel.set(xlabel="Genomes tried", ylabel="Fitness (lower is better)")
    panel.set_title("Progress (the search's own estimates)", fontsize=10)
    panel.legend(fontsize=9, edgecolor="none")
    return figure


def _search_of(source: Any) -> Json:
    search = source._describe_search() if hasattr(source, "_describe_search") else numbers_of(source)["search"]
    if search is None:
        raise InputError("This audit holds no search. Pass a fitted FairAutoML, or the audit that its audit() returns.")
    return search
