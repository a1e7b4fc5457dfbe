"""Apply a genome's masks to the data, and fit its learner."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.data._training import TrainingData
from fairgenml.learners._base import EncodedTable, Learner, TrainingSet
from fairgenml.learners._fitted import FittedLearner
from fairgenml.search._genome import Bits, Genome, places_in_line

T = TypeVar("T")
_CACHED_CELLS = 20_000_000


@dataclass
class Fitter:
    data: TrainingData
    learners: dict[str, Learner]
    seed: int
    _tables: dict[Any, EncodedTable] = field(default_factory=dict, init=False)
    _places: dict[Any, Array] = field(default_factory=dict, init=False)

    def instance_mask(self, genome: Genome) -> Array:
        data, gene = self.data, genome.instances
        if gene is None or isinstance(gene, Bits):
            return np.ones(len(data.y), bool) if gene is None else gene.unpack()
        stratum = 2 * data.groups.cell * bool(gene.tilts) + data.y
        places = _recall(self._places, gene.seed, 4, lambda: places_in_line(stratum, gene.seed))
        return places < gene.rates(data.groups.level_membership()).ravel()[stratum]

    def feature_mask(self, genome: Genome) -> Array:
        return np.ones(len(self.data.columns), bool) if genome.features is None else genome.features.unpack()

    def training(self, deadline: float, genome: Genome, rows: Array) -> TrainingSet:
        room = int(np.clip(_CACHED_CELLS // self.data.matrix.size, 2, 12))
        table = _recall(self._tables, genome.features, room, lambda: self._table(self.feature_mask(genome)))
        kept = rows[self.instance_mask(genome)[rows]]
        if not 0 < self.data.y[kept].sum() < len(kept):
            raise ValueError("its instance mask leaves one class only")
        return TrainingSet(table, kept, rows, dict(genome.preprocessing), self.seed, deadline)

    def refit(self, deadline: float, genome: Genome, params: Json) -> FittedLearner:
        return self.learners[genome.learner].fit(self.training(deadline, genome, np.arange(len(self.data.y))), params)

    def _table(self, kept: Array) -> EncodedTable:
        data = self.data
        categories = np.array([len(column.categories) for column in data.columns])[kept]
        matrix = data.matrix if kept.all() else data.matrix.compress(kept, axis=1)
        return EncodedTable(matrix, categories, data.y, data.groups.of_rows(), data.labels.favours_positive)


def _recall(cache: dict[Any, T], key: Any, room: int, make: Callable[[], T]) -> T:
    """A least-recently-used cache that can be pickled with its owner."""
    found = cache.pop(key, None)
    cache[key] = value = make() if found is None else found
    for stale in list(cache)[:-room]:
        cache.pop(stale, None)
    return value
