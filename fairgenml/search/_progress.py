"""The live display of a search, in a terminal or a notebook."""

from __future__ import annotations

import math
import time
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from fairgenml.search._archive import Archive
from fairgenml.search._budget import Budget

_SHOWN = ("fitness", "dp", "eo", "abroca", "mcc", "tpr", "selection_rate")


class Progress:
    """A few lines that are redrawn where that can be done, and otherwise printed every few seconds."""

    def __init__(self, verbose: bool | str, budget: Budget) -> None:
        self._console = Console(stderr=True)
        self._redraws = self._console.is_terminal or self._console.is_jupyter
        self._on = self._redraws if verbose == "auto" else bool(verbose)
        self._budget, self._last = budget, -math.inf
        self._display: Any = None
        self._archive: Archive | None = None
        self._gained = 0, 0.0  # the genomes and the seconds up to the last gain

    def enter(self, stage: str, archive: Archive | None = None) -> None:
        self._stage = stage
        if archive is not None:
            self._archive = archive

    def finish(self, winner: dict[str, float], baseline: dict[str, float]) -> None:
        self._stage, self._last = "done", -math.inf
        self.refresh(winner, baseline)

    def refresh(self, winner: dict[str, float] | None = None, baseline: dict[str, float] | None = None) -> None:
        if self._archive and self._archive.gained.trials != self._gained[0]:
            self._gained = self._archive.gained.trials, self._budget.elapsed
        if not self._on or time.monotonic() - self._last < (0.25 if self._redraws else 5):
            return
        self._last, most, archive = time.monotonic(), self._budget.seconds, self._archive
        timing = f"{_duration(self._budget.elapsed)} spent" + (
            f" of at most {_duration(most)}" if most < math.inf else ""
        )
        stage = self._stage + " (Ctrl-C again stops at once)" * self._budget.interrupted
        lines = [f"{timing}, {stage}, {len(archive.trials) if archive else 0:,} genomes"]
        if archive and archive.leaders:
            lines[0] += f"; last gain beyond noise at genome {self._gained[0]:,}, {_duration(self._gained[1])}"
            points = {
                "best": winner or archive.best.solved.point.metrics,
                "baseline": baseline or archive.baseline.point.metrics,
            }
            lines += [
                f"{name:<10}" + "  ".join(f"{metric} {figures[metric]:.3f}" for metric in _SHOWN)
                for name, figures in points.items()
            ]
            lines.append("These are the search's own estimates.")
        self._draw("\n".join(lines))

    def close(self) -> None:
        if isinstance(self._display, Live):
            self._display.stop()

    def _draw(self, text: str) -> None:
        if self._console.is_jupyter:
            from IPython.display import DisplayHandle

            fresh, self._display = self._display is None, self._display or DisplayHandle()
            (self._display.display if fresh else self._display.update)({"text/plain": text}, raw=True)
        elif self._redraws:
            self._display = self._display or Live(console=self._console, auto_refresh=False, redirect_stdout=False)
            self._display.start()
            self._display.update(Text(text), refresh=True)
        else:
            self._console.print(Text(text), soft_wrap=True)


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(max(seconds, 0))))
