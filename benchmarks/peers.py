"""The most accurate model under a bound, against fairlearn and OxonFair: python benchmarks/peers.py --out DIR

Each run's held-out predictions are kept in DIR, so a second call does only what is missing and draws the plots again.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from peer_plots import plot_gaps, plot_times
from peer_systems import PEERS, Problem
from tasks import PUBLISHED, TASKS, folds, run_fold, score

# Gaps over many intersections are far wider than those between two groups, even by chance.
NARROW, WIDE = {"dp": (0.02, 0.1), "eo": (0.02, 0.05)}, {"dp": (0.1, 0.2), "eo": (0.15, 0.3)}
FOLDS = {"adult_sex": 2, "german_age": 5}  # the others get one: there ExponentiatedGradient takes minutes a fit
TIMED = ("adult_sex", "dp", 0.02)


@cache
def problem(task: str, fold: int) -> tuple[Problem, float]:
    started = time.monotonic()
    return Problem.of(*list(folds(task))[fold], task in PUBLISHED), time.monotonic() - started


def run_peer(name: str, task: str, metric: str, bound: float, fold: int) -> pd.DataFrame:
    """A peer's time includes tuning its LightGBM, as ours includes the search."""
    given, tuning = problem(task, fold)
    started = time.monotonic()
    decisions = PEERS[name](given, metric, bound)
    run = {"fold": fold, "prediction": decisions, "probability": decisions}
    return pd.DataFrame(run, index=list(folds(task))[fold][1].y.index).assign(
        seconds=tuning + time.monotonic() - started
    )


def run_ours(seconds: float, task: str, metric: str, bound: float, fold: int) -> pd.DataFrame:
    goal = {"alpha": 0, "mcc_floor": 0, "performance_metrics": ("accuracy",), "constraints": {metric: bound}}
    predictions, speed = run_fold(task, fold, seconds, **goal)
    return predictions.assign(seconds=speed["seconds"])


def kept(path: Path, run: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    if not path.exists():
        run().astype({"probability": "float16"}).to_parquet(path, compression="zstd")
    return pd.read_parquet(path).astype({"probability": float})


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """A case is a task and a bound. The most accurate system that keeps the bound on held-out rows wins it."""
    held = results["gap"] <= results["bound"]
    winners = results[held].groupby(["task", "metric", "bound"])["accuracy"].idxmax()
    cases = results.assign(
        held=held, won=results.index.isin(winners), excess=(results["gap"] - results["bound"]).clip(0)
    )
    return cases.groupby("system").agg(
        {"held": "sum", "won": "sum", "excess": "mean", "accuracy": "mean", "mcc": "mean", "seconds": "median"}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--all-folds", action="store_true", help="five folds of every task, which takes hours")
    parser.add_argument("--seconds", type=float, default=15, help="fairgenml's budget")
    parser.add_argument("--budgets", type=float, nargs="*", default=[4, 8, 30], help="more, for quality against time")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for task in arguments.tasks:
        count = 5 if arguments.all_folds else FOLDS.get(task, 1)
        for metric, bounds in (WIDE if task in PUBLISHED else NARROW).items():
            for bound in bounds:
                budgets = [arguments.seconds, *(arguments.budgets if (task, metric, bound) == TIMED else [])]
                systems = {(name, np.nan): partial(run_peer, name) for name in PEERS}
                systems |= {("fairgenml", budget): partial(run_ours, budget) for budget in budgets}
                for (system, budget), run in systems.items():
                    stem = arguments.out / f"{task}-{metric}-{bound:g}-{system}-{budget:g}"
                    predictions = pd.concat(
                        kept(Path(f"{stem}-{fold}.parquet"), partial(run, task, metric, bound, fold))
                        for fold in range(count)
                    )
                    means = score(task, predictions).mean()
                    rows.append(
                        {"task": task, "metric": metric, "bound": bound, "system": system, "budget": budget}
                        | {"gap": means[metric], **means[["accuracy", "mcc"]], "seconds": predictions["seconds"].mean()}
                    )
                    print(
                        *(f"{each:.4g}" if isinstance(each, float) else each for each in rows[-1].values()), flush=True
                    )
    results = pd.DataFrame(rows)
    results.to_csv(arguments.out / "results.csv", index=False)
    compared = results[results["budget"].fillna(arguments.seconds) == arguments.seconds]
    print(summary(compared).round(3).to_string())
    plot_gaps(compared).savefig(arguments.out / "peers.png")
    if TIMED[0] in arguments.tasks:
        timed = results[(results[["task", "metric", "bound"]] == list(TIMED)).all(axis=1)]
        plot_times(timed).savefig(arguments.out / "peers-time.png")


if __name__ == "__main__":
    main()
