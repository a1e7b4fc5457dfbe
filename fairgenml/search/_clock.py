"""The time budget, and Ctrl-C."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self, budget: float | None, started: float) -> None:
        self.budget = math.inf if budget is None else float(budget)
        self.earlier = 0.0  # seconds that a resumed run had already spent
        self.interrupted = False
        self._started = started

    @property
    def elapsed(self) -> float:
        return self.earlier + time.monotonic() - self._started

    def left(self, reserve: float = 0.0) -> float:
        """Seconds for work that the run can do without, keeping `reserve` back."""
        return 0.0 if self.interrupted else self.budget - self.elapsed - reserve

    def left_at_most(self) -> float:
        """Seconds for work that the run cannot do without. It may use most of the grace beyond this call's budget."""
        return self.budget + max(2.0, 0.02 * self.budget) - 0.7 - (self.elapsed - self.earlier)

    @contextmanager
    def catching_interrupt(self) -> Iterator[None]:
        """The first Ctrl-C uses up the budget; the second raises as usual. A user's own handler is left alone."""
        if threading.current_thread() is not threading.main_thread() or (
            signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        ):
            yield
            return

        def first(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, first)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
