"""Hold the model to the selection rate that was estimated for it.

An average, or a fit on all rows, has less noise than the fold models that its rule was solved on. So it selects up to a
point more or fewer, which on a large table is several standard errors. A selection rate needs no labels, so it can be
read from the training rows, once what the learners have memorised of them is allowed for.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._solution import OperatingPoint
from fairgenml.evaluation._folds import Fold, tested_rows
from fairgenml.metrics._roc import Curve
from fairgenml.model._average import Average, mean_score
from fairgenml.search._winner import Winner

# AUC on the training rows, less that out of fold. Beyond these, those rows' rate errs by more than the drift: for a fit
# on all rows, and for fold models, whose memory can be measured on the rows that each left out.
_MOST_MEMORISED, _MOST_MEMORISED_BY_FOLDS = 0.025, 0.08
_ROWS_A_BATCH, _MOST_ROWS, _FEWEST_ROWS = 10_000, 200_000, 50_000  # in fewer, a sample's own error is as large


def without_drift(
    model: Winner, folds: Sequence[Fold], seconds_left: Callable[[], float], more: float = 0.0
) -> OperatingPoint:
    """The model's point, moved to select its estimated share of new rows; or as it is, where that cannot be told.

    It calls `more` of them positive, to follow a user's baseline that drifts too.
    """
    data, point, fits = model.trainer.data, model.point, len(model.learners[0])
    tested = tested_rows(folds)
    tested = tested[model.trainer.instance_mask(None)[tested]]
    rows, batches = np.random.default_rng(0).permutation(tested)[:_MOST_ROWS], [np.empty((1 + fits, 0))]
    for start in range(0, len(rows), _ROWS_A_BATCH):
        if seconds_left() > 0:
            batches.append(_scores(model, data.matrix[rows[start : start + _ROWS_A_BATCH]]))
    whole, *by_fold = np.hstack(batches)
    rows = rows[: len(whole)]
    if len(rows) < min(len(tested), _FEWEST_ROWS) or not 0 < data.y[rows].sum() < len(rows):
        return point
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    memorised = Curve.of(data.y[rows], whole, weights).auc - point.metrics["auc"]
    if memorised > (_MOST_MEMORISED_BY_FOLDS if fits > 1 else _MOST_MEMORISED):
        return point
    share = point.metrics["selection_rate"] if data.labels.favours_positive else 1 - point.metrics["selection_rate"]
    if fits > 1:
        selected = np.array([point.selects(scores) for scores in by_fold])
        unseen = np.array([np.isin(rows, test) for _, test in folds[:fits]])
        share += np.average(selected.mean(axis=0), weights=weights) - np.average(selected, weights=unseen * weights)
    return point.selecting(share + more, whole, weights)


def _scores(model: Winner, matrix: Array) -> Array:
    """The shifted scores of the whole model, and then of its learners of each fold."""
    matrix, learner, fits = matrix.compress(model.columns, axis=1), model.predictor.learner, len(model.learners[0])
    each = [member.scores(matrix) for member in (learner.members if isinstance(learner, Average) else [learner])]
    means = np.array([mean_score(each), *(mean_score(each[fold::fits]) for fold in range(fits))])
    return model.predictor.rule.shifted(means, matrix)
