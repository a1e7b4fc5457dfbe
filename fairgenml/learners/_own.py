"""A user's own scikit-learn classifier, with the space that they give it."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fairgenml._errors import InputError, nearest
from fairgenml._types import Array, Json
from fairgenml.data._preparation import Preparation
from fairgenml.learners._base import Choice, FittedLearner, Layout, Learner, Range, Shape, Space, TrainingSet
from fairgenml.learners._forests import FittedForest
from fairgenml.learners._lightgbm import FittedLightGBM
from fairgenml.learners._log_odds import Contributions
from fairgenml.learners._logistic import FittedLinear
from fairgenml.learners._neighbours import FittedNeighbours
from fairgenml.learners._sklearn import FittedSklearn, class_name
from fairgenml.learners._xgboost import FittedXGBoost

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

_DIRECTIONS = ("monotonic_cst", "monotone_constraints")  # scikit-learn's name, and that of LightGBM and XGBoost
# Settings that name columns or count them. They need one input for each column of X, with its own values.
_BY_COLUMN = (
    *_DIRECTIONS, "interaction_cst", "interaction_constraints", "categorical_features", "categorical_feature",
    "cat_features", "feature_types", "feature_weights",
)  # fmt: skip
_REFUSED_IN_NAMES = {"lightgbm": re.compile(r'[",:\[\]{}]'), "xgboost": re.compile(r"[\[\]<]")}  # by each library
_UNUSUAL_LIGHTGBM = re.compile(r"^(average_output|is_linear=1|\[zero_as_missing: 1\])$", re.MULTILINE)
_WRAPPERS = ("FrozenEstimator", "FixedThresholdClassifier", "TunedThresholdClassifierCV", "CalibratedClassifierCV")


class OwnLearner(Learner):
    """A user's own classifier, whose cost is unknown."""

    def __init__(self, estimator: Any, space: Any) -> None:
        from sklearn.compose import ColumnTransformer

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
        self._space = {name: _parse_dimension(name, given) for name, given in space.items()}
        self._picks_columns = any(isinstance(value, ColumnTransformer) for value in known.values())
        self._by_column = self._picks_columns or any(
            name.split("__")[-1] in _BY_COLUMN and _is_set(value) for name, value in known.items()
        )
        if self._by_column:
            self.preprocessing = ("imputer",)
        if self.name == "LGBMClassifier":  # which lists it only if it is set
            known.setdefault("monotone_constraints", None)
        self._directions = next((name for name in _DIRECTIONS if name in known and name not in space), None)
        self.obeys_monotone = self._directions is not None and not isinstance(known[self._directions], str)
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
        """It is given all columns, with zeros in those that the genome drops."""
        choices = {"encoder": "ordinal" if self._by_column else "onehot"} | training.preprocessing
        preparation, dense, y = replace(training, preprocessing=choices).prepare()
        estimator, data = seeded(clone(self.estimator).set_params(**params), training.seed), training.table.data
        layout = Layout.of(data.columns, training.table.kept, preparation, one_hot=choices["encoder"] == "onehot")
        layout = layout._replace(named=data.named and (self._picks_columns or _takes_names(estimator, layout.names)))
        if self._directions and (directions := training.directions(preparation)):
            theirs = estimator.get_params().get(self._directions)
            estimator.set_params(**{self._directions: _merged(directions, theirs, layout)})
        estimator.fit(layout.apply(dense), y, **weighted(estimator, training.weights))
        return as_fitted(estimator, preparation, layout)


def _parse_dimension(name: str, given: Any) -> Range | Choice:
    if isinstance(given, list | range) and given:
        return Choice(tuple(given))
    if isinstance(given, tuple) and len(given) >= 2 and given[2:] in ((), ("log",)):
        ends, log = given[:2], len(given) == 3
        if all(isinstance(end, numbers.Real) for end in ends) and ends[0] <= ends[1] and (ends[0] > 0 or not log):
            kind = int if all(isinstance(end, numbers.Integral) for end in ends) else float
            return Range(kind(ends[0]), kind(ends[1]), log)
    raise InputError(
        f"The space of {name!r} is {given!r}. Give a list of choices, a range (low, high), "
        'or a range (low, high, "log") above 0.'
    )


def _is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, str) and value in ("from_dtype", "auto"))


def _takes_names(estimator: Any, names: list[str]) -> bool:
    """LightGBM and XGBoost refuse a DataFrame with such a column as "savings=<100", but take the same as an array."""
    libraries = {
        kind.__module__.partition(".")[0]
        for part in (estimator, *estimator.get_params().values())
        for kind in type(part).__mro__
    }
    return not any(signs.search(" ".join(names)) for each, signs in _REFUSED_IN_NAMES.items() if each in libraries)


