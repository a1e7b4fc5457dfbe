"""From a user's table to probabilities, decisions and each column's part in them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from threadpoolctl import ThreadpoolController

from fairgenml._errors import Remarks
from fairgenml._types import Array, Json
from fairgenml.data._distributions import PERCENTILES, invent_rows
from fairgenml.data._labels import Labels
from fairgenml.data._new_rows import Inputs
from fairgenml.data._schema import Column
from fairgenml.learners._base import FittedLearner
from fairgenml.learners._log_odds import Contributions, log_odds, mean_score
from fairgenml.model._influence import Sample, rows_to_explain, rows_to_shuffle, shuffle_importances
from fairgenml.model._rule import DecisionRule

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

_VALUES_A_BATCH = 4_000_000  # bounds the memory of one-hot encoding
_VALUES_TO_EXPLAIN = 50_000  # a batch of contributions, which is kept short so that Ctrl-C is heard
_INVENTED = 1_000  # rows on which contributions are centred, where no training rows are known
_ROUNDING = 0.01  # in log-odds; what single precision can do to a score near 0 or 1
_CACHED = ("centres", "importances", "reference")  # a predictor's cached properties, which no pickle holds


class Predictor(ClassifierMixin, BaseEstimator):
    """A finished pipeline: encoding, preprocessing, learner and decision rule. Nothing changes it or fits it again.

    `names` are all the columns of X, and `columns` those that it reads. `centring` is each column's mean contribution,
    or the rows from which to find it. Without it, rows are invented.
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
        _guard_forks()

    @property
    def classes_(self) -> Array:
        return self.labels.classes

    @property
    def threshold(self) -> float:
        return self.rule.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        raise AttributeError("A pipeline's threshold is fixed. Set the model's threshold_, or call its with_threshold.")

    def at_threshold(self, threshold: float) -> Predictor:
        """A copy, which shares all else and so computes nothing again."""
        moved = object.__new__(Predictor)
        moved.__dict__.update(vars(self), rule=self.rule._replace(threshold=threshold))
        return moved

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.names, self.named, self.columns)

    @property
    def members(self) -> list[Member]:
        return members_of(self.learner, len(self.columns))

    @property
    def members_and_shift(self) -> list[Member]:
        shift = self.rule.shift
        return self.members + (members_of(shift.learner, len(self.columns)) if shift else [])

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
        """The same, for encoded rows."""
        return expit(self.margin(matrix))

    def margin(self, matrix: Array) -> Array:
        """The logit of that probability."""
        scores = np.concatenate([np.empty(0), *map(self.shifted_scores, _batches(matrix, _VALUES_A_BATCH))])
        return self.rule.calibration.margin(scores)

    def shifted_scores(self, matrix: Array) -> Array:
        """The scores before the last calibration."""
        return self.rule.shifted(self.learner.scores(matrix), matrix)

    def frame(self, X: Any) -> pd.DataFrame:
        return self.inputs.frame(X, Remarks())

    def contributions(self, matrix: Array, remarks: Remarks) -> Contributions:
        """To the `margin`, against the average training row."""
        if not all(member.learner.has_exact_contributions for member in self.members):
            remarks.notice(
                "The contributions are approximate: the model holds a learner that is neither trees nor linear, whose "
                "Shapley values are estimated by sampling. Two that are close may be in either order."
            )
        base, parts = self._uncentred(matrix, remarks)
        return Contributions(base + float(self.centres.sum()), parts - self.centres)

    def _uncentred(self, matrix: Array, remarks: Remarks) -> Contributions:
        """What rounding leaves over is shared out among the parts, by their size."""
        batches = _batches(matrix, _VALUES_TO_EXPLAIN) if len(matrix) else [self.reference[:1]]
        found = [self.rule.contributions(self.learner.contributions(rows, self.reference), rows) for rows in batches]
        base, parts = found[0].base, np.concatenate([each.parts for each in found])[: len(matrix)]
        left, sizes = self.margin(matrix) - base - parts.sum(axis=1), np.abs(parts)
        if (np.abs(left) > _ROUNDING).any():
            remarks.warn(
                "The learner's contributions do not add up to its score. They were scaled to, and may mislead."
            )
        return Contributions(base, parts + sizes * (left / np.maximum(sizes.sum(axis=1), 1e-300))[:, None])

    @cached_property
    def centres(self) -> Array:
        """Each column's mean contribution before it is centred."""
        if isinstance(self.centring, np.ndarray):
            return self.centring
        sample = self.centring or Sample(self.invented_rows(_INVENTED), np.ones(_INVENTED))
        count, silent = rows_to_explain(self.members_and_shift), Remarks(silent=True)
        return sample.mean_parts(lambda rows: self._uncentred(rows, silent).parts, self.columns, count)

    @property
    def known_centres(self) -> Array | None:
        """What a file or a pickle holds in place of `centring`."""
        return None if self.centring is None else self.centres

    @cached_property
    def importances(self) -> Array:
        """Shares of 1 for all columns of X."""
        shares = shuffle_importances(self.margin, self.invented_rows(rows_to_shuffle(len(self.columns))))
        by_name = dict(zip((column.name for column in self.columns), shares, strict=True))
        return np.array([by_name.get(name, 0.0) for name in self.names])

    @cached_property
    def reference(self) -> Array:
        """The typical rows against which learners measure contributions."""
        return self.invented_rows(PERCENTILES)

    def invented_rows(self, count: int) -> Array:
        """Encoded rows like those of training, drawn from each column's percentiles."""
        return invent_rows([column.distribution for column in self.columns], count)

    def __getstate__(self) -> Json:
        """Without training rows, and without what was cached, here or in the columns, which `replace` makes anew."""
        state = {name: value for name, value in super().__getstate__().items() if name not in _CACHED}
        return state | {"centring": self.known_centres, "columns": [replace(column) for column in self.columns]}

    def __setstate__(self, state: Json) -> None:
        super().__setstate__(state)
        _guard_forks()

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Predictor:
        return self

    def __repr__(self) -> str:
        return f"Predictor({self.learner.kind}, {len(self.columns)} columns, threshold={self.threshold:.3f})"


