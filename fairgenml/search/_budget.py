"""The one clock of a search: its time budget, and Ctrl-C."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_GRACE_SECONDS, _GRACE_SHARE = 2.0, 0.02  # `fit` promises to return within the larger of these after its budget
_WRAP_UP = 0.7  # seconds of the grace that go to stopping the workers and building the result


class Budget:
    """The seconds that a search may take, and how many are left."""

    def __init__(self, seconds: float | None, started: float) -> None:
        self.seconds = math.inf if seconds is None else float(seconds)
        self.earlier = 0.0  # seconds that a resumed run had already spent
        self.interrupted = False
        self._started = started

    @property
    def elapsed(self) -> float:
        return self.earlier + time.monotonic() - self._started

    def left(self, reserve: float = 0.0) -> float:
        """Seconds for trying more genomes, keeping `reserve` back."""
        return 0.0 if self.interrupted else self.seconds - self.elapsed - reserve

    def left_to_finish(self, reserve: float = 0.0, despite_interrupt: bool = False) -> float:
        """Seconds for making a model. That may use most of the grace, and an earlier run's time does not count."""
        if self.interrupted and not despite_interrupt:
            return 0.0
        grace = max(_GRACE_SECONDS, _GRACE_SHARE * self.seconds) - _WRAP_UP
        return self.seconds + grace - (self.elapsed - self.earlier) - reserve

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
