"""The setting `baseline`: the user's current model, and its output on rows that it was not trained on."""

from __future__ import annotations

import math
import numbers
import re
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing

from fairgenml._errors import InputError, Remarks
from fairgenml._types import Array
from fairgenml.data._frames import as_frame, as_numbers, find_columns
from fairgenml.data._training_data import TrainingData
from fairgenml.decision._out_of_fold import BaselineOutput
from fairgenml.evaluation._folds import by_row
from fairgenml.learners._own import seeded, weighted
from fairgenml.metrics._counts import Counts, performance
from fairgenml.metrics._scores import scores_fall
from fairgenml.model._current import CurrentModel, ScoreColumn
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._problem import Problem

_ROWS_FOR_DRIFT = 100_000
_CUTS = 400  # at which a column of scores is tried, where the user gives none


class Scored(NamedTuple):
    """The user's baseline, with its output on each row."""

    model: CurrentModel
    output: BaselineOutput
    drift: float = 0.0  # how much more of the rows it calls positive, fitted on all of them, than its fold models do


def check_baseline(baseline: Any) -> None:
    if baseline is None or named_columns(baseline):
        return
    scoring = hasattr(baseline, "predict_proba") or hasattr(baseline, "decision_function")
    if isinstance(baseline, type) or not (scoring and hasattr(baseline, "predict") and hasattr(baseline, "get_params")):
        raise InputError(
            "baseline must be an instance of a scikit-learn classifier with predict_proba or decision_function, or "
            'name a column of X that holds your model\'s scores, as in "score", ("score", 0.2) with its cut-off, or '
            f'("score", "decision"); an array\'s columns are "x0", "x1" and so on. It is {baseline!r:.200}.'
        )


def named_columns(baseline: Any) -> list[str]:
    """Those of X that the setting names; none if it is a classifier."""
    match baseline:
        case str():
            return [baseline]
        case (str(scores), str(decisions)):
            return [scores, decisions]
        case (str(scores), numbers.Real() as cut) if math.isfinite(cut):
            return [scores]
    return []


def check_not_text(baseline: Any, X: Any) -> None:
    if isinstance(baseline, str) and re.fullmatch(r"[A-Z]\w*\(.*\)", baseline) and baseline not in as_frame(X):
        raise InputError(
            f"baseline is only the text {baseline!r:.60}…, as a loaded model has it. Give it the classifier again, "
            "with set_params(baseline=...)."
        )


def needs_fitting(baseline: Any) -> bool:
    return not (baseline is None or named_columns(baseline) or isinstance(baseline, FrozenEstimator))


def as_it_is(baseline: Any, X: Any, data: TrainingData, remarks: Remarks) -> Scored:
    """A frozen classifier, or columns of its output."""
    if named_columns(baseline):
        current = CurrentModel(_score_column(baseline, X, data, remarks), data.labels)
        return Scored(current, BaselineOutput(*current.output(X)))
    current = CurrentModel(baseline, data.labels)
    try:
        return Scored(current, BaselineOutput(*current.output(X)))
    except InputError:
        raise
    except Exception as error:  # a user's classifier may raise anything
        raise failed(f"{type(error).__name__}: {error}") from error


def cross_validated(estimator: Any, X: Any, problem: Problem) -> Job[Scored]:
    """On the search's folds, and once on all rows. The drift is read from each fit's own training rows."""
    tasks = (partial(fit_current, estimator, X, number) for number in (None, *range(len(problem.folds))))
    (current, *outputs), (share, *of_folds) = zip(*(yield from in_workers(*tasks)), strict=True)
    rows = len(problem.trainer.data.y)
    output = BaselineOutput(*(by_row(problem.folds, part, rows) for part in zip(*outputs, strict=True)))
    # Where the folds train on other rows than the whole does, as out of time, the shares differ for that reason too.
    evenly = np.ptp(np.bincount(np.concatenate([train for train, _ in problem.folds]), minlength=rows)) == 0
    return Scored(current, output, float(share - np.mean(of_folds)) if evenly else 0.0)


