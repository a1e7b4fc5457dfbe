"""What became of one genome, and the candidates for the model that are made of such trials."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fairgenml._types import Json
from fairgenml.decision._weights import OperatingPoint, Solution
from fairgenml.evaluation._folds import FoldScores
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._population import Proposal
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.parallel._workers import Reply

_STORED = (
    "status",
    "reason",
    "seconds",
    "learner_seconds",
    "first_fold",
    "rows_kept",
    "generation",
    "origin",
    "log_loss",
)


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
        stored = {name: getattr(self, name) for name in _STORED}
        return stored | {"genome": self.genome.to_json(), "solution": self.solution and self.solution.to_json()}

    @classmethod
    def from_json(cls, stored: Json) -> Trial:
        solution = stored["solution"] and Solution.from_json(stored["solution"])
        return cls(Genome.from_json(stored["genome"]), solution=solution, **{name: stored[name] for name in _STORED})


class Candidate(NamedTuple):
    """One trial or the average of several, with the weights that were evolved for it."""

    trials: list[Trial]  # the first did best alone
    solution: Solution
    on_all_rows: Sequence[FittedLearner] = ()  # one for each trial, in place of its fold models

    @classmethod
    def of(cls, trial: Trial) -> Candidate:
        return cls([trial], trial.solved)

    @property
    def scores(self) -> list[FoldScores]:
        return [
            FoldScores.mean([fit.scores for fit in fold])
            for fold in zip(*(each.fits for each in self.trials), strict=True)
        ]

    def at(self, point: OperatingPoint) -> Candidate:
        return self._replace(solution=self.solution._replace(point=point))
