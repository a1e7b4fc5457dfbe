"""Weights on columns and groups: as a decision rule keeps them, and as genomes that are scored by the thousand.

Under bounds on rates, the best classifier that does not read the group says yes where ``η w1 > t (1 - η) w0``. Here η
is the calibrated probability, and w0 and w1 are weighted sums of P(group | x, y) for y = 0 and y = 1 (Xian and Zhao,
"A unified post-processing framework for group fairness in classification", 2024). That is the shift. It does what an
instance mask would do to a perfect learner, as a column's weight does what a feature mask would do to an additive one.
So a new genome needs no refit: its metrics take one matrix product and one histogram.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from fairgenml._types import Array, Json
from fairgenml.decision._figures import STRIPS, Figures, Sweep
from fairgenml.decision._objective import Objective, Rate
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._ranking import Rank
from fairgenml.learners._log_odds import log_odds
from fairgenml.metrics._counts import Counts
from fairgenml.metrics._fitness import Term
from fairgenml.metrics._scores import cut_selecting
from fairgenml.model._rule import LEAST_SUM, Calibration, DecisionRule, Shift, reweigh

LEAST_WEIGHT = 0.01  # of a column. Trees still split on it, so 0 is kept for one that is not read
LOW_WEIGHT = 0.4  # below it, a refit without the column is worth trying
_MOST_COLUMNS = 40  # that get a gene: those that move the score most
# A shift gene of 1 moves a row's weights by about this, over the root of the outputs. Larger steps send whole groups
# to the least sum, where nothing leads back. An output that hardly varies is not scaled up without end.
_SHIFT_UNIT, _LEAST_SPREAD = 0.2, 0.05
# Over the rows: the fitness that a gene's square must gain. An intersection departs from its levels only if that pays.
_COLUMN_PULL, _SHIFT_PULL, _INTERSECTION_PULL = 1.5, 0.5, 2.0
_READING = 0.6  # over the root of the rows: about the noise in the difference of two fits
_OUTSIDE = 0.2  # the price of a gene's squared distance beyond its range, where it changes nothing
# The band of rows around the cut that count as partly selected, as a share of the rarer decision. It shrinks with the
# fifth root of the rows, like a kernel's width. Limits are checked in a narrower one, as they must hold on decisions.
_BAND, _FOR_LIMITS = 4.0, 0.3
_RATE_UNIT = 0.2  # of the gene for a selection rate that is free, as a share of the rarer decision
_BINS, _ROWS_FOR_RANGE, _PADDING = 256, 256, 0.15  # the bins span the scores of a few rows, and so much more
_VALUES_A_BLOCK = 130_000  # genomes times rows; so many scores stay in a core's cache
MANY_TIED = 0.004  # of the rows. Where more share one score, they are taken to be tied, and no cut parts them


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
        return DecisionRule(self.calibration, self.threshold, shift)

    def selects(self, scores: Array) -> Array:
        return scores >= self.cut

    def selecting(self, share: float, scores: Array, weights: Array | None = None) -> OperatingPoint:
        """With the cut that calls the nearest share of these shifted scores positive."""
        cut = cut_selecting(share, scores, weights)
        return self if cut is None else self._replace(cut=cut)

    @property
    def threshold(self) -> float:
        """The cut as users read it: on the calibrated probability."""
        return float(self.calibration(self.cut))

    def to_json(self) -> Json:
        """Without the metrics, which a model file holds in its tables."""
        return {"calibration": list(self.calibration), "cut": self.cut, "weights": self.weights._asdict()}

    @classmethod
    def from_json(cls, stored: Json, metrics: dict[str, float]) -> OperatingPoint:
        return cls(Calibration(*stored["calibration"]), stored["cut"], metrics, Weights.from_json(stored["weights"]))


class Solution(NamedTuple):
    """The best operating point that evolution found for one set of scores, and its rank. A checkpoint stores it."""

    point: OperatingPoint
    rank: Rank
    ratios: dict[str, float]  # of the groups; in a search for an alternative, at the baseline's selection rate

    def to_json(self) -> Json:
        return self.point.to_json() | {"metrics": self.point.metrics, "rank": self.rank, "ratios": self.ratios}

    @classmethod
    def from_json(cls, stored: Json) -> Solution:
        return cls(OperatingPoint.from_json(stored, stored["metrics"]), Rank(*stored["rank"]), stored["ratios"])


class Genes:
    """The weight genomes of some out-of-fold scores. Each is a vector, and one of zeros changes nothing.

    It holds how far each column is turned down; for each output of the group model, how far it is favoured, and how far
    scaled; and, where the selection rate is free, how far that is moved. With `weighs` False, it holds the last only.
    """

    def __init__(self, rows: OutOfFold, rate: Rate, weighs: bool = True) -> None:
        self.rows, self.rate, self._calibration = rows, rate, rows.calibration()
        self._columns, base = np.empty(0, int), log_odds(rows.scores)
        if weighs and rows.parts is not None:
            spreads = rows.parts[:, :-1].std(axis=0)
            largest = np.argsort(-spreads, kind="stable")[:_MOST_COLUMNS]
            self._columns, base = np.sort(largest[spreads[largest] > 1e-6]), rows.parts.sum(axis=1)
        parts = np.empty((0, len(base))) if rows.parts is None else rows.parts.T[self._columns]
        self._parts = np.ascontiguousarray(np.vstack([base, parts]) * self._calibration.slope, np.float32)
        self._units = self._means = pulls = np.empty(0)
        if weighs and rows.membership is not None:
            outputs = rows.membership.values.transpose(1, 2, 0)
            self._outputs = np.ascontiguousarray(np.insert(outputs, 0, 1, axis=1), np.float32)
            self._means = self._outputs[:, 1:].mean(axis=2, dtype=float)
            spreads = self._outputs[:, 1:].std(axis=2, dtype=float)
            self._units = _SHIFT_UNIT / outputs.shape[1] ** 0.5 / np.maximum(spreads.mean(axis=0), _LEAST_SPREAD)
            pulls = np.where(rows.membership.intersections, _INTERSECTION_PULL, _SHIFT_PULL)
        self._pulls = np.concatenate([np.full(len(self._columns), _COLUMN_PULL), pulls, pulls]) / rows.size
        self._shift = slice(len(self._columns), len(self._pulls))
        self._is_free = rate.low < rate.high
        self._rate_unit = _RATE_UNIT * min(rate.share, 1 - rate.share, 2 * (rate.high - rate.low))
        self._bins = min(_BINS, 2 * math.isqrt(len(base)) + 32)
        self._starts = rows.stratum.astype(np.intp) * self._bins
        self.size = len(self._pulls) + self._is_free
        tied = np.unique(rows.scores, return_counts=True)[1].max() > max(MANY_TIED * len(base), 8 * rows.repeats)
        self.band = 0.0 if tied else min(_BAND * rows.size**-0.2, 1.0)

    def encode(self, weights: Weights, share: float | None = None) -> Array:
        """As far as these scores have the weights' columns and shift."""
        genome = np.zeros(self.size)
        if weights.columns:
            scale = min(weights.calibration.slope / self._calibration.slope, 1)
            genome[: self._shift.start] = 1 - scale * np.array(weights.columns)[self._columns]
        if weights.by_label and len(self._units):
            negative, positive = np.array(weights.by_label)[:, 1:] / self._units
            genome[self._shift] = np.append(positive - negative, positive + negative) / 2
        return genome if share is None else self.at_shares(genome, np.array([share]))[0]

    def at_shares(self, genome: Array, shares: Array) -> Array:
        genomes = np.tile(genome, (len(shares), 1))
        if self._is_free:
            genomes[:, -1] = (shares - self.rate.share) / self._rate_unit
        return genomes

    def decode(self, genome: Array) -> Weights:
        """Only the proportions of the columns' weights matter, so the highest becomes 1, and the slope makes up."""
        columns, by_label, calibration = None, None, self._calibration
        if self.rows.parts is not None and (kept := self._kept(genome[None])[0]).min(initial=1) < 1:
            top = 1.0 if len(kept) == _MOST_COLUMNS else float(kept.max())
            weights = np.ones(self.rows.parts.shape[1] - 1)
            weights[self._columns] = (kept / top).round(2)
            columns, calibration = weights.tolist(), calibration._replace(slope=top * calibration.slope)
        if genome[self._shift].any():
            by_label = self._by_label(genome[None])[:, 0].round(5).tolist()
        return Weights(columns, by_label, calibration)

    def shares(self, genomes: Array) -> Array:
        moved = genomes[:, -1] * self._rate_unit if self._is_free else np.zeros(len(genomes))
        return np.clip(self.rate.share + moved, self.rate.low, self.rate.high)

    def sweep(self, genome: Array, objective: Objective) -> Sweep:
        """One genome's exact metrics."""
        return Sweep.selecting(self.shares(genome[None])[0], self.decode(genome).apply(self.rows), objective)

    def pull(self, genomes: Array) -> Array:
        """The fitness that each genome must gain to be worth its distance from no change, on so few rows."""
        inside = genomes.copy()
        inside[:, : self._shift.start] = 1 - self._kept(genomes)
        if self._is_free:
            inside[:, -1] = (self.shares(genomes) - self.rate.share) / self._rate_unit
        return inside[:, : self._shift.stop] ** 2 @ self._pulls + _OUTSIDE * ((genomes - inside) ** 2).sum(axis=1)

    def price_of_reading(self, genome: Array) -> float:
        """Of the columns that are all but turned off. A refit without them is simpler, and wins if it does as well."""
        if len(self._units):  # the shift would read them anyway
            return 0.0
        nearly_off = np.clip(1 - self._kept(genome[None]) / LOW_WEIGHT, 0, 1)
        return float(_READING * nearly_off.sum() / self.rows.size**0.5)

    def scores(self, genomes: Array) -> Array:
        """Genomes by rows, in log-odds."""
        scores = np.insert(self._kept(genomes) - 1, 0, 1, axis=1).astype(np.float32) @ self._parts
        if len(self._units):
            negative, positive = sums = self._by_label(genomes).astype(np.float32) @ self._outputs
            np.maximum(sums, np.float32(LEAST_SUM), out=sums)
            scores += np.log(np.divide(positive, negative, out=positive), out=positive)
        return scores

    def histograms(self, genomes: Array) -> Array:
        """Genomes by cells by labels by bins of falling score."""
        rows, width, found = len(self._starts), 2 * self.rows.groups.n_cells * self._bins, []
        for block in np.array_split(genomes, min(1 + len(genomes) * rows // _VALUES_A_BLOCK, len(genomes))):
            scores = self.scores(block)
            few = scores[:, :: max(rows // _ROWS_FOR_RANGE, 1)]
            top, span = few.max(axis=1, keepdims=True), np.ptp(few, axis=1, keepdims=True) + np.float32(1e-3)
            np.subtract(top + _PADDING * span, scores, out=scores)
            scores *= self._bins / (1 + 2 * _PADDING) / span
            for bins in np.clip(scores, 0, self._bins - 1, out=scores).astype(np.intp):
                bins += self._starts
                found.append(np.bincount(bins, self.rows.sample_weight, width))
        return np.array(found, np.float32).reshape(len(genomes), -1, 2, self._bins)

    def _kept(self, genomes: Array) -> Array:
        return np.clip(1 - genomes[:, : self._shift.start], LEAST_WEIGHT, 1)

    def _by_label(self, genomes: Array) -> Array:
        """Labels by genomes by a constant and the outputs. The average row's weight is 1 for each label."""
        favour, scale = genomes[:, self._shift].reshape(len(genomes), 2, -1).swapaxes(0, 1) * self._units
        weights = np.array([scale - favour, scale + favour])
        return np.concatenate([1 - weights @ self._means[:, :, None], weights], axis=2)


class Histograms(Figures):
    """The metrics of many weight genomes, each cut to select its share.

    Rows near the cut count as partly selected. Genomes differ in few decisions, whose luck would otherwise rank them.
    With `exact`, limits are checked on the actual decisions instead, which takes several times as long.
    """

    def __init__(self, genes: Genes, genomes: Array, anchor: Sweep, exact: bool = False) -> None:
        self.rows, self.objective, self.anchor = genes.rows, anchor.objective, anchor
        self._genes, self._genomes, wanted = genes, genomes, genes.shares(genomes)[:, None]
        self._histograms = genes.histograms(genomes)
        self._pooled = self._histograms.sum(axis=1, dtype=float)
        sizes = self._pooled.sum(axis=1) / self._pooled[0].sum()
        short, band = wanted - sizes.cumsum(axis=1) + sizes / 2, genes.band * np.minimum(wanted, 1 - wanted)
        narrow, wide = (
            np.clip(short / np.maximum(part * band, sizes) + 0.5, 0, 1) if genes.band else 1.0 * (short > 0)
            for part in (_FOR_LIMITS, 1.0)
        )
        self.counts, self._in_band = self._counts(narrow), self._counts(wide)
        if exact:
            each = [genes.sweep(genome, self.objective).counts for genome in genomes]
            self.counts = replace(
                each[0], tp=np.vstack([own.tp for own in each]), fp=np.vstack([own.fp for own in each])
            )
        self.off_rate = np.abs(self.share - wanted[:, 0])

    def _counts(self, selected: Array) -> Counts:
        count, cells = self._histograms.shape[:2]
        sums = self._histograms.reshape(count, 2 * cells, -1) @ selected.astype(np.float32)[:, :, None]
        fp, tp = sums.reshape(count, cells, 2).transpose(2, 0, 1).astype(float)
        negatives, positives = self._histograms[0].sum(axis=2, dtype=float).T
        return self.rows.corrected(Counts(tp, fp, positives, negatives))

    def steering(self, term: Term) -> Array:
        if term.from_counts:
            return self.objective.comparisons[term.attribute].measure(term.name, self._in_band, self.objective.shrink)
        return super().steering(term)

    def _of_scores(self, name: str, attribute: str | None) -> Array:
        if name == "abroca":
            return self._widest_area(attribute, 0.0)
        shares = self._pooled / self._pooled.sum(axis=2, keepdims=True)
        fpr, tpr = shares.cumsum(axis=2).swapaxes(0, 1)
        return np.abs(tpr - fpr).max(axis=1) if name == "ks" else ((tpr - shares[:, 1] / 2) * shares[:, 0]).sum(axis=1)

    def _strips(self, attribute: str | None) -> tuple[Array, Array]:
        comparison, (count, cells, _, bins) = self.objective.comparisons[attribute], self._histograms.shape
        present = np.minimum(
            self.counts.positives @ comparison.membership, self.counts.negatives @ comparison.membership
        )
        groups = np.flatnonzero(comparison.counted("roc") & (present > 0))
        if len(groups) < 2:
            return groups, np.empty(0)
        merged = comparison.membership.T[groups].astype(np.float32) @ self._histograms.reshape(count, cells, -1)
        above = np.zeros((count * len(groups), 2, bins + 1))
        np.cumsum(merged.reshape(-1, 2, bins), axis=2, out=above[..., 1:])
        above /= above[..., -1:]
        apart = 2.0 * np.arange(len(above))[:, None]  # so that one call interpolates all the curves
        middles = (np.arange(STRIPS) + 0.5) / STRIPS + apart
        heights = np.interp(middles, (above[:, 0] + apart).ravel(), above[:, 1].ravel())
        return groups, heights.reshape(count, len(groups), STRIPS)

    def _decisions(self) -> Iterator[Array]:
        for genome, share in zip(self._genomes, self._genes.shares(self._genomes), strict=True):
            scores = self._genes.scores(genome[None])[0]
            cut = cut_selecting(share, scores, self.rows.sample_weight)
            yield scores >= (np.inf if cut is None else cut)
