"""Fixtures of the report's tests."""

import numpy as np
import pandas as pd
import pytest

from fairgenml import audit

HOSTILE = [
    '<script>document.title="run"</script>',
    '"><img src=x onerror=alert(1)>',
    r"$\frac{$ & co",
    "_under\x01",
    "女性",
]


@pytest.fixture(scope="session")
def hostile():
    """An audit in which every name is markup, mathematics or otherwise awkward."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1500)
    score = (y + rng.random(1500) * 2) / 3
    s = pd.DataFrame({"<b>who</b>": rng.choice(HOSTILE, 1500), "$x$": rng.choice(["a", "b"], 1500)})
    period = rng.choice(["<i>$ 1$", "<i>$ 2$"], 1500)
    return audit(
        y, (score > 0.5) * 1, s, score, X=s.add_prefix("<i>"), rows_note="<u>note</u>", period=period, n_resamples=19
    )
