"""One call of `fit`: how it is set up, how it runs jobs, and how much time it keeps back for its last stages."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fairgenml._errors import Remarks
from fairgenml._seeds import draw_seed
from fairgenml.data._row_digests import RowSketch
from fairgenml.data._training_data import TrainingData
from fairgenml.evaluation._folds import make_folds, tested_rows
from fairgenml.evaluation._group_model import GroupModel
from fairgenml.evaluation._trainer import Trainer
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._population import Proposal
from fairgenml.evolution._space import GenomeSpace
from fairgenml.model._record import DataRecord
from fairgenml.parallel._scheduler import Job, open_workers, run_jobs
from fairgenml.parallel._workers import Shared, T, Worker
from fairgenml.search import _scoring
from fairgenml.search._budget import Budget, on_interrupt
from fairgenml.search._carrying import carried
from fairgenml.search._checkpoint import Checkpoint, open_checkpoint
from fairgenml.search._current import Scored, as_it_is, check_not_text, check_output, named_columns, needs_fitting
from fairgenml.search._ensemble import Candidate
from fairgenml.search._pilot import affordable_rows
from fairgenml.search._problem import Problem
from fairgenml.search._progress import Progress
from fairgenml.search._settings import Rows, Settings
from fairgenml.search._subset import Sampler, Subset
from fairgenml.search._trial import Trial
from fairgenml.search._winner import Winner

Reserve = Callable[[Sequence[Trial]], float]  # the seconds to keep back for later stages
_MOST_FOR_FINALISTS = 0.3  # of the budget; on a short one, rescoring would otherwise crowd out evolution
_RESCORING_SLACK, _RESCORING_OVERHEAD = 1.15, 0.3  # a factor and seconds, for workers that idle near the end
_REFIT_SLACK = 1.2  # a last fit that runs out of time is wasted, so allow for a slow one
_SOLVES_AT_THE_END = 30  # for the averages, the verdict and the front, in units of a trial's time outside its learner
_FOR_THE_VERDICT = 1 / 3  # of those
_UNSPENT_GRACE = 0.9  # seconds, for building a model of several learners and a shift
_FIT_GROWTH = 1.5  # the power of the rows that a fit's time rises with: between boosting's 1 and a kernel's 2
_RESTART_SECONDS = 1.5  # for a new worker to import its libraries
HELD_BACK = 0.3  # of the rows, whose groups test a gain over the user's baseline


@dataclass(frozen=True)
class Run:
    """What the stages of one search share."""

    settings: Settings
    subset: Subset
    data: DataRecord
    training_rows: RowSketch
    problem: Problem
    fresh: Problem | None  # for the finalists
    sample: Problem | None  # of a large table
    workers: list[Worker]
    budget: Budget
    checkpoint: Checkpoint
    progress: Progress
    remarks: Remarks
    group_model: GroupModel | None = None
    current: Scored | None = None  # the user's baseline

    def knowing(self, **found: Any) -> Run:
        """With these fields set in every stage's problem, and sent to the workers."""
        problem, fresh = replace(self.problem, **found), self.fresh and replace(self.fresh, **found)
        run = replace(self, problem=problem, fresh=fresh, sample=problem.sampled())
        run.share()
        return run

    def with_group_model(self, group_model: GroupModel) -> Run:
        return replace(self.knowing(membership=group_model.membership), group_model=group_model)

    def with_current(self, scored: Scored) -> Run:
        check_output(scored.output, self.problem.trainer.data, tested_rows(self.problem.folds))
        return replace(self.knowing(baseline=scored.output), current=scored)

    def model_of(self, candidate: Candidate) -> Winner:
        specs = [self.problem.space.decode(trial.genome) for trial in candidate.trials]
        return Winner(self.problem.trainer, specs, candidate.learners, candidate.solution.point, self.group_model)

    def share(self) -> None:
        shared = Shared({each.stage: each for each in (self.problem, self.fresh, self.sample) if each})
        for worker in self.workers:
            worker.share(shared)

    def values(self, problem: Problem, jobs: Sequence[Job[T]], seconds_left: Callable[[], float]) -> list[T | None]:
        """What each job returns, or None where it failed or time ran out."""
        replies = dict(run_jobs(self.workers, problem.stage, jobs, seconds_left, self.progress.refresh))
        return [replies[position].value if position in replies else None for position in range(len(jobs))]

    def trials(
        self,
        problem: Problem,
        jobs: Mapping[Proposal, Job[Trial]],
        reserve: Reserve,
        generation: int = 0,
        fold_limit: float = math.inf,
    ) -> list[Trial]:
        """The trials that the checkpoint has or that finish in time, in the order of proposal.

        `reserve` is asked again after each, and is given those that have finished.
        """
        trials = {proposal: self.checkpoint.find(problem.stage, proposal.genome) for proposal in jobs}
        missing = [proposal for proposal in jobs if trials[proposal] is None]
        finished: list[Trial] = []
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

    def reserve(self, contenders: Sequence[Trial]) -> float:
        """The seconds to keep back from evolution, for the finalists and all that follows."""
        rescoring = 0.0
        if self.fresh:
            work = sum(trial.seconds for trial in contenders) * len(self.fresh.folds) / len(self.problem.folds)
            rescoring = _RESCORING_SLACK * work / len(self.workers) + _RESCORING_OVERHEAD
        return min(rescoring, _MOST_FOR_FINALISTS * self.budget.seconds) + self._last_seconds(contenders)

    def left_for_finalists(self, contenders: Sequence[Trial] = (), last_fit: bool = True) -> Callable[[], float]:
        """What a killed run spent is no reason to skip the finalists, so up to their share of it is given back."""
        given_back = min(self.budget.earlier, _MOST_FOR_FINALISTS * self.budget.seconds)
        return partial(self.budget.left, (self._last_seconds(contenders, last_fit) if contenders else 0.0) - given_back)

    def left_to_spare(self) -> float:
        """For the last work that a model is complete without."""
        return self.budget.left_for_baseline() - _UNSPENT_GRACE

    def left_for_verdict(self) -> float:
        """Even an interrupted search reports honest figures, if the budget allows."""
        return self.budget.left_with_grace() - _UNSPENT_GRACE

    def _last_seconds(self, contenders: Sequence[Trial], last_fit: bool = True) -> float:
        """For the solves at the end, or for a fit on all rows. Where both are needed, the grace pays for the front."""
        folds = len(self.fresh.folds) / len(self.problem.folds) if self.fresh else 1
        solving = folds * min(trial.seconds - trial.learner_seconds for trial in contenders) * _SOLVES_AT_THE_END
        solving = min(solving / len(self.workers), _MOST_FOR_FINALISTS / 3 * self.budget.seconds)
        return max(solving, self._refit_seconds(contenders) + _FOR_THE_VERDICT * solving) if last_fit else solving

    def fit_seconds(self, trial: Trial) -> float:
        """What its fit on all rows is likely to take."""
        space = self.problem.space
        return float((space.n_rows / space.shape.rows) ** _FIT_GROWTH * trial.learner_seconds / len(self.problem.folds))

    def _refit_seconds(self, contenders: Sequence[Trial]) -> float:
        space = self.problem.space
        # A user's learner, which has no cost formula, can be stopped only by killing its worker.
        restart = _RESTART_SECONDS * any(space.cost(space.starts(learner)[0]) is None for learner in space.learners)
        return _REFIT_SLACK * max(map(self.fit_seconds, contenders)) + min(restart, self.budget.seconds / 4)


