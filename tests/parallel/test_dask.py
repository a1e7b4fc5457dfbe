"""A real Dask cluster of worker processes on loopback."""

import math
import os
import signal
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import clockless, quick
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from fairgenml import Evolution
from fairgenml.parallel._scheduler import in_workers, open_workers, run_jobs
from fairgenml.parallel._workers import Shared
from fairgenml.study import run_experiment

pytestmark = pytest.mark.slow


@contextmanager
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as workers, Client(workers) as running:
        running.wait_for_workers(2, timeout=120)
        running.run(exec, "import fairgenml.study, fairgenml.search._search")
        yield running


@pytest.fixture
def own_client():
    """For a test that kills a worker, which Dask does not always replace."""
    with cluster() as running:
        yield running


@contextmanager
def killing_a_worker(client):
    """Kill a worker that is in the middle of its third task or a later one."""

    def busy(dask_worker):
        return os.getpid(), dask_worker.state.executed_count, bool(dask_worker.state.executing)

    before, killed, over = client.run(busy), [], threading.Event()

    def kill():
        while not killed and not over.wait(0.05):
            for address, (pid, done, working) in client.run(busy).items():
                if working and done >= before[address][1] + 2 and not killed:
                    os.kill(pid, signal.SIGKILL)
                    killed.append(pid)

    killer = threading.Thread(target=kill)
    killer.start()
    try:
        yield
    finally:
        over.set()
        killer.join()
    assert killed


def test_one_fit_equals_a_local_one_even_when_a_worker_is_killed(own_client, loans):
    settings = {
        "learners": ["lightgbm", "logistic_regression"],
        "max_evaluations": 20,
        "n_jobs": -1,
        "evolution": Evolution(population_size=8, weight_effort=0.2),
    }
    local = quick(**settings).fit(*loans)
    with killing_a_worker(own_client), joblib.parallel_config(backend="dask"):
        spread = quick(**settings).fit(*loans)
    pd.testing.assert_frame_equal(clockless(spread.trials_), clockless(local.trials_), check_exact=True)
    assert np.array_equal(spread.predict_proba(loans.X), local.predict_proba(loans.X))


def test_the_runner_equals_a_local_one_even_when_a_worker_is_killed(own_client, tmp_path):
    setups = {"lightgbm": {}, "ours": {"learners": ["logistic_regression"]}, "own": LogisticRegression()}
    config = {"seeds": 2, "folds": 2, "max_evaluations": 2, "datasets": {"loans": {"rows": 1200}}, "setups": setups}
    with killing_a_worker(own_client):
        spread = run_experiment(config, tmp_path / "spread", scheduler=own_client.scheduler.address)
    local = run_experiment(config, tmp_path / "local")
    assert set(spread["status"]) == {"ok"}
    pd.testing.assert_frame_equal(spread.drop(columns="seconds"), local.drop(columns="seconds"))


@pytest.fixture(scope="class")
def client():
    with cluster() as running:
        yield running


class TestOnOneCluster:
    def test_the_budget_is_kept_and_the_data_is_not_sent_with_each_task(self, client, loans, monkeypatch):
        sent, scatter = [], client.scatter
        monkeypatch.setattr(client, "scatter", lambda *given, **options: sent.append(1) or scatter(*given, **options))
        started = time.monotonic()
        with joblib.parallel_config(backend="dask"):
            fitted = quick(time_budget=10, max_evaluations=None, learners=None, evolution=None).fit(*loans)
        assert time.monotonic() - started < 12
        assert len(fitted.trials_) > 1
        assert len(sent) == 2  # at the start, and with the group model

    def test_fits_inside_tasks_finish_although_those_fill_the_threads(self, client, loans):
        """One candidate keeps to its task's thread, and the other spreads its folds."""
        X, y = loans.X[:600], loans.y[:600]
        search = GridSearchCV(quick(time_budget=60, max_evaluations=2), {"n_jobs": [-1, 2]}, cv=2, error_score="raise")
        with joblib.parallel_config(backend="dask"):
            scores = search.set_params(refit=False, n_jobs=-1).fit(X, y, s=["sex"]).cv_results_["mean_test_score"]
        assert scores[0] == scores[1] > 0.6

    def test_each_worker_keeps_its_data_when_dask_drops_replicas(self, client):
        def count(seen, deadline):
            time.sleep(0.2)
            seen.append(1)
            return os.getpid(), len(seen)

        with joblib.parallel_config(backend="dask"), ExitStack() as stack:
            workers, counts = [stack.enter_context(closing(each)) for each in open_workers(-1, [])], {}
            for worker in workers:
                worker.share(Shared({"seen": []}))
            while len(counts) < 2 or min(map(len, counts.values())) < 3:
                [(_, reply)] = run_jobs(workers, "seen", [in_workers(count, count)], lambda: math.inf, lambda: None)
                for pid, seen in reply.value:
                    counts.setdefault(pid, []).append(seen)
                client.amm.run_once()
                time.sleep(0.2)
        assert all(sorted(each) == list(range(1, len(each) + 1)) for each in counts.values())

    def test_a_cell_on_the_cluster_keeps_its_budget(self, client, tmp_path):
        config = {"folds": 2, "time_budget": 8, "datasets": {"loans": {"rows": 2000}}, "setups": {"ours": {}}}
        rows = run_experiment(config, tmp_path, scheduler=client.scheduler.address)
        assert (rows["evaluations"] > 1).all()
        assert (rows["seconds"] < 10).all()
