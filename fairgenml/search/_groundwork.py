"""The stages before evolution: the baseline, and what shifts or feature masks are made from."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

from fairgenml._errors import InputError, SearchError, listing
from fairgenml.decision._out_of_fold import BaselineOutput
from fairgenml.evaluation._folds import by_row
from fairgenml.evaluation._group_model import GROUP_FOLDS, GroupModel
from fairgenml.evolution._population import Proposal
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.parallel._scheduler import Job, in_workers, run_jobs
from fairgenml.search._archive import Archive
from fairgenml.search._current import cross_validated, failed, needs_fitting
from fairgenml.search._pilot import too_short
from fairgenml.search._run import Run
from fairgenml.search._scoring import (
    fit_folds,
    fit_groups,
    rank_columns,
    refit,
    score,
    score_baseline,
    solve_baseline,
)
from fairgenml.search._trial import Trial

_MOST_SCORED_AGAIN = 50  # a generation or two
_OUTDATED = "scored by an earlier release, whose figures do not hold today"
_TOO_GOOD = 0.995  # an AUC that outcomes about people do not reach, unless columns together give them away
_FLATTERED = 0.03  # of AUC; tuning seldom gains so much on a plain LightGBM, and scoring one's own training rows does


def cross_validate_current(run: Run, archive: Archive) -> Run:
    """The user's baseline, unless it is scored as it is."""
    if not needs_fitting(run.settings.baseline):
        return run
    run.progress.enter("scoring your baseline", archive)
    jobs, budget = [cross_validated(run.settings.baseline, run.subset.rows.X, run.problem)], run.budget
    reply = dict(run_jobs(run.workers, run.problem.stage, jobs, budget.left_for_baseline, run.progress.refresh)).get(0)
    if reply is None and budget.interrupted:
        raise KeyboardInterrupt("Interrupted before the baseline was fitted, so there is no model.")
    if reply is None:
        raise SearchError(
            f"time_budget={budget.seconds:g} is too short to cross-validate your baseline. Raise it, or pass the "
            "baseline in a FrozenEstimator, with rows that it was not trained on."
        )
    if reply.value is None:
        raise failed(reply.reason)
    return run.with_current(reply.value)


def fit_baseline(run: Run, archive: Archive) -> tuple[Trial, FittedLearner]:
    """Score the first learner with no masks, and fit it on all rows, so that there is a model whatever follows.

    It is the baseline, unless the user has their own. If that learner fails, the next takes its place.
    """
    problem, budget = run.problem, run.budget
    run.progress.enter("scoring the baseline", archive)
    for learner in problem.space.learners:
        proposal = Proposal(problem.space.starts(learner)[0], "start" if run.current else "baseline")
        stored = run.checkpoint.find(problem.stage, proposal.genome)
        jobs: list[Job[Any]] = [refit(proposal.genome)] + ([] if stored else [score_baseline(problem, proposal.genome)])
        replies = dict(run_jobs(run.workers, problem.stage, jobs, budget.left_for_baseline, run.progress.refresh))
        if len(replies) < len(jobs) and budget.interrupted:
            raise KeyboardInterrupt("Interrupted before the baseline was fitted, so there is no model.")
        if len(replies) < len(jobs):
            raise too_short(run.settings, problem.space.shape, len(problem.folds), len(run.workers), budget)
        fitted = replies[0]
        trial = Trial.of(proposal, fitted) if fitted.value is None else stored or Trial.of(proposal, replies[1])
        if fitted.value is not None and trial.unmitigated:
            return trial, fitted.value
        if not stored:
            run.checkpoint.add(problem.stage, trial, budget.elapsed)
        archive.add(trial)
    reasons = "; ".join(f"{trial.genome.learner}: {trial.reason}" for trial in archive.trials)
    raise SearchError(f"Every learner failed, so there is no model. {reasons}")


def check_signal(run: Run, first: Trial, least: float) -> None:
    """`least` is in standard errors of the first genome's AUC."""
    data, baseline_auc = run.problem.trainer.data, first.measured.point.metrics["auc"]
    auc, whose = (first.solved.point.metrics["auc"], "first genome") if run.current else (baseline_auc, "baseline")
    if first.measured.signal < least:
        more = "add rows" if run.subset.kept is None else f"raise time_budget, which allowed {len(data.y):,} rows,"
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


