"""The stages before evolution: the baseline, which settles the selection rate, and the group model."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

from fairgenml._errors import InputError, SearchError, listing
from fairgenml.evaluation._folds import tested_rows
from fairgenml.evaluation._group_model import GROUP_FOLDS, GroupModel
from fairgenml.evolution._population import Proposal
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._archive import Archive
from fairgenml.search._current import Scored, check_output, cross_validated, failed, needs_fitting
from fairgenml.search._pilot import too_short
from fairgenml.search._problem import LEAST_SIGNAL, Problem
from fairgenml.search._run import Run, Table
from fairgenml.search._scoring import fit_all_rows, fit_groups, score_baseline
from fairgenml.search._trial import Trial

_TOO_GOOD = 0.995  # an AUC that outcomes about people do not reach, unless columns together give them away
_FLATTERED = 0.03  # of AUC; tuning seldom gains so much on a plain LightGBM, and scoring one's own training rows does
_NO_MODEL = "Interrupted before the baseline was fitted, so there is no model."


def score_current(run: Run, table: Table, problem: Problem) -> tuple[Problem, Scored | None]:
    """The user's baseline, and the problem with its output."""
    scored, budget = table.frozen, run.budget
    if needs_fitting(run.settings.baseline):
        run.progress.enter("scoring your baseline")
        job = cross_validated(run.settings.baseline, table.subset.rows.X, problem)
        _, scored, reason, _ = run.reply(problem, job, budget.left_to_finish)
        if reason:
            raise failed(reason)
        if scored is None and budget.interrupted:
            raise KeyboardInterrupt(_NO_MODEL)
        if scored is None:
            raise SearchError(
                f"time_budget={budget.seconds:g} is too short to cross-validate your baseline. Raise it, or pass the "
                "baseline in a FrozenEstimator, with rows that it was not trained on."
            )
    if scored is None:
        return problem, None
    check_output(scored.output, problem.trainer.data, tested_rows(problem.folds))
    return run.share(replace(problem, current=scored.output)), scored


def fit_baseline(run: Run, table: Table, problem: Problem) -> tuple[Archive, FittedLearner]:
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
            _check_signal(run, table, problem, archive)
            return archive, fitted.value[0]
        failures.append(Trial.of(proposal, scored if fitted.value else fitted))
        if not run.checkpoint.find(problem.stage, proposal.genome):
            run.checkpoint.add(problem.stage, failures[-1], budget.elapsed)
    reasons = "; ".join(f"{trial.genome.learner}: {trial.reason}" for trial in failures)
    raise SearchError(f"Every learner failed, so there is no model. {reasons}")


def _check_signal(run: Run, table: Table, problem: Problem, archive: Archive) -> None:
    data, baseline_auc = problem.trainer.data, archive.baseline.point.metrics["auc"]
    auc, whose = archive.first.solved.point.metrics["auc"], "first genome" if problem.current else "baseline"
    if archive.baseline.signal < LEAST_SIGNAL:
        more = "add rows" if table.subset.kept is None else f"raise time_budget, which allowed {len(data.y):,} rows,"
        raise InputError(
            f"The data shows no signal: the {whose}'s cross-validated AUC is {auc:.3f}, which chance alone could give "
            f"on so many rows. Check that y lines up with X, or {more} or add informative columns."
        )
    if auc >= _TOO_GOOD and not data.leaks:
        run.remarks.alarm(
            f"The {whose}'s cross-validated AUC is {auc:.3f}, so some columns together may give the outcome away. The "
            f"strongest are {listing(data.strongest[:3])}. Name any that are recorded after the outcome in exclude."
        )
    if baseline_auc > auc + _FLATTERED and not needs_fitting(run.settings.baseline):
        run.remarks.alarm(
            f"The baseline's AUC is {baseline_auc:.3f}, far above the first genome's {auc:.3f}. If it was trained on "
            "these rows, or reads columns that the search may not, no alternative can come near it. Search on rows "
            "that it has not seen, or pass a classifier that is not frozen."
        )


def fit_group_model(run: Run, problem: Problem, archive: Archive) -> tuple[Problem, GroupModel | None]:
    """In at most half of the time that is left, unless stored trials need it. Without it there is no shift."""
    budget, needed = run.budget, run.checkpoint.has_shifts
    if not problem.shifted_attributes:
        return problem, None
    run.progress.enter("fitting the group model", archive)
    kept_back = 0.0 if needed or budget.seconds == math.inf else (budget.left_to_finish() - 1) / 2
    job = in_workers(*(partial(fit_groups, number) for number in range(GROUP_FOLDS)))
    _, fits, reason, _ = run.reply(problem, job, partial(budget.left_to_finish, kept_back))
    if fits:
        model = GroupModel.of(problem.trainer.data, problem.shifted_attributes, problem.trainer.seed, fits)
        return run.share(replace(problem, membership=model.membership)), model
    if needed and budget.interrupted:
        raise KeyboardInterrupt("Interrupted before the stored genomes could be used, so there is no model.")
    cause = f"failed ({reason})" if reason else "could not be fitted in time"
    remedy = "Run again, with more memory if that was the cause." if reason else "Raise time_budget."
    if needed:
        raise SearchError(f"The checkpoint's genomes need the group model, which {cause}. {remedy}")
    if not budget.interrupted:
        run.remarks.warn(
            f"The group model {cause}, so there is no shift, and closing a gap costs more accuracy. {remedy}"
        )
    return problem, None
