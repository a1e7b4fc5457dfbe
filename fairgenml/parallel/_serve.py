"""The inside of a local worker process: it reads a function from a pipe, calls it, and writes back the reply."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

import cloudpickle

from fairgenml.parallel._tasks import Reply, T, Task, failure, run_task

_IDLE_SECONDS = 120  # long enough for the next fit in a loop or a notebook to find the worker still there
_shared: dict[str, object] = {}


def serve(connection: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # how a parent that exits ends its daemons
    multiprocessing.current_process().daemon = False  # a user's learner may start processes of its own
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    try:
        with suppress(EOFError, OSError):  # the parent has gone
            while connection.poll(None if _shared else _IDLE_SECONDS):
                connection.send_bytes(_answer(connection.recv_bytes()))
    finally:
        for child in multiprocessing.active_children():
            child.terminate()


def preload(modules: Sequence[str], path: list[str]) -> Reply[None]:
    """A reused worker needs the parent's present path to import a user's learner."""
    sys.path.extend(entry for entry in path if entry not in sys.path)
    for module in modules:
        import_module(module)
    return Reply("ok")


def receive(pickled: bytes | None) -> Reply[None]:
    """Take the shared values, or with None, let go of them."""
    _shared.clear()
    _shared.update(cloudpickle.loads(pickled) if pickled else {})
    return Reply("ok")


def run_on_shared(task: Task[T], on: str, seconds_left: float) -> Reply[T]:
    return run_task(task, _shared[on], seconds_left)


def _answer(request: bytes) -> bytes:
    try:
        return cloudpickle.dumps(cloudpickle.loads(request)())
    except Exception as error:  # a user's object could not be unpickled here, or pickled for the way back
        return cloudpickle.dumps(failure(error))


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its workers, and a busy one is not reading the pipe."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
