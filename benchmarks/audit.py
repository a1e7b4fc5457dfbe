"""The audit's coverage by simulation, and its time and memory on a million rows: python benchmarks/audit.py PART ..."""

from __future__ import annotations

import itertools
import resource
import time
from typing import Any

import numpy as np
import pandas as pd
from common import run_parts
from scipy.special import expit, ndtr, ndtri, softmax

from fairgenml import audit


def speed(everything: bool = False) -> None:
    """`everything` adds weights, probable groups and 12 periods."""
    rng, rows = np.random.default_rng(0), 1_000_000
    s = pd.DataFrame({name: rng.choice(list("abcde")[:size], rows) for name, size in (("a", 2), ("b", 3), ("c", 5))})
    y = rng.integers(0, 2, rows)
    score = expit(rng.normal(size=rows) + 1.4 * y - 0.7)
    settings: dict[str, Any] = {}
    if everything:  # the five groups of c become probabilities
        settings = {"sample_weight": rng.lognormal(size=rows), "period": rng.integers(12, size=rows)}
        settings["group_probabilities"] = pd.DataFrame(rng.dirichlet(np.full(5, 0.3), rows), columns=list("abcde"))
        s = s.drop(columns="c")
    started = time.monotonic()
    audit(y, (score > 0.5).astype(int), s, score, **settings)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"1,000,000 rows, 30 groups: {time.monotonic() - started:.1f} s, peak memory {peak:.2f} GB")


def coverage(runs: int = 1_000) -> None:
    """Scores are normal, and the last group's positives score lower by a handicap, so the true gaps are known."""
    grid = ndtri((np.arange(20_000) + 0.5) / 20_000)
    for sizes in ((300, 150), (600, 300, 200, 120, 100, 100)):
        for handicap in (0.0, 0.7):
            eo = ndtr(0.7) - ndtr(0.7 - handicap)
            truth = pd.Series(
                {"dp": eo / 2, "eo": eo, "abroca": (ndtr(grid + 1.4) - ndtr(grid + 1.4 - handicap)).mean()}
            )
            rng, s, covered, flagged = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes), [], []
            for seed in range(runs):
                y = rng.integers(0, 2, len(s))
                score = rng.normal(size=len(s)) + y * (1.4 - handicap * (s == s[-1]))
                summary = audit(y, (score > 0.7) * 1, s, score, n_resamples=199, random_state=seed).summary.loc[
                    truth.index
                ]
                covered.append((summary["low"] <= truth) & (truth <= summary["high"]))
                flagged.append(summary["p_value"] <= 0.05)
            covers, flags = (pd.DataFrame(each).mean().round(3).to_dict() for each in (covered, flagged))
            print(
                f"{len(sizes)} groups, true {truth.round(3).to_dict()}: covered {covers}, flagged {flags}", flush=True
            )


def weighted(runs: int = 1_000) -> None:
    """Three groups of about 1,500 rows. Scores are normal, and those of b are lower by a handicap."""
    designs = {
        "no weights": lambda score, rng: np.ones(len(score)),
        "log-normal weights": lambda score, rng: rng.lognormal(size=len(score)),
        "a tenth of the selected": lambda score, rng: np.where(score > 1, 10 * (rng.random(len(score)) < 0.1), 1),
    }
    for (design, weigh), handicap in itertools.product(designs.items(), (0.0, 0.3)):
        tpr, fpr = (ndtr(shift - np.array([1, 1 + handicap])) for shift in (1, 0))
        rate, rng, found = (tpr + fpr) / 2, np.random.default_rng(0), []
        truth = {"selection_rate": rate[1], "impact_ratio": rate[1] / rate[0]}
        truth["smd"] = -handicap / np.sqrt(1.25 + handicap**2 * 2 / 9)
        gaps = {"dp_ratio": rate[1] / rate[0], "dp": rate[0] - rate[1], "eo": max(np.ptp(tpr), np.ptp(fpr))}
        gaps |= {"abroca": 0.0, "accuracy": np.average((tpr + 1 - fpr) / 2, weights=[2, 1])}
        for seed in range(runs):
            s, y = rng.choice(list("abc"), 4_500), rng.integers(0, 2, 4_500)
            score = rng.normal(size=len(s)) + y - handicap * (s == "b")
            settings = {"sample_weight": weigh(score, rng), "reference": "a", "min_group_size": 10}
            result = audit(y, None, s, score, cut=1, n_resamples=99, random_state=seed, **settings)
            row, summary = result.by_group.loc["s", "b"], result.summary
            truth["shortfall"] = row["people"] * (rate[0] - rate[1])
            found.append(
                {name: row[f"{name}_low"] <= true <= row[f"{name}_high"] for name, true in truth.items()}
                | {name: summary.loc[name, "low"] <= true <= summary.loc[name, "high"] for name, true in gaps.items()}
                | {"flagged": result.by_group["p_value"].min() <= 0.05}
            )
        print(
            f"{design}, true ratio {gaps['dp_ratio']:.2f}: {pd.DataFrame(found).mean().round(3).to_dict()}", flush=True
        )


