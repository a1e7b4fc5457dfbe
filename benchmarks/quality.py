"""Held-out quality on the five tasks: python benchmarks/quality.py {default,dp,paper}"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from tasks import PUBLISHED, TASKS, run_fold, score

# The MCC and TPR of the fairness-aware setup in Simões and Correia's Table 3a.
PAPER = {"adult": (0.60, 0.61), "credit": (0.32, 0.26), "bank": (0.44, 0.39)}
SUITES: dict[str, dict[str, dict[str, Any]]] = {
    "default": {task: {} for task in TASKS},
    "dp": {
        "adult_sex": {"alpha": 0, "performance_metrics": ("accuracy",), "constraints": {"dp": 0.02}, "mcc_floor": 0}
    },
    "paper": {
        task: {"alpha": 1, "mcc_floor": 0, "constraints": {"mcc": PAPER[task][0], "tpr": PAPER[task][1]}}
        | {"fairness_metrics": ("dp",)}
        for task in PUBLISHED
    },
}
SHOWN = ["fitness", "mcc", "tpr", "accuracy", "selection_rate", "dp", "eo", "abroca", "dp_all", "eo_all", "abroca_all"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--min-group-size", type=int, default=30, help="for the search; 0 counts every intersection")
    parser.add_argument("--predictions", type=Path, help="a folder for the held-out predictions")
    arguments = parser.parse_args()
    for task, settings in SUITES[arguments.suite].items():
        if task not in arguments.tasks:
            continue
        settings = settings | {"min_group_size": arguments.min_group_size}
        parts, speeds = zip(*(run_fold(task, fold, arguments.seconds, **settings) for fold in range(5)), strict=True)
        predictions, speed = pd.concat(parts), pd.DataFrame(speeds)
        if arguments.predictions:
            predictions.to_csv(arguments.predictions / f"{arguments.suite}-{task}.csv")
        scores = score(task, predictions)
        row = {**scores[SHOWN].mean(), "fitness_se": scores["fitness"].sem(), **speed.mean()}
        matched = score(task, predictions, "matched_")
        row |= matched[["fitness", "mcc", "dp"]].mean().add_prefix("matched_").to_dict()
        row["gain_se"] = (matched["fitness"] - scores["fitness"]).sem()
        row["seconds"] = speed["seconds"].max()
        print(task, " ".join(f"{name}={value:.4f}" for name, value in row.items()), flush=True)


if __name__ == "__main__":
    main()
