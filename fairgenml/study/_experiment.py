"""Do the runs of an experiment that are still missing, here or on a Dask cluster."""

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
from fairgenml.study._config import Config, RunKey, Source
from fairgenml.study._datasets import LoadedDataset, load_dataset
from fairgenml.study._results import commonest_warning, version_warning
from fairgenml.study._run import Finished, do_run
from fairgenml.study._setups import NamedSetup, check_setups
from fairgenml.study._store import Store

Folder = str | os.PathLike[str]


class TablesOutOfDate(FairGenMLWarning):
    """An experiment has ended with every run stored, but its tables could not be replaced."""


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
        The address of a Dask scheduler over whose workers the runs are spread.
    shard : (index, count), default=(0, 1)
        Do only this part of the runs; the index starts at 0.
    merge : list of paths, default=()
        Other shards' folders to take finished runs from. Nothing is run.
    retry_failed : bool, default=False
        Whether to repeat the runs that failed.
    n_jobs : int, default=-1
        Worker processes for each search on this machine.
    verbose : bool, default=True
        Whether to print a line for each run, with the time left.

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
        runs = [] if merge else experiment.missing(shard, retry_failed)
        results, started, remarks = store.write_tables(), time.monotonic(), Remarks()
        if scheduler and runs:
            finishing = experiment.run_on_cluster(runs, scheduler)
        else:
            finishing = experiment.run_here(runs, n_jobs)
        with closing(finishing):
            for count, (run, finished) in enumerate(finishing, 1):
                store.add(run, finished)
                results = store.write_tables()
                if store.write_error and count < len(runs):
                    remarks.notice(f"{store.write_error} The experiment goes on, and tries again after each cell.")
                if verbose:
                    left = timedelta(seconds=round((time.monotonic() - started) / count * (len(runs) - count)))
                    print(f"[{count}/{len(runs)}, about {left} left] {_in_words(finished.row)}", file=sys.stderr)
    experiment.warn_of(results)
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
        Count only this part of the runs; the index starts at 0.
    retry_failed : bool, default=False
        Whether the runs that failed count as missing.

    Returns
    -------
    DataFrame
        A row for each setup: its number of runs, as `cells`; how many are `missing`; and the `hours` that their time
        budgets add up to, which is NaN for a setup that has none. Its ``attrs["rows"]`` gives each data set's rows.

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
    runs, missing = experiment.runs_of(shard), experiment.missing(shard, retry_failed)
    rows = {}
    for name, setup in experiment.setups.items():
        count = sum(run.setup == name for run in missing)
        hours = count * (setup.time_budget or float("nan")) / 3600
        rows[name] = {"cells": sum(run.setup == name for run in runs), "missing": count, "hours": hours}
    cost = pd.DataFrame.from_dict(rows, orient="index").rename_axis("setup")
    cost.attrs["rows"] = {name: len(dataset.data.y) for name, dataset in experiment.datasets.items()}
    return cost


