"""Another model from a finished search: a point of its front, or any of its trials."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, SearchError
from fairgenml._types import Array, Json
from fairgenml.data._rows import Rows
from fairgenml.data._training import BASELINE_OUTPUT
from fairgenml.decision._evolve import FULL, evolve, front_unfairness, trace_front
from fairgenml.decision._objective import Rate
from fairgenml.decision._weights import OperatingPoint
from fairgenml.evaluation._folds import FoldScores, make_folds, pool_scores, tested_rows
from fairgenml.evaluation._group_model import GROUP_FOLDS, GroupModel, fit_group_fold
from fairgenml.evaluation._trainer import PipelineSpec, Trainer
from fairgenml.evolution._genome import Genome
from fairgenml.model._fitted import Fitted
from fairgenml.model._rule import Calibration
from fairgenml.search._baseline import HELD_BACK
from fairgenml.search._findings import Standing
from fairgenml.search._migrations import migrated, stored_reading
from fairgenml.search._sampling import OtherRows, Sampler
from fairgenml.search._settings import Settings
from fairgenml.search._winner import Winner

_NO_MARGIN = (
    "A point of the front is the best of many estimates, and has no margin. So a constraint that it meets may not hold "
    "on new rows. Audit them, or fit again with constraints near this point's figures."
)
_ONE_OF_MANY = (
    "A trial's estimates are one of many, on the folds that chose its rule. So a constraint that it meets may not "
    "hold on new rows. Audit them."
)


class Refit:
    """The search's rows, checked again, since a model holds none of them.

    If they are read otherwise today than they were then, a stored decision rule no longer fits, and is evolved again.
    """

    def __init__(self, settings: Settings, fitted: Fitted, rows: Rows) -> None:
        record = self._record = fitted.record
        of_baseline = [name for name, reason in record.data.withheld.items() if reason == BASELINE_OUTPUT]
        if isinstance(settings.cv, str):  # a loaded model has no splitter
            settings = replace(settings, cv=record.run.folds)
        if record.data.clustered and rows.groups is None:
            raise InputError("The search kept each person's rows together. Pass the same groups= that fit was given.")
        sampler = Sampler(settings, rows, record.run.seed)
        self._subset = sampler.subset(record.data.most_rows)
        self._remarks = Remarks(record.notices)
        data = settings.check_data(self._subset.rows, self._remarks, of_baseline)
        then = stored_reading(settings, self._subset.rows, data, record.data.fingerprint)
        if then is None or sampler.shape[0] != record.data.rows:
            raise InputError(
                "These are not the rows that the search ran on. Pass the same X, y and s, with any sample_weight, "
                "group_probabilities and groups, in the same order."
            )
        self._then, self._now = then, data.reading()
        self._data = data.holding_back(HELD_BACK, record.run.seed) if record.baseline.given else data
        self._settings = settings.with_learners(fitted.trials["learner"])
        self._others = OtherRows.of(sampler, self._subset, self._data) if record.data.other_rows else None
        self._fitted, self._X = fitted, self._subset.rows.X
        self._trainer = Trainer(self._data, self._settings.learners, record.run.seed)
        self._space = self._settings.space(self._data, training_rows=len(self._data.y))

    def front_point(self, position: int) -> Fitted:
        recipe, row = self._record.front[position], self._fitted.front.iloc[position]
        point = self._stored_point(recipe, row)
        if "unfairness" in recipe:  # the front's may be that of a constraint; None is undefined
            point.metrics["unfairness"] = math.nan if recipe["unfairness"] is None else recipe["unfairness"]
        specs = [self._spec(genome) for genome in (recipe["genome"], *recipe["others"])]
        trials, group_model = recipe["trials"], self._group_model() if point.weights.by_label else None
        if self._then != self._now:
            point = self._evolved(specs, group_model, row["selection_rate"], row["unfairness"])
        why = f"It was picked from the Pareto front, as point {position}."
        ratios = self._ratios(row if self._then == self._now else {})
        others = None
        if self._others is None:
            winner = self._winner(specs, point, group_model, recipe["fits"])
        else:
            others = self._others.drawn(self._record.data.other_rows)
            trainer, (train, _) = self._others.trainer(others, self._trainer)
            spec = replace(specs[0], params=recipe["params"], instances=None)
            winner = Winner.of(self._trainer, [spec], [[trainer.fit(spec, train, math.inf)]], point, group_model)
        return self._as_result(winner, trials, _NO_MARGIN, why, ratios, others, position)

    def trial(self, number: int) -> Fitted:
        """With the weights that the search gave it; or if it was not scored in full, with some evolved now."""
        if self._fitted.recipes is None:
            raise InputError(
                "This model is from a release that did not store each trial. Use from_front, or fit again."
            )
        recipe, row = self._fitted.recipes[number], self._fitted.trials.iloc[number]
        spec, scored = self._spec(recipe["genome"]), row["status"] == "ok" and self._then == self._now
        shifts = recipe["weights"]["by_label"] if scored else self._record.run.shifted_attributes
        group_model = self._group_model() if shifts else None
        try:
            if scored:
                point = self._stored_point(recipe, row)
            else:
                point = self._evolved([spec], group_model, self._record.winner.scores["selection_rate"])
            winner = self._winner([spec], point, group_model, 1)
        except InputError:
            raise
        except Exception as error:  # a user's learner may raise anything
            raise SearchError(
                f"Trial {number} cannot be fitted ({type(error).__name__}: {error}). Pick another."
            ) from error
        why = f"It was picked from the trials, as trial {number}."
        return self._as_result(winner, [number], _ONE_OF_MANY, why, self._ratios(row if scored else {}))

    def _stored_point(self, recipe: Json, row: pd.Series) -> OperatingPoint:
        return OperatingPoint.from_json(recipe, {name: float(row[name]) for name in self._record.baseline.scores})

    def _ratios(self, row: Any) -> dict[str, float]:
        names = self._record.winner.ratios | self._record.baseline.ratios
        return {name: float(row[name]) for name in names if name in row}

    def _spec(self, genome: Json) -> PipelineSpec:
        return self._space.decode(migrated(Genome.from_json(genome), self._then, self._now, self._space))

    def _group_model(self) -> GroupModel:
        given = self._data, self._record.run.shifted_attributes, self._record.run.seed
        return GroupModel.of(*given, [fit_group_fold(*given, number, math.inf) for number in range(GROUP_FOLDS)])

    def _evolved(
        self, specs: list[PipelineSpec], group_model: GroupModel | None, rate: float, level: float | None = None
    ) -> OperatingPoint:
        """At a selection rate: the best for the search's objective, or the point of a new front nearest to a level."""
        settings, data, seed = self._settings, self._data, self._record.run.seed
        folds, in_parts = make_folds(self._subset.cv, data, self._X, seed)[0], self._space.weighs_columns
        objective = settings.objective_for(data).on_rows(data, tested_rows(folds), Remarks(silent=True))
        held = Rate.held(objective.positive_share(rate)) if objective.tune_threshold else None
        objective = replace(objective.against(self._record.baseline.scores), rate=held)
        fits = ([self._trainer.score_fold(spec, fold, math.inf, in_parts)[0] for spec in specs] for fold in folds)
        membership = group_model.membership if group_model else None
        rows = pool_scores(data, folds, list(map(FoldScores.mean, fits)), membership)
        point = evolve(rows, objective, FULL, seed).point
        if level is None or held is None:
            return point
        points = (each.point for each in trace_front(rows, objective, point, seed, math.inf))
        return min(points, key=lambda each: abs(front_unfairness(each.metrics, objective) - level))

    def _winner(
        self, specs: list[PipelineSpec], point: OperatingPoint, group_model: GroupModel | None, fits: int
    ) -> Winner:
        parts = [np.arange(len(self._data.y))]
        folds, fresh = make_folds(self._subset.cv, self._data, self._X, self._record.run.seed)
        if fits > 1:
            parts = [train for train, _ in (fresh if fresh and self._record.winner.rescored else folds)[:fits]]
        learners = [[self._trainer.fit(spec, rows, math.inf) for rows in parts] for spec in specs]
        winner = Winner.of(self._trainer, specs, learners, point, group_model)
        if len(folds) > 1:
            fold_models = [[self._trainer.fit(spec, train, math.inf) for train, _ in folds[:2]] for spec in specs]
            winner = winner.with_stability(specs, fold_models, lambda: math.inf)
        if not self._settings.evolution.tune_threshold:
            return winner
        # It holds the rate by its calibration, so that its threshold is the one in the table.
        moved = winner.holding_rate(tested_rows(folds), 0.0, lambda: math.inf).point
        slope, intercept = point.calibration
        intercept += float(point.calibration.margin(point.cut) - point.calibration.margin(moved.cut))
        return replace(winner, point=moved._replace(calibration=Calibration(slope, intercept)))

    def _as_result(
        self,
        winner: Winner,
        trials: list[int],
        doubt: str,
        why: str,
        ratios: dict[str, float],
        others: Array | None = None,
        point: int | None = None,
    ) -> Fitted:
        """The same search's result, with another winner. `doubt` is warned of if it meets any bound."""
        record, scores = self._record, winner.point.metrics
        bounds = [bound.against(record.baseline.scores) for bound in self._settings.objective_for(self._data).bounds]
        doubts = [doubt] if any(bound.holds(scores[bound.subject]) for bound in bounds) else []
        matched = record.baseline.selecting(scores["selection_rate"])
        standing = Standing(
            scores, record.baseline.scores, matched, bounds, record.run.floor, self._data.labels, doubts
        )
        described = winner.describe(
            standing,
            trials,
            rescored=False,
            noise=record.winner.noise,
            why=[why],
            ratios=ratios,
            other_rows=0 if others is None else int(others.sum()),
            point=point,
        )
        favourable = record.data.labels[self._data.labels.favours_positive]
        data = replace(
            record.data,
            favourable=favourable,
            withheld=self._data.withheld,
            sensitive_columns=self._data.sensitive_columns,
        )
        return replace(
            self._fitted,
            predictor=winner.predictor,
            instance_mask=self._subset.spread(winner.instance_mask, others),
            record=replace(record, winner=described, data=data, notices=list(self._remarks)),
        )
