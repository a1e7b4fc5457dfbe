"""Any table of results, read and checked: its runs, which of its columns are metrics, and how the runs were made."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml._types import Json
from fairgenml.data._frames import as_frame, find_columns
from fairgenml.data._values import Levels, spell
from fairgenml.metrics._definitions import FITNESS, LOWER_IS_BETTER, METRICS
from fairgenml.study._config import KEYS, Protocol, RunKey
from fairgenml.study._run import BY_ATTRIBUTE, COLUMNS, MAIN_METRICS, OTHER_METRICS
from fairgenml.study._setups import DIGEST
from fairgenml.study._store import successful_records
from fairgenml.tables._reading import FileOptions, read_table

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]
_NOT_METRICS = {*COLUMNS} - {*MAIN_METRICS, *OTHER_METRICS}  # these name or describe a run
_YES_OR_NO = ("constraints_met", "constraints_held")
_TRUTHS = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}
# The report sums these up, even if they are not tested.
_SUMMARISED = ("accuracy", "dp", "dp_all", "dp_chance", "selection_rate", "seconds", "rows_kept", "columns_kept")


@dataclass(frozen=True)
class Results:
    """The rows that succeeded, and what an experiment keeps beside them, if they are from one."""

    runs: pd.DataFrame
    failed: pd.Series  # how many others there were, by data set and setup
    generations: pd.DataFrame
    records: dict[RunKey, Json]
    remarks: Remarks  # what was said while they were read


def read_results(given: Table | Sequence[Table], options: FileOptions) -> Results:
    remarks, kinds = Remarks(), dict.fromkeys(KEYS, "category")
    tables, histories, paths, records = [], [], [], dict[RunKey, Json]()
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, pd.DataFrame):
            tables.append(as_frame(each, "results"))
            find_columns(KEYS, tables[-1], "A results table")
            continue
        path = Path(each).expanduser()  # type: ignore[arg-type]
        path = path / "results.csv" if path.is_dir() else path
        stored = successful_records(path.parent) if path.name == "results.csv" else {}
        tables.append(_with_splits(read_table(path, KEYS, options, remarks, kinds=kinds), stored))
        records |= stored
        paths.append(path)
        history = path.with_name("generations.csv")
        if path.name == "results.csv" and history.is_file() and len(history.read_bytes().splitlines()) > 1:
            histories.append(read_table(history, KEYS, FileOptions(), remarks, kinds=kinds))
    options.check_needed(paths)
    runs, failed = _distinct_runs(pd.concat(tables, ignore_index=True), remarks)
    generations = pd.concat(histories, ignore_index=True).drop_duplicates() if histories else pd.DataFrame()
    return Results(runs, failed, generations, records, remarks)


def _with_splits(table: pd.DataFrame, records: dict[RunKey, Json]) -> pd.DataFrame:
    """Where a results.csv does not say how its rows were split, the records beside it do."""
    if "split_seed" in table or not records:
        return table
    known = {
        tuple(map(spell, run)): Protocol(**record["definition"]["protocol"]).split_columns(run.seed)
        for run, record in records.items()
    }
    rows = [known.get(tuple(map(spell, key)), {}) for key in table[KEYS].itertuples(index=False)]
    return table.assign(**pd.DataFrame(rows, table.index))


def _distinct_runs(table: pd.DataFrame, remarks: Remarks) -> tuple[pd.DataFrame, pd.Series]:
    """One row for each run that succeeded, with its keys as text; and the counts of those that failed."""
    for name in KEYS:
        levels = Levels.of(table[name])
        if empty := (levels.codes < 0).sum():
            raise InputError(f"The column {name} is empty in {empty:,} rows of the results. Fill it in.")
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
    return table, failed


def find_setup(name: str, table: pd.DataFrame) -> str:
    setups = list(table["setup"].unique())
    if spell(name) not in setups:
        raise InputError(f"The baseline {name!r} is not a setup in the results. {nearest(name, setups)}")
    if len(setups) < 2:
        raise InputError(f"The results hold no setup but the baseline {name!r}. Add one to compare with it.")
    return spell(name)


def choose_metrics(table: pd.DataFrame, wanted: Any) -> list[str]:
    if wanted is not None:
        metrics = find_columns(wanted, table, "metrics")
    else:
        has_numbers = [name for name in table if pd.to_numeric(table[name], errors="coerce").notna().any()]
        metrics = [name for name in _tested_unasked(table) if name in METRICS or name in has_numbers]
    if not metrics:
        raise InputError("The results have no column of numbers to compare. Add one for each metric.")
    return metrics


def _tested_unasked(table: pd.DataFrame) -> list[str]:
    """Each test makes the correction stricter for the others, so of an experiment's metrics only the main ones are."""
    usual = {name: _usual_name(name) for name in table}
    is_experiment = "constraints_held" in usual.values()
    minor = (*OTHER_METRICS, *BY_ATTRIBUTE) if is_experiment else ()
    return [
        name
        for name, own in usual.items()
        if own not in _NOT_METRICS
        and not name.startswith("Unnamed:")
        and (own in MAIN_METRICS or _without_attribute(own) not in minor)
    ]


