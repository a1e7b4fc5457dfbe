"""What became of one genome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fairgenml._types import Array, Json
from fairgenml.decision._solution import BaselineScores, Solution
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._population import Proposal
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.parallel._workers import Reply

_STORED_AS_THEY_ARE = ("status", "reason", "seconds", "learner_seconds", "first_fold", "generation", "origin")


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
    unmitigated: BaselineScores | None = None  # of the baseline only
    generation: int = 0
    origin: str = ""
    scores: list[Array] | None = field(default=None, compare=False)  # for each fold; no checkpoint holds them
    learners: Sequence[FittedLearner] = field(default=(), compare=False)  # the fold models of a slow leader

    @classmethod
    def of(cls, proposal: Proposal, reply: Reply[Trial], generation: int = 0) -> Trial:
        """The trial that a job returned, or one that says why it did not."""
        trial = reply.value or cls(proposal.genome, "timeout" if reply.status == "timeout" else "failed", reply.reason)
        return replace(trial, seconds=reply.seconds, generation=generation, origin=proposal.origin)

    @property
    def solved(self) -> Solution:
        assert self.solution is not None, "only a trial whose status is ok has a solution"
        return self.solution

    @property
    def measured(self) -> BaselineScores:
        assert self.unmitigated is not None, "only the baseline is measured at its highest MCC"
        return self.unmitigated

    def to_json(self) -> Json:
        solution, baseline = self.solution, self.unmitigated
        return {name: getattr(self, name) for name in _STORED_AS_THEY_ARE} | {
            "genome": self.genome.to_json(),
            "verdict": solution and solution.to_json() | {"rows_kept": self.rows_kept},
            "baseline": baseline and baseline.to_json(),
        }

    @classmethod
    def from_json(cls, stored: Json) -> Trial:
        trial = cls(Genome.from_json(stored["genome"]), **{name: stored[name] for name in _STORED_AS_THEY_ARE})
        if not stored["verdict"]:
            return trial
        solution = Solution.from_json(stored["verdict"])
        baseline = stored["baseline"] and BaselineScores.from_json(stored["baseline"])
        return replace(trial, solution=solution, rows_kept=stored["verdict"]["rows_kept"], unmitigated=baseline)
