"""The user's current model, which a search is held against: their classifier, or its output in columns of X."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from fairgenml._errors import InputError
from fairgenml._plain import plain
from fairgenml._types import Array, Json
from fairgenml.data._frames import as_frame, as_numbers, as_series, find_columns
from fairgenml.data._labels import Labels
from fairgenml.learners._lightgbm import FittedLightGBM
from fairgenml.learners._log_odds import log_odds
from fairgenml.learners._own import innermost
from fairgenml.learners._sklearn import class_name, dump_estimator, load_estimator
from fairgenml.learners._xgboost import import_xgboost
from fairgenml.model._influence import rows_to_shuffle, shuffle_importances

_FAR, _ROWS_TO_TELL = 3, 30  # no drift moves the mean of so many rows by so many standard deviations
_OUTERMOST = "current.sklearn"  # the file that holds all but the boosters
_BOOSTER_IN = "booster in"  # the key of the dict that stands in a booster's place there
_XGBOOST_READS = ("missing", "enable_categorical", "feature_types")  # to predict, beside what its format holds


@dataclass(frozen=True)
class CurrentModel:
    """A user's baseline. It is given X as it came, and its own `predict` makes its decisions."""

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
        classes = pd.Series(getattr(estimator, "classes_", self.classes_))
        second_is_positive = encode(classes, "The baseline's classes_")[-1]
        if hasattr(estimator, "predict_proba"):
            return np.asarray(estimator.predict_proba(X), float)[:, int(second_is_positive)], selected
        margins = np.asarray(estimator.decision_function(X), float)
        return expit(margins if second_is_positive else -margins), selected

    def predict(self, X: Any) -> Array:
        return self.labels.decode(self.output(X)[1])

    def predict_proba(self, X: Any) -> Array:
        return self.labels.by_class(self.output(X)[0])

    def __repr__(self) -> str:
        return f"CurrentModel({'stored' if isinstance(self.source, StoredClassifier) else self.source})"


def importances_of_current(current: CurrentModel, X: pd.DataFrame | Array) -> Array:
    """A user's classifier takes X as it came, so its importances are measured on a sample of those rows."""
    rows = np.random.default_rng(0).permutation(len(X))[: rows_to_shuffle(X.shape[1])]
    return shuffle_importances(lambda table: log_odds(current.output(table)[0]), X.take(rows, axis=0))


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
        return [self.scores, self.decisions] if self.decisions else [self.scores]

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
class StoredClassifier:
    """A classifier in a model file: its boosters in their libraries' own formats, and the rest by skops.

    It is opened when first used, so that predicting with the model never needs its library.
    """

    files: Mapping[str, bytes]  # of the archive, by name
    trusted: Collection[str]

    @classmethod
    def of(cls, estimator: Any) -> StoredClassifier:
        files: dict[str, bytes] = {}

        def taken_out(value: Any) -> Json | None:
            if (library := _library(value)) is None:
                return None
            if not value.__sklearn_is_fitted__():  # the pattern from which a wrapper cloned its own
                return {_BOOSTER_IN: None}
            name = f"current.{len(files)}.{library}"
            if library == "lightgbm":
                files[name], gives_margins = FittedLightGBM(value.booster_).dump(), hasattr(value, "decision_function")
                return {_BOOSTER_IN: name, "classes": value.classes_, "gives_margins": gives_margins}
            files[name] = bytes(value.get_booster().save_raw("ubj"))
            return {_BOOSTER_IN: name, "settings": {each: plain(getattr(value, each)) for each in _XGBOOST_READS}}

        rest = dump_estimator(_swapped(estimator, taken_out))
        return cls(files | {_OUTERMOST: rest}, ())

    @cached_property
    def estimator(self) -> Any:
        return _swapped(load_estimator(self.files[_OUTERMOST], self.trusted, by_default=True), self._put_back)

    def _put_back(self, value: Any) -> Any:
        if not (isinstance(value, dict) and _BOOSTER_IN in value):
            return None
        if (name := value[_BOOSTER_IN]) is None:
            return BoosterClassifier()
        if name.endswith("lightgbm"):
            return BoosterClassifier(FittedLightGBM.parse(self.files[name]), value["classes"], value["gives_margins"])
        classifier = import_xgboost("Your baseline").XGBClassifier(**value["settings"])
        classifier.load_model(bytearray(self.files[name]))
        return classifier

    def __getstate__(self) -> Json:
        """The same whether or not it has been opened."""
        return {"files": self.files, "trusted": self.trusted}


class BoosterClassifier(ClassifierMixin, BaseEstimator):
    """Predicts as the LGBMClassifier that its booster came from, which LightGBM cannot make again from a file."""

    def __init__(self, booster: Any = None, classes: Any = None, gives_margins: bool = False) -> None:
        self.booster = booster
        self.classes = classes
        self.gives_margins = gives_margins  # only later versions of LightGBM do, and a calibrator then reads those

    @property
    def classes_(self) -> Array:
        return np.asarray(self.classes)

    def fit(self, X: Any, y: Any) -> BoosterClassifier:
        """Do nothing. scikit-learn's wrappers only check that there is such a method."""
        return self

    def predict_proba(self, X: Any) -> Array:
        second = self.booster.predict(X)
        return np.column_stack([1 - second, second])

    @available_if(lambda self: self.gives_margins)
    def decision_function(self, X: Any) -> Array:
        return np.asarray(self.booster.predict(X, raw_score=True))

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def __sklearn_is_fitted__(self) -> bool:
        return self.booster is not None


def _library(value: Any) -> str | None:
    """That of a boosted classifier with the usual objective. Another may be a function, which no format holds."""
    library = {"lightgbm.LGBMClassifier": "lightgbm", "xgboost.XGBClassifier": "xgboost"}.get(class_name(value))
    return library if library and value.objective in (None, "binary", "binary:logistic") else None


def _swapped(value: Any, swap: Callable[[Any], Any]) -> Any:
    """A copy with what `swap` gives for any part, however deep in scikit-learn's pipelines and wrappers it lies."""
    if (new := swap(value)) is not None:
        return new
    if type(value) in (list, tuple):
        return type(value)(_swapped(each, swap) for each in value)
    is_estimator = hasattr(type(value), "fit") or hasattr(type(value), "predict_proba")
    if is_estimator and class_name(value).startswith("sklearn."):
        value = copy.copy(value)
        vars(value).update({name: _swapped(each, swap) for name, each in vars(value).items()})
    return value
