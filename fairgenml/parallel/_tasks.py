"""A task for a worker, and the worker's side of running it."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from fairgenml._errors import OutOfTime

T = TypeVar("T")
# A task is called with a value that the workers were sent beforehand, and a deadline on the worker's monotonic clock.
Task: TypeAlias = Callable[[Any, float], T]
Shared: TypeAlias = Mapping[str, object]  # those values, by name
_LONGEST_REASON = 1000  # characters; a library's message may quote a whole array


class Reply(NamedTuple, Generic[T]):
    """What became of a task or a job: its value, or the reason why it has none."""

    # "unfinished" is a task that met its deadline, or that Dask cancelled. It may be run again.
    status: Literal["ok", "failed", "timeout", "died", "unfinished"]
    value: T | None = None
    reason: str = ""
    seconds: float = 0.0  # in workers


DIED: Reply[Any] = Reply("died", reason="its worker process died, perhaps for lack of memory")


def failure(error: BaseException) -> Reply[Any]:
    return Reply("failed", reason=f"{type(error).__name__}: {error}"[:_LONGEST_REASON])


def run_task(task: Task[T], shared: object, seconds_left: float) -> Reply[T]:
    started = time.monotonic()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a search meets many poor settings, and their scores speak for them
            reply = Reply("ok", task(shared, started + seconds_left))
    except OutOfTime:
        reply = Reply("unfinished")
    except Exception as error:  # a user's learner or metric may raise anything
        reply = failure(error)
    return reply._replace(seconds=time.monotonic() - started)
