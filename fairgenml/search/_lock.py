"""One run at a time for each checkpoint."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from fairgenml._errors import InputError

_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


@contextmanager
def locked(checkpoint: Path) -> Iterator[None]:
    """The operating system holds the lock, so a run that is killed does not leave it held.

    A caller may take it first, to keep it for longer than its search does.
    """
    path = checkpoint.resolve()
    if path in _held.get():
        yield
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{path}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"The checkpoint {path} is in use by a run that is still going. Wait for it, or choose another path."
        ) from None
    token = _held.set(_held.get() | {path})
    try:
        yield
    finally:
        _held.reset(token)
        with suppress(OSError):  # Windows cannot delete it while it is held
            os.unlink(lock.lock_file)
        lock.release()
