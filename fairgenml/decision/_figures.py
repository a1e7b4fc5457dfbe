"""The metrics of several candidates at once: exactly for the cuts of one set of scores, or from histograms for many."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fairgenml._types import Array
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._uncertainty import NoisyGap, SideBySide, rate_inflation, standard_error
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Counts, divide
from fairgenml.metrics._definitions import FROM_SCORES, METRICS, subject_of
from fairgenml.metrics._evidence import RatioChanges
from fairgenml.metrics._fitness import Term
from fairgenml.metrics._scores import Curve, cut_selecting, group_curves, widest_pair

STRIPS = 48  # of an ROC curve; coarser than for the ABROCA that users read, since this one only steers
_MOST_PAIRED = 16  # of those curves, each with each; the furthest from the mean curve
_MOST_RECORDED = 12  # groups of one attribute whose ratios are recorded; the largest


class Figures(ABC):
    """Each metric as an array, with one value for each candidate."""

    rows: OutOfFold
    objective: Objective
    counts: Counts  # candidates by cells
    anchor: Sweep  # a candidate like these, on which standard errors are measured

    def __len__(self) -> int:
        return len(self.counts.tp)

    @property
    def share(self) -> Array:
        """Of the rows, that each candidate calls positive."""
        total = self.counts.total()
        return (total.tp + total.fp) / total.rows

    def metric(self, name: str, attribute: str | None = None) -> Array:
        if (subject := subject_of(name, attribute)) not in self._metrics:
            if name not in FROM_SCORES:
                value = self.objective.comparisons[attribute].measure(name, self.counts)
            else:
                optimism = self.rows.optimism.of_scores.get(subject, 0.0) if self.rows.optimism else 0.0
                value = np.clip(self._of_scores(name, attribute) - optimism, 0, 1)
            self._metrics[subject] = np.broadcast_to(value, len(self))
        return self._metrics[subject]

    def value(self, term: Term) -> Array:
        return self.own[term.subject] if term.function else self.metric(term.name, term.attribute)

    def steering(self, term: Term) -> Array:
        """A term of the fitness as the search steers by it, with small groups pulled toward the whole."""
        shrink, comparison = self.objective.shrink, self.objective.comparisons[term.attribute]
        if term.function or not term.fairness or not shrink:
            return self.value(term)
        if term.name != "abroca":
            return comparison.disparity(term.name, self.counts, shrink)
        return self._widest_area(term.attribute, shrink)

    def noisy(self, metric: str, attribute: str | None = None) -> NoisyGap:
        """A gap or a ratio of rates, with its groups' sampling noise."""
        noisy = NoisyGap.of(self.objective.comparisons[attribute], metric, self.counts)
        independent = self.rows.clusters is None and self.rows.sample_weight is None
        return noisy if independent else noisy.inflated(self.anchor.inflation(metric, attribute))

    def ratios(self, attribute: str, reference: int | None) -> Array:
        """Candidates by groups: the selection rate over the reference's, or else the highest. NaN for a small group."""
        comparison = self.objective.comparisons[attribute]
        by_group = self.counts.merged(comparison.membership).toward(comparison.favours_positive)
        rates = np.where(comparison.counted("selection_rate"), divide(*by_group.fraction("selection_rate")), np.nan)
        against = np.fmax.reduce(rates, axis=1, initial=0) if reference is None else rates[:, reference]
        return divide(rates, against[:, None])

    @cached_property
    def own(self) -> dict[str, Array]:
        """The user's own metrics. One for fairness is given the rows of the groups that are large enough to count."""
        values, rows = {}, self.rows
        for term in (term for term in self.objective.terms if term.function):
            given, names = np.ones(len(rows.y), bool), None
            if term.fairness:
                group = rows.groups.of_rows(term.attribute)
                given = np.append(self.objective.comparisons[term.attribute].counted("selection_rate"), False)[group]
                names = np.array(rows.groups.partition(term.attribute).names)[group[given]]
            weights = None if rows.sample_weight is None else rows.sample_weight[given]
            calls = (term.call(rows.y[given], each[given], names, weights) for each in self._decisions())
            values[term.subject] = np.fromiter(calls, float)
        return values

    @cached_property
    def _metrics(self) -> dict[str, Array]:
        return {}

    def _widest_area(self, attribute: str | None, shrink: float) -> Array:
        """ABROCA, with each group's curve pulled toward the mean curve as if by so many more rows."""
        groups, strips = self._strips(attribute)
        if len(groups) < 2:
            return np.full(len(self), np.nan)
        comparison = self.objective.comparisons[attribute]
        basis = np.minimum(comparison.positives, comparison.negatives)[groups, None]
        mean = (basis * strips).sum(axis=1, keepdims=True) / basis.sum()
        pulled = (basis * strips + shrink * mean) / (basis + shrink)
        if len(groups) > _MOST_PAIRED:
            furthest = np.argsort(-np.abs(pulled - mean).sum(axis=2), axis=1)[:, :_MOST_PAIRED, None]
            pulled = np.take_along_axis(pulled, furthest, axis=1)
        areas = [np.abs(pulled[:, :n] - pulled[:, n, None]).sum(axis=2).max(axis=1) for n in range(1, pulled.shape[1])]
        return np.broadcast_to(np.max(areas, axis=0) / STRIPS, len(self))

    @abstractmethod
    def _of_scores(self, name: str, attribute: str | None) -> Array | float:
        """AUC, KS or ABROCA."""

    @abstractmethod
    def _strips(self, attribute: str | None) -> tuple[Array, Array]:
        """The groups that have an ROC curve, and its height in equal strips: candidates by groups by strips."""

    @abstractmethod
    def _decisions(self) -> Iterator[Array]:
        """Each candidate's, row by row."""


