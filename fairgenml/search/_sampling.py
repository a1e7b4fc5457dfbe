"""The rows of a large table that a search is limited to, and the others, from which the winner then learns.

The subset is a seeded random sample, in which small groups stay large. A model and a checkpoint store only the seed and
the two sizes. So both draws are part of their format, and must not change.
"""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from fairgenml._errors import Remarks
from fairgenml._types import Array
from fairgenml.data._clusters import cluster_codes
from fairgenml.data._frames import is_arrow_table, names_columns
from fairgenml.data._groups import known_groups
from fairgenml.data._labels import Labels
from fairgenml.data._new_rows import Inputs
from fairgenml.data._rows import Rows, check_weights
from fairgenml.data._training_data import TrainingData
from fairgenml.evaluation._folds import Fold, users_folds
from fairgenml.evaluation._trainer import PipelineSpec, Trainer
from fairgenml.search._settings import Settings, needs_fitting

# Rows of each group and label, where the table has them: enough for a rate to within two points. But they may add
# only a tenth to the sample, unless that would leave a group with next to none.
_ENOUGH, _MOST_ADDED, _FEWEST = 500, 0.1, 10
_STREAM = 2  # of the run's seed, apart from those of the folds and of the groups that are held back
TIMES_THE_SAMPLE = 2  # with fewer other rows, one fit on them is no better than an average on the sample
_MOST_VALUES = 100_000_000  # 400 MB, of which the processes together hold about eight copies
_VALUES_A_BATCH = 5_000_000


class Subset(NamedTuple):
    """The arguments of `fit` and the setting `cv`, for the rows that are kept."""

    rows: Rows
    cv: Any
    kept: Array | None = None  # for each row of the table; None where all are
    uneven: bool = False  # whether some rows were kept at a higher rate, and weigh less

    def spread(self, mask: Array, others: Array | None = None) -> Array:
        """A mask of the kept rows as one of the whole table, joined with a mask of any `others` there."""
        if self.kept is None:
            return mask
        whole = np.zeros(len(self.kept), bool) if others is None else others.copy()
        whole[self.kept] = mask
        return whole

    def notice(self, others: int) -> str:
        """`others` are the rows beside these that the winner was fitted on."""
        assert self.kept is not None
        text = f"The search used a random sample of {self.kept.sum():,} of the {len(self.kept):,} rows."
        if self.uneven:
            text += " Small groups and rare outcomes are kept at a higher rate, and a sample_weight makes up for that."
        if others:
            return f"{text} The winner and the baseline learned from {others:,} others, and were judged on the sample."
        return f"{text} A new search with a longer budget may use more."


class Sampler:
    """Draws subsets of any size. A larger one holds the smaller. Of the rows left out, only X is not checked."""

    def __init__(self, settings: Settings, given: Rows, seed: int) -> None:
        self._settings, self._given, self._seed = settings, given, seed
        self._cv: Any = list(settings.cv) if isinstance(settings.cv, Iterator) else settings.cv  # it is read twice

    @cached_property
    def shape(self) -> tuple[int, int]:
        shape: Any = getattr(self._given.X, "shape", ())
        return shape if len(shape) == 2 else self._aligned.X.shape

    def subset(self, size: int | None) -> Subset:
        """About `size` rows, in the table's order; or with None, all."""
        if size is None:
            return Subset(self._given, self._cv)
        subset = self.without_folds(size)
        if isinstance(subset.cv, numbers.Number | str | None):
            return subset
        kept = subset.kept
        assert kept is not None
        place = np.cumsum(kept) - 1
        return subset._replace(cv=[tuple(place[rows[kept[rows]]] for rows in fold) for fold in self._folds])

    def without_folds(self, size: int) -> Subset:
        rates = self._rates(size)
        kept = self.lots < rates.astype(np.float32)[self._stratum]
        positions = np.flatnonzero(kept)
        X = self.inputs(positions)
        index = X.index if isinstance(X, pd.DataFrame) else pd.Index(positions)
        given = {name: part for name, part in self._aligned._asdict().items() if name != "X" and part is not None}
        parts = {name: part.iloc[positions].set_axis(index) for name, part in given.items()}
        if uneven := bool(np.ptp(rates[self._sizes > 0])):
            parts["sample_weight"] = self.weights[positions] / rates[self._stratum[positions]]
        if names_columns(self._given.s, self._aligned.X):
            parts["s"] = self._given.s
        rows = Rows(X, **parts)
        return Subset(rows, self._cv, kept, uneven)

    def inputs(self, positions: Array) -> Any:
        X = self._given.X
        return X.take(positions) if is_arrow_table(X) else _safe_indexing(X, positions)

    def apart_from(self, kept: Array) -> Array:
        """The rows that count, and that are neither kept nor of a person who is."""
        if self._clusters is not None:
            kept = np.isin(self._clusters, self._clusters[kept])
        return ~kept & (self.weights > 0)

    @cached_property
    def learns_from_others(self) -> bool:
        """Whether the winner may be fitted on rows that were not searched, and judged on the sample. Not if the user's
        own splits or their classifier would then be at odds with it, or if it needs its masks or the rows' groups."""
        settings, evolution = self._settings, self._settings.evolution
        own = needs_fitting(settings.baseline) or not isinstance(self._cv, numbers.Number)
        by_groups = any(learner.uses_groups for learner in settings.learners.values())
        return evolution.tune_threshold and evolution.sample_rows is not None and not (own or by_groups)

    @cached_property
    def passes(self) -> tuple[int, float]:
        """The folds, and how many times over they train on the table."""
        cv = self._cv
        if isinstance(cv, numbers.Number | str | None):
            return (int(cv), int(cv) - 1.0) if isinstance(cv, numbers.Integral) and int(cv) > 1 else (3, 2.0)
        return len(self._folds), sum(len(train) for train, _ in self._folds) / self.shape[0]

    def _rates(self, size: int) -> Array:
        """For each stratum. A user's metric that takes no weights needs the same rate in all."""
        sizes, even = self._sizes, min(size / self.shape[0], 1.0)
        if any(term.function and not term.takes_weights for term in self._settings.objective.terms):
            return np.full(len(sizes), even)
        floors = np.arange(_FEWEST, _ENOUGH + 1)
        added = (np.minimum(floors[:, None], sizes) - even * sizes).clip(0).sum(axis=1)
        floor = floors[added <= _MOST_ADDED * size].max(initial=_FEWEST)
        return np.clip(floor / sizes.clip(1), even, 1)

    @cached_property
    def _aligned(self) -> Rows:
        return self._given.aligned()

    @cached_property
    def _clusters(self) -> Array | None:
        return None if self._aligned.groups is None else cluster_codes(self._aligned.groups)

    @cached_property
    def weights(self) -> Array:
        given = self._aligned.sample_weight
        return np.broadcast_to(1.0, self.shape[0]) if given is None else check_weights(given)

    @cached_property
    def positive(self) -> Array:
        y, given = self._aligned.y, self._settings.given
        return Labels.learn(y, given["pos_label"], given["favourable_label"], Remarks(silent=True)).encode(y, "y")

    @cached_property
    def _stratum(self) -> Array:
        """By label and recorded group."""
        positive, given, rows = self.positive, self._settings.given, self._aligned
        groups = None
        if rows.s is not None:
            attributes = rows.s, rows.group_probabilities, given["unknown"], given["bins"]
            groups = known_groups(*attributes, Remarks(silent=True))[0]
        return positive + 2 * (groups.cell if groups else np.int32(0))

    @cached_property
    def _sizes(self) -> Array:
        return np.bincount(self._stratum)

    @cached_property
    def lots(self) -> Array:
        """A random number for each row. One is kept if its number is below the rate of its stratum."""
        return np.random.default_rng([self._seed, _STREAM]).random(self.shape[0], np.float32)

    @cached_property
    def _folds(self) -> list[tuple[Array, Array]]:
        """The user's splits are of the whole table."""
        return users_folds(self._cv, self._given.X, self.positive, self._clusters)


