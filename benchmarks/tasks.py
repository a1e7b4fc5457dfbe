"""The data that the benchmark scripts share: eight tasks on real tables, and an invented population.

The tables that fairgenml has no loader for are read from FAIRGENML_DATA; docs/benchmarks.md says what they are.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.model_selection import StratifiedKFold

from fairgenml.datasets import Dataset, load_adult, load_bank, load_census

Split = tuple[Dataset, Dataset]  # the training rows and the held-out ones
HELD_OUT = 60_000
CENSUS_ROWS = 30_000  # that a search sees
SHARES = np.array([0.45, 0.3, 0.4])  # of three yes-or-no attributes, of which the first one, two or three count


def take(data: Dataset, rows: Any) -> Dataset:
    return Dataset(*(part.iloc[rows] for part in data))


def first_fold(data: Dataset) -> Split:
    train, test = next(StratifiedKFold(5, shuffle=True, random_state=0).split(data.X, data.y))
    return take(data, train), take(data, test)


def with_categories(X: pd.DataFrame, new: pd.DataFrame) -> list[pd.DataFrame]:
    """Both tables, with text as the categories that the first has."""
    kinds = {name: pd.CategoricalDtype(X[name].dropna().unique()) for name in X.select_dtypes(exclude="number")}
    return [
        each.assign(
            **{name: each[name].where(each[name].isin(kind.categories)).astype(kind) for name, kind in kinds.items()}
        )
        for each in (X, new)
    ]


def read_parquet(name: str) -> pd.DataFrame:
    return pd.read_parquet(Path(os.environ["FAIRGENML_DATA"]) / f"{name}.parquet")


@cache
def census(part: str) -> Dataset:
    return load_census(part=part)


def census_split(attributes: Sequence[str], draw: int, are_inputs: bool = False) -> Split:
    """The training rows, which depend on `draw` alone, and the whole population."""
    pool, population = (
        Dataset(X if are_inputs else X.drop(columns=list(s)), y, s[list(attributes)])
        for X, y, s in map(census, ("pool", "population"))
    )
    return take(pool, np.random.default_rng(draw).permutation(len(pool.y))[:CENSUS_ROWS]), population


def invented(rows: int, groups: int, seed: int, even: bool = False) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
    """Each attribute lowers a person's merit and their outcome, and shows through a noisy proxy."""
    rng, count = np.random.default_rng(seed), int(np.log2(groups))
    has = rng.random((rows, count)) < (0.5 if even else SHARES[:count])
    handicap = has.sum(axis=1) / np.sqrt(count)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["merit", "record", "noise"])
    X["merit"] -= 0.6 * handicap
    X[[f"proxy{each}" for each in range(count)]] = has + rng.normal(0, 0.6, has.shape)
    y = rng.random(rows) < expit(0.5 + 1.4 * X["merit"] + X["record"] + 0.3 * X["merit"] * X["record"] - 0.4 * handicap)
    return X, y.to_numpy().astype(int), pd.DataFrame(has).add_prefix("a")


def _census(attributes: tuple[str, ...], draw: int) -> Split:
    train, population = census_split(attributes, draw)
    return train, take(population, slice(HELD_OUT))


def _drawn(read: Callable[[], Dataset], rows: int, draw: int) -> Split:
    data = read()
    order = np.random.default_rng(draw).permutation(len(data.y))
    return take(data, order[:rows]), take(data, order[rows : rows + HELD_OUT])


def _table(name: str, label: str, attribute: str, groups: list[str], others: list[str], positive: int = 1) -> Dataset:
    table = read_parquet(name)
    table = table[table[attribute].isin(groups)].reset_index(drop=True)
    X = table.drop(columns=[label, attribute, *others])
    return Dataset(X, (table[label].astype(int) == positive).astype(int), table[[attribute]].astype(str))


def _adult() -> Dataset:
    X, y, s = load_adult()
    return Dataset(X.drop(columns="sex"), y, s[["sex"]])


def _bank() -> Dataset:
    X, y, s = load_bank()
    return Dataset(X.drop(columns=["age", "duration"]), y, s[["age"]])  # a call's duration is known only after it


_mortgages = partial(
    _table, "hmda", "high_priced", "race", ["White", "Black", "Asian"], ["ethnicity", "sex", "age62"], 0
)
_students = partial(_table, "oulad", "passed", "disability", ["yes", "no"], ["gender"])
_stops = partial(
    _table, "hartford_stops", "sanctioned", "subject_race", ["white", "black", "hispanic"], ["subject_sex"]
)
_patients = partial(_table, "diabetes130", "readmit_30", "race", ["Caucasian", "AfricanAmerican"], ["gender"])
TASKS: dict[str, Callable[[int], Split]] = {  # each takes the number of a draw of the rows
    "census_sex": partial(_census, ("sex",)),
    "census_race_sex": partial(_census, ("race", "sex")),
    "mortgages": partial(_drawn, _mortgages, 30_000),
    "adult": partial(_drawn, _adult, 24_000),
    "bank": partial(_drawn, _bank, 22_000),
    "students": partial(_drawn, _students, 12_000),
    "stops": partial(_drawn, _stops, 9_000),
    "patients": partial(_drawn, _patients, 30_000),
}
