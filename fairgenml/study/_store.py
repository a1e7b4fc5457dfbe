"""An experiment's folder: a record of each finished run in cells/, and the tables that are built from those.

One file a run needs no lock, so shards can share a folder, and folders merge by copying.
"""

from __future__ import annotations

import hashlib
import itertools
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from fairgenml._atomic import FileInUse, write_atomically
from fairgenml._errors import InputError, nearest, warn
from fairgenml._plain import library_versions
from fairgenml._types import Json
from fairgenml.study._config import KEYS, Protocol, RunKey
from fairgenml.study._datasets import LoadedDataset
from fairgenml.study._methods import GENERATION_METRICS
from fairgenml.study._migrations import from_format_1
from fairgenml.study._run import COLUMNS, MAIN_METRICS, OTHER_METRICS, Finished
from fairgenml.tables._writing import to_csv

FORMAT = 2


class Store:
    """The runs of one configuration that a folder holds."""

    def __init__(
        self, folder: Path, definitions: dict[RunKey, Json], protocol: Protocol, datasets: Mapping[str, LoadedDataset]
    ) -> None:
        """`definitions` holds, for each run of the configuration, all that its result depends on."""
        if (folder / "results.csv").exists() and not (folder / "cells").is_dir():
            raise InputError(f"{folder} holds a results.csv that no experiment wrote there. Choose another folder.")
        self._folder, self._definitions, self._protocol, self._datasets = folder, definitions, protocol, datasets
        self._seen: set[Path] = set()  # the records that need not be read again
        self.records = self._read(folder)
        self.write_error: str | None = None  # why the tables are out of date, if they are

    def succeeded(self, run: RunKey) -> bool:
        return run in self.records and _is_ok(self.records[run])

    def add(self, run: RunKey, finished: Finished) -> None:
        record = {"format": FORMAT, "definition": self._definitions[run], "versions": library_versions()}
        predictions = None if finished.predictions is None else finished.predictions.to_parquet(compression="zstd")
        self._write(run, record | {"row": finished.row, "generations": finished.generations}, predictions)

    def merge(self, other: Path) -> None:
        if not (other / "cells").is_dir():
            raise InputError(f"{other} holds no experiment. Name the --out folder of a shard.")
        for run, record in self._read(other).items():
            if not self.succeeded(run):
                stored = _predictions_file(other, run)
                self._write(run, record, stored.read_bytes() if record["predictions"] and stored.exists() else None)

    def write_tables(self) -> pd.DataFrame:
        """Write results.csv and generations.csv, with whatever other shards have finished, and return the first.

        One that is open in another program is no reason to stop, since the records hold all that is in them.
        """
        self.records |= self._read(self._folder)
        records = {run: self.records[run] for run in self._definitions if run in self.records}
        rows = [record["row"] | self._protocol.split_columns(run.seed) for run, record in records.items()]
        results = pd.DataFrame(rows, columns=list(dict.fromkeys(itertools.chain(COLUMNS, *rows))))
        results = results.astype(dict.fromkeys([*MAIN_METRICS, *OTHER_METRICS], float))
        steps = [run._asdict() | step for run, record in records.items() for step in record["generations"]]
        generations = pd.DataFrame(steps, columns=[*KEYS, "generation", *GENERATION_METRICS])
        (self._folder / "cells").mkdir(parents=True, exist_ok=True)
        try:
            write_atomically(self._folder / "results.csv", to_csv(results))
            write_atomically(self._folder / "generations.csv", to_csv(generations))
            self.write_error = None
        except FileInUse as error:
            self.write_error = error.strerror
        return results

    def _write(self, run: RunKey, record: Json, predictions: bytes | None) -> None:
        """The record comes last, and says whether the file of predictions is this run's."""
        if predictions is not None:
            write_atomically(_predictions_file(self._folder, run), predictions)
        record = record | {"predictions": predictions is not None}
        write_atomically(self._folder / "cells" / f"{_file_name(run)}.json", json.dumps(record, allow_nan=False))
        self.records[run] = record

    def _read(self, folder: Path) -> dict[RunKey, Json]:
        """The records that have not been read yet. Those outside the configuration are left alone."""
        records = {}
        for path in sorted(set((folder / "cells").glob("*.json")) - self._seen):
            run, record = _read_record(path, self._datasets, self._definitions)
            if _is_ok(record):
                self._seen.add(path)
            if run not in self._definitions:
                continue
            changed = [part for part, now in self._definitions[run].items() if record["definition"][part] != now]
            if not changed:
                records[run] = record
            elif _is_ok(record):  # a failed run is just done again, with the new settings
                problem = (
                    f"{folder} holds results for {run.setup!r} on {run.dataset!r} from another configuration: the "
                    f"{' and '.join(changed)} changed. Restore that, give it a new name, or choose another folder."
                )
                hints = self._datasets[run.dataset].hints if "data" in changed else []
                raise InputError(" ".join([problem, *hints]))
        return records


