"""Held-out AUC against the time taken, beside AutoGluon and FLAML: python benchmarks/curve.py --out DIR

The tasks are those of jobs.py, and every system seeks AUC alone, with its defaults. AutoGluon pins its own libraries,
so give it an environment of its own: pip install . "autogluon.tabular[lightgbm,catboost,xgboost]" "flaml[automl]"
Each run's figures are kept in DIR.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from common import kept
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score
from tasks import TASKS, with_categories

from fairgenml import FairAutoML
from fairgenml.datasets import Dataset

Scorer = Callable[[pd.DataFrame], ArrayLike]


@contextmanager
def lightgbm(train: Dataset, seconds: float) -> Iterator[Scorer]:
    yield LGBMClassifier(verbose=-1).fit(train.X, train.y).predict_proba


@contextmanager
def fairgenml(train: Dataset, seconds: float) -> Iterator[Scorer]:
    goal = {"alpha": 0, "performance_metrics": ["auc"], "favourable_label": 1}
    yield FairAutoML(seconds, random_state=0, verbose=False, **goal).fit(*train).predict_proba


@contextmanager
def autogluon(train: Dataset, seconds: float) -> Iterator[Scorer]:
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor("label", eval_metric="roc_auc", path=folder, verbosity=0)
        yield model.fit(train.X.assign(label=train.y), time_limit=seconds).predict_proba


@contextmanager
def flaml(train: Dataset, seconds: float) -> Iterator[Scorer]:
    from flaml import AutoML

    model = AutoML()
    model.fit(train.X, train.y, task="classification", metric="roc_auc", time_budget=seconds, verbose=0, seed=0)
    yield model.predict_proba


SYSTEMS = {system.__name__: system for system in (lightgbm, flaml, autogluon, fairgenml)}


def run(system: str, task: str, draw: int, seconds: float) -> dict[str, float]:
    train, test = TASKS[task](draw)
    X, new = with_categories(train.X, test.X)
    started = time.monotonic()
    with SYSTEMS[system](train._replace(X=X), seconds) as scorer:
        took = time.monotonic() - started
        return {"took": took, "auc": roc_auc_score(test.y, pd.DataFrame(scorer(new))[1])}


def plot(means: pd.DataFrame, path: Path) -> None:
    figure = Figure((6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for system, own in means.groupby("system"):
        axes.plot(own["took"], own["auc"], marker="o", label=system)
    axes.set(xscale="log", xlabel="Mean seconds taken, on two cores", ylabel="Mean held-out AUC")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--seconds", nargs="+", type=float, default=[5, 10, 60])
    parser.add_argument("--draw", type=int, default=1)
    given, runs = parser.parse_args(), []
    tasks = [task for task in TASKS if task != "census_race_sex"]  # only its groups differ from census_sex
    for system, seconds, task in product(given.systems, given.seconds, tasks):
        name = f"{system}_{task}_draw{given.draw}_{seconds:g}s"
        figures = kept(given.out, name, partial(run, system, task, given.draw, seconds))
        runs.append({"system": system, "budget": seconds, "task": task} | figures)
    table = pd.DataFrame(runs)
    means = table.groupby(["system", "budget"])[["took", "auc"]].mean()
    print(table.pivot(index=["system", "budget"], columns="task", values="auc").join(means).round(4).to_string())
    plot(means, given.out / "curve.png")


if __name__ == "__main__":
    main()
