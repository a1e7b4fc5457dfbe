"""The baseline: the user's current model if there is one, and the first genome. It settles the selection rate."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from fairgenml._errors import InputError, Remarks, SearchError, listing
from fairgenml._types import Array
from fairgenml.data._frames import as_frame, as_numbers, find_columns
from fairgenml.data._training_data import TrainingData
from fairgenml.decision._out_of_fold import BaselineOutput
from fairgenml.evaluation._folds import by_row, tested_rows
from fairgenml.evolution._population import Proposal
from fairgenml.learners._base import FittedLearner
from fairgenml.learners._own import OwnLearner, seeded, weighted
from fairgenml.metrics._counts import Counts, performance
from fairgenml.metrics._scores import scores_fall
from fairgenml.model._current import CurrentModel, ScoreColumn
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._budget import too_short
from fairgenml.search._problem import LEAST_SIGNAL, CurrentScores, Problem
from fairgenml.search._run import Run
from fairgenml.search._scoring import fit_all_rows, score_baseline
from fairgenml.search._settings import named_columns, needs_fitting
from fairgenml.search._trials import Archive, Trial

_TOO_GOOD = 0.995  # an AUC that outcomes about people do not reach, unless columns together give them away
_FAR_ABOVE = 0.03  # of AUC; tuning seldom gains so much on a plain LightGBM, and scoring one's own training rows does
_NO_MODEL = "Interrupted before the baseline was fitted, so there is no model."
_GIVEN_A_FRAME = (
    "\nYour own learner is given a DataFrame. If it needs an array, pass make_pipeline(VarianceThreshold(), learner)."
)
_ROWS_FOR_DRIFT = 100_000
_CUTS = 400  # at which a column of scores is tried, where the user gives none
HELD_BACK = 0.3  # of the rows, whose groups test a gain over the user's baseline


def score_current(run: Run, problem: Problem) -> tuple[Problem, CurrentScores | None]:
    """The user's baseline, and the problem with its output."""
    scored, budget = run.table.frozen, run.budget
    if needs_fitting(run.settings.baseline):
        run.progress.enter("scoring your baseline")
        job = _cross_validated(run.settings.baseline, run.table.subset.rows.X, problem)
        _, scored, reason, _ = run.reply(problem, job, budget.left_to_finish)
        if reason:
            raise _failed(reason)
        if scored is None and budget.interrupted:
            raise KeyboardInterrupt(_NO_MODEL)
        if scored is None:
            raise SearchError(
                f"time_budget={budget.seconds:g} is too short to cross-validate your baseline. Raise it, or pass the "
                "baseline in a FrozenEstimator, with rows that it was not trained on."
            )
    if scored is None:
        return problem, None
    _check_output(scored.output, problem.trainer.data, tested_rows(problem.folds))
    return run.share(replace(problem, current=scored.output)), scored


def score_frozen(baseline: Any, X: Any, data: TrainingData, remarks: Remarks) -> CurrentScores:
    """A frozen classifier, or columns of its output."""
    if named_columns(baseline):
        current = CurrentModel(_score_column(baseline, X, data, remarks), data.labels)
        return CurrentScores(current, BaselineOutput(*current.output(X)))
    current = CurrentModel(baseline, data.labels)
    try:
        return CurrentScores(current, BaselineOutput(*current.output(X)))
    except InputError:
        raise
    except Exception as error:  # a user's classifier may raise anything
        raise _failed(f"{type(error).__name__}: {error}") from error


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


def _cross_validated(estimator: Any, X: Any, problem: Problem) -> Job[CurrentScores]:
    """On the search's folds, and once on all rows. The drift is read from each fit's own training rows."""
    tasks = (partial(fit_current, estimator, X, number) for number in (None, *range(len(problem.folds))))
    (current, *outputs), (share, *of_folds) = zip(*(yield from in_workers(*tasks)), strict=True)
    rows = len(problem.trainer.data.y)
    output = BaselineOutput(*(by_row(problem.folds, part, rows) for part in zip(*outputs, strict=True)))
    # Where the folds train on other rows than the whole does, as out of time, the shares differ for that reason too.
    evenly = np.ptp(np.bincount(np.concatenate([train for train, _ in problem.folds]), minlength=rows)) == 0
    return CurrentScores(current, output, float(share - np.mean(of_folds)) if evenly else 0.0)


