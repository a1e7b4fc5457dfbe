"""Workers on a Dask cluster. Dask repeats the task of a worker that is lost, but cannot stop a running one."""

from __future__ import annotations

import math
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import cloudpickle

from fairgenml._errors import SearchError
from fairgenml.parallel._workers import DIED, Reply, Shared, T, Task, Worker, failure, run_task

_LOOK_AGAIN = 1.0  # seconds between looks at which workers the cluster has


def in_dask_task() -> bool:
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def dask_workers(client: Any, n_jobs: int | None) -> list[Worker]:
    threads = sum(client.nthreads().values())
    if not threads:
        raise SearchError("The Dask cluster has no workers. Start some, and call client.wait_for_workers(1).")
    cluster = _Cluster(client)
    return [DaskWorker(cluster, place) for place in range(min(threads, n_jobs) if n_jobs and n_jobs > 0 else threads)]


class _Cluster:
    """What the workers of one search have in common: the client, and the shared values on the cluster.

    Those are sent once, and each Dask worker then keeps them under a key of its own. Replicas of one key, which
    `broadcast=True` makes, are dropped every two seconds by Dask's default policy ReduceReplicas.
    """

    def __init__(self, client: Any) -> None:
        from distributed import worker_client

        self.client = client
        self._sent: Any = None
        self._copies: dict[str, Any] = {}  # by a Dask worker's address
        self._addresses: list[str] = []  # one for each thread
        self._looked = -math.inf
        self._first = secrets.randbits(32)  # so that searches which each take a few threads do not take the same
        self._away = ExitStack()
        if in_dask_task():  # this gives up the task's thread, which the tasks that it waits for may need
            self._away.enter_context(worker_client())

    def copy_for(self, place: int, shared: Shared) -> tuple[str, Any] | None:
        """The address of that thread and the future of its copy, or None while there is none."""
        if time.monotonic() - self._looked > _LOOK_AGAIN:
            threads, self._looked = self.client.nthreads(), time.monotonic()
            self._addresses = [address for address, count in threads.items() for _ in range(count)]
            self._copies = {address: copy for address, copy in self._copies.items() if address in threads}
        if place >= len(self._addresses):
            return None
        address = self._addresses[(self._first + place) % len(self._addresses)]
        if address not in self._copies:
            if self._sent is None or self._sent.status != "finished":  # at first, or when its worker is lost
                [self._sent] = self.client.scatter([_PerThread(shared.pickled)], hash=False)
            self._copies[address] = self.submit(address, _kept, self._sent)
        copy = self._copies[address]
        if copy.status in ("cancelled", "lost"):
            del self._copies[address]
            self._looked = -math.inf
        return (address, copy) if copy.status in ("finished", "error") else None

    def submit(self, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.client.submit(function, *arguments, workers=[address], allow_other_workers=True, pure=False)

    def forget(self) -> None:
        for remote in filter(None, [*self._copies.values(), self._sent]):
            remote.release()
        self._sent, self._copies = None, {}

    def close(self) -> None:
        with self._away:
            self.forget()


class DaskWorker(Worker):
    """One thread's worth of a Dask cluster."""

    def __init__(self, cluster: _Cluster, place: int) -> None:
        self._cluster, self._place = cluster, place
        self._running: Any = None  # until the task ends, even if abandoned, so that no other is queued behind it

    def share(self, shared: Shared) -> None:
        super().share(shared)
        self._cluster.forget()

    def is_ready(self) -> bool:
        self._home = self._cluster.copy_for(self._place, self._shared)
        return self._home is not None and self._running is None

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
        assert self._home is not None
        address, copy = self._home
        self._running = self._cluster.submit(address, _run, copy, pickled, on, seconds_left)
        self._running.add_done_callback(relay)
        return reply

    def close(self) -> None:
        if remote := self._running:
            remote.release()
        self._cluster.close()


class _PerThread(threading.local):
    """The shared values on a Dask worker. Each thread unpickles a copy of its own, since tasks keep caches in it."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    @cached_property
    def values(self) -> dict[str, object]:
        return cloudpickle.loads(self.pickled)

    def __reduce__(self) -> tuple[Any, ...]:
        return _PerThread, (self.pickled,)

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves a task to another worker."""
        return len(self.pickled)


def _kept(shared: _PerThread) -> _PerThread:
    return shared


def _run(shared: _PerThread, pickled_task: bytes, on: str, seconds_left: float) -> Reply[Any]:
    return run_task(cloudpickle.loads(pickled_task), shared.values[on], seconds_left)
