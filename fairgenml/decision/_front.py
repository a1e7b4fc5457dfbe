"""The Pareto front of error against unfairness."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._solution import OperatingPoint


def undominated(error: Array, unfairness: Array) -> Array:
    """The positions of the points that no other beats, by rising error. Of equal points the first is kept."""
    order = np.lexsort((unfairness, error))
    best_so_far = np.minimum.accumulate(np.append(np.inf, unfairness[order]))[:-1]
    return order[unfairness[order] < best_so_far]


def evenly_spaced(error: Array, unfairness: Array, count: int) -> Array:
    """The positions of at most `count` points, both ends among them, along a sorted front."""
    if len(error) <= count:
        return np.arange(len(error))
    along = (error - error[0]) / np.ptp(error) + (unfairness[0] - unfairness) / np.ptp(unfairness)
    return np.unique(np.searchsorted(along, np.linspace(0, along[-1], count)))


def error_and_unfairness(points: Sequence[OperatingPoint]) -> tuple[Array, Array]:
    error, unfairness = (np.array([point.metrics[axis] for point in points]) for axis in ("error", "unfairness"))
    return error, unfairness
