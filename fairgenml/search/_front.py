"""The Pareto front of error against unfairness, over genomes and their thresholds."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fairgenml._types import Array

Point = dict[str, float]  # a threshold on the learner's own score, and the metrics there
_MOST_POINTS = 400


def undominated(error: Array, unfairness: Array) -> Array:
    """The positions of the points that no other beats, by rising error. Of equal points the first is kept."""
    order = np.lexsort((unfairness, error))
    best_so_far = np.minimum.accumulate(np.append(np.inf, unfairness[order]))[:-1]
    return order[unfairness[order] < best_so_far]


def evenly(error: Array, unfairness: Array, count: int) -> Array:
    """The positions of at most `count` points, both ends among them, evenly spaced along a sorted front."""
    if len(error) <= count:
        return np.arange(len(error))
    along = (error - error[0]) / np.ptp(error) + (unfairness[0] - unfairness) / np.ptp(unfairness)
    return np.unique(np.searchsorted(along, np.linspace(0, along[-1], count)))


class Front:
    def __init__(self) -> None:
        self.points: list[tuple[int, Point]] = []  # each with its trial's number

    def add(self, trial: int, points: Sequence[Point]) -> None:
        if points:
            pool = self.points + [(trial, point) for point in points]
            self.points = [pool[position] for position in undominated(*_axes([point for _, point in pool]))]

    def improving(self, points: Sequence[Point]) -> list[Point]:
        """Those of the points that would enter the front."""
        pool = [point for _, point in self.points] + list(points)
        return [pool[position] for position in undominated(*_axes(pool)) if position >= len(self.points)]

    def spread(self, count: int = _MOST_POINTS) -> list[tuple[int, Point]]:
        return [self.points[position] for position in evenly(*_axes([point for _, point in self.points]), count)]


def _axes(points: Sequence[Point]) -> tuple[Array, Array]:
    return np.array([point["error"] for point in points]), np.array([point["unfairness"] for point in points])
