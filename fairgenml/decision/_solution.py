"""What solving gives: decision rules with their metrics. Their JSON is part of checkpoints and model files."""

from __future__ import annotations

from typing import NamedTuple

from fairgenml._types import Json
from fairgenml.decision._objective import Rank
from fairgenml.model._rule import Calibration, DecisionRule


class OperatingPoint(NamedTuple):
    """One way to turn a pipeline's scores into decisions, and the out-of-fold metrics that it gives."""

    calibration: Calibration
    cut: float  # on the learner's own score
    metrics: dict[str, float]

    @property
    def rule(self) -> DecisionRule:
        return DecisionRule(self.calibration, float(self.calibration(self.cut)))

    def to_json(self) -> Json:
        """For a checkpoint, which holds the calibration once for all points of a trial. Its "threshold" is the cut."""
        return {"threshold": self.cut} | self.metrics

    @classmethod
    def from_json(cls, stored: Json, calibration: Calibration) -> OperatingPoint:
        return cls(calibration, stored["threshold"], {name: stored[name] for name in stored if name != "threshold"})

    def to_recipe(self) -> Json:
        """For a model file, which holds the metrics of the front in a table."""
        return {"calibration": list(self.calibration), "cut": self.cut}

    @classmethod
    def from_recipe(cls, recipe: Json, metrics: dict[str, float]) -> OperatingPoint:
        return cls(Calibration(*recipe["calibration"]), recipe["cut"], metrics)


class Solution(NamedTuple):
    """The best operating point for one pipeline's scores, and its rank."""

    point: OperatingPoint
    rank: Rank
    step: list[float] | None  # a promising change to the keep-rates
    front: list[OperatingPoint]  # other trade-offs that the same scores offer

    def to_json(self) -> Json:
        points = {"point": self.point.to_json(), "front": [point.to_json() for point in self.front]}
        return points | {"rank": self.rank, "calibration": self.point.calibration, "step": self.step}

    @classmethod
    def from_json(cls, stored: Json) -> Solution:
        calibration = Calibration(*stored["calibration"])
        point, *front = (OperatingPoint.from_json(each, calibration) for each in (stored["point"], *stored["front"]))
        return cls(point, Rank(*stored["rank"]), stored["step"], front)


class BaselineScores(NamedTuple):
    """The baseline at its highest MCC, with no regard to fairness. The floor is set from it."""

    point: OperatingPoint
    signal: float  # its AUC's distance from 0.5, in standard errors of a guess
    first_fold_mcc: float

    def to_json(self) -> Json:
        return self._asdict() | {"point": self.point.to_json()}

    @classmethod
    def from_json(cls, stored: Json, solution: Solution) -> BaselineScores:
        """`solution` is that of the same scores."""
        point = OperatingPoint.from_json(stored["point"], solution.point.calibration)
        return cls(point, stored["signal"], stored["first_fold_mcc"])
