"""Fixtures of the experiments' and the statistics' tests."""

import numpy as np
import pytest
from study_helpers import FITS, grid


@pytest.fixture(autouse=True)
def no_earlier_fits():
    FITS.clear()


@pytest.fixture(scope="session")
def study():
    """Three setups on three data sets, of which a has the smallest DP. Tests do not change it."""
    table, rng = grid(["base", "a", "b"], ["one", "two", "three"]), np.random.default_rng(0)
    dp = rng.normal(0.3, 0.02, len(table)) - 0.2 * (table["setup"] == "a")
    return table.assign(dp=dp, accuracy=rng.normal(0.8, 0.02, len(table)), brier=rng.random(len(table)))
