"""The user's current model, which a search is held against: their classifier, or its output in columns of X."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._frames import as_frame, as_numbers, as_series, find_columns
from fairgenml.data._labels import Labels
from fairgenml.learners._families import innermost
from fairgenml.model._stored_baseline import StoredClassifier

_FAR, _ROWS_TO_TELL = 3, 30  # no drift moves the mean of so many rows by so many standard deviations


@dataclass(frozen=True)
class ScoreColumn:
    """A column of a model's scores, on any scale, with a column of its decisions or else a cut-off."""

    scores: str
    decisions: str | None
    cut: float | None  # a row is positive beyond it
    sign: int  # -1 where the scores fall with the positive class, as a credit score does with default
    centre: float | None  # with `spread`, it brings the scores between 0 and 1; None where they are probabilities
    spread: float

    @property
    def columns(self) -> list[str]:
        return [self.scores, *filter(None, [self.decisions])]

    def output(self, X: Any, labels: Labels) -> tuple[Array, Array]:
        frame = as_frame(X, needed=self.columns)
        find_columns(self.columns, frame, "baseline")
        values = as_numbers(frame[self.scores], f"The baseline's column {self.scores!r}")
        if self._on_another_scale(values):
            raise InputError(
                f"The baseline's scores in {self.scores!r} run from {values.min():g} to {values.max():g}, which is "
                "another scale than in fit. Give them as they were there."
            )
        if self.centre is None:
            scores = values if self.sign > 0 else 1 - values
        else:  # not a sigmoid, which would round the far ends into ties
            scores = 0.5 + np.arctan(self.sign * (values - self.centre) / self.spread) / np.pi
        if self.decisions is not None:
            return scores, labels.encode(frame[self.decisions], f"The baseline's column {self.decisions!r}")
        return scores, self.sign * (values - (self.cut or 0.0)) > 0

    def _on_another_scale(self, values: Array) -> bool:
        if self.centre is None:
            return not 0 <= np.median(values) <= 1
        return len(values) >= _ROWS_TO_TELL and abs(values.mean() - self.centre) > _FAR * self.spread


@dataclass(frozen=True)
class CurrentModel:
    """It is given X as it came, and its own `predict` makes its decisions."""

    source: Any  # a fitted classifier, a StoredClassifier or a ScoreColumn; None if it could not be stored
    labels: Labels

    @property
    def estimator(self) -> Any:
        if self.source is None:
            raise InputError(
                "The baseline could not be stored with this model. Use the model from before it was saved."
            )
        return self.source.estimator if isinstance(self.source, StoredClassifier) else self.source

    @property
    def classes_(self) -> Array:
        return self.labels.classes

    @property
    def name(self) -> str:
        if isinstance(self.source, ScoreColumn):
            return f"the scores in {self.source.scores!r}"
        return type(innermost(self.estimator)).__name__

    @property
    def gives_probabilities(self) -> bool:
        """If not, `output` only brings its scores between 0 and 1."""
        source = self.source
        return source.centre is None if isinstance(source, ScoreColumn) else hasattr(self.estimator, "predict_proba")

    def output(self, X: Any) -> tuple[Array, Array]:
        """Scores from 0 to 1 that rise with the positive class, and whether each row is called positive."""
        if isinstance(self.source, ScoreColumn):
            return self.source.output(X, self.labels)
        estimator, encode = self.estimator, self.labels.encode
        selected = encode(as_series(estimator.predict(X), "The baseline's predict"), "The baseline's predict")
        second = encode(pd.Series(getattr(estimator, "classes_", self.classes_)), "The baseline's classes_")[-1]
        if hasattr(estimator, "predict_proba"):
            return np.asarray(estimator.predict_proba(X), float)[:, int(second)], selected
        return expit(np.asarray(estimator.decision_function(X), float) * (1 if second else -1)), selected

    def predict(self, X: Any) -> Array:
        return self.labels.decode(self.output(X)[1])

    def predict_proba(self, X: Any) -> Array:
        return self.labels.by_class(self.output(X)[0])

    def __repr__(self) -> str:
        return f"CurrentModel({'stored' if isinstance(self.source, StoredClassifier) else self.source})"
