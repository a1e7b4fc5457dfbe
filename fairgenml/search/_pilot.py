"""How many rows of a large table the time budget allows, from trial fits on samples that grow."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fairgenml._errors import InputError, Remarks, SearchError
from fairgenml._plain import two_figures
from fairgenml.evaluation._folds import make_folds
from fairgenml.evaluation._trainer import Trainer
from fairgenml.learners._base import Shape
from fairgenml.parallel._scheduler import Job, in_workers, run_jobs
from fairgenml.parallel._workers import Shared, Worker
from fairgenml.search._baseline import fit_current
from fairgenml.search._budget import Budget, too_short
from fairgenml.search._problem import Problem, effective_rows
from fairgenml.search._sampling import TIMES_THE_SAMPLE, Sampler, Subset
from fairgenml.search._scoring import fit_folds
from fairgenml.search._settings import Settings, named_columns, needs_fitting

# A smaller table is searched whole, with no trial fit. A user's learner may be far slower than any of ours.
_LARGE_ROWS, _LARGE_VALUES, _LARGE_FOR_OWN_LEARNER = 50_000, 5_000_000, 10_000
_FIRST_ROWS, _GROWTH = 2_500, 8
_FARTHEST = 2.5  # times the rows of the last trial fit, to which its time is trusted to extend
_LEAST_POWER, _MOST_POWER = 0.8, 2  # of the rows: from boosting, with its fixed cost a tree, to a kernel
_PILOT_FOLDS = 3
# A whole search takes the time to its first model twice, which also pays for the group model; and
# as long as so many cross-validations of the baseline, for genomes and weights, shared among the workers.
_FIRST_MODELS, _CROSS_VALIDATIONS = 2, 18
_MOST_FOR_FIRST_MODEL = 0.4  # of the budget, where rows matter more than genomes
_FEW_ROWS = 20_000  # below this they do
_SAMPLES_SEARCHED = 5  # times `sample_rows`. By default that tells two large groups' rates to a fifth of a point
_FOR_SEARCH = 0.45  # of the budget, where the rest goes to a fit on other rows
_NEARLY_ALL = 0.9  # of the rows; so little is not worth leaving out
_SURELY_TOO_LONG = 1.5  # times the budget; a forecast may be this far off, so anything less is tried


class Timing(NamedTuple):
    """Seconds on a sample of so many rows."""

    rows: int
    first_model: float  # to check the data, and to score and fit the baseline
    search: float


def affordable_rows(
    settings: Settings, sampler: Sampler, seed: int, workers: Sequence[Worker], budget: Budget
) -> int | None:
    """How many to search, or None for all. Where the winner can learn from the others, time is left for that."""
    rows, enough = sampler.shape[0], _enough_rows(settings, sampler)
    timed = _rows_in_time(settings, sampler, math.ceil(enough / _FOR_SEARCH) if enough else rows, seed, workers, budget)
    if timed and sampler.learns_from_others and _FOR_SEARCH * timed * (1 + TIMES_THE_SAMPLE) < rows:
        return two_figures(max(_FOR_SEARCH * timed, _FIRST_ROWS), math.floor)
    return timed or enough


def _enough_rows(settings: Settings, sampler: Sampler) -> int | None:
    """The rows beyond which a search gains little, if the table has several times as many."""
    rows, enough = sampler.shape[0], _SAMPLES_SEARCHED * (settings.evolution.sample_rows or 0)
    if not sampler.learns_from_others or enough * (1 + TIMES_THE_SAMPLE) > rows:
        return None
    enough = round(enough * rows / effective_rows(sampler.positive))
    return enough if enough * (1 + TIMES_THE_SAMPLE) <= rows else None


def _rows_in_time(
    settings: Settings, sampler: Sampler, rows: int, seed: int, workers: Sequence[Worker], budget: Budget
) -> int | None:
    """None if the budget allows all these `rows`. One that is sure to give no model is refused."""
    if settings.time_budget is None or not _is_large(settings, rows, sampler.shape[1]):
        return None
    size, timings = _FIRST_ROWS, list[Timing]()
    while True:
        subset = sampler.without_folds(size)
        try:
            timing = _timed_fit(settings, sampler, subset, seed, workers, budget)
        except InputError:  # so few rows may lack what the table has, such as a rare column's only values
            if size > _LARGE_ROWS or size >= rows:
                raise
            size *= _GROWTH
            continue
        if timing is None:  # the learners failed, and the search will say how
            return None
        timings.append(timing)
        left = budget.left()
        if timing.search * (rows / timing.rows) ** _MOST_POWER <= left:
            return None
        searchable = _most_rows(partial(_forecast, timings, "search"), left, rows)
        fittable = _most_rows(partial(_forecast, timings, "first_model"), _MOST_FOR_FIRST_MODEL * left, rows)
        allowed = max(searchable, min(fittable, _FEW_ROWS))
        if timings[1:] and _forecast(timings, "search", rows) * math.sqrt(rows / timing.rows) <= left:
            return None  # even if the power is too low by a half
        if settings.evolution.sample_rows is None and timing.rows >= _FEW_ROWS / 2:
            _refuse_if_too_long(timings, rows, budget)
        # One timing cannot tell the fixed cost from the cost of a row.
        if allowed <= (_FARTHEST if timings[1:] else 1) * size:
            break
        size = int(np.clip(allowed / 2, 2 * size, _GROWTH * size))
    if settings.evolution.sample_rows is None:
        _refuse_if_too_long(timings, rows, budget)
        return None
    # Under max_evaluations, or on a shorter table, rows are left out only where the first model is at stake.
    if (allowed if settings.by_clock and rows > _LARGE_ROWS else fittable) >= _NEARLY_ALL * rows:
        return None
    return two_figures(max(allowed, _FIRST_ROWS), math.floor)


def _is_large(settings: Settings, rows: int, columns: int) -> bool:
    if rows <= 2 * _FIRST_ROWS:
        return False
    first, shape = next(iter(settings.learners.values())), Shape(rows, columns, columns)
    own = first.cost(first.starts(shape)[0], shape) is None
    return rows > (_LARGE_FOR_OWN_LEARNER if own else _LARGE_ROWS) or rows * columns > _LARGE_VALUES


def _timed_fit(
    settings: Settings, sampler: Sampler, subset: Subset, seed: int, workers: Sequence[Worker], budget: Budget
) -> Timing | None:
    """Fit one fold of the first learner that works, and of the user's baseline."""
    started = time.monotonic()
    rows = subset.rows._replace(groups=None)
    data = settings.check_data(rows, Remarks(silent=True), named_columns(settings.baseline))
    checking, folds = time.monotonic() - started, make_folds(_PILOT_FOLDS, data, None, seed)[0]
    space = settings.space(data, len(folds[0][0]))
    problem = Problem("pilot", space, Trainer(data, settings.learners, seed), folds, settings.objective_for(data))
    shared = Shared({problem.stage: problem})
    for worker in workers:
        worker.share(shared)
    count, passes = sampler.passes

    def seconds_of(job: Job[object]) -> float | None:
        """For each time that it trains on all of these rows."""
        reply = dict(run_jobs(workers, problem.stage, [job], budget.left_to_finish, lambda: None)).get(0)
        if reply is None:
            raise too_short(settings, space.shape, count, len(workers), budget)
        return reply.seconds * len(data.y) / space.shape.rows if reply.status == "ok" else None

    fits = (seconds_of(fit_folds(space.starts(learner)[0], [0])) for learner in space.learners)
    if (ours := next((each for each in fits if each is not None), None)) is None:
        return None
    theirs = None
    if needs_fitting(settings.baseline):
        theirs = seconds_of(in_workers(partial(fit_current, settings.baseline, subset.rows.X, 0)))
    first_model = checking + (ours + (theirs or 0.0)) * max((passes + 1) / len(workers), 1)
    search = _FIRST_MODELS * first_model + _CROSS_VALIDATIONS * ours * passes / len(workers)
    return Timing(len(data.y), first_model, search)


