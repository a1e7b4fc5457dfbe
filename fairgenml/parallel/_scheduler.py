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

from fairgenml.parallel._dask import DaskWorkers
from fairgenml.parallel._processes import LocalProcesses
from fairgenml.parallel._tasks import Reply, T, Task, failure
from fairgenml.parallel._workers import InProcess, Workers

Job: TypeAlias = Generator[Sequence[Task[Any]], list[Any], T]
_TICK = 0.05  # seconds between looks at the clock: prompt for Ctrl-C, and no load on a core that a worker needs
_NOTICE = 0.25  # seconds that a task gets to see the deadline for itself, since a killed worker is slow to replace


def open_workers(n_jobs: int | None, modules: Sequence[str]) -> Workers:
    """Dask's, if that is joblib's active backend, or else local ones that start importing `modules` at once."""
    if client := getattr(joblib.parallel.get_active_backend()[0], "client", None):
        return DaskWorkers(client, n_jobs)
    if multiprocessing.current_process().daemon:
        return InProcess()
    return LocalProcesses(joblib.effective_n_jobs(n_jobs), modules)


def in_workers(*tasks: Task[T]) -> Job[list[T]]:
    """Inside a job: ``values = yield from in_workers(task, ...)``."""
    return (yield tasks) if tasks else []


def run_jobs(
    workers: Workers,
    on: str,
    jobs: Sequence[Job[T]],
    seconds_left: Callable[[], float],
    *,
    task_limit: float = math.inf,
    retry: bool = False,
) -> Iterator[tuple[int, Reply[T]]]:
    """Yield each job's position and reply as it ends. Its tasks work on the shared value named `on`.

    A job ends at its first task that fails, or outlasts `task_limit` seconds. With `retry`, a task whose worker died
    gets a second chance. A job that the deadline cuts short yields nothing, so nothing half done comes out.
    """
    waiting: list[tuple[int, int, Task[Any]]] = []  # a heap of (job, place among its tasks, task)
    running: dict[Future[Reply[Any]], tuple[tuple[int, int, Task[Any]], float]] = {}  # with the time of its start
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

    def settle(job: int, place: int, task: Task[Any], reply: Reply[Any]) -> Iterator[tuple[int, Reply[T]]]:
        seconds[job] += reply.seconds
        if reply.status == "unfinished":
            heapq.heappush(waiting, (job, place, task))
        elif reply.status == "died" and retry and task not in retried:
            retried.add(task)
            heapq.heappush(waiting, (job, place, task))
        elif reply.status != "ok":
            del replies[job]
            yield job, reply._replace(seconds=seconds[job])
        else:
            replies[job][place] = reply
            if all(replies[job]):
                yield from advance(job, [each.value for each in replies[job]])

    try:
        for job in range(len(jobs)):
            yield from advance(job, None)
        while replies and (left := seconds_left()) > 0:
            while waiting and len(running) < workers.size and workers.has_room():
                job, _, task = entry = heapq.heappop(waiting)
                if job in replies:
                    running[workers.submit(task, on, min(left, task_limit))] = entry, time.monotonic()
            if not running:
                time.sleep(_TICK / 5)  # the workers are starting
            wait(running, min(left, _TICK), FIRST_COMPLETED)
            for future, ((job, place, task), started) in list(running.items()):
                if reply := _collect(future, workers, time.monotonic() - started, task_limit):
                    del running[future]
                    if job in replies:
                        yield from settle(job, place, task, reply)
    finally:
        for future in wait(running, _NOTICE).not_done:
            workers.abandon(future)


def _collect(future: Future[Reply[T]], workers: Workers, seconds: float, limit: float) -> Reply[T] | None:
    """The task's reply, or None while it may go on."""
    too_slow: Reply[T] = Reply("timeout", reason=f"a fold took more than {limit:.1f} s", seconds=seconds)
    if not future.done():
        if seconds <= limit + _NOTICE:
            return None
        workers.abandon(future)
        return too_slow
    reply = failure(error) if (error := future.exception()) else future.result()
    if reply.status == "unfinished" and seconds >= limit:
        return too_slow
    return reply._replace(seconds=reply.seconds or seconds)  # a worker that died could not say how long it took
