"""Speed: python benchmarks/speed.py {throughput,cores,pipeline,predict,start,long} ..."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from jobs import TASKS, with_categories
from lightgbm import LGBMClassifier
from memory import watch_memory
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import matthews_corrcoef, recall_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tasks import folds, run_fold, score

from fairgenml import Evolution, FairAutoML
from fairgenml.datasets import Dataset

_SIZES = (10_000, 100_000, 1_000_000)


def throughput() -> None:
    model, took = _fit(next(folds("bank"))[0], 60, evolution=Evolution(patience=None))
    trials = model.trials_
    learning = trials["learner_seconds"].sum()
    print(
        f"bank, 60 s: took {took:.1f} s; {(trials['status'] == 'ok').sum() / took * 60:.0f} genomes a minute on three "
        f"folds and {len(trials) / took * 60:.0f} tried; {learning / trials['seconds'].sum():.0%} of the workers' "
        f"calls is inside learners, and {learning / (2 * took):.0%} of two cores"
    )


def cores() -> None:
    """Under `max_evaluations` both runs do the same work. A first fit starts the workers."""
    train = next(folds("bank"))[0]
    _fit(train, None, max_evaluations=2, n_jobs=2)
    one, two = (_fit(train, None, max_evaluations=150, n_jobs=n_jobs)[1] for n_jobs in (1, 2))
    print(f"bank, 150 genomes: {one:.1f} s on one worker, {two:.1f} s on two; {one / two:.2f}×")


def pipeline() -> None:
    """The same hyperparameters, rows and columns on both sides, and one core each."""
    X, y, s = train = next(folds("bank"))[0]
    unmasked = Evolution(instance_selection=None, feature_selection=False, drop_hopeless=False)
    trials = _fit(train, None, max_evaluations=25, learners=["lightgbm"], evolution=unmasked, n_jobs=1)[0].trials_[1:]
    text = list(X.select_dtypes(exclude="number"))

    def fresh(params: dict[str, Any]) -> None:
        for fit, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
            encoder = make_column_transformer(
                (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
                remainder=make_pipeline(SimpleImputer(), StandardScaler()),
            )
            model = make_pipeline(encoder, LGBMClassifier(**params, n_jobs=1, verbosity=-1))
            truth, decided = y.iloc[test], model.fit(X.iloc[fit], y.iloc[fit]).predict(X.iloc[test])
            for gap in (demographic_parity_difference, equalized_odds_difference):
                gap(truth, decided, sensitive_features=s.iloc[test])
            for performance in (matthews_corrcoef, recall_score):
                performance(truth, decided)

    # The genes that LGBMClassifier lacks are left out, so only genomes that do not use them are compared.
    genes = trials["params"].map(json.loads)
    plain = genes.map(lambda each: (each.pop("categories"), each.pop("early_stopping")) == ("partition", False))
    trials, theirs = trials[plain], np.array([_seconds(fresh, params) for params in genes[plain]])
    ratios = theirs / trials["seconds"]
    print(
        f"bank, {len(trials)} LightGBM genomes: {trials['seconds'].mean():.2f} s each against {theirs.mean():.2f} s; "
        f"{theirs.sum() / trials['seconds'].sum():.2f}× in all, from {ratios.min():.1f}× to {ratios.max():.1f}×"
    )


def predict() -> None:
    """A default search's model, against a LightGBM with default settings. Both are given the same DataFrame."""
    for task in ("mortgages", "adult", "census_sex"):
        train, test = TASKS[task](1)
        model = FairAutoML(30, favourable_label=1, random_state=0, verbose=False).fit(*train)
        X, new = with_categories(train.X, _repeated(test, 1_000_000).X)
        plain, rows = LGBMClassifier(verbose=-1).fit(X, train.y), test.X[:1_000].to_dict("records")
        ratios = {size: _seconds(model.predict, new[:size]) / _seconds(plain.predict, new[:size]) for size in _SIZES}
        print(
            f"{task}, {len(model.best_pipeline_.members)} learner(s): "
            + "; ".join(f"{size:,} rows, {ratio:.1f}× plain" for size, ratio in ratios.items())
            + f"; one row, {1e3 * np.median([_seconds(model.predict, row) for row in rows]):.2f} ms",
            flush=True,
        )


def start() -> None:
    command = [sys.executable, "-m", "fairgenml", "--help"]
    print(f"--help: {np.median([_seconds(subprocess.check_output, command) for _ in range(5)]):.2f} s")


def long() -> None:
    with watch_memory(1) as memory:
        predictions, speed = run_fold("adult", 0, 1800, evolution=Evolution(patience=None))
    readings = pd.Series(memory)
    figures = score("adult", predictions).iloc[0]
    print(f"adult, 1800 s: {pd.Series(speed).round(2).to_dict()}\nheld out: {figures.round(4).to_dict()}")
    print("peak GB by five minutes:", readings.groupby(readings.index // 300).max().round(2).tolist())
    short = score("adult", run_fold("adult", 0, 60)[0]).iloc[0]
    print(f"the same fold, 60 s: {short.round(4).to_dict()}")


def _fit(data: Dataset, budget: float | None, **settings: Any) -> tuple[FairAutoML, float]:
    model = FairAutoML(budget, use_sensitive=True, random_state=0, verbose=False, **settings)
    return model, _seconds(model.fit, *data)


def _seconds(function: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def _repeated(data: Dataset, rows: int) -> Dataset:
    """Rows recur, so this serves for time and memory only."""
    drawn = np.random.default_rng(0).integers(len(data.y), size=rows)
    return Dataset(*(part.iloc[drawn].reset_index(drop=True) for part in data))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (throughput, cores, pipeline, predict, start, long)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()
        sys.stdout.flush()
