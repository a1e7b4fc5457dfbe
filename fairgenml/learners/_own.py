"""A user's own scikit-learn classifier, with the space that they give it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from lightgbm import LGBMModel
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fairgenml._errors import InputError, nearest
from fairgenml._types import Array, Json
from fairgenml.data._preparation import Preparation
from fairgenml.learners._base import Learner, Shape, TrainingSet
from fairgenml.learners._dimensions import Choice, Space, parse_dimension
from fairgenml.learners._layout import Layout
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.learners.fitted._sklearn import FittedSklearn

_DIRECTIONS = ("monotonic_cst", "monotone_constraints")  # scikit-learn's name, and that of LightGBM and XGBoost
_BY_COLUMN = (
    *_DIRECTIONS, "interaction_cst", "interaction_constraints", "categorical_features", "categorical_feature",
    "cat_features", "feature_types", "feature_weights",
)  # fmt: skip


class OwnLearner(Learner):
    """A user's own classifier, whose cost is unknown."""

    def __init__(self, estimator: Any, space: Any) -> None:
        self.name = type(estimator).__name__
        scoring = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if isinstance(estimator, type) or not (scoring and hasattr(estimator, "get_params")):
            raise InputError(
                f"learners holds {estimator!r}. Give a learner's name, or an instance of a scikit-learn classifier "
                "that has predict_proba or decision_function, alone or as (classifier, space)."
            )
        if not isinstance(space, Mapping):
            raise InputError(f'The space of {self.name} must be a mapping such as {{"C": (0.1, 10.0)}}, not {space!r}.')
        self.estimator = clone(estimator)
        known = self.estimator.get_params()
        for name in space:
            if name not in known:
                raise InputError(f"{self.name} has no parameter {name!r}. {nearest(name, known)}")
        self._space = {name: parse_dimension(name, given) for name, given in space.items()}
        # Settings that name columns or count them need one input for each column of X, with its own values.
        self._by_column = any(
            isinstance(value, ColumnTransformer) or (name.split("__")[-1] in _BY_COLUMN and _is_set(value))
            for name, value in {"": self.estimator, **known}.items()
        )
        self.preprocessing = ("imputer",) if self._by_column else self.preprocessing
        offered = [*known, *["monotone_constraints"] * (self.name == "LGBMClassifier")]  # which lists it only if set
        self._directions = next((name for name in _DIRECTIONS if name in offered and name not in space), None)
        self.obeys_monotone = self._directions is not None and not isinstance(known.get(self._directions), str)
        self.takes_weights = weight_parameter(self.estimator) is not None

    def space(self, shape: Shape) -> Space:
        return self._space

    def starts(self, shape: Shape) -> list[Json]:
        """The classifier's own settings; a range for which it has no number starts at its low end."""
        own = self.estimator.get_params()
        return [
            {
                name: own[name]
                if isinstance(dimension, Choice) or isinstance(own[name], int | float)
                else dimension.low
                for name, dimension in self._space.items()
            }
        ]

    def cost(self, params: Json, shape: Shape) -> None:
        return None

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        """It is given all columns, by name. One that fails on those, as a learner written for arrays may, is given an
        array: of all columns if its settings count them, and otherwise of those that the genome keeps."""
        choices = {"encoder": "ordinal" if self._by_column else "onehot"} | training.preprocessing
        prepared, data = replace(training, preprocessing=choices).prepare(), training.table.data
        layout = Layout.of(data.columns, training.table.kept, prepared[0], choices["encoder"] == "onehot")
        try:
            return self._fit(training, params, *prepared, layout._replace(named=data.named))
        except Exception:
            if not self._by_column:
                return self._fit(training, params, *prepared, None)
            with suppress(Exception):
                return self._fit(training, params, *prepared, layout._replace(named=False))
            raise

    def _fit(
        self,
        training: TrainingSet,
        params: Json,
        preparation: Preparation,
        dense: Array,
        y: Array,
        layout: Layout | None,
    ) -> FittedLearner:
        estimator = seeded(clone(self.estimator).set_params(**params), training.seed)
        if self._directions and (directions := training.directions(preparation)):
            theirs = estimator.get_params().get(self._directions)
            estimator.set_params(**{self._directions: _merged(directions, theirs, layout)})
        estimator.fit(dense if layout is None else layout.apply(dense), y, **weighted(estimator, training.weights))
        fitted = FittedSklearn.of(estimator, preparation, layout)
        fitted.scores(training.table.matrix[training.rows[:2]])  # some fit on a DataFrame, and cannot score one
        return fitted


def seeded(estimator: Any, seed: int) -> Any:
    """A clone, with a seed wherever it has none, and with any LightGBM in it on one thread.

    LightGBM's own default is every core, whatever OpenMP is told, and workers whose threads wait for each other crawl.
    """
    own = estimator.get_params()
    unseeded = [name for name in own if name.split("__")[-1] == "random_state" and own[name] is None]
    parts = {"": estimator} | {f"{name}__": value for name, value in own.items()}
    threaded = [f"{prefix}n_jobs" for prefix, part in parts.items() if isinstance(part, LGBMModel)]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed) | dict.fromkeys(threaded, 1))


def weight_parameter(estimator: Any) -> str | None:
    """The name under which its `fit` takes sample weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := weight_parameter(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def weighted(estimator: Any, weights: Array | None) -> Json:
    """The arguments that give its `fit` the weights."""
    return {name: weights} if weights is not None and (name := weight_parameter(estimator)) else {}


def _is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, str) and value in ("from_dtype", "auto"))


def _merged(directions: list[int], theirs: Any, layout: Layout | None) -> tuple[int, ...]:
    """`monotone` comes before the directions that the learner has of its own."""
    if layout is None:
        return tuple(directions)
    if isinstance(theirs, Mapping):
        theirs = [theirs.get(name, 0) for name in layout.names]
    ours = np.zeros(len(layout.names), int)
    ours[layout.places] = directions
    return tuple(np.where(ours, ours, 0 if theirs is None else theirs).tolist())
