"""Does evolution earn its place? Compare it at equal time with random search, and with each mask switched off."""

from __future__ import annotations

import argparse

import pandas as pd
from tasks import TASKS, run_fold, score

from fairgenml import Evolution

VARIANTS = {
    "evolution": Evolution(),
    "random search": Evolution(restart_after=0, guided_share=0),
    "no instance mask": Evolution(instance_selection=None),
    "no feature mask": Evolution(feature_selection=False),
    "no guided steps": Evolution(guided_share=0),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=["bank", "adult_sex"])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--folds", type=int, default=5)
    arguments = parser.parse_args()
    for task in arguments.tasks:
        for name in arguments.variants:
            runs = [
                run_fold(task, fold, arguments.seconds, evolution=VARIANTS[name]) for fold in range(arguments.folds)
            ]
            scores = score(task, pd.concat(predictions for predictions, _ in runs))
            by_fold = " ".join(f"{value:.3f}" for value in scores["fitness"])
            means = scores.mean()
            print(f"{task}, {name}: fitness {means['fitness']:.4f} ({by_fold}), MCC {means['mcc']:.3f}", flush=True)


if __name__ == "__main__":
    main()
