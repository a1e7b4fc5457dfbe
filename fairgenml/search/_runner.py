"""Run jobs on the workers, finding what the journal already has and recording the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fairgenml.search._clock import Clock
from fairgenml.search._genome import Genome
from fairgenml.search._journal import Journal
from fairgenml.search._scheduler import Job, run_jobs
from fairgenml.search._trial import Trial
from fairgenml.search._workers import Workers

T = TypeVar("T")


@dataclass(frozen=True)
class Runner:
    workers: Workers
    clock: Clock
    journal: Journal
    tick: Callable[[], None]  # called often while jobs run

    def run(self, jobs: Sequence[Job[T]], seconds_left: Callable[[], float]) -> dict[int, T]:
        return dict(run_jobs(jobs, self.workers, self._ticking(seconds_left)))

    def run_trials(
        self,
        stage: str,
        genomes: Sequence[Genome],
        jobs: Sequence[Job[Trial]],
        seconds_left: Callable[[], float],
        note: Callable[[int, Trial], None] = lambda position, trial: None,
        patience: float = math.inf,
    ) -> list[Trial]:
        """The trials that the journal has or that finish in time, in the order of the genomes."""
        trials = [self.journal.find(stage, genome) for genome in genomes]
        missing = [position for position, trial in enumerate(trials) if trial is None]
        finishing = run_jobs([jobs[each] for each in missing], self.workers, self._ticking(seconds_left), patience)
        for index, trial in finishing:
            note(missing[index], trial)
            self.journal.add(stage, trial, self.clock.elapsed)
            trials[missing[index]] = trial
        return [trial for trial in trials if trial is not None]

    def _ticking(self, seconds_left: Callable[[], float]) -> Callable[[], float]:
        def ticking() -> float:
            self.tick()
            return seconds_left()

        return ticking
