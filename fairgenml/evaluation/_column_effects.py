"""Which columns carry most of the gap between groups and least of the signal. A search tries dropping those first.

One small LightGBM gives each column's exact contribution to each row's score. Taking a column's contributions off the
scores shows roughly what dropping it would do, with no refit.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.evaluation._folds import Fold, pool_scores
from fairgenml.evaluation._trainer import PipelineSpec, Trainer
from fairgenml.learners._base import Shape
from fairgenml.learners._boosting import LightGBM
from fairgenml.metrics._counts import Counts, divide
from fairgenml.metrics._matching import cut_selecting
from fairgenml.metrics._roc import Curve

_MOST_ROWS, _MOST_CELLS = 30_000, 3_000_000  # to learn from, and again to measure on
_MOST_MEASURED = 60  # columns; those with the largest contributions
_SETTINGS = {"n_estimators": 50, "learning_rate": 0.15, "num_leaves": 12}
_LEAST_SIGNAL = 0.002  # of AUC; or a column that carries next to nothing of either would come first


def drop_priorities(trainer: Trainer, fold: Fold, objective: Objective, deadline: float) -> tuple[float, ...]:
    """For each column, the gap that goes with it for each unit of AUC that does; 0 where the gap would not shrink."""
    data, generator = trainer.data, np.random.default_rng(trainer.seed)
    most = min(_MOST_ROWS, _MOST_CELLS // len(data.columns))
    train, test = (np.sort(generator.permutation(rows)[:most]) for rows in fold)
    sample, learner = data.take(np.append(train, test)), LightGBM()
    train, test = np.split(np.arange(len(sample.y)), [len(train)])
    params = learner.starts(Shape(len(train), len(data.columns), len(data.columns)))[0] | _SETTINGS
    fitted = Trainer(sample, {learner.name: learner}, trainer.seed).fit(
        PipelineSpec(learner.name, params, {}), train, deadline
    )
    contributions = fitted.estimator.predict(sample.matrix[test], pred_contrib=True)
    rows, place = pool_scores(sample, [(train, test)], [contributions.sum(axis=1)]), sample.entries(test).place
    (gap, signal), priorities = _gap_and_signal(rows, objective), np.zeros(len(data.columns))
    for column in np.argsort(-contributions[:, :-1].std(axis=0), kind="stable")[:_MOST_MEASURED]:
        gap_left, signal_left = _gap_and_signal(
            replace(rows, scores=rows.scores - contributions[place, column]), objective
        )
        priorities[column] = max(gap - gap_left, 0) / (max(signal - signal_left, 0) + _LEAST_SIGNAL)
    return tuple(np.nan_to_num(priorities).round(4).tolist())


def _gap_and_signal(rows: OutOfFold, objective: Objective) -> tuple[float, float]:
    """The gap is the spread of the groups' rates at the baseline's selection rate. Groups weigh by their size, since
    the widest gap, which small groups set, is too noisy to rank columns by."""
    assert objective.baseline_share is not None
    cut = cut_selecting(objective.baseline_share, rows.scores, rows.weights)
    selected = np.zeros(len(rows.y), bool) if cut is None else rows.scores >= cut
    counts = Counts.of(rows.y, selected, rows.groups.cell, rows.groups.n_cells, rows.weights)
    spreads = (
        _spread(*counts.merged(objective.comparisons[attribute].membership).fraction(rate))
        for attribute, rate in objective.watched_rates()
    )
    return sum(spreads), Curve.of(rows.y, rows.scores, rows.weights).auc


def _spread(hits: Array, sizes: Array) -> float:
    squares = sizes * (divide(hits, sizes) - divide(hits.sum(), sizes.sum())) ** 2
    return float(np.sqrt(divide(np.nansum(squares), sizes.sum())))
