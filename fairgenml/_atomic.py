"""Write files whole or not at all, and a set of them all or none."""

from __future__ import annotations

import errno
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from fairgenml._signals import uninterrupted

_PAUSES = (0.05, 0.15, 0.3)  # seconds between tries; on Windows a virus scanner holds each new file for a moment
_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space, or choose another place."),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Choose a folder that you may write in."),
}
_replacing = ContextVar("replacing", default=True)


class AlreadyExists(Exception):
    """A write would have replaced the file that this names, where that is not allowed."""


class FileInUse(PermissionError):
    """The folder can be written in, but a file in it cannot be replaced, as on Windows while a program has it open."""


@contextmanager
def may_replace(allowed: bool) -> Iterator[None]:
    """Whether the writes in this block may replace a file. One can appear long after a command has looked for it."""
    token = _replacing.set(allowed)
    try:
        yield
    finally:
        _replacing.reset(token)


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    write_together({Path(path): content})


def write_together(files: Mapping[Path, bytes | str]) -> None:
    """No file is replaced until every one is safely on the disk, and if one cannot be, the others are put back.

    The last file is replaced in one step, so a reader never finds it missing.
    """
    contents: dict[Path, bytes] = {}
    for given, content in files.items():
        path, data = Path(os.path.expanduser(given)), content.encode() if isinstance(content, str) else content
        with _explaining(path):
            if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
                path.write_bytes(data)
            else:
                contents[path.resolve()] = data
    with uninterrupted(), ExitStack() as tidy:
        drafts = {path: _draft(path, data, tidy) for path, data in contents.items()}
        with ExitStack() as undo:
            earlier: list[Path] = []
            for place, (path, draft) in enumerate(drafts.items(), 1):
                with _explaining(path):
                    if not _replacing.get():
                        _reserve(path, undo)
                    elif place < len(drafts):
                        earlier += _set_aside(path, undo)
                    _move(draft, path, path)
            undo.pop_all()
        for old in earlier:
            _remove(old)


def _draft(path: Path, data: bytes, tidy: ExitStack) -> Path:
    draft = _beside(path, "part")
    with _explaining(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            tidy.callback(_remove, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    return draft


def _reserve(path: Path, undo: ExitStack) -> None:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise AlreadyExists(path) from None
    undo.callback(_remove, path)


def _set_aside(path: Path, undo: ExitStack) -> list[Path]:
    """Where the earlier file now is, if there was one."""
    old = _beside(path, "old")
    try:
        _move(path, old, path)
    except FileNotFoundError:
        undo.callback(_remove, path)
        return []
    undo.callback(_put_back, old, path)
    return [old]


def _put_back(old: Path, path: Path) -> None:
    try:
        _move(old, path, path)
    except OSError as error:
        raise OSError(
            error.errno, f"Not every file could be replaced, and the earlier {path} is now {old}. Rename it back."
        ) from error


def _move(source: Path, target: Path, known_as: Path) -> None:
    for pause in _PAUSES:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    try:
        return os.replace(source, target)
    except PermissionError as error:
        raise FileInUse(
            error.errno,
            f"Cannot replace {known_as}: {error.strerror}. No file was changed. If a program such as Excel has it "
            "open, close it there; otherwise check that it is not read-only.",
        ) from error


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.{ending}")


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except FileInUse:
        raise
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Choose another place.")
        raise OSError(
            error.errno, f"Cannot write {path}: {error.strerror}. Any earlier file is unchanged. {remedy}"
        ) from error
