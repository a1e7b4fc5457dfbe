"""The folder that `fit` or `demo` writes in: its lock, and which checkpoint a search uses."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from fairgenml._atomic import AlreadyExists, write_together
from fairgenml._signals import uninterrupted
from fairgenml.search._checkpoint import CannotResume, seconds_spent
from fairgenml.search._lock import locked


class FitFolder:
    """A result with its checkpoint, and beside them the checkpoint of any run that is to replace both."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self._overwrite = path, overwrite
        self.checkpoint, self.successor = path / "checkpoint", path / ".overwrite" / "checkpoint"
        self._used: Path | None = None

    def search(self, fit: Callable[[Path], object]) -> None:
        """Call `fit` with the right checkpoint. Only `fit` can tell whose run one holds, after its other checks."""
        if self._overwrite:
            if not self._resumed(fit, self.successor):
                self.successor.unlink(missing_ok=True)
                self._use(fit, self.successor)
            return
        stored = [path for path in (self.checkpoint, self.successor) if path.is_file()]
        if len(stored) < 2:
            self._use(fit, stored[0] if stored else self.checkpoint)
            return
        further, other = sorted(stored, key=seconds_spent, reverse=True)
        if not (self._resumed(fit, further) or self._resumed(fit, other)):
            self._use(fit, self.checkpoint)  # which says how the settings differ from the result's

    def write(self, files: Mapping[str, str | bytes]) -> None:
        """The checkpoint of a new run takes the earlier one's place together with the results."""
        contents = {self.path / name: content for name, content in files.items()}
        try:
            if self._used != self.successor:
                write_together(contents)
                return
            with uninterrupted():
                if not any(path.exists() for path in contents):  # the earlier run was killed too, and has no result
                    self.checkpoint.unlink(missing_ok=True)
                write_together({self.checkpoint: self.successor.read_bytes(), **contents})
                self.successor.unlink()
        except OSError as error:
            if self._used:
                error.add_note("The search is kept: the same command then resumes it, and writes the files.")
            raise
        except AlreadyExists as error:
            if self._used:
                error.add_note("The search is kept: --extend resumes it, and replaces the files.")
            raise

    def _use(self, fit: Callable[[Path], object], checkpoint: Path) -> None:
        fit(checkpoint)
        self._used = checkpoint

    def _resumed(self, fit: Callable[[Path], object], checkpoint: Path) -> bool:
        if checkpoint.is_file():
            with suppress(CannotResume):
                self._use(fit, checkpoint)
        return self._used is not None


@contextmanager
def fit_folder(path: Path, overwrite: bool) -> Iterator[FitFolder]:
    """It is held from the first look at it until the last file is written. A mistake leaves no empty folder."""
    folder, new = FitFolder(path, overwrite), [each for each in (path, *path.parents) if not each.exists()]
    try:
        with locked(folder.checkpoint):
            try:
                yield folder
            finally:
                _remove_if_empty([folder.successor.parent])
    finally:
        _remove_if_empty(new)


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
