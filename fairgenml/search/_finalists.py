"""From the leaders to the winner: a few are scored again on fresh folds, and averaged.

Close ranks differ mostly by luck, and the best of a long search is the luckiest. So the rank decides only where it can
tell candidates apart, and log loss, which has far less noise, decides the rest.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fairgenml._types import Array
from fairgenml.data._row_digests import RowSketch
from fairgenml.decision._evolve import ADAPT
from fairgenml.decision._out_of_fold import Optimism
from fairgenml.evaluation._folds import FoldScores, make_folds, pool_scores
from fairgenml.evaluation._trainer import PipelineSpec, feature_mask
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._archive import Archive, by_log_loss
from fairgenml.search._problem import Baseline, Problem
from fairgenml.search._reserve import for_last_fit, for_later_stages, for_weights
from fairgenml.search._run import Run, Table, cause
from fairgenml.search._scoring import fit_folds, score_baseline, weigh, weighed
from fairgenml.search._trial import Candidate, Trial

_WORTH_ITS_TIME = 3e-4  # the share of the log loss that one more member must save, since each slows every prediction
_IN_USE = 0.1  # the least weight of a column that a partner brings back
_NOISES_WITHOUT_SHIFT = 2  # the leader then owes more to the luck of its masks, and another seed's would differ more
_LONG_SEARCH = 50  # genomes; a shorter one was asked to be quick


class Learned(NamedTuple):
    """What the winner was fitted on, beside the sample."""

    rows: Array  # a mask of the table
    spec: PipelineSpec
    sketch: RowSketch  # of those and the sample


class Final(NamedTuple):
    """The winner and the baseline, on the same folds."""

    problem: Problem
    baseline: Baseline
    winner: Candidate
    plain: Candidate  # the first genome on all rows, with no weights
    finalists: Sequence[Trial] = ()  # as scored on fresh folds, the best first
    optimism: Optimism | None = None  # of the winner's weights
    learned: Learned | None = None

    def fits(self, candidate: Candidate) -> int:
        """The learners of each of its trials. Where the rows were split several times, those of the first serve."""
        return 1 if candidate.on_all_rows else len(self.problem.folds) // self.problem.splits


def average_finalists(run: Run, table: Table, problem: Problem, archive: Archive, plain: FittedLearner) -> Final:
    """If they cannot be scored again, the leader serves as it is."""
    if problem.fresh and len(contenders := archive.finalists()) > 1:
        run.progress.enter("scoring the finalists again", archive)
        problem = _with_spare_time(run, table, problem, archive)
        kept_back = for_weights(run, problem, archive) + for_last_fit(run, table, problem, archive, contenders) / 2
        seconds_left = partial(run.budget.left_to_finish, kept_back)
        assert problem.fresh
        if final := _on_fresh_folds(run, problem.fresh, archive, contenders, plain, seconds_left):
            return final
    first = as_baseline(archive.first, archive.baseline, plain)
    return Final(problem, archive.baseline, _leader(run, problem, archive), first)


def _with_spare_time(run: Run, table: Table, problem: Problem, archive: Archive) -> Problem:
    """With more fresh splits. The weights then follow less of one split's luck, and another seed changes less."""
    if len(archive.trials) < _LONG_SEARCH:
        return problem
    folds = make_folds(table.subset.cv, problem.trainer.data, None, problem.trainer.seed, thorough=True)[1]
    times = len(folds) / len(problem.fresh_folds)
    if times == 1 or run.budget.left() < (times + 1) * for_later_stages(run, table, problem, archive, []):
        return problem
    return run.share(replace(problem, fresh_folds=folds))


