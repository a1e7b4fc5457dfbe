"""Time and memory on awkward tables: 2,000 columns, and a text column of 50,000 distinct values."""

from __future__ import annotations

import threading
import time
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

from fairgenml import FairAutoML, FairGenMLWarning
from fairgenml.datasets import make_loans


def measure(name: str, X: pd.DataFrame, y: pd.Series, s: pd.DataFrame, budget: float) -> None:
    peak, done, me = 0, threading.Event(), psutil.Process()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.2):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [me, *me.children(recursive=True)]))

    threading.Thread(target=watch, daemon=True).start()
    started = time.monotonic()
    model = FairAutoML(budget, random_state=0, verbose=False).fit(X, y, s)
    done.set()
    print(
        f"{name}: {time.monotonic() - started:.1f} s of {budget}, {len(model.trials_)} genomes, "
        f"{peak / 1e9:.2f} GB for all processes",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", FairGenMLWarning)
    rng = np.random.default_rng(0)
    X, y, s = make_loans(10_000)
    measure("10,000 rows, 2,000 columns", X.join(pd.DataFrame(rng.random((10_000, 1_985))).add_prefix("n")), y, s, 30)
    X, y, s = make_loans(150_000)
    measure("150,000 rows, 50,000 texts", X.assign(employer=[f"firm {row % 50_000}" for row in X.index]), y, s, 30)
