"""Does a long search overfit a small table? Compare two budgets on german_age's held-out rows."""

from __future__ import annotations

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tasks import run_fold, score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, nargs=2, default=[30, 600])
    parser.add_argument("--at-once", action="store_true", help="run the five folds together, sharing the cores")
    arguments = parser.parse_args()
    together = Parallel(5 if arguments.at_once else 1)
    pooled = []
    for seconds in arguments.seconds:
        n_jobs = 1 if arguments.at_once else -1
        parts, speeds = zip(
            *together(delayed(run_fold)("german_age", fold, seconds, n_jobs=n_jobs) for fold in range(5)), strict=True
        )
        pooled.append(pd.concat(parts))
        figures = score("german_age", pooled[-1]).iloc[0]
        genomes = np.mean([speed["genomes_a_minute"] * speed["seconds"] / 60 for speed in speeds])
        print(
            f"{seconds:g} s: fitness {figures['fitness']:.4f}, MCC {figures['mcc']:.3f}, {genomes:.0f} genomes",
            flush=True,
        )
    draws = np.random.default_rng(0).integers(len(pooled[0]), size=(500, len(pooled[0])))
    changes = pd.concat(
        score("german_age", pooled[1].iloc[rows]) - score("german_age", pooled[0].iloc[rows]) for rows in draws
    )
    for metric in ("fitness", "mcc"):
        low, high = changes[metric].quantile([0.025, 0.975])
        print(f"{metric}, long minus short: 95% paired bootstrap interval {low:+.3f} to {high:+.3f}")


if __name__ == "__main__":
    main()
