"""Time and memory on awkward tables: 2,000 columns, and a text column of 50,000 distinct values."""

from __future__ import annotations

import time
import warnings

import numpy as np
import pandas as pd
from memory import watch_memory

from fairgenml import FairAutoML, FairGenMLWarning
from fairgenml.datasets import make_loans


def measure(name: str, X: pd.DataFrame, y: pd.Series, s: pd.DataFrame, budget: float) -> None:
    started = time.monotonic()
    with watch_memory() as memory:
        model = FairAutoML(budget, random_state=0, verbose=False).fit(X, y, s)
    print(
        f"{name}: {time.monotonic() - started:.1f} s of {budget}, {len(model.trials_)} genomes, "
        f"{max(memory.values()):.2f} GB for all processes",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", FairGenMLWarning)
    rng = np.random.default_rng(0)
    X, y, s = make_loans(10_000)
    measure("10,000 rows, 2,000 columns", X.join(pd.DataFrame(rng.random((10_000, 1_985))).add_prefix("n")), y, s, 30)
    X, y, s = make_loans(150_000)
    measure("150,000 rows, 50,000 texts", X.assign(employer=[f"firm {row % 50_000}" for row in X.index]), y, s, 30)