def successful_records(folder: Path) -> dict[RunKey, Json]:
    """Of every run in a folder that succeeded, whatever its configuration."""
    records = dict(_read_record(path, {}, {}) for path in (folder / "cells").glob("*.json"))
    return {run: records[run] for run in sorted(records) if _is_ok(records[run])}


def read_predictions(
    out: str | os.PathLike[str], *, datasets: Sequence[str] | None = None, setups: Sequence[str] | None = None
) -> pd.DataFrame:
    """The held-out predictions of an experiment that ran with ``store_predictions``, to measure anything else on.

    Parameters
    ----------
    out : path
        The experiment's folder.
    datasets, setups : list of str, default=None
        Read only these, since a large study's predictions may not fit in memory.

    Returns
    -------
    DataFrame
        A row for each test row of each run: `dataset`, `setup`, `seed` and `fold`; `row`, its position in the data
        set, from 0; the outcome `y`, the `prediction` and the `score`, where 1 is the positive class; and for each
        attribute a column such as ``group[sex]``. A run was trained on the rows that it does not list.

    Examples
    --------
    >>> from fairgenml.study import read_predictions, run_experiment
    >>> config = {"folds": 2, "datasets": {"loans": {"rows": 1_000}}, "setups": {"lightgbm": {}}}
    >>> results = run_experiment(config | {"store_predictions": True}, "study", verbose=False)
    >>> read_predictions("study").groupby("fold").size().tolist()
    [500, 500]
    """
    folder, tables = Path(out).expanduser(), []
    records = _chosen_records(folder, {"dataset": datasets, "setup": setups})
    for run in (run for run, record in records.items() if record["predictions"]):
        path = _predictions_file(folder, run)
        try:
            stored = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            remedy = f"Restore it, or delete cells/{path.stem}.json and run the experiment again."
            raise InputError(f"{path} is missing or damaged. {remedy}") from error
        tables.append(stored.assign(**run._asdict())[[*KEYS, *stored]])
    if not tables:
        raise InputError(f"{folder} holds no predictions. Set store_predictions = true, and run into another folder.")
    if len(tables) < len(records):
        warn(f"{len(records) - len(tables):,} of {len(records):,} runs stored no predictions, and are left out.")
    return pd.concat(tables, ignore_index=True)


def _chosen_records(folder: Path, chosen: Mapping[str, Sequence[str] | None]) -> dict[RunKey, Json]:
    """`chosen` has the names that are wanted in some fields of a `RunKey`, or None for all."""
    wanted = {key: [names] if isinstance(names, str) else names for key, names in chosen.items() if names is not None}
    records = successful_records(folder)
    for key, names in wanted.items():
        known = {getattr(run, key) for run in records}
        if known and (absent := [name for name in names if name not in known]):
            raise InputError(f"{folder} holds no finished run of {absent[0]!r}. {nearest(absent[0], sorted(known))}")
    records = {
        run: record for run, record in records.items() if all(getattr(run, key) in wanted[key] for key in wanted)
    }
    if not records:
        which = " of those" if wanted else ""
        raise InputError(f"{folder} holds no finished run{which}. Check the folder and the names.")
    return records


def _read_record(
    path: Path, datasets: Mapping[str, LoadedDataset], definitions: Mapping[RunKey, Json]
) -> tuple[RunKey, Json]:
    """In today's format, whichever it was stored in. The file is left as it is."""
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise InputError(f"{path} has format {record['format']}, from a newer fairgenml. Upgrade.")
        run = RunKey(*(record["row"][name] for name in KEYS))
        if record["format"] == 1:
            record = from_format_1(record, datasets.get(run.dataset), definitions.get(run, {}).get("setup", {}))
        return run, record
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it, and its cell will be run again.") from error


def _is_ok(record: Json) -> bool:
    return record["row"]["status"] == "ok"


def _predictions_file(folder: Path, run: RunKey) -> Path:
    return folder / "predictions" / f"{_file_name(run)}.parquet"


def _file_name(run: RunKey) -> str:
    return hashlib.sha256(json.dumps(run).encode()).hexdigest()[:20]
