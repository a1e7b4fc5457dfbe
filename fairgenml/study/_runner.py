"""Run the cells of an experiment that are still missing, here or on a Dask cluster."""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial
from numbers import Integral
from pathlib import Path

import cloudpickle
import pandas as pd

from fairgenml._errors import (
    FairGenMLWarning,
    InputError,
    Remarks,
    check_number,
    extras_assumed,
    notice,
    require_extra,
    warn,
)
from fairgenml._plain import plain
from fairgenml._types import Json
from fairgenml.search._budget import on_interrupt
from fairgenml.study._cell import Finished, failure, run_cell
from fairgenml.study._config import Cell, Config, Source
from fairgenml.study._estimator import OwnMethod
from fairgenml.study._methods import check_on_data, check_setups, time_budget_of
from fairgenml.study._protocol import mixed_versions
from fairgenml.study._results import commonest_warning
from fairgenml.study._sources import Task, load_task
from fairgenml.study._store import Store

Folder = str | os.PathLike[str]


class TablesOutOfDate(FairGenMLWarning):
    """An experiment has ended with every cell stored, but its tables could not be replaced."""


class _Experiment:
    """A checked configuration with its data sets and its folder of results."""

    def __init__(self, config: Config, out: Folder) -> None:
        self.config = config
        self.setups = check_setups(config.setups, config.budget)
        searches = any(
            not isinstance(each, OwnMethod) and each["method"] == "fairautoml" for each in self.setups.values()
        )
        if not searches and (limits := [name for name, limit in config.budget.items() if limit is not None]):
            notice(f"No setup is a search that {' or '.join(limits)} could limit. Every method runs to its own end.")
        self.tasks = {name: load_task(name, spec, config.folder) for name, spec in config.datasets.items()}
        for name, task in self.tasks.items():
            task.check_clusters(config.protocol, name)
            config.protocol.check_fitness(list(task.data.s))
            for setup_name, setup in self.setups.items():
                try:
                    check_on_data(setup, task.data)
                except InputError as error:
                    raise InputError(f"In [setups.{setup_name}], on the data set {name}: {error}") from error
        setups = {
            name: each.definition() if isinstance(each, OwnMethod) else each for name, each in self.setups.items()
        }
        setups, protocol = json.loads(json.dumps(plain(setups))), config.protocol.definition()
        data = {name: task.definition() for name, task in self.tasks.items()}
        definitions = {
            cell: {"data": data[cell.dataset], "setup": setups[cell.setup], "protocol": protocol}
            for cell in config.cells()
        }
        self.store = Store(Path(out).expanduser(), definitions, config.protocol, self.tasks)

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

    def work(self, cell: Cell, n_jobs: int) -> Callable[[Task], Finished]:
        given: Json = {"protocol": self.config.protocol, "keep": self.config.store_predictions}
        return partial(run_cell, setup=self.setups[cell.setup], cell=cell, n_jobs=n_jobs, **given)

    def run_here(self, cells: list[Cell], n_jobs: int) -> Generator[tuple[Cell, Finished], None, None]:
        # A search would take a first Ctrl-C as its deadline, and its short result must not be stored as a full one.
        with on_interrupt(_stop):
            for cell in cells:
                yield cell, self.work(cell, n_jobs)(self.tasks[cell.dataset])

    def run_on_cluster(self, cells: list[Cell], address: str) -> Generator[tuple[Cell, Finished], None, None]:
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
                work = cloudpickle.dumps(self.work(cell, 1))
                futures[client.submit(_unpack_and_run, work, sent[cell.dataset], pure=False, priority=-place)] = cell
            for future in as_completed(futures, loop=client.loop):
                try:
                    finished = future.result()
                except Exception as error:  # its workers kept dying, or cannot import what it needs
                    finished = failure(futures[future], error)
                yield futures[future], finished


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
        A TOML file, or its content, in which an estimator may stand for a setup. See docs/experiments.md.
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
    if merge and (scheduler or retry_failed or tuple(shard) != (0, 1)):
        raise InputError("A merge runs nothing, so it takes no scheduler, shard or retry of failed cells. Remove that.")
    if not isinstance(n_jobs, Integral | None) or n_jobs == 0:
        raise InputError(f"The number of jobs must be a count, or -1 for all cores, not {n_jobs!r}.")
    if scheduler and n_jobs not in (-1, 1, None):
        raise InputError("Under a scheduler each cell takes one worker thread. Remove the number of jobs.")
    checked = Config.read(config)
    with _importing_from(checked.folder):
        experiment = _Experiment(checked, out)
        store = experiment.store
        for other in merge:
            store.merge(Path(other).expanduser())
        cells = [] if merge else experiment.missing(shard, retry_failed)
        results, started, remarks = store.publish(), time.monotonic(), Remarks()
        spread = scheduler and cells and experiment.run_on_cluster(cells, scheduler)
        with closing(spread or experiment.run_here(cells, n_jobs)) as running:
            for count, (cell, finished) in enumerate(running, 1):
                store.add(cell, finished)
                results = store.publish()
                if store.refusal and count < len(cells):
                    remarks.notice(f"{store.refusal.strerror} The experiment goes on, and tries again after each cell.")
                if verbose:
                    left = timedelta(seconds=round((time.monotonic() - started) / count * (len(cells) - count)))
                    print(f"[{count}/{len(cells)}, about {left} left] {_in_words(finished.row)}", file=sys.stderr)
    if summary := commonest_warning(results):
        warn(f"{summary} The column warnings has them all.")
    for message in mixed_versions(store.records):
        warn(message)
    lacking = sum(store.done(cell) and not record["predictions"] for cell, record in store.records.items())
    if checked.store_predictions and lacking:
        notice(f"{lacking:,} cell(s) ran without store_predictions, and have none. For those, run into another folder.")
    if store.refusal:
        then = "Every cell is stored, so running this again only brings the tables up to date."
        warn(f"{store.refusal.strerror} {then}", TablesOutOfDate)
    return results


