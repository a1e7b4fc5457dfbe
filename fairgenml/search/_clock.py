"""The time budget, and Ctrl-C."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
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

    def interrupt(self, *_: object) -> None:
        """The first Ctrl-C uses up the budget; the second raises as usual."""
        self.interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def on_interrupt(handler: Callable[..., None]) -> Iterator[None]:
    """Handle Ctrl-C for a while, unless the caller has a handler of their own."""
    main = threading.current_thread() is threading.main_thread()
    if not main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