def fit_group_model(run: Run) -> Run:
    """Fit what shifts are made from, in at most half of the time that is left. Without it, rules are thresholds."""
    problem, budget = run.problem, run.budget
    if not problem.shifted_attributes:
        return run
    run.progress.enter("fitting the group model")
    needed = run.checkpoint.has_shifts
    half = (budget.left_with_grace() - 1) / 2 if budget.seconds < math.inf else 0.0
    job = in_workers(*(partial(fit_groups, number) for number in range(GROUP_FOLDS)))
    kept_back = 0.0 if needed else half
    reply = dict(
        run_jobs(
            run.workers, problem.stage, [job], lambda: budget.left_for_baseline() - kept_back, run.progress.refresh
        )
    ).get(0)
    if reply and (fits := reply.value):
        data, seed = problem.trainer.data, problem.trainer.seed
        return run.with_group_model(GroupModel.of(data, problem.shifted_attributes, seed, fits))
    if needed and budget.interrupted:
        raise KeyboardInterrupt("Interrupted before the stored genomes could be used, so there is no model.")
    cause = f"failed ({reply.reason})" if reply else "could not be fitted in time"
    remedy = "Run again, with more memory if that was the cause." if reply else "Raise time_budget."
    if needed:
        raise SearchError(f"The checkpoint's genomes need the group model, which {cause}. {remedy}")
    if not budget.interrupted:
        run.remarks.warn(
            f"The group model {cause}, so there is no shift, and closing a gap costs more accuracy. {remedy}"
        )
    return run


def admit_baseline(run: Run, archive: Archive, baseline: Trial) -> Trial:
    """The baseline's genome competes like any other, with a shift."""
    problem = run.problem
    if baseline.scores is not None:  # or it is from the checkpoint
        jobs = [solve_baseline(problem, baseline)] if run.group_model or (problem.baseline and not run.current) else []
        baseline = next(filter(None, run.values(problem, jobs, run.budget.left_for_baseline)), baseline)
        run.checkpoint.add(problem.stage, baseline, run.budget.elapsed)
    earlier = (each.trial for each in run.checkpoint.inherited(problem.stage) if each.trial.genome == baseline.genome)
    archive.add(replace(baseline, seconds=next(earlier, baseline).seconds))
    return baseline


def admit_inherited(run: Run, archive: Archive) -> None:
    """The trials of an earlier release compete too. Where their scores are outdated, the best are scored again."""
    problem, known = run.problem, {trial.genome for trial in archive.trials}
    stored = [each for each in run.checkpoint.inherited(problem.stage) if each.trial.genome not in known]
    stored = stored[: int(max(min(len(stored), run.settings.most_trials - len(archive.trials)), 0))]
    outdated = [each.trial for each in stored if each.outdated and each.trial.solution]
    best = sorted(outdated, key=lambda trial: trial.solved.rank)[:_MOST_SCORED_AGAIN]
    proposals = [Proposal(trial.genome, "promoted") for trial in best]
    jobs = {proposal: score(problem, archive, proposal) for proposal in proposals}
    again = {
        trial.genome: trial for trial in run.trials(problem, jobs, lambda new: run.reserve(archive.finalists(new)))
    }
    for _, trial, _, is_outdated in stored:
        run.checkpoint.find(problem.stage, trial.genome)  # so that it is not taken again
        if trial.genome in again:
            trial = replace(
                again[trial.genome], seconds=trial.seconds, generation=trial.generation, origin=trial.origin
            )
        elif is_outdated and trial.solution:
            trial = replace(trial, status="dropped", reason=_OUTDATED, solution=None, first_fold=None, unmitigated=None)
        archive.add(trial)


def pair_with_baseline(run: Run, baseline: Trial) -> Run:
    """Bounds that follow from our own baseline have the small margins of a paired comparison, as with a user's."""
    problem = run.problem
    if run.current or all(bound.from_baseline is None for bound in problem.objective.bounds):
        return run
    scores = baseline.scores
    if scores is None:  # it came from a checkpoint
        jobs = [fit_folds(baseline.genome, range(len(problem.folds)))]
        if not (fitted := run.values(problem, jobs, run.budget.left_for_baseline)[0]):
            return run
        scores = fitted[0]
    placed = by_row(problem.folds, scores, problem.space.n_rows)
    return run.knowing(baseline=BaselineOutput(placed, baseline.measured.point.selects(placed)))


def order_columns(run: Run, baseline: Trial) -> Run:
    """Without groups in training, columns are the main lever. Should this step fail, all are tried alike."""
    problem, space = run.problem, run.problem.space
    if run.settings.given["train_on_groups"] or not space.selects_features:
        return run
    run.progress.enter("ranking the columns")
    [found] = run.values(problem, [in_workers(partial(rank_columns, baseline.measured))], run.budget.left)
    return run.knowing(space=replace(space, priorities=found[0])) if found else run
