"""How sure an ABROCA is. Scores are put in narrow bins, so resampling costs the same for any number of rows."""

from __future__ import annotations

import numpy as np
from scipy import stats

from fairgenml._types import Array
from fairgenml.auditing._grouping import Grouping
from fairgenml.metrics._counts import divide
from fairgenml.metrics._intervals import LEVEL
from fairgenml.metrics._scores import strip_distances

_BINS_A_CLASS = 64  # resampling bins costs the same for any number of rows; so many still follow a curve closely
_GRID = (np.arange(200) + 0.5) / 200
_MOST_PAIRS = 3_000_000  # pairs of groups over all resamples; with very many groups there are fewer resamples
_BOOTSTRAPS = 300  # leaves 15 draws beyond the 95% quantile; each costs an area for every pair of groups


def abroca_evidence(
    grouping: Grouping, scores: Array, sizes: Array, resamples: int, rng: np.random.Generator
) -> tuple[float, float, float, Array]:
    """The binned ABROCA, the ends of its interval, and its values with groups shuffled within each label.

    There is a score for each entry of the grouping. `sizes` has each group's effective negatives, then its positives.
    """
    y, counted, published = np.asarray(grouping.y), grouping.comparison.counted("roc"), grouping.min_group_size == 0
    shares = np.linspace(0, 1, _BINS_A_CLASS + 1)[1:-1]
    edges = np.unique([np.quantile(scores[y == label], shares, method="higher") for label in (False, True)])
    bins, width = len(edges) - np.searchsorted(edges, scores, side="right"), len(edges) + 1  # highest scores first
    place = (y * len(counted) + grouping.group) * width + bins
    weight = np.bincount(place, grouping.weight, 2 * len(counted) * width).reshape(2, len(counted), width)
    spread = np.nan_to_num(divide(weight, weight.sum(axis=2, keepdims=True)))
    # As whole rows, as many as the effective size. With no weights these are the counts themselves.
    table = np.diff((spread.cumsum(axis=2) * sizes.round().clip(1)[..., None]).round(6).round(), prepend=0).astype(int)
    own, others = table[:, counted], table[:, ~counted].sum(axis=1, keepdims=True)
    count = int(counted.sum())
    resamples = min(resamples, max(_MOST_PAIRS // (count * (count - 1) // 2), 39))

    shuffled = [_shuffle(np.vstack(parts), resamples, rng)[:, :count] for parts in zip(own, others, strict=True)]
    null = np.array([_statistic(_heights(*draw), published) for draw in zip(*shuffled, strict=True)])

    # By the triangle inequality a pair's area errs by no more than the area between its curves' errors.
    observed, rounded, rows = _heights(*spread[:, counted]), _heights(*own), own.sum(axis=2)
    redrawn = (rng.multinomial(rows, own / rows[..., None]) for _ in range(min(resamples, _BOOTSTRAPS)))
    errors = np.array([strip_distances(_heights(*draw) - rounded) for draw in redrawn], np.float32)
    areas, usual = strip_distances(observed), errors.mean(axis=0) + 1e-9
    critical = np.quantile((errors / usual).max(axis=1), LEVEL)
    lower = areas - critical * usual
    low = lower[_published_pair(observed)] if published else lower.max()
    return _statistic(observed, published), float(low), float((areas + np.quantile(errors, LEVEL, axis=0)).max()), null


def _shuffle(table: Array, resamples: int, rng: np.random.Generator) -> Array:
    """Groups-by-bins tables with the same margins, as shuffling the rows' groups would give them."""
    rows, columns = table.sum(axis=1) > 0, table.sum(axis=0) > 0
    draws = np.zeros((resamples, *table.shape), np.int32)
    filled = np.ix_(np.arange(resamples), rows, columns)
    if columns.sum() == 1:
        draws[filled] = table[np.ix_(rows, columns)]
    else:
        margins = table.sum(axis=1)[rows], table.sum(axis=0)[columns]
        draws[filled] = stats.random_table(*margins).rvs(resamples, random_state=rng)
    return draws


def _heights(negatives: Array, positives: Array) -> Array:
    """Each group's ROC curve on the grid. Curves are laid end to end, so that one interpolation serves all."""
    counts = np.array([negatives, positives])
    shares = np.zeros((2, len(negatives), negatives.shape[1] + 1))
    shares[..., 1:] = counts.cumsum(axis=2) / counts.sum(axis=2, keepdims=True)
    fpr, tpr = shares
    apart = 2.0 * np.arange(len(fpr))[:, None]
    return np.interp(_GRID + apart, (fpr + apart).ravel(), tpr.ravel())


def _published_pair(heights: Array) -> int:
    """Where the groups of lowest and highest AUC stand in a list of all pairs."""
    first, second = sorted(np.argsort(heights.mean(axis=1))[[0, -1]])
    return int(len(heights) * first - first * (first + 1) // 2 + second - first - 1)


def _statistic(heights: Array, published: bool) -> float:
    areas = strip_distances(heights)
    return float(areas[_published_pair(heights)] if published else areas.max())
