"""A user's own estimator as a method: how it is built, what it is given, and what is asked of it."""

from __future__ import annotations

import copy
import inspect
import pkgutil
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from fairgenml._errors import InputError, listing
from fairgenml._types import Array, Json
from fairgenml.automl import FairAutoML
from fairgenml.contrastive import FairContrastClassifier
from fairgenml.data._preparation import Preparation
from fairgenml.learners._layout import Layout
from fairgenml.learners._own import seeded
from fairgenml.study._definition import described, settings_of
from fairgenml.study._outcome import Outcome, Split

_OUR_KEYS = ("method", "params", "use_sensitive", "preprocess", "attributes_as")  # any other is the estimator's
_ATTRIBUTES = ("sensitive_features", "s", "sensitive", "sensitive_attributes")  # names that methods give them
_SEARCHES = (GridSearchCV, RandomizedSearchCV)
_REFUSED_IN_NAMES = re.compile(r'[][{}",:]')  # by XGBoost or LightGBM


@dataclass(frozen=True)
class OwnMethod:
    """An estimator that is not yet fitted, with the way to call it."""

    estimator: Any
    use_sensitive: bool | list[str]
    preprocess: bool
    attributes_as: list[str]  # the arguments of its fit that get the attributes

    @classmethod
    def of(cls, setup: Json) -> OwnMethod:
        given = setup.get("params", {})
        if not isinstance(given, Mapping):
            raise InputError(f"params must be a table of the estimator's parameters, not {given!r}.")
        if twice := [key for key in given if key in setup and key not in _OUR_KEYS]:
            raise InputError(f"{listing(twice)} is set both in params and beside it. Keep one.")
        estimator = _build(setup["method"], {key: setup[key] for key in setup if key not in _OUR_KEYS} | dict(given))
        if lacking := [name for name in ("fit", "predict") if not hasattr(estimator, name)]:
            raise InputError(f"{type(estimator).__name__} has no {listing(lacking)}. Name a classifier.")
        settings = settings_of(estimator, deep=True)
        withholds = isinstance(estimator, FairAutoML | FairContrastClassifier)  # these also take any table
        if withholds and "use_sensitive" in setup:
            estimator = _build(estimator, {"use_sensitive": setup["use_sensitive"]})
        names_columns = any(isinstance(part, ColumnTransformer) for part in settings.values())
        use_sensitive = withholds or check_use_sensitive(setup.get("use_sensitive", False))
        preprocess = setup.get("preprocess", not (withholds or names_columns))
        if not isinstance(preprocess, bool):
            raise InputError(f"preprocess must be true or false, not {preprocess!r}.")
        named = setup.get("attributes_as")
        if not isinstance(named, str | None):
            raise InputError(f'attributes_as must name an argument of fit, or be "none", not {named!r}.')
        arguments = _attribute_arguments(estimator) if named is None else [] if named == "none" else [named]
        return cls(estimator, use_sensitive, preprocess, arguments)

    def definition(self) -> Json:
        """All that its results depend on."""
        return described(self.estimator) | {name: getattr(self, name) for name in _OUR_KEYS[2:]}

    def fresh(self, seed: int, favourable: int) -> Any:
        """A copy, with the run's seed and favourable label wherever it has none."""
        settings = settings_of(self.estimator)
        unset = {
            name: value
            for name, value in (("random_state", seed), ("favourable_label", favourable))
            if name in settings and settings[name] is None
        }
        return _build(seeded(self.estimator, seed) if hasattr(self.estimator, "get_params") else self.estimator, unset)

    def apply(self, estimator: Any, split: Split, seed: int) -> Outcome:
        X, X_test = self._tables(split)
        y, s, s_test = (part.reset_index(drop=True) for part in (split.train.y, split.train.s, split.test.s))
        more: Json = dict.fromkeys(self.attributes_as, s)
        takes_groups = isinstance(estimator, _SEARCHES) or "groups" in inspect.signature(estimator.fit).parameters
        estimator.fit(
            X, y, **more | ({"groups": split.clusters} if takes_groups and split.clusters is not None else {})
        )
        offered: Json = {name.rpartition("__")[2]: s_test for name in self.attributes_as} | {"random_state": seed}

        def call(method: str) -> Array:
            """A pipeline hands its arguments to its last step, and a search's own methods take none."""
            best = getattr(estimator, "best_estimator_", estimator) if isinstance(estimator, _SEARCHES) else estimator
            last = best[-1] if isinstance(best, Pipeline) else best
            names = inspect.signature(getattr(last, method)).parameters
            return np.asarray(
                getattr(best, method)(X_test, **{name: offered[name] for name in names if name in offered})
            )

        predictions, scores = call("predict").ravel(), None
        if len(predictions) != len(X_test) or not np.isin(predictions, (0, 1)).all():
            raise InputError(
                f"{type(estimator).__name__}.predict gave {len(predictions):,} values for {len(X_test):,} rows, such "
                f"as {listing(pd.unique(predictions), 3)}. It must give 0 or 1 for each row."
            )
        if scoring := next((name for name in ("predict_proba", "decision_function") if hasattr(estimator, name)), None):
            scores = call(scoring).reshape(len(X_test), -1)[:, -1]
        met = getattr(estimator, "constraints_met_", None)
        return Outcome(predictions.astype(int), scores, type(estimator).__name__, constraints_met=met and bool(met))

    def _tables(self, split: Split) -> list[pd.DataFrame]:
        tables = [split.train.X, split.test.X]
        if self.preprocess or self.use_sensitive is not True:
            data, test_matrix = split.encoded(self.use_sensitive)
            withheld = [name for name, reason in data.withheld.items() if reason in ("sensitive", "protected")]
            tables = [X.drop(columns=withheld) for X in tables]
        if self.preprocess:
            categories = np.array([len(column.categories) for column in data.columns])
            preparation = Preparation.learn(data.matrix, categories, {"scaler": "standard"})
            layout = Layout.of(data.columns, np.ones(len(categories), bool), preparation, one_hot=True)
            layout = layout._replace(
                names=[_REFUSED_IN_NAMES.sub("_", name.replace("<", "lt")) for name in layout.names]
            )
            # In double precision, since fairlearn's ThresholdOptimizer fails on scores in single.
            tables = [layout.apply(preparation.apply(matrix).astype(float)) for matrix in (data.matrix, test_matrix)]
        return [X.reset_index(drop=True) for X in tables]


