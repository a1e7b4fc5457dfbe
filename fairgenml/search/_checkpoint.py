"""The checkpoint: a header and then one line for each finished trial, appended and synced, by one run at a time.

The search is a function of its seed and of the trials' results. So a resumed run starts from the beginning, finds
each result here instead of computing it, and arrives where the earlier run stopped.
"""

from __future__ import annotations

import json
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import FileLock, Timeout

from fairgenml._errors import InputError, listing
from fairgenml._types import Json
from fairgenml.decision._weights import OperatingPoint
from fairgenml.evolution._genome import Genome
from fairgenml.metrics._definitions import METRICS
from fairgenml.search._migrations import MIGRATIONS
from fairgenml.search._trials import Trial

FORMAT = 7
_MAGIC = "fairgenml checkpoint"
# Given a stored run's fingerprint: what turns its genomes into today's, or None if it ran on other rows
GenomeMigration = Callable[[str], Callable[[Genome], Genome | None] | None]
_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


class CannotResume(InputError):
    """The file holds another run, or none that can be read."""


class Stored(NamedTuple):
    """A trial in the file."""

    stage: str
    trial: Trial
    inherited: bool = False  # from an earlier release or Python, so that its scores do not hold today

    @classmethod
    def from_json(cls, record: Json) -> Stored:
        return cls(record["stage"], Trial.from_json(record["trial"]), record.get("inherited", False))


class Checkpoint:
    """The finished trials of a run, by stage and genome. Without a file it holds and records nothing."""

    def __init__(self, seed: int, file: BinaryIO | None = None) -> None:
        self.seed, self.elapsed = seed, 0.0
        self.most_rows: int | None = None  # the size of the sample that the time budget allowed
        self._file, self._to_migrate = file, False
        self._stored: list[Stored] = []
        self._trials: dict[tuple[str, Genome], Trial] = {}  # those whose scores hold, until they are asked for
        self._identity: Json | None = None
        self._code: Json = {}  # digests of the user's own code, by the version of Python that compiled it
        self._intact_bytes = 0
        if file is not None:
            self._read(Path(file.name))

    @property
    def holds_a_run(self) -> bool:
        return self._identity is not None

    @property
    def has_shifts(self) -> bool:
        """Whether any stored trial needs the group model."""
        return any(point.weights.by_label for point in self._points)

    @property
    def _lacks_a_metric(self) -> bool:
        """Whether its trials were scored before one of today's metrics was added."""
        return any(set(METRICS) - point.metrics.keys() for point in self._points)

    @property
    def _points(self) -> list[OperatingPoint]:
        """Of the trials that were scored in full, and are not inherited."""
        return [each.trial.solution.point for each in self._stored if each.trial.solution and not each.inherited]

    @property
    def learners(self) -> list[str]:
        return [each.trial.genome.learner for each in self._stored]

    def begin(self, identity: Json, code: dict[str, str], migration: GenomeMigration) -> None:
        """`identity` is the data's fingerprint and the settings that a resumed run must share, and so is `code`.

        The trials of an earlier release are written again, as today's, in one line with a new header.
        """
        if self._file is None:
            return
        python, header = sys.implementation.cache_tag, {}
        if self._identity is not None:
            stored = self._identity | {f"the code of {name}": each for name, each in self._code.get(python, {}).items()}
            now = json.loads(json.dumps(identity | {f"the code of {name}": each for name, each in code.items()}))
            migrate = migration(stored["data"][0]) if self._to_migrate else None
            _check_identity(stored | ({"data": now["data"]} if migrate else {}), now, self._file.name)
            unchecked = bool(code) and python not in self._code  # the user's code may have changed
            if migrate or unchecked or self._lacks_a_metric:
                self._stored = list(_inherited(self._stored, migrate or (lambda genome: genome)))
                header["carried"] = [each._asdict() | {"trial": each.trial.to_json()} for each in self._stored]
        self._file.truncate(self._intact_bytes)
        if self._identity is None or header:
            start = {"format": _MAGIC, "version": FORMAT, "seed": self.seed, "identity": identity}
            self._append(start | {"most_rows": self.most_rows, "code": {python: code}} | header)
        self._trials = {(each.stage, each.trial.genome): each.trial for each in self._stored if not each.inherited}

    def inherited(self, stage: str) -> list[Trial]:
        """The trials of an earlier release's search, in their order."""
        return [each.trial for each in self._stored if each.inherited and each.stage == stage]

    def find(self, stage: str, genome: Genome) -> Trial | None:
        return self._trials.pop((stage, genome), None)

    def unclaimed(self, stage: str) -> list[Trial]:
        """Stored trials that this run did not ask for."""
        return [self._trials.pop(key) for key in list(self._trials) if key[0] == stage]

    def add(self, stage: str, trial: Trial, elapsed: float) -> None:
        if self._file is not None:
            self._append({"stage": stage, "elapsed": elapsed, "trial": trial.to_json()})

    def _append(self, record: Json) -> None:
        assert self._file is not None
        text = json.dumps(record, separators=(",", ":")).encode()
        line = memoryview(b"%s %08x\n" % (text, zlib.crc32(text)))
        try:
            while line:
                line = line[self._file.write(line) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write the checkpoint {self._file.name}: {error.strerror}. What it holds is safe. "
                "Free some space and run again to resume.",
            ) from error

    def _read(self, path: Path) -> None:
        """Take what is stored, less a last record that a crash tore."""
        start = json.dumps({"format": _MAGIC}, separators=(",", ":"))[:-1].encode()
        content = path.read_bytes()
        if not start.startswith(content[: len(start)]):
            raise CannotResume(f"{path} is not a fairgenml checkpoint, and was left as it is. Choose another path.")
        lines = content.splitlines(keepends=True)
        records = [_parse(line) for line in lines]
        if records and records[-1] is None:
            del records[-1], lines[-1]
        if None in records:
            raise CannotResume(
                f"The checkpoint {path} is damaged at line {records.index(None) + 1}. Delete that line and those "
                "after it to resume from there, or delete the file to start again."
            )
        intact = [record for record in records if record is not None]
        if all("format" in record and record["version"] <= FORMAT for record in intact):
            return  # no genome was scored, so nothing binds the next run to this one's settings or sample
        self._intact_bytes = sum(map(len, lines))
        version = FORMAT
        for record in intact:
            version = _known_version(record["version"], path) if "format" in record else version
            for migrate in MIGRATIONS.get(version, ()):
                record = migrate(record)
            if "format" in record:
                self._read_header(record)
            else:
                self._stored.append(Stored.from_json(record))
                self.elapsed = record["elapsed"]

    def _read_header(self, header: Json) -> None:
        self.seed, self._identity, self.most_rows = header["seed"], header["identity"], header["most_rows"]
        self._to_migrate = header.get("to_migrate", False)
        self._code |= header["code"]
        if "carried" in header:
            self._stored = list(map(Stored.from_json, header["carried"]))


