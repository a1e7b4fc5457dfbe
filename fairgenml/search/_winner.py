"""The chosen pipelines as a predictor, with their weights folded in, and as a record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from fairgenml._errors import Remarks
from fairgenml._plain import plain
from fairgenml._types import Array, Json
from fairgenml.data._clusters import count_people
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.decision._weights import LEAST_WEIGHT, MANY_TIED, OperatingPoint
from fairgenml.evaluation._group_model import GroupModel
from fairgenml.evaluation._trainer import Bits, KeepRates, PipelineSpec, Trainer, feature_mask
from fairgenml.learners._additive import FittedScorecard
from fairgenml.learners._base import FittedLearner
from fairgenml.learners._log_odds import log_odds
from fairgenml.metrics._counts import Counts
from fairgenml.metrics._scores import Curve, selecting
from fairgenml.model._fitted import WinnerRecord
from fairgenml.model._influence import Sample
from fairgenml.model._predictor import Average, Member, Predictor
from fairgenml.search._findings import Standing

_ROWS_FOR_MEAN_SHIFT = 20_000  # enough for two decimals in all but the smallest groups
_ROWS_FOR_RATE, _ROWS_A_BATCH = 200_000, 2_000
_ROWS_TO_COMPARE = 5_000  # a share of 4% is then good to half a point
_NOTABLE_WEIGHT, _MOST_NAMED = 0.95, 6
_MOST_MEMORISED = 2.0  # in log-odds for a residual of 1. Beyond it, training rows say too little of new ones


@dataclass(frozen=True)
class Winner:
    """The pipelines that were chosen, fitted and weighted: all that a `Predictor` is made of."""

    trainer: Trainer
    specs: Sequence[PipelineSpec]
    learners: Sequence[Sequence[FittedLearner]]  # for each of `specs`, with the point's column weights folded in
    point: OperatingPoint
    group_model: GroupModel | None = None
    explained: bool = True  # whether users may ask for its contributions
    decisions_changed: float | None = None  # between two fold models

    @classmethod
    def of(
        cls,
        trainer: Trainer,
        specs: Sequence[PipelineSpec],
        learners: Sequence[Sequence[FittedLearner]],
        point: OperatingPoint,
        group_model: GroupModel | None,
    ) -> Winner:
        """From learners as they were fitted."""
        if weights := point.weights.columns:
            own = [np.array(weights)[feature_mask(trainer.data, spec.features)] for spec in specs]
            learners = [[fit.weighted(each) for fit in fits] for each, fits in zip(own, learners, strict=True)]
        return cls(trainer, specs, learners, point, group_model)

    def holding_rate(self, tested: Array, more: float, seconds_left: Callable[[], float]) -> Winner:
        """With the threshold at which the model itself selects its estimated share, and `more`, of new rows.

        An average, or a fit on all rows, has less noise than the fold models that its cut was set on, so it selects
        more or fewer. That is read from `tested` rows. But training pulled each of their scores toward its label, so
        the residuals are first taken back, as far as leaves the AUC that was found out of fold.
        """
        data, point = self.trainer.data, self.point
        found = self._scored([self], tested, _ROWS_FOR_RATE, seconds_left)
        if not found or not 0 < data.y[found[0]].mean() < 1:
            return self
        rows, [scores] = found
        y, weights = data.y[rows], data.weights[rows]
        margins, residuals = log_odds(scores), y - point.calibration(scores)

        def surplus(pull: float) -> float:
            return Curve.of(y, margins - pull * residuals, weights).auc - point.metrics["auc"]

        if surplus(_MOST_MEMORISED) > 0:
            return self
        share = self._positive_share + more
        at_cut = np.sum(scores == np.quantile(scores, np.clip(1 - share, 0, 1), method="nearest"))
        # Among many ties at the cut, residuals would part rows that no threshold can.
        if surplus(0) > 0 and at_cut <= 1 + MANY_TIED * len(scores):
            scores = expit(margins - brentq(surplus, 0, _MOST_MEMORISED, xtol=0.005) * residuals)
        return replace(self, point=point.selecting(share, scores, weights))

    def with_stability(
        self, specs: Sequence[PipelineSpec], fits: Sequence[Sequence[FittedLearner]], seconds_left: Callable[[], float]
    ) -> Winner:
        """With the share of decisions that differ between two fold models, under this one's weights and at its rate.

        `fits` has two learners for each of the `specs`, as they were fitted.
        """
        data = self.trainer.data
        folds = [[[each] for each in fold] for fold in zip(*fits, strict=True)]
        pair = [Winner.of(self.trainer, specs, fold, self.point, self.group_model) for fold in folds]
        if not (found := self._scored(pair, np.arange(len(data.y)), _ROWS_TO_COMPARE, seconds_left)):
            return self
        weights = data.weights[found[0]]
        first, second = (selecting(self._positive_share, scores, weights) for scores in found[1])
        return replace(self, decisions_changed=float(np.average(np.abs(first - second), weights=weights)))

    def changes(self) -> str:
        """From a plain model of all columns and rows, in words. It needs no learners."""
        weights, names = self._column_weights(), [column.name for column in self.trainer.data.columns]
        low = sorted((name for name in weights if weights[name] < _NOTABLE_WEIGHT), key=weights.__getitem__)
        dropped = [name for name in names if name not in weights]
        phrases = [f"{name} at {weights[name]:g} of its weight" for name in low[:_MOST_NAMED]]
        phrases += [f"{len(low) - _MOST_NAMED:,} more turned down less"] if low[_MOST_NAMED:] else []
        more = f" and {len(dropped) - _MOST_NAMED:,} more" if dropped[_MOST_NAMED:] else ""
        phrases += [f"{', '.join(dropped[:_MOST_NAMED])}{more} dropped"] if dropped else []
        if any(_instance_selection(spec.instances) == "cells" for spec in self.specs):
            phrases.append("training rows kept at rates by group")
        phrases += ["scores shifted through columns related to the group"] if self.point.weights.by_label else []
        return "; ".join(phrases) or "no column turned down or dropped"

    @property
    def _positive_share(self) -> float:
        rate = self.point.metrics["selection_rate"]
        return rate if self.trainer.data.labels.favours_positive else 1 - rate

    def _scored(
        self, models: Sequence[Winner], among: Array, most: int, seconds_left: Callable[[], float]
    ) -> tuple[Array, Array] | None:
        """Some of those rows, and each model's scores of them. None if there is no time for a quarter."""
        rows = np.random.default_rng(0).permutation(among[self.trainer.instance_mask(None)[among]])[:most]
        batches = (self.trainer.data.matrix[each] for each in np.array_split(rows, 1 + len(rows) // _ROWS_A_BATCH))
        found = [
            [model.predictor.shifted_scores(batch.compress(model.columns, axis=1)) for model in models]
            for batch in batches
            if seconds_left() > 0
        ]
        scores = np.hstack([np.empty((len(models), 0)), *map(np.array, found)])
        return (rows[: scores.shape[1]], scores) if scores.shape[1] >= len(rows) / 4 else None

    @cached_property
    def instance_mask(self) -> Array:
        """The rows that any learner was trained on."""
        return np.any([self.trainer.instance_mask(spec.instances) for spec in self.specs], axis=0)

    @cached_property
    def columns(self) -> Array:
        """The mask of the columns that any learner reads, or the shift."""
        masks = [feature_mask(self.trainer.data, spec.features) for spec in self.specs]
        return np.any(
            masks + ([self.group_model.columns] if self.group_model and self.point.weights.by_label else []), axis=0
        )

    @cached_property
    def predictor(self) -> Predictor:
        data, read = self.trainer.data, self.columns
        members = [
            Member(learner, np.flatnonzero(feature_mask(data, spec.features)[read]).tolist())
            for spec, learners in zip(self.specs, self.learners, strict=True)
            for learner in learners
        ]
        alone = len(members) == 1 and len(members[0].columns) == read.sum()
        rule = self.point.rule(partial(self.group_model.weighted, columns=read) if self.group_model else None)
        learner: FittedLearner | Average = members[0].learner if alone else Average(members)
        if all(isinstance(member.learner, FittedScorecard) for member in members):
            learner = FittedScorecard.mean(members, int(read.sum()))
        sample = Sample.of(data.matrix, read, data.weights) if self.explained else None
        return Predictor(data.names, data.named, list(compress(data.columns, read)), learner, rule, data.labels, sample)

    def describe(self, standing: Standing, trials: Sequence[int], **more: Any) -> WinnerRecord:
        """It warns of any shortfall. `more` are the record's other fields."""
        scores, warnings = standing.scores, Remarks()
        checks = [
            {"constraint": str(bound), "value": scores[bound.subject], "met": standing.meets(bound)}
            for bound in standing.bounds
        ]
        for message in standing.shortfalls():
            warnings.warn(message)
        return WinnerRecord(
            genome=self._genome(trials),
            scores=scores,
            constraints=checks,
            trial=trials[0],
            warnings=list(warnings),
            matched=standing.matched,
            decisions_changed=self.decisions_changed,
            **more,
        )

    def _genome(self, trials: Sequence[int]) -> Json:
        data, rows = self.trainer.data, self.instance_mask
        members = [
            {"trial": trial, "fits": len(learners)} | self._member(spec)
            for trial, spec, learners in zip(trials, self.specs, self.learners, strict=True)
        ]
        names = [*data.groups.partition().names, "unknown group" if data.held_back is None else "unknown or held back"]
        group = data.groups.of_rows() % len(names)
        shown = count_people(group, len(names), data.clusters) >= FEWEST_PEOPLE
        counts = Counts.of(data.y, rows, group, len(names))
        table = np.column_stack([counts.negatives, counts.positives, counts.fp, counts.tp]).astype(int).tolist()
        selections = {member["instance_selection"] for member in members}
        return {name: members[0][name] for name in ("learner", "params", "preprocessing")} | {
            "columns": [column.name for column in compress(data.columns, self.columns)],
            "dropped_columns": [column.name for column in compress(data.columns, ~self.columns)],
            "column_weights": self._column_weights(),
            "instance_selection": next((kind for kind in ("cells", "labels", "rows") if kind in selections), None),
            "rows_kept": float(rows.mean()),
            "kept_by_group": [
                {"group": name, "rows": row[:2], "kept": row[2:]}
                for name, row in compress(zip(names, table, strict=True), shown)
            ],
            "members": members,
            "shift": self._mean_shifts(group, names, shown),
            "threshold": self.point.threshold,
        }

    def _column_weights(self) -> dict[str, float]:
        """Of the columns that are read. One that some members do without counts for the share of the others."""
        data = self.trainer.data
        share = np.mean([feature_mask(data, spec.features) for spec in self.specs], axis=0)
        weights = np.maximum(share * (self.point.weights.columns or 1.0), LEAST_WEIGHT).round(2).tolist()
        return dict(compress(zip((column.name for column in data.columns), weights, strict=True), self.columns))

    def _member(self, spec: PipelineSpec) -> Json:
        data, gene = self.trainer.data, spec.instances
        return {
            "learner": spec.learner,
            "params": plain(spec.params),
            "preprocessing": spec.preprocessing,
            "dropped_columns": [column.name for column in compress(data.columns, ~feature_mask(data, spec.features))],
            "instance_selection": _instance_selection(gene),
            "rows_kept": float(self.trainer.instance_mask(gene).mean()),
        }

    def _mean_shifts(self, group: Array, names: list[str], shown: Array) -> dict[str, float] | None:
        """What the shift adds to the log-odds in each group, beyond what it adds to all; the largest group first."""
        if (shift := self.predictor.rule.shift) is None:
            return None
        rows = np.random.default_rng(0).permutation(len(group))[:_ROWS_FOR_MEAN_SHIFT]
        added = shift.added(self.trainer.data.matrix[rows].compress(self.columns, axis=1))
        sizes, sums = np.bincount(group[rows]), np.bincount(group[rows], added - added.mean())
        order = [each for each in np.argsort(-sizes) if sizes[each] and shown[each]]
        return {names[each]: float(sums[each] / sizes[each]) for each in order}


def _instance_selection(gene: KeepRates | Bits | None) -> str | None:
    """The kind of mask, as `Evolution` names it."""
    if isinstance(gene, KeepRates):
        return "cells" if any(gene.tilts) else "labels"
    return None if gene is None else "rows"
