"""What the search wants: the fitness, the bounds, the floor on MCC, and the selection rate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._groups import notice_no_reference, reference_intersection, too_small_a_reference
from fairgenml.data._training_data import TrainingData
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Counts, GroupComparison, describe_left_out
from fairgenml.metrics._definitions import FAIRNESS, ON_FAVOURABLE, RATE_GAPS, Costs
from fairgenml.metrics._fitness import Term, weigh

# The model is a refit or an average of those that were scored, and the luckiest of several. So its figures stray from
# their estimates by about a fifth more than sampling alone would make them.
BEYOND_SAMPLING = 1.2
_SHRINK = 2.0  # times min_group_size: the smallest group that counts keeps a third of its distance from the whole
# To beat chance, MCC must be three standard errors above 0. On a large table that is next to nothing, hence the 0.05.
_CHANCE_ERRORS, _CHANCE_MCC = 3, 0.05
_NEAR_BASELINE = 0.9  # where the baseline itself is near chance, this share of its MCC is enough


class Rate(NamedTuple):
    """The share of the rows to call positive, and the range in which evolution may move it."""

    share: float
    low: float
    high: float
    source: str = ""  # what set it, in words
    for_bounds: tuple[float, float] | None = None  # a wider range, which opens only if a bound cannot be kept without

    @classmethod
    def held(cls, share: float, source: str = "") -> Rate:
        return cls(share, share, share, source)


@dataclass(frozen=True, kw_only=True)
class Objective:
    """The fitness to minimise, the bounds to keep, and the floor on MCC."""

    alpha: float
    terms: list[Term]
    bounds: list[Bound] = field(default_factory=list)
    caution: float
    mcc_floor: float  # as a share of the baseline's MCC
    min_group_size: int
    tune_threshold: bool
    costs: Costs | None = None
    users_baseline: bool = False
    effort: float = 1.0  # times the usual generations of weights
    # `on_rows` fills in the next three, and `settle` the rest.
    comparisons: dict[str | None, GroupComparison] = field(default_factory=dict)  # by attribute; None for intersections
    undefined_bounds: list[Bound] = field(default_factory=list)  # on an EO with one half, which `bounds` has instead
    chance_mcc: float = 0.0
    rate: Rate | None = None  # None cuts the learner's own score at one half
    baseline: Mapping[str, float] = field(default_factory=dict)  # its metrics

    def on_rows(self, data: TrainingData, tested: Array, remarks: Remarks) -> Objective:
        """Fix which groups count, from the labels of the rows that the folds test."""
        named = dict.fromkeys(
            [None, *(each.attribute for each in self.terms), *(each.attribute for each in self.bounds)]
        )
        comparisons = _comparisons(data, tested, list(named), self.min_group_size, self.costs, remarks)
        too_few = f"fewer than two groups have the {self.min_group_size} rows, positives or negatives that it needs"
        remedy = "Add rows, merge small groups, use fewer attributes, or lower min_group_size."
        steered = replace(self, comparisons=comparisons)._by_halves_of_eo(remedy, remarks)
        for bound in steered.bounds:
            if bound.metric in FAIRNESS and not comparisons[bound.attribute].rates_behind(bound.metric):
                raise InputError(f"The constraint {bound} cannot be checked: {too_few}. {remedy}")
        gaps = [term for term in steered.terms if term.name in FAIRNESS]
        undefined = [term.subject for term in gaps if not comparisons[term.attribute].rates_behind(term.name)]
        terms = [term for term in steered.terms if term.subject not in undefined]
        if self.alpha and not any(term.fairness for term in terms):
            raise InputError(f"No fairness metric is defined: for each of {listing(undefined)}, {too_few}. {remedy}")
        if undefined:
            remarks.warn(f"Left out of the fitness as undefined: {listing(undefined)}. For each, {too_few}.")
        metrics = dict.fromkeys([term.name for term in self.terms] + [bound.metric for bound in self.bounds])
        needed_by = [name for name in metrics if name in ON_FAVOURABLE and name not in undefined]
        data.labels.require_favourable([*needed_by, "improved_"] if self.users_baseline else needed_by)
        weights = data.weights[tested]
        # Under independence MCC has a standard error of 1 / sqrt(rows).
        chance = max(_CHANCE_ERRORS * np.sqrt(weights @ weights) / weights.sum(), _CHANCE_MCC)
        steered = replace(steered, terms=terms, chance_mcc=float(chance))
        return steered._in_units_of_cost(float(np.average(data.y[tested], weights=weights)))

    def _in_units_of_cost(self, base_rate: float) -> Objective:
        if self.costs is None:
            return self
        unit = self.costs.of_all_wrong(base_rate)
        terms = [replace(term, unit=unit) if term.name == "cost" else term for term in self.terms]
        bounds = [replace(bound, unit=unit) if bound.metric == "cost" else bound for bound in self.bounds]
        return replace(self, terms=terms, bounds=bounds)

    def _by_halves_of_eo(self, remedy: str, remarks: Remarks) -> Objective:
        """Where only one of EO's two gaps can be measured, the search steers by that one, under its own name."""
        terms: dict[str, Term] = {}
        for term in self.terms:
            if half := term.name == "eo" and self.comparisons[term.attribute].half_of_eo():
                remarks.warn(f"EO is undefined on these rows, so the fitness has {half} in its place. {remedy}")
            named = replace(term, name=half or term.name)
            earlier = terms[named.subject].weight if named.subject in terms else 0
            terms[named.subject] = replace(named, weight=term.weight + earlier)
        halves = [bound.metric == "eo" and self.comparisons[bound.attribute].half_of_eo() for bound in self.bounds]
        pairs = list(zip(self.bounds, halves, strict=True))
        return replace(
            self,
            terms=list(terms.values()),
            bounds=[replace(bound, metric=half) if half else bound for bound, half in pairs],
            undefined_bounds=[bound for bound, half in pairs if half],
        )

    def against(self, baseline: Mapping[str, float]) -> Objective:
        """With the floor and the limits that follow from the baseline's metrics."""
        return replace(self, bounds=[bound.against(baseline) for bound in self.bounds], baseline=baseline)

    def fitness_of(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """With its two halves, unfairness and error."""
        return weigh(self.terms, [metrics[term.subject] for term in self.terms], self.alpha)

    def keeps_max_loss(self, metrics: Mapping[str, float]) -> bool:
        return all(bound.holds(metrics[bound.subject]) for bound in self.losses)

    @property
    def floor(self) -> float:
        """On MCC. There is none beside `max_loss`, which says what is as good."""
        return 0.0 if self.losses else max(self.mcc_floor * self.baseline.get("mcc", 0.0), 0.0)

    @property
    def least_mcc(self) -> float:
        """No constraint may make the model as poor as chance, nor cost more than half the floor."""
        return max(self.floor / 2, min(self.chance_mcc, _NEAR_BASELINE * self.baseline.get("mcc", 1.0)))

    def positive_share(self, selection_rate: Any) -> Any:
        """Of the rows that are called positive, where that share of them gets the favourable outcome."""
        return selection_rate if self.comparisons[None].favours_positive else 1 - selection_rate

    @property
    def seeks_alternative(self) -> bool:
        """Whether the model is held against the baseline group by group."""
        return self.users_baseline or any(bound.from_baseline is not None for bound in self.bounds)

    @property
    def seeks_fairness(self) -> bool:
        """Without that, weights have nothing to gain."""
        return self.tune_threshold and (self.alpha > 0 or any(bound.metric in FAIRNESS for bound in self.bounds))

    def without_own_metrics(self) -> Objective:
        return replace(self, terms=[term for term in self.terms if not term.function])

    def without_losses(self) -> Objective:
        return replace(self, bounds=[bound for bound in self.bounds if not bound.is_loss])

    @property
    def all_bounds(self) -> list[Bound]:
        return self.bounds + self.undefined_bounds

    @property
    def losses(self) -> list[Bound]:
        """The bounds that `max_loss` gave."""
        return [bound for bound in self.bounds if bound.is_loss]

    @property
    def attributes(self) -> list[str]:
        return [attribute for attribute in self.comparisons if attribute is not None]

    def watched_rates(self) -> list[tuple[str, str]]:
        """The attributes that the goal is about, each with the rates by which a group of it is said to be behind.

        That is the selection rate, unless the goal holds only gaps in true or false positive rates.
        """
        gaps = [(term.name, term.attribute) for term in self.terms if term.fairness and self.alpha]
        gaps += [(bound.metric, bound.attribute) for bound in self.bounds if bound.limits_unfairness]
        watched: list[tuple[str, str]] = []
        for attribute in self.attributes:
            metrics = [metric for metric, own in gaps or [("dp", None)] if own in (attribute, None)]
            behind = {
                rate for each in metrics if each in RATE_GAPS for rate in self.comparisons[attribute].rates_behind(each)
            }
            by_label: list[str] = [rate for rate in ("tpr", "fpr") if rate in behind and "selection_rate" not in behind]
            watched += [(attribute, rate) for rate in by_label or ["selection_rate"] if metrics]
        return watched

    @property
    def bound_caution(self) -> float:
        """The standard errors of sampling to stay inside a bound."""
        return BEYOND_SAMPLING * self.caution

    @property
    def shrink(self) -> float:
        """The search pulls each group's rate toward the overall one, as if by this many more rows."""
        return _SHRINK * self.min_group_size

    @property
    def has_own_metrics(self) -> bool:
        return any(term.function for term in self.terms)

    def shifted_attributes(self, attributes: list[str]) -> list[str]:
        """The attributes whose groups a shift may need to tell apart, for this goal or for its front."""
        named = {bound.attribute for bound in self.bounds if bound.metric in FAIRNESS}
        if self.alpha or not named:
            named |= {term.attribute for term in self.terms if term.fairness}
        return [attribute for attribute in attributes if named & {attribute, None}]


def _comparisons(
    data: TrainingData,
    tested: Array,
    named: Sequence[str | None],
    min_group_size: int,
    costs: Costs | None,
    remarks: Remarks,
) -> dict[str | None, GroupComparison]:
    """For each attribute, and under None for the intersections. Small groups of the `named` get a notice."""
    entries, groups, comparisons = data.entries(tested), data.groups, {}
    y, cell, weights = data.y[tested][entries.place], entries.cell, entries.weights
    sums = [] if weights is None else [Counts.of(y, y, cell, groups.n_cells, each) for each in (weights, weights**2)]
    of_intersections = reference_intersection(data.references, list(groups.levels))
    for attribute in (*groups.levels, None):
        partition = groups.partition(attribute)
        membership, names = partition.membership(), partition.names
        comparison = GroupComparison.of(
            y, cell, membership, min_group_size, data.labels.favours_positive, entries.chances
        )
        weighted = (sums[0].merged(membership), sums[1].merged(membership)) if sums else None
        name = data.references.get(attribute) if attribute else of_intersections
        place = names.index(name) if name in names else None
        if name is not None and (place is None or not comparison.counted("selection_rate")[place]):
            if attribute is not None:
                rows = float((comparison.positives + comparison.negatives)[names.index(name)])
                raise too_small_a_reference(name, rows, len(tested), "min_group_size")
            notice_no_reference(name, remarks)
            place = None
        comparisons[attribute] = replace(comparison, reference=place, costs=costs, weighted=weighted)
    for attribute in named:
        if left_out := describe_left_out(comparisons[attribute], groups.partition(attribute).names, len(tested)):
            remarks.notice(left_out)
    return comparisons
