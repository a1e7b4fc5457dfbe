"""How the stages of a search get their work done: on the workers, within the budget, and with a live display."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

from rich.console import Console
from rich.live import Live
from rich.text import Text

from fairgenml._errors import Remarks
from fairgenml.evolution._population import Proposal
from fairgenml.model._fitted import DataRecord
from fairgenml.parallel._scheduler import Job, run_jobs
from fairgenml.parallel._workers import Reply, Shared, T, Worker
from fairgenml.search._budget import Budget, Reserve
from fairgenml.search._checkpoint import Checkpoint
from fairgenml.search._problem import CurrentScores, Problem
from fairgenml.search._sampling import OtherRows, Subset
from fairgenml.search._settings import Settings
from fairgenml.search._trials import Archive, Trial

_SHOWN = ("fitness", "dp", "eo", "abroca", "mcc", "tpr", "selection_rate")


class SearchedRows(NamedTuple):
    """The rows that are searched, as they were given and as a model records them."""

    subset: Subset
    record: DataRecord
    frozen: CurrentScores | None  # the user's baseline, if it needs no fitting
    others: OtherRows | None  # that the subset left out, if the winner can learn from them


@dataclass(frozen=True)
class Run:
    """How the stages of one search get their work done. It knows nothing of what they have found."""

    settings: Settings
    table: SearchedRows
    workers: list[Worker]
    budget: Budget
    checkpoint: Checkpoint
    progress: Progress
    remarks: Remarks

    @property
    def reserve(self) -> Reserve:
        return Reserve(self.budget.seconds, len(self.workers), self.table.others.most if self.table.others else 0)

    def share(self, problem: Problem) -> Problem:
        """Send it to the workers, with its fresh folds and its sample."""
        self.send(problem, *filter(None, (problem.fresh, problem.sample)))
        return problem

    def send(self, *problems: Problem) -> None:
        """In place of those that the workers had."""
        shared = Shared({each.stage: each for each in problems})
        for worker in self.workers:
            worker.share(shared)

    def replies(self, problem: Problem, jobs: Sequence[Job[T]], seconds_left: Callable[[], float]) -> list[Reply[T]]:
        """Each job's. One that failed has a reason and no value. One that ran out of time has neither."""
        found = dict(run_jobs(self.workers, problem.stage, jobs, seconds_left, self.progress.refresh))
        return [found.get(position, Reply("unfinished")) for position in range(len(jobs))]

    def reply(self, problem: Problem, job: Job[T], seconds_left: Callable[[], float]) -> Reply[T]:
        return self.replies(problem, [job], seconds_left)[0]

    def trials(
        self,
        problem: Problem,
        jobs: Mapping[Proposal, Job[Trial]],
        keep_back: Callable[[Sequence[Trial]], float],
        generation: int = 0,
        fold_limit: float = math.inf,
    ) -> list[Trial]:
        """The trials that the checkpoint has or that finish in time, in the order of proposal.

        `keep_back` gives the seconds for later stages. It is asked again after each trial, with those that finished.
        """
        trials = {proposal: self.checkpoint.find(problem.stage, proposal.genome) for proposal in jobs}
        missing, finished = [proposal for proposal in jobs if trials[proposal] is None], list[Trial]()
        kept_back = keep_back(finished)

        def seconds_left() -> float:
            return self.budget.left(kept_back)

        to_run, tick = [jobs[proposal] for proposal in missing], self.progress.refresh
        replies = run_jobs(self.workers, problem.stage, to_run, seconds_left, tick, fold_limit, retry=False)
        for position, reply in replies:
            trials[missing[position]] = trial = Trial.of(missing[position], reply, generation)
            self.checkpoint.add(problem.stage, trial, self.budget.elapsed)
            finished.append(trial)
            kept_back = keep_back(finished)
        return [trial for trial in trials.values() if trial]


def cause(reason: str) -> str:
    """Why a job gave no value, from its reply's reason."""
    return f"because a step failed ({reason})" if reason else "for lack of time"


class Progress:
    """A few lines that are redrawn where that can be done, and otherwise printed every few seconds."""

    def __init__(self, verbose: bool | str, budget: Budget) -> None:
        self._console = Console(stderr=True)
        self._redraws = self._console.is_terminal or self._console.is_jupyter
        self._on = self._redraws if verbose == "auto" else bool(verbose)
        self._budget, self._last = budget, -math.inf
        self._display: Any = None
        self._archive: Archive | None = None
        self._gained = 0, 0.0  # the genomes and the seconds up to the last gain

    def enter(self, stage: str, archive: Archive | None = None) -> None:
        self._stage = stage
        if archive is not None:
            self._archive = archive

    def finish(self, winner: dict[str, float], baseline: dict[str, float]) -> None:
        self._stage, self._last = "done", -math.inf
        self.refresh(winner, baseline)

    def refresh(self, winner: dict[str, float] | None = None, baseline: dict[str, float] | None = None) -> None:
        if self._archive and self._archive.gained.trials != self._gained[0]:
            self._gained = self._archive.gained.trials, self._budget.elapsed
        if not self._on or time.monotonic() - self._last < (0.25 if self._redraws else 5):
            return
        self._last, most, archive = time.monotonic(), self._budget.seconds, self._archive
        tried = len(archive.trials) if archive else 0
        limit = f" of at most {_duration(most)}" if most < math.inf else ""
        stage = f"{self._stage} (Ctrl-C again stops at once)" if self._budget.interrupted else self._stage
        lines = [f"{_duration(self._budget.elapsed)} spent{limit}, {stage}, {tried:,} genomes"]
        if archive and archive.leaders:
            lines[0] += f"; last gain beyond noise at genome {self._gained[0]:,}, {_duration(self._gained[1])}"
            points = {
                "best": winner or archive.best.solved.point.metrics,
                "baseline": baseline or archive.baseline.point.metrics,
            }
            lines += [
                f"{name:<10}" + "  ".join(f"{metric} {figures[metric]:.3f}" for metric in _SHOWN)
                for name, figures in points.items()
            ]
            lines.append("These are the search's own estimates.")
        self._draw("\n".join(lines))

    def close(self) -> None:
        if isinstance(self._display, Live):
            self._display.stop()

    def _draw(self, text: str) -> None:
        if self._console.is_jupyter:
            from IPython.display import DisplayHandle

            fresh, self._display = self._display is None, self._display or DisplayHandle()
            (self._display.display if fresh else self._display.update)({"text/plain": text}, raw=True)
        elif self._redraws:
            self._display = self._display or Live(console=self._console, auto_refresh=False, redirect_stdout=False)
            self._display.start()
            self._display.update(Text(text), refresh=True)
        else:
            self._console.print(Text(text), soft_wrap=True)


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(max(seconds, 0))))