class Member(NamedTuple):
    """A learner, and the positions of its columns among those of the model."""

    learner: FittedLearner
    columns: list[int]

    def scores(self, matrix: Array) -> Array:
        return self.learner.scores(matrix if len(self.columns) == matrix.shape[1] else matrix[:, self.columns])


@dataclass(frozen=True)
class Average:
    """Several fitted learners that score as one, by their mean."""

    kind: ClassVar[str] = "average"
    members: list[Member]

    def scores(self, matrix: Array) -> Array:
        matrix = np.ascontiguousarray(matrix)  # or each booster would make its own copy
        return mean_score([member.scores(matrix) for member in self.members])

    def contributions(self, matrix: Array, reference: Array) -> Contributions:
        base, parts = 0.0, np.zeros(matrix.shape)
        for learner, columns in self.members:
            own = learner.contributions(matrix[:, columns], reference[:, columns])
            base += own.base
            parts[:, columns] += own.parts
        mean = Contributions(base, parts).scaled(1 / len(self.members))
        return mean.through(lambda margin: log_odds(expit(margin))) if len(self.members) > 1 else mean

    def export(self, graph: Graph, matrix: Tensor) -> Tensor:
        scores = [learner.export(graph, graph.columns(matrix, columns)) for learner, columns in self.members]
        if len(scores) == 1:
            return scores[0]
        return graph.expit(graph.add("Sum", *map(graph.log_odds, scores)) / len(scores))


def members_of(learner: FittedLearner | Average, width: int) -> list[Member]:
    """A lone learner reads all `width` columns."""
    return learner.members if isinstance(learner, Average) else [Member(learner, list(range(width)))]


def split_points(members: Sequence[Member], width: int) -> list[Array]:
    """For each of `width` columns, the values at which any tree divides it, or at which a learner fills it in."""
    features, points = [np.empty(0, int)], [np.empty(0)]
    for learner, columns in members:
        steps, sources = learner.preparation, np.array(columns)
        if steps:
            features.append(sources)
            points.append(np.array(steps.fills))
        if learner.layout is not None or (steps and any(steps.centres)):
            continue  # its trees, if any, see other numbers
        sources = sources.repeat(steps.widths) if steps else sources
        for tree in learner.trees():
            features.append(sources[tree.features])
            points.append(tree.thresholds)
    feature, point = np.concatenate(features), np.concatenate(points)
    usable = np.abs(point) < np.finfo(np.float32).max  # LightGBM parts the missing from the rest at infinity
    return [point[usable & (feature == position)] for position in range(width)]


def _batches(matrix: Array, cells: int) -> Iterator[Array]:
    step = max(cells // matrix.shape[1], 1)
    return (matrix[start : start + step] for start in range(0, len(matrix), step))


@cache
def _guard_forks() -> None:
    """From now on, a forked child of this process, as gunicorn starts on Linux, runs GNU OpenMP on one thread.

    A fork copies only the thread that calls it, but GNU OpenMP goes on counting on the others, which LightGBM starts as
    soon as it reads a model. So the child would wait for them for ever. Other OpenMP libraries see to this themselves.
    """
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_use_one_thread)


def _use_one_thread() -> None:
    for library in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        library.set_num_threads(1)
        library.dynlib.omp_set_max_active_levels(0)  # also for a learner that asks for its own number of threads
