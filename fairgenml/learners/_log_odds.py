"""The scale on which learners' scores are averaged, shifted, calibrated and explained."""

from __future__ import annotations

import numpy as np
from scipy.special import logit

from fairgenml._types import Array

SQUEEZE = 1e-4  # keeps the log-odds of a forest's 0 and 1 finite


def log_odds(scores: Array | float) -> Array:
    return logit(SQUEEZE + (1 - 2 * SQUEEZE) * np.minimum(np.maximum(scores, 0.0), 1.0))
