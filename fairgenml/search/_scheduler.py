"""Run many jobs on the workers at once, earlier jobs first, until they finish or time runs out.

A job is a generator. It yields a list of calls, is sent their replies, and at last returns its result.
"""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any, TypeVar

from fairgenml.search._calls import WORKER_DIED, Call, Reply
from fairgenml.search._workers import Workers

T = TypeVar("T")
Job = Generator[list[Call], list[Reply], T]
_TICK = 0.05
_COURTESY = 0.25  # seconds that a running call gets to notice the deadline before it is killed


def run_jobs(
    jobs: Sequence[Job[T]], workers: Workers, seconds_left: Callable[[], float], patience: float = math.inf
) -> Iterator[tuple[int, T]]:
    """Yield each job's position and result as it finishes. A call that outlasts `patience` is killed.

    When a call does not succeed, its job is sent that one reply at once. A job that the deadline cuts short is not
    resumed at all, so nothing partly scored comes out.
    """
    queue: list[tuple[int, int, Call]] = []
    replies: dict[int, list[Any]] = {}
    running: dict[Future[Reply], tuple[tuple[int, int, Call], list[Any], float]] = {}

    def advance(job: int, sent: Any) -> Iterator[tuple[int, T]]:
        replies.pop(job, None)
        queue[:] = sorted(entry for entry in queue if entry[0] != job)
        try:
            calls = jobs[job].send(sent)
        except StopIteration as stop:
            yield job, stop.value
        else:
            replies[job] = [None] * len(calls)
            for place, call in enumerate(calls):
                heapq.heappush(queue, (job, place, call))

    try:
        for job in range(len(jobs)):
            yield from advance(job, None)
        while replies and (left := seconds_left()) > 0:
            while queue and len(running) < workers.size and workers.has_room():
                entry = heapq.heappop(queue)
                running[workers.submit(entry[2], min(left, patience))] = entry, replies[entry[0]], time.monotonic()
            if not running:
                time.sleep(_TICK / 5)  # the workers are starting
            wait(running, min(left, _TICK), FIRST_COMPLETED)
            for future, (entry, gathered, started) in list(running.items()):
                reply = _collect(future, workers, time.monotonic() - started, patience)
                if reply is None:
                    continue
                del running[future]
                job, place, _ = entry
                if replies.get(job) is not gathered:
                    continue  # a sibling call failed first
                if reply.status in ("unloaded", "late"):
                    heapq.heappush(queue, entry)
                    continue
                gathered[place] = reply
                if reply.status != "ok" or all(gathered):
                    yield from advance(job, gathered if reply.status == "ok" else [reply])
    finally:
        for future in wait(running, _COURTESY).not_done:
            workers.abandon(future)


def _collect(future: Future[Reply], workers: Workers, seconds: float, patience: float) -> Reply | None:
    """The call's reply, or None while it may go on."""
    too_slow = Reply("timeout", f"a fold took more than {patience:.1f} s", seconds)
    if not future.done():
        if seconds <= patience + _COURTESY:
            return None
        workers.abandon(future)
        return too_slow
    if isinstance(future.exception(), BrokenExecutor):
        return Reply("died", WORKER_DIED, seconds)
    if error := future.exception():
        return Reply("failed", f"{type(error).__name__}: {error}", seconds)
    return too_slow if future.result().status == "late" and seconds >= patience else future.result()
