"""Like for like: moving a cut-off changes every gap, so a baseline is also cut to select as many as the model."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Array

_SEED = 0x7E5  # of the order within a group; not 0, whose stream may be the very one that drew a simulated table


def in_line(scores: Array, y: Array, cell: Array, weights: Array | None = None) -> Array:
    """Each row's place from 0 to 1, so that ``place >= 1 - share`` selects that share.

    Among tied scores, the cut takes the same share of each group and label, as a lottery does on average.
    """
    rng, stratum = np.random.default_rng(_SEED), 2 * cell + y
    order = np.lexsort((rng.random(len(scores)), stratum, scores))
    starts = np.flatnonzero(np.append(True, (np.diff(scores[order]) != 0) | (np.diff(stratum[order]) != 0)))
    sizes = np.diff(starts, append=len(order))
    within = (np.arange(len(order)) - np.repeat(starts, sizes) + rng.random(len(order))) / np.repeat(sizes, sizes)
    line, place = order[np.lexsort((within, scores[order]))], np.empty(len(order))
    each = np.ones(len(line)) if weights is None else weights[line]
    place[line] = (np.cumsum(each) - each / 2) / each.sum()
    return place


def cut_selecting(share: float, scores: Array, weights: Array | None = None) -> float | None:
    """The cut, midway between two scores, that calls the nearest share positive. None if all scores are equal."""
    values, above = _shares_above(scores, weights)
    if len(values) < 2:
        return None
    below = int(np.abs(above[:-1] - share).argmin())
    return float(values[below : below + 2].mean())


def selecting(share: float, scores: Array, weights: Array | None = None) -> Array:
    """Each row's chance of being called positive, if exactly that share is, with a lottery among the tied."""
    values, above = _shares_above(scores, weights)
    last = min(int(np.searchsorted(-above, -share)), len(values) - 1)
    tied = (above[last - 1] if last else 1.0) - above[last]
    return (scores > values[last]) + (scores == values[last]) * np.clip((share - above[last]) / max(tied, 1e-15), 0, 1)


def _shares_above(scores: Array, weights: Array | None) -> tuple[Array, Array]:
    """The distinct scores, rising, and the share of the rows above each."""
    if weights is None:
        values, sizes = np.unique(scores, return_counts=True)
    else:
        values, places = np.unique(scores, return_inverse=True)
        sizes = np.bincount(places, weights)
    return values, 1 - np.cumsum(sizes) / sizes.sum()
