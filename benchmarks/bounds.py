"""How often does a bound hold in truth, with and without a warning? python benchmarks/bounds.py --out runs.jsonl

Each run searches a fresh sample of an invented population, and is judged on 120,000 other people, an equal number of
each group. Runs are appended to the file, so a second call does only what is missing.
"""

from __future__ import annotations

import argparse
import itertools
import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from census import doubts_its_bound
from scipy.special import expit
from threadpoolctl import threadpool_limits

from fairgenml import FairAutoML, FairGenMLWarning

SHARES = np.array([0.45, 0.3, 0.4])  # of three yes-or-no attributes, of which the first one, two or three count
BOUNDS = {(2, "dp"): 0.05, (2, "eo"): 0.06, (4, "dp"): 0.08, (4, "eo"): 0.12, (8, "dp"): 0.12, (8, "eo"): 0.18}
POPULATION = 120_000
CHANCES = [0, 0.25, 0.5, 0.7, 0.85, 0.95, 1]  # bands, in which the stated chance is set against the share that held
SETTING = ["groups", "metric", "rows"]


def draw(rows: int, groups: int, seed: int, even: bool = False) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
    """Each attribute lowers a person's merit and their outcome, and shows through a noisy proxy."""
    rng, count = np.random.default_rng(seed), int(np.log2(groups))
    has = rng.random((rows, count)) < (0.5 if even else SHARES[:count])
    handicap = has.sum(axis=1) / np.sqrt(count)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["merit", "record", "noise"])
    X["merit"] -= 0.6 * handicap
    X[[f"proxy{each}" for each in range(count)]] = has + rng.normal(0, 0.6, has.shape)
    y = rng.random(rows) < expit(0.5 + 1.4 * X["merit"] + X["record"] + 0.3 * X["merit"] * X["record"] - 0.4 * handicap)
    return X, y.to_numpy().astype(int), pd.DataFrame(has).add_prefix("a")


def run(groups: int, metric: str, rows: int, seed: int, arguments: argparse.Namespace) -> dict[str, object]:
    bound = BOUNDS[groups, metric]
    model = FairAutoML(
        None,
        alpha=0,
        mcc_floor=0,
        performance_metrics=["accuracy"],
        constraints={metric: bound},
        caution=arguments.caution,
        learners=arguments.learners,
        max_evaluations=arguments.evaluations,
        favourable_label=1,
        n_jobs=1,
        random_state=seed,
        verbose=False,
    ).fit(*draw(rows, groups, seed))
    X, y, s = draw(POPULATION, groups, 1_000_000 + seed, even=True)
    with threadpool_limits(1):
        people = s.assign(y=y, selected=model.predict(X))
    rates = people.groupby([*s, "y"] if metric == "eo" else list(s))["selected"].mean()
    gap = rates.groupby("y").agg(np.ptp).max() if metric == "eo" else np.ptp(rates)
    return dict(zip(SETTING, (groups, metric, rows), strict=True)) | {
        "seed": seed,
        "gap": gap,
        "held": bool(gap <= bound),
        "estimate": model.best_scores_[metric],
        "selects": model.best_scores_["selection_rate"],
        "accuracy": model.best_scores_["accuracy"],
        "too_small": any("too few rows to be sure" in notice for notice in model.notices_),
        "chance": min(model.constraint_chances_.values(), default=None),
        "warned": doubts_its_bound(model),
    }


def summarise(runs: pd.DataFrame) -> pd.Series:
    silent, warned = runs[~runs["warned"]], runs[runs["warned"]]
    return pd.Series(
        {
            "runs": len(runs),
            "warned": len(warned),
            "too small": runs["too_small"].sum(),
            "held, no warning": f"{silent['held'].sum()} of {len(silent)}",
            "held, warned": f"{warned['held'].sum()} of {len(warned)}",
            **{name: f"{runs[name].mean():.4f}" for name in ("estimate", "gap", "selects", "accuracy")},
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=100, help="for each setting")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", type=int, nargs="+", default=[3_000, 12_000])
    parser.add_argument("--evaluations", type=int, default=3)
    parser.add_argument("--learners", nargs="+", default=["lightgbm", "logistic_regression"])
    parser.add_argument("--caution", type=float, default=FairAutoML().caution)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FairGenMLWarning)
    arguments.out.touch()
    done = {tuple(json.loads(line)[name] for name in (*SETTING, "seed")) for line in arguments.out.open()}
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    wanted = [(*case, rows, seed) for seed, case, rows in itertools.product(seeds, BOUNDS, arguments.rows)]
    with ThreadPoolExecutor(2) as pool, arguments.out.open("a") as file:
        for result in pool.map(lambda each: run(*each, arguments), [each for each in wanted if each not in done]):
            print(json.dumps(result), file=file, flush=True)
    runs = pd.read_json(arguments.out, lines=True)
    print(runs.groupby(SETTING).apply(summarise).to_string(), summarise(runs).to_string(), sep="\n\n")
    bands = runs.groupby(pd.cut(runs["chance"], CHANCES))
    print(bands.agg(runs=("held", "size"), stated=("chance", "mean"), held=("held", "mean")).round(2).to_string())


if __name__ == "__main__":
    main()
