"""The jobs that score or fit genomes, and below them the tasks that they give to workers."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from fairgenml._types import Array
from fairgenml.decision._baseline import as_it_decides, solve_for_mcc
from fairgenml.decision._objective import Objective
from fairgenml.decision._solution import BaselineScores, Solution
from fairgenml.decision._solve import USUAL, Rounds, best_penalised_fitness, solve
from fairgenml.decision._weights import Weights
from fairgenml.evaluation._column_effects import drop_priorities
from fairgenml.evaluation._group_model import GroupTrees, fit_group_fold
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._population import Proposal
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._archive import Archive
from fairgenml.search._problem import Problem
from fairgenml.search._trial import Trial

_ROWS_TO_DROP_A_START = 5_000  # in the first fold
_SLOW_FOLD = 0.5  # seconds; a quicker genome can be fitted again within the grace, so its models are not worth sending


def score(problem: Problem, archive: Archive, proposal: Proposal) -> Job[Trial]:
    """Fit the first fold, and unless the genome is hopeless there, fit the others and solve for its decision rule."""
    genome, baseline, count, start = proposal.genome, archive.baseline_scores, len(problem.folds), archive.weights
    # A genome bred to fill the front need not rival the leaders. Nor does a small fold rule out a whole learner.
    rows = len(problem.folds[0][1])
    spared = proposal.origin in ("promoted", "front") or (proposal.origin == "start" and rows < _ROWS_TO_DROP_A_START)
    drop_above = archive.drop_above(rows) if problem.screens and not spared else math.inf
    keep_above = _SLOW_FOLD if problem.stage == "search" else math.inf
    scores, seconds, learners = yield from _fit(genome, range(1 if drop_above < math.inf else count), keep_above)
    first_fold = yield from _screen(problem, scores[0], baseline)
    if first_fold is not None and first_fold > drop_above:
        reason = "far behind the leaders on the first fold"
        return Trial(genome, "dropped", reason, learner_seconds=seconds, first_fold=first_fold)
    keep_above = 0.0 if learners else keep_above  # so that either every fold's model is kept, or in effect none
    more_scores, more_seconds, more_learners = yield from _fit(genome, range(len(scores), count), keep_above)
    scores, seconds, learners = scores + more_scores, seconds + more_seconds, learners + more_learners
    [(solution, rows_kept)] = yield from in_workers(partial(solve_genome, genome, scores, baseline, start))
    solution = solution._replace(front=archive.improving_front(solution.front))  # the checkpoint needs no others
    kept = learners if len(learners) == count and solution.rank < archive.best.solved.rank else []
    return Trial(genome, "ok", "", 0.0, seconds, first_fold, solution, rows_kept, scores=scores, learners=kept)


def score_baseline(problem: Problem, genome: Genome) -> Job[Trial]:
    """As `score`, but the genome's own highest MCC sets the floor."""
    scores, seconds = yield from fit_folds(genome, range(len(problem.folds)))
    [baseline] = yield from in_workers(partial(measure_baseline, scores))
    trial = Trial(genome, "ok", learner_seconds=seconds, unmitigated=baseline, scores=scores)
    return (yield from solve_baseline(problem, trial))


def solve_baseline(problem: Problem, trial: Trial) -> Job[Trial]:
    assert trial.scores is not None
    [(solution, _)] = yield from in_workers(partial(solve_genome, trial.genome, trial.scores, trial.measured, None))
    first_fold = yield from _screen(problem, trial.scores[0], trial.measured)
    return replace(trial, first_fold=first_fold, solution=solution)


def rescore_baseline(fresh: Problem, trial: Trial, kept: int) -> Job[tuple[Trial, list[FittedLearner]]]:
    """As `rescore`, with its threshold of highest MCC on those folds, which sets the finalists' floor."""
    scores, learners = yield from _fit_and_keep(trial.genome, len(fresh.folds), kept)
    [baseline] = yield from in_workers(partial(measure_baseline, scores))
    return replace(trial, scores=scores, unmitigated=baseline), learners


