"""From the leaders to the winner: the average of a few on fresh folds, or else the best one fitted on all rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fairgenml.decision._evolve import ADAPT, FIRST
from fairgenml.decision._out_of_fold import Optimism
from fairgenml.decision._weights import OperatingPoint
from fairgenml.evaluation._trainer import feature_mask
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._archive import Archive
from fairgenml.search._problem import Baseline, Problem
from fairgenml.search._run import Run, cause
from fairgenml.search._scoring import fit_all_rows, fit_folds, score_baseline, weigh
from fairgenml.search._trial import Candidate, Trial

_MOST_FOR_FINALISTS = _MOST_FOR_WEIGHTS = 0.25  # of the budget; on a short one, they would crowd out evolution
_SLACK, _OVERHEAD = 1.15, 0.3  # a factor and seconds, for workers that idle near the end
_WEIGHTS_SIDE_BY_SIDE, _WEIGHTS_IN_TURN = 3.5, 1.0  # whole evolutions: for the optimism, and for the rest
_FIT_GROWTH = 1.5  # the power of the rows that a fit's time rises with: between boosting's 1 and a kernel's 2
_RESTART_SECONDS = 1.5  # for a new worker to import its libraries
# Over the root of the rows, these are about the noise in the difference of two close candidates' error, and in that of
# their gaps. A larger average varies less on new rows, so it is preferred unless worse by more.
_ERROR_NOISE, _GAP_NOISE = 0.05, 0.6


class Final(NamedTuple):
    """The winner and the baseline, on the same folds."""

    problem: Problem
    baseline: Baseline
    winner: Candidate
    plain: Candidate  # the first genome on all rows, with no weights
    finalists: Sequence[Trial] = ()  # as scored on fresh folds, the best first
    optimism: Optimism | None = None  # of the winner's weights

    def fits(self, candidate: Candidate) -> int:
        """The learners of each of its trials. Where the rows were split several times, those of the first serve."""
        return 1 if candidate.on_all_rows else len(self.problem.folds) // self.problem.splits


def reserve(run: Run, problem: Problem, archive: Archive, newcomers: Sequence[Trial]) -> float:
    """The seconds to keep back from evolution: for the finalists, a last fit, and the last weights."""
    contenders, seconds = archive.finalists(newcomers), _for_weights(run, problem, archive)
    if problem.fresh:
        work = archive.first.learner_seconds + sum(
            each.seconds for each in contenders if each.genome != archive.first.genome
        )
        work *= _SLACK * problem.fresh.splits / len(run.workers)
        seconds += min(work + _OVERHEAD, _MOST_FOR_FINALISTS * run.budget.seconds)
    if _fits_all_rows(run, problem):
        growth = (problem.space.n_rows / problem.space.shape.rows) ** _FIT_GROWTH / len(problem.folds)
        seconds += _SLACK * growth * max(trial.learner_seconds for trial in contenders)
    # A user's learner, which has no cost formula, can be stopped only by killing its worker.
    space = problem.space
    restarts = any(space.cost(space.starts(learner)[0]) is None for learner in space.learners)
    return seconds + (min(_RESTART_SECONDS, run.budget.seconds / 4) if restarts else 0.0)


def _for_weights(run: Run, problem: Problem, archive: Archive) -> float:
    whole = max(archive.first.seconds - archive.first.learner_seconds, 0) / FIRST.share
    seconds = whole * (problem.fresh or problem).splits * (_WEIGHTS_SIDE_BY_SIDE / len(run.workers) + _WEIGHTS_IN_TURN)
    return min(seconds + archive.first.learner_seconds, _MOST_FOR_WEIGHTS * run.budget.seconds)


def _fits_all_rows(run: Run, problem: Problem) -> bool:
    return problem.fresh is None or run.settings.evolution.ensemble_size == 1


def average_finalists(run: Run, problem: Problem, archive: Archive, plain: FittedLearner) -> Final:
    """The best of many estimates is lucky, so the leaders are scored again, beside the baseline. If that cannot be
    done, the leader's own fold models serve."""
    seconds_left, final = partial(run.budget.left_to_finish, _for_weights(run, problem, archive)), None
    if problem.fresh and len(contenders := archive.finalists()) > 1:
        run.progress.enter("scoring the finalists again", archive)
        final = _on_fresh_folds(run, problem.fresh, archive, contenders, plain, seconds_left)
    if final is None:
        final = Final(
            problem, archive.baseline, _leader(run, problem, archive), _plain(archive.first, archive.baseline, plain)
        )
    trials = final.winner.trials
    if len(trials) == 1 and (_fits_all_rows(run, problem) or not final.finalists):
        return final._replace(winner=final.winner._replace(on_all_rows=_on_all_rows(run, problem, final, seconds_left)))
    return final


def _plain(first: Trial, baseline: Baseline, learner: FittedLearner) -> Candidate:
    return Candidate([first], first.solved._replace(point=baseline.point), learner)


