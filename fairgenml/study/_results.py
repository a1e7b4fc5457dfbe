"""Any table of results, checked, and paired with its baseline."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml.data._frames import as_frame, find_columns
from fairgenml.data._values import Levels, spell
from fairgenml.metrics._names import METRICS
from fairgenml.study._cell import DESCRIPTIONS, KEYS
from fairgenml.tables._reading import FileOptions, read_table

Results: TypeAlias = pd.DataFrame | str | os.PathLike[str]


def read_results(
    given: Results | Sequence[Results], options: FileOptions, remarks: Remarks
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The rows that succeeded, and the generations.csv that an experiment wrote beside them, if there is one."""
    tables, histories = [], []
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, pd.DataFrame):
            tables.append(as_frame(each, "results"))
            find_columns(KEYS, tables[-1], "A results table")
            continue
        path = Path(each) / "results.csv" if Path(each).is_dir() else Path(each)  # type: ignore[arg-type]
        kinds = dict.fromkeys(KEYS, "category")
        tables.append(read_table(path, KEYS, options, remarks, kinds=kinds))
        history = path.with_name("generations.csv")
        if path.name == "results.csv" and history.is_file() and len(history.read_bytes().splitlines()) > 1:
            histories.append(read_table(history, KEYS, FileOptions(), remarks, kinds=kinds))
    table = pd.concat(tables, ignore_index=True)
    for name in KEYS:
        levels = Levels.of(table[name])
        if (levels.codes < 0).any():
            raise InputError(
                f"The column {name} is empty in {(levels.codes < 0).sum():,} rows of the results. Fill it in."
            )
        levels.report_merged(f"column {name!r}", remarks)
        table[name] = np.array([spell(value) for value in levels.values], object)[levels.codes]
    if "status" in table:
        failed = table["status"] == "failed"
        if failed.any():
            remarks.notice(f"{failed.sum():,} failed run(s) are left out.")
        table = table[~failed.fillna(False).astype(bool)]
    table = table.drop_duplicates()
    if (repeated := table.duplicated(KEYS)).any():
        first = ", ".join(f"{name} {table[repeated].iloc[0][name]}" for name in KEYS)
        raise InputError(f"The results have different rows for the same run ({first}). Keep one row for each.")
    return table, pd.concat(histories, ignore_index=True).drop_duplicates() if histories else None


def choose_metrics(table: pd.DataFrame, wanted: Any) -> list[str]:
    """By default, every column of numbers but those that only describe a run."""
    if wanted is not None:
        metrics = find_columns(wanted, table, "metrics")
    else:
        others = [name for name in table if name not in KEYS + DESCRIPTIONS and not name.startswith("Unnamed:")]
        metrics = [
            name for name in others if name in METRICS or pd.to_numeric(table[name], errors="coerce").notna().any()
        ]
    if not metrics:
        raise InputError("The results have no column of numbers to compare. Add one for each metric.")
    return metrics


def as_numbers(column: pd.Series) -> pd.Series:
    given = column.mask(column.astype(str).str.strip() == "")
    numbers = pd.to_numeric(given, errors="coerce").astype(float)
    if (bad := given.notna() & ~np.isfinite(numbers)).any():
        raise InputError(
            f"The metric {column.name!r} holds {listing(given[bad].unique(), 3)}. Use numbers, or empty cells."
        )
    return numbers


def find_setup(name: str, table: pd.DataFrame) -> str:
    setups = list(table["setup"].unique())
    if spell(name) not in setups:
        raise InputError(f"The baseline {name!r} is not a setup in the results. {nearest(name, setups)}")
    if len(setups) < 2:
        raise InputError(f"The results hold no setup but the baseline {name!r}. Add one to compare with it.")
    return spell(name)


def pair_up(rows: pd.DataFrame, setup: str, baseline: str, metric: str, unit: str) -> tuple[pd.DataFrame, int]:
    """A column for the baseline and one for the setup, and how many runs lack a partner.

    Folds are matched before they are averaged, so that both means rest on the same rows.
    """
    index = ["seed"] if unit == "best_fold" else ["seed", "fold"]
    if unit == "best_fold":
        rows = rows.dropna(subset="fitness").sort_values("fitness", kind="stable").drop_duplicates(["setup", "seed"])
    sides = {
        side: rows[rows["setup"] == name].set_index(index)[metric]
        for side, name in (("baseline", baseline), ("setup", setup))
    }
    both = pd.concat(sides, axis=1)
    pairs = both.dropna()
    return pairs.groupby("seed").mean() if unit == "seed" else pairs, len(both) - len(pairs)