def rescore(
    fresh: Problem, trial: Trial, kept: int, baseline: tuple[Trial, list[FittedLearner]], start: Weights | None
) -> Job[tuple[Trial, list[FittedLearner]]]:
    """A finalist on fresh folds, with its models of the first `kept`. `baseline` is what `rescore_baseline` gave."""
    scores, learners = baseline[0].scores or [], baseline[1]
    if trial.genome != baseline[0].genome:
        scores, learners = yield from _fit_and_keep(trial.genome, len(fresh.folds), kept)
    objective = fresh.objective_given(baseline[0].measured)
    [solution] = yield from in_workers(partial(solve_for, objective, scores, trial.solved.weights or start, USUAL))
    return replace(trial, solution=solution, scores=scores), learners


def _fit_and_keep(genome: Genome, count: int, kept: int) -> Job[tuple[list[Array], list[FittedLearner]]]:
    limits = [0.0 if number < kept else math.inf for number in range(count)]
    fits = yield from in_workers(*(partial(fit_fold, genome, number, limit) for number, limit in enumerate(limits)))
    return [scores for scores, _, _ in fits], [learner for _, _, learner in fits if learner]


def refit(genome: Genome) -> Job[FittedLearner]:
    [learner] = yield from in_workers(partial(fit_all_rows, genome))
    return learner


def fit_folds(genome: Genome, numbers: Iterable[int]) -> Job[tuple[list[Array], float]]:
    return (yield from _fit(genome, numbers, math.inf))[:2]


def _fit(
    genome: Genome, numbers: Iterable[int], keep_above: float
) -> Job[tuple[list[Array], float, list[FittedLearner]]]:
    fits = yield from in_workers(*(partial(fit_fold, genome, number, keep_above) for number in numbers))
    learners = [learner for _, _, learner in fits if learner]
    return [scores for scores, _, _ in fits], sum(seconds for _, seconds, _ in fits), learners


def _screen(problem: Problem, scores: Array, baseline: BaselineScores) -> Job[float | None]:
    return (yield from in_workers(partial(screen_first_fold, scores, baseline)))[0] if problem.screens else None


def fit_fold(
    genome: Genome, number: int, keep_above: float, problem: Problem, deadline: float
) -> tuple[Array, float, FittedLearner | None]:
    """The learner comes back only if it took at least `keep_above` seconds."""
    scores, seconds, learner = problem.trainer.score_fold(problem.space.decode(genome), problem.folds[number], deadline)
    return scores, seconds, learner if seconds >= keep_above else None


def fit_all_rows(genome: Genome, problem: Problem, deadline: float) -> FittedLearner:
    return problem.trainer.fit_all_rows(problem.space.decode(genome), deadline)


def fit_groups(number: int, problem: Problem, deadline: float) -> tuple[GroupTrees, Array]:
    return fit_group_fold(problem.trainer.data, problem.shifted_attributes, problem.trainer.seed, number, deadline)


def measure_baseline(scores: list[Array], problem: Problem, deadline: float) -> BaselineScores:
    given = problem.out_of_fold(scores), problem.out_of_fold(scores[:1]), problem.objective
    ours = solve_for_mcc(*given)
    return as_it_decides(ours, *given) if problem.has_users_baseline else ours


def rank_columns(baseline: BaselineScores, problem: Problem, deadline: float) -> tuple[float, ...]:
    return drop_priorities(problem.trainer, problem.folds[0], problem.objective_given(baseline), deadline)


def screen_first_fold(scores: Array, baseline: BaselineScores, problem: Problem, deadline: float) -> float:
    objective = problem.objective.with_floor(baseline.first_fold_mcc)
    objective = objective.against(baseline.first_fold) if baseline.first_fold else objective
    return best_penalised_fitness(problem.out_of_fold([scores]), objective)


def solve_genome(
    genome: Genome,
    scores: list[Array],
    baseline: BaselineScores,
    start: Weights | None,
    problem: Problem,
    deadline: float,
) -> tuple[Solution, float]:
    """Its solution, and the share of the rows that it keeps."""
    solution = solve_for(problem.objective_given(baseline), scores, start, USUAL, problem, deadline)
    return solution, float(problem.trainer.instance_mask(genome.instances).mean())


def solve_for(
    objective: Objective, scores: list[Array], start: Weights | None, rounds: Rounds, problem: Problem, deadline: float
) -> Solution:
    return solve(problem.out_of_fold(scores), objective, start, rounds)