def _merged(directions: list[int], theirs: Any, layout: Layout) -> tuple[int, ...]:
    """`monotone` comes before the directions that the learner has of its own."""
    if isinstance(theirs, Mapping):
        theirs = [theirs.get(name, 0) for name in layout.names]
    ours = np.zeros(len(layout.names), int)
    ours[layout.places] = directions
    return tuple(np.where(ours, ours, 0 if theirs is None else theirs).tolist())


def as_fitted(estimator: Any, preparation: Preparation | None = None, layout: Layout | None = None) -> FittedSklearn:
    """A fitted scikit-learn classifier, in the class that knows most about it."""
    match class_name(estimator):
        case "sklearn.RandomForestClassifier" | "sklearn.ExtraTreesClassifier":
            return FittedForest(estimator, preparation, layout)
        case "sklearn.KNeighborsClassifier":
            if estimator.weights in ("uniform", "distance") and estimator.effective_metric_ == "euclidean":
                return FittedNeighbours(estimator, preparation, layout)
    return FittedOwn(estimator, preparation, layout)


class FittedOwn(FittedSklearn):
    """It scores and is stored as it is. One of a built-in family is explained and exported as that family is."""

    @property
    def has_exact_contributions(self) -> bool:
        return self._equivalent is not None

    def contributions(self, matrix: Array, reference: Array) -> Contributions:
        if self._equivalent:
            return self._equivalent.contributions(matrix, reference)
        return super().contributions(matrix, reference)

    def export(self, graph: Graph, matrix: Tensor) -> Tensor:
        return self._equivalent.export(graph, matrix) if self._equivalent else super().export(graph, matrix)

    @cached_property
    def _equivalent(self) -> FittedLearner | None:
        """The same function as a built-in learner, unless a setting makes it another."""
        own, preparation, layout = self.estimator, self.preparation, self.layout and self.layout._replace(named=False)
        match class_name(own):
            case "sklearn.LogisticRegression" if getattr(own, "multi_class", None) != "multinomial":
                return FittedLinear(np.append(own.intercept_, own.coef_[0]).astype(float), preparation, layout)
            case "lightgbm.LGBMClassifier":
                text = own.booster_.model_to_string()  # which has each setting under one name, whatever alias gave it
                if "\nobjective=binary sigmoid:1\n" in text and not _UNUSUAL_LIGHTGBM.search(text):
                    return FittedLightGBM(own.booster_, preparation, layout)
            case "xgboost.XGBClassifier" if own.objective == "binary:logistic" and own.booster in (None, "gbtree"):
                if own.feature_types is None and np.isnan(own.missing) and not own.early_stopping_rounds:
                    return FittedXGBoost(own.get_booster(), preparation, layout)
        return None


def seeded(estimator: Any, seed: int) -> Any:
    """A clone, with a seed wherever it has none, and with any LightGBM in it on one thread.

    LightGBM's own default is every core, whatever OpenMP is told, and workers whose threads wait for each other crawl.
    """
    from lightgbm import LGBMModel

    own = estimator.get_params()
    unseeded = [name for name in own if name.split("__")[-1] == "random_state" and own[name] is None]
    parts = {"": estimator} | {f"{name}__": value for name, value in own.items()}
    threaded = [f"{prefix}n_jobs" for prefix, part in parts.items() if isinstance(part, LGBMModel)]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed) | dict.fromkeys(threaded, 1))


def weight_parameter(estimator: Any) -> str | None:
    """The name under which its `fit` takes sample weights, if it does."""
    if _is_pipeline(estimator):
        name, last = estimator.steps[-1]
        inner = weight_parameter(last)
        return f"{name}__{inner}" if inner else None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def weighted(estimator: Any, weights: Array | None) -> Json:
    """The arguments that give its `fit` the weights."""
    return {name: weights} if weights is not None and (name := weight_parameter(estimator)) else {}


def innermost(estimator: Any) -> Any:
    """The classifier inside any pipelines and wrappers."""
    if type(estimator).__name__ in _WRAPPERS:
        return innermost(estimator.estimator)
    return innermost(estimator.steps[-1][1]) if _is_pipeline(estimator) else estimator


def _is_pipeline(estimator: Any) -> bool:
    from sklearn.pipeline import Pipeline

    return isinstance(estimator, Pipeline)
