"""Several fitted learners that score as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from fairgenml._types import Array
from fairgenml.learners._log_odds import log_odds
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.learners.fitted._contributions import Contributions

if TYPE_CHECKING:
    from fairgenml.learners.fitted._graph import Graph, Tensor


def mean_score(scores: Sequence[Array]) -> Array:
    """The mean is taken in log-odds, where the prior shift of a mask is a constant that calibration removes."""
    return expit(sum(log_odds(np.array(scores))) / len(scores)) if len(scores) > 1 else scores[0]


class Member(NamedTuple):
    """A learner, and the positions of its columns among those of the model."""

    learner: FittedLearner
    columns: list[int]

    def scores(self, matrix: Array) -> Array:
        return self.learner.scores(matrix if len(self.columns) == matrix.shape[1] else matrix[:, self.columns])


def split_points(members: Sequence[Member], width: int) -> list[Array]:
    """For each of so many columns, the values at which any tree divides it, or at which a learner fills it in."""
    features, points = [np.empty(0, int)], [np.empty(0)]
    for learner, columns in members:
        steps, sources = learner.preparation, np.array(columns)
        if steps:
            features.append(sources)
            points.append(np.array(steps.fills))
        if learner.layout is not None or (steps and any(steps.centres)):
            continue  # its trees, if any, see other numbers
        sources = sources.repeat(steps.widths) if steps else sources
        for tree in learner.trees():
            features.append(sources[tree.features])
            points.append(tree.thresholds)
    feature, point = np.concatenate(features), np.concatenate(points)
    usable = np.abs(point) < np.finfo(np.float32).max  # LightGBM parts the missing from the rest at infinity
    return [point[usable & (feature == position)] for position in range(width)]


@dataclass(frozen=True)
class Average:
    """The mean of its members' scores."""

    kind: ClassVar[str] = "average"
    members: list[Member]

    def scores(self, matrix: Array) -> Array:
        matrix = np.ascontiguousarray(matrix)  # or each booster would make its own copy
        return mean_score([member.scores(matrix) for member in self.members])

    def contributions(self, matrix: Array, reference: Array) -> Contributions:
        base, parts = 0.0, np.zeros(matrix.shape)
        for learner, columns in self.members:
            own = learner.contributions(matrix[:, columns], reference[:, columns])
            base += own.base
            parts[:, columns] += own.parts
        mean = Contributions(base, parts).scaled(1 / len(self.members))
        return mean.through(lambda margin: log_odds(expit(margin))) if len(self.members) > 1 else mean

    def export(self, graph: Graph, matrix: Tensor) -> Tensor:
        scores = [learner.export(graph, graph.columns(matrix, columns)) for learner, columns in self.members]
        return graph.expit(graph.add("Sum", *map(graph.log_odds, scores)) / len(scores)) if scores[1:] else scores[0]
