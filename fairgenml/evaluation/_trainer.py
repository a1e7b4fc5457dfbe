"""A pipeline's masks on rows and columns, and the fit of its learner on what they keep."""

from __future__ import annotations

import base64
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy.special import expit

from fairgenml._types import Array, Json
from fairgenml.data._training_data import TrainingData
from fairgenml.evaluation._folds import Fold, FoldScores
from fairgenml.learners._base import EncodedTable, FittedLearner, Learner, TrainingSet

_STRONGEST_TILT = 4.0  # keeps 2% of one label in a group; with fewer, that label is all but gone
# Relatives share feature masks, so a worker keeps the tables of the latest: 80 MB of them, but from 2 to 12.
_CACHED_VALUES, _FEWEST_TABLES, _MOST_TABLES = 20_000_000, 2, 12
_CACHED_SHUFFLES = 4  # keep-rates are drawn with four seeds


@dataclass(frozen=True)
class KeepRates:
    """The share of rows to keep in each (group, label) cell.

    A group's tilt is `offset` plus the tilt of each of its attribute levels. A tilt t above 0 keeps ``exp(-t)`` of the
    group's negatives, and one below 0 keeps ``exp(t)`` of its positives, so t is added to the log-odds that a learner
    sees in the group. `share` then thins every cell alike, and `seed` orders the rows in a cell.
    """

    share: float
    offset: float
    tilts: tuple[float, ...]  # empty where rows are kept by label alone
    seed: int

    def rates(self, level_membership: Array) -> Array:
        """Cells by (negative, positive)."""
        by_level = level_membership @ self.tilts if self.tilts else np.zeros(len(level_membership))
        tilt = np.clip(self.offset + by_level, -_STRONGEST_TILT, _STRONGEST_TILT)
        return self.share * np.exp(np.minimum(np.column_stack([-tilt, tilt]), 0))

    def tilted(self, step: Array) -> KeepRates:
        """`step` moves the offset and then each tilt."""
        moved = np.clip(np.array([self.offset, *self.tilts]) + step, -_STRONGEST_TILT, _STRONGEST_TILT)
        offset, *tilts = (moved.round(2) + 0.0).tolist()  # adding 0.0 turns -0.0 into 0.0
        return KeepRates(self.share, offset, tuple(tilts), self.seed)


@dataclass(frozen=True)
class Bits:
    """A boolean mask, packed as text."""

    packed: str
    length: int

    @classmethod
    def of(cls, mask: Array) -> Bits:
        return cls(base64.b64encode(np.packbits(mask).tobytes()).decode(), len(mask))

    def unpack(self) -> Array:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.packed), np.uint8), count=self.length).astype(bool)


def shuffled_ranks(stratum: Array, seed: int) -> Array:
    """Each row's rank in a seeded order of its stratum, as a share from 0 up to but not including 1."""
    shuffled = np.random.default_rng(seed).permutation(len(stratum))
    order = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    sizes = np.bincount(stratum)
    ranks = np.empty(len(stratum), np.float32)
    ranks[order] = (np.arange(len(stratum)) - np.repeat(np.cumsum(sizes) - sizes, sizes)) / np.repeat(sizes, sizes)
    return ranks


@dataclass(frozen=True)
class PipelineSpec:
    """What a genome decodes to: a learner with its settings, and the masks on its rows and columns."""

    learner: str
    params: Json
    preprocessing: dict[str, str]
    features: Bits | None = None  # None keeps all
    instances: KeepRates | Bits | None = None


@dataclass(frozen=True)
class Trainer:
    """Fits pipelines on one table, and keeps the work that they share."""

    data: TrainingData
    learners: dict[str, Learner]
    seed: int

    def score_fold(
        self, spec: PipelineSpec, fold: Fold, deadline: float, in_parts: bool = False
    ) -> tuple[FoldScores, float, FittedLearner]:
        """The scores of a fold's test rows, the seconds that the learner took, and the learner."""
        train, test = fold
        training = self._training_set(spec, train, deadline)
        rows, started = training.table.matrix[test], time.perf_counter()
        learner = self.learners[spec.learner].fit(training, spec.params)
        if in_parts and self.has_parts(spec):
            parts = np.zeros((len(test), len(self.data.columns) + 1), np.float32)
            parts[:, np.append(training.table.kept, True)] = learner.parts(rows)
            scores = FoldScores(expit(parts.sum(axis=1, dtype=float)), parts)
        else:
            scores = FoldScores(learner.scores(rows))
        if not np.isfinite(scores.scores).all():
            raise ValueError("the learner gave scores that are not finite")
        return scores, time.perf_counter() - started, learner

    def has_parts(self, spec: PipelineSpec) -> bool:
        monotone = self.data.monotone[feature_mask(self.data, spec.features)].any()
        return self.learners[spec.learner].has_parts(spec.params, bool(monotone))

    def fit_all_rows(self, spec: PipelineSpec, deadline: float) -> FittedLearner:
        return self.fit(spec, np.arange(len(self.data.y)), deadline)

    def fit(self, spec: PipelineSpec, rows: Array, deadline: float) -> FittedLearner:
        return self.learners[spec.learner].fit(self._training_set(spec, rows, deadline), spec.params)

    def instance_mask(self, gene: KeepRates | Bits | None) -> Array:
        counted = self.data.weights > 0
        if not isinstance(gene, KeepRates):
            return counted if gene is None else counted & gene.unpack()
        by_group = bool(gene.tilts)
        rates = gene.rates(self.data.groups.level_membership()).ravel()
        return counted & (self._shuffles(by_group, gene.seed) < rates[_strata(self.data, by_group)])

    def _training_set(self, spec: PipelineSpec, rows: Array, deadline: float) -> TrainingSet:
        kept = rows[self.instance_mask(spec.instances)[rows]]
        if not 0 < self.data.y[kept].sum() < len(kept):
            raise ValueError("its instance mask leaves one class only")
        return TrainingSet(self._tables(spec.features), kept, rows, spec.preprocessing, self.seed, deadline)

    @cached_property
    def _tables(self) -> Callable[[Bits | None], EncodedTable]:
        room = int(np.clip(_CACHED_VALUES // self.data.matrix.size, _FEWEST_TABLES, _MOST_TABLES))
        return lru_cache(room)(partial(_masked_table, self.data))

    @cached_property
    def _shuffles(self) -> Callable[[bool, int], Array]:
        data = self.data  # and not self, or the cycle would keep the table in memory after the search
        return lru_cache(_CACHED_SHUFFLES)(lambda by_group, seed: shuffled_ranks(_strata(data, by_group), seed))


def feature_mask(data: TrainingData, gene: Bits | None) -> Array:
    return np.ones(len(data.columns), bool) if gene is None else gene.unpack()


def _strata(data: TrainingData, by_group: bool) -> Array:
    return 2 * data.groups.cell * by_group + data.y


def _masked_table(data: TrainingData, gene: Bits | None) -> EncodedTable:
    kept = feature_mask(data, gene)
    matrix = data.matrix if kept.all() else data.matrix.compress(kept, axis=1)
    return EncodedTable(data, kept, matrix)