def direction(column: str) -> int:
    """1 where higher is better, -1 where lower is, and 0 where neither is known to be."""
    metric = _without_attribute(_usual_name(column)).removesuffix("_all")
    if metric in (*LOWER_IS_BETTER, *FITNESS, "seconds"):
        return -1
    return 1 if metric in METRICS and metric != "selection_rate" else 0


def under_usual_names(table: pd.DataFrame) -> pd.DataFrame:
    """With a column such as "Selection rate" also there as selection_rate."""
    respelt = {_usual_name(name): name for name in table if _usual_name(name) in COLUMNS}
    return table.assign(**{usual: table[name] for usual, name in respelt.items() if usual not in table})


def _usual_name(column: str) -> str:
    return "_".join(column.casefold().split())


def _without_attribute(column: str) -> str:
    return column.partition("[")[0]


def with_types(runs: pd.DataFrame, metrics: Iterable[str]) -> pd.DataFrame:
    """With the metrics as numbers, and the columns that describe a run in one form, however the table was saved.

    Where the table does not say otherwise, each seed has splits of its own.
    """
    runs = runs.assign(**{name: _as_numbers(runs[name]) for name in metrics if name in runs})
    runs = runs.reindex(columns=list(dict.fromkeys([*runs, "split_seed", "test_share"])))
    given = _as_numbers(runs["split_seed"])
    given = given.fillna(given.groupby([runs["dataset"], runs["seed"]]).transform("first"))
    read = {"split_seed": given.map("{:.0f}".format).where(given.notna(), runs["seed"]).astype(object)}
    read["test_share"] = _as_numbers(runs["test_share"])
    read |= {name: runs[name].astype(str).str.strip().str.lower().map(_TRUTHS) for name in _YES_OR_NO if name in runs}
    read |= {name: pd.to_numeric(runs[name], errors="coerce").astype(float) for name in _SUMMARISED if name in runs}
    if "warnings" in runs:
        read["warnings"] = runs["warnings"].mask(runs["warnings"].astype(str).str.strip() == "")
    return runs.assign(**read)


def _as_numbers(column: pd.Series) -> pd.Series:
    given = column.mask(column.astype(str).str.strip() == "")
    numbers = pd.to_numeric(given, errors="coerce").astype(float)
    if (bad := given.notna() & ~np.isfinite(numbers)).any():
        raise InputError(
            f"The metric {column.name!r} holds {listing(given[bad].unique(), 3)}. Use numbers, or empty cells."
        )
    return numbers


def check_comparable(runs: pd.DataFrame, records: dict[RunKey, Json]) -> None:
    for dataset, part in runs.groupby("dataset", sort=False):
        own = [record for run, record in records.items() if run.dataset == dataset]
        # Each digest comes with its kind, and those of different kinds cannot be compared.
        digests = {pair for each in _distinct(own, "data") for pair in each.items()}
        differs = {"data": len(digests) > len(dict(digests)), "protocol": len(_distinct(own, "protocol")) > 1}
        differing = [name for name in differs if differs[name]]
        splits = part["test_share"].round(6).nunique() > 1 or (part.groupby("seed")["split_seed"].nunique() > 1).any()
        if differing or splits:
            raise InputError(
                f"The runs on {dataset!r} differ in their {' and '.join(differing) or 'splits'}, so they cannot be "
                "paired. Run all setups in one configuration, or give the data sets different names."
            )


