"""Tasks, their replies, and what the scheduler asks of a worker."""

from __future__ import annotations

import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from fairgenml._errors import InputError, OutOfTime, with_openmp_remedy

T = TypeVar("T")
Task: TypeAlias = Callable[[Any, float], T]  # of a shared value, and a deadline on the worker's monotonic clock
_LONGEST_REASON = 1000  # characters; a library's message may quote a whole array


class Reply(NamedTuple, Generic[T]):
    """What became of a task or a job: its value, or the reason why it has none."""

    status: Literal["ok", "failed", "timeout", "died", "unfinished"]  # the last ran out of time, and may be run again
    value: T | None = None
    reason: str = ""
    seconds: float = 0.0  # in workers


DIED: Reply[Any] = Reply("died", reason="its worker process died, perhaps for lack of memory")


def failure(error: BaseException) -> Reply[Any]:
    return Reply("failed", reason=f"{type(error).__name__}: {with_openmp_remedy(error)}"[:_LONGEST_REASON])


def run_task(task: Task[T], value: object, seconds_left: float) -> Reply[T]:
    started = time.monotonic()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a search meets many poor settings, and their scores speak for them
            reply = Reply("ok", task(value, started + seconds_left))
    except OutOfTime:
        reply = Reply("unfinished")
    except Exception as error:  # a user's learner or metric may raise anything
        reply = failure(error)
    return reply._replace(seconds=time.monotonic() - started)


@dataclass(frozen=True)
class Shared:
    """The large values that tasks work on, by name. They are pickled once, and sent to each worker once."""

    values: Mapping[str, object]

    @cached_property
    def pickled(self) -> bytes:
        try:
            return cloudpickle.dumps(self.values)
        except Exception as error:
            raise InputError(
                f"Your learner or metric cannot be sent to a worker process: {error}. Remove what cannot be pickled."
            ) from error


class Worker(ABC):
    """Runs one task at a time."""

    def share(self, shared: Shared) -> None:
        self._shared = shared

    def is_ready(self) -> bool:
        """Whether a task would start at once."""
        return True

    @abstractmethod
    def submit(self, task: Task[T], on: str, seconds_left: float) -> Future[Reply[T]]:
        """Start a task on the shared value of that name."""

    def abandon(self) -> None:  # noqa: B027
        """Stop the running task, where that can be done."""

    def close(self) -> None:  # noqa: B027
        """Let go of the shared values."""


class InProcess(Worker):
    """Runs each task at once in this process, for a daemon process, which may have no children."""

    def __init__(self) -> None:
        self._limits = threadpool_limits(1)

    def submit(self, task: Task[T], on: str, seconds_left: float) -> Future[Reply[T]]:
        future: Future[Reply[T]] = Future()
        future.set_result(run_task(task, self._shared.values[on], seconds_left))
        return future

    def close(self) -> None:
        self._limits.restore_original_limits()
