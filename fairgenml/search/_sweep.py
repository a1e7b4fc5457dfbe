"""Every metric of one set of out-of-fold scores, at every threshold."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fairgenml._types import Array
from fairgenml.data._groups import Groups
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Counts, divide
from fairgenml.metrics._fitness import Term, weigh
from fairgenml.metrics._names import FROM_SCORES, METRICS
from fairgenml.metrics._roc import Curve, auc_variance, group_curves, strip_distances, widest_pair
from fairgenml.search._objective import Objective

_THRESHOLDS = 400
_THRESHOLDS_FOR_OWN_METRICS = 12  # a user's function takes rows, not counts, and is called once for each
_NOISE_DRAWS = 16


def candidate_thresholds(scores: Array) -> Array:
    """Cuts midway between neighbouring scores, at even steps of the selection rate and finer toward both ends."""
    ordered = np.sort(scores)
    shares = (1 - np.cos(np.linspace(0, np.pi, _THRESHOLDS + 2)[1:-1])) / 2
    below = np.unique(ordered[(shares * (len(ordered) - 1)).astype(int)])
    above = np.searchsorted(ordered, below, side="right")
    cuts = (below + ordered[np.minimum(above, len(ordered) - 1)]) / 2
    return cuts[above < len(ordered)] if len(below) > 1 or above[0] < len(ordered) else cuts


class Sweep:
    """`repeats` is how many times the folds scored each row; counts are divided by it."""

    def __init__(
        self,
        objective: Objective,
        groups: Groups,
        y: Array,
        cell: Array,
        scores: Array,
        thresholds: Array,
        repeats: float = 1.0,
    ) -> None:
        self.objective, self.groups, self.repeats = objective, groups, repeats
        self.y, self.cell, self.scores, self.thresholds = y, cell, scores, thresholds
        self.counts = Counts.sweep(y, scores, cell, groups.n_cells, thresholds).scaled(1 / repeats)
        self._curves: dict[str | None, dict[int, Curve]] = {}
        self._plain: dict[tuple[str, str | None], Array] = {}

    def plain(self, metric: str, attribute: str | None = None) -> Array:
        """A metric as users read it."""
        if (metric, attribute) not in self._plain:
            comparison = self.objective.comparisons[attribute]
            value: Array | float
            if metric == "auc":
                value = Curve.of(self.y, self.scores).auc
            elif metric == "abroca":
                value = widest_pair(list(self.curves(attribute).values()), comparison.min_group_size == 0)[0]
            else:
                value = comparison.measure(metric, self.counts)
            self._plain[metric, attribute] = np.broadcast_to(value, len(self.thresholds))
        return self._plain[metric, attribute]

    def table(self) -> dict[str, Array]:
        """The fitness, every metric, the user's own, and whatever else a constraint bounds."""
        objective = self.objective
        metrics = {name: self.plain(name) for name in METRICS} | self._own
        metrics |= {bound.subject: self.plain(bound.metric, bound.attribute) for bound in objective.bounds}
        weighed = weigh(objective.terms, [metrics[term.name] for term in objective.terms], objective.alpha)
        return {name: np.broadcast_to(values, len(self.thresholds)) for name, values in (weighed | metrics).items()}

    def estimates(self, cautious: bool = True) -> Array:
        """Thresholds by the entries of an estimate: what the search steers by."""
        values = [self.plain("mcc"), *map(self._steady, self.objective.terms)]
        for bound in self.objective.bounds:
            margin = self._margin(bound) if cautious and self.objective.caution else 0.0
            values.append(self.plain(bound.metric, bound.attribute) + (margin if bound.upper else -margin))
        return np.column_stack(values)

    def curves(self, attribute: str | None) -> dict[int, Curve]:
        if attribute not in self._curves:
            group = self.groups.partition(attribute).of_cell[self.cell]
            wanted = self.objective.comparisons[attribute].counted("roc")
            self._curves[attribute] = group_curves(self.y, self.scores, group, wanted)
        return self._curves[attribute]

    def _steady(self, term: Term) -> Array:
        shrink, comparison = self.objective.shrink, self.objective.comparisons[None]
        if term.function is not None:
            return self._own[term.name]
        if not term.fairness or not shrink:
            return self.plain(term.name)
        if term.name != "abroca":
            return comparison.disparity(term.name, self.counts, shrink)
        curves = self.curves(None)
        if len(curves) < 2:
            return self.plain("abroca")
        basis = np.minimum(comparison.positives, comparison.negatives)[list(curves), None]
        strips = np.array([curve.strips(64) for curve in curves.values()])
        pulled = (basis * strips + shrink * (basis * strips).sum(axis=0) / basis.sum()) / (basis + shrink)
        return np.full(len(self.thresholds), strip_distances(pulled).max())

    @cached_property
    def _own(self) -> dict[str, Array]:
        values = {}
        for term in self.objective.terms:
            if term.function is None:
                continue
            rows, extra = np.ones(len(self.y), bool), {}
            if term.fairness:
                group = self.groups.partition().of_cell[self.cell]
                rows = np.append(self.objective.comparisons[None].counted("selection_rate"), False)[group]
                extra = {"sensitive_features": np.array(self.groups.partition().names)[group[rows]]}
            truth, scores = self.y[rows].astype(int), self.scores[rows]
            values[term.name] = np.array(
                [float(term.function(truth, (scores >= cut).astype(int), **extra)) for cut in self.thresholds]
            )
        return values

    def _margin(self, bound: Bound) -> Array:
        """`caution` standard errors, but at most half of what the constraint allows, or nothing could meet it."""
        error = self._score_error(bound) if bound.metric in FROM_SCORES else self._count_error(bound)
        two_sided = sum(other.subject == bound.subject for other in self.objective.bounds)
        return np.minimum(self.objective.caution * np.nan_to_num(error), bound.room / 2 / two_sided)

    def _count_error(self, bound: Bound) -> Array:
        """The spread, in the harmful direction, of the metric over counts redrawn with binomial noise."""
        comparison, counts = self.objective.comparisons[bound.attribute], self.counts
        noise = np.random.default_rng(0).standard_normal((4, _NOISE_DRAWS, 1, len(counts.positives)))
        noise /= np.sqrt((noise**2).mean(axis=1, keepdims=True))
        noise = np.concatenate([noise, -noise], axis=1)
        sizes, hits = [], []
        for hit, size, wobble, luck in (
            (counts.tp, counts.positives, *noise[:2]),
            (counts.fp, counts.negatives, *noise[2:]),
        ):
            rate = np.nan_to_num(divide(hit, size))
            sizes.append(np.maximum(size + np.sqrt(size) * wobble, size / 2))
            hits.append(sizes[-1] * np.clip(rate + np.sqrt(rate * (1 - rate) / np.maximum(size, 1)) * luck, 0, 1))
        redrawn = comparison.measure(bound.metric, Counts(*hits, *sizes))
        harm = bound.excess(redrawn) - bound.excess(self.plain(bound.metric, bound.attribute))
        return np.sqrt(2 * (np.maximum(harm, 0) ** 2).mean(axis=0))

    def _score_error(self, bound: Bound) -> Array:
        if bound.metric == "auc":
            total = self.counts.total()
            return np.sqrt(auc_variance(self.plain("auc"), total.positives, total.negatives))
        comparison, curves = self.objective.comparisons[bound.attribute], self.curves(bound.attribute)
        _, *pair = widest_pair(list(curves.values()), comparison.min_group_size == 0)
        groups = [list(curves)[position] for position in pair]
        aucs = np.array([curves[group].auc for group in groups])
        return np.sqrt(auc_variance(aucs, comparison.positives[groups], comparison.negatives[groups]).sum())


def thin_thresholds(thresholds: Array, mcc: Array, least_mcc: float) -> Array:
    """A few of the useful thresholds, the one of highest MCC among them."""
    useful = np.flatnonzero(mcc >= min(least_mcc, mcc.max()))
    picks = useful[np.linspace(0, len(useful) - 1, _THRESHOLDS_FOR_OWN_METRICS - 1).round().astype(int)]
    return thresholds[np.unique([*picks, mcc.argmax()])]
