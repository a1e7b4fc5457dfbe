"""Every trial so far, and what follows from them: the leaders, the front, and what is worth its cost."""

from __future__ import annotations

import bisect
import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from fairgenml.decision._front import front_among
from fairgenml.decision._ranking import Rank
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._space import GenomeSpace
from fairgenml.search._problem import Baseline
from fairgenml.search._trial import Trial

# Finalists: three, and more as a longer search has more lucky leaders, up to half a generation's worth of work.
_FEWEST_FINALISTS, _TRIALS_FOR_EACH_FINALIST, _MOST_FINALISTS = 3, 50, 12
_PARTNER_REACH = 2.5  # over the root of the rows: a few times the noise in the difference of two genomes' fitness
_USUAL_LEADERS = 10  # whose median on the first fold is the standard there; one leader's luck would be too strict
_FRONT_PARENTS = 12  # evenly spaced, so that a crowded part of the front does not get all the children
_ALWAYS_AFFORDABLE = 0.12  # estimated seconds; on a small table, the baseline's cost would be too tight a limit
_TIMES_THE_BASELINE, _FITS_TO_EARN = 1.5, 100  # so that no one fit takes much of the search so far
_TIMEOUT_PENALTY = 10  # a learner that had to be stopped also cost a worker, and waits so many times as long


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
        self._best_of_style: dict[tuple[object, ...], Trial] = {}
        self._record_holders: list[Trial] = []  # each was the best when it came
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
            pool, style = [*self.front, trial], self._space.style(trial.genome)
            points = [each.solved.point for each in pool]
            self.front = [pool[each] for each in front_among(points, self.baseline.objective)]
            self._best_of_style[style] = min(self._best_of_style.get(style, trial), trial, key=_rank)
            bisect.insort(self.leaders, trial, key=_rank)
            del self.leaders[_MOST_FINALISTS:]
            if self.leaders[0] is trial:
                self._record_holders.append(trial)

    @property
    def column_weights(self) -> list[float] | None:
        """Of the best leader that has any."""
        return next(filter(None, (trial.solved.point.weights.columns for trial in self.leaders)), None)

    def affordable(self, genome: Genome) -> bool:
        """The slowest fit allowed grows with the work done, so slow pipelines are tried later in the search."""
        space, learner = self._space, genome.learner
        cost = space.cost(genome)
        if cost is None:
            return not self._by_clock or self._has_turn(learner, self._seconds_of)
        usual = space.cost(self.first.genome) or 0.0
        if space.learners[learner].always_slow and self._has_turn(learner, self._cost_of):
            usual = space.cost(space.starts(learner)[-1]) or usual
        return cost <= max(_ALWAYS_AFFORDABLE, _TIMES_THE_BASELINE * usual, sum(self._cost_of.values()) / _FITS_TO_EARN)

    def _has_turn(self, learner: str, spent: dict[str, float]) -> bool:
        """Whether a learner leads, or has had no more than an equal share."""
        return learner == self.leaders[0].genome.learner or spent[learner] <= statistics.mean(spent.values())

    def drop_above(self, first_fold_rows: int) -> float:
        """The penalised fitness on the first fold beyond which a genome is hopeless, with room for luck."""
        usual = [trial.first_fold for trial in self.leaders[:_USUAL_LEADERS] if trial.first_fold is not None]
        return statistics.median(usual) + 1 / math.sqrt(first_fold_rows) if usual else math.inf

    def finalists(self, newcomers: Sequence[Trial] = ()) -> list[Trial]:
        """The leaders; the best of other styles, to average with; earlier record holders, which had less luck; and
        the baseline, which they are held against."""
        count = min(_FEWEST_FINALISTS + len(self.trials) // _TRIALS_FOR_EACH_FINALIST, _MOST_FINALISTS)
        leaders = self.leaders[: count - count // 3]
        others = self._partners()
        chosen = {trial.genome: trial for trial in [leaders[0], *others, *leaders]}
        earlier = [trial for trial in self._record_holders[1:] if trial.genome not in chosen]
        stride = max(len(earlier) // max(count // 3, 1), 1)
        finalists = [*chosen.values(), *earlier[::-stride][: count // 3 - bool(others)]]
        for trial in newcomers:  # not yet added; those that take the lead come first
            if trial.solution and trial.solution.rank < finalists[0].solved.rank:
                finalists.insert(0, trial)
        return finalists + [self.first] * all(trial.genome != self.first.genome for trial in finalists)

    def _partners(self) -> list[Trial]:
        """The best of each style, as far as they are near enough to the leader to improve an average."""
        size, best = self._space.settings.ensemble_size, self.best.solved.rank.penalised_fitness()
        limit = best + _PARTNER_REACH / math.sqrt(self._space.n_rows)
        styles = sorted(self._best_of_style.values(), key=_rank)[: size + 1 if size > 1 else 0]
        return [trial for trial in styles if trial.solved.rank.penalised_fitness() <= limit]

    def front_genomes(self) -> list[Genome]:
        points = [trial.solved.point for trial in self.front]
        return [self.front[each].genome for each in front_among(points, self.baseline.objective, _FRONT_PARENTS)]


def _rank(trial: Trial) -> Rank:
    return trial.solved.rank
