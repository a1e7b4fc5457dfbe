"""Fits that compete with nothing, and only show prices: of dropping each column, and of a model that can be read."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.decision._estimate import ratios_selecting
from fairgenml.evaluation._folds import FoldScores
from fairgenml.evaluation._trainer import PipelineSpec
from fairgenml.learners._additive import Additive
from fairgenml.learners._lightgbm import LightGBM, column_share
from fairgenml.parallel._scheduler import in_workers
from fairgenml.search._problem import Baseline, Problem, effective_rows
from fairgenml.search._run import Run, cause
from fairgenml.search._trials import Archive

# Taking a column's part out of the score would be free. But a refit makes up for much of it from the other columns, so
# that would overstate the loss several times over. Small trees show what large ones would, in a third of the time.
_SMALL: Json = {"n_estimators": 30, "learning_rate": 0.25, "reg_lambda": 1.0}
_MOST_COLUMNS, _MOST_ROWS = 40, 30_000
_SHARE, _SHARE_WITHOUT_FAIRNESS = 0.15, 0.05  # of the time that is left, at most, for each of the two


class WhatIf(NamedTuple):
    """Figures are AUC and each group's ratio. What there was no time for is missing."""

    all_columns: dict[str, float]
    without_column: dict[str, Json]
    unreadable_auc: float | None


def fit_what_ifs(run: Run, problem: Problem, archive: Archive) -> WhatIf:
    share = _SHARE if archive.baseline.objective.seeks_fairness else _SHARE_WITHOUT_FAIRNESS

    def allowance() -> Callable[[], float]:
        left = run.budget.left_to_finish()
        return partial(run.budget.left_to_finish, (1 - share) * left if left < math.inf else 0.0)

    run.progress.enter("refitting without each column", archive)
    refits = _without_each_column(run, problem, archive.baseline, allowance())
    return WhatIf(*refits, _unreadable(run, problem, allowance()) if Additive.name in problem.space.learners else None)


def _without_each_column(
    run: Run, problem: Problem, baseline: Baseline, seconds_left: Callable[[], float]
) -> tuple[dict[str, float], dict[str, Json]]:
    """The columns that the trees use most come first. One that they never use needs no refit."""
    names = [column.name for column in problem.trainer.data.columns]
    if len(names) < 2 or baseline.objective.rate is None:
        return {}, {}
    replies = [run.reply(problem, in_workers(partial(_refit, None, baseline)), seconds_left)]
    figures, gains = replies[0].value[0] if replies[0].value else ({}, np.empty(0))
    order = [each for each in np.argsort(-gains, kind="stable")[:_MOST_COLUMNS].tolist() if gains[each]]
    replies += run.replies(problem, [in_workers(partial(_refit, each, baseline)) for each in order], seconds_left)
    found = {names[each]: figures for each in np.flatnonzero(gains == 0)}
    found |= {names[each]: reply.value[0][0] for each, reply in zip(order, replies[1:], strict=True) if reply.value}
    if missing := [reply for reply in replies if not reply.value]:
        run.remarks.notice(
            f"column_effects_ lacks {len(names) - len(found):,} of the columns, {cause(missing[0].reason)}."
        )
    return figures, found


def _refit(dropped: int | None, baseline: Baseline, problem: Problem, deadline: float) -> tuple[Json, Array]:
    """The figures, and how much each column lowered the loss."""
    trainer, shape = problem.lightgbm, problem.space.shape
    params = _SMALL | {"num_leaves": int(np.clip(shape.rows // 500, 4, 15)), "colsample_bytree": column_share(shape)}
    # Barred, and not masked, so that all the refits share one binned table.
    params["interaction_constraints"] = [[each for each in range(shape.columns) if each != dropped]]
    scores, gains = [], np.zeros(shape.columns)
    for train, test in problem.folds:
        fold = train[:: math.ceil(effective_rows(trainer.data.y[train]) / _MOST_ROWS)], test
        own, _, learner = trainer.score_fold(PipelineSpec(LightGBM.name, params, {}), fold, deadline)
        scores.append(own)
        gains += learner.estimator.feature_importance("gain")
    rows, objective = problem.pooled(scores), baseline.objective
    assert objective.rate is not None
    return {"auc": rows.auc()} | ratios_selecting(objective.rate.share, rows, objective), gains


def _unreadable(run: Run, problem: Problem, seconds_left: Callable[[], float]) -> float | None:
    """The best AUC of a default LightGBM, a tuned one and their average, on the folds that judge the winner."""
    problem, (default, *_, tuned) = problem.fresh or problem, LightGBM().starts(problem.space.shape)
    run.progress.enter("fitting a model that cannot be read, to compare")
    folds = range(len(problem.folds))
    jobs = [in_workers(*(partial(_score, params, number) for number in folds)) for params in (tuned, default)]
    found = [reply.value for reply in run.replies(problem, jobs, seconds_left) if reply.value]
    average = list(map(FoldScores.mean, zip(*found, strict=True)))
    return max(problem.pooled(scores).auc() for scores in (*found, average)) if found else None


def _score(params: Json, number: int, problem: Problem, deadline: float) -> FoldScores:
    return problem.lightgbm.score_fold(PipelineSpec(LightGBM.name, params, {}), problem.folds[number], deadline)[0]
