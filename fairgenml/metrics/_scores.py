"""What follows from a classifier's scores: their checks, ROC curves and the area between them, and cuts.

Moving a cut changes every gap, so a baseline is also cut to select as many as the model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._frames import as_numbers, as_series
from fairgenml.data._labels import Labels

_ROWS_FOR_DIRECTION = 50_000  # a sample, to see which way scores run
_CLEARLY = 3  # standard errors of an AUC below one half
_STRIPS = 256  # only to shortlist pairs of curves; fewer would send more pairs to the slower, exact area
_SEED = 0x7E5  # of the order within a group; not 0, whose stream may be the very one that drew a simulated table
_ROUNDING = 1e-10  # of a cumulative share: less than one row of the largest table, more than a sum's own error


def score_column(y_score: Any, what: str) -> pd.Series:
    """The user's scores as finite numbers. `what` names the argument in an error."""
    if np.ndim(y_score) == 2 and np.shape(y_score)[1] == 2:
        raise InputError(f"{what} has two columns. Pass the positive class's alone, such as predict_proba(X)[:, 1].")
    given = as_series(y_score, what)
    single = given.dtype.kind == "f" and given.dtype.itemsize == 4  # it stays so, for comparing with a cut-off
    return pd.Series(as_numbers(given, what), given.index, np.float32 if single else float, given.name)


def scores_fall(scores: Array, y: Array | None, selected: Array) -> bool:
    """Whether positive outcomes, or positive decisions, have clearly lower scores than the others."""
    rows = np.random.default_rng(0).choice(len(scores), min(len(scores), _ROWS_FOR_DIRECTION), replace=False)
    for positive in (each[rows] for each in (y, selected) if each is not None):
        if pairs := int(positive.sum()) * int((~positive).sum()):
            guess_error = np.sqrt((len(rows) + 1) / (12 * pairs))  # Mann and Whitney
            if Curve.of(positive, scores[rows]).auc < 0.5 - _CLEARLY * guess_error:
                return True
    return False


def falling_scores(what: str, labels: Labels) -> str:
    """What to say where `scores_fall`."""
    return (
        f"{what} holds scores that fall with the positive class, {labels.names[1]!r}, which turns round every figure "
        "that rests on them. Pass that class's own scores, such as 1 - p, or change pos_label."
    )


@dataclass(frozen=True)
class Curve:
    """The corners of an ROC curve. Tied scores are one straight segment, so their order does not matter."""

    fpr: Array
    tpr: Array

    @classmethod
    def of(cls, y: Array, scores: Array, weights: Array | None = None) -> Curve:
        order = np.argsort(-scores)
        ends = np.flatnonzero(np.append(np.diff(scores[order]) != 0, True))
        if weights is None:
            tp = np.append(0, np.cumsum(y[order])[ends])
            fp = np.append(0, ends + 1) - tp
        else:
            tp, fp = (np.append(0, np.cumsum(part[order])[ends]) for part in (weights * y, weights * ~y))
        return cls(fp / fp[-1], tp / tp[-1])

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.tpr, self.fpr))

    @property
    def ks(self) -> float:
        """Kolmogorov and Smirnov's statistic: the widest distance between the two classes' distributions of scores."""
        return float(np.abs(self.tpr - self.fpr).max())

    def _segments(self, starts: Array) -> tuple[Array, Array, Array]:
        """Just right of each FPR below 1: the corner that came last, the height, and the slope."""
        corner = np.searchsorted(self.fpr, starts, side="right") - 1
        slope = (self.tpr[corner + 1] - self.tpr[corner]) / (self.fpr[corner + 1] - self.fpr[corner])
        return corner, self.tpr[corner] + slope * (starts - self.fpr[corner]), slope

    def strips(self, count: int = _STRIPS) -> Array:
        """The curve's mean height in each of `count` equal strips of FPR."""
        area = np.append(0, np.cumsum(np.diff(self.fpr) * (self.tpr[1:] + self.tpr[:-1]) / 2))
        starts = np.arange(count) / count
        corner, height, _ = self._segments(starts)
        before = area[corner] + (starts - self.fpr[corner]) * (self.tpr[corner] + height) / 2
        return np.diff(np.append(before, area[-1])) * count


def group_curves(
    y: Array, scores: Array, group: Array, wanted: Array, weights: Array | None = None
) -> dict[int, Curve]:
    """The curve of each wanted group that has rows of both classes."""
    members = rows_by_group(group, len(wanted))
    return {
        position: Curve.of(y[rows], scores[rows], None if weights is None else weights[rows])
        for position, rows in enumerate(members)
        if wanted[position] and 0 < y[rows].sum() < len(rows)
    }


def rows_by_group(group: Array, n_groups: int) -> list[Array]:
    """The rows of each group. Those of group -1 are in none."""
    order = np.argsort(group.astype(np.int16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(group + 1, minlength=n_groups + 1)))[1:-1]


def widest_pair(curves: Sequence[Curve], published: bool = False) -> tuple[float, int, int]:
    """ABROCA and the positions of its two curves: the furthest apart, or as published, of lowest and highest AUC."""
    if len(curves) < 2:
        return float("nan"), 0, 0
    if published:
        aucs = [curve.auc for curve in curves]
        pairs = [(int(np.argmin(aucs)), int(np.argmax(aucs)))]
    else:
        # Strip means understate an area by at most one strip's width, so only the near-widest pairs can win.
        rough = strip_distances(np.array([curve.strips() for curve in curves]))
        near = rough >= rough.max() - 1 / _STRIPS
        first, second = np.triu_indices(len(curves), 1)
        pairs = list(zip(first[near].tolist(), second[near].tolist(), strict=True))
    return max((_area_between(curves[a], curves[b]), a, b) for a, b in pairs)


def strip_distances(strips: Array) -> Array:
    """The area between each pair of curves, from their strip means."""
    return pdist(strips, "cityblock") / strips.shape[1]


def _area_between(first: Curve, second: Curve) -> float:
    """Exactly: between the corners of either curve, both are straight."""
    edges = np.union1d(first.fpr, second.fpr)
    width = np.diff(edges)
    (_, height_a, slope_a), (_, height_b, slope_b) = first._segments(edges[:-1]), second._segments(edges[:-1])
    left = height_a - height_b
    right = left + (slope_a - slope_b) * width
    span, crossing = np.abs(left) + np.abs(right), left * right < 0
    # Where the curves cross inside a piece, the area is two triangles and not a trapezoid.
    span[crossing] = (left[crossing] ** 2 + right[crossing] ** 2) / span[crossing]
    return float(width @ span / 2)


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


def quantiles(values: Array, weights: Array, shares: Array) -> Array:
    """Where a share falls exactly between two values, their mean. Whole-number weights act as repeated rows."""
    order = np.argsort(values)
    order = order[weights[order] > 0]
    below = np.cumsum(weights[order]) / weights.sum()
    lower, upper = (values[order[np.searchsorted(below, shares + slack)]] for slack in (-_ROUNDING, _ROUNDING))
    return (lower + upper) / 2
