"""From a user's table to probabilities and decisions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from fairgenml._errors import Remarks
from fairgenml._types import Array
from fairgenml.data._empty import warn_of_empty
from fairgenml.data._frames import match_columns
from fairgenml.data._labels import Labels
from fairgenml.data._schema import Column, encode
from fairgenml.learners._fitted import FittedLearner
from fairgenml.model._average import Average
from fairgenml.model._rule import DecisionRule

_CELLS_A_BATCH = 4_000_000  # bounds the memory of one-hot encoding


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

    @property
    def classes_(self) -> Array:
        return self.labels.classes

    @property
    def threshold(self) -> float:
        return self.rule.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self.rule = self.rule._replace(threshold=value)

    def fit(self, X: Any = None, y: Any = None) -> Predictor:
        """Do nothing, as scikit-learn's FrozenEstimator does: the rule belongs to the fit that it has."""
        return self

    def predict_proba(self, X: Any) -> Array:
        return self.labels.by_class(self.probability(X))

    def predict(self, X: Any) -> Array:
        return self.labels.decode(self.rule.selects(self.probability(X)))

    def probability(self, X: Any, remarks: Remarks | None = None) -> Array:
        """The probability of the positive class."""
        frame, remarks = self.frame(X), Remarks() if remarks is None else remarks
        matrix = encode(frame, self.columns, remarks)
        warn_of_empty(matrix, self.columns, frame.index, remarks)
        step = max(_CELLS_A_BATCH // len(self.columns), 1)
        batches = (matrix[start : start + step] for start in range(0, len(matrix), step))
        return np.concatenate(
            [np.empty(0), *(self.rule.probability(self.learner.scores(rows), rows) for rows in batches)]
        )

    def frame(self, X: Any) -> pd.DataFrame:
        return match_columns(X, self.names, self.named, "FairAutoML")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Predictor:
        return self

    def __repr__(self) -> str:
        return f"Predictor({self.learner.kind}, {len(self.columns)} columns, threshold={self.threshold:.3f})"
