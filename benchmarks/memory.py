"""Watch the memory of this process and its workers."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def watch_memory(every: float = 0.2) -> Iterator[dict[float, float]]:
    """Yield a mapping that fills with resident gigabytes, summed over all processes, by the seconds since the start."""
    readings: dict[float, float] = {}
    done, me, started = threading.Event(), psutil.Process(), time.monotonic()

    def watch() -> None:
        while not done.wait(every):
            with suppress(psutil.Error):
                resident = sum(each.memory_info().rss for each in [me, *me.children(recursive=True)])
                readings[time.monotonic() - started] = resident / 1e9

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield readings
    finally:
        done.set()
        watcher.join()
