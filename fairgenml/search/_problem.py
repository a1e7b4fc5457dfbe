"""What genomes are scored on: all rows, fresh splits of them, or a sample of a large table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairgenml._errors import InputError, Remarks
from fairgenml._types import Array
from fairgenml.data._clusters import hold_out
from fairgenml.data._training_data import TrainingData
from fairgenml.decision._estimate import PARTS
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import BaselineOutput, Membership, Optimism, OutOfFold
from fairgenml.decision._weights import OperatingPoint
from fairgenml.evaluation._folds import (
    Fold,
    FoldScores,
    check_folds,
    pool_scores,
    pooled_parts,
    pooled_rows,
    tested_rows,
)
from fairgenml.evaluation._trainer import Trainer
from fairgenml.evolution._genome import GenomeSpace
from fairgenml.learners._lightgbm import LightGBM
from fairgenml.model._current import CurrentModel

LEAST_SIGNAL = 2.5  # standard errors of the baseline's AUC above 0.5; labels that are pure noise pass 0.6% of the time
_LARGEST_SAMPLE = 1 / 3  # of the rows; a larger one saves too little
_ROWS_FOR_EACH_RARE_LABEL = 25


def effective_rows(y: Array) -> int:
    """The rarer class sets the noise, so a table counts as shorter where that is under 4%."""
    return int(min(len(y), _ROWS_FOR_EACH_RARE_LABEL * max(min(y.sum(), (~y).sum()), 1)))


class Baseline(NamedTuple):
    """What genomes are held against on one problem's folds: the user's model, or else the first genome as it is."""

    objective: Objective  # with the selection rate, the floor and the limits that follow from it
    point: OperatingPoint  # its metrics, and the first genome's rule
    output: BaselineOutput  # pooled
    on_first_fold: Objective | None  # where genomes are screened there
    signal: float  # the first genome's AUC above one half, in standard errors
    noise: float  # in the difference of two genomes' fitness


class CurrentScores(NamedTuple):
    """The user's current model, with its output on each row from a fit that was not trained on it."""

    model: CurrentModel
    output: BaselineOutput
    drift: float = 0.0  # how much more of the rows it calls positive, fitted on all of them, than its fold models do


@dataclass(frozen=True)
class Problem:
    """The data, folds and objective of one stage of the search. Each worker keeps a copy."""

    stage: str  # such as "search", "fresh" or "sample": its name among the workers and in the checkpoint
    space: GenomeSpace
    trainer: Trainer
    folds: list[Fold]
    objective: Objective
    fresh_folds: list[Fold] = field(default_factory=list)  # for the finalists
    revealed: TrainingData | None = None  # the data with no group held back, for one last test
    membership: Membership | None = None  # once the group model is fitted
    current: BaselineOutput | None = None  # of the user's current model, for every row
    splits: int = 1  # how many times over the folds split the rows

    def pooled(self, scores: Sequence[FoldScores]) -> OutOfFold:
        return pool_scores(self.trainer.data, self.folds, scores, self.membership)

    def beside(self, scores: Sequence[FoldScores], baseline: Baseline, optimism: Optimism | None = None) -> OutOfFold:
        """Pooled, with the baseline's output on the same rows."""
        return replace(self.pooled(scores), baseline=baseline.output, optimism=optimism)

    @cached_property
    def lightgbm(self) -> Trainer:
        """It fits LightGBM, whether or not the search may."""
        return replace(self.trainer, learners={LightGBM.name: LightGBM()})

    @property
    def current_pooled(self) -> BaselineOutput | None:
        return self.current and self.current.take(pooled_rows(self.trainer.data, self.folds))

    @cached_property
    def on_first_fold(self) -> Array:
        """The positions among the pooled scores."""
        return np.arange(len(pooled_rows(self.trainer.data, self.folds[:1])))

    @cached_property
    def share_counted(self) -> float:
        """Of the rows: those whose weight is not 0."""
        return float(self.trainer.instance_mask(None).mean())

    @cached_property
    def parts(self) -> Array:
        """For each out-of-fold score, the part that it is left out with when a rule's optimism is measured."""
        return pooled_parts(self.trainer.data, self.folds, PARTS, self.trainer.seed)

    @cached_property
    def screens(self) -> bool:
        """Whether a first fold can be judged alone, and cheaply."""
        first = self.trainer.data.y[self.folds[0][1]]
        several = len(self.folds) > 1 and 0 < first.sum() < len(first)
        return self.space.settings.drop_hopeless and several and not self.objective.has_own_metrics

    @property
    def shifted_attributes(self) -> list[str]:
        """Those that the group model is about; none where there may be no shift."""
        data = self.trainer.data
        if not self.space.shifts or data.monotone.all():
            return []
        return self.objective.shifted_attributes(list(data.groups.levels))

    @cached_property
    def fresh(self) -> Problem | None:
        if not self.fresh_folds:
            return None
        splits = len(self.fresh_folds) // len(self.folds)
        return replace(self, stage="fresh", folds=self.fresh_folds, fresh_folds=[], splits=splits)

    @cached_property
    def sample(self) -> Problem | None:
        """The same folds on an even share of every group and label, or None where a sample would not serve.

        The space stays that of all rows, so that a genome means the same on both.
        """
        data, settings = self.trainer.data, self.space.settings
        if settings.sample_rows is None or settings.instance_selection == "rows":  # one bit a row fits one table only
            return None
        share = settings.sample_rows / effective_rows(data.y)
        if share > _LARGEST_SAMPLE:
            return None
        generator = np.random.default_rng(self.trainer.seed)
        kept = hold_out(data.stratum, None, share, generator)
        sample = data.take(kept)
        place = np.cumsum(kept) - 1
        folds = [(place[train[kept[train]]], place[test[kept[test]]]) for train, test in self.folds]
        objective = replace(self.objective, caution=self.objective.caution * share**0.5)  # the margins of all rows
        try:
            folds = check_folds(folds, sample.y)
            objective = objective.on_rows(sample, tested_rows(folds), Remarks(silent=True))
        except InputError:  # in the sample, a fold or a group that the objective rests on is too small
            return None
        trainer, membership = replace(self.trainer, data=sample), self.membership and self.membership.take(kept)
        current = self.current and self.current.take(kept)
        return Problem("sample", self.space, trainer, folds, objective, membership=membership, current=current)
