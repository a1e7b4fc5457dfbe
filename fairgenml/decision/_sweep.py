"""Every metric of one set of out-of-fold scores, at every threshold."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._noise import NoisyGap
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._standard_errors import (
    error_of,
    performance_error,
    performance_inflation,
    rate_inflation,
    score_influence,
)
from fairgenml.metrics import _influence
from fairgenml.metrics._fitness import Term, weigh
from fairgenml.metrics._matching import cut_selecting
from fairgenml.metrics._names import FROM_SCORES, METRICS
from fairgenml.metrics._roc import Curve, group_curves, strip_distances, widest_pair

_THRESHOLDS = 400  # steps of at most 0.4% in the selection rate
_THRESHOLDS_FOR_OWN_METRICS = 12  # a user's function takes rows, not counts, and is called once for each
_STRIPS = 64  # of an ROC curve; coarser than for the ABROCA that users read, since this one only steers


class Sweep:
    """The metrics of out-of-fold scores, each as an array with one value for each threshold."""

    def __init__(self, out_of_fold: OutOfFold, objective: Objective, thresholds: Array) -> None:
        self.out_of_fold, self.objective, self.thresholds = out_of_fold, objective, thresholds
        self.counts = out_of_fold.counts(out_of_fold.scores, thresholds)
        self._curves: dict[str | None, dict[int, Curve]] = {}
        self._metrics: dict[tuple[str, str | None], Array] = {}

    @classmethod
    def of(cls, out_of_fold: OutOfFold, objective: Objective, also: float | None = None) -> Sweep:
        """At every candidate threshold; or with a user's own metric, at a few useful ones and that of highest MCC.

        Where the selection rate is held at the baseline's there is one, so that no candidate gains by selecting more.
        """
        if objective.tune_threshold and (share := objective.held_share) is not None:
            return cls.selecting(share, out_of_fold, objective)
        thresholds = _candidate_thresholds(out_of_fold.scores) if objective.tune_threshold else np.array([0.5])
        sweep = cls(out_of_fold, objective, thresholds)
        if not objective.has_own_metrics:
            return sweep
        least = objective.least_mcc if objective.bounds else max(objective.floor, objective.least_mcc)
        useful = sweep.reaching(least)
        picks = useful[np.linspace(0, len(useful) - 1, _THRESHOLDS_FOR_OWN_METRICS - 1).round().astype(int)]
        return cls(out_of_fold, objective, np.union1d(thresholds[[*picks, sweep.metric("mcc").argmax()]], also or []))

    @classmethod
    def selecting(cls, share: float, out_of_fold: OutOfFold, objective: Objective) -> Sweep:
        """At the one threshold that calls the nearest share of the rows positive."""
        cut = cut_selecting(share, out_of_fold.scores, out_of_fold.weights)
        return cls(out_of_fold, objective, np.array([0.5 if cut is None else cut]))

    def reaching(self, least_mcc: float) -> Array:
        """The positions of the thresholds that reach an MCC, or else come nearest."""
        mcc = self.metric("mcc")
        return np.flatnonzero(mcc >= min(least_mcc, mcc.max()))

    def metric(self, name: str, attribute: str | None = None) -> Array:
        """A metric as users read it."""
        if (name, attribute) not in self._metrics:
            comparison = self.objective.comparisons[attribute]
            value: Array | float
            if name in ("auc", "ks"):
                value = getattr(self._curve, name)
            elif name == "abroca":
                value = widest_pair(list(self.curves(attribute).values()), comparison.min_group_size == 0)[0]
            else:
                value = comparison.measure(name, self.counts)
            self._metrics[name, attribute] = np.broadcast_to(value, len(self.thresholds))
        return self._metrics[name, attribute]

    @cached_property
    def table(self) -> dict[str, Array]:
        """The fitness, every metric, the user's own, and whatever else a constraint bounds."""
        objective = self.objective
        metrics = {name: self.metric(name) for name in (*METRICS, *["cost"] * bool(objective.costs))}
        metrics |= {term.subject: self.value(term) for term in objective.terms}
        bounds = (*objective.bounds, *objective.undefined_bounds)
        metrics |= {bound.subject: self.metric(bound.metric, bound.attribute) for bound in bounds}
        weighed = weigh(objective.terms, [metrics[term.subject] for term in objective.terms], objective.alpha)
        return {name: np.broadcast_to(values, len(self.thresholds)) for name, values in (weighed | metrics).items()}

    def metrics_at(self, position: int) -> dict[str, float]:
        return {name: float(values[position]) for name, values in self.table.items()}

    def value(self, term: Term) -> Array:
        return self.own[term.subject] if term.function else self.metric(term.name, term.attribute)

    @cached_property
    def _curve(self) -> Curve:
        return Curve.of(self.out_of_fold.y, self.out_of_fold.scores, self.out_of_fold.weights)

    def curves(self, attribute: str | None) -> dict[int, Curve]:
        if attribute not in self._curves:
            rows, wanted = self.out_of_fold, self.objective.comparisons[attribute].counted("roc")
            self._curves[attribute] = group_curves(
                rows.y, rows.scores, rows.groups.of_rows(attribute), wanted, rows.weights
            )
        return self._curves[attribute]

    def noisy(self, metric: str, attribute: str | None = None, shrink: float = 0.0) -> NoisyGap:
        """A gap or a ratio of rates, with its groups' sampling noise."""
        comparison, rows = self.objective.comparisons[attribute], self.out_of_fold
        noisy = NoisyGap.of(comparison, metric, self.counts, shrink)
        if rows.clusters is None and rows.weights is None:
            return noisy
        group, rates = rows.groups.of_rows(attribute), comparison.rates_behind(metric)
        return noisy.inflated([rate_inflation(rate, rows, self._usual_decisions, group, comparison) for rate in rates])

    def standard_error(self, metric: str, attribute: str | None = None) -> Array:
        """Of any other metric. ABROCA's is that of the difference in AUC between its two groups."""
        comparison, rows = self.objective.comparisons[attribute], self.out_of_fold
        error: Array | float
        if metric == "abroca":
            curves, group = self.curves(attribute), rows.groups.of_rows(attribute)
            _, *pair = widest_pair(list(curves.values()), comparison.min_group_size == 0)
            each = [score_influence("auc", rows, group == list(curves)[position]) for position in pair if curves]
            error = error_of(each[0] - each[1], rows) if each else 0.0
        elif metric in FROM_SCORES:
            error = error_of(score_influence(metric, rows), rows)
        else:
            error = performance_error(metric, self.counts.total(), comparison)
            error = error * performance_inflation(metric, rows, self._usual_decisions, comparison)
        return np.broadcast_to(error, len(self.thresholds))

    def error_of_loss(self, metric: str) -> Array:
        """The standard error of a measure of performance less the baseline's, which is measured on the same rows."""
        rows, comparison = self.out_of_fold, self.objective.comparisons[None]
        if rows.baseline is None:
            return self.standard_error(metric)
        if metric in FROM_SCORES:
            now, before = (
                _influence.of_scores(metric, rows.y, each, rows.weights) for each in (rows.scores, rows.baseline.scores)
            )
        else:
            pair = self._usual_decisions, rows.baseline.selected
            now, before = (_influence.of_decisions(metric, rows.y, each, rows.weights, comparison) for each in pair)
        return np.full(len(self.thresholds), error_of(now - before, rows))

    @cached_property
    def _usual_decisions(self) -> Array:
        """What these add to an error changes little with the threshold, so it is measured at the highest MCC."""
        return self.out_of_fold.scores >= self.thresholds[self.metric("mcc").argmax()]

    def shrunk(self, term: Term) -> Array:
        """A term of the fitness as the search steers by it, with small groups pulled toward the whole."""
        shrink, comparison = self.objective.shrink, self.objective.comparisons[term.attribute]
        if term.function or not term.fairness or not shrink:
            return self.value(term)
        if term.name != "abroca":
            return comparison.disparity(term.name, self.counts, shrink)
        curves = self.curves(term.attribute)
        if len(curves) < 2:
            return self.value(term)
        basis = np.minimum(comparison.positives, comparison.negatives)[list(curves), None]
        strips = np.array([curve.strips(_STRIPS) for curve in curves.values()])
        pulled = (basis * strips + shrink * (basis * strips).sum(axis=0) / basis.sum()) / (basis + shrink)
        return np.full(len(self.thresholds), strip_distances(pulled).max())

    @cached_property
    def own(self) -> dict[str, Array]:
        """The user's own metrics. One for fairness is given the rows of the groups that are large enough to count."""
        values, rows = {}, self.out_of_fold
        for term in (term for term in self.objective.terms if term.function):
            given, names = np.ones(len(rows.y), bool), None
            if term.fairness:
                group = rows.groups.of_rows(term.attribute)
                given = np.append(self.objective.comparisons[term.attribute].counted("selection_rate"), False)[group]
                names = np.array(rows.groups.partition(term.attribute).names)[group[given]]
            weights = None if rows.weights is None else rows.weights[given]
            decisions = (rows.decisions(cut)[given] for cut in self.thresholds)
            values[term.subject] = np.array([term.call(rows.y[given], each, names, weights) for each in decisions])
        return values


def _candidate_thresholds(scores: Array) -> Array:
    """Cuts midway between neighbouring scores, at even steps of the selection rate and finer toward both ends."""
    ordered = np.sort(scores)
    shares = (1 - np.cos(np.linspace(0, np.pi, _THRESHOLDS + 2)[1:-1])) / 2
    below = np.unique(ordered[(shares * (len(ordered) - 1)).astype(int)])
    above = np.searchsorted(ordered, below, side="right")
    cuts = (below + ordered[np.minimum(above, len(ordered) - 1)]) / 2
    return cuts[above < len(ordered)] if len(below) > 1 or above[0] < len(ordered) else cuts
