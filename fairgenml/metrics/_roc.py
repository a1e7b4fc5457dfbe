"""ROC curves by group, and the exact area between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from fairgenml._types import Array

_STRIPS = 256  # only to shortlist pairs of curves; fewer would send more pairs to the slower, exact area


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

    def lines(self, starts: Array) -> tuple[Array, Array, Array]:
        """Just right of each FPR below 1: the corner that came last, the height, and the slope."""
        corner = np.searchsorted(self.fpr, starts, side="right") - 1
        slope = (self.tpr[corner + 1] - self.tpr[corner]) / (self.fpr[corner + 1] - self.fpr[corner])
        return corner, self.tpr[corner] + slope * (starts - self.fpr[corner]), slope

    def strips(self, count: int = _STRIPS) -> Array:
        """The curve's mean height in each of `count` equal strips of FPR."""
        area = np.append(0, np.cumsum(np.diff(self.fpr) * (self.tpr[1:] + self.tpr[:-1]) / 2))
        starts = np.arange(count) / count
        corner, height, _ = self.lines(starts)
        before = area[corner] + (starts - self.fpr[corner]) * (self.tpr[corner] + height) / 2
        return np.diff(np.append(before, area[-1])) * count


def rows_by_group(group: Array, n_groups: int) -> list[Array]:
    """The rows of each group. Those of group -1 are in none."""
    order = np.argsort(group.astype(np.int16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(group + 1, minlength=n_groups + 1)))[1:-1]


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


def area_between(first: Curve, second: Curve) -> float:
    edges = np.union1d(first.fpr, second.fpr)
    width = np.diff(edges)
    (_, height_a, slope_a), (_, height_b, slope_b) = first.lines(edges[:-1]), second.lines(edges[:-1])
    left = height_a - height_b
    right = left + (slope_a - slope_b) * width
    span, crossing = np.abs(left) + np.abs(right), left * right < 0
    # Where the curves cross inside a piece, the area is two triangles and not a trapezoid.
    span[crossing] = (left[crossing] ** 2 + right[crossing] ** 2) / span[crossing]
    return float(width @ span / 2)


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
    return max((area_between(curves[a], curves[b]), a, b) for a, b in pairs)


def strip_distances(strips: Array) -> Array:
    """The area between each pair of curves, from their strip means."""
    return pdist(strips, "cityblock") / strips.shape[1]


def auc_variance(auc: Array | float, positives: Array | float, negatives: Array | float) -> Array:
    """Hanley and McNeil's approximation."""
    above, below = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
    return np.asarray((auc * (1 - auc) + (positives - 1) * above + (negatives - 1) * below) / (positives * negatives))
