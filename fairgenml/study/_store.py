"""An experiment's folder: a file for each finished cell, and the tables that are built from them.

One file a cell needs no lock, so shards can share a folder, and folders merge by copying.
"""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from fairgenml._atomic import FileInUse, write_atomically, write_together
from fairgenml._errors import InputError
from fairgenml._plain import library_versions
from fairgenml._types import Json
from fairgenml.study._cell import Finished
from fairgenml.study._columns import COLUMNS, KEYS, MEASURES, OTHER_METRICS
from fairgenml.study._config import Cell, Protocol
from fairgenml.study._earlier import from_format_1
from fairgenml.study._methods import GENERATION_METRICS
from fairgenml.study._sources import Task
from fairgenml.tables._writing import to_csv

FORMAT = 2


class Store:
    """An experiment's folder, which holds one JSON file for each finished cell."""

    def __init__(
        self, folder: Path, definitions: dict[Cell, Json], protocol: Protocol, tasks: Mapping[str, Task]
    ) -> None:
        """`definitions` holds, for each cell of the configuration, all that its result depends on."""
        self.records: dict[Cell, Json] = {}
        self._folder, self._definitions, self._protocol, self._tasks = folder, definitions, protocol, tasks
        self._seen: set[Path] = set()
        self.refusal: FileInUse | None = None  # why the tables are out of date, if they are
        if (folder / "results.csv").exists() and not (folder / "cells").is_dir():
            raise InputError(f"{folder} holds a results.csv that no experiment wrote there. Choose another folder.")
        self.records = self._read(folder)

    def add(self, cell: Cell, finished: Finished) -> None:
        record = {"format": FORMAT, "definition": self._definitions[cell], "versions": library_versions()}
        predictions = None if finished.predictions is None else finished.predictions.to_parquet(compression="zstd")
        self._write(cell, record | {"row": finished.row, "generations": finished.generations}, predictions)

    def merge(self, other: Path) -> None:
        if not (other / "cells").is_dir():
            raise InputError(f"{other} holds no experiment. Name the --out folder of a shard.")
        for cell, record in self._read(other).items():
            if not self.done(cell):
                stored = predictions_file(other, cell)
                self._write(cell, record, stored.read_bytes() if record["predictions"] and stored.exists() else None)

    def _write(self, cell: Cell, record: Json, predictions: bytes | None) -> None:
        """The cell's own file comes last, and says whether the predictions are this run's."""
        if predictions is not None:
            write_atomically(predictions_file(self._folder, cell), predictions)
        record = record | {"predictions": predictions is not None}
        write_atomically(self._folder / "cells" / f"{_file_name(cell)}.json", json.dumps(record, allow_nan=False))
        self.records[cell] = record

    def done(self, cell: Cell) -> bool:
        return cell in self.records and self.records[cell]["row"]["status"] == "ok"

    def publish(self) -> pd.DataFrame:
        """Write results.csv and generations.csv, with whatever other shards have finished meanwhile.

        One that is open in another program is no reason to stop, since the cells hold all that is in them.
        """
        self.records |= self._read(self._folder)
        records = {cell: self.records[cell] for cell in self._definitions if cell in self.records}
        rows = [record["row"] | self._protocol.of_run(cell.seed) for cell, record in records.items()]
        results = pd.DataFrame(rows, columns=list(dict.fromkeys(itertools.chain(COLUMNS, *rows))))
        results = results.astype(dict.fromkeys([*MEASURES, *OTHER_METRICS], float))
        steps = [cell._asdict() | step for cell, record in records.items() for step in record["generations"]]
        generations = pd.DataFrame(steps, columns=[*KEYS, "generation", *GENERATION_METRICS])
        (self._folder / "cells").mkdir(parents=True, exist_ok=True)
        tables = {"generations.csv": generations, "results.csv": results}
        try:
            write_together({self._folder / name: to_csv(table) for name, table in tables.items()})
            self.refusal = None
        except FileInUse as refusal:
            self.refusal = refusal
        return results

    def _read(self, folder: Path) -> dict[Cell, Json]:
        """The cells that have not been read yet. Those outside the configuration are left alone."""
        records = {}
        for path in sorted(set((folder / "cells").glob("*.json")) - self._seen):
            cell, record = read_record(path, self._tasks, self._definitions)
            if record["row"]["status"] == "ok":
                self._seen.add(path)
            if cell not in self._definitions:
                continue
            changed = [part for part, now in self._definitions[cell].items() if record["definition"][part] != now]
            if changed and record["row"]["status"] == "ok":
                problem = (
                    f"{folder} holds results for {cell.setup!r} on {cell.dataset!r} from another configuration: the "
                    f"{' and '.join(changed)} changed. Restore that, give it a new name, or choose another folder."
                )
                raise InputError(" ".join([problem, *(self._tasks[cell.dataset].hints if "data" in changed else ())]))
            if not changed:
                records[cell] = record
        return records


def read_record(
    path: Path, tasks: Mapping[str, Task], definitions: Mapping[Cell, Json] | None = None
) -> tuple[Cell, Json]:
    """In today's format, whichever it was stored in. The file is left as it is."""
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise InputError(f"{path} has format {record['format']}, from a newer fairgenml. Upgrade.")
        cell = Cell(*(record["row"][name] for name in KEYS))
        setup = (definitions or {}).get(cell, {}).get("setup")
        return cell, from_format_1(record, tasks.get(cell.dataset), setup) if record["format"] == 1 else record
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it, and its cell will be run again.") from error


def finished_records(folder: Path) -> dict[Cell, Json]:
    """Every cell of a folder that succeeded, whatever its configuration."""
    records = dict(read_record(path, {}) for path in (folder / "cells").glob("*.json"))
    return {cell: records[cell] for cell in sorted(records) if records[cell]["row"]["status"] == "ok"}


def predictions_file(folder: Path, cell: Cell) -> Path:
    return folder / "predictions" / f"{_file_name(cell)}.parquet"


def _file_name(cell: Cell) -> str:
    return hashlib.sha256(json.dumps(cell).encode()).hexdigest()[:20]