def check_use_sensitive(given: Any) -> bool | list[str]:
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        return list(given)
    if not isinstance(given, bool):
        raise InputError(f'use_sensitive must be true, false or a list of columns, as in ["sex"], not {given!r}.')
    return given


def is_own(method: Any) -> bool:
    return not isinstance(method, str) or ":" in method


def _build(method: Any, params: Json) -> Any:
    """From an import path, a class or an object. A parameter that is a table with a `method` is built in turn."""
    params = {
        name: _build(value["method"], {key: value[key] for key in value if key != "method"})
        if isinstance(value, Mapping) and is_own(value.get("method", ""))
        else value
        for name, value in params.items()
    }
    if isinstance(method, str):
        try:
            method = pkgutil.resolve_name(method)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"The method {method!r} cannot be imported: {error}. Write it as package.module:Class, and install "
                "the package or put the module beside the configuration."
            ) from error
    try:
        if isinstance(method, type) or (callable(method) and not hasattr(method, "fit")):
            return method(**params)
        if hasattr(method, "set_params"):
            return clone(method).set_params(**params)
    except (TypeError, ValueError) as error:
        name = getattr(method, "__name__", type(method).__name__)
        raise InputError(f"{name} cannot be made with these parameters: {error}. Correct them.") from error
    if unknown := [name for name in params if not hasattr(method, name)]:
        raise InputError(f"{type(method).__name__} has no attribute {listing(unknown)}. Correct the name.")
    built = copy.deepcopy(method)
    for name, value in params.items():
        setattr(built, name, value)
    return built


def _attribute_arguments(estimator: Any, decides: bool = True) -> list[str]:
    """fairlearn's reductions take them among ``**kwargs``; scikit-learn's wrappers would pass those to any learner."""
    if isinstance(estimator, _SEARCHES):
        return _attribute_arguments(estimator.estimator, decides)
    if isinstance(estimator, Pipeline):
        steps = [(name, step) for name, step in estimator.steps if hasattr(step, "fit")]
        return [
            f"{name}__{inner}"
            for name, step in steps
            for inner in _attribute_arguments(step, decides and step is estimator[-1])
        ]
    parameters = inspect.signature(estimator.fit).parameters
    takes_any = decides and any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    fallback = [_ATTRIBUTES[0]] if takes_any and not estimator.fit.__module__.startswith("sklearn.") else []
    return [name for name in parameters if name in _ATTRIBUTES][:1] or fallback
