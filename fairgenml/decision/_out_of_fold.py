"""Out-of-fold scores: all that a decision rule is chosen from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from fairgenml._types import Array
from fairgenml.data._groups import Groups
from fairgenml.learners._log_odds import log_odds
from fairgenml.metrics._counts import Counts
from fairgenml.model._rule import Calibration

_BINS = 512  # scores are pooled in these for calibration, so that its cost does not grow with the rows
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
    optimism: Array | None = None  # by cell and label: the selections to take back from a rule that was chosen here
    weights: Array | None = None  # the row's weight, times its chance
    chances: Array | None = None  # of the row's being in this cell
    baseline: BaselineOutput | None = None  # where the search is held against it row by row

    def take(self, rows: Array) -> OutOfFold:
        return replace(
            self,
            scores=self.scores[rows],
            y=self.y[rows],
            groups=self.groups.take(rows),
            membership=self.membership and self.membership.take(rows),
            clusters=None if self.clusters is None else self.clusters[rows],
            weights=None if self.weights is None else self.weights[rows],
            chances=None if self.chances is None else self.chances[rows],
            baseline=self.baseline and self.baseline.take(rows),
        )

    @property
    def each(self) -> Array:
        """The weights, which are all 1 where there are none."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def squares(self) -> Array:
        """They add up to each whole row's squared weight, on which the noise of a figure over all rows depends."""
        return self.each**2 if self.chances is None else self.each**2 / self.chances

    def thinned(self, most: int) -> tuple[Array, Array]:
        """About so many rows, and how many each stands for. Small cells keep all; others, even steps of the score."""
        stratum = (2 * self.groups.cell + self.y).astype(np.int32)
        sizes = np.bincount(stratum)
        rising = np.sort(sizes)
        cap = ((most - np.cumsum(rising) + rising) / np.arange(len(sizes), 0, -1)).max()
        kept = np.minimum(sizes, max(int(cap), 1)) if len(stratum) > most else sizes
        totals, order = np.bincount(stratum, self.each), np.argsort(2 * stratum + self.scores)
        each = np.repeat(totals / np.maximum(kept, 1), kept)
        within = np.arange(kept.sum()) - np.repeat(np.cumsum(kept) - kept, kept)
        steps = np.repeat(np.cumsum(totals) - totals, kept) + (within + 0.5) * each
        return order[np.searchsorted(np.cumsum(self.each[order]), steps, side="right")], each / self.repeats

    def counts(self, values: Array, thresholds: Array) -> Counts:
        """The confusion counts of ``values >= threshold``, by threshold and cell, with each row counted once."""
        counts = Counts.sweep(self.y, values, self.groups.cell, self.groups.n_cells, thresholds, self.weights)
        if self.optimism is not None:
            tp, fp = counts.tp - self.optimism[:, 1], counts.fp - self.optimism[:, 0]
            counts = replace(counts, tp=tp.clip(0, counts.positives), fp=fp.clip(0, counts.negatives))
        return counts.scaled(1 / self.repeats)

    def decisions(self, threshold: float) -> Array:
        """Decisions that have those counts: the rows nearest the threshold make up for the optimism."""
        selected = self.scores >= threshold
        if self.optimism is None:
            return selected
        stratum = 2 * self.groups.cell + self.y
        order, totals = np.lexsort((-self.scores, stratum)), np.bincount(stratum, self.each, self.optimism.size)
        wanted = np.bincount(stratum, selected * self.each, self.optimism.size) - self.optimism.ravel()
        middles = np.cumsum(self.each[order]) - self.each[order] / 2
        selected[order] = middles < (np.cumsum(totals) - totals + wanted)[stratum[order]]
        return selected

    def calibration(self) -> Calibration:
        """Platt scaling: a logistic regression of the labels on the scores' log-odds."""
        y, z = self.y, log_odds(self.scores)
        bins = ((z - z.min()) * ((_BINS - 1) / (np.ptp(z) or 1.0))).astype(int)
        each = self.each
        rows, (negatives, positives) = np.bincount(bins, each), np.bincount(y, each, 2)
        used = rows > 0
        # Platt's softened targets keep the slope finite where the classes separate.
        targets = np.where(y, (positives + 1) / (positives + 2), 1 / (negatives + 2)) * each
        z, hits, rows = np.bincount(bins, z * each)[used] / rows[used], np.bincount(bins, targets)[used], rows[used]
        fitted = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(
            np.tile(z, 2)[:, None], np.repeat([1, 0], len(z)), sample_weight=np.append(hits, rows - hits)
        )
        return Calibration(max(fitted.coef_.item(), _LEAST_SLOPE), fitted.intercept_.item())
