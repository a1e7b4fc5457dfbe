"""The alternatives that a search tried, against the baseline."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._errors import InputError
from fairgenml.report._drawing import BLUE, GREY, INK, ORANGE, SKY, VERMILION, label, new_figure
from fairgenml.report._numbers import NAMES, search_of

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
    if not (found := search_of(source)["alternatives"]):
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
