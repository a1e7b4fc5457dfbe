"""What a command leaves behind: its files, all of them or none, and its exit code."""

from __future__ import annotations

import errno
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fairgenml._atomic import can_be_replaced, draft_of, replacing, write_atomically
from fairgenml._errors import InputError
from fairgenml._types import Json

# Each system has only some of these. SIGINT is last, since a program may catch it and go on.
_STOPPING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK", "SIGINT") if hasattr(signal, name)]


def refuse_existing(paths: Iterable[Path], remedy: str = "Add --overwrite to replace it") -> None:
    """For a command to call before it starts its work."""
    for path in paths:
        if path.is_file():
            raise InputError(f"{path} already exists. {remedy}, or choose another --out.")


def write_files(files: Mapping[Path, bytes | str], *, replace: bool) -> None:
    """No file is replaced until every one is on the disk, and if one cannot be, the others are put back.

    The last file is replaced in one step, so a reader never finds it missing.
    """
    regular = {}
    for path, content in files.items():
        if can_be_replaced(path):
            regular[path.resolve()] = content
        else:
            write_atomically(path, content)
    with uninterrupted(), ExitStack() as tidy:
        drafts = {path: tidy.enter_context(draft_of(path, content)) for path, content in regular.items()}
        earlier = []
        with ExitStack() as undo:
            for place, (path, draft) in enumerate(drafts.items(), 1):
                with replacing(path):
                    if not replace:
                        _reserve(path)
                    if not replace or not path.exists():  # there is no earlier file to put back
                        undo.callback(path.unlink, missing_ok=True)
                    elif place < len(drafts):
                        earlier.append(path.replace(draft.with_suffix(".old")))
                        undo.callback(_put_back, earlier[-1], path)
                    os.replace(draft, path)
            undo.pop_all()
        for old in earlier:
            with suppress(OSError):
                old.unlink()


def _reserve(path: Path) -> None:
    """A file can appear long after `refuse_existing` has looked for it."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        remedy = "Add --overwrite to replace it, or choose another --out."
        problem = f"{path} was written while this command ran, and is left as it is. {remedy}"
        raise FileExistsError(errno.EEXIST, problem) from None


def _put_back(old: Path, path: Path) -> None:
    try:
        os.replace(old, path)
    except OSError as error:
        problem = f"Not every file could be replaced, and the earlier {path} is now {old}. Rename it back."
        raise OSError(error.errno, problem) from error


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal that would stop the program waits until the block ends. Only the main thread can arrange that."""
    received: set[int] = set()
    held = _STOPPING if threading.current_thread() is threading.main_thread() else []
    handlers = {number: signal.signal(number, lambda arrived, _: received.add(arrived)) for number in held}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in held:
            if number in received:
                signal.raise_signal(number)


def report_failures(checks: list[Json], sure: bool = False) -> int:
    """The exit code for an audit's bounds. With `sure`, a bound passes only if its whole interval does."""
    from fairgenml.report._verdict import failure  # here, so that predict loads no report

    failed = [check for check in checks if not check["met"] or (sure and not check["sure"])]
    for check in failed:
        print(f"fairgenml: {failure(check)}", file=sys.stderr)
    return 1 if failed else 0