def _on_fresh_folds(
    run: Run,
    fresh: Problem,
    archive: Archive,
    contenders: list[Trial],
    plain: FittedLearner,
    seconds_left: Callable[[], float],
) -> Final | None:
    """Both the baseline and the leader must finish."""
    _, scored, reason, _ = run.reply(fresh, score_baseline(fresh, archive.first.genome, archive.baseline), seconds_left)
    if scored is None:
        return _not_rescored(run, reason)
    (baseline, first), start = scored, archive.best.solved.point
    replies = run.replies(fresh, [_rescore(fresh, trial, first, baseline, start) for trial in contenders], seconds_left)
    if replies[0].value is None:
        return _not_rescored(run, replies[0].reason)
    finalists = sorted((each.value for each in replies if each.value), key=lambda trial: trial.solved.rank)
    # Averaging takes a moment, and is worth a share of the time that was kept for the last weights.
    job = _average(fresh, baseline, _partners(run, fresh, finalists))
    kept_back = run.budget.left_to_finish() / 2 if run.budget.seconds < math.inf else 0.0
    winner = run.reply(fresh, job, partial(run.budget.left_to_finish, kept_back)).value or Candidate.of(finalists[0])
    return Final(
        fresh, baseline, winner, _plain(first, baseline, plain), [replace(each, fits=[]) for each in finalists]
    )


def _not_rescored(run: Run, reason: str) -> Final | None:
    if not run.budget.interrupted:
        run.remarks.alarm(
            f"The finalists were not scored again on fresh folds, {cause(reason)}. So the model is the luckiest genome "
            "alone, and its estimates may flatter it. Raise time_budget, and audit new rows."
        )
    return None


def _rescore(fresh: Problem, trial: Trial, first: Trial, baseline: Baseline, start: OperatingPoint) -> Job[Trial]:
    fits = first.fits if trial.genome == first.genome else (yield from fit_folds(trial.genome, range(len(fresh.folds))))
    [solution] = yield from in_workers(partial(weigh, [fit.scores for fit in fits], baseline, ADAPT, [start], math.inf))
    return replace(trial, solution=solution, fits=fits)


def _partners(run: Run, problem: Problem, finalists: list[Trial]) -> list[Trial]:
    """The best, and the next that can be weighted as it can. Without groups in training, dropping a column is part of
    the finding, so no partner may bring one back."""

    def joins(trial: Trial) -> bool:
        own, best = (feature_mask(problem.trainer.data, each.genome.features) for each in (trial, finalists[0]))
        alike = (trial.fits[0].scores.parts is None) == (finalists[0].fits[0].scores.parts is None)
        return alike and (run.settings.given["train_on_groups"] or bool((own <= best).all()))

    return list(filter(joins, finalists))[: run.settings.evolution.ensemble_size]


def _average(problem: Problem, baseline: Baseline, ranked: list[Trial]) -> Job[Candidate]:
    """Of the best two, three and so on: the largest whose rank is within noise of the best."""
    alone = Candidate.of(ranked[0])
    averages = [alone._replace(trials=ranked[:size]) for size in range(2, len(ranked) + 1)]
    starts = [alone.solution.point]
    solutions = yield from in_workers(
        *(partial(weigh, each.scores, baseline, ADAPT, starts, math.inf) for each in averages)
    )
    averages = [alone, *(each._replace(solution=found) for each, found in zip(averages, solutions, strict=True))]
    noise = (_ERROR_NOISE + _GAP_NOISE * baseline.objective.seeks_fairness) / math.sqrt(problem.space.n_rows)
    best = min(each.solution.rank.penalised_fitness() for each in averages)
    return [each for each in averages if each.solution.rank.penalised_fitness() <= best + noise][-1]


def _leader(run: Run, problem: Problem, archive: Archive) -> Candidate:
    """With its fold models. One from a checkpoint has none, and the first genome stands in if they cannot be had."""
    best = archive.best
    if not best.fits:
        job = fit_folds(best.genome, range(len(problem.folds)))
        _, fits, reason, _ = run.reply(problem, job, partial(run.budget.left_to_finish, 0.0, True))
        if not fits:
            run.remarks.warn(
                f"The best genome ({best.genome.learner}) could not be fitted again: {reason or 'time ran out'}. The "
                "model is the first genome with its weights. Raise time_budget."
            )
        best = replace(best, fits=fits) if fits else archive.first
    return Candidate.of(best)


def _on_all_rows(run: Run, problem: Problem, final: Final, seconds_left: Callable[[], float]) -> FittedLearner | None:
    genome = final.winner.trials[0].genome
    if genome == final.plain.trials[0].genome:
        return final.plain.on_all_rows
    run.progress.enter("fitting the winner on all rows")
    _, fitted, reason, _ = run.reply(problem, in_workers(partial(fit_all_rows, genome)), seconds_left)
    if fitted:
        return fitted[0]
    if not run.budget.interrupted:
        run.remarks.warn(
            f"The best genome ({genome.learner}) could not be fitted on all rows: {reason or 'time ran out'}. The "
            "model is the average of its fold models. Raise time_budget, or leave that learner out."
        )
    return None
