"""What the scheduler asks of a place where tasks run."""

from __future__ import annotations

from concurrent.futures import Future
from typing import Any, Protocol

import cloudpickle
from threadpoolctl import threadpool_limits

from fairgenml._errors import InputError
from fairgenml.parallel._tasks import Reply, Shared, T, Task, run_task


class Workers(Protocol):
    """A fixed number of workers, each of which runs one task at a time."""

    size: int

    def share(self, values: Shared) -> None:
        """Send every worker the values that tasks work on, once."""

    def has_room(self) -> bool:
        """Whether a task would start at once."""

    def submit(self, task: Task[T], on: str, seconds_left: float) -> Future[Reply[T]]:
        """Start a task on the shared value of that name. Call it only after `has_room`."""

    def abandon(self, future: Future[Reply[Any]]) -> None:
        """Stop a running task, as far as that can be done."""

    def close(self) -> None: ...


class InProcess:
    """Runs each task at once in this process, for a daemon process, which may have no children."""

    size = 1

    def __init__(self) -> None:
        self._limits = threadpool_limits(1)

    def share(self, values: Shared) -> None:
        self._values = values

    def has_room(self) -> bool:
        return True

    def submit(self, task: Task[T], on: str, seconds_left: float) -> Future[Reply[T]]:
        future: Future[Reply[T]] = Future()
        future.set_result(run_task(task, self._values[on], seconds_left))
        return future

    def abandon(self, future: Future[Reply[Any]]) -> None:
        """A task here is over before `submit` returns."""

    def close(self) -> None:
        self._limits.restore_original_limits()


def pickle_shared(values: Shared) -> bytes:
    try:
        return cloudpickle.dumps(values)
    except Exception as error:
        raise InputError(
            f"Your learner or metric cannot be sent to a worker process: {error}. Remove what cannot be pickled."
        ) from error
