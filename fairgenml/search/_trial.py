"""What became of one genome."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field

from fairgenml._types import Json
from fairgenml.model._calibration import Calibration
from fairgenml.search._front import Point
from fairgenml.search._genome import Genome


@dataclass(slots=True)
class Verdict:
    """The judgement of a genome's out-of-fold scores."""

    point: Point  # at its best threshold
    rank: tuple[float, ...]
    calibration: Calibration
    rows_kept: float
    step: list[float] | None = None
    front: list[Point] = field(default_factory=list)


@dataclass(slots=True)
class Baseline:
    """The unmitigated model at its MCC-maximising threshold."""

    point: Point
    signal: float  # its AUC's distance from 0.5, in standard errors of a guess
    first_fold_mcc: float


@dataclass(slots=True)
class Trial:
    genome: Genome
    status: str  # "ok"; or, with a reason and no verdict, "dropped", "sampled", "failed" or "timeout"
    reason: str = ""
    seconds: float = 0.0  # in workers
    learner_seconds: float = 0.0  # the part of that inside the learner's fit and predict
    first_fold: float | None = None  # its badness there
    verdict: Verdict | None = None
    baseline: Baseline | None = None
    generation: int = 0
    origin: str = ""

    @property
    def scored(self) -> Verdict:
        assert self.verdict is not None, "only a trial whose status is ok has a verdict"
        return self.verdict

    def to_json(self) -> Json:
        return asdict(self) | {"genome": self.genome.to_json()}

    @classmethod
    def from_json(cls, data: Json) -> Trial:
        verdict, baseline = data["verdict"], data["baseline"]
        if verdict:
            verdict = Verdict(
                **verdict | {"rank": tuple(verdict["rank"]), "calibration": Calibration(*verdict["calibration"])}
            )
        parts = {
            "genome": Genome.from_json(data["genome"]),
            "verdict": verdict,
            "baseline": baseline and Baseline(**baseline),
        }
        return cls(**data | parts)
