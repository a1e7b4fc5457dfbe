"""The five tasks and fixed folds that every benchmark shares, and how held-out rows are scored."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from fairgenml import FairAutoML, FairGenMLWarning, datasets, metrics
from fairgenml.datasets import Dataset

TASKS = ("adult", "credit", "bank", "adult_sex", "german_age")
PUBLISHED = TASKS[:3]  # these keep the sensitive columns as inputs, as Simões and Correia do

warnings.simplefilter("ignore", FairGenMLWarning)


@cache
def load(task: str) -> Dataset:
    if task == "adult_sex":
        X, y, s = datasets.load_adult()
        return Dataset(X.drop(columns="sex"), y, s[["sex"]])
    if task == "german_age":
        X, y, s = datasets.load_german()
        return Dataset(X.drop(columns="age"), y, s)
    return getattr(datasets, f"load_{task}")()


def folds(task: str) -> Iterator[tuple[Dataset, Dataset]]:
    data = load(task)
    for split in StratifiedKFold(5, shuffle=True, random_state=0).split(data.X, data.y):
        train, test = (Dataset(*(part.iloc[rows] for part in data)) for rows in split)
        yield train, test


def run_fold(task: str, fold: int, seconds: float, **settings: Any) -> tuple[pd.DataFrame, dict[str, float]]:
    """The held-out predictions of one search and of its baseline at the same selection rate, and how fast it was."""
    train, test = list(folds(task))[fold]
    started = time.monotonic()
    model = FairAutoML(seconds, use_sensitive=task in PUBLISHED, random_state=fold, verbose=False, **settings)
    trials = model.fit(*train).trials_
    took = time.monotonic() - started
    speed = {
        "seconds": took,
        "genomes_a_minute": (trials["status"] == "ok").sum() / took * 60,
        "in_learners": trials["learner_seconds"].sum() / trials["seconds"].sum(),
    }
    speed["estimated_mcc"] = model.best_scores_["mcc"]
    predictions = {"fold": fold, "prediction": model.predict(test.X), "probability": model.predict_proba(test.X)[:, 1]}
    usual = pd.Series(model.baseline_pipeline_.predict_proba(test.X)[:, 1])
    as_many = usual.rank(method="first", ascending=False) <= predictions["prediction"].sum()
    predictions |= {"matched_prediction": as_many.to_numpy(int), "matched_probability": usual.to_numpy()}
    return pd.DataFrame(predictions, index=test.y.index), speed


def score(task: str, predictions: pd.DataFrame, prefix: str = "") -> pd.DataFrame:
    """A row of metrics for each fold. A german_age fold is too small for EO and ABROCA, so those folds are pooled."""
    data, rows = load(task), []
    for _, part in predictions.groupby(np.zeros(len(predictions)) if task == "german_age" else "fold"):
        given = (
            data.y.loc[part.index],
            part[f"{prefix}prediction"],
            data.s.loc[part.index],
            part[f"{prefix}probability"],
        )
        figures, every_group = metrics.evaluate(*given), metrics.evaluate(*given, min_group_size=0)
        figures |= {f"{name}_all": every_group[name] for name in ("dp", "eo", "abroca")}
        rows.append({"fitness": metrics.fitness(figures), **figures})
    return pd.DataFrame(rows)
