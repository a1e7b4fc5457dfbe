"""What all plots share: colours, figures, marks, safe labels, and embedding in a page."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.report._numbers import clipped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with the common kinds of colour blindness can tell apart
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY)
MARKERS = "osD^vP"
GREY, INK, GRID = "#9a9a9a", "#222222", "#e8e8e8"
SAME_RATE = "Baseline at the same selection rate"


def new_figure(
    width: float, height: float, rows: int = 1, columns: int = 1, **options: Any
) -> tuple[Figure, list[Any]]:
    """A figure that pyplot does not know of, so that nothing global changes."""
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")
    figure._repr_png_ = lambda: _render(figure, "png")  # type: ignore[attr-defined]
    panels = figure.subplots(rows, columns, squeeze=False, **options).ravel().tolist()
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
        panel.set_axisbelow(True)
    return figure, panels


def new_grid(count: int, most_across: int, height: float, **options: Any) -> tuple[Figure, list[Any]]:
    """So many panels, in rows of that height across a page."""
    rows, columns = -(-count // most_across), min(count, most_across)
    figure, panels = new_figure(9.3, 0.9 + height * rows, rows, columns, **options)
    for place in range(count, len(panels)):
        panels[place].remove()
        panels[place - columns].tick_params(labelbottom=True)
    return figure, panels[:count]


def name_rows(panel: Any, names: list[str]) -> None:
    """The rows 0, 1, 2 and so on of a panel, from the top down."""
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)


def legend_below(figure: Figure, handles: Iterable[Any], names: Iterable[str], columns: int, **options: Any) -> None:
    figure.legend(handles, list(names), loc="outside lower center", ncols=columns, frameon=False, **options)


def label(text: object, most: int = 60) -> str:
    """A user's text, safe from matplotlib's mathematics and from XML's forbidden characters, and not too long."""
    return clipped(text, most).replace("$", r"\$")


def column(rows: list[Json], name: str) -> Array:
    """NaN where a value is undefined."""
    return np.array([row[name] for row in rows], float)


def as_svg(figure: Figure) -> bytes:
    return _render(figure, "svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))


def as_data_uri(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(as_svg(figure)).decode()


def _render(figure: Figure, kind: str, **options: Any) -> bytes:
    from matplotlib import rc_context

    buffer = io.BytesIO()
    # Text stays text, so the reader's browser supplies the letters that matplotlib's font lacks.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fairgenml"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format=kind, **options)
    return buffer.getvalue()
