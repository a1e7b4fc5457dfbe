"""Three jobs on eight tasks, and what each part of the search adds: python benchmarks/jobs.py JOB ... --out DIR

Each model is judged on up to 60,000 held-out rows, beside a plain LightGBM that selects as many. The tables that
fairgenml has no loader for are read from FAIRGENML_DATA; docs/benchmarks.md says what they are. Each run's figures are
kept in DIR, so a second call does only what is missing.
"""

from __future__ import annotations

import argparse
import json
import os
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import census
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from tasks import load

from fairgenml import Evolution, FairAutoML, metrics
from fairgenml.datasets import Dataset

Split = tuple[Dataset, Dataset]
HELD_OUT = 60_000
JOBS: dict[str, dict[str, Any]] = {
    "default": {},
    "no_groups": {"train_on_groups": False},
    "alternative": {"train_on_groups": False, "alpha": 1, "fairness_metrics": ["dp"], "max_loss": {"auc": 0.01}},
}
VARIANTS: dict[str, dict[str, Any]] = {
    "all": {},
    "no-column-weights": {"evolution": Evolution(weigh_columns=False)},
    "starts-only": {"max_evaluations": 8},  # the baseline and the starting points, so it leaves time unused
    "random-search": {"evolution": Evolution(restart_after=0, patience=None, guided_share=0, front_share=0)},
    "whole-budget": {"evolution": Evolution(patience=None)},
    "no-averaging": {"evolution": Evolution(ensemble_size=1)},
}


def _take(data: Dataset, rows: Any) -> Dataset:
    return Dataset(*(part.iloc[rows] for part in data))


def _census(attributes: tuple[str, ...], draw: int) -> Split:
    train, population = census.split(census.Case(attributes, "dp", 0), draw)
    return train, _take(population, slice(HELD_OUT))


def _halves(read: Callable[[], Dataset], rows: int, draw: int) -> Split:
    data = read()
    order = np.random.default_rng(draw).permutation(len(data.y))
    return _take(data, order[:rows]), _take(data, order[rows : rows + HELD_OUT])


def _table(name: str, label: str, attribute: str, groups: list[str], others: list[str], positive: int = 1) -> Dataset:
    table = pd.read_parquet(Path(os.environ["FAIRGENML_DATA"]) / f"{name}.parquet")
    table = table[table[attribute].isin(groups)].reset_index(drop=True)
    X = table.drop(columns=[label, attribute, *others])
    return Dataset(X, (table[label].astype(int) == positive).astype(int), table[[attribute]].astype(str))


def _bank() -> Dataset:
    X, y, s = load("bank")
    return Dataset(X.drop(columns=["age", "duration"]), y, s[["age"]])  # a call's duration is known only after it


_mortgages = partial(
    _table, "hmda", "high_priced", "race", ["White", "Black", "Asian"], ["ethnicity", "sex", "age62"], 0
)
_students = partial(_table, "oulad", "passed", "disability", ["yes", "no"], ["gender"])
_stops = partial(
    _table, "hartford_stops", "sanctioned", "subject_race", ["white", "black", "hispanic"], ["subject_sex"]
)
_patients = partial(_table, "diabetes130", "readmit_30", "race", ["Caucasian", "AfricanAmerican"], ["gender"])
TASKS: dict[str, Callable[[int], Split]] = {
    "census_sex": partial(_census, ("sex",)),
    "census_race_sex": partial(_census, ("race", "sex")),
    "mortgages": partial(_halves, _mortgages, 30_000),
    "adult": partial(_halves, partial(load, "adult_sex"), 24_000),
    "bank": partial(_halves, _bank, 22_000),
    "students": partial(_halves, _students, 12_000),
    "stops": partial(_halves, _stops, 9_000),
    "patients": partial(_halves, _patients, 30_000),
}


def with_categories(X: pd.DataFrame, new: pd.DataFrame) -> list[pd.DataFrame]:
    """Both tables, with text as the categories that the first has."""
    kinds = {name: pd.CategoricalDtype(X[name].dropna().unique()) for name in X.select_dtypes(exclude="number")}
    return [
        each.assign(
            **{name: each[name].where(each[name].isin(kind.categories)).astype(kind) for name, kind in kinds.items()}
        )
        for each in (X, new)
    ]


def plain_scores(train: Dataset, new: pd.DataFrame) -> np.ndarray:
    X, new = with_categories(train.X, new)
    return np.asarray(LGBMClassifier(verbose=-1).fit(X, train.y).predict_proba(new))[:, 1]


def run(task: str, draw: int, rows: int | None, seconds: float, settings: dict[str, Any]) -> dict[str, float]:
    train, test = TASKS[task](draw)
    train, started = _take(train, slice(rows)), time.monotonic()
    model = FairAutoML(seconds, favourable_label=1, random_state=0, verbose=False, **settings).fit(*train)
    took, decisions, plain = time.monotonic() - started, model.predict(test.X), plain_scores(train, test.X)
    as_many = (pd.Series(plain).rank(method="first", ascending=False) <= decisions.sum()).to_numpy(int)
    ours, theirs = (
        metrics.evaluate(test.y, selected, test.s, scores, favourable_label=1)
        for selected, scores in ((decisions, model.predict_proba(test.X)[:, 1]), (as_many, plain))
    )
    return {
        "positive": train.y.mean(),
        "selected": decisions.mean(),
        "plain": metrics.fitness(theirs),
        "fitness": metrics.fitness(ours),
        "plain_dp": theirs["dp"],
        "dp": ours["dp"],
        "mcc_kept": ours["mcc"] / theirs["mcc"],
        "auc_gain": ours["auc"] - theirs["auc"],
        **{f"{name}_over_estimate": ours[name] - model.best_scores_[name] for name in ("dp", "mcc", "auc")},
        "genomes": len(model.trials_),
        "seconds": took,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=JOBS)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["all"])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--draws", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--rows", type=int, help="train on only so many")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    for job, variant in product(given.jobs, given.variants):
        runs = {}
        for task, draw in product(given.tasks, given.draws):
            path = given.out / f"{job}_{variant}_{task}_draw{draw}_{given.rows or 'all'}_{given.seconds:g}s.json"
            if not path.exists():
                figures = run(task, draw, given.rows, given.seconds, JOBS[job] | VARIANTS[variant])
                path.write_text(json.dumps(figures, indent=1) + "\n")
            runs[task, draw] = json.loads(path.read_text())
        table = pd.DataFrame(runs).T
        print(f"{job}, {variant}\n{table.round(4).to_string()}\nmean: {table.mean().round(4).to_dict()}", flush=True)


if __name__ == "__main__":
    main()
