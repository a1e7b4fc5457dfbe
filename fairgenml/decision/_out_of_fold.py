"""Out-of-fold scores: all that a decision rule and its weights are chosen from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fairgenml._types import Array
from fairgenml.data._groups import Groups
from fairgenml.learners._log_odds import log_odds
from fairgenml.metrics._counts import Counts
from fairgenml.metrics._scores import Curve
from fairgenml.model._rule import Calibration

_BINS = 512  # scores are pooled in these for calibration, so that its cost does not grow with the rows
_NEWTON_STEPS = 40
_LEAST_SLOPE = 1e-3  # a slope of 0 or less would flatten or reverse the order of the scores


class Membership(NamedTuple):
    """Each row's P(group | columns, label), from a group model that was not trained on it."""

    values: Array  # rows by labels by outputs; an output is a level of an attribute, or an intersection
    intersections: Array  # True for the outputs that are intersections

    def take(self, rows: Array) -> Membership:
        return self._replace(values=self.values[rows])


class BaselineOutput(NamedTuple):
    """Each row's score and decision under the baseline, which was not trained on it."""

    scores: Array
    selected: Array

    def take(self, rows: Array) -> BaselineOutput:
        return BaselineOutput(self.scores[rows], self.selected[rows])


class Optimism(NamedTuple):
    """What a rule's figures owe to its having been chosen on the same rows."""

    selections: Array  # to take back, by cell and label
    of_scores: dict[str, float]  # to take off AUC, KS and ABROCA, by their names in tables

    def times(self, share: float) -> Optimism:
        return Optimism(share * self.selections, {name: share * each for name, each in self.of_scores.items()})


@dataclass(frozen=True)
class OutOfFold:
    """Each tested row's score from a model that was not trained on it, with the row's label and group.

    A row whose group is only probable is here once for each group that it may be in.
    """

    scores: Array
    y: Array
    groups: Groups
    repeats: float = 1.0  # how many times the folds tested each row
    membership: Membership | None = None  # without it there is no shift
    clusters: Array | None = None  # rows with the same code are not independent
    optimism: Optimism | None = None
    sample_weight: Array | None = None  # the row's, times its chance. Without any, inner loops are spared them
    chances: Array | None = None  # of the row's being in this cell
    baseline: BaselineOutput | None = None
    parts: Array | None = None  # of the log-odds: one for each column, and last what no weight changes

    def take(self, rows: Array) -> OutOfFold:
        return replace(
            self,
            scores=self.scores[rows],
            y=self.y[rows],
            groups=self.groups.take(rows),
            membership=self.membership and self.membership.take(rows),
            clusters=None if self.clusters is None else self.clusters[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            chances=None if self.chances is None else self.chances[rows],
            baseline=self.baseline and self.baseline.take(rows),
            parts=None if self.parts is None else self.parts[rows],
        )

    @property
    def stratum(self) -> Array:
        """Each row's cell and label, as one number."""
        return 2 * self.groups.cell + self.y

    @property
    def size(self) -> float:
        """How many equally weighted rows these are worth."""
        return float(self.weights.sum() ** 2 / self.squares.sum() / self.repeats)

    @property
    def weights(self) -> Array:
        return np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight

    @property
    def squares(self) -> Array:
        """They add up to each whole row's squared weight, on which the noise of a figure over all rows depends."""
        return self.weights**2 if self.chances is None else self.weights**2 / self.chances

    def signal(self, auc: float) -> float:
        """How far that AUC is above one half, in standard errors of a guess (Mann and Whitney)."""
        weight, square = (np.bincount(self.y, each) for each in (self.weights, self.squares))
        sizes = weight**2 / square / self.repeats
        return float((auc - 0.5) / np.sqrt((sizes.sum() + 1) / (12 * sizes.prod())))

    def counts(self, thresholds: Array) -> Counts:
        """The confusion counts of ``scores >= threshold``, by threshold and cell."""
        cell, cells = self.groups.cell, self.groups.n_cells
        return self.corrected(Counts.sweep(self.y, self.scores, cell, cells, thresholds, self.sample_weight))

    def corrected(self, counts: Counts) -> Counts:
        """Less any optimism, and with each row counted once."""
        if self.optimism is not None:
            fp, tp = counts.fp - self.optimism.selections[:, 0], counts.tp - self.optimism.selections[:, 1]
            counts = replace(counts, tp=tp.clip(0, counts.positives), fp=fp.clip(0, counts.negatives))
        return counts.scaled(1 / self.repeats)

    def decisions(self, threshold: float) -> Array:
        """Decisions that have those counts: the rows nearest the threshold make up for the optimism."""
        selected = self.scores >= threshold
        if self.optimism is None:
            return selected
        stratum, surplus = self.stratum, self.optimism.selections.ravel()
        order, totals = np.lexsort((-self.scores, stratum)), np.bincount(stratum, self.weights, surplus.size)
        wanted = np.bincount(stratum, selected * self.weights, surplus.size) - surplus
        middles = np.cumsum(self.weights[order]) - self.weights[order] / 2
        selected[order] = middles < (np.cumsum(totals) - totals + wanted)[stratum[order]]
        return selected

    def share_of(self, selected: Array) -> float:
        return float(np.average(selected, weights=self.weights))

    def auc(self) -> float:
        return Curve.of(self.y, self.scores, self.sample_weight).auc

    def log_loss(self) -> float:
        """Of the calibrated scores. It tells learners apart with far less noise than any figure of their decisions."""
        margins = self.calibration().margin(self.scores)
        return float(np.average(np.logaddexp(0, margins) - self.y * margins, weights=self.weights))

    def calibration(self) -> Calibration:
        """Platt scaling: a logistic regression of the labels on the scores' log-odds."""
        y, z = self.y, log_odds(self.scores)
        bins = ((z - z.min()) * ((_BINS - 1) / (np.ptp(z) or 1.0))).astype(int)
        weights = self.weights
        rows, (negatives, positives) = np.bincount(bins, weights), np.bincount(y, weights, 2)
        used = rows > 0
        # Platt's softened targets keep the slope finite where the classes separate.
        targets = np.where(y, (positives + 1) / (positives + 2), 1 / (negatives + 2)) * weights
        z, hits, rows = np.bincount(bins, z * weights)[used] / rows[used], np.bincount(bins, targets)[used], rows[used]
        design, fitted = np.column_stack([z - z.mean(), np.ones(len(z))]), np.zeros(2)
        for _ in range(_NEWTON_STEPS):  # scikit-learn's checks alone would take ten times as long
            chance = expit(design @ fitted)
            curvature = design.T * (rows * chance * (1 - chance)) @ design
            fitted += (step := np.linalg.lstsq(curvature, (hits - rows * chance) @ design)[0])
            if np.abs(step).max() < 1e-9:
                break
        slope = max(float(fitted[0]), _LEAST_SLOPE)
        return Calibration(slope, float(fitted[1] - slope * z.mean()))