@dataclass(frozen=True)
class OtherRows:
    """The rows of people who are not in the subset. The winner learns from them, and is judged on the subset."""

    sampler: Sampler
    positions: Array  # in the table
    least: int  # to learn from, or it is not worth it
    most: int

    @classmethod
    def of(cls, sampler: Sampler, subset: Subset, data: TrainingData) -> OtherRows | None:
        """None too where the sample has copies, or an identifier that repeats: theirs would be among the others."""
        unnamed = data.originals is not None or (data.clusters is not None and data.given_clusters is None)
        if subset.kept is None or unnamed or not sampler.learns_from_others:
            return None
        positions = np.flatnonzero(sampler.apart_from(subset.kept))
        of_label = np.bincount(sampler.positive[positions], minlength=2)
        least = TIMES_THE_SAMPLE * len(positions) * (np.bincount(data.y) / np.maximum(of_label, 1e-9)).max()
        most = min(len(positions), _MOST_VALUES // len(data.columns))
        return cls(sampler, positions, round(least), most) if 0 < least <= most else None

    def drawn(self, count: int) -> Array:
        """A mask of the table. The subset took the lowest lots, and these are the highest."""
        rows = np.zeros(self.sampler.shape[0], bool)
        rows[self.positions[np.argsort(self.sampler.lots[self.positions], kind="stable")[-count:]]] = True
        return rows

    def trainer(self, rows: Array, of_sample: Trainer) -> tuple[Trainer, Fold]:
        """The sample and then these rows, read as new rows are; and the fold that learns from them to test it."""
        sample, positions = of_sample.data, np.flatnonzero(rows)
        first, count = len(sample.y), len(sample.y) + len(positions)
        inputs = Inputs(sample.names, sample.named, sample.columns)
        matrix = np.empty((count, len(sample.columns)), np.float32)
        matrix[:first], step = sample.matrix, max(_VALUES_A_BATCH // self.sampler.shape[1], 1)
        for start in range(0, len(positions), step):
            batch = self.sampler.inputs(positions[start : start + step])
            matrix[first + start : first + start + step] = inputs.encode(batch, Remarks(silent=True))[0]
        weights = self.sampler.weights[positions]
        data = replace(
            sample.take(np.empty(0, int)),
            matrix=matrix,
            y=np.append(sample.y, self.sampler.positive[positions]),
            weights=np.append(np.ones(first), weights / weights.mean()),
            weighted=bool(np.ptp(weights)),
        )
        return replace(of_sample, data=data), (np.arange(first, count, dtype=np.int32), np.arange(first))


def grown(of_sample: Trainer, spec: PipelineSpec, rows: int) -> PipelineSpec:
    """For so many other rows. It has no instance mask, whose work its weights do again."""
    params = of_sample.learners[spec.learner].grown(spec.params, rows / len(of_sample.data.y))
    return replace(spec, params=params, instances=None)
