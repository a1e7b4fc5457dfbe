"""How often does a bound hold in truth, with and without a warning? python benchmarks/bounds.py --out DIR

Each run searches a fresh sample of an invented population, and is judged on 120,000 other people, an equal number of
each group. Each run's figures are kept in DIR; give other settings another folder.
"""

from __future__ import annotations

import argparse
import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from common import Figures, doubts_its_bound, kept
from tasks import invented
from threadpoolctl import threadpool_limits

from fairgenml import FairAutoML

BOUNDS = {(2, "dp"): 0.05, (2, "eo"): 0.06, (4, "dp"): 0.08, (4, "eo"): 0.12, (8, "dp"): 0.12, (8, "eo"): 0.18}
POPULATION = 120_000
CHANCES = [0, 0.25, 0.5, 0.7, 0.85, 0.95, 1]  # bands, in which the stated chance is set against the share that held
SETTING = ["groups", "metric", "rows"]


def run(groups: int, metric: str, rows: int, seed: int, arguments: argparse.Namespace) -> Figures:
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
    ).fit(*invented(rows, groups, seed))
    X, y, s = invented(POPULATION, groups, 1_000_000 + seed, even=True)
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
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    wanted = [(*case, rows, seed) for seed, case, rows in itertools.product(seeds, BOUNDS, arguments.rows)]

    def kept_run(given: tuple[int, str, int, int]) -> Figures:
        return kept(arguments.out, "{}groups_{}_{}rows_seed{}".format(*given), lambda: run(*given, arguments))

    with ThreadPoolExecutor(2) as pool:
        runs = pd.DataFrame(pool.map(kept_run, wanted))
    print(runs.groupby(SETTING).apply(summarise).to_string(), summarise(runs).to_string(), sep="\n\n")
    bands = runs.groupby(pd.cut(runs["chance"], CHANCES))
    print(bands.agg(runs=("held", "size"), stated=("chance", "mean"), held=("held", "mean")).round(2).to_string())


if __name__ == "__main__":
    main()