def estimate_cost(
    config: Source, out: Folder, *, shard: tuple[int, int] = (0, 1), retry_failed: bool = False
) -> pd.DataFrame:
    """Check a configuration and its data, run and write nothing, and count what `run_experiment` would do.

    It needs no extra, and warns of those that the run would need.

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
        which is NaN for a setup that has none. Its ``attrs["rows"]`` gives the rows of each data set.

    Examples
    --------
    >>> from fairgenml.study import estimate_cost
    >>> config = {"seeds": 2, "folds": 5, "time_budget": 1800, "datasets": {"loans": {}}, "setups": {"ours": {}}}
    >>> estimate_cost(config, "study").loc["ours"].to_dict()
    {'cells': 10.0, 'missing': 10.0, 'hours': 5.0}
    """
    checked = Config.read(config)
    with _importing_from(checked.folder), extras_assumed() as lacking:
        experiment = _Experiment(checked, out)
    for message in sorted(lacking):
        warn(f"This cannot run here yet. {message}")
    share, missing = experiment.share(shard), experiment.missing(shard, retry_failed)
    rows = {}
    for name, setup in experiment.setups.items():
        count = sum(cell.setup == name for cell in missing)
        hours = count * (time_budget_of(setup) or float("nan")) / 3600
        rows[name] = {"cells": sum(cell.setup == name for cell in share), "missing": count, "hours": hours}
    cost = pd.DataFrame.from_dict(rows, orient="index").rename_axis("setup")
    cost.attrs["rows"] = {name: len(task.data.y) for name, task in experiment.tasks.items()}
    return cost


def _in_words(row: Json) -> str:
    said = row["error"] or "accuracy {accuracy:.3f}, MCC {mcc:.3f}, selects {selection_rate:.0%}".format(**row)
    said += "; constraints not met" if row.get("constraints_met") is False else ""
    said += "; warned" if row.get("warnings") else ""
    return "{dataset}, {setup}, seed {seed}, fold {fold}: ".format(**row) + said


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """A user's method may lie beside the configuration, or in the working folder."""
    added = [str(each.resolve()) for each in (folder, Path())]
    sys.path.extend(added)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for each in added:
            del sys.path[-1 - sys.path[::-1].index(each)]


def _unpack_and_run(work: bytes, task: Task) -> Finished:
    """Sent as bytes, or the scheduler would import a user's method, and fail every cell if it could not."""
    return cloudpickle.loads(work)(task)


def _stop(*_: object) -> None:
    raise KeyboardInterrupt
