"""Every trial so far, and what follows from them: the leaders, the front, and what is worth its cost."""

from __future__ import annotations

import bisect
import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from fairgenml.decision._front import front_among
from fairgenml.decision._objective import Objective, Rank
from fairgenml.decision._solution import BaselineScores, OperatingPoint
from fairgenml.decision._weights import Weights
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._space import GenomeSpace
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

    def __init__(self, space: GenomeSpace, objective: Objective, by_clock: bool) -> None:
        self.trials: list[Trial] = []
        self.leaders: list[Trial] = []  # the best, best first
        self.generation = 0  # the number of the next one
        self.best: Trial  # the leader, which alone keeps its out-of-fold scores and fold models
        self._space, self._objective, self._by_clock = space, objective, by_clock
        self._best_of_style: dict[tuple[object, ...], Trial] = {}
        self._record_holders: list[Trial] = []  # each was the best when it came
        self._front: list[tuple[int, OperatingPoint]] = []  # each point with its trial's number
        self._baseline_cost = 0.0
        self._cost_of = dict.fromkeys(space.learners, 0.0)
        self._seconds_of = dict.fromkeys(space.learners, 0.0)

    def add(self, trial: Trial) -> None:
        cost = 0.0 if trial.status == "sampled" else self._space.cost(trial.genome) or 0.0
        self._cost_of[trial.genome.learner] += cost
        self._seconds_of[trial.genome.learner] += trial.seconds * (_TIMEOUT_PENALTY if trial.status == "timeout" else 1)
        if solution := trial.solution:
            if (baseline := trial.unmitigated) and not self.leaders:
                self._objective = baseline.objective(self._objective)
            if not self.leaders or solution.rank < self.best.solved.rank:
                self.best = trial
            pool = self._front + [(len(self.trials), point) for point in solution.front]
            self._front = [pool[each] for each in front_among([point for _, point in pool], self._objective)]
            trial = replace(
                trial, solution=solution._replace(front=[]), scores=None, learners=()
            )  # to free their memory
            style = self._space.style(trial.genome)
            self._best_of_style[style] = min(self._best_of_style.get(style, trial), trial, key=_rank)
            if not self.leaders:
                self._baseline_cost = cost
            bisect.insort(self.leaders, trial, key=_rank)
            del self.leaders[_MOST_FINALISTS:]
            if self.leaders[0] is trial:
                self._record_holders.append(trial)
        self.trials.append(trial)

    @property
    def baseline(self) -> Trial:
        """The first trial that was scored."""
        return self._record_holders[0]

    @property
    def baseline_scores(self) -> BaselineScores:
        return self.baseline.measured

    @property
    def weights(self) -> Weights | None:
        """The best solved shift so far, from which the next ones are solved."""
        return next((trial.solved.weights for trial in self.leaders if trial.solved.weights), None)

    def affordable(self, genome: Genome) -> bool:
        """The slowest fit allowed grows with the work done, so slow pipelines are tried later in the search."""
        space, learner = self._space, genome.learner
        cost = space.cost(genome)
        if cost is None:
            return not self._by_clock or self._has_turn(learner, self._seconds_of)
        usual = self._baseline_cost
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
        return finalists + [self.baseline] * all(trial is not self.baseline for trial in finalists)

    def _partners(self) -> list[Trial]:
        """The best of each style, as far as they are near enough to the leader to improve an average."""
        size, best = self._space.settings.ensemble_size, self.best.solved.rank.penalised_fitness()
        limit = best + _PARTNER_REACH / math.sqrt(self._space.n_rows)
        styles = sorted(self._best_of_style.values(), key=_rank)[: size + 1 if size > 1 else 0]
        return [trial for trial in styles if trial.solved.rank.penalised_fitness() <= limit]

    def front(self, count: int) -> list[tuple[int, OperatingPoint]]:
        """At most so many points along the Pareto front, each with its trial's number."""
        return [self._front[each] for each in front_among([point for _, point in self._front], self._objective, count)]

    def front_genomes(self) -> list[Genome]:
        return [self.trials[number].genome for number, _ in self.front(_FRONT_PARENTS)]

    def improving_front(self, points: Sequence[OperatingPoint]) -> list[OperatingPoint]:
        """Those of the points that would enter the front."""
        pool = [point for _, point in self._front] + list(points)
        return [pool[each] for each in front_among(pool, self._objective) if each >= len(self._front)]


def _rank(trial: Trial) -> Rank:
    return trial.solved.rank