def failed(reason: str) -> InputError:
    return InputError(
        f"The baseline failed on X ({reason}). It is given X and y as they came, so put any encoding in a Pipeline "
        "with it, and pass attributes that it does not read in s instead of in X."
    )


def check_output(output: BaselineOutput, data: TrainingData, tested: Array) -> None:
    scores, selected = output.take(tested)
    if not np.isfinite(scores).all():
        raise InputError(
            "The baseline gives scores that are not finite. Mend it, or drop the rows that it cannot score."
        )
    if selected.all() or not selected.any():
        raise InputError(
            f"The baseline gives every row the outcome {data.labels.names[int(selected[0])]!r}, so no group is behind "
            "and there is no selection rate to match. Give it the cut-off that you use: wrap a classifier in "
            "scikit-learn's FixedThresholdClassifier, or give a column of scores its cut-off."
        )
    if scores_fall(scores, data.y[tested], selected):
        raise InputError(
            f"The baseline's scores or its decisions run against the positive class, {data.labels.names[1]!r}. Check "
            "that it was trained on the same labels as y, and that its decisions are written in them."
        )


def fit_current(estimator: Any, X: Any, number: int | None, problem: Problem, deadline: float) -> tuple[Any, float]:
    """A fold's output, or with no fold the model of all rows; and the share of its own rows that it calls positive."""
    data = problem.trainer.data
    train, test = (np.arange(len(data.y)), None) if number is None else problem.folds[number]
    train = train[problem.trainer.instance_mask(None)[train]]
    fitted = seeded(estimator, problem.trainer.seed)
    fitted.set_params(
        **{name: 1 for name in fitted.get_params() if name.split("__")[-1] == "n_jobs"}
    )  # a worker's share
    weights = data.weights[train] if data.weighted else None
    fitted.fit(_safe_indexing(X, train), data.labels.decode(data.y[train]), **weighted(fitted, weights))
    current = CurrentModel(fitted, data.labels)
    own = train[np.random.default_rng(0).random(len(data.y))[train] * len(data.y) < _ROWS_FOR_DRIFT]
    selected = current.output(_safe_indexing(X, own))[1]
    share = float(np.average(selected, weights=data.weights[own]))
    return current if test is None else current.output(_safe_indexing(X, test)), share


def _score_column(baseline: Any, X: Any, data: TrainingData, remarks: Remarks) -> ScoreColumn:
    (name, *decisions), frame = named_columns(baseline), as_frame(X)
    values = as_numbers(frame[find_columns(name, frame, "baseline")[0]], f"The baseline's column {name!r}")
    falls, positive = scores_fall(values, data.y, data.y), data.labels.names[1]
    if falls:
        remarks.notice(f"The baseline's scores in {name!r} fall with the outcome {positive!r}, so low ones predict it.")
    centre = None if 0 <= values.min() <= values.max() <= 1 else float(values.mean())
    cut = None if isinstance(baseline, str) or decisions else float(baseline[1])
    column = ScoreColumn(name, next(iter(decisions), None), cut, -1 if falls else 1, centre, float(values.std()) or 1.0)
    if not isinstance(baseline, str):
        return column
    cuts = np.unique(np.quantile(column.sign * values, np.linspace(0, 1, _CUTS), method="lower"))
    counts = Counts.sweep(
        data.y, column.sign * values, np.zeros(len(values), int), 1, np.nextafter(cuts, np.inf), data.weights
    )
    cut = column.sign * float(cuts[performance("mcc", counts.total()).argmax()])
    remarks.warn(
        f"The baseline has no cut-off, so it is taken to predict {positive!r} {'below' if falls else 'above'} {cut:g}, "
        f"where its MCC is highest. That sets its selection rate. Give the cut-off that you use, as in "
        f"baseline=({name!r}, {cut:g})."
    )
    return replace(column, cut=cut)
