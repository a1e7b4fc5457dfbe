"""What every family implements: a `Learner`, which the search tunes and fits, and the `FittedLearner` that results."""

from __future__ import annotations

import math
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from fairgenml._errors import InputError, OutOfTime
from fairgenml._types import Array, Json
from fairgenml.data._preparation import MOST_INDICATORS, Preparation
from fairgenml.data._schema import Column
from fairgenml.data._training_data import TrainingData
from fairgenml.learners._log_odds import Contributions, log_odds, sample_shapley

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor
    from fairgenml.learners._trees import Tree


class Learner(ABC):
    """A family of classifiers: its hyperparameters, what they cost, and how to fit one."""

    name: str  # as users give it in `learners`
    preprocessing: tuple[str, ...] = ("imputer", "scaler", "encoder")  # the steps whose methods the search chooses
    styles: tuple[str, ...] = ()  # hyperparameters that change its kind of errors; the average tries each value of them
    extra: str | None = None  # the extra of fairgenml that must be installed for it
    slow_imports: tuple[str, ...] = ()  # modules that workers import first, so that no fit is charged for it
    baseline_classes: tuple[str, ...] = ()  # the search starts from the settings of a user's baseline of such a class
    trusted_types: tuple[str, ...] = ()  # for a `FittedSklearn`: all that `skops.io.get_untrusted_types` names
    uses_groups = False  # whether its training reads the rows' groups
    obeys_monotone = False  # True only if `fit` follows `training.directions`; otherwise `monotone` leaves it out
    takes_weights = False  # True only if `fit` follows `training.weights`; otherwise a notice says that it did not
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

    @abstractmethod
    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        """Learn from `training.rows` alone, on one thread, calling `training.check_deadline` between steps."""

    def grown(self, params: Json, factor: float) -> Json:
        """Hyperparameters for `factor` times as many rows as those on which `params` did well."""
        return params

    def adopted(self, settings: Json, shape: Shape) -> Json:
        """The settings of a baseline of one of the `baseline_classes`, under the names and in the units of `space`."""
        return settings

    def has_parts(self, params: Json, monotone: bool) -> bool:
        """Whether its log-odds are a sum over columns that can be weighted, and any `monotone` column then stays so.

        If so, its fitted class needs `_parts` and `_weighted`.
        """
        return False


@dataclass(frozen=True)
class FittedLearner(ABC):
    """A trained classifier, with the preprocessing that it was trained behind.

    A subclass needs a `kind`, `_predict`, `dump` and `parse`. The rest is optional: without `_shapley` its
    contributions are sampled, and without `_export` it is refused for ONNX. The private methods get prepared rows.
    """

    kind: ClassVar[str]  # its name in a model file, by which `load_learner` finds each direct subclass
    estimator: Any
    preparation: Preparation | None = None
    layout: Layout | None = None

    def scores(self, matrix: Array) -> Array:
        """A score from 0 to 1 for each row of an encoded matrix."""
        return np.asarray(self._predict(self._prepare(matrix)), float)

    @property
    def has_exact_contributions(self) -> bool:
        """True in a subclass that has `_shapley`."""
        return False

    def contributions(self, matrix: Array, reference: Array) -> Contributions:
        """Shapley values of the score's log-odds, for each encoded column. `reference` holds typical rows."""
        if not self.has_exact_contributions:
            return sample_shapley(lambda rows: log_odds(self.scores(rows)), matrix, reference)
        found = self._shapley(self._prepare(matrix), reference)
        parts = found.parts if self.layout is None else found.parts[:, self.layout.places]
        return Contributions(found.base, self._by_column(parts)).through(lambda margin: log_odds(self._link(margin)))

    def parts(self, matrix: Array) -> Array:
        """Each row's log-odds as a part for each encoded column, and last the rest. See `Learner.has_parts`."""
        parts = self._parts(self._prepare(matrix))
        return np.column_stack([self._by_column(parts[:, :-1]), parts[:, -1]]).astype(np.float32)

    def weighted(self, weights: Array) -> FittedLearner:
        """An ordinary learner of the same kind, whose log-odds are ``parts @ [*weights, 1]``."""
        prepared = weights.repeat(self.preparation.widths) if self.preparation else weights
        return replace(self, estimator=self._weighted(prepared))

    def export(self, graph: Graph, matrix: Tensor) -> Tensor:
        """Add `scores` to an ONNX graph."""
        prepared = matrix if self.preparation is None else graph.prepare(matrix, self.preparation)
        if self.layout is not None:
            prepared = graph.spread(prepared, self.layout.places, len(self.layout.names))
        return self._export(graph, prepared)

    def trees(self) -> list[Tree]:
        """Its trees over the prepared columns, if it is made of trees."""
        return []

    @abstractmethod
    def dump(self) -> bytes:
        """The estimator alone; the model file keeps the preprocessing in its manifest."""

    @staticmethod
    @abstractmethod
    def parse(content: bytes) -> Any:
        """The estimator that `dump` wrote. It must run no code from the bytes."""

    @abstractmethod
    def _predict(self, prepared: Array) -> Array:
        """Each row's score, which must not depend on the other rows."""

    def _parts(self, prepared: Array) -> Array:
        """As `parts`, for each prepared column."""
        raise NotImplementedError

    def _weighted(self, weights: Array) -> Any:
        """The estimator, with a weight for each prepared column folded in."""
        raise NotImplementedError

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        """Exact values for each prepared column, which add up to what `_link` turns into the score."""
        raise NotImplementedError

    def _link(self, margin: Array) -> Array:
        return expit(margin)

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        raise InputError(
            f"The model holds the learner {type(self.estimator).__name__}, which cannot be converted to ONNX. Fit "
            "again with the default learners, or take a trial of another learner with from_trial. The manual's page on "
            "production lists those that can."
        )

    def _prepare(self, matrix: Array) -> Any:
        prepared = matrix if self.preparation is None else self.preparation.apply(matrix)
        return prepared if self.layout is None else self.layout.apply(prepared)

    def _by_column(self, parts: Array) -> Array:
        """Add up the parts of each column's one-hot indicators."""
        steps = self.preparation
        return np.add.reduceat(parts, np.cumsum(steps.widths) - steps.widths, axis=1) if steps else parts

    def __getstate__(self) -> Json:
        """Without what predicting has cached, here or in the preparation, which `replace` makes anew."""
        preparation = self.preparation and replace(self.preparation)
        return {"estimator": self.estimator, "preparation": preparation, "layout": self.layout}


