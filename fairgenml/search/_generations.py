"""Breed and score generation after generation on one set of folds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from fairgenml.search._archive import Archive
from fairgenml.search._jobs import Jobs
from fairgenml.search._population import Population, Proposal
from fairgenml.search._runner import Runner
from fairgenml.search._trial import Trial

Reserve = Callable[[Sequence[Trial]], float]  # the seconds to keep back, given the contenders for the win
_BARREN_GENERATIONS = 50  # so many without a new genome mean that the space is used up
# Starting points are scored in full, and a genome bred to fill the front need not rival the leaders.
_NEVER_DROPPED = ("start", "promoted", "front")


class Generations:
    """With `by_clock` false, as under `max_evaluations`, the clock decides nothing but the end."""

    def __init__(self, jobs: Jobs, runner: Runner, by_clock: bool) -> None:
        self.archive = Archive(jobs.space, by_clock)
        self.population = Population(jobs.space, jobs.bench.seed, self.archive.affordable)
        self.number = 0
        self._jobs, self._runner, self._by_clock = jobs, runner, by_clock

    def record(self, trial: Trial) -> None:
        self.archive.add(trial)
        verdict = trial.verdict
        self.population.tell(trial.genome, verdict.rank if verdict else None, verdict.step if verdict else None)

    def evolve(self, baseline: Trial, most: float, reserve: Reserve) -> str:
        """Go on until the archive holds `most` trials, time runs out or no genome is new, and say which it was."""
        archive, barren = self.archive, 0
        while len(archive.trials) < most:
            proposals = self.population.ask(archive.front_genomes())
            proposals = proposals[: int(min(len(proposals), most - len(archive.trials)))]
            barren = 0 if proposals else barren + 1
            if barren >= _BARREN_GENERATIONS:
                return "exhausted"
            trials = self._score(proposals, baseline, reserve)
            for trial in trials:
                self.record(trial)
            self.number += 1
            if len(trials) < len(proposals):
                return "interrupt" if self._runner.clock.interrupted else "time_budget"
        return "max_evaluations"

    def _score(self, proposals: Sequence[Proposal], baseline: Trial, reserve: Reserve) -> list[Trial]:
        assert baseline.baseline is not None
        archive, clock = self.archive, self._runner.clock
        drop_above = archive.drop_above(len(self._jobs.bench.folds.search[0][1]))
        guide_below = archive.guide_below()
        jobs = [
            self._jobs.score(
                genome, baseline.baseline, math.inf if origin in _NEVER_DROPPED else drop_above, guide_below
            )
            for genome, origin in proposals
        ]
        contenders = archive.finalists()
        kept_back = reserve(contenders)

        def note(position: int, trial: Trial) -> None:
            nonlocal kept_back
            trial.generation, trial.origin = self.number, proposals[position].origin
            if trial.verdict:
                trial.verdict.front = archive.front.improving(trial.verdict.front)
                if trial.verdict.rank < contenders[0].scored.rank:
                    contenders.insert(0, trial)
                    kept_back = reserve(contenders)

        patience = max(2.0, clock.budget / 10, 2 * baseline.seconds) if self._by_clock else math.inf
        genomes = [proposal.genome for proposal in proposals]
        return self._runner.run_trials(self._jobs.stage, genomes, jobs, lambda: clock.left(kept_back), note, patience)
