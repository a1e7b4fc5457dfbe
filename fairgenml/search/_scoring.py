"""The jobs that score or refit one genome, and below them the tasks that they give to workers."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial

from fairgenml._types import Array
from fairgenml.decision._solution import BaselineScores, Solution
from fairgenml.decision._solve import best_penalised_fitness, solve, solve_for_mcc
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._population import Proposal
from fairgenml.learners._fitted import FittedLearner
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._archive import Archive
from fairgenml.search._problem import Problem
from fairgenml.search._trial import Trial


def score(problem: Problem, archive: Archive, proposal: Proposal) -> Job[Trial]:
    """Fit the first fold, and unless the genome is hopeless there, fit the others and solve for its decision rule."""
    genome, baseline, count = proposal.genome, archive.baseline_scores, len(problem.folds)
    # Starting points are scored in full, and a genome bred to fill the front need not rival the leaders.
    may_drop = problem.screens and proposal.origin not in ("start", "promoted", "front")
    drop_above = archive.drop_above(len(problem.folds[0][1])) if may_drop else math.inf
    scores, seconds = yield from _fit_folds(genome, range(1 if drop_above < math.inf else count))
    first_fold = yield from _screen(problem, scores[0], baseline)
    if first_fold is not None and first_fold > drop_above:
        reason = "far behind the leaders on the first fold"
        return Trial(genome, "dropped", reason, learner_seconds=seconds, first_fold=first_fold)
    more_scores, more_seconds = yield from _fit_folds(genome, range(len(scores), count))
    task = partial(solve_genome, genome, scores + more_scores, baseline, archive.guide_below())
    [(solution, rows_kept)] = yield from in_workers(task)
    solution = solution._replace(front=archive.improving_front(solution.front))  # the checkpoint needs no others
    seconds += more_seconds
    return Trial(genome, "ok", learner_seconds=seconds, first_fold=first_fold, solution=solution, rows_kept=rows_kept)


def score_baseline(problem: Problem, genome: Genome) -> Job[Trial]:
    """As `score`, but the genome's own highest MCC sets the floor."""
    scores, seconds = yield from _fit_folds(genome, range(len(problem.folds)))
    [baseline] = yield from in_workers(partial(measure_baseline, scores))
    first_fold = yield from _screen(problem, scores[0], baseline)
    [(solution, _)] = yield from in_workers(partial(solve_genome, genome, scores, baseline, math.inf))
    return Trial(genome, "ok", learner_seconds=seconds, first_fold=first_fold, solution=solution, unmitigated=baseline)


def rescore(fresh: Problem, archive: Archive, genome: Genome) -> Job[Trial]:
    scores, seconds = yield from _fit_folds(genome, range(len(fresh.folds)))
    task = partial(solve_genome, genome, scores, archive.baseline_scores, -math.inf)
    [(solution, rows_kept)] = yield from in_workers(task)
    return Trial(genome, "ok", learner_seconds=seconds, solution=solution._replace(front=[]), rows_kept=rows_kept)


def refit(genome: Genome) -> Job[FittedLearner]:
    [learner] = yield from in_workers(partial(fit_all_rows, genome))
    return learner


def _fit_folds(genome: Genome, numbers: Iterable[int]) -> Job[tuple[list[Array], float]]:
    fits = yield from in_workers(*(partial(fit_fold, genome, number) for number in numbers))
    return [scores for scores, _ in fits], sum(seconds for _, seconds in fits)


def _screen(problem: Problem, scores: Array, baseline: BaselineScores) -> Job[float | None]:
    return (yield from in_workers(partial(screen_first_fold, scores, baseline)))[0] if problem.screens else None


def fit_fold(genome: Genome, number: int, problem: Problem, deadline: float) -> tuple[Array, float]:
    return problem.trainer.score_fold(problem.space.decode(genome), problem.folds[number], deadline)


def fit_all_rows(genome: Genome, problem: Problem, deadline: float) -> FittedLearner:
    return problem.trainer.fit_all_rows(problem.space.decode(genome), deadline)


def measure_baseline(scores: list[Array], problem: Problem, deadline: float) -> BaselineScores:
    return solve_for_mcc(problem.out_of_fold(scores), problem.out_of_fold(scores[:1]), problem.objective)


def screen_first_fold(scores: Array, baseline: BaselineScores, problem: Problem, deadline: float) -> float:
    return best_penalised_fitness(problem.out_of_fold([scores]), problem.objective.with_floor(baseline.first_fold_mcc))


def solve_genome(
    genome: Genome, scores: list[Array], baseline: BaselineScores, guide_below: float, problem: Problem, deadline: float
) -> tuple[Solution, float]:
    """Its solution, and the share of the rows that it keeps."""
    objective = problem.objective.with_floor(baseline.point.metrics["mcc"])
    guide_below = guide_below if problem.guides else -math.inf
    solution = solve(problem.out_of_fold(scores), objective, guide_below, bold=genome.instances is None)
    return solution, float(problem.trainer.instance_mask(genome.instances).mean())
