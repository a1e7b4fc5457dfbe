"""Any table of results, checked."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml._types import Json
from fairgenml.data._frames import as_frame, find_columns
from fairgenml.data._values import Levels, spell
from fairgenml.metrics._names import METRICS
from fairgenml.study._columns import KEYS, candidates, under_usual_names
from fairgenml.study._config import Cell, Protocol
from fairgenml.study._store import finished_records
from fairgenml.tables._reading import FileOptions, read_table

Results: TypeAlias = pd.DataFrame | str | os.PathLike[str]
_FLAGS = ("constraints_met", "constraints_held")
_TRUTHS = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}
_SUMMARISED = ("accuracy", "dp", "dp_all", "dp_chance", "selection_rate", "seconds", "rows_kept", "columns_kept")


class Read(NamedTuple):
    """The rows that succeeded, and what an experiment keeps beside them, if they are from one."""

    runs: pd.DataFrame
    failed: pd.Series  # how many others there were, by data set and setup
    generations: pd.DataFrame | None
    records: dict[Cell, Json]


def read_results(given: Results | Sequence[Results], options: FileOptions, remarks: Remarks) -> Read:
    tables, histories, paths, records = [], [], [], dict[Cell, Json]()
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, pd.DataFrame):
            tables.append(as_frame(each, "results"))
            find_columns(KEYS, tables[-1], "A results table")
            continue
        path = Path(each) / "results.csv" if Path(each).is_dir() else Path(each)  # type: ignore[arg-type]
        path, kinds = path.expanduser(), dict.fromkeys(KEYS, "category")
        own = finished_records(path.parent) if path.name == "results.csv" else {}
        tables.append(_with_splits(read_table(path, KEYS, options, remarks, kinds=kinds), own))
        records |= own
        paths.append(path)
        history = path.with_name("generations.csv")
        if path.name == "results.csv" and history.is_file() and len(history.read_bytes().splitlines()) > 1:
            histories.append(read_table(history, KEYS, FileOptions(), remarks, kinds=kinds))
    options.check_needed(paths)
    table = pd.concat(tables, ignore_index=True)
    for name in KEYS:
        levels = Levels.of(table[name])
        if (levels.codes < 0).any():
            raise InputError(
                f"The column {name} is empty in {(levels.codes < 0).sum():,} rows of the results. Fill it in."
            )
        levels.report_merged(f"column {name!r}", remarks)
        table[name] = np.array([spell(value) for value in levels.values], object)[levels.codes]
    table = table.drop_duplicates(ignore_index=True)
    fails = (under_usual_names(table).reindex(columns=["status"])["status"] == "failed").fillna(False).astype(bool)
    failed, table = table[fails].groupby(["dataset", "setup"]).size(), table[~fails]
    if len(failed):
        remarks.notice(f"{failed.sum():,} failed run(s) are left out, of {listing(failed.index.unique('setup'))}.")
    if (repeated := table.duplicated(KEYS)).any():
        first = ", ".join(f"{name} {table[repeated].iloc[0][name]}" for name in KEYS)
        raise InputError(f"The results have different rows for the same run ({first}). Keep one row for each.")
    generations = pd.concat(histories, ignore_index=True).drop_duplicates() if histories else None
    return Read(table, failed, generations, records)


def _with_splits(table: pd.DataFrame, records: dict[Cell, Json]) -> pd.DataFrame:
    """Where a results.csv does not say how its rows were split, its cells do."""
    if "split_seed" in table or not records:
        return table
    known = {
        tuple(map(spell, cell)): Protocol(**record["definition"]["protocol"]).of_run(cell.seed)
        for cell, record in records.items()
    }
    rows = [known.get(tuple(map(spell, key)), {}) for key in table[KEYS].itertuples(index=False)]
    return table.assign(**pd.DataFrame(rows, table.index))


def with_descriptions(runs: pd.DataFrame) -> pd.DataFrame:
    """With the columns that describe a run in one form, however the table was saved.

    Where the table does not say otherwise, each seed has splits of its own.
    """
    runs = runs.reindex(columns=list(dict.fromkeys([*runs, "split_seed", "test_share"])))
    given = as_numbers(runs["split_seed"])
    given = given.fillna(given.groupby([runs["dataset"], runs["seed"]]).transform("first"))
    read = {"split_seed": given.map("{:.0f}".format).where(given.notna(), runs["seed"]).astype(object)}
    read["test_share"] = as_numbers(runs["test_share"])
    read |= {name: runs[name].astype(str).str.strip().str.lower().map(_TRUTHS) for name in _FLAGS if name in runs}
    read |= {name: pd.to_numeric(runs[name], errors="coerce").astype(float) for name in _SUMMARISED if name in runs}
    if "warnings" in runs:
        read["warnings"] = runs["warnings"].mask(runs["warnings"].astype(str).str.strip() == "")
    return runs.assign(**read)


def commonest_warning(runs: pd.DataFrame) -> str | None:
    """How many runs warned, and of what most often. Warnings that differ only in their figures are of one kind."""
    said = runs["warnings"].dropna().astype(str).tolist() if "warnings" in runs else []
    if not said:
        return None
    kinds: defaultdict[str, list[str]] = defaultdict(list)
    for cell in said:
        for kind, text in {re.sub(r"\b\d[\d.,]*", "#", text): text for text in _texts(cell)}.items():
            kinds[kind].append(text)
    texts = max(kinds.values(), key=len)
    example = ", with the first one's figures" if len(set(texts)) > 1 else ""
    return f"{len(said):,} of {len(runs):,} runs warned. The commonest warning, in {len(texts):,}{example}: {texts[0]}"


def _texts(cell: str) -> list[str]:
    """An experiment writes a JSON list. Another table may hold any text."""
    with suppress(ValueError):
        if cell.startswith('["'):
            return list(map(str, json.loads(cell)))
    return [cell]


def choose_metrics(table: pd.DataFrame, wanted: Any) -> list[str]:
    """By default, every column of numbers but those that only describe a run."""
    if wanted is not None:
        metrics = find_columns(wanted, table, "metrics")
    else:
        has_numbers = [name for name in table if pd.to_numeric(table[name], errors="coerce").notna().any()]
        metrics = [name for name in candidates(table) if name in METRICS or name in has_numbers]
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
