"""What does each part add? The search at equal time, with one part switched off: python benchmarks/ablation.py"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import census
import pandas as pd
from tasks import TASKS, run_fold, score

from fairgenml import Evolution

VARIANTS: dict[str, dict[str, Any]] = {
    "all": {},
    "no-shift": {"evolution": Evolution(instance_selection="labels")},
    "no-averaging": {"evolution": Evolution(ensemble_size=1)},
    "starts-only": {"max_evaluations": 8},  # the baseline and the starting points, so it leaves time unused
    "random-search": {"evolution": Evolution(restart_after=0, guided_share=0)},
    "no-feature-mask": {"evolution": Evolution(feature_selection=False)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=census.CASES, default=[], help="bounds on the census data")
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=[], help="small tasks, at default settings")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS)[:4])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--runs", type=int, default=3, help="draws of the census, or folds of a task")
    parser.add_argument("--out", type=Path, help="the folder of census.py, whose runs are reused")
    arguments = parser.parse_args()
    if not (arguments.cases or arguments.tasks) or (arguments.cases and not arguments.out):
        parser.error("give --tasks, or --cases with --out")
    for name in arguments.variants:
        settings = VARIANTS[name]
        if arguments.cases:
            runs = census.run_fairgenml(arguments.out, arguments.seconds, arguments.runs, arguments.cases, **settings)
            print(f"census, {name}: {census.summarise(runs)}", flush=True)
        for task in arguments.tasks:
            parts = [run_fold(task, fold, arguments.seconds, **settings)[0] for fold in range(arguments.runs)]
            scores = score(task, pd.concat(parts))
            by_fold, means = " ".join(f"{value:.3f}" for value in scores["fitness"]), scores.mean()
            print(f"{task}, {name}: fitness {means['fitness']:.4f} ({by_fold}), MCC {means['mcc']:.3f}", flush=True)


if __name__ == "__main__":
    main()