def probable(runs: int = 1_000) -> None:
    """Calibrated probabilities of three groups for 5,000 people, whose decisions go by those or by the true group."""

    def draw(rows: int, by: str, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        table = softmax(rng.normal([1.2, 0, -0.5], 1.8, (rows, 3)), axis=1)
        group = (rng.random((rows, 1)) > table.cumsum(axis=1)[:, :2]).sum(axis=1)
        chance = 0.8 - (0.2 * (group == 1) if by == "the true group" else 0.45 * table[:, 1])
        return pd.DataFrame(table, columns=list("abc")), group, rng.random(rows) < chance

    for by in ("the probabilities", "the true group"):
        rng, found = np.random.default_rng(0), []
        _, group, selected = draw(5_000_000, by, rng)
        truth = selected[group == 1].mean() / selected[group == 0].mean()
        for _ in range(runs):
            table, _, selected = draw(5_000, by, rng)
            ours, likeliest = (
                audit(None, selected, reference="a", n_resamples=19, **groups).by_group.iloc[1]
                for groups in ({"group_probabilities": table}, {"s": table.idxmax(axis=1)})
            )
            covered = ours["impact_ratio_low"] <= truth <= ours["impact_ratio_high"]
            found.append([likeliest["impact_ratio"], ours["impact_ratio"], covered, ours["regression_ratio"]])
        means = pd.DataFrame(found, columns=["likeliest", "weighted", "covered", "regression"]).mean()
        print(f"Decisions go by {by}, true ratio {truth:.3f}: {means.round(3).to_dict()}", flush=True)


def persons(runs: int = 1_000) -> None:
    """One to nine rows a person, which share 70% of their variance. The truth is an audit of 200,000 persons."""

    def audited(count: int, named: bool, rng: np.random.Generator) -> pd.DataFrame:
        who = np.repeat(np.arange(count), rng.integers(1, 10, count))
        merit, luck, error = 0.7**0.5 * rng.normal(size=(3, count))[:, who] + 0.3**0.5 * rng.normal(size=(3, len(who)))
        score = merit - 0.2 * (who % 2)
        settings = {"baseline_pred": score + 0.7 * error > 0.3, "groups": who if named else None, "min_group_size": 10}
        result = audit(score + luck > 0, None, who % 2, score, cut=0, reference=0, n_resamples=19, **settings)
        row = pd.concat([result.by_group.iloc[1], result.changes.filter(like="change").iloc[1]])
        own = {
            name: row[[name, f"{name}_low", f"{name}_high"]].tolist() for name in ("selection_rate", "smd", "change")
        }
        table = result.summary.loc[["dp_ratio", "eo", "abroca", "auc", "mcc"], ["value", "low", "high"]]
        return pd.concat([table, pd.DataFrame(own, table.columns).T])

    truth = audited(200_000, False, np.random.default_rng(0))["value"]
    for count, named in ((300, False), (300, True), (40, True)):
        rng = np.random.default_rng(1)
        covered = [
            truth.between(*(each[end] for end in ("low", "high")))
            for each in (audited(count, named, rng) for _ in range(runs))
        ]
        print(f"{count} persons, groups={named}: {pd.DataFrame(covered).mean().round(3).to_dict()}", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, [speed, coverage, weighted, probable, persons], runs=int, everything=bool)
