"""Speed: python benchmarks/speed.py {throughput,cores,predict,start} ..."""

from __future__ import annotations

import subprocess
import sys
from typing import Any

import numpy as np
from common import run_parts, seconds_of
from lightgbm import LGBMClassifier
from tasks import TASKS, first_fold, take, with_categories

from fairgenml import Evolution, FairAutoML
from fairgenml.datasets import Dataset, load_bank

_SIZES = (10_000, 100_000, 1_000_000)


def throughput() -> None:
    model, took = _fit(first_fold(load_bank())[0], 60, evolution=Evolution(patience=None))
    trials = model.trials_
    learning = trials["learner_seconds"].sum()
    print(
        f"bank, 60 s: took {took:.1f} s; {(trials['status'] == 'ok').sum() / took * 60:.0f} genomes a minute on three "
        f"folds and {len(trials) / took * 60:.0f} tried; {learning / trials['seconds'].sum():.0%} of the workers' "
        f"calls is inside learners, and {learning / (2 * took):.0%} of two cores"
    )


def cores() -> None:
    """Under `max_evaluations` both runs do the same work. A first fit starts the workers."""
    train = first_fold(load_bank())[0]
    _fit(train, None, max_evaluations=2, n_jobs=2)
    one, two = (_fit(train, None, max_evaluations=150, n_jobs=n_jobs)[1] for n_jobs in (1, 2))
    print(f"bank, 150 genomes: {one:.1f} s on one worker, {two:.1f} s on two; {one / two:.2f}×")


def predict() -> None:
    """A default search's model, against a LightGBM with default settings. Both are given the same DataFrame."""
    for task in ("mortgages", "adult", "census_sex"):
        train, test = TASKS[task](1)
        model = FairAutoML(30, favourable_label=1, random_state=0, verbose=False).fit(*train)
        repeated = take(test, np.random.default_rng(0).integers(len(test.y), size=max(_SIZES)))
        X, new = with_categories(train.X, repeated.X.reset_index(drop=True))
        plain, rows = LGBMClassifier(verbose=-1).fit(X, train.y), test.X[:1_000].to_dict("records")
        ratios = {
            size: seconds_of(model.predict, new[:size]) / seconds_of(plain.predict, new[:size]) for size in _SIZES
        }
        print(
            f"{task}, {len(model.best_pipeline_.members)} learner(s): "
            + "; ".join(f"{size:,} rows, {ratio:.1f}× plain" for size, ratio in ratios.items())
            + f"; one row, {1e3 * np.median([seconds_of(model.predict, row) for row in rows]):.2f} ms",
            flush=True,
        )


def start() -> None:
    command = [sys.executable, "-m", "fairgenml", "--help"]
    print(f"--help: {np.median([seconds_of(subprocess.check_output, command) for _ in range(5)]):.2f} s")


def _fit(data: Dataset, budget: float | None, **settings: Any) -> tuple[FairAutoML, float]:
    model = FairAutoML(budget, use_sensitive=True, random_state=0, verbose=False, **settings)
    return model, seconds_of(model.fit, *data)


if __name__ == "__main__":
    run_parts(__doc__, [throughput, cores, predict, start])
