"""A user's own scikit-learn classifier, with the space that they give it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sklearn.base import clone

from fairgenml._errors import InputError, nearest
from fairgenml._types import Json
from fairgenml.learners._base import Learner, Shape, TrainingSet
from fairgenml.learners._dimensions import Choice, Space, parse_dimension
from fairgenml.learners._fitted import FittedLearner, FittedSklearn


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
        preparation, dense, y = training.prepare()
        estimator = clone(clone(self.estimator).set_params(**params))
        own = estimator.get_params()
        unseeded = [name for name in own if name.split("__")[-1] == "random_state" and own[name] is None]
        estimator.set_params(**dict.fromkeys(unseeded, training.seed)).fit(dense, y)
        return FittedSklearn(estimator, preparation)
