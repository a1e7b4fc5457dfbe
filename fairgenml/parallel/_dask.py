"""Workers on a Dask cluster. Dask repeats the task of a worker that is lost, but cannot stop a running one."""

from __future__ import annotations

import threading
from concurrent.futures import CancelledError, Future
from functools import cached_property
from typing import Any

import cloudpickle

from fairgenml._errors import SearchError
from fairgenml.parallel._workers import DIED, Reply, Shared, T, Task, Worker, failure, run_task


def dask_workers(client: Any, n_jobs: int | None) -> list[Worker]:
    threads = sum(client.nthreads().values())
    if not threads:
        raise SearchError("The Dask cluster has no workers. Start some, and call client.wait_for_workers(1).")
    scattered: list[Any] = []
    return [DaskWorker(client, scattered) for _ in range(min(threads, n_jobs) if n_jobs and n_jobs > 0 else threads)]


class DaskWorker(Worker):
    """One thread's worth of a Dask cluster. All have the same list `scattered`, for the shared values' future."""

    def __init__(self, client: Any, scattered: list[Any]) -> None:
        self._client, self._scattered = client, scattered
        self._running: Any = None  # until the task ends, even if abandoned, so that no other is queued behind it

    def share(self, shared: Shared) -> None:
        super().share(shared)
        self._scattered.clear()

    def is_ready(self) -> bool:
        if not self._scattered or self._scattered[0].status != "finished":  # at first, or when every copy is lost
            if not self._client.nthreads():
                return False
            self._scattered[:] = self._client.scatter([_PerThread(self._shared.pickled)], broadcast=True, hash=False)
        return self._running is None

    def submit(self, task: Task[T], on: str, seconds_left: float) -> Future[Reply[T]]:
        from distributed import KilledWorker

        reply: Future[Reply[T]] = Future()

        def relay(remote: Any) -> None:
            self._running = None
            try:
                reply.set_result(remote.result())
            except CancelledError:
                reply.set_result(Reply("unfinished"))
            except Exception as error:
                reply.set_result(DIED if isinstance(error, KilledWorker) else failure(error))

        pickled = cloudpickle.dumps(task)  # or Dask would search its arguments for tasks of its own
        self._running = self._client.submit(_run, self._scattered[0], pickled, on, seconds_left, pure=False)
        self._running.add_done_callback(relay)
        return reply

    def close(self) -> None:
        for remote in filter(None, [self._running, *self._scattered]):
            remote.release()


class _PerThread(threading.local):
    """The shared values on a Dask worker. Each thread unpickles a copy of its own, since tasks keep caches in it."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    @cached_property
    def values(self) -> dict[str, object]:
        return cloudpickle.loads(self.pickled)

    def __reduce__(self) -> tuple[Any, ...]:
        return _PerThread, (self.pickled,)


def _run(shared: _PerThread, pickled_task: bytes, on: str, seconds_left: float) -> Reply[Any]:
    return run_task(cloudpickle.loads(pickled_task), shared.values[on], seconds_left)
