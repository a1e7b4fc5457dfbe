"""Plots of a fitted model and of its search. Their figures are the search's own estimates, and not an audit's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._errors import InputError
from fairgenml.metrics._definitions import LOWER_IS_BETTER
from fairgenml.report._drawing import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SKY,
    VERMILION,
    column,
    label,
    legend_below,
    name_rows,
    new_figure,
    new_grid,
)
from fairgenml.report._numbers import NAMES, group_of, numbers_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS, _PANELS_A_ROW = 6, 3  # of the alternatives
_REACH, _LEAST_REACH = 4, 0.05  # allowed losses, and a share of the baseline's value: how far from it their axis goes
_MOST_COLUMNS = 15  # of the importances
_MOST_BARS, _MOST_TICKS = 8, 6  # of a column's effects
_FEWEST_EDGES = 3  # with fewer, as in a column of 0 and 1, each step is a bar


def _part_of(source: Any, name: str) -> Any:
    """From an audit; or from a model's `_describe_search`, `_describe_importances` or `_describe_effects`."""
    describe = getattr(source, f"_describe_{name}", None)
    if not (part := describe() if describe else numbers_of(source)[name]):
        raise InputError(f"This audit holds no {name}. Pass a fitted FairAutoML, or the audit that it returns.")
    return part


def _mark(panel: Any, across: Any, up: Any, name: str, colour: str) -> None:
    """A star for the model, and a square for a baseline."""
    marker, size = ("*", 15) if name == "Model" else ("s", 8)
    panel.plot(*np.array([across, up], float), marker, color=colour, mec=INK, mew=0.5, markersize=size, label=name)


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
    search = _part_of(source, "search")
    figure, [panel] = new_figure(4.5, 3.7)
    front, metric = search["front"], search["front_metric"]
    ratio = metric.startswith("dp_ratio")
    panel.plot(front["unfairness"], front["error"], ".-", color=GREY, linewidth=0.8, markersize=4, label="Pareto front")
    for name, scores, colour in (
        ("Baseline", search["baseline"]["scores"], "white"),
        ("Baseline, same selection rate", search["winner"]["matched"], ORANGE),
        ("Model", search["winner"]["scores"], BLUE),
    ):
        if scores:
            value = np.array(scores[metric], float)
            _mark(panel, 1 - value if ratio else value, scores["error"], name, colour)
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
    search = _part_of(source, "search")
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


def plot_alternatives(source: Any) -> Figure:
    """Each genome's performance against a group's ratio, where it selects as many as the baseline.

    The points of `alternatives_` are joined, under their numbers. There is a panel for each of the six groups that the
    baseline leaves furthest behind.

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
    >>> from fairgenml.report import plot_alternatives
    >>> X, y, s = make_loans(2_000)
    >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], max_loss={"auc": 0.01}).fit(X, y, s)
    >>> plot_alternatives(model).savefig("alternatives.png")
    """
    if not (found := _part_of(source, "search")["alternatives"]):
        raise InputError("This search recorded no alternatives to a baseline. Fit it again.")
    baseline, model, limit = found["baseline"], found["model"], found["limit"]
    ratios = {name: value for name, value in baseline.items() if name != "performance" and value is not None}
    behind = sorted((name for name in ratios if ratios[name] != 1), key=ratios.__getitem__)
    groups = behind[:_MOST_PANELS] or list(ratios)[:1]
    figure, panels = new_grid(len(groups), _PANELS_A_ROW, 3.0, sharey=True)
    points = found["table"][1:] if found["same_rate"] else []
    usual, performance = baseline["performance"], np.array(found["trials"]["performance"], float)
    reach = max(_REACH * abs(usual - (usual if limit is None else limit)), _LEAST_REACH * abs(usual))
    reach = max([reach, *(abs(point[found["metric"]] - usual) for point in points)])
    near, kept = np.abs(performance - usual) <= reach, np.array(found["trials"]["constraints_met"], bool)
    near |= (performance < usual) == (found["metric"] in LOWER_IS_BETTER)  # only those that are far worse are left out
    for panel, group in zip(panels, groups, strict=True):
        across = np.array(found["trials"][group], float)
        for shown, colour, name in ((near & ~kept, GREY, "Breaks a bound"), (near & kept, SKY, "An alternative")):
            panel.plot(
                across[shown], performance[shown], ".", color=colour, markersize=5, label=name if shown.any() else None
            )
        if points:
            places = column(points, group), column(points, found["metric"])
            panel.plot(*places, "o-", color=INK, mfc="white", markersize=4, linewidth=0.9, label="The table's points")
            for point, *place in zip(points, *places, strict=True):
                panel.annotate(point["point"], place, (4, 4), textcoords="offset points", fontsize=8)
        panel.axvline(baseline[group], color=ORANGE, linestyle=":", linewidth=1)
        if limit is not None:
            panel.axhline(limit, color=VERMILION, linestyle="--", linewidth=1, label="The allowed loss")
        _mark(panel, baseline[group], baseline["performance"], "Baseline", ORANGE)
        _mark(panel, model[group], model["performance"], "Model", BLUE)
        panel.set_xlabel(f"Ratio of {label(group_of(group), 34)}", fontsize=9)
    for panel in panels[::_PANELS_A_ROW]:
        panel.set_ylabel(NAMES[found["metric"]], fontsize=9)
    hidden = f"; {(~near).sum():,} far worse are not drawn" if not near.all() else ""
    figure.suptitle(f"Alternatives at the baseline's selection rate (the search's own estimates{hidden})", fontsize=10)
    handles, names = panels[0].get_legend_handles_labels()
    legend_below(figure, handles, names, 6, fontsize=8.5)
    return figure


