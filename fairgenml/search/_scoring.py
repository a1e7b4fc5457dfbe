"""The jobs that score genomes, and below them the tasks that they give to workers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import cloudpickle

from fairgenml._types import Array
from fairgenml.decision._evolve import ADAPT, FIRST, NONE, Effort, evolve
from fairgenml.decision._figures import Sweep
from fairgenml.decision._ranking import fitness_noise
from fairgenml.decision._rate import baseline_metrics, settle
from fairgenml.decision._weights import OperatingPoint, Solution
from fairgenml.evaluation._folds import FoldScores, pool_scores
from fairgenml.evaluation._group_model import GroupTrees, fit_group_fold
from fairgenml.evaluation._trainer import PipelineSpec
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._population import Proposal
from fairgenml.learners._base import FittedLearner
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._problem import Baseline, Problem
from fairgenml.search._trials import Archive, Fit, Trial

_ROWS_TO_DROP_A_START = 5_000  # in the first fold
_SURELY = 3  # standard errors by which a genome must miss `max_loss` on its first fold, to be dropped there


def score(problem: Problem, archive: Archive, proposal: Proposal) -> Job[Trial]:
    """Fit the first fold. Unless the genome is hopeless there, fit the others, and adapt the leader's weights to it."""
    genome, baseline, start = proposal.genome, archive.baseline, archive.best.solved.point
    # A genome bred to fill the front need not rival the leaders. Nor does a small fold rule out a whole learner.
    rows, first_fold, fits = len(problem.folds[0][1]), None, list[Fit]()
    spared = proposal.origin in ("promoted", "front") or (proposal.origin == "start" and rows < _ROWS_TO_DROP_A_START)
    if problem.screens:
        fits = yield from fit_folds(genome, [0])
        [(first_fold, may_be_dropped)] = yield from in_workers(partial(screen, fits[0].scores, baseline, start))
        if may_be_dropped and not spared and first_fold > archive.drop_above(rows):
            reason = "far behind the leaders on the first fold"
            return Trial(genome, "dropped", reason, learner_seconds=fits[0].seconds, first_fold=first_fold)
    fits += yield from fit_folds(genome, range(len(fits), len(problem.folds)))
    trial = Trial(genome, "ok", first_fold=first_fold)
    trial = yield from with_weights(trial, fits, baseline, start, _effort(fits, archive))
    [rows_kept] = (yield from in_workers(partial(share_kept, genome))) if genome.instances else [problem.share_counted]
    seconds, leads = sum(fit.seconds for fit in fits), trial.solved.rank < archive.best.solved.rank
    return replace(trial, learner_seconds=seconds, rows_kept=rows_kept, fits=fits if leads else [])


def _effort(fits: list[Fit], archive: Archive) -> Effort:
    """Beside monotone columns the first genome has no parts, so it leaves no column weights to adapt."""
    first_with_parts = fits[0].scores.parts is not None and archive.first.fits[0].scores.parts is None
    return FIRST if first_with_parts and not archive.best.solved.point.weights.columns else ADAPT


def with_weights(
    trial: Trial, fits: list[Fit], baseline: Baseline, start: OperatingPoint, effort: Effort = ADAPT
) -> Job[Trial]:
    """With these fits, their log loss, and the weights that evolve for them from `start`."""
    scores = [fit.scores for fit in fits]
    [solution] = yield from in_workers(partial(evolve_weights, scores, baseline, effort, [start], math.inf))
    [loss] = yield from in_workers(partial(log_loss, [each.without_parts() for each in scores]))
    return replace(trial, solution=solution, log_loss=loss, fits=fits)


def score_baseline(
    problem: Problem, genome: Genome, earlier: Baseline | None = None, fits: list[Fit] | None = None
) -> Job[tuple[Baseline, Trial]]:
    """The first genome with no weights. It settles the selection rate, unless an `earlier` stage has."""
    fits = fits or (yield from fit_folds(genome, range(len(problem.folds))))
    scores = [fit.scores.without_parts() for fit in fits]
    [(baseline, solution)] = yield from in_workers(partial(settle_rate, scores, earlier))
    [loss] = yield from in_workers(partial(log_loss, scores))
    seconds = sum(fit.seconds for fit in fits)
    trial = Trial(genome, "ok", learner_seconds=seconds, solution=solution, rows_kept=problem.share_counted)
    return baseline, replace(trial, log_loss=loss, fits=fits)