def fit_current(estimator: Any, X: Any, number: int | None, problem: Problem, deadline: float) -> tuple[Any, float]:
    """A fold's output, or with no fold the model of all rows; and the share of its own rows that it calls positive."""
    data = problem.trainer.data
    train, test = (np.arange(len(data.y)), None) if number is None else problem.folds[number]
    train = train[problem.trainer.instance_mask(None)[train]]
    fitted = seeded(estimator, problem.trainer.seed)
    # A worker has one core.
    fitted.set_params(**{name: 1 for name in fitted.get_params() if name.split("__")[-1] == "n_jobs"})
    weights = data.weights[train] if data.weighted else None
    fitted.fit(_safe_indexing(X, train), data.labels.decode(data.y[train]), **weighted(fitted, weights))
    current = CurrentModel(fitted, data.labels)
    own = train[np.random.default_rng(0).random(len(data.y))[train] * len(data.y) < _ROWS_FOR_DRIFT]
    selected = current.output(_safe_indexing(X, own))[1]
    share = float(np.average(selected, weights=data.weights[own]))
    return current if test is None else current.output(_safe_indexing(X, test)), share


def _check_output(output: BaselineOutput, data: TrainingData, tested: Array) -> None:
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


def _failed(reason: str) -> InputError:
    return InputError(
        f"The baseline failed on X ({reason}). It is given X and y as they came, so put any encoding in a Pipeline "
        "with it, and pass attributes that it does not read in s instead of in X."
    )


def fit_baseline(run: Run, problem: Problem) -> tuple[Archive, FittedLearner]:
    """Score the first learner with no masks, and fit it on all rows, so that there is a model whatever follows.

    It is the baseline, unless the user has their own. If that learner fails, the next takes its place.
    """
    budget, failures = run.budget, list[Trial]()
    run.progress.enter("scoring the baseline")
    for learner in problem.space.learners:
        proposal = Proposal(problem.space.starts(learner)[0], "start" if problem.current else "baseline")
        jobs: list[Job[Any]] = [
            in_workers(partial(fit_all_rows, proposal.genome)),
            score_baseline(problem, proposal.genome),
        ]
        fitted, scored = replies = run.replies(problem, jobs, budget.left_to_finish)
        if any(reply.status == "unfinished" for reply in replies):
            if budget.interrupted:
                raise KeyboardInterrupt(_NO_MODEL)
            raise too_short(run.settings, problem.space.shape, len(problem.folds), len(run.workers), budget)
        if fitted.value and scored.value:
            baseline, trial = scored.value
            first = Trial.of(proposal, scored._replace(value=trial))
            archive = Archive(problem.space, baseline, first, run.settings.by_clock, failures)
            _check_signal(run, problem, archive)
            return archive, fitted.value[0]
        failures.append(Trial.of(proposal, scored if fitted.value else fitted))
        if not run.checkpoint.find(problem.stage, proposal.genome):
            run.checkpoint.add(problem.stage, failures[-1], budget.elapsed)
    reasons = "; ".join(f"{trial.genome.learner}: {trial.reason}" for trial in failures)
    own = any(isinstance(learner, OwnLearner) for learner in problem.space.learners.values())
    raise SearchError(f"Every learner failed, so there is no model. {reasons}{_GIVEN_A_FRAME if own else ''}")


def _check_signal(run: Run, problem: Problem, archive: Archive) -> None:
    data, baseline_auc = problem.trainer.data, archive.baseline.point.metrics["auc"]
    auc, whose = archive.first.solved.point.metrics["auc"], "first genome" if problem.current else "baseline"
    if archive.baseline.signal < LEAST_SIGNAL:
        more = (
            "add rows" if run.table.subset.kept is None else f"raise time_budget, which allowed {len(data.y):,} rows,"
        )
        raise InputError(
            f"The data shows no signal: the {whose}'s cross-validated AUC is {auc:.3f}, which chance alone could give "
            f"on so many rows. Check that y lines up with X, or {more} or add informative columns."
        )
    if auc >= _TOO_GOOD and not data.leaks:
        run.remarks.alarm(
            f"The {whose}'s cross-validated AUC is {auc:.3f}, so some columns together may give the outcome away. The "
            f"strongest are {listing(data.strongest[:3])}. Name any that are recorded after the outcome in exclude."
        )
    if baseline_auc > auc + _FAR_ABOVE and not needs_fitting(run.settings.baseline):
        run.remarks.alarm(
            f"The baseline's AUC is {baseline_auc:.3f}, far above the first genome's {auc:.3f}. If it was trained on "
            "these rows, or reads columns that the search may not, no alternative can come near it. Search on rows "
            "that it has not seen, or pass a classifier that is not frozen."
        )
