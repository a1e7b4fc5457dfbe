"""Weighted counts and quantiles, and how many equally weighted rows they are worth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fairgenml._types import Array
from fairgenml.metrics._counts import Counts, divide

_ROUNDING = 1e-10  # of a cumulative share: less than one row of the largest table, more than a sum's own error


@dataclass(frozen=True)
class WeightedCounts:
    """Confusion counts as sums of weights, and as sums of squared weights. With no weights the two are the same."""

    counts: Counts
    squares: Counts

    def merged(self, membership: Array) -> WeightedCounts:
        return WeightedCounts(self.counts.merged(membership), self.squares.merged(membership))

    def toward(self, favours_positive: bool) -> WeightedCounts:
        return WeightedCounts(self.counts.toward(favours_positive), self.squares.toward(favours_positive))

    def effective(self, rate: str) -> tuple[Array, Array]:
        """The hits and the size of an unweighted sample that has the same rate, and is as precise."""
        weight, square = (
            np.stack([hits, np.maximum(size - hits, 0)], axis=-1)
            for hits, size in (self.counts.fraction(rate), self.squares.fraction(rate))
        )
        size = effective_size(weight, square, np.array([1.0, 0.0]))
        return np.nan_to_num(size * divide(weight[..., 0], weight.sum(axis=-1))).round(9), size


def effective_size(weight: Array, square: Array, values: Array) -> Array:
    """For the mean of `values`, given the sums of the weights and of their squares on each value (the last axis).

    Kish's size, (Σw)² / Σw², is right where weights are unrelated to the values. Where the rarer value has the larger
    weights it is far too high, and the size that gives the mean's own variance (Korn and Graubard's) is taken instead.
    """
    total = weight.sum(axis=-1)
    deviations = (values - divide(weight @ values, total)[..., None]) ** 2
    with np.errstate(invalid="ignore", divide="ignore"):
        kish = total**2 / square.sum(axis=-1)
        from_variance = total * (weight * deviations).sum(axis=-1) / (square * deviations).sum(axis=-1)
    return np.nan_to_num(np.fmin(kish, from_variance)).round(9)


def redraw(weight: Array, square: Array, prior: float, draws: int, rng: np.random.Generator) -> Array:
    """Groups-by-kinds sums of weights, then `draws` more from their posterior, with `prior` rows in each kind.

    With no weights this is the Dirichlet posterior, up to each group's total.
    """
    kinds = tuple(range(1, weight.ndim))
    usual = np.nan_to_num(divide(square.sum(kinds, keepdims=True), weight.sum(kinds, keepdims=True)), nan=1.0)
    each = np.where(square > 0, square / np.where(weight > 0, weight, 1), usual)  # the weight of one effective row
    return np.vstack([weight[None], each * rng.gamma(weight / each + prior, size=(draws, *weight.shape))])


def quantiles(values: Array, weights: Array, shares: Array) -> Array:
    """Where a share falls exactly between two values, their mean. Whole-number weights act as repeated rows."""
    order = np.argsort(values)
    order = order[weights[order] > 0]
    below = np.cumsum(weights[order]) / weights.sum()
    lower, upper = (values[order[np.searchsorted(below, shares + slack)]] for slack in (-_ROUNDING, _ROUNDING))
    return (lower + upper) / 2