@contextmanager
def start_run(settings: Settings, started: float, given: Rows) -> Iterator[Run]:
    """Check the data, split it, and send it to the workers. They are opened first, so that they start meanwhile."""
    check_not_text(settings.baseline, given.X)
    budget, remarks = Budget(settings.time_budget, started), Remarks()
    modules = [_scoring.__name__, *(name for learner in settings.learners.values() for name in learner.slow_imports)]
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(worker)) for worker in open_workers(settings.n_jobs, modules)]
        checkpoint = stack.enter_context(open_checkpoint(settings.checkpoint, draw_seed(settings.random_state)))
        sampler = Sampler(settings, given, checkpoint.seed)
        if not checkpoint.holds_a_run:
            checkpoint.most_rows = affordable_rows(settings, sampler, checkpoint.seed, workers, budget)
        subset = sampler.subset(checkpoint.most_rows)
        if subset.kept is not None:
            remarks.notice(subset.notice())
        weighted, given = given.sample_weight is not None, subset.rows  # a sample may have weights of its own
        data = settings.check_data(given, remarks, named_columns(settings.baseline))
        for notice in settings.notices_for(data):
            remarks.notice(notice)
        objective = settings.objective_for(data)
        described = DataRecord.of(
            data, data.reading().fingerprint, settings.bins, checkpoint.most_rows, sampler.shape[0]
        )
        described = replace(described, weighted=weighted)
        revealed, scored = None, None
        if settings.baseline is not None:
            revealed, data = data, data.holding_back(HELD_BACK, checkpoint.seed)
            scored = None if needs_fitting(settings.baseline) else as_it_is(settings.baseline, given.X, data, remarks)
        folds, fresh_folds = make_folds(subset.cv, data, given.X, checkpoint.seed)
        objective = objective.on_rows(data, tested_rows(folds), remarks)
        splits = hashlib.sha256(b"".join(rows.astype("<i4").tobytes() for fold in folds for rows in fold))
        if scored:
            splits.update(b"".join(part.astype("<f4").tobytes() for part in scored.output))
        space = settings.space(data, training_rows=len(folds[0][0]))
        identity = settings.identity() | {"data": [described.fingerprint, splits.hexdigest()]}
        code = settings.own_code() if settings.checkpoint else {}
        checkpoint.begin(identity, code, partial(_carrier, settings, given, revealed or data, space))
        budget.earlier = checkpoint.elapsed

        problem = Problem(
            "search", space, Trainer(data, settings.learners, checkpoint.seed), folds, objective, revealed=revealed
        )
        rescores = fresh_folds and settings.evolution.rescore_finalists
        fresh, sample = replace(problem, stage="fresh", folds=fresh_folds) if rescores else None, problem.sampled()
        progress = stack.enter_context(closing(Progress(settings.verbose, budget)))
        rows = RowSketch.of(data.matrix)
        run = Run(
            settings, subset, described, rows, problem, fresh, sample, workers, budget, checkpoint, progress, remarks
        )
        run.share()
        stack.enter_context(on_interrupt(budget.interrupt))
        yield run.with_current(scored) if scored else run


def _carrier(
    settings: Settings, given: Rows, data: TrainingData, space: GenomeSpace, fingerprint: str
) -> Callable[[Genome], Genome | None] | None:
    then, now = settings.reading_with(fingerprint, given, data), data.reading()
    if then is None:
        return None
    return lambda genome: carried(genome, then, now, space) if genome.learner in space.learners else None
