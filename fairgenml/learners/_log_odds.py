"""Log-odds, the scale on which scores are averaged, shifted and calibrated, and explained as a sum over columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fairgenml._types import Array

SQUEEZE = 1e-4  # keeps the log-odds of a forest's 0 and 1 finite
_MOST_REFERENCE_ROWS = 20  # each costs two scorings for every column of every row that is explained
_VALUES_A_BATCH = 2_000_000
_NEAR = 1e-7  # nearer to the base than this, a secant would be mostly rounding


def log_odds(scores: Array | float) -> Array:
    return logit(SQUEEZE + (1 - 2 * SQUEEZE) * np.minimum(np.maximum(scores, 0.0), 1.0))


def mean_score(scores: Sequence[Array]) -> Array:
    """The mean is taken in log-odds, where the prior shift of a mask is a constant that calibration removes."""
    return expit(sum(log_odds(np.array(scores))) / len(scores)) if len(scores) > 1 else scores[0]


class Contributions(NamedTuple):
    """Each row's value is the base, which all rows share, plus a part for each column."""

    base: float
    parts: Array  # rows by columns

    @classmethod
    def from_library(cls, values: Array) -> Contributions:
        """LightGBM and XGBoost put the base in a last column."""
        values = np.asarray(values, float)
        return cls(float(values[0, -1]), values[:, :-1])

    def scaled(self, slope: float, intercept: float = 0.0) -> Contributions:
        return Contributions(slope * self.base + intercept, slope * self.parts)

    def plus(self, other: Contributions) -> Contributions:
        return Contributions(self.base + other.base, self.parts + other.parts)

    def through(self, curve: Callable[[Array], Array]) -> Contributions:
        """Of a rising function of the value. A row's parts are all scaled alike, so they keep their signs and order."""
        moved, base = self.parts.sum(axis=1), float(curve(np.array([self.base]))[0])
        moved = np.where(np.abs(moved) < _NEAR, _NEAR, moved)
        return Contributions(base, self.parts * ((curve(self.base + moved) - base) / moved)[:, None])


def sample_shapley(function: Callable[[Array], Array], matrix: Array, reference: Array) -> Contributions:
    """Turn each reference row into the given one a column at a time, and credit each column with its mean step.

    Each reference row has a random order of the columns, and its reverse, which makes the result exact where no more
    than two columns interact. Every row gets the same orders, so its values do not depend on its batch.
    """
    width, rng = matrix.shape[1], np.random.default_rng(0)
    stride = max(len(reference) // _MOST_REFERENCE_ROWS, 1)
    reference = rng.permuted(np.sort(reference, axis=0)[stride // 2 :: stride], axis=0)  # still spread evenly
    forward = np.array([rng.permutation(width) for _ in reference])  # the step at which each column turns
    turns, starts = np.vstack([forward, width - 1 - forward]), np.vstack([reference, reference])
    bases, parts = np.tile(function(reference), 2), np.zeros(matrix.shape)
    walks, walks_a_batch = len(matrix) * len(turns), max(_VALUES_A_BATCH // width**2, 1)
    for first in range(0, walks, walks_a_batch):
        row, walk = np.divmod(np.arange(first, min(first + walks_a_batch, walks)), len(turns))
        turned = turns[walk, None, :] <= np.arange(width)[:, None]
        values = function(np.where(turned, matrix[row, None, :], starts[walk, None, :]).reshape(-1, width))
        steps = np.diff(values.reshape(-1, width), prepend=bases[walk, None])
        np.add.at(parts, row, np.take_along_axis(steps, turns[walk], axis=1))
    return Contributions(float(bases.mean()), parts / len(turns))
