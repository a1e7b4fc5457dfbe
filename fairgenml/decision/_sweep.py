"""Every metric of one set of out-of-fold scores, at every threshold."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._noise import NoisyGap
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._standard_errors import auc_error, performance_error, performance_inflation, rate_inflation
from fairgenml.metrics._fitness import Term, weigh
from fairgenml.metrics._names import METRICS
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
        """At every candidate threshold; or with a user's own metric, at a few useful ones and that of highest MCC."""
        thresholds = _candidate_thresholds(out_of_fold.scores) if objective.tune_threshold else np.array([0.5])
        sweep = cls(out_of_fold, objective, thresholds)
        if not objective.has_own_metrics:
            return sweep
        least = objective.least_mcc if objective.bounds else max(objective.floor, objective.least_mcc)
        useful = sweep.reaching(least)
        picks = useful[np.linspace(0, len(useful) - 1, _THRESHOLDS_FOR_OWN_METRICS - 1).round().astype(int)]
        return cls(out_of_fold, objective, np.union1d(thresholds[[*picks, sweep.metric("mcc").argmax()]], also or []))

    def reaching(self, least_mcc: float) -> Array:
        """The positions of the thresholds that reach an MCC, or else come nearest."""
        mcc = self.metric("mcc")
        return np.flatnonzero(mcc >= min(least_mcc, mcc.max()))

    def metric(self, name: str, attribute: str | None = None) -> Array:
        """A metric as users read it."""
        if (name, attribute) not in self._metrics:
            comparison = self.objective.comparisons[attribute]
            value: Array | float
            if name == "auc":
                value = Curve.of(self.out_of_fold.y, self.out_of_fold.scores).auc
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
        metrics = {name: self.metric(name) for name in METRICS} | self.own
        bounds = (*objective.bounds, *objective.undefined_bounds)
        metrics |= {bound.subject: self.metric(bound.metric, bound.attribute) for bound in bounds}
        weighed = weigh(objective.terms, [metrics[term.name] for term in objective.terms], objective.alpha)
        return {name: np.broadcast_to(values, len(self.thresholds)) for name, values in (weighed | metrics).items()}

    def curves(self, attribute: str | None) -> dict[int, Curve]:
        if attribute not in self._curves:
            rows, wanted = self.out_of_fold, self.objective.comparisons[attribute].counted("roc")
            self._curves[attribute] = group_curves(rows.y, rows.scores, rows.groups.of_rows(attribute), wanted)
        return self._curves[attribute]

    def noisy(self, metric: str, attribute: str | None = None, shrink: float = 0.0) -> NoisyGap:
        """A gap or a ratio of rates, with its groups' sampling noise."""
        comparison, rows = self.objective.comparisons[attribute], self.out_of_fold
        noisy = NoisyGap.of(comparison, metric, self.counts, shrink)
        if rows.clusters is None:
            return noisy
        group, rates = rows.groups.of_rows(attribute), comparison.rates_behind(metric)
        return noisy.inflated(
            [rate_inflation(rate, rows, self._usual_decisions, group, comparison.counted(rate)) for rate in rates]
        )

    def standard_error(self, metric: str, attribute: str | None = None) -> Array:
        """Of any other metric. ABROCA's is that of the difference in AUC between its two groups."""
        comparison, rows = self.objective.comparisons[attribute], self.out_of_fold
        error: Array | float
        if metric == "auc":
            error = auc_error(rows)
        elif metric == "abroca":
            curves, group = self.curves(attribute), rows.groups.of_rows(attribute)
            _, *pair = widest_pair(list(curves.values()), comparison.min_group_size == 0)
            error = auc_error(rows, *(group == list(curves)[position] for position in pair)) if curves else 0.0
        else:
            error = performance_error(metric, self.counts.total(), comparison.favours_positive)
            error = error * performance_inflation(metric, rows, self._usual_decisions, comparison.favours_positive)
        return np.broadcast_to(error, len(self.thresholds))

    @cached_property
    def _usual_decisions(self) -> Array:
        """What clusters add to an error changes little with the threshold, so it is measured at the highest MCC."""
        return self.out_of_fold.scores >= self.thresholds[self.metric("mcc").argmax()]

    def shrunk(self, term: Term) -> Array:
        """A term of the fitness as the search steers by it, with small groups pulled toward the whole."""
        shrink, comparison = self.objective.shrink, self.objective.comparisons[None]
        if term.function is not None:
            return self.own[term.name]
        if not term.fairness or not shrink:
            return self.metric(term.name)
        if term.name != "abroca":
            return comparison.disparity(term.name, self.counts, shrink)
        curves = self.curves(None)
        if len(curves) < 2:
            return self.metric("abroca")
        basis = np.minimum(comparison.positives, comparison.negatives)[list(curves), None]
        strips = np.array([curve.strips(_STRIPS) for curve in curves.values()])
        pulled = (basis * strips + shrink * (basis * strips).sum(axis=0) / basis.sum()) / (basis + shrink)
        return np.full(len(self.thresholds), strip_distances(pulled).max())

    @cached_property
    def own(self) -> dict[str, Array]:
        """The user's own metrics."""
        values, groups = {}, self.out_of_fold.groups
        for term in self.objective.terms:
            if term.function is None:
                continue
            rows, extra = np.ones(len(groups.cell), bool), {}
            if term.fairness:
                group = groups.of_rows()
                rows = np.append(self.objective.comparisons[None].counted("selection_rate"), False)[group]
                extra = {"sensitive_features": np.array(groups.partition().names)[group[rows]]}
            truth = self.out_of_fold.y[rows].astype(int)
            decisions = (self.out_of_fold.decisions(cut)[rows].astype(int) for cut in self.thresholds)
            values[term.name] = np.array([float(term.function(truth, each, **extra)) for each in decisions])
        return values


def _candidate_thresholds(scores: Array) -> Array:
    """Cuts midway between neighbouring scores, at even steps of the selection rate and finer toward both ends."""
    ordered = np.sort(scores)
    shares = (1 - np.cos(np.linspace(0, np.pi, _THRESHOLDS + 2)[1:-1])) / 2
    below = np.unique(ordered[(shares * (len(ordered) - 1)).astype(int)])
    above = np.searchsorted(ordered, below, side="right")
    cuts = (below + ordered[np.minimum(above, len(ordered) - 1)]) / 2
    return cuts[above < len(ordered)] if len(below) > 1 or above[0] < len(ordered) else cuts
