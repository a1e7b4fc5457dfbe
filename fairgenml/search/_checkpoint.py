"""The checkpoint: a header and then one line for each finished trial, appended and synced.

The search is a function of its seed and of the trials' results. So a resumed run starts from the beginning, finds
each result here instead of computing it, and arrives where the earlier run stopped.
"""

from __future__ import annotations

import json
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Json
from fairgenml.data._schema import FORMAT_1_CATEGORIES
from fairgenml.data._training import InputRules
from fairgenml.evolution._genome import Genome
from fairgenml.search._lock import locked
from fairgenml.search._trial import Trial

FORMAT = 6
_MAGIC = "fairgenml checkpoint"
# The settings that earlier formats lack, as their searches had them
_SINCE_ADDED = {"train_on_groups": True} | dict.fromkeys(
    ("baseline", "max_loss", "monotone", "error_costs", "reference", "unknown")
)
_FORMAT_1_RULES = InputRules(
    FORMAT_1_CATEGORIES, withholds_determined=False, reads_spellings=False, keeps_whole_numbers=False
)


class CannotResume(InputError):
    """The file holds another run, or none that can be read."""


class Checkpoint:
    """The finished trials of a run, by stage and genome. Without a file it holds and records nothing."""

    def __init__(self, seed: int, file: BinaryIO | None = None) -> None:
        self.seed, self.elapsed = seed, 0.0
        self.rules = InputRules()
        self.has_shifts = False  # whether any stored trial needs the group model
        self._file, self._version = file, 0
        self._inherited: list[tuple[str, Genome]] = []  # trials of an earlier search, which today's does not ask for
        self._trials: dict[tuple[str, Genome], Trial] = {}
        self._identity: Json | None = None
        self._code: Json = {}  # digests of the user's own code, by the version of Python that compiled it
        self._intact_bytes = 0
        if file is not None:
            self._read(Path(file.name))

    @property
    def holds_a_run(self) -> bool:
        return self._identity is not None

    def begin(self, identity: Json, code: dict[str, str], upgrade: Callable[[Trial], Trial], remarks: Remarks) -> None:
        """`identity` is the data's fingerprint and the settings that a resumed run must share, and so is `code`.

        A file of an earlier format gets another header, and `upgrade` gives its trials today's genes and metrics.
        """
        if self._file is None:
            return
        python = sys.implementation.cache_tag
        if self._identity is not None:
            stored = self._identity | {f"the code of {name}": each for name, each in self._code.get(python, {}).items()}
            now = identity | {f"the code of {name}": each for name, each in code.items()}
            _check_identity(stored, json.loads(json.dumps(now)), self._file.name)
            if code and python not in self._code:
                remarks.warn(
                    f"The checkpoint is from another version of fairgenml or Python, and cannot tell whether your own "
                    f"code in {listing(code)} has changed. If it has, its scores are stale: choose another path."
                )
        self._file.truncate(self._intact_bytes)
        if self._version < FORMAT or (code and python not in self._code):
            header = {"format": _MAGIC, "version": FORMAT, "seed": self.seed, "identity": identity}
            self._append(header | self.rules._asdict() | {"code": {python: code}})
        upgraded = {key: upgrade(trial) for key, trial in self._trials.items()}
        self._inherited = [(key[0], upgraded[key].genome) for key in self._inherited]
        self._trials = {(stage, trial.genome): trial for (stage, _), trial in upgraded.items()}

    def inherited(self, stage: str) -> list[Trial]:
        """The trials of an earlier search that have not been found yet."""
        return [self._trials.pop(key) for key in self._inherited if key[0] == stage and key in self._trials]

    def find(self, stage: str, genome: Genome) -> Trial | None:
        return self._trials.pop((stage, genome), None)

    def unclaimed(self, stage: str) -> list[Trial]:
        """Stored trials that this run did not ask for, as happens when another release wrote them."""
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
        for record in intact:
            if "format" in record:
                self._read_header(record, path)
                continue
            trial = Trial.from_json(record["trial"])
            self._trials[record["stage"], trial.genome] = trial
            self._inherited += [(record["stage"], trial.genome)] * self._searched_otherwise
            self.elapsed = record["elapsed"]
            self.has_shifts |= bool(trial.solution and trial.solution.weights)

    @property
    def _searched_otherwise(self) -> bool:
        """Format 1 had other genes. Before format 4, a search without groups in training tried all columns alike."""
        return self._version == 1 or (self._version < 4 and not (self._identity or {})["train_on_groups"])

    def _read_header(self, header: Json, path: Path) -> None:
        if header["version"] > FORMAT:
            raise CannotResume(
                f"The checkpoint {path} has format {header['version']}, from a newer fairgenml. Upgrade."
            )
        self._version, self.seed = header["version"], header["seed"]
        self._identity = _SINCE_ADDED | header["identity"]
        self._code |= header.get("code", {})
        self.rules = _FORMAT_1_RULES._replace(**{name: header[name] for name in InputRules._fields if name in header})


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


def _check_identity(stored: Json, identity: Json, path: str) -> None:
    changed = [name for name in stored if name != "data" and stored[name] != identity.get(name)]
    if changed or stored["data"] != identity["data"]:
        what = f"other settings ({listing(changed)})" if changed else "other data"
        raise CannotResume(
            f"The checkpoint {path} belongs to a run with {what}. Restore those to resume it, or choose another path."
        )
