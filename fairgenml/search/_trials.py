"""What became of each genome: a trial, the archive of them all, and the candidates for the model."""

from __future__ import annotations

import bisect
import math
import pickle
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

from fairgenml._types import Json
from fairgenml.decision._evolve import front_among
from fairgenml.decision._ranking import Rank
from fairgenml.decision._weights import OperatingPoint, Solution
from fairgenml.evaluation._folds import FoldScores
from fairgenml.evaluation._trainer import PipelineSpec
from fairgenml.evolution._genome import Genome, GenomeSpace
from fairgenml.evolution._population import Proposal
from fairgenml.learners._base import FittedLearner
from fairgenml.parallel._workers import Reply
from fairgenml.search._problem import Baseline

_FINALISTS = 3  # by rank. A longer search gets no more, since the best of more would owe more to luck
_PARTNER_REACH = 2.5  # over the root of the rows: how far behind the leader a genome may be, and still be averaged
_LEADERS = 10  # whose median on the first fold is the standard there; one leader's luck would be too strict
_FRONT_PARENTS = 12  # evenly spaced, so that a crowded part of the front does not get all the children
_ALWAYS_AFFORDABLE = 0.12  # estimated seconds; on a small table, the baseline's cost would be too tight a limit
SLOWEST_FIT = 1.5  # times the first genome's
_FITS_TO_EARN = 100  # later, a fit may be as slow as one in so many of all the search so far
_TIMEOUT_PENALTY = 10  # a learner that had to be stopped also cost a worker, and waits so many times as long


class Fit(NamedTuple):
    """A genome's fit on one fold."""

    scores: FoldScores
    seconds: float  # inside the learner
    pickled: bytes  # the learner, which few fits are ever asked for

    @property
    def learner(self) -> FittedLearner:
        return pickle.loads(self.pickled)


@dataclass(frozen=True, slots=True)
class Trial:
    """One genome's finished evaluation: its solution, or the reason why it has none."""

    genome: Genome
    status: str  # "ok"; or, with a reason and no solution, "dropped", "sampled", "failed" or "timeout"
    reason: str = ""
    seconds: float = 0.0  # in workers
    learner_seconds: float = 0.0  # the part of that inside the learner's fit and predict
    first_fold: float | None = None  # its penalised fitness there
    solution: Solution | None = None
    rows_kept: float = 1.0
    generation: int = 0
    origin: str = ""
    log_loss: float | None = None  # out of fold, with no weights
    fits: list[Fit] = field(default_factory=list, compare=False)  # of a leader only, and in no checkpoint

    @classmethod
    def of(cls, proposal: Proposal, reply: Reply[Trial], generation: int = 0) -> Trial:
        """The trial that a job returned, or one that says why it did not."""
        trial = reply.value or cls(proposal.genome, "timeout" if reply.status == "timeout" else "failed", reply.reason)
        return replace(trial, seconds=reply.seconds, generation=generation, origin=proposal.origin)

    @property
    def solved(self) -> Solution:
        assert self.solution is not None, "only a trial whose status is ok has a solution"
        return self.solution

    def to_json(self) -> Json:
        stored = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "fits"}
        return stored | {"genome": self.genome.to_json(), "solution": self.solution and self.solution.to_json()}

    @classmethod
    def from_json(cls, stored: Json) -> Trial:
        solution = stored["solution"] and Solution.from_json(stored["solution"])
        values: Json = stored | {"genome": Genome.from_json(stored["genome"]), "solution": solution}
        return cls(**values)


class Candidate(NamedTuple):
    """One trial or the average of several, with the weights that were evolved for it."""

    trials: list[Trial]  # the first did best alone
    solution: Solution
    on_all_rows: Sequence[FittedLearner] = ()  # one for each trial, in place of its fold models
    grown: PipelineSpec | None = None  # what its one trial became, to learn from a large table's other rows

    @classmethod
    def of(cls, trial: Trial) -> Candidate:
        return cls([trial], trial.solved)

    @property
    def genomes(self) -> list[Genome]:
        return [trial.genome for trial in self.trials]

    @property
    def scores(self) -> list[FoldScores]:
        """For each fold, the mean of its trials'."""
        folds = zip(*(trial.fits for trial in self.trials), strict=True)
        return [FoldScores.mean([fit.scores for fit in fold]) for fold in folds]

    def specs(self, space: GenomeSpace) -> list[PipelineSpec]:
        return [self.grown] if self.grown else list(map(space.decode, self.genomes))

    def at(self, point: OperatingPoint) -> Candidate:
        return self._replace(solution=self.solution._replace(point=point))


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
        self._numbers: dict[Genome, int] = {}
        self._partners: list[Trial] = []  # no earlier trial of its style had both a lower log loss and a lower fitness
        self.gained, self._mark = Gained(0, 0), math.inf
        self._cost_of = dict.fromkeys(space.learners, 0.0)
        self._seconds_of = dict.fromkeys(space.learners, 0.0)
        for trial in failures:
            self.add(trial)

    def add_first(self, trial: Trial) -> None:
        """The first genome, once it has its weights."""
        self.first = self.best = trial
        self.add(trial)

    def add(self, trial: Trial) -> None:
        learner = trial.genome.learner
        self._cost_of[learner] += 0.0 if trial.status == "sampled" else self._space.cost(trial.genome) or 0.0
        self._seconds_of[learner] += trial.seconds * (_TIMEOUT_PENALTY if trial.status == "timeout" else 1)
        if trial.solution and trial.solution.rank < self.best.solved.rank:
            self.best = trial
        self._numbers.setdefault(trial.genome, len(self.trials))
        self.trials.append(trial := replace(trial, fits=[]))
        if trial.solution:
            pool = [*self.front, trial]
            points = [each.solved.point for each in pool]
            self.front = [pool[each] for each in front_among(points, self.baseline.objective)]
            bisect.insort(self.leaders, trial, key=by_rank)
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
        return [self._numbers[genome] for genome in candidate.genomes]

    def affordable(self, genome: Genome) -> bool:
        """The slowest fit allowed grows with the work done, so slow pipelines are tried later in the search."""
        space, learner = self._space, genome.learner
        cost = space.cost(genome)
        if cost is None:
            return not self._by_clock or self._has_turn(learner, self._seconds_of)
        usual = space.cost(self.first.genome) or 0.0
        if space.learners[learner].always_slow and self._has_turn(learner, self._cost_of):
            usual = space.cost(space.starts(learner)[-1]) or usual
        return cost <= max(_ALWAYS_AFFORDABLE, SLOWEST_FIT * usual, sum(self._cost_of.values()) / _FITS_TO_EARN)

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
        leaders = sorted([*self.leaders, *newcomers], key=by_rank)[:_FINALISTS]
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


def by_rank(trial: Trial) -> Rank:
    return trial.solved.rank


def _fitness(trial: Trial) -> float:
    return float(trial.solved.rank.penalised_fitness())


def by_log_loss(trial: Trial) -> float:
    return math.inf if trial.log_loss is None else trial.log_loss
