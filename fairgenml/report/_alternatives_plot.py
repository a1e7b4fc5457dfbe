"""The alternatives that a search tried, against the baseline."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._errors import InputError
from fairgenml.report._drawing import BLUE, GREY, INK, ORANGE, SKY, VERMILION, column, label, new_grid
from fairgenml.report._numbers import NAMES, group_of, search_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS, _PANELS_A_ROW = 6, 3
_REACH, _LEAST_REACH = 4, 0.05  # allowed losses, and a share of the baseline's value: how far from it the axis goes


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
    if not (found := search_of(source)["alternatives"]):
        raise InputError("This search recorded no alternatives to a baseline. Fit it again.")
    baseline, model, limit = found["baseline"], found["model"], found["limit"]
    ratios = {name: value for name, value in baseline.items() if name != "performance" and value is not None}
    groups = sorted(ratios, key=lambda name: (ratios[name] == 1, ratios[name]))
    groups = groups[: min(max(sum(value != 1 for value in ratios.values()), 1), _MOST_PANELS)]
    figure, panels = new_grid(len(groups), _PANELS_A_ROW, 3.0, sharey=True)
    points = found["table"][1:] if found["same_rate"] else []
    own, performance = baseline["performance"], np.array(found["trials"]["performance"], float)
    reach = max(_REACH * abs(own - (own if limit is None else limit)), _LEAST_REACH * abs(own))
    reach = max([reach, *(abs(point[found["metric"]] - own) for point in points)])
    near, kept = np.abs(performance - own) <= reach, np.array(found["trials"]["constraints_met"], bool)
    near |= (performance < own) == (found["metric"] == "cost")  # only those that are far worse are left out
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
        for name, marked, colour, marker, size in (
            ("Baseline", baseline, ORANGE, "s", 8),
            ("Model", model, BLUE, "*", 15),
        ):
            where = np.array([marked[group], marked["performance"]], float)
            panel.plot(*where, marker, color=colour, mec=INK, mew=0.5, markersize=size, label=name)
        panel.set_xlabel(f"Ratio of {label(group_of(group), 34)}", fontsize=9)
    for panel in panels[::_PANELS_A_ROW]:
        panel.set_ylabel(NAMES[found["metric"]], fontsize=9)
    hidden = f"; {(~near).sum():,} far worse are not drawn" * (not near.all())
    figure.suptitle(f"Alternatives at the baseline's selection rate (the search's own estimates{hidden})", fontsize=10)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False, fontsize=8.5
    )
    return figure
