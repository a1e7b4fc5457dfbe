"""Run many jobs on the workers at once, earlier jobs first, until they finish or time runs out.

A job is a generator. It yields tasks that may run side by side, is sent their values, and at last returns its own.
"""

from __future__ import annotations

import heapq
import math
import multiprocessing
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeAlias

import joblib

from fairgenml.parallel._dask import dask_workers, in_dask_task
from fairgenml.parallel._processes import local_worker
from fairgenml.parallel._workers import InProcess, Reply, T, Task, Worker, failure

Job: TypeAlias = Generator[Sequence[Task[Any]], list[Any], T]
_TICK = 0.05  # seconds between looks at the clock: prompt for Ctrl-C, and no load on a core that a worker needs
_NOTICE = 0.25  # seconds that a task gets to see the deadline for itself, since a killed worker is slow to replace


def open_workers(n_jobs: int | None, modules: Sequence[str]) -> list[Worker]:
    """Dask's, if that is joblib's active backend, or else local ones that start importing `modules` at once.

    A task on the cluster, as under GridSearchCV, keeps to its own core unless it asks for a number of them. If each
    gave up its thread, Dask would start all of them at once, and their budgets would run out while they queued.
    """
    if client := getattr(joblib.parallel.get_active_backend()[0], "client", None):
        if not in_dask_task() or (n_jobs or 1) > 1:
            return dask_workers(client, n_jobs)
        n_jobs = 1
    if multiprocessing.current_process().daemon:
        return [InProcess()]
    return [local_worker(modules) for _ in range(joblib.effective_n_jobs(n_jobs))]


def in_workers(*tasks: Task[T]) -> Job[list[T]]:
    """Inside a job: ``values = yield from in_workers(task, ...)``."""
    return (yield tasks) if tasks else []


def run_jobs(
    workers: Sequence[Worker],
    on: str,
    jobs: Sequence[Job[T]],
    seconds_left: Callable[[], float],
    on_tick: Callable[[], None],
    task_limit: float = math.inf,
    retry: bool = True,
) -> Iterator[tuple[int, Reply[T]]]:
    """Yield each job's position and reply as it ends. Its tasks work on the shared value named `on`.

    A job ends at its first task that fails, or outlasts `task_limit` seconds. With `retry`, a task whose worker died
    gets a second chance. A job that the deadline cuts short yields nothing, so nothing half done comes out.
    """
    waiting: list[tuple[int, int, Task[Any]]] = []  # a heap of (job, place among its tasks, task)
    running: dict[Worker, tuple[Future[Reply[Any]], float, tuple[int, int, Task[Any]]]] = {}  # with its start
    replies: dict[int, list[Any]] = {}  # to the present tasks of each job that has not ended
    seconds, retried = [0.0] * len(jobs), set()

    def advance(job: int, values: Any) -> Iterator[tuple[int, Reply[T]]]:
        try:
            tasks = jobs[job].send(values)
        except StopIteration as stop:
            replies.pop(job, None)
            yield job, Reply("ok", stop.value, seconds=seconds[job])
        else:
            replies[job] = [None] * len(tasks)
            for place, task in enumerate(tasks):
                heapq.heappush(waiting, (job, place, task))

    def settle(reply: Reply[Any], job: int, place: int, task: Task[Any]) -> Iterator[tuple[int, Reply[T]]]:
        if job not in replies:  # another of its tasks failed first
            return
        seconds[job] += reply.seconds
        if reply.status == "unfinished":
            heapq.heappush(waiting, (job, place, task))
        elif reply.status == "died" and retry and task not in retried:
            retried.add(task)
            heapq.heappush(waiting, (job, place, task))
        elif reply.status != "ok":
            del replies[job]
            waiting[:] = sorted(entry for entry in waiting if entry[0] != job)
            yield job, reply._replace(seconds=seconds[job])
        else:
            replies[job][place] = reply
            if all(replies[job]):
                yield from advance(job, [each.value for each in replies[job]])

    try:
        for job in range(len(jobs)):
            yield from advance(job, None)
        while replies and (left := seconds_left()) > 0:
            on_tick()
            for worker in workers:
                if waiting and worker not in running and worker.is_ready():
                    *_, task = entry = heapq.heappop(waiting)
                    running[worker] = worker.submit(task, on, min(left, task_limit)), time.monotonic(), entry
            if not running:
                time.sleep(_TICK / 5)  # the workers are starting
            wait([future for future, _, _ in running.values()], min(left, _TICK), FIRST_COMPLETED)
            for worker, (future, started, entry) in list(running.items()):
                if reply := _collect(worker, future, time.monotonic() - started, task_limit):
                    del running[worker]
                    yield from settle(reply, *entry)
    finally:
        wait([future for future, _, _ in running.values()], _NOTICE)
        for worker, (future, _, _) in running.items():
            if not future.done():
                worker.abandon()


def _collect(worker: Worker, future: Future[Reply[T]], seconds: float, limit: float) -> Reply[T] | None:
    """The task's reply, or None while it may go on."""
    if future.done():
        reply = failure(error) if (error := future.exception()) else future.result()
        if reply.status != "unfinished" or seconds < limit:
            return reply._replace(seconds=reply.seconds or seconds)  # a worker that died could not time itself
    elif seconds > limit + _NOTICE:
        worker.abandon()
    else:
        return None
    return Reply("timeout", reason=f"a fold took more than {limit:.1f} s", seconds=seconds)
