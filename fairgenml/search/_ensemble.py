"""From the finalists to the winner, which is the average of a few of them, and from the winner to its front."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from fairgenml._types import Array
from fairgenml.decision._front import at_levels, least_error
from fairgenml.decision._objective import Objective
from fairgenml.decision._solution import OperatingPoint, Solution
from fairgenml.decision._solve import FAR, THOROUGH, USUAL, Rounds
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.model._average import mean_score
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.parallel._workers import Task
from fairgenml.search._archive import Archive
from fairgenml.search._problem import Problem
from fairgenml.search._scoring import fit_folds, solve_for
from fairgenml.search._trial import Trial

# Over the root of the rows, these are about the noise in the difference of two close candidates' error, in that of
# their gaps, and what solving adds. A larger average varies less on new rows, so it is preferred unless worse by more.
_ERROR_NOISE, _GAP_NOISE, _SOLVING_NOISE = 0.05, 0.6, 0.55
_FEWEST_LEVELS, _MOST_LEVELS = 2, 8  # bounds that the front is solved at; each costs about as much as a small fit


class Candidate(NamedTuple):
    """One trial or the average of several, with the rule that was solved for it."""

    trials: list[Trial]  # the first did best alone
    learners: list[list[FittedLearner]]  # for each trial: its fold models, or one fit on all rows; or none yet
    solution: Solution
    scores: list[Array] | None  # for each fold
    rescored: bool  # whether those are the fresh folds

    @classmethod
    def of(cls, trial: Trial, learners: Sequence[FittedLearner] = (), rescored: bool = False) -> Candidate:
        return cls([trial], [list(learners)], trial.solved, trial.scores, rescored)

    def at(self, point: OperatingPoint) -> Candidate:
        return self._replace(solution=self.solution._replace(point=point))


def grown(candidates: Sequence[Candidate], size: int, problem: Problem, objective: Objective) -> Job[Candidate]:
    """Start from the first candidate, add in turn the one that makes the best average, and solve for the result.

    Averages are compared as if a shift cost nothing. That is far quicker than solving each, and less noisy.
    """
    rows = len(problem.trainer.data.y)
    quick = objective if problem.membership is None else objective.beyond_shift()
    alone, *others = candidates
    averages = yield from _solved([alone], quick, USUAL)
    while others and len(averages) < size:
        tried = yield from _solved([_joined(averages[-1], other) for other in others], quick, USUAL)
        best = min(range(len(tried)), key=lambda position: tried[position].solution.rank)
        averages.append(tried[best])
        del others[best]
    largest = _largest_good(averages, (_ERROR_NOISE + _GAP_NOISE * quick.alpha) / math.sqrt(rows))
    last = [alone, largest._replace(solution=alone.solution)] if len(largest.trials) > 1 else [alone]
    solved = yield from _solved(last, objective, THOROUGH)
    noise = _ERROR_NOISE + _GAP_NOISE * objective.alpha + _SOLVING_NOISE
    return _largest_good([alone, *solved], noise / math.sqrt(rows))


def _joined(first: Candidate, second: Candidate) -> Candidate:
    trials = first.trials + second.trials
    scores = [mean_score(fold) for fold in zip(*(trial.scores or [] for trial in trials), strict=True)]
    return first._replace(trials=trials, learners=first.learners + second.learners, scores=scores)


def _solved(candidates: Sequence[Candidate], objective: Objective, rounds: Rounds) -> Job[list[Candidate]]:
    tasks = (partial(solve_for, objective, each.scores or [], each.solution.weights, rounds) for each in candidates)
    solutions = yield from in_workers(*tasks)
    return [each._replace(solution=solution) for each, solution in zip(candidates, solutions, strict=True)]


def _largest_good(averages: Sequence[Candidate], noise: float) -> Candidate:
    """The last of them whose rank is within `noise` of the best."""
    best = min(each.solution.rank for each in averages)
    return [each for each in averages if each.solution.rank <= best._replace(fitness=best.fitness + noise)][-1]


def trace(winner: Candidate, problem: Problem, archive: Archive, found: list[OperatingPoint]) -> Job[None]:
    """Solve the winner's scores at several bounds. Points go into `found` at once, in case time runs out."""
    scores, objective = winner.scores, problem.objective_given(archive.baseline_scores)
    if scores is None:  # it came from a checkpoint
        scores, _ = yield from fit_folds(winner.trials[0].genome, range(len(problem.folds)))
    start = winner.solution.weights or archive.weights
    [loosest] = yield from in_workers(partial(solve_for, least_error(objective), scores, start, FAR))
    found += [loosest.point, *loosest.front]
    goals = at_levels(objective, loosest.point, min(max(len(archive.trials) // 2, _FEWEST_LEVELS), _MOST_LEVELS))
    for half in (goals[1::2], goals[::2]):
        tasks: list[Task[Solution]] = [partial(solve_for, goal, scores, loosest.weights or start, FAR) for goal in half]
        found += [point for solution in (yield from in_workers(*tasks)) for point in (solution.point, *solution.front)]