def version_warning(records: dict[RunKey, Json]) -> str | None:
    versions = sorted({record["versions"]["fairgenml"] for record in records.values()})
    if len(versions) < 2:
        return None
    return (
        f"The runs are from versions {listing(versions)} of fairgenml, whose searches and metrics may differ. For a "
        "comparison of like with like, run all of them into a new folder."
    )


def commonest_warning(runs: pd.DataFrame) -> str | None:
    """How many runs warned, and of what most often. Warnings that differ only in their figures are of one kind."""
    said = runs["warnings"].dropna().astype(str).tolist() if "warnings" in runs else []
    if not said:
        return None
    kinds: defaultdict[str, list[str]] = defaultdict(list)
    for entry in said:
        for kind, text in {re.sub(r"\b\d[\d.,]*", "#", text): text for text in _texts(entry)}.items():
            kinds[kind].append(text)
    texts = max(kinds.values(), key=len)
    example = ", with the first one's figures" if len(set(texts)) > 1 else ""
    return f"{len(said):,} of {len(runs):,} runs warned. The commonest warning, in {len(texts):,}{example}: {texts[0]}"


def _texts(entry: str) -> list[str]:
    """An experiment writes a JSON list. Another table may hold any text."""
    with suppress(ValueError):
        if entry.startswith('["'):
            return list(map(str, json.loads(entry)))
    return [entry]


def describe_protocol(
    runs: pd.DataFrame, overlaps: dict[str, float | None], records: dict[RunKey, Json]
) -> list[list[str]]:
    """How the results were made, as pairs of a heading and a text."""
    facts = [
        [f"Data set {name}", _splits_in_words(part, overlaps[name])]
        for name, part in runs.groupby("dataset", sort=False)
    ]
    present = set(zip(runs["dataset"], runs["setup"], strict=True))
    records = {run: record for run, record in records.items() if (run.dataset, run.setup) in present}
    for protocol in _distinct(records.values(), "protocol"):
        facts.append(["Held-out metrics", _scoring_in_words(Protocol(**protocol))])
    for setup in runs["setup"].unique():
        for definition in _distinct((record for run, record in records.items() if run.setup == setup), "setup"):
            pairs = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in _shown(definition).items())
            facts.append([f"Setup {setup}", ", ".join(pairs)])
    versions = (", ".join(map(" ".join, record["versions"].items())) for record in records.values())
    return facts + [["Versions", each] for each in dict.fromkeys(versions)]


def _splits_in_words(rows: pd.DataFrame, overlap: float | None) -> str:
    seeds, folds = rows["seed"].nunique(), rows["fold"].nunique()
    text = f"{rows['setup'].nunique()} setup(s), {seeds} seed(s) and {folds} fold(s) a seed: {len(rows):,} runs."
    if overlap is not None:
        text += f" Each run holds out {overlap / (1 + overlap):.0%} of the rows."
    return f"{text} The seeds share their splits." if rows["split_seed"].nunique() < seeds else text


def _scoring_in_words(protocol: Protocol) -> str:
    fairness, performance = map(_listed, protocol.fitness_metrics().values())
    counted = f"groups of {size} rows or more" if (size := protocol.min_group_size) else "every group"
    return (
        f"Gaps are over the intersections of the attributes, and count {counted}. "
        f"The fitness puts {protocol.alpha:g} on fairness ({fairness}) and the rest on performance ({performance}); "
        "lower is better."
    )


def _listed(metrics: str | Iterable[str]) -> str:
    if isinstance(metrics, dict):
        return ", ".join(f"{weight} × {name}" for name, weight in metrics.items())
    return metrics if isinstance(metrics, str) else ", ".join(map(str, metrics))


def _shown(definition: Any) -> Any:
    """Without its digests, and what is unset."""
    if isinstance(definition, dict):
        return {name: _shown(each) for name, each in definition.items() if name != DIGEST and each is not None}
    return list(map(_shown, definition)) if isinstance(definition, list) else definition


def _distinct(records: Iterable[Json], part: str) -> list[Json]:
    """The different values that one part of the records' definitions takes."""
    return list(map(json.loads, dict.fromkeys(json.dumps(record["definition"][part]) for record in records)))