def _forecast(timings: Sequence[Timing], of: str, rows: float) -> float:
    """By the power of the rows that the last two timings show."""
    before, last = [timings[0], *timings][-2:]
    earlier, seconds = getattr(before, of), getattr(last, of)
    power = math.log(seconds / earlier) / math.log(last.rows / before.rows) if last.rows > before.rows else 1.0
    return float(seconds * (rows / last.rows) ** np.clip(power, _LEAST_POWER, _MOST_POWER))


def _most_rows(seconds_for: Callable[[float], float], seconds: float, rows: int) -> float:
    sizes = np.geomspace(rows, _FIRST_ROWS, 400)
    return float(next((size for size in sizes if seconds_for(size) <= seconds), 0.0))


def _refuse_if_too_long(timings: Sequence[Timing], rows: int, budget: Budget) -> None:
    """At most in proportion to the rows, since a power that noise has raised would refuse a budget that is enough."""
    least = min(_forecast(timings, "first_model", rows), timings[-1].first_model * rows / timings[-1].rows)
    if least > _SURELY_TOO_LONG * budget.left_to_finish():
        first, search = (budget.elapsed + _forecast(timings, of, rows) for of in ("first_model", "search"))
        raise SearchError(
            f"time_budget={budget.seconds:g} is too short for {rows:,} rows. Judged by a trial fit on "
            f"{timings[-1].rows:,}, a first model needs about {two_figures(first):,} s, and a search "
            f"{two_figures(search):,} s. Raise time_budget, or leave Evolution's sample_rows at its default, which "
            "allows a sample of the rows."
        )