class Sweep(Figures):
    """The exact metrics of one set of scores, at each of some rising thresholds."""

    def __init__(self, rows: OutOfFold, objective: Objective, thresholds: Array) -> None:
        self.rows, self.objective, self.thresholds = rows, objective, thresholds
        self.counts = rows.counts(thresholds)
        self._curves: dict[str | None, dict[int, Curve]] = {}
        self._errors: dict[tuple[str, str | None, bool], float] = {}
        self._inflations: dict[tuple[str, str | None], list[Array]] = {}
        self._crowdings: dict[Bound, float] = {}

    @classmethod
    def selecting(cls, share: float, rows: OutOfFold, objective: Objective) -> Sweep:
        """At the one threshold that calls the nearest share of the rows positive."""
        cut = cut_selecting(share, rows.scores, rows.sample_weight)
        return cls.at_one_half(rows, objective) if cut is None else cls(rows, objective, np.array([cut]))

    @classmethod
    def at_one_half(cls, rows: OutOfFold, objective: Objective) -> Sweep:
        return cls(rows, objective, np.array([0.5]))

    @property
    def anchor(self) -> Sweep:  # type: ignore[override]
        return self

    @cached_property
    def table(self) -> dict[str, Array]:
        """The fitness, every metric, the user's own, and whatever else a constraint bounds."""
        objective = self.objective
        metrics = {name: self.metric(name) for name in ([*METRICS, "cost"] if objective.costs else METRICS)}
        metrics |= {term.subject: self.value(term) for term in objective.terms}
        metrics |= {bound.subject: self.metric(bound.metric, bound.attribute) for bound in objective.all_bounds}
        metrics = objective.fitness_of(metrics) | metrics
        return {name: np.broadcast_to(values, len(self)) for name, values in metrics.items()}

    def metrics_at(self, position: int = 0) -> dict[str, float]:
        return {name: float(values[position]) for name, values in self.table.items()}

    @property
    def free_of_cut(self) -> list[str]:
        """The names in the table of the metrics that no cut changes."""
        return [name for name in self.table if name.partition("[")[0] in FROM_SCORES]

    def group_ratios(self) -> dict[str, float]:
        """At the first threshold, under names such as ratio[race=Black]. A chosen reference group has none."""
        found = {}
        for attribute in self.objective.attributes:
            comparison, names = self.objective.comparisons[attribute], self.rows.groups.levels[attribute]
            ratios, counted = self.ratios(attribute, comparison.reference)[0], comparison.counted("selection_rate")
            sizes = comparison.positives + comparison.negatives
            for group in np.argsort(-sizes, kind="stable")[:_MOST_RECORDED]:
                if counted[group] and sizes[group] >= FEWEST_PEOPLE and group != comparison.reference:
                    found[f"ratio[{attribute}={names[group]}]"] = float(ratios[group])
        return found

    def curves(self, attribute: str | None) -> dict[int, Curve]:
        if attribute not in self._curves:
            rows, wanted = self.rows, self.objective.comparisons[attribute].counted("roc")
            group = rows.groups.of_rows(attribute)
            self._curves[attribute] = group_curves(rows.y, rows.scores, group, wanted, rows.sample_weight)
        return self._curves[attribute]

    def error(self, metric: str, attribute: str | None = None, paired: bool = False) -> float:
        """The standard error of any metric but a gap in rates; if `paired`, of its difference from the baseline's."""
        if (key := (metric, attribute, paired)) not in self._errors:
            comparison, among = self.objective.comparisons[attribute], []
            if metric == "abroca" and len(curves := self.curves(attribute)) > 1:
                pair = widest_pair(list(curves.values()), comparison.min_group_size == 0)[1:]
                among = [self.rows.groups.of_rows(attribute) == list(curves)[position] for position in pair]
            self._errors[key] = standard_error(metric, self.rows, self.selected, comparison, among, paired)
        return self._errors[key]

    def error_of_bound(self, bound: Bound) -> float:
        return self.error(bound.metric, bound.attribute, bound.is_loss and self.rows.baseline is not None)

    def crowding(self, bound: Bound) -> float:
        """The share of a bound's room that the noise of a gap would fill, were all groups' rates equal."""
        if bound not in self._crowdings:
            noise = self.noisy(bound.metric, bound.attribute).by_chance(self.objective.bound_caution)
            self._crowdings[bound] = float(noise[0]) / max(bound.room, 1e-9)
        return self._crowdings[bound]

    def inflation(self, metric: str, attribute: str | None) -> list[Array]:
        """For each rate behind a gap, the factor by which weights and clusters widen each group's error."""
        if (key := (metric, attribute)) not in self._inflations:
            comparison, group = self.objective.comparisons[attribute], self.rows.groups.of_rows(attribute)
            rates = comparison.rates_behind(metric)
            self._inflations[key] = [
                rate_inflation(rate, self.rows, self.selected, group, comparison) for rate in rates
            ]
        return self._inflations[key]

    @cached_property
    def changes(self) -> dict[str, RatioChanges]:
        """For each attribute: its groups' ratios at the first threshold, beside those of the baseline cut alike."""
        assert self.rows.baseline is not None
        return SideBySide(self.rows, self.objective, self.selected, self.rows.baseline.scores).against_controls()

    @cached_property
    def selected(self) -> Array:
        return self.rows.scores >= self.thresholds[0]

    @cached_property
    def _curve(self) -> Curve:
        return Curve.of(self.rows.y, self.rows.scores, self.rows.sample_weight)

    def _of_scores(self, name: str, attribute: str | None) -> float:
        if name != "abroca":
            return float(getattr(self._curve, name))
        return widest_pair(list(self.curves(attribute).values()), self.objective.min_group_size == 0)[0]

    def _strips(self, attribute: str | None) -> tuple[Array, Array]:
        curves = self.curves(attribute)
        return np.array(list(curves), int), np.array([[curve.strips(STRIPS) for curve in curves.values()]])

    def _decisions(self) -> Iterator[Array]:
        return map(self.rows.decisions, self.thresholds)
