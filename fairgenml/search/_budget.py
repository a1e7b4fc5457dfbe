"""The one clock of a search: its time budget, Ctrl-C, and the seconds that each stage must leave to the later ones."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from fairgenml._errors import SearchError
from fairgenml._plain import two_figures
from fairgenml.decision._evolve import FIRST
from fairgenml.learners._base import Shape
from fairgenml.search._problem import Problem
from fairgenml.search._sampling import grown
from fairgenml.search._settings import Settings
from fairgenml.search._trials import SLOWEST_FIT, Archive, Trial

_GRACE_SECONDS, _GRACE_SHARE = 2.0, 0.02  # `fit` promises to return within the larger of these after its budget
_WRAP_UP = 0.7  # seconds of the grace that go to stopping the workers and building the result
# Of the budget; on a short one, these stages would crowd out evolution.
_MOST_FOR_FINALISTS, _MOST_FOR_OTHER_ROWS, _MOST_FOR_WEIGHTS = 0.25, 0.5, 0.25
_SLACK, _OVERHEAD = 1.15, 0.3  # a factor and seconds, for workers that idle near the end
_WEIGHTS_SIDE_BY_SIDE, _WEIGHTS_IN_TURN = 3.5, 1.0  # whole evolutions: for the optimism, and for the rest
_FIT_GROWTH = 1.5  # the power of the rows that a fit's time rises with: between boosting's 1 and a kernel's 2
_USUAL_MEMBERS = 3
_SECONDS_A_VALUE = 1.5e-7  # to encode, send and bin other rows
_RESTART_SECONDS = 1.5  # for a new worker to import its libraries
_SLOW_CORE = 5  # times what a learner's cost formula says


class Budget:
    """The seconds that a search may take, and how many are left."""

    def __init__(self, seconds: float | None, started: float) -> None:
        self.seconds = math.inf if seconds is None else float(seconds)
        self.earlier = 0.0  # seconds that a resumed run had already spent
        self.interrupted = False
        self._started = started

    @property
    def elapsed(self) -> float:
        return self.earlier + time.monotonic() - self._started

    def left(self, reserve: float = 0.0) -> float:
        """Seconds for trying more genomes, keeping `reserve` back."""
        return 0.0 if self.interrupted else self.seconds - self.elapsed - reserve

    def left_to_finish(self, reserve: float = 0.0, despite_interrupt: bool = False) -> float:
        """Seconds for making a model. That may use most of the grace, and an earlier run's time does not count."""
        if self.interrupted and not despite_interrupt:
            return 0.0
        grace = max(_GRACE_SECONDS, _GRACE_SHARE * self.seconds) - _WRAP_UP
        return self.seconds + grace - (self.elapsed - self.earlier) - reserve

    def interrupt(self, *_: object) -> None:
        """The first Ctrl-C uses up the budget; the second raises as usual."""
        self.interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def on_interrupt(handler: Callable[..., None]) -> Iterator[None]:
    """Handle Ctrl-C for a while, unless the caller has a handler of their own."""
    main = threading.current_thread() is threading.main_thread()
    if not main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


class Reserve(NamedTuple):
    """How many seconds the stages after evolution will take, judged by the trials so far."""

    budget: float
    workers: int
    other_rows: int  # the most that the winner may learn from beside those that are searched

    def for_later_stages(self, problem: Problem, archive: Archive, newcomers: Sequence[Trial] = ()) -> float:
        """The finalists, the last fit and the last weights. `newcomers` are not in the archive yet."""
        contenders, space = archive.finalists(newcomers), problem.space
        seconds = self.for_last_fit(problem, archive, contenders) + self.for_weights(problem, archive)
        if problem.fresh:
            work = archive.first.learner_seconds + sum(each.seconds for each in contenders if each is not archive.first)
            work *= _SLACK * problem.fresh.splits / self.workers
            seconds += min(work + _OVERHEAD, _MOST_FOR_FINALISTS * self.budget)
        # A user's learner, which has no cost formula, can be stopped only by killing its worker.
        restarts = any(space.cost(space.starts(learner)[0]) is None for learner in space.learners)
        return seconds + (min(_RESTART_SECONDS, self.budget / 4) if restarts else 0.0)

    def for_last_fit(self, problem: Problem, archive: Archive, contenders: Sequence[Trial]) -> float:
        if self.other_rows:  # their number adapts to the time that is left, so a rough and steady figure serves best
            seconds = SLOWEST_FIT * seconds_on_other_rows(problem, archive.first, self.other_rows)
            return min(seconds, _MOST_FOR_OTHER_ROWS * self.budget)
        members = min(problem.space.settings.ensemble_size, _USUAL_MEMBERS) if problem.fresh else 1
        growth = (problem.space.n_rows / problem.space.shape.rows) ** _FIT_GROWTH / len(problem.folds)
        return _SLACK * growth * max(each.learner_seconds for each in contenders) * max(members / self.workers, 1)

    def for_weights(self, problem: Problem, archive: Archive) -> float:
        whole = max(archive.first.seconds - archive.first.learner_seconds, 0) / FIRST.share
        evolutions = (problem.fresh or problem).splits * (_WEIGHTS_SIDE_BY_SIDE / self.workers + _WEIGHTS_IN_TURN)
        return min(whole * evolutions + archive.first.learner_seconds, _MOST_FOR_WEIGHTS * self.budget)


def seconds_on_other_rows(problem: Problem, trial: Trial, rows: int) -> float:
    """From the time that its folds took, by its learner's cost formula if there is one. Their scoring is the slack."""
    space, spec = problem.space, problem.space.decode(trial.genome)
    learner, factor = space.learners[spec.learner], (rows / space.shape.rows) ** _FIT_GROWTH
    cost = learner.cost(grown(problem.trainer, spec, rows).params, replace(space.shape, rows=rows))
    if cost is not None:
        factor = cost / (learner.cost(spec.params, space.shape) or math.inf)
    a_fold = trial.learner_seconds * problem.splits / len(problem.folds) / trial.rows_kept
    return factor * a_fold + _SECONDS_A_VALUE * rows * space.shape.columns


def too_short(settings: Settings, shape: Shape, folds: int, workers: int, budget: Budget) -> SearchError:
    """For a first model that the deadline has cut short."""
    name, learner = next(iter(settings.learners.items()))
    cost = learner.cost(learner.starts(shape)[0], shape)
    needed = 2 * budget.elapsed + _SLOW_CORE * (cost or 0.0) * (folds + 1.5) / min(workers, folds)
    advice = f"{'Try at least' if cost is None else 'It needs about'} {two_figures(needed):,} s"
    return SearchError(
        f"time_budget={budget.seconds:g} is too short to start the workers, and to score and fit even the baseline "
        f"({name}). {advice}, and a search far more. Raise time_budget, or use fewer columns or folds."
    )