def as_baseline(first: Trial, baseline: Baseline, learner: FittedLearner) -> Candidate:
    return Candidate([first], first.solved._replace(point=baseline.point), [learner])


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

    def rescore(trial: Trial) -> Job[Trial]:
        known = first.fits if trial.genome == first.genome else None
        fits = known or (yield from fit_folds(trial.genome, range(len(fresh.folds))))
        return (yield from weighed(trial, fits, baseline, start))

    replies = run.replies(fresh, list(map(rescore, contenders)), seconds_left)
    if replies[0].value is None:
        return _not_rescored(run, replies[0].reason)
    finalists = sorted((each.value for each in replies if each.value), key=lambda trial: trial.solved.rank)
    # Averaging takes a moment, and is worth a share of the time that was kept for later.
    noise = baseline.noise * (_NOISES_WITHOUT_SHIFT if fresh.membership is None else 1)
    job = _average(baseline, _partners(run, fresh, finalists), noise)
    kept_back = run.budget.left_to_finish() / 2 if run.budget.seconds < math.inf else 0.0
    winner = run.reply(fresh, job, partial(run.budget.left_to_finish, kept_back)).value or Candidate.of(finalists[0])
    finalists = [replace(each, fits=[]) for each in finalists]
    return Final(fresh, baseline, winner, as_baseline(first, baseline, plain), finalists)


def _not_rescored(run: Run, reason: str) -> Final | None:
    if not run.budget.interrupted:
        run.remarks.alarm(
            f"The finalists were not scored again on fresh folds, {cause(reason)}. So the model is the luckiest genome "
            "alone, and its estimates may flatter it. Raise time_budget, and audit new rows."
        )
    return None


def _partners(run: Run, problem: Problem, finalists: list[Trial]) -> list[Trial]:
    """The best, and those that can be weighted as it can.

    Without groups in training, dropping a column is part of the finding. But many drops are luck, so a partner may
    bring a column back if its own weights find a use for it.
    """

    def joins(trial: Trial) -> bool:
        own, best = (feature_mask(problem.trainer.data, each.genome.features) for each in (trial, finalists[0]))
        alike = (trial.fits[0].scores.parts is None) == (finalists[0].fits[0].scores.parts is None)
        useful = np.array(trial.solved.point.weights.columns or 0.0) >= _IN_USE
        return alike and (run.settings.given["train_on_groups"] or bool((own <= best | useful).all()))

    return list(filter(joins, finalists))


def _average(baseline: Baseline, ranked: list[Trial], noise: float) -> Job[Candidate]:
    """Of the leader, an average around it, and one around the finalist with the least log loss: the one with the least
    log loss among those that rank within noise of the best."""
    alone, seeds = Candidate.of(ranked[0]), {0, ranked.index(min(ranked, key=by_log_loss))}
    scores = [[FoldScores(fit.scores.scores) for fit in trial.fits] for trial in ranked]
    grown = yield from in_workers(*(partial(_grow, scores, seed) for seed in sorted(seeds)))
    losses = {(0,): by_log_loss(ranked[0])} | dict(grown)
    averages = [alone._replace(trials=[ranked[each] for each in members]) for members in list(losses)[1:]]
    tasks = (partial(weigh, each.scores, baseline, ADAPT, [alone.solution.point], math.inf) for each in averages)
    solutions = yield from in_workers(*tasks)
    found = [alone, *(each._replace(solution=solution) for each, solution in zip(averages, solutions, strict=True))]
    limit = min(each.solution.rank.penalised_fitness() for each in found) + noise
    close = [
        pair for pair in zip(losses.values(), found, strict=True) if pair[1].solution.rank.penalised_fitness() <= limit
    ]
    return min(close, key=lambda pair: pair[0])[1]


def _grow(
    scores: list[list[FoldScores]], seed: int, problem: Problem, deadline: float
) -> tuple[tuple[int, ...], float]:
    """The members, and their log loss. Each step adds the finalist that lowers it most (Caruana et al., 2004)."""

    def log_loss(members: list[int]) -> float:
        means = [FoldScores.mean(fold) for fold in zip(*(scores[each] for each in members), strict=True)]
        return pool_scores(problem.trainer.data, problem.folds, means).log_loss()

    members, loss = [seed], log_loss([seed])
    while len(members) < min(problem.space.settings.ensemble_size, len(scores)):
        lower, best = min((log_loss([*members, each]), each) for each in range(len(scores)) if each not in members)
        if lower > (1 - _WORTH_ITS_TIME) * loss:
            break
        members, loss = [*members, best], lower
    return tuple(sorted(members)), loss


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
