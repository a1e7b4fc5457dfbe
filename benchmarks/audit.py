"""The audit's coverage by simulation, and its time and memory on a million rows."""

from __future__ import annotations

import argparse
import resource
import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

from fairgenml import FairGenMLWarning, audit


def speed() -> None:
    rng, rows = np.random.default_rng(0), 1_000_000
    s = pd.DataFrame({name: rng.choice(list("abcde")[:size], rows) for name, size in (("a", 2), ("b", 3), ("c", 5))})
    y = rng.integers(0, 2, rows)
    score = expit(rng.normal(size=rows) + 1.4 * y - 0.7)
    started = time.monotonic()
    audit(y, (score > 0.5).astype(int), s, score)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"1,000,000 rows, 30 groups: {time.monotonic() - started:.1f} s, peak memory {peak:.2f} GB")


def coverage(runs: int) -> None:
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("speed", "coverage"))
    parser.add_argument("--runs", type=int, default=200)
    warnings.simplefilter("ignore", FairGenMLWarning)
    arguments = parser.parse_args()
    speed() if arguments.part == "speed" else coverage(arguments.runs)
