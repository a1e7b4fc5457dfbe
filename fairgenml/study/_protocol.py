"""How the results were made, in words: from the table, and from an experiment's folder where there is one."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

import pandas as pd

from fairgenml._errors import InputError, listing
from fairgenml._types import Json
from fairgenml.study._config import Cell, Protocol
from fairgenml.study._definition import shown


def describe_protocol(
    runs: pd.DataFrame, overlaps: dict[str, float | None], records: dict[Cell, Json]
) -> list[list[str]]:
    """Pairs of a heading and a text."""
    facts = [[f"Data set {name}", _splits(part, overlaps[name])] for name, part in runs.groupby("dataset", sort=False)]
    present = set(zip(runs["dataset"], runs["setup"], strict=True))
    records = {cell: record for cell, record in records.items() if cell[:2] in present}
    facts += [["Held-out metrics", _scoring(Protocol(**each))] for each in _distinct(records, "protocol")]
    for setup in runs["setup"].unique():
        own = {cell: record for cell, record in records.items() if cell.setup == setup}
        facts += [[f"Setup {setup}", _settings(each)] for each in _distinct(own, "setup")]
    versions = (", ".join(map(" ".join, record["versions"].items())) for record in records.values())
    return facts + [["Versions", each] for each in dict.fromkeys(versions)]


def check_comparable(runs: pd.DataFrame, records: dict[Cell, Json]) -> None:
    for dataset, part in runs.groupby("dataset", sort=False):
        own = {cell: record for cell, record in records.items() if cell.dataset == dataset}
        digests = {pair for each in _distinct(own, "data") for pair in each.items()}  # each with what it is of
        differs = {"data": len(digests) > len(dict(digests)), "protocol": len(list(_distinct(own, "protocol"))) > 1}
        differing = [name for name in differs if differs[name]]
        splits = part["test_share"].round(6).nunique() > 1 or (part.groupby("seed")["split_seed"].nunique() > 1).any()
        if differing or splits:
            raise InputError(
                f"The runs on {dataset!r} differ in their {' and '.join(differing) or 'splits'}, so they cannot be "
                "paired. Run all setups in one configuration, or give the data sets different names."
            )


def mixed_versions(records: dict[Cell, Json]) -> list[str]:
    versions = sorted({record["versions"]["fairgenml"] for record in records.values()})
    said = (
        f"The runs are from versions {listing(versions)} of fairgenml, whose searches and metrics may differ. For a "
        "comparison of like with like, run all of them into a new folder."
    )
    return [said] if versions[1:] else []


def _splits(rows: pd.DataFrame, overlap: float | None) -> str:
    seeds, folds = rows["seed"].nunique(), rows["fold"].nunique()
    text = f"{rows['setup'].nunique()} setup(s), {seeds} seed(s) and {folds} fold(s) a seed: {len(rows):,} runs."
    text += "" if overlap is None else f" Each run holds out {overlap / (1 + overlap):.0%} of the rows."
    return f"{text} The seeds share their splits." if rows["split_seed"].nunique() < seeds else text


def _scoring(protocol: Protocol) -> str:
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


def _settings(setup: Json) -> str:
    return ", ".join(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in shown(setup).items())


def _distinct(records: dict[Cell, Json], part: str) -> Iterator[Json]:
    return map(json.loads, dict.fromkeys(json.dumps(record["definition"][part]) for record in records.values()))