class _Experiment:
    """A configuration with its setups, its data sets and its folder of results, all checked against each other."""

    def __init__(self, config: Config, out: Folder) -> None:
        self.config = config
        self.setups = check_setups(config.setups, config.budget)
        limits = [name for name, limit in config.budget.items() if limit is not None]
        named = [setup for setup in self.setups.values() if isinstance(setup, NamedSetup)]
        if limits and not any(name in setup.settings for setup in named for name in limits):
            notice(f"No setup is a search that {' or '.join(limits)} could limit. Every method runs to its own end.")
        self.datasets = {name: load_dataset(name, spec, config.folder) for name, spec in config.datasets.items()}
        for name, dataset in self.datasets.items():
            dataset.check_clusters(config.protocol, name)
            config.protocol.check_fitness(list(dataset.data.s))
            for setup_name, setup in self.setups.items():
                try:
                    setup.check_on(dataset.data)
                except InputError as error:
                    raise InputError(f"In [setups.{setup_name}], on the data set {name}: {error}") from error
        self.store = Store(Path(out).expanduser(), self._definitions(), config.protocol, self.datasets)

    def runs_of(self, shard: tuple[int, int]) -> list[RunKey]:
        index, count = shard
        check_number("The number of shards", count, 1, whole=True)
        check_number("The shard's index", index, 0, count - 1, whole=True)
        # Sorted by setup, so that every shard gets its part of the slow setups and of the quick ones.
        runs = self.config.runs()
        mine = set(sorted(runs, key=lambda run: run.setup)[index::count])
        return [run for run in runs if run in mine]

    def missing(self, shard: tuple[int, int], retry_failed: bool) -> list[RunKey]:
        if retry_failed:
            return [run for run in self.runs_of(shard) if not self.store.succeeded(run)]
        return [run for run in self.runs_of(shard) if run not in self.store.records]

    def run_here(self, runs: list[RunKey], n_jobs: int) -> Generator[tuple[RunKey, Finished], None, None]:
        # A search would take a first Ctrl-C as its deadline, and its short result must not be stored as a full one.
        with on_interrupt(_stop):
            for run in runs:
                yield run, self._work(run, n_jobs)(self.datasets[run.dataset])

    def run_on_cluster(self, runs: list[RunKey], address: str) -> Generator[tuple[RunKey, Finished], None, None]:
        """Each data set is sent once, and each run takes one worker thread."""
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
            # As a task, which Dask repeats if a worker is lost. What is scattered would be lost with that worker.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
                sent = {
                    name: client.submit(cloudpickle.loads, cloudpickle.dumps(self.datasets[name]), pure=False)
                    for name in dict.fromkeys(run.dataset for run in runs)
                }
            futures = {}
            for place, run in enumerate(runs):
                work = cloudpickle.dumps(self._work(run, n_jobs=1))
                futures[client.submit(_unpack_and_run, work, sent[run.dataset], pure=False, priority=-place)] = run
            for future in as_completed(futures, loop=client.loop):
                try:
                    finished = future.result()
                except Exception as error:  # its workers kept dying, or cannot import what it needs
                    finished = Finished.failed(futures[future], error)
                yield futures[future], finished

    def warn_of(self, results: pd.DataFrame) -> None:
        """Say what the user should know before reading the results."""
        store = self.store
        if summary := commonest_warning(results):
            warn(f"{summary} The column warnings has them all.")
        if message := version_warning(store.records):
            warn(message)
        lacking = sum(store.succeeded(run) and not record["predictions"] for run, record in store.records.items())
        if self.config.store_predictions and lacking:
            remedy = "For those, run into another folder."
            notice(f"{lacking:,} cell(s) ran without store_predictions, and have none. {remedy}")
        if store.write_error:
            then = "Every cell is stored, so running this again only brings the tables up to date."
            warn(f"{store.write_error} {then}", TablesOutOfDate)

    def _definitions(self) -> dict[RunKey, Json]:
        """All that each run's result depends on, in the form that it has when it is read back from JSON."""
        setups = json.loads(json.dumps(plain({name: setup.definition() for name, setup in self.setups.items()})))
        data = {name: dataset.definition() for name, dataset in self.datasets.items()}
        protocol = self.config.protocol.definition()
        return {
            run: {"data": data[run.dataset], "setup": setups[run.setup], "protocol": protocol}
            for run in self.config.runs()
        }

    def _work(self, run: RunKey, n_jobs: int) -> Callable[[LoadedDataset], Finished]:
        return partial(
            do_run,
            run=run,
            setup=self.setups[run.setup],
            protocol=self.config.protocol,
            n_jobs=n_jobs,
            keep_predictions=self.config.store_predictions,
        )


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
        for each in added:  # the last of each, since the path may have held it before
            del sys.path[-1 - sys.path[::-1].index(each)]


def _unpack_and_run(work: bytes, dataset: LoadedDataset) -> Finished:
    """Sent as bytes, or the scheduler would import a user's method, and fail every run if it could not."""
    return cloudpickle.loads(work)(dataset)


def _stop(*_: object) -> None:
    raise KeyboardInterrupt
