"""What evolution gives: weights, and the decision rule that has them. Their JSON is in checkpoints and model files.

Under bounds on rates, the best classifier that does not read the group says yes where ``η w1 > t (1 - η) w0``. Here η
is the calibrated probability, and w0 and w1 are weighted sums of P(group | x, y) for y = 0 and y = 1 (Xian and Zhao,
"A unified post-processing framework for group fairness in classification", 2024). That is what an instance mask would
do to a perfect learner, as a column's weight is what a feature mask would do to an additive one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from fairgenml._types import Array, Json
from fairgenml.decision._figures import Sweep
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._ranking import Rank
from fairgenml.metrics._matching import cut_selecting
from fairgenml.model._rule import Calibration, DecisionRule, Shift, reweigh

LEAST_WEIGHT = 0.01  # of a column. Trees still split on it, so 0 is kept for one that is not read
LOW_WEIGHT = 0.4  # below it, a refit without the column is worth trying


class Weights(NamedTuple):
    """On each column's part of the score, and on each group and label. The default changes nothing."""

    columns: list[float] | None = None
    by_label: list[list[float]] | None = None  # of the shift: labels by a constant and the group model's outputs
    calibration: Calibration = Calibration(1.0, 0.0)  # of the score, before the shift

    def apply(self, rows: OutOfFold) -> OutOfFold:
        scores = rows.scores
        if self.columns:
            assert rows.parts is not None
            scores = expit(np.einsum("nc,c->n", rows.parts, np.append(self.columns, 1.0)))
        if self.by_label:
            assert rows.membership is not None
            weights = np.array(self.by_label)
            sums = weights[:, 0] + np.einsum("nyk,yk->ny", rows.membership.values, weights[:, 1:])
            scores = reweigh(self.calibration(scores), sums)
        return replace(rows, scores=scores)

    @classmethod
    def from_json(cls, stored: Json) -> Weights:
        return cls(stored["columns"], stored["by_label"], Calibration(*stored["calibration"]))


class OperatingPoint(NamedTuple):
    """One way to turn a pipeline's scores into decisions, and the out-of-fold metrics that it gives."""

    calibration: Calibration
    cut: float  # on the weighted and shifted score
    metrics: dict[str, float]
    weights: Weights = Weights()

    @classmethod
    def of(cls, sweep: Sweep, weights: Weights) -> OperatingPoint:
        """`sweep` is of the scores that the weights gave."""
        return cls(sweep.rows.calibration(), float(sweep.thresholds[0]), sweep.metrics_at(), weights)

    def sweep(self, rows: OutOfFold, objective: Objective) -> Sweep:
        return Sweep(self.weights.apply(rows), objective, np.array([self.cut]))

    def rule(self, trees: Callable[[Array], Any] | None = None) -> DecisionRule:
        """`trees` turns weights by label into a booster. Only a point with a shift needs it."""
        shift = None
        if self.weights.by_label:
            assert trees is not None
            shift = Shift(self.weights.calibration, trees(np.array(self.weights.by_label)))
        return DecisionRule(self.calibration, self.summary()["threshold"], shift)

    def selects(self, scores: Array) -> Array:
        return scores >= self.cut

    def selecting(self, share: float, scores: Array, weights: Array | None = None) -> OperatingPoint:
        """With the cut that calls the nearest share of these shifted scores positive."""
        cut = cut_selecting(share, scores, weights)
        return self if cut is None else self._replace(cut=cut)

    def summary(self) -> dict[str, float]:
        """The rule as users read it, in `best_genome_`, `trials_` and `pareto_front_`."""
        return {"threshold": float(self.calibration(self.cut))}

    def to_json(self) -> Json:
        """Without the metrics, which a model file holds in its tables."""
        return {"calibration": list(self.calibration), "cut": self.cut, "weights": self.weights._asdict()}

    @classmethod
    def from_json(cls, stored: Json, metrics: dict[str, float]) -> OperatingPoint:
        return cls(Calibration(*stored["calibration"]), stored["cut"], metrics, Weights.from_json(stored["weights"]))


class Solution(NamedTuple):
    """The best operating point that evolution found for one set of scores, and its rank."""

    point: OperatingPoint
    rank: Rank
    ratios: dict[str, float]  # of the groups; in a search for an alternative, at the baseline's selection rate

    def to_json(self) -> Json:
        return self.point.to_json() | {"metrics": self.point.metrics, "rank": self.rank, "ratios": self.ratios}

    @classmethod
    def from_json(cls, stored: Json) -> Solution:
        return cls(OperatingPoint.from_json(stored, stored["metrics"]), Rank(*stored["rank"]), stored["ratios"])
