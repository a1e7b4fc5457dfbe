"""The one loop that joins evolution, evaluation, the clock and the journal."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fairgenml._errors import InputError, Remarks, SearchError
from fairgenml.learners._base import Scorer
from fairgenml.search._archive import Archive
from fairgenml.search._clock import Clock
from fairgenml.search._genome import Genome
from fairgenml.search._jobs import Jobs
from fairgenml.search._journal import Journal
from fairgenml.search._population import Population, Proposal
from fairgenml.search._progress import Progress
from fairgenml.search._scheduler import Job, run_jobs
from fairgenml.search._trial import Baseline, Trial
from fairgenml.search._workers import Workers

T = TypeVar("T")
_LEAST_SIGNAL = 2.5  # standard errors
_BARREN_GENERATIONS = 50  # so many without a new genome mean that the space is used up
_MOST_FOR_FINALISTS = 0.2  # of the budget


@dataclass(frozen=True)
class Outcome:
    archive: Archive
    baseline: Trial
    baseline_scorer: Scorer
    winner: Trial
    winner_scorer: Scorer
    finalists: list[Trial]  # as scored on fresh folds
    ended_by: str  # "time_budget", "max_evaluations", "interrupt" or "exhausted"


class Search:
    def __init__(
        self,
        jobs: Jobs,
        workers: Workers,
        clock: Clock,
        journal: Journal,
        progress: Progress,
        remarks: Remarks,
        max_evaluations: int | None,
    ) -> None:
        self._jobs, self._workers, self._clock, self._journal = jobs, workers, clock, journal
        self._progress, self._remarks = progress, remarks
        self._most = math.inf if max_evaluations is None else max_evaluations
        self._archive = Archive(jobs.space, by_clock=max_evaluations is None)
        self._population = Population(jobs.space, jobs.bench.seed, self._archive.affordable)
        self._stage = "scoring the baseline"
        self._baseline: Baseline | None = None

    def run(self) -> Outcome:
        baseline, baseline_scorer = self._find_baseline()
        ended_by = self._evolve(baseline)
        self._stage = "scoring the finalists again"
        finalists = self._rescore()
        winner = min(finalists, key=lambda trial: trial.scored.rank, default=self._archive.leaders[0])
        self._stage = "fitting the winner on all rows"
        scorer = baseline_scorer
        if winner.genome != baseline.genome:
            refitted = self._run([self._jobs.refit(winner.genome)], self._clock.left_at_most).get(0, "time ran out")
            if isinstance(refitted, str):
                self._remarks.warn(
                    f"The best genome ({winner.genome.learner}) could not be fitted on all rows: {refitted}. "
                    "The model is the baseline at its best threshold. Raise time_budget, or leave that learner out."
                )
                winner = baseline
            else:
                scorer = refitted
        self._stage = "done"
        self._show(winner, force=True)
        return Outcome(self._archive, baseline, baseline_scorer, winner, scorer, finalists, ended_by)

    def _find_baseline(self) -> tuple[Trial, Scorer]:
        """The first learner's unmitigated model, or the next learner's if that one fails."""
        for learner in self._jobs.space.learners:
            genome = self._jobs.space.starts(learner)[0]
            known = self._journal.find("search", genome)
            jobs: list[Job[object]] = [self._jobs.refit(genome)] + ([] if known else [self._jobs.baseline(genome)])
            done = self._run(jobs, lambda: 0.0 if self._clock.interrupted else self._clock.left_at_most())
            if len(done) < len(jobs):
                raise self._no_baseline(learner)
            scorer, trial = done[0], known or done[1]
            assert isinstance(trial, Trial)
            if isinstance(scorer, str):
                trial = Trial(genome, "failed", scorer)
            trial.origin = "baseline"
            if not known:
                self._journal.add("search", trial, self._clock.elapsed)
            self._record(trial)
            if isinstance(scorer, Scorer) and trial.verdict and trial.baseline:
                self._baseline = trial.baseline
                _check_signal(trial.baseline)
                return trial, scorer
        reasons = "; ".join(f"{trial.genome.learner}: {trial.reason}" for trial in self._archive.trials)
        raise SearchError(f"Every learner failed, so there is no model. {reasons}")

    def _no_baseline(self, learner: str) -> BaseException:
        if self._clock.interrupted:
            return KeyboardInterrupt("Interrupted before the baseline was fitted, so there is no model.")
        return SearchError(
            f"time_budget={self._clock.budget:g} is too short to score and fit even the baseline ({learner}) on "
            f"{len(self._jobs.bench.data.y):,} rows. Raise time_budget, or use fewer rows, columns or folds."
        )

    def _evolve(self, baseline: Trial) -> str:
        archive, barren = self._archive, 0
        # Under max_evaluations the clock decides nothing but the end.
        patience = max(2.0, self._clock.budget / 10, 2 * baseline.seconds) if self._most == math.inf else math.inf
        for generation in itertools.count():
            if len(archive.trials) >= self._most:
                return "max_evaluations"
            self._stage = f"generation {generation}"
            proposals = self._population.ask(archive.front_genomes())
            proposals = proposals[: int(min(len(proposals), self._most - len(archive.trials)))]
            barren = 0 if proposals else barren + 1
            if barren >= _BARREN_GENERATIONS:
                return "exhausted"
            trials = self._score(proposals, generation, patience)
            for trial in trials:
                self._record(trial)
            if len(trials) < len(proposals):
                break
        for trial in self._journal.unclaimed():
            if len(archive.trials) < self._most:
                self._record(trial)
        return "interrupt" if self._clock.interrupted else "time_budget"

    def _score(self, proposals: Sequence[Proposal], generation: int, patience: float) -> list[Trial]:
        assert self._baseline is not None
        archive = self._archive
        drop_above = archive.drop_above(len(self._jobs.bench.folds.search[0][1]))
        guide_below = archive.guide_below()
        genomes = [proposal.genome for proposal in proposals]
        jobs = [
            # Starting points are scored in full, and a genome bred to fill the front need not rival the leaders.
            self._jobs.score(
                genome, self._baseline, math.inf if origin in ("start", "front") else drop_above, guide_below
            )
            for genome, origin in proposals
        ]
        contenders = archive.finalists()
        reserve = self._reserve(contenders)

        def note(position: int, trial: Trial) -> None:
            nonlocal reserve
            trial.generation, trial.origin = generation, proposals[position].origin
            if trial.verdict:
                trial.verdict.front = archive.front.improving(trial.verdict.front)
                if trial.verdict.rank < contenders[0].scored.rank:
                    contenders.insert(0, trial)
                    reserve = self._reserve(contenders)

        return self._run_trials("search", genomes, jobs, lambda: self._clock.left(reserve), note, patience)

    def _rescore(self) -> list[Trial]:
        """The finalists on fresh folds; none unless the search's leader is among those that finished."""
        assert self._baseline is not None
        contenders = self._archive.finalists()
        if not self._rescores or len(contenders) < 2:
            return []
        genomes = [trial.genome for trial in contenders]
        jobs = [self._jobs.rescore(genome, self._baseline) for genome in genomes]
        reserve = self._refit_seconds(contenders)
        # What a killed run spent is no reason to skip this step, so it is measured against this call's budget.
        earlier = min(self._clock.earlier, _MOST_FOR_FINALISTS * self._clock.budget)
        trials = self._run_trials("fresh", genomes, jobs, lambda: self._clock.left(reserve - earlier))
        return [trial for trial in trials if trial.verdict] if trials and trials[0].genome == genomes[0] else []

    @property
    def _rescores(self) -> bool:
        return self._jobs.space.settings.rescore_finalists and bool(self._jobs.bench.folds.fresh)

    def _reserve(self, contenders: Sequence[Trial]) -> float:
        """The seconds to keep back from the search for the finalists and the last fit."""
        folds = self._jobs.bench.folds
        rescoring = sum(trial.seconds for trial in contenders) * len(folds.fresh) / len(folds.search)
        rescoring = 1.15 * rescoring / self._workers.size + 0.3 if self._rescores else 0.0
        return min(rescoring, _MOST_FOR_FINALISTS * self._clock.budget) + self._refit_seconds(contenders)

    def _refit_seconds(self, contenders: Sequence[Trial]) -> float:
        bench, space = self._jobs.bench, self._jobs.space
        growth = (len(bench.data.y) / space.shape.rows) ** 1.5
        slowest = max(trial.learner_seconds for trial in contenders) / len(bench.folds.search)
        # A user's learner can be stopped only by killing its worker, and a new one takes a while to start.
        restart = 1.5 * any(space.cost(space.starts(learner)[0]) is None for learner in space.learners)
        return 1.2 * growth * slowest + min(restart, self._clock.budget / 4)

    def _run_trials(
        self,
        stage: str,
        genomes: Sequence[Genome],
        jobs: Sequence[Job[Trial]],
        seconds_left: Callable[[], float],
        note: Callable[[int, Trial], None] = lambda position, trial: None,
        patience: float = math.inf,
    ) -> list[Trial]:
        """The trials that the journal has or that finish in time, in the order of the genomes."""
        trials = [self._journal.find(stage, genome) for genome in genomes]
        missing = [position for position, trial in enumerate(trials) if trial is None]
        finishing = run_jobs([jobs[each] for each in missing], self._workers, self._ticking(seconds_left), patience)
        for index, trial in finishing:
            note(missing[index], trial)
            self._journal.add(stage, trial, self._clock.elapsed)
            trials[missing[index]] = trial
        return [trial for trial in trials if trial is not None]

    def _run(self, jobs: Sequence[Job[T]], seconds_left: Callable[[], float]) -> dict[int, T]:
        return dict(run_jobs(jobs, self._workers, self._ticking(seconds_left)))

    def _ticking(self, seconds_left: Callable[[], float]) -> Callable[[], float]:
        def tick() -> float:
            self._show(self._archive.leaders[0] if self._archive.leaders else None)
            return seconds_left()

        return tick

    def _record(self, trial: Trial) -> None:
        self._archive.add(trial)
        verdict = trial.verdict
        self._population.tell(trial.genome, verdict.rank if verdict else None, verdict.step if verdict else None)

    def _show(self, best: Trial | None, force: bool = False) -> None:
        stage = self._stage + (" (Ctrl-C again stops at once)" if self._clock.interrupted else "")
        baseline = self._baseline.point if self._baseline else None
        self._progress.show(stage, len(self._archive.trials), best.scored.point if best else None, baseline, force)


def _check_signal(baseline: Baseline) -> None:
    if baseline.signal < _LEAST_SIGNAL:
        raise InputError(
            f"The data shows no signal: the baseline's cross-validated AUC is {baseline.point['auc']:.3f}, which "
            "chance alone could give on so many rows. Check that y lines up with X, or add rows or informative columns."
        )
