"""Observed rates against the probabilities that were given."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fairgenml._errors import InputError
from fairgenml.report._drawing import BLUE, GREY, ORANGE, column, label, new_grid
from fairgenml.report._numbers import metrics_of, numbers_of, pick_view

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 12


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
    titles = numbers["attributes"] if attribute is None else [pick_view(numbers, attribute)]
    curves: dict[tuple[str | None, str], dict[str, list[Any]]] = {}
    for row in numbers["calibration"]:
        if row["attribute"] in (None, *titles):
            curves.setdefault((row["attribute"], row["group"]), {}).setdefault(row["classifier"], []).append(row)
    if not curves:
        raise InputError("This audit has no calibration. That needs outcomes, probabilities and 50 rows.")
    groups = {(row["attribute"], row["group"]): row for row in numbers["by_group"]}
    largest = sorted(curves, key=lambda each: -groups.get(each, numbers)["rows"])[:_MOST_PANELS]
    figure, panels = new_grid(len(largest), 4 if largest[6:] else 3, 2.5, sharex=True, sharey=True)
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