def plot_importances(source: Any) -> Figure:
    """The model's `feature_importances_` beside the baseline's, for the 15 columns that either leans on most.

    Parameters
    ----------
    source : FairAutoML, Audit or dict
        A fitted model, its audit, or the plain data of that audit's JSON. Only an audit has those of your own baseline.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Examples
    --------
    >>> from fairgenml import FairAutoML
    >>> from fairgenml.datasets import make_loans
    >>> from fairgenml.report import plot_importances
    >>> X, y, s = make_loans(2_000)
    >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], random_state=0).fit(X, y, s)
    >>> plot_importances(model).savefig("importances.png")
    """
    from matplotlib.ticker import PercentFormatter

    rows = _part_of(source, "importances")
    shown = sorted(rows, key=lambda row: -max(row["model"], row["baseline"] or 0))[:_MOST_COLUMNS]
    shown.sort(key=lambda row: -row["model"])
    series = [("model", BLUE)] if rows[0]["baseline"] is None else [("model", BLUE), ("baseline", ORANGE)]
    figure, [panel] = new_figure(7, 1.2 + 0.17 * len(shown) * (1 + len(series)) * 2 / 3)
    places, height = np.arange(len(shown)), 0.8 / len(series)
    for number, (name, colour) in enumerate(series):
        shares = column(shown, name)
        bars = panel.barh(places - 0.4 + (number + 0.5) * height, shares, height, color=colour, label=name.capitalize())
        panel.bar_label(bars, [f"{share:.1%}" if share else "none" for share in shares], padding=3, fontsize=8)
    name_rows(panel, [label(row["column"], 40) for row in shown])
    panel.set_xlabel("Share of the importance of all columns")
    panel.margins(x=0.1)
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    rest = f" ({len(shown)} of {len(rows):,})" if len(shown) < len(rows) else ""
    panel.set_title(f"The columns that the scores rest on{rest}", fontsize=10)
    panel.legend(frameon=False, fontsize=9, loc="lower right")
    return figure


def plot_effects(source: Any) -> Figure:
    """The model's `effects`, on one scale, for the 12 columns that it leans on most.

    A number's steps are drawn equally wide. A category's eight commonest values are drawn, and last comes a blank.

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
    >>> from fairgenml.report import plot_effects
    >>> X, y, s = make_loans(2_000)
    >>> model = FairAutoML(max_evaluations=3, learners=["additive"], random_state=0).fit(X, y, s)
    >>> plot_effects(model).savefig("effects.png")
    """
    effects = _part_of(source, "effects")
    drawn = effects["drawn"]
    figure, panels = new_grid(len(drawn), 3, 2.3, sharey=True)
    for panel, effect in zip(panels, drawn, strict=True):
        panel.axhline(0, color=GREY, linewidth=0.8)
        *values, blank = effect["log_odds"][: -1 if effect["categorical"] else None]  # without "(other)"
        if len(edges := effect["edges"]) >= _FEWEST_EDGES:
            ticks, end = _draw_steps(panel, edges, values)
        else:
            ticks, end = _draw_bars(panel, effect["values"], values[:_MOST_BARS])
        panel.plot(end, blank, "D", color=ORANGE, markersize=5)
        names = [label(text, 16) for text in ticks.values()]
        panel.set_xticks([*ticks, end], [*names, "blank"], rotation=35, ha="right", rotation_mode="anchor", fontsize=8)
        panel.set_title(label(effect["column"], 34), fontsize=9)
    figure.supylabel(f"Added to the log-odds of {label(repr(effects['positive']), 30)}", fontsize=9)
    what = "The scorecard" if effects["method"] == "scorecard" else "Mean contributions, on synthetic rows"
    some = f": {len(drawn)} of {effects['columns']:,} columns" if len(drawn) < effects["columns"] else ""
    figure.suptitle(what + some, fontsize=10)
    return figure


def _draw_steps(panel: Any, edges: list[str], log_odds: list[float]) -> tuple[dict[float, str], float]:
    """The labels by their places, and the place for a blank."""
    panel.stairs(log_odds[: len(edges) + 1], baseline=None, color=BLUE, linewidth=1.8)
    places = np.unique(np.linspace(0, len(edges) - 1, _MOST_TICKS).round().astype(int))
    return {place + 1: edges[place] for place in places}, 1.15 * (len(edges) + 1)


def _draw_bars(panel: Any, names: list[str], log_odds: list[float]) -> tuple[dict[float, str], float]:
    panel.bar(range(len(log_odds)), log_odds, 0.7, color=BLUE)
    return dict(enumerate(names[: len(log_odds)])), len(log_odds)
