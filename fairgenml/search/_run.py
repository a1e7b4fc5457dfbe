"""One call of `fit`: its workers, clock and checkpoint, and how it is set up."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from fairgenml._errors import Remarks
from fairgenml._seeds import draw_seed
from fairgenml.data._rows import Rows
from fairgenml.data._training_data import TrainingData
from fairgenml.evaluation._folds import make_folds, tested_rows
from fairgenml.evaluation._trainer import Trainer
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._population import Proposal
from fairgenml.evolution._space import GenomeSpace
from fairgenml.model._record import DataRecord
from fairgenml.parallel._scheduler import Job, open_workers, run_jobs
from fairgenml.parallel._workers import Reply, Shared, T, Worker
from fairgenml.search._budget import Budget, on_interrupt
from fairgenml.search._checkpoint import Checkpoint, open_checkpoint
from fairgenml.search._current import Scored, as_it_is, check_not_text, named_columns, needs_fitting
from fairgenml.search._migrations import carried
from fairgenml.search._other_rows import OtherRows
from fairgenml.search._pilot import affordable_rows
from fairgenml.search._problem import Problem
from fairgenml.search._progress import Progress
from fairgenml.search._settings import Settings
from fairgenml.search._subset import Sampler, Subset
from fairgenml.search._trial import Trial

HELD_BACK = 0.3  # of the rows, whose groups test a gain over the user's baseline


class Table(NamedTuple):
    """The rows that are searched, as they were given and as a model records them."""

    subset: Subset
    record: DataRecord
    frozen: Scored | None  # the user's baseline, if it needs no fitting
    others: OtherRows | None  # that the sample left out, if the winner can learn from them


@dataclass(frozen=True)
class Run:
    """How the stages of one search get their work done. It knows nothing of what they have found."""

    settings: Settings
    workers: list[Worker]
    budget: Budget
    checkpoint: Checkpoint
    progress: Progress
    remarks: Remarks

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
        reserve: Callable[[Sequence[Trial]], float],
        generation: int = 0,
        fold_limit: float = math.inf,
    ) -> list[Trial]:
        """The trials that the checkpoint has or that finish in time, in the order of proposal.

        `reserve` gives the seconds to keep back. It is asked again after each trial, with those that have finished.
        """
        trials = {proposal: self.checkpoint.find(problem.stage, proposal.genome) for proposal in jobs}
        missing, finished = [proposal for proposal in jobs if trials[proposal] is None], list[Trial]()
        kept_back = reserve(finished)

        def seconds_left() -> float:
            return self.budget.left(kept_back)

        to_run, tick = [jobs[proposal] for proposal in missing], self.progress.refresh
        for position, reply in run_jobs(self.workers, problem.stage, to_run, seconds_left, tick, fold_limit, False):
            trials[missing[position]] = trial = Trial.of(missing[position], reply, generation)
            self.checkpoint.add(problem.stage, trial, self.budget.elapsed)
            finished.append(trial)
            kept_back = reserve(finished)
        return [trial for trial in trials.values() if trial]


def cause(reason: str) -> str:
    """Why a job gave no value, from its reply's reason."""
    return f"because a step failed ({reason})" if reason else "for lack of time"


@contextmanager
def start_run(settings: Settings, started: float, given: Rows) -> Iterator[tuple[Run, Table, Problem]]:
    """Check the data, split it, and send it to the workers. They are opened first, so that they start meanwhile."""
    check_not_text(settings.baseline, given.X)
    budget, remarks = Budget(settings.time_budget, started), Remarks()
    modules = [f"{__package__}._search", *(name for each in settings.learners.values() for name in each.slow_imports)]
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(worker)) for worker in open_workers(settings.n_jobs, modules)]
        checkpoint = stack.enter_context(open_checkpoint(settings.checkpoint, draw_seed(settings.random_state)))
        settings = settings.with_learners(checkpoint.learners)
        sampler = Sampler(settings, given, checkpoint.seed)
        if not checkpoint.holds_a_run:
            checkpoint.most_rows = affordable_rows(settings, sampler, checkpoint.seed, workers, budget)
        table, problem = _prepare(settings, given, sampler, checkpoint, remarks)
        budget.earlier = checkpoint.elapsed
        progress = stack.enter_context(closing(Progress(settings.verbose, budget)))
        run = Run(settings, workers, budget, checkpoint, progress, remarks)
        stack.enter_context(on_interrupt(budget.interrupt))
        yield run, table, run.share(problem)


def _prepare(
    settings: Settings, given: Rows, sampler: Sampler, checkpoint: Checkpoint, remarks: Remarks
) -> tuple[Table, Problem]:
    subset, seed = sampler.subset(checkpoint.most_rows), checkpoint.seed
    data = settings.check_data(subset.rows, remarks, named_columns(settings.baseline))
    for notice in settings.notices_for(data):
        remarks.notice(notice)
    objective, revealed, frozen = settings.objective_for(data), data, None
    record = DataRecord.of(data, data.reading().fingerprint, settings.bins, checkpoint.most_rows, sampler.shape[0])
    record = replace(record, weighted=given.sample_weight is not None)  # a sample may have weights of its own
    if settings.baseline is not None:
        data = data.holding_back(HELD_BACK, seed)
        frozen = None if needs_fitting(settings.baseline) else as_it_is(settings.baseline, subset.rows.X, data, remarks)
    folds, fresh_folds = make_folds(subset.cv, data, subset.rows.X, seed)
    objective, space = objective.on_rows(data, tested_rows(folds), remarks), settings.space(data, len(folds[0][0]))
    splits = hashlib.sha256(b"".join(rows.astype("<i4").tobytes() for fold in folds for rows in fold))
    if frozen:
        splits.update(b"".join(part.astype("<f4").tobytes() for part in frozen.output))
    identity = settings.identity() | {"data": [record.fingerprint, splits.hexdigest()]}
    code = settings.own_code() if settings.checkpoint else {}
    checkpoint.begin(identity, code, partial(_carrier, settings, subset.rows, revealed, space))
    fresh_folds = fresh_folds if settings.evolution.rescore_finalists else []
    problem = Problem("search", space, Trainer(data, settings.learners, seed), folds, objective, fresh_folds, revealed)
    return Table(subset, record, frozen, OtherRows.of(sampler, subset, data)), problem


def _carrier(
    settings: Settings, given: Rows, data: TrainingData, space: GenomeSpace, fingerprint: str
) -> Callable[[Genome], Genome | None] | None:
    then, now = settings.reading_with(fingerprint, given, data), data.reading()
    if then is None:
        return None
    return lambda genome: carried(genome, then, now, space) if genome.learner in space.learners else None