@dataclass(frozen=True)
class Range:
    """A numeric hyperparameter, in whole numbers if both ends are whole. Its gene is its value."""

    low: float
    high: float
    log: bool = False

    def draw(self) -> float:
        return self._at(random.random())

    def nudge(self, gene: float) -> float:
        span = self._warp(self.high) - self._warp(self.low) or 1.0
        return self._at((self._warp(gene) - self._warp(self.low)) / span + random.gauss(0, 0.2))

    def decode(self, gene: float) -> Any:
        return gene

    def encode(self, value: Any) -> float:
        return min(max(value, self.low), self.high)

    def _warp(self, value: float) -> float:
        return math.log(value) if self.log else value

    def _at(self, share: float) -> float:
        warped = self._warp(self.low) + share * (self._warp(self.high) - self._warp(self.low))
        value = math.exp(warped) if self.log else warped
        whole = isinstance(self.low, int) and isinstance(self.high, int)
        return self.encode(round(value) if whole else float(f"{value:.3g}"))


@dataclass(frozen=True)
class Choice:
    """A hyperparameter that takes one of a few values. Its gene is the value's position."""

    values: tuple[Any, ...]

    def draw(self) -> float:
        return random.randrange(len(self.values))

    def nudge(self, gene: float) -> float:
        return random.choice([position for position in range(len(self.values)) if position != gene] or [0])

    def decode(self, gene: float) -> Any:
        return self.values[int(gene)]

    def encode(self, value: Any) -> float:
        return self.values.index(value) if value in self.values else 0


Space = dict[str, Range | Choice]


@dataclass(frozen=True)
class Shape:
    """The size of a training set."""

    rows: int
    columns: int
    width: int  # columns after one-hot encoding
    monotone: bool = False  # whether any column must be monotone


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
        """None if all rows count alike."""
        return self.table.data.weights[self.rows] if self.table.data.weighted else None

    def directions(self, preparation: Preparation) -> list[int] | None:
        """For each prepared column: 1, -1, or 0 where it is free. No preparation turns a column of numbers round."""
        return np.repeat(self.table.monotone, preparation.widths).tolist() if self.table.monotone.any() else None


class Layout(NamedTuple):
    """The input of a user's own learner, which is as wide whatever columns a genome drops, and has their names.

    A dropped column is 0 in every row, so that nothing is learned from it.
    """

    names: list[str]  # of all columns; an indicator is called column=category
    places: list[int]  # where the prepared columns go
    named: bool = True  # False for an array in place of a DataFrame

    @classmethod
    def of(cls, columns: Sequence[Column], kept: Array, preparation: Preparation, one_hot: bool) -> Layout:
        names: list[str] = []
        places: list[int] = []
        indicators, if_dropped = iter(preparation.indicators), MOST_INDICATORS if one_hot else 0
        for column, is_kept in zip(columns, kept, strict=True):
            categories = column.categories[: next(indicators) if is_kept else if_dropped]
            own = [f"{column.name}={category}" for category in categories] or [column.name]
            if is_kept:
                places += range(len(names), len(names) + len(own))
            names += own
        return cls(names, places)

    def apply(self, dense: Array) -> Any:
        wide = np.zeros((len(dense), len(self.names)), dense.dtype, order="F")
        wide[:, self.places] = dense
        return pd.DataFrame(wide, columns=self.names, copy=False) if self.named else wide
