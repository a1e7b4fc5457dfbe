"""What the search asks of a learner, and what it gives one to learn from."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fairgenml._errors import OutOfTime
from fairgenml._types import Array, Json
from fairgenml.data._preparation import Preparation
from fairgenml.data._training_data import TrainingData
from fairgenml.learners._dimensions import Space
from fairgenml.learners.fitted._base import FittedLearner


@dataclass(frozen=True)
class Shape:
    """The size of a training set."""

    rows: int
    columns: int
    width: int  # columns after one-hot encoding
    monotone: bool = False  # whether any column is


@dataclass
class EncodedTable:
    """Every row, in the columns that a genome keeps.

    It holds held-out rows too. A learner may keep work on it in `cache`, if no label can reach a fit that way.
    """

    data: TrainingData
    kept: Array  # True for those of its columns that are in `matrix`
    matrix: Array
    cache: Json = field(default_factory=dict)

    @cached_property
    def categories(self) -> Array:
        """How many each column has; 0 for numbers."""
        return np.array([len(column.categories) for column in self.data.columns])[self.kept]

    @property
    def monotone(self) -> Array:
        return self.data.monotone[self.kept]


@dataclass(frozen=True)
class TrainingSet:
    """The rows that one fit learns from, with its preprocessing, seed and deadline."""

    table: EncodedTable
    rows: Array
    offered: Array  # the rows before the instance mask
    preprocessing: dict[str, str]
    seed: int
    deadline: float  # on this process's monotonic clock

    def check_deadline(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def prepare(self) -> tuple[Preparation, Array, Array]:
        """Preprocessing learned from these rows alone, with their dense matrix and their labels."""
        matrix = self.table.matrix[self.rows]
        preparation = Preparation.learn(matrix, self.table.categories, self.preprocessing)
        return preparation, preparation.apply(matrix), self.table.data.y[self.rows].astype(int)

    @property
    def weights(self) -> Array | None:
        return self.table.data.weights[self.rows] if self.table.data.weighted else None

    def directions(self, preparation: Preparation) -> list[int] | None:
        """For each prepared column: 1, -1, or 0 where it is free. No preparation turns a column of numbers round."""
        return np.repeat(self.table.monotone, preparation.widths).tolist() if self.table.monotone.any() else None


class Learner(ABC):
    """A family of classifiers: its hyperparameters, what they cost, and how to fit one."""

    name: str
    preprocessing: tuple[str, ...] = ("imputer", "scaler", "encoder")
    styles: tuple[str, ...] = ()  # hyperparameters that change the kind of errors that it makes
    extra: str | None = None  # what must be installed for it
    slow_imports: tuple[str, ...] = ()  # modules that workers import first, so that no fit is charged for it
    uses_groups = False  # whether its training reads the rows' groups
    obeys_monotone = takes_weights = True
    always_slow = False  # whether even its cheapest useful settings cost far more than the baseline

    @abstractmethod
    def space(self, shape: Shape) -> Space:
        """The hyperparameters to search."""

    @abstractmethod
    def starts(self, shape: Shape) -> list[Json]:
        """Cheap, good hyperparameters. The last are the likeliest to do well.

        The first are the baseline's. A genome stored before a hyperparameter existed takes its value from them.
        """

    @abstractmethod
    def cost(self, params: Json, shape: Shape) -> float | None:
        """Rough seconds for a fit on one core, or None if unknown.

        A formula, not a measured time, so that a seeded search gives the same result.
        """

    def grown(self, params: Json, factor: float) -> Json:
        """Hyperparameters for so many times the rows on which `params` did well."""
        return params

    def has_parts(self, params: Json, monotone: bool) -> bool:
        """Whether its log-odds are a sum over columns that can be weighted, and any `monotone` column then stays so."""
        return False

    @abstractmethod
    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        """Fit on one thread, calling `training.check_deadline` where the work can be cut short."""
