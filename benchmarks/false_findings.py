"""How often do the tests find a difference between equally good classifiers? python benchmarks/false_findings.py

Each classifier reads one of two equally telling columns, and cuts it midway between the means of the classes.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from fairgenml.study import compare

DATA_SETS, ROWS, SEEDS, FOLDS = 500, 1_000, 30, 5


def runs(dataset: int) -> Iterator[tuple[int, str, int, int, float]]:
    rng = np.random.default_rng(dataset)
    y = rng.random(ROWS) < 0.5
    X = rng.normal(size=(ROWS, 2)) + y[:, None]
    for seed in range(SEEDS):
        for fold, (train, test) in enumerate(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(X, y)):
            cuts = (X[train][y[train]].mean(axis=0) + X[train][~y[train]].mean(axis=0)) / 2
            accuracies = ((X[test] > cuts) == y[test, None]).mean(axis=0)
            yield from ((dataset, name, seed, fold, accuracies[place]) for place, name in enumerate(("one", "other")))


if __name__ == "__main__":
    rows = [row for dataset in range(DATA_SETS) for row in runs(dataset)]
    results = pd.DataFrame(rows, columns=["dataset", "setup", "seed", "fold", "accuracy"])
    for unit in ("fold", "seed"):
        print(f"by {unit}: {compare(results, 'one', unit=unit).table['significant'].mean():.1%}")
