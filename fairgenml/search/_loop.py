"""The stages of a search, in turn: the baseline, a sample of a large table, evolution, the finalists, the winner."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fairgenml._errors import InputError, Remarks, SearchError
from fairgenml.learners._fitted import FittedLearner
from fairgenml.search._archive import Archive
from fairgenml.search._clock import Clock
from fairgenml.search._generations import Generations
from fairgenml.search._jobs import Jobs
from fairgenml.search._journal import Journal
from fairgenml.search._progress import Progress
from fairgenml.search._runner import Runner
from fairgenml.search._scheduler import Job
from fairgenml.search._trial import Baseline, Trial
from fairgenml.search._workers import Workers

_LEAST_SIGNAL = 2.5  # standard errors
_MOST_SCOUTS = 400  # genomes that are ranked on the sample of a large table
_PROMOTED, _FEWEST_PROMOTED = 4, 2  # of those, to be scored on all rows
_MOST_FOR_FINALISTS = 0.2  # of the budget


@dataclass(frozen=True)
class Outcome:
    archive: Archive
    baseline: Trial
    baseline_scorer: FittedLearner
    winner: Trial
    winner_scorer: FittedLearner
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
        self._jobs, self._clock, self._journal = jobs, clock, journal
        self._progress, self._remarks = progress, remarks
        self._most = math.inf if max_evaluations is None else max_evaluations
        self._runner = Runner(workers, clock, journal, self._show)
        self._main = self._shown = Generations(jobs, self._runner, by_clock=max_evaluations is None)
        self._archive = self._main.archive
        self._stage = "scoring the baseline"

    def run(self) -> Outcome:
        baseline, baseline_scorer = self._find_baseline()
        if self._jobs.bench.sample is not None:
            self._stage = "generation {} on a sample"
            self._scout(baseline)
        self._stage, self._shown = "generation {}", self._main
        ended_by = self._main.evolve(baseline, self._most, self._reserve)
        for trial in self._journal.unclaimed() if ended_by in ("time_budget", "interrupt") else ():
            if len(self._archive.trials) < self._most:
                self._main.record(trial)
        self._stage = "scoring the finalists again"
        finalists = self._rescore(baseline)
        winner = min(finalists, key=lambda trial: trial.scored.rank, default=self._archive.leaders[0])
        self._stage = "fitting the winner on all rows"
        scorer = baseline_scorer
        if winner.genome != baseline.genome:
            refitted = self._runner.run([self._jobs.refit(winner.genome)], self._clock.left_at_most).get(
                0, "time ran out"
            )
            if isinstance(refitted, str):
                self._remarks.warn(
                    f"The best genome ({winner.genome.learner}) could not be fitted on all rows: {refitted}. "
                    "The model is the baseline at its best threshold. Raise time_budget, or leave that learner out."
                )
                winner = baseline
            else:
                scorer = refitted
        self._stage = "done"
        self._show(winner)
        return Outcome(self._archive, baseline, baseline_scorer, winner, scorer, finalists, ended_by)

    def _find_baseline(self) -> tuple[Trial, FittedLearner]:
        """The first learner's unmitigated model, or the next learner's if that one fails."""
        for learner in self._jobs.space.learners:
            genome = self._jobs.space.starts(learner)[0]
            known = self._journal.find("search", genome)
            jobs: list[Job[object]] = [self._jobs.refit(genome)] + ([] if known else [self._jobs.baseline(genome)])
            done = self._runner.run(jobs, lambda: 0.0 if self._clock.interrupted else self._clock.left_at_most())
            if len(done) < len(jobs):
                raise self._no_baseline(learner)
            scorer, trial = done[0], known or done[1]
            assert isinstance(trial, Trial)
            if isinstance(scorer, str):
                trial = Trial(genome, "failed", scorer)
            trial.origin = "baseline"
            if not known:
                self._journal.add("search", trial, self._clock.elapsed)
            self._main.record(trial)
            if isinstance(scorer, FittedLearner) and trial.verdict and trial.baseline:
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

    def _scout(self, baseline: Trial) -> None:
        """Evolve on the sample, and let its leaders found the population that is scored on all rows."""
        jobs, clock = self._jobs.on_sample(), self._clock
        by_clock = self._most == math.inf
        scouts = Generations(jobs, self._runner, by_clock)

        def kept_back(_: object = None) -> float:
            """Half of the budget, and in any case enough to score a few genomes on all rows and to fit the best."""
            needed = _FEWEST_PROMOTED * baseline.seconds / self._runner.workers.size + self._reserve([baseline])
            return max(needed, clock.budget / 2 if by_clock else 0.0)

        genomes, job = [baseline.genome], jobs.baseline(baseline.genome)
        for first in self._runner.run_trials(jobs.stage, genomes, [job], lambda: clock.left(kept_back())):
            if first.verdict and first.baseline and first.baseline.signal >= _LEAST_SIGNAL:
                scouts.record(first)
                self._shown = scouts
                scouts.evolve(first, min(self._most, 2 * _MOST_SCOUTS) // 2, kept_back)
        promoted = [trial.genome for trial in scouts.archive.leaders[:_PROMOTED] if trial.genome != baseline.genome]
        reason = f"ranked on a sample of {len(jobs.bench.data.y):,} rows only"
        for trial in scouts.archive.trials[1:]:
            if trial.genome not in promoted:
                unranked = replace(trial, verdict=None, first_fold=None)
                self._main.record(replace(unranked, status="sampled", reason=reason) if trial.verdict else unranked)
        self._main.number = scouts.number
        self._main.population.found(promoted)

    def _rescore(self, baseline: Trial) -> list[Trial]:
        """The finalists on fresh folds; none unless the search's leader is among those that finished."""
        assert baseline.baseline is not None
        contenders = self._archive.finalists()
        if not self._rescores or len(contenders) < 2:
            return []
        genomes = [trial.genome for trial in contenders]
        jobs = [self._jobs.rescore(genome, baseline.baseline) for genome in genomes]
        reserve = self._refit_seconds(contenders)
        # What a killed run spent is no reason to skip this step, so it is measured against this call's budget.
        earlier = min(self._clock.earlier, _MOST_FOR_FINALISTS * self._clock.budget)
        trials = self._runner.run_trials("fresh", genomes, jobs, lambda: self._clock.left(reserve - earlier))
        return [trial for trial in trials if trial.verdict] if trials and trials[0].genome == genomes[0] else []

    @property
    def _rescores(self) -> bool:
        return self._jobs.space.settings.rescore_finalists and bool(self._jobs.bench.folds.fresh)

    def _reserve(self, contenders: Sequence[Trial]) -> float:
        """The seconds to keep back from the search for the finalists and the last fit."""
        folds = self._jobs.bench.folds
        rescoring = sum(trial.seconds for trial in contenders) * len(folds.fresh) / len(folds.search)
        rescoring = 1.15 * rescoring / self._runner.workers.size + 0.3 if self._rescores else 0.0
        return min(rescoring, _MOST_FOR_FINALISTS * self._clock.budget) + self._refit_seconds(contenders)

    def _refit_seconds(self, contenders: Sequence[Trial]) -> float:
        bench, space = self._jobs.bench, self._jobs.space
        growth = (len(bench.data.y) / space.shape.rows) ** 1.5
        slowest = max(trial.learner_seconds for trial in contenders) / len(bench.folds.search)
        # A user's learner can be stopped only by killing its worker, and a new one takes a while to start.
        restart = 1.5 * any(space.cost(space.starts(learner)[0]) is None for learner in space.learners)
        return 1.2 * growth * slowest + min(restart, self._clock.budget / 4)

    def _show(self, winner: Trial | None = None) -> None:
        stage = self._stage.format(self._shown.number)
        stage += " (Ctrl-C again stops at once)" if self._clock.interrupted else ""
        archive = self._shown.archive
        best = winner or next(iter(archive.leaders), None)
        baseline = next((trial.baseline.point for trial in archive.trials if trial.baseline), None)
        self._progress.show(stage, len(archive.trials), best.scored.point if best else None, baseline, bool(winner))


def _check_signal(baseline: Baseline) -> None:
    if baseline.signal < _LEAST_SIGNAL:
        raise InputError(
            f"The data shows no signal: the baseline's cross-validated AUC is {baseline.point['auc']:.3f}, which "
            "chance alone could give on so many rows. Check that y lines up with X, or add rows or informative columns."
        )
