"""Every trial so far, and what follows from them: the leaders, the front, the last gain, and what is affordable."""

from __future__ import annotations

import bisect
import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fairgenml.decision._front import front_among
from fairgenml.decision._ranking import Rank
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._space import GenomeSpace
from fairgenml.search._problem import Baseline
from fairgenml.search._trial import Candidate, Trial

_FINALISTS = 3  # by rank. A longer search gets no more, since the best of more would owe more to luck
_PARTNER_REACH = 2.5  # over the root of the rows: how far behind the leader a genome may be, and still be averaged
_LEADERS = 10  # whose median on the first fold is the standard there; one leader's luck would be too strict
_FRONT_PARENTS = 12  # evenly spaced, so that a crowded part of the front does not get all the children
_ALWAYS_AFFORDABLE = 0.12  # estimated seconds; on a small table, the baseline's cost would be too tight a limit
TIMES_THE_BASELINE, _FITS_TO_EARN = 1.5, 100  # so that no one fit takes much of the search so far
_TIMEOUT_PENALTY = 10  # a learner that had to be stopped also cost a worker, and waits so many times as long


class Gained(NamedTuple):
    """When the best fitness last fell by more than noise."""

    generation: int
    trials: int  # so many had been tried


class Archive:
    """The trials of a search in order, with its leaders and its Pareto front.

    With `by_clock`, a learner that gives no estimate of its cost is judged by the seconds that it took.
    """

    def __init__(
        self, space: GenomeSpace, baseline: Baseline, first: Trial, by_clock: bool, failures: Sequence[Trial] = ()
    ) -> None:
        self.baseline = baseline
        self.first = self.best = first  # only these two keep their fits
        self.trials: list[Trial] = []
        self.leaders: list[Trial] = []  # the best, best first
        self.front: list[Trial] = []  # by rising error
        self.generation = 0  # the number of the next one
        self._space, self._by_clock = space, by_clock
        self._partners: list[Trial] = []  # no earlier trial of its style had both a lower log loss and a lower fitness
        self.gained, self._mark = Gained(0, 0), math.inf
        self._cost_of = dict.fromkeys(space.learners, 0.0)
        self._seconds_of = dict.fromkeys(space.learners, 0.0)
        for trial in failures:
            self.add(trial)

    def admit_first(self, trial: Trial) -> None:
        """The first genome, once it has its weights."""
        self.first = self.best = trial
        self.add(trial)

    def add(self, trial: Trial) -> None:
        learner = trial.genome.learner
        self._cost_of[learner] += 0.0 if trial.status == "sampled" else self._space.cost(trial.genome) or 0.0
        self._seconds_of[learner] += trial.seconds * (_TIMEOUT_PENALTY if trial.status == "timeout" else 1)
        if trial.solution and trial.solution.rank < self.best.solved.rank:
            self.best = trial
        self.trials.append(trial := replace(trial, fits=[]))
        if trial.solution:
            pool = [*self.front, trial]
            points = [each.solved.point for each in pool]
            self.front = [pool[each] for each in front_among(points, self.baseline.objective)]
            bisect.insort(self.leaders, trial, key=_rank)
            del self.leaders[_LEADERS:]
            rivals = (each for each in self._partners if by_log_loss(each) <= by_log_loss(trial))
            style = self._space.style
            if all(_fitness(trial) < _fitness(each) for each in rivals if style(each.genome) == style(trial.genome)):
                self._partners.append(trial)
            if _fitness(trial) < self._mark - self.baseline.noise:
                self._mark, self.gained = _fitness(trial), Gained(self.generation, len(self.trials))

    @property
    def column_weights(self) -> list[float] | None:
        """Of the best leader that has any."""
        return next(filter(None, (trial.solved.point.weights.columns for trial in self.leaders)), None)

    def numbers(self, candidate: Candidate) -> list[int]:
        """Of its trials."""
        genomes = [trial.genome for trial in self.trials]
        return [genomes.index(trial.genome) for trial in candidate.trials]

    def affordable(self, genome: Genome) -> bool:
        """The slowest fit allowed grows with the work done, so slow pipelines are tried later in the search."""
        space, learner = self._space, genome.learner
        cost = space.cost(genome)
        if cost is None:
            return not self._by_clock or self._has_turn(learner, self._seconds_of)
        usual = space.cost(self.first.genome) or 0.0
        if space.learners[learner].always_slow and self._has_turn(learner, self._cost_of):
            usual = space.cost(space.starts(learner)[-1]) or usual
        return cost <= max(_ALWAYS_AFFORDABLE, TIMES_THE_BASELINE * usual, sum(self._cost_of.values()) / _FITS_TO_EARN)

    def _has_turn(self, learner: str, spent: dict[str, float]) -> bool:
        """Whether a learner leads, or has had no more than an equal share."""
        return learner == self.leaders[0].genome.learner or spent[learner] <= statistics.mean(spent.values())

    def drop_above(self, first_fold_rows: int) -> float:
        """The penalised fitness on the first fold beyond which a genome is hopeless, with room for luck."""
        usual = [trial.first_fold for trial in self.leaders if trial.first_fold is not None]
        return statistics.median(usual) + 1 / math.sqrt(first_fold_rows) if usual else math.inf

    def finalists(self, newcomers: Sequence[Trial] = ()) -> list[Trial]:
        """The leaders; of each style that comes near them, the one with the least log loss; and the baseline, which
        they are held against. `newcomers` have not been added yet."""
        newcomers = [trial for trial in newcomers if trial.solution]
        leaders = sorted([*self.leaders, *newcomers], key=_rank)[:_FINALISTS]
        of_style: dict[tuple[object, ...], Trial] = {}
        reach = _PARTNER_REACH / math.sqrt(self._space.n_rows) + self.baseline.noise
        for trial in sorted([*self._partners, *newcomers], key=by_log_loss):
            if _fitness(trial) <= _fitness(leaders[0]) + reach:
                of_style.setdefault(self._space.style(trial.genome), trial)
        partners = list(of_style.values())[: self._space.settings.ensemble_size]
        return list({each.genome: each for each in [leaders[0], *partners, *leaders, self.first]}.values())

    def front_genomes(self) -> list[Genome]:
        points = [trial.solved.point for trial in self.front]
        return [self.front[each].genome for each in front_among(points, self.baseline.objective, _FRONT_PARENTS)]


def _rank(trial: Trial) -> Rank:
    return trial.solved.rank


def _fitness(trial: Trial) -> float:
    return float(trial.solved.rank.penalised_fitness())


def by_log_loss(trial: Trial) -> float:
    return math.inf if trial.log_loss is None else trial.log_loss
