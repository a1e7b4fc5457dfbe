"""Workers in local processes. Even one job runs in a process, because only a process can be stopped in mid-fit.

joblib's loky starts them, which needs no `__main__` guard and no fork. Its executor is not used: that replaces a
worker that has grown by 300 MB, as a large table makes it, and its manager thread dies with a KeyError if a worker
is killed just after a task was submitted.
"""

from __future__ import annotations

import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import cloudpickle
from joblib.externals.loky.backend import get_context
from joblib.externals.loky.backend.utils import kill_process_tree

from fairgenml._errors import SearchError
from fairgenml.parallel._serve import preload, receive, run_on_shared, serve
from fairgenml.parallel._tasks import DIED, Reply, Shared, T, Task
from fairgenml.parallel._workers import pickle_shared

# One thread each, or the workers would fight over the cores; and a traceback from a library that crashes.
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "PYTHONFAULTHANDLER"), "1"
)
_MOST_STARTS = 3  # in a row that fail; one may be bad luck, such as a worker that timed out as it was taken
_spare: list[WorkerProcess] = []  # idle workers that the next fit need not start
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spare.clear)


class WorkerProcess:
    """One process with a pipe of its own, so that it can be killed, or die, without harm to the others."""

    latest: Future[Reply[Any]]  # of the last request
    received: Future[Reply[None]]  # of the request that carried the shared values

    def __init__(self) -> None:
        self._pipe, far_end = multiprocessing.Pipe()
        arguments = (far_end, os.getpid())
        self._process = get_context("loky").Process(target=serve, args=arguments, env=_ENVIRONMENT, daemon=True)
        self._process.start()
        far_end.close()
        self._requests = ThreadPoolExecutor(1)  # waits on the pipe, one request after another

    def request(self, function: Callable[[], Reply[T]]) -> Future[Reply[T]]:
        self.latest = self._requests.submit(self._exchange, function)
        return self.latest

    def is_alive(self) -> bool:
        return not self._pipe.closed and self._process.is_alive()

    def kill(self) -> None:
        if self._process.is_alive():
            kill_process_tree(self._process)
        self._requests.shutdown()
        self._pipe.close()

    def _exchange(self, function: Callable[[], Reply[T]]) -> Reply[T]:
        request = cloudpickle.dumps(function)
        try:
            self._pipe.send_bytes(request)
            while not self._pipe.poll(1):
                if not self._process.is_alive():  # a process that it forked can hold the pipe open
                    raise EOFError
            reply = self._pipe.recv_bytes()
        except (EOFError, OSError):
            self._pipe.close()
            return DIED
        return cloudpickle.loads(reply)


class LocalProcesses:
    """Worker processes on this machine. They import `modules` at once, and one that dies is replaced."""

    def __init__(self, size: int, modules: Sequence[str]) -> None:
        self.size, self._modules = size, modules
        self._workers = [self._start() for _ in range(size)]
        self._failed_starts = [0] * size

    def share(self, values: Shared) -> None:
        self._pickled = pickle_shared(values)
        for worker in self._workers:
            worker.received = worker.request(partial(receive, self._pickled))

    def has_room(self) -> bool:
        self._free = next((place for place in range(self.size) if self._is_ready(place)), None)
        return self._free is not None

    def submit(self, task: Task[T], on: str, seconds_left: float) -> Future[Reply[T]]:
        assert self._free is not None, "submit is called only after has_room"
        return self._workers[self._free].request(partial(run_on_shared, task, on, seconds_left))

    def abandon(self, future: Future[Reply[Any]]) -> None:
        for worker in self._workers:
            if worker.latest is future:
                worker.kill()

    def close(self) -> None:
        for worker in self._workers:
            if worker.latest.done() and worker.is_alive():
                worker.request(partial(receive, None))
                _spare.append(worker)
            else:
                worker.kill()

    def _start(self) -> WorkerProcess:
        worker = None
        with suppress(IndexError):  # a fit in another thread may take the last spare one at any moment
            while not (worker := _spare.pop()).is_alive():
                worker.kill()
        worker = worker if worker and worker.is_alive() else WorkerProcess()
        worker.request(partial(preload, self._modules, list(sys.path)))
        return worker

    def _is_ready(self, place: int) -> bool:
        """Whether a worker is idle and has the shared values. If it is dead, start another in its place."""
        worker = self._workers[place]
        if not worker.latest.done():
            return False
        received = worker.received.result()
        self._failed_starts[place] = 0 if received.status == "ok" else self._failed_starts[place] + 1
        if self._failed_starts[place] >= _MOST_STARTS:
            raise SearchError(f"A worker process cannot start, or cannot take the data: {received.reason}")
        if received.status == "ok" and worker.is_alive():
            return True
        worker.kill()
        worker = self._workers[place] = self._start()
        worker.received = worker.request(partial(receive, self._pickled))
        return False
