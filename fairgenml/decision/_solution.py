"""What solving gives: decision rules with their metrics. Their JSON is part of checkpoints and model files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from fairgenml._types import Array, Json
from fairgenml.decision._objective import Objective, Rank
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._weights import Weights
from fairgenml.metrics._matching import cut_selecting
from fairgenml.model._rule import Calibration, DecisionRule, Shift


class OperatingPoint(NamedTuple):
    """One way to turn a pipeline's scores into decisions, and the out-of-fold metrics that it gives."""

    calibration: Calibration
    cut: float  # on the learner's own score, after any shift
    metrics: dict[str, float]
    weights: Weights | None = None  # of the shift

    def rule(self, trees: Callable[[Array], Any] | None = None) -> DecisionRule:
        """`trees` turns weights by label into a booster. Only a point with a shift needs it."""
        shift = None
        if self.weights is not None:
            assert trees is not None
            shift = Shift(self.weights.centred, trees(self.weights.by_label()))
        return DecisionRule(self.calibration, self.summary()["threshold"], shift)

    def selects(self, scores: Array) -> Array:
        return scores >= self.cut

    def selecting(self, share: float, scores: Array, weights: Array | None = None) -> OperatingPoint:
        """With the cut that calls the nearest share of these shifted scores positive."""
        cut = cut_selecting(share, scores, weights)
        return self if cut is None else self._replace(cut=cut)

    def shifted(self, out_of_fold: OutOfFold) -> OutOfFold:
        return self.weights.apply(out_of_fold) if self.weights else out_of_fold

    def decisions(self, out_of_fold: OutOfFold) -> Array:
        return self.shifted(out_of_fold).decisions(self.cut)

    def summary(self) -> dict[str, float]:
        """The rule as users read it, in `best_genome_`, `trials_` and `pareto_front_`."""
        return {"threshold": float(self.calibration(self.cut))}

    def to_json(self) -> Json:
        """For a checkpoint, where all points of a trial share the calibration and weights. "threshold" is the cut."""
        return {"threshold": self.cut} | self.metrics

    @classmethod
    def from_json(cls, stored: Json, calibration: Calibration, weights: Weights | None = None) -> OperatingPoint:
        metrics = {name: stored[name] for name in stored if name != "threshold"}
        return cls(calibration, stored["threshold"], metrics, weights)

    def to_recipe(self) -> Json:
        """For a model file, which holds the metrics of the front in a table."""
        weights = self.weights and self.weights.to_json()
        return {"calibration": list(self.calibration), "cut": self.cut, "weights": weights}

    @classmethod
    def from_recipe(cls, recipe: Json, metrics: dict[str, float]) -> OperatingPoint:
        return cls(Calibration(*recipe["calibration"]), recipe["cut"], metrics, Weights.from_json(recipe["weights"]))


class Solution(NamedTuple):
    """The best operating point for one pipeline's scores, and its rank."""

    point: OperatingPoint
    rank: Rank
    front: list[OperatingPoint]  # other trade-offs that the same rule offers at other thresholds
    weights: Weights | None = None  # as solved, even where no shift did better; relatives are solved from them
    at_baseline_rate: dict[str, float] | None = None  # the groups' ratios, where the search is held against it

    def to_json(self) -> Json:
        return {
            "point": self.point.to_json(),
            "front": [point.to_json() for point in self.front],
            "rank": self.rank,
            "calibration": self.point.calibration,
            "weights": self.weights and self.weights.to_json(),
            "shifted": self.point.weights is not None,
            "at_baseline_rate": self.at_baseline_rate,
        }

    @classmethod
    def from_json(cls, stored: Json) -> Solution:
        calibration, weights = Calibration(*stored["calibration"]), Weights.from_json(stored["weights"])
        used, rank = weights if stored["shifted"] else None, Rank(*stored["rank"])
        points = [OperatingPoint.from_json(each, calibration, used) for each in (stored["point"], *stored["front"])]
        return cls(points[0], rank, points[1:], weights, stored["at_baseline_rate"])


class BaselineScores(NamedTuple):
    """The baseline, from which the floor is set: the user's as it decides, or else ours at its highest MCC.

    The rule and the signal are always those of ours, which is the first genome.
    """

    point: OperatingPoint
    signal: float  # its AUC's distance from 0.5, in standard errors of a guess
    first_fold_mcc: float
    mcc_error: float | None = None
    first_fold: dict[str, float] | None = None  # its metrics there, which only bounds that follow from them need

    def objective(self, objective: Objective) -> Objective:
        """With the floor and the limits that follow from the baseline."""
        return objective.with_floor(self.point.metrics["mcc"], self.mcc_error).against(self.point.metrics)

    def to_json(self) -> Json:
        return self._asdict() | {"point": self.point.to_json(), "calibration": self.point.calibration}

    @classmethod
    def from_json(cls, stored: Json) -> BaselineScores:
        point = OperatingPoint.from_json(stored["point"], Calibration(*stored["calibration"]))
        return cls(point, stored["signal"], stored["first_fold_mcc"], stored["mcc_error"], stored["first_fold"])
