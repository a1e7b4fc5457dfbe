"""What the search asks of a learner, and what a fitted one gives back."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from fairgenml._types import Array, Json
from fairgenml.data._preparation import Preparation
from fairgenml.learners._dimensions import Space


class OutOfTime(Exception):
    """A learner saw that the deadline had passed."""


@dataclass(frozen=True)
class Shape:
    """The size of what is learned from."""

    rows: int
    columns: int
    width: int  # columns after one-hot encoding


@dataclass
class Table:
    """Every row, in the columns that a genome keeps. Learners may keep label-free work on it in `memo`."""

    matrix: Array
    categories: Array  # how many each column has; 0 for numbers
    y: Array
    group: Array  # -1 where unknown
    favours_positive: bool
    memo: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Lesson:
    """One fit: the rows to learn from, and when to give up."""

    table: Table
    rows: Array
    offered: Array  # the rows before the instance mask
    preprocessing: dict[str, str]
    seed: int
    deadline: float  # on this process's monotonic clock

    def check_clock(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def prepare(self) -> tuple[Preparation, Array, Array]:
        """Preprocessing learned from the lesson's rows alone, with their dense matrix and their labels."""
        matrix = self.table.matrix[self.rows]
        preparation = Preparation.learn(matrix, self.table.categories, self.preprocessing)
        return preparation, preparation.apply(matrix), self.table.y[self.rows].astype(int)


@dataclass(frozen=True)
class Scorer:
    """A fitted learner. `kind` says what `estimator` is, and so how it predicts and how it is stored."""

    kind: str
    estimator: Any
    preparation: Preparation | None = None

    def scores(self, matrix: Array) -> Array:
        """A score from 0 to 1 for each row of an encoded matrix."""
        dense = matrix if self.preparation is None else self.preparation.apply(matrix)
        match self.kind:
            case "lightgbm":
                scores = self.estimator.predict(dense)
            case "xgboost":
                scores = self.estimator.inplace_predict(dense)
            case "mlp":
                scores = self.estimator.probability(dense)
            case "linear":
                # Column by column, because the rounding of a matrix product depends on the size of the batch.
                terms = (
                    weight * column.astype(float) for weight, column in zip(self.estimator[1:], dense.T, strict=True)
                )
                scores = expit(sum(terms, self.estimator[0]))
            case _ if hasattr(self.estimator, "predict_proba"):
                scores = self.estimator.predict_proba(dense)[:, 1]
            case _:
                scores = expit(self.estimator.decision_function(dense))
        return np.asarray(scores, float)


class Learner(ABC):
    name: str
    preprocessing: tuple[str, ...] = ("imputer", "scaler", "encoder")
    extra: str | None = None  # what must be installed for it
    always_dear = False  # whether even its cheapest useful settings cost far more than the baseline

    def import_libraries(self) -> None:  # noqa: B027
        """Import what is slow to import, so that the time does not count against a worker's first fit."""

    @abstractmethod
    def space(self, shape: Shape) -> Space:
        """The hyperparameters to search."""

    @abstractmethod
    def starts(self, shape: Shape) -> list[Json]:
        """Cheap, good hyperparameters. The first are the baseline's, the last the likeliest to do well."""

    @abstractmethod
    def cost(self, params: Json, shape: Shape) -> float | None:
        """Rough seconds for a fit on one core, or None if unknown. Searches repeat because this is no clock."""

    @abstractmethod
    def fit(self, lesson: Lesson, params: Json) -> Scorer:
        """Fit on one thread, calling `lesson.check_clock` where the work can be cut short."""
