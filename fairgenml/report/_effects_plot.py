"""What each value of a column adds to a model's log-odds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._errors import InputError
from fairgenml.report._drawing import BLUE, GREY, ORANGE, label, new_grid
from fairgenml.report._numbers import numbers_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS, _MOST_TICKS = 8, 6
_FEWEST_EDGES = 3  # with fewer, as in a column of 0 and 1, each step is a bar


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
    effects = source._describe_effects() if hasattr(source, "_describe_effects") else numbers_of(source)["effects"]
    if not effects:
        raise InputError("This audit holds no effects. Pass a fitted FairAutoML, or the audit that it returns.")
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