def fit_folds(genome: Genome, numbers: Iterable[int]) -> Job[list[Fit]]:
    return in_workers(*(partial(fit_fold, genome, number) for number in numbers))


def fit_fold(genome: Genome, number: int, problem: Problem, deadline: float) -> Fit:
    return fit_spec(problem.space.decode(genome), number, problem, deadline)


def fit_spec(spec: PipelineSpec, number: int, problem: Problem, deadline: float) -> Fit:
    # Where fairness has no weight, only the front needs parts, and it is traced on the last folds.
    in_parts = problem.space.weighs_columns and (problem.objective.seeks_fairness or not problem.fresh_folds)
    scores, seconds, learner = problem.trainer.score_fold(spec, problem.folds[number], deadline, in_parts)
    return Fit(scores, seconds, cloudpickle.dumps(learner))


def fit_all_rows(genome: Genome, problem: Problem, deadline: float) -> FittedLearner:
    return problem.trainer.fit_all_rows(problem.space.decode(genome), deadline)


def fit_groups(number: int, problem: Problem, deadline: float) -> tuple[GroupTrees, Array]:
    return fit_group_fold(problem.trainer.data, problem.shifted_attributes, problem.trainer.seed, number, deadline)


def share_kept(genome: Genome, problem: Problem, deadline: float) -> float:
    return float(problem.trainer.instance_mask(genome.instances).mean())


def log_loss(scores: list[FoldScores], problem: Problem, deadline: float) -> float:
    return pool_scores(problem.trainer.data, problem.folds, scores).log_loss()


def settle_rate(
    scores: list[FoldScores], earlier: Baseline | None, problem: Problem, deadline: float
) -> tuple[Baseline, Solution]:
    plain = replace(problem.pooled(scores), membership=None, baseline=problem.current_pooled)
    objective = replace(problem.objective, rate=earlier.objective.rate) if earlier else problem.objective
    objective, point, output = settle(plain, objective)
    plain, on_first_fold = replace(plain, baseline=output), None
    if problem.screens:
        first = plain.take(problem.on_first_fold)
        on_first_fold = replace(objective.against(baseline_metrics(first, objective)), caution=0.0)
    solution = evolve(plain, objective, NONE, 0)
    signal, noise = plain.signal(solution.point.metrics["auc"]), fitness_noise(point.sweep(plain, objective))
    return Baseline(objective, point, output, on_first_fold, signal, noise), solution


def screen(
    scores: FoldScores, baseline: Baseline, start: OperatingPoint, problem: Problem, deadline: float
) -> tuple[float, bool]:
    """The penalised fitness on the first fold, under the leader's weights; and False if it may keep `max_loss`."""
    objective = baseline.on_first_fold
    assert objective is not None
    rows = replace(problem.pooled([scores]), baseline=baseline.output.take(problem.on_first_fold))
    if rows.membership is not None:  # its own shift will close the gap, whose noise on one fold would swamp the rest
        objective = replace(objective, bounds=[each for each in objective.bounds if not each.limits_unfairness])
    fitness = float(evolve(rows, objective, NONE, 0, [start]).rank.penalised_fitness())
    if not objective.losses:
        return fitness, True
    rate = objective.rate
    sweep = Sweep.selecting(rate.share, rows, objective) if rate else Sweep.at_one_half(rows, objective)
    misses = (
        each.excess(sweep.metric(each.metric)[0]) > _SURELY * sweep.error_of_bound(each) for each in objective.losses
    )
    return fitness, any(misses)


def evolve_weights(
    scores: list[FoldScores],
    baseline: Baseline,
    effort: Effort,
    starts: Sequence[OperatingPoint],
    seconds: float,
    problem: Problem,
    deadline: float,
) -> Solution:
    return evolve(problem.beside(scores, baseline), baseline.objective, effort, problem.trainer.seed, starts, seconds)
