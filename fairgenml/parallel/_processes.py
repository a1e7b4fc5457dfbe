"""A worker in a local process. Even one job runs in a process, because only a process can be stopped in mid-fit.

joblib's loky starts it, which needs no `__main__` guard and no fork. loky's executor is not used: that replaces a
worker that has grown by 300 MB, as a large table makes it, and its manager thread dies with a KeyError if a worker
is killed just after a task was submitted.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import psutil
from joblib.externals.loky.backend import get_context
from joblib.externals.loky.backend.utils import kill_process_tree

from fairgenml._errors import SearchError
from fairgenml.parallel._workers import DIED, Reply, Shared, T, Task, Worker, failure, run_task

# One thread each, or the workers would fight over the cores; and a traceback from a library that crashes.
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "PYTHONFAULTHANDLER"), "1"
)
_IDLE_SECONDS = 120  # long enough for the next fit in a loop or a notebook to find the worker still there
_MOST_STARTS = 3  # that fail in a row; one may be bad luck, such as a worker that timed out as it was taken
_spare: list[LocalWorker] = []  # idle workers that the next fit need not start
_values: dict[str, object] = {}  # in a worker: the shared values
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spare.clear)


def local_worker(modules: Sequence[str]) -> LocalWorker:
    try:
        worker = _spare.pop()  # with no test first, since a fit in another thread may take it meanwhile
    except IndexError:
        worker = LocalWorker()
    worker.start(modules)
    return worker


class LocalWorker(Worker):
    """A process with a pipe of its own, so that it can be killed, or die, without harm to the others."""

    def __init__(self) -> None:
        self._process: Any = None
        self._requests = ThreadPoolExecutor(1)  # waits on the pipe, for one request after another

    def start(self, modules: Sequence[str], failed_starts: int = 0) -> None:
        self._modules, self._failed_starts = modules, failed_starts
        if not self._is_alive():
            self.abandon()
            self._pipe, far_end = multiprocessing.Pipe()
            with far_end:
                arguments = (far_end, os.getpid())
                process = get_context("loky").Process(target=_serve, args=arguments, env=_ENVIRONMENT, daemon=True)
                process.start()
            self._process = process
        self._request(partial(_import, modules, list(sys.path)))

    def share(self, shared: Shared) -> None:
        self._shared = shared
        self._receipt: Future[Reply[None]] = self._request(partial(_receive, shared.pickled))

    def is_ready(self) -> bool:
        """A process that has died, or could not take the shared values, is replaced."""
        if not self._latest.done():
            return False
        receipt = self._receipt.result()
        if receipt.status == "ok" and self._is_alive():
            return True
        failed_starts = 0 if receipt.status == "ok" else self._failed_starts + 1
        if failed_starts >= _MOST_STARTS:
            raise SearchError(f"A worker process cannot start, or cannot take the data: {receipt.reason}")
        self.abandon()
        self.start(self._modules, failed_starts)
        self.share(self._shared)
        return False

    def submit(self, task: Task[T], on: str, seconds_left: float) -> Future[Reply[T]]:
        return self._request(partial(_run, task, on, seconds_left))

    def abandon(self) -> None:
        if self._process and self._process.is_alive():
            kill_process_tree(self._process)

    def close(self) -> None:
        if self._latest.done() and self._is_alive():
            self.share(Shared({}))
            _spare.append(self)
        else:
            self.abandon()
            self._requests.shutdown()

    def _is_alive(self) -> bool:
        return bool(self._process) and self._process.is_alive() and not self._pipe.closed

    def _request(self, function: Callable[[], Reply[T] | None]) -> Future[Reply[T]]:
        self._latest: Future[Any] = self._requests.submit(self._exchange, function)
        return self._latest

    def _exchange(self, function: Callable[[], Reply[T] | None]) -> Reply[T]:
        pipe, request = self._pipe, cloudpickle.dumps(function)
        with suppress(EOFError, OSError):
            pipe.send_bytes(request)
            while self._process.is_alive():  # the pipe may not tell, since a child of the worker can hold it open
                if pipe.poll(1):
                    return cloudpickle.loads(pipe.recv_bytes())
        pipe.close()
        return DIED


def _serve(pipe: Connection, parent: int) -> None:
    """The worker's whole life: read a function from the pipe, call it, and write back the reply."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    signal.signal(signal.SIGTERM, partial(_stop, pipe))  # how a parent that exits ends its daemons
    multiprocessing.current_process().daemon = False  # a user's learner may start processes of its own
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    with suppress(EOFError, OSError, SystemExit):
        while pipe.poll(None if _values else _IDLE_SECONDS):
            pipe.send_bytes(_answer(pipe.recv_bytes()))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # it is ending, and an exit within the exit would print a traceback
    for child in multiprocessing.active_children():
        child.terminate()


def _stop(pipe: Connection, *_: object) -> None:
    pipe.close()  # so that the worker ends even where the exit is caught, as a task's own is
    sys.exit()


def _answer(request: bytes) -> bytes:
    try:
        return cloudpickle.dumps(cloudpickle.loads(request)() or Reply("ok"))
    except (Exception, SystemExit) as error:  # a user's object called exit, or could not be unpickled or pickled
        return cloudpickle.dumps(failure(error))


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its workers, and a busy one is not reading the pipe.

    On Windows an orphan keeps its `os.getppid()`, so that cannot tell.
    """
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and not (psutil.POSIX and process.status() == psutil.STATUS_ZOMBIE):
            time.sleep(0.2)
    try:
        for child in psutil.Process().children(recursive=True):  # of a user's learner
            with suppress(psutil.Error):
                child.terminate()
    finally:
        os._exit(1)


def _import(modules: Sequence[str], path: list[str]) -> None:
    """A reused worker needs the parent's present path to import a user's learner."""
    sys.path.extend(entry for entry in path if entry not in sys.path)
    for module in modules:
        import_module(module)


def _receive(pickled: bytes) -> None:
    _values.clear()
    _values.update(cloudpickle.loads(pickled))


def _run(task: Task[T], on: str, seconds_left: float) -> Reply[T]:
    return run_task(task, _values[on], seconds_left)
