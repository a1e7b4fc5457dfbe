"""Like for like: moving a cut-off changes every gap, so a baseline is also cut to select as many as the model."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Array


def in_line(scores: Array, rng: np.random.Generator) -> Array:
    """Each row's place from 0 to 1, so that ``place >= 1 - share`` selects that share. A lottery orders tied scores."""
    place = np.empty(len(scores))
    place[np.lexsort((rng.random(len(scores)), scores))] = (np.arange(len(scores)) + 0.5) / len(scores)
    return place
