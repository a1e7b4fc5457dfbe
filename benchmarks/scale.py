"""One search on a large generated table: its time, its memory, and its figures on 500,000 new rows.

python benchmarks/scale.py ROWS SECONDS [--seed N] [--bound DP]
"""

from __future__ import annotations

import argparse
import json
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import psutil
from scipy.special import expit

from fairgenml import FairAutoML, SearchError, metrics

NEW_ROWS = 500_000


def people(rows: int, seed: int) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """16 columns of numbers and 4 of categories, whose interactions take many rows to learn."""
    world, draw = np.random.default_rng(0), np.random.default_rng(seed)
    sex, region = draw.integers(2, size=rows), draw.choice(3, rows, p=[0.7, 0.22, 0.08])
    X, log_odds, before = pd.DataFrame(index=range(rows)), np.full(rows, -1.2), 0.0
    for number in range(16):
        values = draw.normal(size=rows) + (number % 4 == 0) * (0.5 * sex - 0.3 * region)
        straight, bent, joint = world.normal(size=3) * [0.2, 0.35, 0.2]
        log_odds += (straight + 0.3 * (number % 4 == 0)) * values + bent * np.sin(2 * values) + joint * values * before
        X[f"x{number}"] = before = values
    for number, count in enumerate([4, 12, 50, 200]):
        codes = draw.integers(count, size=rows)
        log_odds += 0.35 * world.normal(size=count)[codes]
        X[f"c{number}"] = pd.Categorical.from_codes(codes, [f"k{each}" for each in range(count)])
    s = {"sex": pd.Categorical.from_codes(sex, list("FM")), "region": pd.Categorical.from_codes(region, list("ABC"))}
    return X, pd.Series(draw.random(rows) < expit(log_odds)).astype(int), pd.DataFrame(s)


@contextmanager
def watch_memory() -> Iterator[list[float]]:
    """Yield a list that fills with readings of resident gigabytes, summed over this process and its workers."""
    readings: list[float] = []
    done, me = threading.Event(), psutil.Process()

    def watch() -> None:
        while not done.wait(0.2):
            with suppress(psutil.Error):
                readings.append(sum(each.memory_info().rss for each in [me, *me.children(recursive=True)]) / 1e9)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield readings
    finally:
        done.set()
        watcher.join()


def measure(rows: int, seconds: float, seed: int, bound: float | None = None) -> dict[str, object]:
    goal = {"alpha": 0, "performance_metrics": ["mcc"], "constraints": {"dp": bound}} if bound else {}
    table, model = people(rows, 1 + seed), FairAutoML(seconds, random_state=seed, favourable_label=1, **goal)
    with watch_memory() as memory, warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        started = time.monotonic()
        try:
            model.fit(*table)
        except SearchError as error:
            return {"seconds": time.monotonic() - started, "refused": str(error)}
        taken = time.monotonic() - started
    X, y, s = people(NEW_ROWS, 0)
    probability = model.predict_proba(X)[:, 1]
    figures = metrics.evaluate(y, (probability >= model.threshold_).astype(int), s, probability)
    return {
        "seconds": taken,
        "peak_gb": max(memory),
        "trained_on": int(model.instance_mask_.sum()),
        "genomes": model.trials_["status"].value_counts().to_dict(),
        "fitness": metrics.fitness(figures),
        **{name: figures[name] for name in ("auc", "mcc", "dp", "eo", "selection_rate")},
        "said": [str(each.message) for each in said],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bound", type=float, help="maximise MCC under this bound on DP, instead of the default goal")
    arguments = vars(parser.parse_args())
    print(json.dumps({"given": arguments} | measure(**arguments)))
