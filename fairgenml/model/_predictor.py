"""From a user's table to probabilities, decisions and each column's part in them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from fairgenml._errors import Remarks
from fairgenml._types import Array, Json
from fairgenml.data._labels import Labels
from fairgenml.data._new_rows import Inputs
from fairgenml.data._percentiles import PERCENTILES, invent_rows
from fairgenml.data._schema import Column
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.learners.fitted._contributions import Contributions
from fairgenml.model._average import Average, Member
from fairgenml.model._centres import Sample
from fairgenml.model._forks import guard_forks
from fairgenml.model._rule import DecisionRule

_CELLS_A_BATCH = 4_000_000  # bounds the memory of one-hot encoding
_CELLS_TO_EXPLAIN = 50_000  # a batch of contributions, which is kept short so that Ctrl-C is heard
_INVENTED = 1_000  # rows
_ROUNDING = 0.01  # in log-odds; what single precision can do to a score near 0 or 1


class Predictor(ClassifierMixin, BaseEstimator):
    """A finished pipeline: encoding, preprocessing, learner and decision rule. It is not fitted again.

    `centring` is each column's mean contribution, or the rows from which to find it. Without it, rows are invented.
    """

    def __init__(
        self,
        names: list[str],
        named: bool,
        columns: list[Column],
        learner: FittedLearner | Average,
        rule: DecisionRule,
        labels: Labels,
        centring: Sample | Array | None = None,
    ) -> None:
        self.names = names
        self.named = named
        self.columns = columns
        self.learner = learner
        self.rule = rule
        self.labels = labels
        self.centring = centring
        guard_forks()

    @property
    def classes_(self) -> Array:
        return self.labels.classes

    @property
    def threshold(self) -> float:
        return self.rule.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self.rule = self.rule._replace(threshold=value)

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.names, self.named, self.columns)

    @property
    def members(self) -> list[Member]:
        if isinstance(self.learner, Average):
            return self.learner.members
        return [Member(self.learner, list(range(len(self.columns))))]

    @property
    def parts(self) -> list[Member]:
        """The members, and the shift."""
        shift = self.rule.shift
        return self.members + ([Member(shift.learner, list(range(len(self.columns))))] if shift else [])

    def fit(self, X: Any = None, y: Any = None) -> Predictor:
        """Do nothing, as scikit-learn's FrozenEstimator does: the rule belongs to the fit that it has."""
        return self

    def predict_proba(self, X: Any) -> Array:
        return self.labels.by_class(self.probability(X))

    def predict(self, X: Any) -> Array:
        return self.labels.decode(self.rule.selects(self.probability(X)))

    def probability(self, X: Any, remarks: Remarks | None = None) -> Array:
        """The probability of the positive class."""
        matrix, _ = self.inputs.encode(X, Remarks() if remarks is None else remarks)
        return self.probability_of(matrix)

    def probability_of(self, matrix: Array) -> Array:
        """That of encoded rows."""
        return expit(self.margin(matrix))

    def margin(self, matrix: Array) -> Array:
        """The logit of that probability."""
        shifted = (self.rule.shifted(self.learner.scores(rows), rows) for rows in _batches(matrix, _CELLS_A_BATCH))
        return self.rule.calibration.margin(np.concatenate([np.empty(0), *shifted]))

    def contributions(self, matrix: Array, remarks: Remarks) -> Contributions:
        """To the `margin`, against the average training row."""
        if not all(member.learner.explained.exact for member in self.members):
            remarks.notice(
                "The contributions are approximate: the model holds a learner that is neither trees nor linear, whose "
                "Shapley values are estimated by sampling. Two that are close may be in either order."
            )
        base, parts = self._uncentred(matrix, remarks)
        return Contributions(base + float(self.centres.sum()), parts - self.centres)

    @property
    def known_centres(self) -> Array | None:
        """What may be stored of `centring`."""
        return None if self.centring is None else self.centres

    @cached_property
    def centres(self) -> Array:
        """Each column's mean contribution before it is centred."""
        sample = self.centring
        if isinstance(sample, np.ndarray):
            return sample
        sample = sample or Sample(invent_rows(self.distributions, _INVENTED), np.ones(_INVENTED))
        return sample.mean_parts(lambda rows: self._uncentred(rows, Remarks(silent=True))[1], self.columns, self.parts)

    def _uncentred(self, matrix: Array, remarks: Remarks) -> Contributions:
        batches = _batches(matrix, _CELLS_TO_EXPLAIN) if len(matrix) else [self.reference[:1]]
        found = [self.rule.contributions(self.learner.contributions(rows, self.reference), rows) for rows in batches]
        base, parts = found[0].base, np.concatenate([each.parts for each in found])[: len(matrix)]
        left, sizes = self.margin(matrix) - base - parts.sum(axis=1), np.abs(parts)
        if (np.abs(left) > _ROUNDING).any():
            remarks.warn(
                "The learner's contributions do not add up to its score. They were scaled to, and may mislead."
            )
        return Contributions(base, parts + sizes * (left / np.maximum(sizes.sum(axis=1), 1e-300))[:, None])

    def frame(self, X: Any) -> pd.DataFrame:
        return self.inputs.frame(X, Remarks())

    @property
    def distributions(self) -> list[tuple[float, ...]]:
        return [column.distribution for column in self.columns]

    @cached_property
    def reference(self) -> Array:
        """Rows like those of training."""
        return invent_rows(self.distributions, PERCENTILES)

    def __copy__(self) -> Predictor:
        copied = object.__new__(Predictor)
        copied.__dict__.update(vars(self))
        return copied

    def __getstate__(self) -> Json:
        return super().__getstate__() | {"centring": self.known_centres}

    def __setstate__(self, state: Json) -> None:
        super().__setstate__(state)
        guard_forks()

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Predictor:
        return self

    def __repr__(self) -> str:
        return f"Predictor({self.learner.kind}, {len(self.columns)} columns, threshold={self.threshold:.3f})"


def _batches(matrix: Array, cells: int) -> Iterator[Array]:
    step = max(cells // matrix.shape[1], 1)
    return (matrix[start : start + step] for start in range(0, len(matrix), step))