@contextmanager
def open_checkpoint(path: str | os.PathLike[str] | None, seed: int) -> Iterator[Checkpoint]:
    """A stored run's seed replaces the given one."""
    if path is None:
        yield Checkpoint(seed)
        return
    path = Path(path).expanduser().resolve()
    if path.is_dir():
        raise InputError(f"checkpoint must be a file, but {path} is a folder. Name a file in it.")
    with locked(path):
        is_new = not path.exists()
        try:
            with path.open("ab", buffering=0) as file:
                yield Checkpoint(seed, file)
        finally:
            if is_new and path.is_file() and not path.stat().st_size:  # the run was refused before it began
                path.unlink()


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


def seconds_spent(path: Path) -> float:
    """How far the run in a checkpoint has come, or 0 if it cannot be read."""
    try:
        with path.open("rb") as file:
            return Checkpoint(0, file).elapsed
    except CannotResume:
        return 0.0


def _parse(line: bytes) -> Json | None:
    text, _, checksum = line.replace(b"\r\n", b"\n").rpartition(b" ")  # an editor or git on Windows may add the \r
    return json.loads(text) if text and checksum == b"%08x\n" % zlib.crc32(text) else None


def _known_version(version: int, path: Path) -> int:
    if version > FORMAT:
        raise CannotResume(f"The checkpoint {path} has format {version}, from a newer fairgenml. Upgrade.")
    if version != FORMAT and version not in MIGRATIONS:
        raise CannotResume(f"The checkpoint {path} has format {version}, which no release wrote. Choose another path.")
    return version


def _check_identity(stored: Json, identity: Json, path: str) -> None:
    changed = [name for name in stored if name != "data" and stored[name] != identity.get(name)]
    if changed or stored["data"] != identity["data"]:
        what = f"other settings ({listing(changed)})" if changed else "other data"
        raise CannotResume(
            f"The checkpoint {path} belongs to a run with {what}. Restore those to resume it, or choose another path."
        )


def _inherited(stored: list[Stored], migrate: Callable[[Genome], Genome | None]) -> Iterator[Stored]:
    """Each genome once, with its latest result."""
    latest = {(each.stage, genome): each for each in stored if (genome := migrate(each.trial.genome))}
    for (_, genome), each in latest.items():
        yield Stored(each.stage, replace(each.trial, genome=genome), True)
