"""Write a file whole or not at all: a hidden draft is written beside it, and then takes its place."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class FileInUse(PermissionError):
    """The folder can be written in, but a file in it cannot be replaced, as on Windows while a program has it open."""


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    path = Path(os.path.expanduser(path))
    if can_be_replaced(path):
        with draft_of(path.resolve(), content) as draft, replacing(path):
            os.replace(draft, path.resolve())
    else:
        with _writing(path):
            path.write_bytes(_as_bytes(content))


def can_be_replaced(path: Path) -> bool:
    """A device or a pipe, such as /dev/stdout, must be written to instead."""
    return path.is_file() or not path.exists()


@contextmanager
def draft_of(path: Path, content: bytes | str) -> Iterator[Path]:
    """A hidden file beside `path`, with the content safely on the disk. It is deleted unless the block moves it."""
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as file:
                file.write(_as_bytes(content))
                file.flush()
                os.fsync(file.fileno())
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[None]:
    """Name the file and the remedy, if the block may not move it."""
    try:
        yield
    except PermissionError as error:
        remedy = "If a program such as Excel has it open, close it there; otherwise check that it is not read-only."
        raise FileInUse(error.errno, f"Cannot replace {path}: {error.strerror}. It is unchanged. {remedy}") from error


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Name the file and the remedy, if the block fails. The system's own error would name the draft, or nothing."""
    try:
        yield
    except OSError as error:
        remedy = "Any earlier file is unchanged. Choose a place that has room, and that you may write in."
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}. {remedy}") from error


def _as_bytes(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content
