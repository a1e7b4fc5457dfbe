"""Where calls run: in joblib's worker processes, or in this process where it may not start any."""

from __future__ import annotations

import os
import sys
from abc import ABC, abstractmethod
from concurrent.futures import BrokenExecutor, Future
from typing import Any

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from fairgenml._errors import InputError, SearchError
from fairgenml.search._bench import Bench
from fairgenml.search._calls import Call, Reply, answer, answer_loaded, load_bench, start_worker

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_IDLE_SECONDS = 120
_spare: list[ProcessPoolExecutor] = []  # idle workers that the next fit need not start
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_spare.clear)


class Workers(ABC):
    size: int

    @abstractmethod
    def load(self, bench: Bench) -> None:
        """Send the data, once."""

    @abstractmethod
    def has_room(self) -> bool:
        """Whether a call would start at once."""

    @abstractmethod
    def submit(self, call: Call, seconds_left: float) -> Future[Reply]: ...

    @abstractmethod
    def abandon(self, future: Future[Reply]) -> None:
        """Stop a running call, as far as that can be done."""

    @abstractmethod
    def close(self) -> None: ...


def pickle_bench(bench: Bench) -> bytes:
    try:
        return cloudpickle.dumps(bench)
    except Exception as error:
        raise InputError(
            f"Your learner or metric cannot be sent to a worker process: {error}. Remove what cannot be pickled."
        ) from error


class InProcess(Workers):
    """For a daemon process, which may have no children. Only a learner that watches the deadline can be stopped."""

    size = 1

    def load(self, bench: Bench) -> None:
        self._bench = bench
        self._limits = threadpool_limits(1)

    def has_room(self) -> bool:
        return True

    def submit(self, call: Call, seconds_left: float) -> Future[Reply]:
        future: Future[Reply] = Future()
        future.set_result(answer(self._bench, call, seconds_left))
        return future

    def abandon(self, future: Future[Reply]) -> None:
        """A call here is over before `submit` returns."""

    def close(self) -> None:
        if hasattr(self, "_limits"):
            self._limits.restore_original_limits()


class _Seat:
    """One worker in an executor of its own, so that it can be killed, or die, without harm to the others."""

    def __init__(self) -> None:
        self.executor = _spare.pop() if _spare else None
        self.loading = False
        self.failed_loads = 0
        self.work: Future[Any] = self.send(load_bench, None, [])

    def send(self, function: Any, *arguments: Any) -> Future[Any]:
        if self.executor is None:
            self.executor = ProcessPoolExecutor(
                1, timeout=_IDLE_SECONDS, initializer=start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
            )
        try:
            self.work = self.executor.submit(function, *arguments)
        except BrokenExecutor as error:
            self.work = Future()
            self.work.set_exception(error)
        return self.work

    def kill(self) -> None:
        if self.executor is not None:
            self.executor.shutdown(wait=True, kill_workers=True)
            self.executor = None


class Processes(Workers):
    """Even one job runs in a worker, because only a process can be stopped in the middle of a slow fit."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._seats = [_Seat() for _ in range(size)]

    def load(self, bench: Bench) -> None:
        self._pickled = pickle_bench(bench)
        for seat in self._seats:
            self._reload(seat)

    def has_room(self) -> bool:
        return self._free_seat() is not None

    def submit(self, call: Call, seconds_left: float) -> Future[Reply]:
        seat = self._free_seat()
        assert seat is not None, "submit is called only after has_room"
        seat.loading = False
        return seat.send(answer_loaded, call, seconds_left)

    def abandon(self, future: Future[Reply]) -> None:
        for seat in self._seats:
            if seat.work is future:
                seat.kill()

    def close(self) -> None:
        for seat in self._seats:
            if seat.executor is not None and seat.work.done() and seat.work.exception() is None:
                seat.send(load_bench, None, [])
                _spare.append(seat.executor)
            else:
                seat.kill()

    def _reload(self, seat: _Seat) -> None:
        seat.loading = True
        seat.send(load_bench, self._pickled, sys.path)

    def _free_seat(self) -> _Seat | None:
        for seat in self._seats:
            if seat.executor is None:
                self._reload(seat)
            elif not seat.work.done():
                continue
            elif error := seat.work.exception():
                seat.failed_loads += seat.loading
                if seat.failed_loads >= 3:
                    raise SearchError(f"A worker process cannot start, or cannot take the data: {error}") from error
                seat.kill()
                self._reload(seat)
            elif not seat.loading and seat.work.result().status == "unloaded":
                self._reload(seat)
            else:
                seat.failed_loads = 0
                return seat
        return None
