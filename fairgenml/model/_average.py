"""Several fitted learners that score as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from fairgenml._types import Array
from fairgenml.learners._fitted import FittedLearner
from fairgenml.model._rule import log_odds


def mean_score(scores: Sequence[Array]) -> Array:
    """The mean is taken in log-odds, where the prior shift of a mask is a constant that calibration removes."""
    return expit(sum(map(log_odds, scores)) / len(scores)) if len(scores) > 1 else scores[0]


class Member(NamedTuple):
    """A learner, and the positions of its columns among those of the model."""

    learner: FittedLearner
    columns: list[int]

    def scores(self, matrix: Array) -> Array:
        return self.learner.scores(matrix if len(self.columns) == matrix.shape[1] else matrix[:, self.columns])


@dataclass(frozen=True)
class Average:
    """The mean of its members' scores."""

    kind: ClassVar[str] = "average"
    members: list[Member]

    def scores(self, matrix: Array) -> Array:
        matrix = np.ascontiguousarray(matrix)  # or each booster would make its own copy
        return mean_score([member.scores(matrix) for member in self.members])
