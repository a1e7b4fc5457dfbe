"""Fitted learners, one class for each kind. Each scores rows, and is stored in its own library's format.

A library is imported only when a learner of its kind is loaded, and loading runs no code from the stored bytes.
"""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from fairgenml._errors import require_extra
from fairgenml._types import Array
from fairgenml.data._preparation import Preparation
from fairgenml.learners._layout import Layout
from fairgenml.learners._network import Network
from fairgenml.learners._skops import dump_estimator, load_estimator


@dataclass(frozen=True)
class FittedLearner(ABC):
    """A trained classifier, with the preprocessing that it was trained behind."""

    kind: ClassVar[str]  # its name in a model file
    estimator: Any
    preparation: Preparation | None = None
    layout: Layout | None = None

    def scores(self, matrix: Array) -> Array:
        """A score from 0 to 1 for each row of an encoded matrix."""
        prepared = matrix if self.preparation is None else self.preparation.apply(matrix)
        return np.asarray(self._predict(prepared if self.layout is None else self.layout.apply(prepared)), float)

    @abstractmethod
    def _predict(self, prepared: Array) -> Array: ...

    @abstractmethod
    def dump(self) -> bytes:
        """The estimator alone; the model file keeps the preprocessing in its manifest."""

    @classmethod
    @abstractmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        """The reverse of `dump`. `trusted` names the user's own classes that may be built."""


class FittedLightGBM(FittedLearner):
    """A LightGBM booster, stored in LightGBM's text format."""

    kind = "lightgbm"

    def _predict(self, prepared: Array) -> Array:
        return self.estimator.predict(prepared)

    def dump(self) -> bytes:
        return self.estimator.model_to_string().encode()

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=content.decode()), preparation)


class FittedXGBoost(FittedLearner):
    """An XGBoost booster, stored as XGBoost's UBJSON."""

    kind = "xgboost"

    def _predict(self, prepared: Array) -> Array:
        return self.estimator.inplace_predict(prepared)

    def dump(self) -> bytes:
        return bytes(self.estimator.save_raw("ubj"))

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        require_extra("xgboost", "This model")
        import xgboost

        return cls(xgboost.Booster(model_file=bytearray(content)), preparation)


class FittedLinear(FittedLearner):
    """A logistic regression as one array, the intercept and then the weights, stored as JSON."""

    kind = "linear"

    def _predict(self, prepared: Array) -> Array:
        intercept, *weights = self.estimator
        # Column by column, because the rounding of a matrix product depends on the size of the batch.
        terms = (weight * column.astype(float) for weight, column in zip(weights, prepared.T, strict=True))
        return expit(sum(terms, intercept))

    def dump(self) -> bytes:
        return json.dumps(self.estimator.tolist()).encode()

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        return cls(np.array(json.loads(content), float), preparation)


class FittedNetwork(FittedLearner):
    """FairContrast's multilayer perceptron, stored as JSON."""

    kind = "mlp"

    def _predict(self, prepared: Array) -> Array:
        return self.estimator.probability(prepared)

    def dump(self) -> bytes:
        return json.dumps(self.estimator.to_json()).encode()

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        return cls(Network.from_json(json.loads(content)), preparation)


class FittedSklearn(FittedLearner):
    """Any scikit-learn classifier, stored with skops."""

    kind = "sklearn"

    def _predict(self, prepared: Array) -> Array:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(prepared)[:, 1]
        return expit(self.estimator.decision_function(prepared))

    def dump(self) -> bytes:
        return dump_estimator(self.estimator)

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        return cls(load_estimator(content, trusted), preparation)


KINDS: dict[str, type[FittedLearner]] = {
    each.kind: each for each in (FittedLightGBM, FittedXGBoost, FittedLinear, FittedNetwork, FittedSklearn)
}
