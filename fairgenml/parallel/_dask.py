"""Workers on a Dask cluster, used when joblib's active backend is Dask."""

from __future__ import annotations

import threading
from concurrent.futures import CancelledError, Future
from typing import Any

import cloudpickle

from fairgenml._errors import SearchError
from fairgenml.parallel._tasks import DIED, Reply, Shared, T, Task, run_task
from fairgenml.parallel._workers import pickle_shared


class _PerThread:
    """The shared values on a Dask worker. Each thread unpickles a copy of its own, since tasks keep caches in it."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled
        self.copies: dict[int, Shared] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _PerThread, (self.pickled,)


def _run_on_copy(shared: _PerThread, pickled_task: bytes, on: str, seconds_left: float) -> Reply[Any]:
    thread = threading.get_ident()
    if thread not in shared.copies:
        shared.copies[thread] = cloudpickle.loads(shared.pickled)
    return run_task(cloudpickle.loads(pickled_task), shared.copies[thread][on], seconds_left)


class DaskWorkers:
    """The threads of a Dask cluster. Dask repeats the task of a worker that is lost, but cannot stop a running one."""

    def __init__(self, client: Any, n_jobs: int | None) -> None:
        threads = sum(client.nthreads().values())
        if not threads:
            raise SearchError("The Dask cluster has no workers. Start some, and call client.wait_for_workers(1).")
        self.size, self._client = min(threads, n_jobs) if n_jobs and n_jobs > 0 else threads, client
        self._running: set[Any] = set()
        self._scattered: Any = None

    def share(self, values: Shared) -> None:
        self._pickled = pickle_shared(values)

    def has_room(self) -> bool:
        if self._scattered is None or self._scattered.status != "finished":  # at first, or when every copy is lost
            if not self._client.nthreads():
                return False
            [self._scattered] = self._client.scatter([_PerThread(self._pickled)], broadcast=True, hash=False)
        return len(self._running) < self.size

    def submit(self, task: Task[T], on: str, seconds_left: float) -> Future[Reply[T]]:
        reply: Future[Reply[T]] = Future()

        def relay(remote: Any) -> None:
            from distributed import KilledWorker

            self._running.discard(remote)
            try:
                reply.set_result(remote.result())
            except KilledWorker:
                reply.set_result(DIED)
            except CancelledError:
                reply.set_result(Reply("unfinished"))
            except Exception as error:  # the scheduler reports it as the task's failure
                reply.set_exception(error)

        # The task travels as bytes, or Dask would search its arguments for tasks of its own.
        remote = self._client.submit(
            _run_on_copy, self._scattered, cloudpickle.dumps(task), on, seconds_left, pure=False
        )
        self._running.add(remote)
        remote.add_done_callback(relay)
        return reply

    def abandon(self, future: Future[Reply[Any]]) -> None:
        """The task stays known to Dask until it ends, so that no other is queued behind it."""

    def close(self) -> None:
        for remote in [*self._running, self._scattered]:
            if remote is not None:
                remote.release()
