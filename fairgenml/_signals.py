"""Short steps that a signal must not cut in two."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal that would stop the program does so when the block ends.

    One that the caller handles or ignores is left alone. So are all outside the main thread, which can set no handler.
    """
    received: list[int] = []

    def send_again() -> None:
        for number in sorted(received, key=lambda each: each == signal.SIGINT):  # last, since a program may catch it
            signal.raise_signal(number)

    with ExitStack() as stack:
        stack.callback(send_again)
        for number in _STOPPING if threading.current_thread() is threading.main_thread() else ():
            if (handler := signal.getsignal(number)) in (signal.SIG_DFL, signal.default_int_handler):
                stack.callback(signal.signal, number, handler)
                signal.signal(number, lambda arrived, _: received.append(arrived))
        yield
