"""Every trial so far, and what follows from them: the leaders, the front, and what is worth its cost."""

from __future__ import annotations

import bisect
import math
import statistics

from fairgenml.search._front import Front
from fairgenml.search._genome import Genome
from fairgenml.search._objective import badness
from fairgenml.search._space import GenomeSpace
from fairgenml.search._trial import Trial

_LEADERS = 24
_CHEAP = 0.12  # estimated seconds for a fit that is always allowed


class Archive:
    """With `by_clock`, a learner that gives no estimate of its cost is judged by the seconds that it took."""

    def __init__(self, space: GenomeSpace, by_clock: bool) -> None:
        self.trials: list[Trial] = []
        self.leaders: list[Trial] = []  # the best, best first
        self.front = Front()
        self._space, self._by_clock = space, by_clock
        self._record_holders: list[Trial] = []
        self._baseline_cost = 0.0
        self._cost_of = dict.fromkeys(space.learners, 0.0)
        self._seconds_of = dict.fromkeys(space.learners, 0.0)

    def add(self, trial: Trial) -> None:
        cost = 0.0 if trial.status == "sampled" else self._space.cost(trial.genome) or 0.0
        self._cost_of[trial.genome.learner] += cost
        # A learner that had to be stopped waits ten times as long for its next turn.
        self._seconds_of[trial.genome.learner] += trial.seconds * (10 if trial.status == "timeout" else 1)
        if trial.verdict is not None:
            if not self.leaders:
                self._baseline_cost = cost
            bisect.insort(self.leaders, trial, key=lambda each: each.scored.rank)
            del self.leaders[_LEADERS:]
            if self.leaders[0] is trial:
                self._record_holders.append(trial)
            self.front.add(len(self.trials), trial.verdict.front)
            trial.verdict.front = []
        self.trials.append(trial)

    def affordable(self, genome: Genome) -> bool:
        """The dearest fit allowed grows with the work done, so a short search stays cheap and a long one does not."""
        space, learner = self._space, genome.learner
        cost = space.cost(genome)
        if cost is None:
            return not self._by_clock or self._has_turn(learner, self._seconds_of)
        usual = self._baseline_cost
        if space.learners[learner].always_slow and self._has_turn(learner, self._cost_of):
            usual = space.cost(space.starts(learner)[-1]) or usual
        return cost <= max(_CHEAP, 1.5 * usual, sum(self._cost_of.values()) / 100)

    def _has_turn(self, learner: str, spent: dict[str, float]) -> bool:
        """Whether a learner leads, or has had no more than an equal share."""
        return learner == self.leaders[0].genome.learner or spent[learner] <= statistics.mean(spent.values())

    def drop_above(self, first_fold_rows: int) -> float:
        """The first-fold badness beyond which a genome is hopeless: the leaders' usual one, plus room for luck."""
        usual = [trial.first_fold for trial in self.leaders[:10] if trial.first_fold is not None]
        return statistics.median(usual) + 1 / math.sqrt(first_fold_rows) if usual else math.inf

    def guide_below(self) -> float:
        return max(float(badness(trial.scored.rank)) for trial in self.leaders[:5])

    def front_genomes(self) -> list[Genome]:
        return [self.trials[number].genome for number, _ in self.front.spread(12)]

    def finalists(self) -> list[Trial]:
        """The leaders, and earlier record holders, which had less chance to fit the luck of the search's folds."""
        count = min(3 + len(self.trials) // 50, _LEADERS)
        leaders = self.leaders[: count - count // 3]
        earlier = [trial for trial in self._record_holders[1:] if not any(trial is leader for leader in leaders)]
        stride = max(len(earlier) // max(count // 3, 1), 1)
        return leaders + earlier[::-stride][: count // 3]
