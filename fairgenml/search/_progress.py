"""The live display of a search, in a terminal or a notebook."""

from __future__ import annotations

import math
import time
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from fairgenml.search._clock import Clock
from fairgenml.search._front import Point

_SHOWN = ("fitness", "dp", "eo", "abroca", "mcc", "tpr")


class Progress:
    """A few lines that are redrawn where that can be done, and otherwise printed every few seconds."""

    def __init__(self, verbose: bool | str, clock: Clock) -> None:
        self._console = Console(stderr=True)
        self._redraws = self._console.is_terminal or self._console.is_jupyter
        self._on = self._redraws if verbose == "auto" else bool(verbose)
        self._clock, self._last = clock, -math.inf
        self._display: Any = None

    def show(self, stage: str, trials: int, best: Point | None, baseline: Point | None, force: bool = False) -> None:
        if not self._on or (not force and time.monotonic() - self._last < (0.25 if self._redraws else 5)):
            return
        self._last, left = time.monotonic(), self._clock.left()
        timing = f"{_duration(left)} left" if left < math.inf else f"{_duration(self._clock.elapsed)} spent"
        lines = [f"{timing}, {stage}, {trials:,} genomes"]
        if best and baseline:
            lines[0] += " (the search's own estimates)"
            lines += [
                f"{name:<10}" + "  ".join(f"{metric} {point[metric]:.3f}" for metric in _SHOWN)
                for name, point in (("best", best), ("baseline", baseline))
            ]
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
