"""Each setup against the baseline: the corrected test, or the published one on request, and Bonferroni's correction."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairgenml._errors import check_number
from fairgenml._types import Array, Json
from fairgenml.study._tests import paired_test

FAMILIES = {
    "dataset": (["dataset"], "a data set's metrics times its compared setups"),
    "metric": (["dataset", "metric"], "the setups compared on one metric of one data set"),
    "all": ([], "every comparison in this report"),
}
UNKNOWN_SHARE = "With one fold a seed, the corrected t-test needs the share of rows held out. Set test_size."
_ONE_SPLIT = "Every run used one split, so no test can speak of new rows. Use several splits."


def paired_table(
    runs: pd.DataFrame, baseline: str, metrics: Sequence[str], overlaps: dict[str, float | None], options: Json
) -> pd.DataFrame:
    rows = []
    for dataset, part in runs.groupby("dataset", sort=False):
        for setup in (name for name in part["setup"].unique() if name != baseline):
            both = part[part["setup"].isin([baseline, setup])]
            for metric in metrics:
                described = {"dataset": dataset, "setup": setup, "baseline": baseline, "metric": metric}
                rows.append(described | _compare(both, [baseline, setup], metric, overlaps[dataset], options))
    return _adjusted(pd.DataFrame(rows), FAMILIES[options["family"]][0], options["level"])


def overlap_of(rows: pd.DataFrame, test_size: float | None) -> float | None:
    """The test rows over the training rows of a split, if that can be told."""
    if test_size is None and rows["test_share"].notna().any():
        test_size = rows["test_share"].max()
    if test_size is None and rows["fold"].nunique() < 2:
        return None
    share = 1 / rows["fold"].nunique() if test_size is None else test_size
    check_number("test_size", share, 1e-6, 0.99)
    return share / (1 - share)


def best_folds(runs: pd.DataFrame) -> pd.DataFrame:
    ranked = runs.dropna(subset="fitness").sort_values("fitness", kind="stable")
    return ranked.drop_duplicates(["dataset", "setup", "seed"]).sort_index()


def side_by_side(rows: pd.DataFrame, setups: Sequence[str], metric: str, index: Sequence[str]) -> pd.DataFrame:
    """A column for each setup, and a row for each run that any has."""
    return rows.pivot(index=list(index), columns="setup", values=metric).reindex(columns=setups)


def by_split(values: pd.DataFrame) -> pd.DataFrame:
    """Seeds that share a split say nothing new about other rows, so they count once, by their mean."""
    return values.groupby(["split_seed", "fold"]).mean()


def _compare(rows: pd.DataFrame, setups: list[str], metric: str, overlap: float | None, options: Json) -> Json:
    """Folds are matched before they are averaged, so that both means rest on the same rows."""
    unit, level = options["unit"], options["level"]
    runs = side_by_side(rows, setups, metric, ["split_seed", "seed", "fold"])
    splits = by_split(runs.dropna())
    corrected = paired_test(_differences(splits if overlap else splits[:0]), overlap, level)
    if unit == "best_fold":
        runs = side_by_side(best_folds(rows), setups, metric, ["seed"])
    pairs = splits if unit == "fold" else runs.dropna().groupby("seed").mean()
    result = corrected if unit == "fold" else paired_test(_differences(pairs), None, level)
    notes = []
    if unpaired := len(runs) - len(runs.dropna()):
        notes.append(f"{unpaired} run(s) lack a partner or a value, and are left out.")
    if rows.groupby(["split_seed", "fold"]).ngroups == 1:
        notes.append(_ONE_SPLIT)
    elif overlap is None:
        notes.append(UNKNOWN_SHARE)
    if overlap or unit != "fold":
        notes.append(result["note"])
    before, after = (pairs[name] for name in setups)
    difference = after.mean() - before.mean()
    means = {
        "pairs": len(pairs),
        "baseline_mean": before.mean(),
        "baseline_sd": before.std(),
        "mean": after.mean(),
        "sd": after.std(),
        "difference": difference,
        "percent_change": 100 * difference / abs(before.mean()) if before.mean() else np.nan,
    }
    beside = {"splits": len(splits), "corrected_difference": pd.Series(_differences(splits)).mean()}
    beside |= {f"corrected_{name}": corrected[name] for name in ("difference_low", "difference_high", "p_value")}
    return means | result | {"note": " ".join(filter(None, notes))} | beside


def _differences(pairs: pd.DataFrame) -> Array:
    return (pairs.iloc[:, 1] - pairs.iloc[:, 0]).to_numpy(float)


def _adjusted(table: pd.DataFrame, family: list[str], level: float) -> pd.DataFrame:
    beside = [name for name in table if name.startswith("corrected_") or name == "splits"]
    table, corrected = table.drop(columns=beside), table[beside]
    table["family_size"] = table.groupby(family)["metric"].transform("size") if family else len(table)
    table["p_adjusted"] = (table["p_value"] * table["family_size"]).clip(upper=1)
    table["significant"] = table["p_adjusted"] <= level
    hopeless = table.pop("least_p") * table["family_size"] > level
    too_few = " Too few pairs for Wilcoxon's test to reach significance, however large the difference."
    table["note"] = (table.pop("note") + np.where(hopeless, too_few, "")).str.strip()
    adjusted = (corrected["corrected_p_value"] * table["family_size"]).clip(upper=1)
    return table.join(corrected).assign(corrected_p_adjusted=adjusted, corrected_significant=adjusted <= level)
