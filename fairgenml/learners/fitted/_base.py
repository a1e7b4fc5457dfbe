"""What every fitted learner does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._preparation import Preparation
from fairgenml.learners._layout import Layout
from fairgenml.learners._log_odds import log_odds
from fairgenml.learners.fitted._contributions import Contributions, sample_shapley

if TYPE_CHECKING:
    from fairgenml.learners.fitted._graph import Graph, Tensor
    from fairgenml.learners.fitted._trees import Tree


class Explained(NamedTuple):
    """How a learner's contributions are found."""

    exact: bool
    by_reference: bool  # whether they are measured against given rows, and not against its own training rows


@dataclass(frozen=True)
class FittedLearner(ABC):
    """A trained classifier, with the preprocessing that it was trained behind."""

    kind: ClassVar[str]  # its name in a model file
    estimator: Any
    preparation: Preparation | None = None
    layout: Layout | None = None

    def scores(self, matrix: Array) -> Array:
        """A score from 0 to 1 for each row of an encoded matrix."""
        return np.asarray(self._predict(self._prepare(matrix)), float)

    @property
    def explained(self) -> Explained:
        return Explained(exact=False, by_reference=True)

    def contributions(self, matrix: Array, reference: Array) -> Contributions:
        """Shapley values of the score's log-odds, for each encoded column. `reference` holds typical rows."""
        if not self.explained.exact:
            return sample_shapley(lambda rows: log_odds(self.scores(rows)), matrix, reference)
        found = self._shapley(self._prepare(matrix), reference)
        parts = found.parts if self.layout is None else found.parts[:, self.layout.places]
        return Contributions(found.base, self._by_column(parts)).through(lambda margin: log_odds(self._link(margin)))

    def parts(self, matrix: Array) -> Array:
        """Each row's log-odds as a part for each encoded column, and last the rest. See `Learner.has_parts`."""
        parts = self._parts(self._prepare(matrix))
        return np.column_stack([self._by_column(parts[:, :-1]), parts[:, -1]]).astype(np.float32)

    def weighted(self, weights: Array) -> FittedLearner:
        """An ordinary learner of the same kind, whose log-odds are ``parts @ [*weights, 1]``."""
        prepared = weights.repeat(self.preparation.widths) if self.preparation else weights
        return replace(self, estimator=self._weighted(prepared))

    def export(self, graph: Graph, matrix: Tensor) -> Tensor:
        """Add `scores` to an ONNX graph."""
        prepared = matrix if self.preparation is None else graph.prepare(matrix, self.preparation)
        if self.layout is not None:
            prepared = graph.spread(prepared, self.layout.places, len(self.layout.names))
        return self._export(graph, prepared)

    def trees(self) -> list[Tree]:
        """Its trees over the prepared columns, if it is made of trees."""
        return []

    @abstractmethod
    def dump(self) -> bytes:
        """The estimator alone; the model file keeps the preprocessing in its manifest."""

    @classmethod
    @abstractmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> FittedLearner:
        """The reverse of `dump`. `trusted` names the user's own classes that may be built."""

    def _prepare(self, matrix: Array) -> Any:
        prepared = matrix if self.preparation is None else self.preparation.apply(matrix)
        return prepared if self.layout is None else self.layout.apply(prepared)

    def _by_column(self, parts: Array) -> Array:
        steps = self.preparation
        return np.add.reduceat(parts, np.cumsum(steps.widths) - steps.widths, axis=1) if steps else parts

    @abstractmethod
    def _predict(self, prepared: Array) -> Array: ...

    def _parts(self, prepared: Array) -> Array:
        raise NotImplementedError

    def _weighted(self, weights: Array) -> Any:
        """The estimator, with a weight for each prepared column folded in."""
        raise NotImplementedError

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        """Exact values for each prepared column, which add up to what `_link` turns into the score."""
        raise NotImplementedError

    def _link(self, margin: Array) -> Array:
        return expit(margin)

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        raise InputError(
            f"The model holds the learner {type(self.estimator).__name__}, which cannot be converted to ONNX. Fit "
            "again with learners from lightgbm, additive, xgboost, logistic_regression, random_forest, extra_trees "
            "and faircontrast, or take a trial of one of those with from_trial."
        )
