"""What another seed changes: python benchmarks/stability.py JOB ... --draw 1

The same search is run with four seeds, and each pair of models is compared on held-out rows.
"""

from __future__ import annotations

import argparse
from itertools import combinations
from typing import Any

import jobs
import numpy as np
from common import print_with_means
from tasks import TASKS

from fairgenml import FairAutoML, metrics

JOBS = jobs.JOBS | {"scorecard": jobs.JOBS["no_groups"] | {"learners": ["additive"]}}
SEEDS, EXPLAINED = 4, 1_000


def run(task: str, draw: int, seconds: float, settings: dict[str, Any]) -> dict[str, float]:
    """First reasons are compared among the rows that all the models refuse."""
    train, test = TASKS[task](draw)
    models = [
        FairAutoML(seconds, favourable_label=1, random_state=seed, verbose=False, **settings).fit(*train)
        for seed in range(SEEDS)
    ]
    decisions = [model.predict(test.X) for model in models]
    refused = test.X[~np.any(decisions, axis=0)][:EXPLAINED]
    reasons = [model.reasons(refused, top=1)["reason_1"].to_numpy() for model in models]
    scores = [metrics.evaluate(test.y, m.predict(test.X), test.s, m.predict_proba(test.X)[:, 1]) for m in models]
    return {
        "decisions": np.mean([first != second for first, second in combinations(decisions, 2)]),
        "first_reasons": np.mean([first != second for first, second in combinations(reasons, 2)]),
        "stated": np.mean([model.decisions_changed_ for model in models]),
        "fitness": np.mean([metrics.fitness(each) for each in scores]),
        "auc": np.mean([each["auc"] for each in scores]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=JOBS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=["mortgages", "students", "adult"])
    parser.add_argument("--draw", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1800)
    given = parser.parse_args()
    for job in given.jobs:
        print_with_means(job, {task: run(task, given.draw, given.seconds, JOBS[job]) for task in given.tasks})


if __name__ == "__main__":
    main()
