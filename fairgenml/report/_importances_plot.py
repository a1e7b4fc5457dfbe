"""The columns that a model leans on, beside those that its baseline does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._errors import InputError
from fairgenml.report._drawing import BLUE, ORANGE, column, label, new_figure
from fairgenml.report._numbers import numbers_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS = 15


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

    is_model = hasattr(source, "_describe_importances")
    rows = source._describe_importances() if is_model else numbers_of(source)["importances"]
    if not rows:
        raise InputError("This audit holds no importances. Pass a fitted FairAutoML, or the audit that it returns.")
    shown = sorted(rows, key=lambda row: -max(row["model"], row["baseline"] or 0))[:_MOST_COLUMNS]
    shown.sort(key=lambda row: -row["model"])
    series = [("model", BLUE), ("baseline", ORANGE)][: 1 if rows[0]["baseline"] is None else 2]
    figure, [panel] = new_figure(7, 1.2 + 0.17 * len(shown) * (1 + len(series)) * 2 / 3)
    places, height = np.arange(len(shown)), 0.8 / len(series)
    for number, (name, colour) in enumerate(series):
        shares = column(shown, name)
        bars = panel.barh(places - 0.4 + (number + 0.5) * height, shares, height, color=colour, label=name.capitalize())
        panel.bar_label(bars, [f"{share:.1%}" if share else "none" for share in shares], padding=3, fontsize=8)
    panel.set_yticks(places, [label(row["column"], 40) for row in shown])
    panel.set(ylim=(len(shown) - 0.5, -0.5), xlabel="Share of the importance of all columns")
    panel.margins(x=0.1)
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    rest = f" ({len(shown)} of {len(rows):,})" * (len(shown) < len(rows))
    panel.set_title(f"The columns that the scores rest on{rest}", fontsize=10)
    panel.legend(frameon=False, fontsize=9, loc="lower right")
    return figure
