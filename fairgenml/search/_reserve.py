"""How long the stages after evolution will take, and so the seconds that each must leave to the next."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from fairgenml.decision._evolve import FIRST
from fairgenml.search._archive import TIMES_THE_BASELINE, Archive
from fairgenml.search._other_rows import grown
from fairgenml.search._problem import Problem
from fairgenml.search._run import Run, Table
from fairgenml.search._trial import Trial

# Of the budget; on a short one, these stages would crowd out evolution.
_MOST_FOR_FINALISTS, _MOST_FOR_OTHER_ROWS, _MOST_FOR_WEIGHTS = 0.25, 0.5, 0.25
_SLACK, _OVERHEAD = 1.15, 0.3  # a factor and seconds, for workers that idle near the end
_WEIGHTS_SIDE_BY_SIDE, _WEIGHTS_IN_TURN = 3.5, 1.0  # whole evolutions: for the optimism, and for the rest
_FIT_GROWTH = 1.5  # the power of the rows that a fit's time rises with: between boosting's 1 and a kernel's 2
_USUAL_MEMBERS = 3
_SECONDS_A_CELL = 1.5e-7  # to encode, send and bin other rows
_RESTART_SECONDS = 1.5  # for a new worker to import its libraries


def for_later_stages(run: Run, table: Table, problem: Problem, archive: Archive, newcomers: Sequence[Trial]) -> float:
    """The finalists, the last fit and the last weights."""
    contenders = archive.finalists(newcomers)
    seconds = for_last_fit(run, table, problem, archive, contenders) + for_weights(run, problem, archive)
    if problem.fresh:
        work = archive.first.learner_seconds + sum(each.seconds for each in contenders if each is not archive.first)
        work *= _SLACK * problem.fresh.splits / len(run.workers)
        seconds += min(work + _OVERHEAD, _MOST_FOR_FINALISTS * run.budget.seconds)
    # A user's learner, which has no cost formula, can be stopped only by killing its worker.
    space = problem.space
    restarts = any(space.cost(space.starts(learner)[0]) is None for learner in space.learners)
    return seconds + (min(_RESTART_SECONDS, run.budget.seconds / 4) if restarts else 0.0)


def for_last_fit(run: Run, table: Table, problem: Problem, archive: Archive, contenders: Sequence[Trial]) -> float:
    if table.others:  # their number adapts to the time that is left, so a rough and steady figure serves best
        seconds = TIMES_THE_BASELINE * on_other_rows(problem, archive.first, table.others.most)
        return min(seconds, _MOST_FOR_OTHER_ROWS * run.budget.seconds)
    members = min(run.settings.evolution.ensemble_size, _USUAL_MEMBERS) if problem.fresh else 1
    growth = (problem.space.n_rows / problem.space.shape.rows) ** _FIT_GROWTH / len(problem.folds)
    return _SLACK * growth * max(each.learner_seconds for each in contenders) * max(members / len(run.workers), 1)


def on_other_rows(problem: Problem, trial: Trial, rows: int) -> float:
    """From the time that its folds took, by its learner's cost formula if there is one. Their scoring is the slack."""
    space, spec = problem.space, problem.space.decode(trial.genome)
    learner, factor = space.learners[spec.learner], (rows / space.shape.rows) ** _FIT_GROWTH
    cost = learner.cost(grown(problem.trainer, spec, rows).params, replace(space.shape, rows=rows))
    if cost is not None:
        factor = cost / (learner.cost(spec.params, space.shape) or math.inf)
    a_fold = trial.learner_seconds * problem.splits / len(problem.folds) / trial.rows_kept
    return factor * a_fold + _SECONDS_A_CELL * rows * space.shape.columns


def for_weights(run: Run, problem: Problem, archive: Archive) -> float:
    whole = max(archive.first.seconds - archive.first.learner_seconds, 0) / FIRST.share
    seconds = whole * (problem.fresh or problem).splits * (_WEIGHTS_SIDE_BY_SIDE / len(run.workers) + _WEIGHTS_IN_TURN)
    return min(seconds + archive.first.learner_seconds, _MOST_FOR_WEIGHTS * run.budget.seconds)
