"""Small random samples."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

seeds = st.integers(0, 2**32 - 1)


def sample(seed, attributes=2, distinct_scores=8):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(8, 120))
    y, pred = rng.integers(0, 2, (2, n))
    s = pd.DataFrame(rng.integers(0, 3, (n, attributes))).add_prefix("a")
    y[:4], s.iloc[:2], s.iloc[2:4] = [0, 1, 0, 1], 0, 1
    return y, pred, s, (rng.integers(0, distinct_scores, n) + y) / (distinct_scores + 1)
