"""Run the cells of an experiment that are still missing, here or on a Dask cluster."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from pathlib import Path

import cloudpickle
import pandas as pd

from fairgenml._errors import FairGenMLWarning, InputError, Remarks, check_number, require_extra, warn
from fairgenml._plain import plain
from fairgenml._types import Json
from fairgenml.search._budget import on_interrupt
from fairgenml.study._cell import failure, run_cell
from fairgenml.study._config import Cell, Config, Source
from fairgenml.study._methods import check_attributes, check_setup
from fairgenml.study._sources import load_task
from fairgenml.study._store import Store

Folder = str | os.PathLike[str]


class TablesOutOfDate(FairGenMLWarning):
    """An experiment has ended with every cell stored, but its tables could not be replaced."""


class _Experiment:
    """A checked configuration with its data sets and its folder of results."""

    def __init__(self, source: Source, out: Folder) -> None:
        self.config = config = Config.read(source)
        self.setups = {name: check_setup(name, given, config.budget) for name, given in config.setups.items()}
        self.tasks = {name: load_task(name, spec, config.folder) for name, spec in config.datasets.items()}
        for task in self.tasks.values():
            for setup in self.setups.values():
                check_attributes(setup, list(task.data.s))
        # What is unset stays out, so that a setting which a later release adds does not disown stored cells.
        protocol = {name: value for name, value in asdict(config.protocol).items() if value is not None}
        setups = json.loads(json.dumps(plain(self.setups)))
        definitions = {
            cell: {"data": self.tasks[cell.dataset].fingerprint, "setup": setups[cell.setup], "protocol": protocol}
            for cell in config.cells()
        }
        self.store = Store(Path(out).expanduser(), definitions)

    def share(self, shard: tuple[int, int]) -> list[Cell]:
        index, count = shard
        check_number("The number of shards", count, 1, whole=True)
        check_number("The shard's index", index, 0, count - 1, whole=True)
        # Sorted by setup, so that every shard gets its part of the slow setups and of the quick ones.
        cells = self.config.cells()
        mine = set(sorted(cells, key=lambda cell: cell.setup)[index::count])
        return [cell for cell in cells if cell in mine]

    def missing(self, shard: tuple[int, int], retry_failed: bool) -> list[Cell]:
        store = self.store
        return [cell for cell in self.share(shard) if not (store.done(cell) if retry_failed else cell in store.records)]

    def run_here(self, cells: list[Cell], n_jobs: int) -> Generator[tuple[Cell, Json], None, None]:
        # A search would take a first Ctrl-C as its deadline, and its short result must not be stored as a full one.
        with on_interrupt(_stop):
            for cell in cells:
                yield (
                    cell,
                    run_cell(self.tasks[cell.dataset], self.setups[cell.setup], self.config.protocol, cell, n_jobs),
                )

    def run_on_cluster(self, cells: list[Cell], address: str) -> Generator[tuple[Cell, Json], None, None]:
        """Each data set is sent once, and each cell takes one worker thread."""
        require_extra("dask", "A scheduler", "distributed")
        import dask
        from distributed import Client, as_completed

        try:
            client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Start one, or check the address."
            ) from error
        with client:
            client.wait_for_workers(1)
            # Dask keeps one replica of what is scattered, and loses it with its worker. A task it can run again.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
                sent = {
                    name: client.submit(cloudpickle.loads, cloudpickle.dumps(self.tasks[name]), pure=False)
                    for name in dict.fromkeys(cell.dataset for cell in cells)
                }
            futures = {}
            for place, cell in enumerate(cells):
                work = partial(
                    run_cell, setup=self.setups[cell.setup], protocol=self.config.protocol, cell=cell, n_jobs=1
                )
                futures[client.submit(work, sent[cell.dataset], pure=False, priority=-place)] = cell
            for future in as_completed(futures, loop=client.loop):
                try:
                    record = future.result()
                except Exception as error:  # its workers kept dying, or cannot import what it needs
                    record = failure(futures[future], error)
                yield futures[future], record


def run_experiment(
    config: Source,
    out: Folder,
    *,
    scheduler: str | None = None,
    shard: tuple[int, int] = (0, 1),
    merge: Sequence[Folder] = (),
    retry_failed: bool = False,
    n_jobs: int = -1,
    verbose: bool = True,
) -> pd.DataFrame:
    """Run what is missing of an experiment, and return every row that `out` then holds.

    Parameters
    ----------
    config : path or mapping
        A TOML file, or its content. See docs/experiments.md.
    out : path
        The folder that gets each row as it finishes, and results.csv.
    scheduler : str, default=None
        The address of a Dask scheduler over whose workers the cells are spread.
    shard : (index, count), default=(0, 1)
        Run only this part of the cells; the index starts at 0.
    merge : list of paths, default=()
        Other shards' folders to take finished cells from. Nothing is run.
    retry_failed : bool, default=False
        Whether to run the cells that failed again.
    n_jobs : int, default=-1
        Worker processes for each search on this machine.
    verbose : bool, default=True
        Whether to print a line for each cell, with the time left.

    Returns
    -------
    DataFrame
        As results.csv: a row for each data set, setup, seed and fold, with its held-out metrics.

    Examples
    --------
    >>> from fairgenml.study import run_experiment
    >>> config = {"folds": 2, "datasets": {"loans": {"rows": 1_000}}, "setups": {"lightgbm": {}}}
    >>> run_experiment(config, "study", verbose=False)[["dataset", "setup", "fold", "status"]]
      dataset     setup  fold status
    0   loans  lightgbm     0     ok
    1   loans  lightgbm     1     ok
    """
    experiment = _Experiment(config, out)
    store = experiment.store
    for other in merge:
        store.merge(Path(other).expanduser())
    cells = [] if merge else experiment.missing(shard, retry_failed)
    results, started, remarks = store.publish(), time.monotonic(), Remarks()
    running = experiment.run_on_cluster(cells, scheduler) if scheduler and cells else experiment.run_here(cells, n_jobs)
    with closing(running):
        for count, (cell, record) in enumerate(running, 1):
            store.add(cell, record)
            results = store.publish()
            if store.refusal and count < len(cells):
                remarks.warn(f"{store.refusal.strerror} The experiment goes on, and tries again after each cell.")
            if verbose:
                row, left = record["row"], (time.monotonic() - started) / count * (len(cells) - count)
                outcome = row["error"] or f"accuracy {row['accuracy']:.3f}, MCC {row['mcc']:.3f}"
                where = f"{cell.dataset}, {cell.setup}, seed {cell.seed}, fold {cell.fold}"
                print(
                    f"[{count}/{len(cells)}, about {timedelta(seconds=round(left))} left] {where}: {outcome}",
                    file=sys.stderr,
                )
    if store.refusal:
        then = "Every cell is stored, so running this again only brings the tables up to date."
        warn(f"{store.refusal.strerror} {then}", TablesOutOfDate)
    return results


def estimate_cost(
    config: Source, out: Folder, *, shard: tuple[int, int] = (0, 1), retry_failed: bool = False
) -> pd.DataFrame:
    """Check a configuration and its data, run and write nothing, and count what `run_experiment` would do.

    Parameters
    ----------
    config : path or mapping
        A TOML file, or its content. See docs/experiments.md.
    out : path
        The experiment's folder, which need not exist yet.
    shard : (index, count), default=(0, 1)
        Count only this part of the cells; the index starts at 0.
    retry_failed : bool, default=False
        Whether the cells that failed count as missing.

    Returns
    -------
    DataFrame
        A row for each setup: its `cells`, how many are `missing`, and the `hours` that their time budgets add up to,
        which is NaN for a setup that has none.

    Examples
    --------
    >>> from fairgenml.study import estimate_cost
    >>> config = {"seeds": 2, "folds": 5, "time_budget": 1800, "datasets": {"loans": {}}, "setups": {"ours": {}}}
    >>> estimate_cost(config, "study").loc["ours"].to_dict()
    {'cells': 10.0, 'missing': 10.0, 'hours': 5.0}
    """
    experiment = _Experiment(config, out)
    share, missing = experiment.share(shard), experiment.missing(shard, retry_failed)
    rows = {}
    for name, setup in experiment.setups.items():
        count = sum(cell.setup == name for cell in missing)
        hours = count * (setup.get("time_budget") or float("nan")) / 3600
        rows[name] = {"cells": sum(cell.setup == name for cell in share), "missing": count, "hours": hours}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("setup")


def _stop(*_: object) -> None:
    raise KeyboardInterrupt
