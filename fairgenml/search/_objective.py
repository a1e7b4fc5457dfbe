"""What the search wants, as an order on candidates."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._training import TrainingData
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Comparison
from fairgenml.metrics._decisions import describe_left_out
from fairgenml.metrics._fitness import Term, weigh
from fairgenml.metrics._names import FAIRNESS, ON_FAVOURABLE

# Where one number must stand for a rank, each shortfall weighs this much against the fitness.
_PENALTIES = np.array([8.0, 2.0, 1.0, 1.0])


@dataclass(frozen=True)
class Objective:
    """An *estimate* is a vector: MCC, then the value of each term, then the value for each bound."""

    alpha: float
    terms: list[Term]
    bounds: list[Bound]
    caution: float
    comparisons: dict[str | None, Comparison]  # by attribute; None for the intersections
    tune_threshold: bool
    least_mcc: float  # no constraint may make the model as poor as chance, nor cost more than half the floor
    floor: float = 0.0  # with its margin

    @classmethod
    def of(
        cls,
        data: TrainingData,
        tested: Array,
        remarks: Remarks,
        *,
        alpha: float,
        terms: list[Term],
        bounds: list[Bound],
        caution: float,
        min_group_size: int,
        tune_threshold: bool,
    ) -> Objective:
        """Fix which groups count, from the labels of the rows that the folds test."""
        y, cell, favours_positive = data.y[tested], data.groups.cell[tested], data.labels.favours_positive
        comparisons = {
            attribute: Comparison.of(
                y, cell, data.groups.partition(attribute).membership(), min_group_size, favours_positive
            )
            for attribute in (None, *(bound.attribute for bound in bounds))
        }
        for attribute, comparison in comparisons.items():
            if left_out := describe_left_out(comparison, data.groups.partition(attribute).names, len(y)):
                remarks.notice(left_out)
        too_few = f"fewer than two groups have the {min_group_size} rows, positives or negatives that it needs"
        remedy = "Add rows, merge small groups, use fewer attributes, or lower min_group_size."
        for bound in bounds:
            if bound.metric in FAIRNESS and not comparisons[bound.attribute].rates_behind(bound.metric):
                raise InputError(f"The constraint {bound} cannot be checked: {too_few}. {remedy}")
        undefined = [
            term.name for term in terms if term.name in FAIRNESS and not comparisons[None].rates_behind(term.name)
        ]
        terms = [term for term in terms if term.name not in undefined]
        if alpha and not any(term.fairness for term in terms):
            raise InputError(f"No fairness metric is defined: for each of {listing(undefined)}, {too_few}. {remedy}")
        if undefined:
            remarks.warn(f"Left out of the fitness as undefined: {listing(undefined)}. For each, {too_few}.")
        named = dict.fromkeys([term.name for term in terms] + [bound.metric for bound in bounds])
        data.labels.warn_if_favourable_assumed([name for name in named if name in ON_FAVOURABLE], remarks)
        # Under independence MCC has a standard error of 1 / sqrt(rows).
        chance = max(3 / np.sqrt(len(y)), 0.05)
        return cls(alpha, terms, bounds, caution, comparisons, tune_threshold, float(chance))

    def with_floor(self, share: float, baseline_mcc: float) -> Objective:
        """The floor has a margin like any bound: at most half of the room between it and the baseline."""
        floor, groups = share * baseline_mcc, self.comparisons[None]
        error = (1 - baseline_mcc**2) / np.sqrt(groups.positives.sum() + groups.negatives.sum())
        return replace(
            self,
            floor=float(floor + min(self.caution * error, (baseline_mcc - floor) / 2)) if share else 0.0,
            least_mcc=max(floor / 2, min(self.least_mcc, 0.9 * baseline_mcc)),
        )

    @property
    def shrink(self) -> float:
        """The search pulls each group's rate toward the overall one, as if by this many more rows."""
        return 5.0 * self.comparisons[None].min_group_size

    def ranks(self, estimates: Array) -> Array:
        """(shortfall from half the floor, summed violations, shortfall from the floor, fitness); lower is better."""
        mcc, *values = estimates.T
        violation = np.zeros_like(mcc)
        for bound, value in zip(self.bounds, values[len(self.terms) :], strict=True):
            violation += np.nan_to_num(np.maximum(bound.excess(value) - 1e-12, 0), nan=1.0)
        fitness = weigh(self.terms, values[: len(self.terms)], self.alpha)["fitness"]
        return np.column_stack(
            [np.maximum(self.least_mcc - mcc, 0), violation, np.maximum(self.floor - mcc, 0), fitness]
        )


def badness(ranks: Array | tuple[float, ...]) -> Array:
    return np.asarray(ranks) @ _PENALTIES
