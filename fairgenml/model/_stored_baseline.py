"""A user's current classifier in a model file: its boosters in their libraries' own formats, and the rest by skops."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from fairgenml._errors import require_extra, require_openmp
from fairgenml._plain import plain
from fairgenml._types import Array, Json
from fairgenml.learners._skops import dump_estimator, load_estimator
from fairgenml.learners.fitted._boosters import FittedLightGBM
from fairgenml.learners.fitted._sklearn import class_name

_OUTERMOST = "current.sklearn"
_MEMBER = "booster in"  # the key of the dict that stands in a booster's place
_XGBOOST_READS = ("missing", "enable_categorical", "feature_types")  # to predict, beside what its format holds


@dataclass(frozen=True)
class StoredClassifier:
    """It is opened when first used, so that predicting never needs its library."""

    members: Mapping[str, bytes]  # of the model file
    trusted: Collection[str]

    @classmethod
    def of(cls, estimator: Any) -> StoredClassifier:
        members: dict[str, bytes] = {}

        def taken_out(value: Any) -> Json | None:
            if (library := _library(value)) is None:
                return None
            if not value.__sklearn_is_fitted__():  # the pattern from which a wrapper cloned its own
                return {_MEMBER: None}
            name = f"current.{len(members)}.{library}"
            if library == "lightgbm":
                members[name] = FittedLightGBM(value.booster_).dump()
                return {_MEMBER: name, "classes": value.classes_, "gives_margins": hasattr(value, "decision_function")}
            members[name] = bytes(value.get_booster().save_raw("ubj"))
            return {_MEMBER: name, "settings": {each: plain(getattr(value, each)) for each in _XGBOOST_READS}}

        rest = dump_estimator(_swapped(estimator, taken_out))
        return cls(members | {_OUTERMOST: rest}, ())

    @cached_property
    def estimator(self) -> Any:
        return _swapped(load_estimator(self.members[_OUTERMOST], self.trusted, by_default=True), self._put_back)

    def _put_back(self, value: Any) -> Any:
        if not (isinstance(value, dict) and _MEMBER in value):
            return None
        if (name := value[_MEMBER]) is None:
            return BoosterClassifier()
        if name.endswith("lightgbm"):
            booster = FittedLightGBM.load(self.members[name], None, ()).estimator
            return BoosterClassifier(booster, value["classes"], value["gives_margins"])
        require_extra("xgboost", "Your baseline")
        require_openmp("xgboost")
        import xgboost

        classifier = xgboost.XGBClassifier(**value["settings"])
        classifier.load_model(bytearray(self.members[name]))
        return classifier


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
    """Of a classifier with the usual objective. Another may be a function, which no library's format holds."""
    library = {"lightgbm.LGBMClassifier": "lightgbm", "xgboost.XGBClassifier": "xgboost"}.get(class_name(value))
    return library if library and value.objective in (None, "binary", "binary:logistic") else None


def _swapped(value: Any, swap: Callable[[Any], Any]) -> Any:
    """A copy with what `swap` gives for any part, however deep in scikit-learn's pipelines and wrappers it lies."""
    if (new := swap(value)) is not None:
        return new
    if type(value) in (list, tuple):
        return type(value)(_swapped(each, swap) for each in value)
    if class_name(value).startswith("sklearn.") and any(
        hasattr(type(value), each) for each in ("fit", "predict_proba")
    ):
        value = copy.copy(value)
        vars(value).update({name: _swapped(each, swap) for name, each in vars(value).items()})
    return value
