"""Like for like: moving a cut-off changes every gap, so a baseline is also cut to select as many as the model."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Array

_SEED = 0x7E5  # of the order within a group; not 0, whose stream may be the very one that drew a simulated table


def in_line(scores: Array, y: Array, cell: Array) -> Array:
    """Each row's place from 0 to 1, so that ``place >= 1 - share`` selects that share.

    Among tied scores, the cut takes the same share of each group and label, as a lottery does on average.
    """
    rng, stratum = np.random.default_rng(_SEED), 2 * cell + y
    order = np.lexsort((rng.random(len(scores)), stratum, scores))
    starts = np.flatnonzero(np.append(True, (np.diff(scores[order]) != 0) | (np.diff(stratum[order]) != 0)))
    sizes = np.diff(starts, append=len(order))
    within = (np.arange(len(order)) - np.repeat(starts, sizes) + rng.random(len(order))) / np.repeat(sizes, sizes)
    place = np.empty(len(order))
    place[order[np.lexsort((within, scores[order]))]] = (np.arange(len(order)) + 0.5) / len(order)
    return place
