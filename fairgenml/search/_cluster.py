"""Workers on a Dask cluster, used when joblib's active backend is Dask."""

from __future__ import annotations

import threading
from concurrent.futures import CancelledError, Future
from typing import Any

import cloudpickle

from fairgenml._errors import SearchError
from fairgenml.search._bench import Bench
from fairgenml.search._calls import WORKER_DIED, Call, Reply, answer
from fairgenml.search._workers import Workers, pickle_bench


class _Parcel:
    """The data as a worker holds it. Each thread unpacks its own bench, which is freed with the parcel."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled
        self.benches: dict[int, Bench] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self.pickled,)


def _answer(parcel: _Parcel, pickled_call: bytes, seconds_left: float) -> Reply:
    thread = threading.get_ident()
    if thread not in parcel.benches:
        parcel.benches[thread] = cloudpickle.loads(parcel.pickled)
    return answer(parcel.benches[thread], cloudpickle.loads(pickled_call), seconds_left)


class Cluster(Workers):
    """Dask repeats the call of a worker that is lost. It cannot stop a running call; learners watch the deadline."""

    def __init__(self, client: Any, cores: int) -> None:
        if cores < 1:
            raise SearchError("The Dask cluster has no workers. Start some, and call client.wait_for_workers(1).")
        self.size, self._client = cores, client
        self._running: set[Any] = set()
        self._parcel: Any = None

    def load(self, bench: Bench) -> None:
        self._pickled = pickle_bench(bench)

    def has_room(self) -> bool:
        if self._parcel is None or self._parcel.status != "finished":  # at first, or when every copy is lost
            if not self._client.nthreads():
                return False
            [self._parcel] = self._client.scatter([_Parcel(self._pickled)], broadcast=True, hash=False)
        return len(self._running) < self.size

    def submit(self, call: Call, seconds_left: float) -> Future[Reply]:
        from distributed import KilledWorker

        reply: Future[Reply] = Future()

        def relay(task: Any) -> None:
            self._running.discard(task)
            try:
                reply.set_result(task.result())
            except KilledWorker:
                reply.set_result(Reply("died", WORKER_DIED))
            except CancelledError:
                reply.set_result(Reply("unloaded"))
            except Exception as error:  # the scheduler reports it as the call's failure
                reply.set_exception(error)

        # The call travels as bytes, or Dask would search its tuples for tasks of its own.
        task = self._client.submit(_answer, self._parcel, cloudpickle.dumps(call), seconds_left, pure=False)
        self._running.add(task)
        task.add_done_callback(relay)
        return reply

    def abandon(self, future: Future[Reply]) -> None:
        """The call stays known to Dask until it ends, so that no other is queued behind it."""

    def close(self) -> None:
        for task in [*self._running, self._parcel]:
            if task is not None:
                task.release()
