"""From a user's table to probabilities, decisions and each column's part in them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from fairgenml._errors import Remarks
from fairgenml._types import Array, Json
from fairgenml.data._labels import Labels
from fairgenml.data._new_rows import Inputs
from fairgenml.data._percentiles import PERCENTILES, invent_rows
from fairgenml.data._schema import Column
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.learners.fitted._contributions import Contributions
from fairgenml.model._average import Average, Member
from fairgenml.model._forks import guard_forks
from fairgenml.model._rule import DecisionRule

_CELLS_A_BATCH = 4_000_000  # bounds the memory of one-hot encoding
_CELLS_TO_EXPLAIN = 50_000  # a batch of contributions, which is kept short so that Ctrl-C is heard
_ROUNDING = 0.01  # in log-odds; what single precision can do to a score near 0 or 1


class Predictor(ClassifierMixin, BaseEstimator):
    """A finished pipeline: encoding, preprocessing, learner and decision rule. It is not fitted again."""

    def __init__(
        self,
        names: list[str],
        named: bool,
        columns: list[Column],
        learner: FittedLearner | Average,
        rule: DecisionRule,
        labels: Labels,
    ) -> None:
        self.names = names
        self.named = named
        self.columns = columns
        self.learner = learner
        self.rule = rule
        self.labels = labels
        guard_forks()

    @property
    def classes_(self) -> Array:
        return self.labels.classes

    @property
    def threshold(self) -> float:
        return self.rule.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self.rule = self.rule._replace(threshold=value)

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.names, self.named, self.columns)

    @property
    def members(self) -> list[Member]:
        if isinstance(self.learner, Average):
            return self.learner.members
        return [Member(self.learner, list(range(len(self.columns))))]

    def fit(self, X: Any = None, y: Any = None) -> Predictor:
        """Do nothing, as scikit-learn's FrozenEstimator does: the rule belongs to the fit that it has."""
        return self

    def predict_proba(self, X: Any) -> Array:
        return self.labels.by_class(self.probability(X))

    def predict(self, X: Any) -> Array:
        return self.labels.decode(self.rule.selects(self.probability(X)))

    def probability(self, X: Any, remarks: Remarks | None = None) -> Array:
        """The probability of the positive class."""
        matrix, _ = self.inputs.encode(X, Remarks() if remarks is None else remarks)
        return self.probability_of(matrix)

    def probability_of(self, matrix: Array) -> Array:
        """That of encoded rows."""
        return expit(self.margin(matrix))

    def margin(self, matrix: Array) -> Array:
        """The logit of that probability."""
        shifted = (self.rule.shifted(self.learner.scores(rows), rows) for rows in _batches(matrix, _CELLS_A_BATCH))
        return self.rule.calibration.margin(np.concatenate([np.empty(0), *shifted]))

    def contributions(self, matrix: Array, remarks: Remarks) -> Contributions:
        """To the `margin`."""
        self._say_how_explained(remarks)
        batches = _batches(matrix, _CELLS_TO_EXPLAIN) if len(matrix) else [self._reference[:1]]
        found = [self.rule.contributions(self.learner.contributions(rows, self._reference), rows) for rows in batches]
        base, parts = found[0].base, np.concatenate([each.parts for each in found])[: len(matrix)]
        left, sizes = self.margin(matrix) - base - parts.sum(axis=1), np.abs(parts)
        if (np.abs(left) > _ROUNDING).any():
            remarks.warn(
                "The learner's contributions do not add up to its score. They were scaled to, and may mislead."
            )
        return Contributions(base, parts + sizes * (left / np.maximum(sizes.sum(axis=1), 1e-300))[:, None])

    def frame(self, X: Any) -> pd.DataFrame:
        return self.inputs.frame(X, Remarks())

    @property
    def distributions(self) -> list[tuple[float, ...]] | None:
        """Each column's percentiles as the learners see them, unless the model is of format 1 to 4."""
        known = [
            tuple(each - column.offset for each in column.percentiles)
            for column in self.columns
            if column.percentiles is not None
        ]
        return known if len(known) == len(self.columns) else None

    @cached_property
    def _reference(self) -> Array:
        """Rows like those of training; or else one with the commonest categories, and numbers left to be filled in."""
        if self.distributions is not None:
            return invent_rows(self.distributions, PERCENTILES)
        return np.array([[0 if column.categories else np.nan for column in self.columns]], np.float32)

    def _say_how_explained(self, remarks: Remarks) -> None:
        methods = [member.learner.explained for member in self.members]
        if not all(method.exact for method in methods):
            remarks.notice(
                "The contributions are approximate: the model holds a learner that is neither trees nor linear, whose "
                "Shapley values are estimated by sampling. Two that are close may be in either order."
            )
        if self.distributions is None and any(method.by_reference for method in methods):
            remarks.notice(
                "This model is from a release that did not store its columns' distributions. So contributions are "
                "measured against a row of central values and commonest categories. Fit again for the average row."
            )

    def __setstate__(self, state: Json) -> None:
        super().__setstate__(state)
        guard_forks()

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Predictor:
        return self

    def __repr__(self) -> str:
        return f"Predictor({self.learner.kind}, {len(self.columns)} columns, threshold={self.threshold:.3f})"


def _batches(matrix: Array, cells: int) -> Iterator[Array]:
    step = max(cells // matrix.shape[1], 1)
    return (matrix[start : start + step] for start in range(0, len(matrix), step))
