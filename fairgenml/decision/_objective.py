"""What the search wants, as an order on candidates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._training_data import TrainingData
from fairgenml.decision._comparisons import comparisons_of
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._costs import Costs
from fairgenml.metrics._counts import Comparison
from fairgenml.metrics._fitness import Term, weigh
from fairgenml.metrics._names import FAIRNESS, ON_FAVOURABLE, RATE_GAPS

# The fitness that a unit of a gap's margin is worth. Closing a wide gap costs a tenth to a third of a unit of accuracy;
# making small groups' noisy rates quite equal costs many times that, for little. The first part of the margin is worth
# more. Neither is required outright, since a rule that narrowly missed it would lose to one that selects nobody.
MARGIN_PRICE, FIRM_PRICE = 0.35, 1.0
FLOOR_PRICE = 0.5  # of a unit of MCC, where a bound pushes it below the floor: as in the error, so margins still count
# The model is a refit or an average of those that were scored, and the luckiest of several. So its figures stray from
# their estimates by about a fifth more than sampling alone would make them.
_BEYOND_SAMPLING = 1.2
_SHRINK = 2.0  # times min_group_size: the smallest group that counts keeps a third of its distance from the whole
# To beat chance, MCC must be three standard errors above 0. On a large table that is next to nothing, hence the 0.05.
_CHANCE_ERRORS, _CHANCE_MCC = 3, 0.05
_NEAR_BASELINE = 0.9  # where the baseline itself is near chance, this share of its MCC is enough


class Estimates(NamedTuple):
    """The figures that rank candidates. Each array has one value for each candidate."""

    mcc: Array
    terms: list[Array]  # for each term of the fitness
    bounds: list[Array]  # for each bound: its metric, moved toward the limit by the margin that it requires
    unsure: Array | float = 0.0  # the price of what is missing of the gaps' margins
    unfairness: Array | None = None  # as observed, where the objective has a `most_unfairness`


class Rank(NamedTuple):
    """How good a candidate is: lower is better, and an earlier field outweighs all later ones.

    Each field is a number, or an array with one for each of several candidates.
    """

    below_least_mcc: Any
    violation: Any  # of all bounds, summed
    below_floor: Any
    fitness: Any

    @property
    def feasible(self) -> bool:
        return not (self.below_least_mcc or self.violation or self.below_floor)

    def penalised_fitness(self) -> Array:
        """One number, for where ranks must be averaged or minimised."""
        return np.stack(self, axis=-1) @ np.array(PENALTIES)


PENALTIES = Rank(8.0, 2.0, 1.0, 1.0)  # falling in their order of priority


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
    # `on_rows`, and then `with_floor` and `against`, fill in the rest.
    comparisons: dict[str | None, Comparison] = field(default_factory=dict)  # by attribute; None for intersections
    undefined_bounds: list[Bound] = field(default_factory=list)  # on an EO with one half, which `bounds` has instead
    least_mcc: float = 0.0  # no constraint may make the model as poor as chance, nor cost more than half the floor
    floor: float = 0.0  # with its margin
    baseline_share: float | None = None  # of the rows that it calls positive
    most_unfairness: float | None = None  # a bound on the fitness's own unfairness, to trace the front

    def on_rows(self, data: TrainingData, tested: Array, remarks: Remarks) -> Objective:
        """Fix which groups count, from the labels of the rows that the folds test."""
        named = dict.fromkeys(
            [None, *(each.attribute for each in self.terms), *(each.attribute for each in self.bounds)]
        )
        comparisons = comparisons_of(data, tested, list(named), self.min_group_size, self.costs, remarks)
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
        data.labels.require_favourable(needed_by + ["improved_"] * (data.held_back is not None))
        weights = np.ones(len(tested)) if data.weights is None else data.weights[tested]
        # Under independence MCC has a standard error of 1 / sqrt(rows).
        chance = max(_CHANCE_ERRORS * np.sqrt(weights @ weights) / weights.sum(), _CHANCE_MCC)
        steered = replace(steered, terms=terms, least_mcc=float(chance))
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

    def with_floor(self, baseline_mcc: float, error: float | None = None) -> Objective:
        """The floor has a margin like any bound: at most half of the room between it and the baseline.

        Without the MCC's standard error, that of a correlation stands in, which is too small for a rare label.
        """
        floor, comparison = self.mcc_floor * baseline_mcc, self.comparisons[None]
        if error is None:
            error = (1 - baseline_mcc**2) / np.sqrt(comparison.positives.sum() + comparison.negatives.sum())
        return replace(
            self,
            floor=float(floor + min(self.caution * error, (baseline_mcc - floor) / 2)) if self.mcc_floor else 0.0,
            least_mcc=max(floor / 2, min(self.least_mcc, _NEAR_BASELINE * baseline_mcc)),
        )

    def against(self, baseline: Mapping[str, float]) -> Objective:
        """With the limits that follow from the baseline's metrics."""
        share = self.positive_share(baseline["selection_rate"])
        return replace(self, bounds=[bound.against(baseline) for bound in self.bounds], baseline_share=share)

    def positive_share(self, selection_rate: Any) -> Any:
        return selection_rate if self.comparisons[None].favours_positive else 1 - selection_rate

    @property
    def held_share(self) -> float | None:
        """The share of the rows to call positive, where the selection rate must be the baseline's."""
        return self.baseline_share if any(bound.holds_rate for bound in self.bounds) else None

    @property
    def losses(self) -> list[Bound]:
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
        return _BEYOND_SAMPLING * self.caution

    @property
    def shrink(self) -> float:
        """The search pulls each group's rate toward the overall one, as if by this many more rows."""
        return _SHRINK * self.min_group_size

    @property
    def has_own_metrics(self) -> bool:
        return any(term.function for term in self.terms)

    @property
    def gains_by_shift(self) -> bool:
        """Whether the goal holds a gap or a ratio that a shift can be solved for."""
        weighed = self.alpha or self.most_unfairness is not None
        in_fitness = any(term.fairness and term.from_counts for term in self.terms)
        return bool(weighed and in_fitness) or any(bound.metric in RATE_GAPS for bound in self.bounds)

    def without_ranking_bounds(self) -> Objective:
        kept = [bound for bound in self.bounds if not bound.on_ranking]
        return replace(self, bounds=kept) if len(kept) < len(self.bounds) else self

    def beyond_shift(self) -> Objective:
        """The goal as it would be if a shift closed every gap that it can, at no cost."""
        terms = [term for term in self.terms if not (term.fairness and term.from_counts)]
        left, whole = (sum(term.weight for term in each if term.fairness) for each in (terms, self.terms))
        weight = self.alpha * left / whole if whole else 0.0
        alpha = weight / (weight + 1 - self.alpha) if weight else 0.0
        return replace(
            self, alpha=alpha, terms=terms, bounds=[each for each in self.bounds if each.metric not in RATE_GAPS]
        )

    def shifted_attributes(self, attributes: list[str]) -> list[str]:
        """The attributes whose groups a shift may need to tell apart, for this goal or for its front."""
        named = {bound.attribute for bound in self.bounds if bound.metric in RATE_GAPS}
        if self.alpha or not named:
            named |= {term.attribute for term in self.terms if term.fairness and term.from_counts}
        return [attribute for attribute in attributes if named & {attribute, None}]

    def rank(self, estimates: Estimates) -> Rank:
        violation = np.zeros_like(estimates.mcc)
        for bound, value in zip(self.bounds, estimates.bounds, strict=True):
            violation += np.nan_to_num(np.maximum(bound.excess(value) / bound.unit - 1e-12, 0), nan=1.0)
        if self.most_unfairness is not None and estimates.unfairness is not None:
            violation += np.nan_to_num(np.maximum(estimates.unfairness - self.most_unfairness, 0), nan=1.0)
        short = np.maximum(self.floor - estimates.mcc, 0)
        return Rank(
            below_least_mcc=np.maximum(self.least_mcc - estimates.mcc, 0),
            violation=violation,
            below_floor=short + (short > 0) * estimates.unsure / FLOOR_PRICE,
            fitness=weigh(self.terms, estimates.terms, self.alpha)["fitness"] + estimates.unsure,
        )
