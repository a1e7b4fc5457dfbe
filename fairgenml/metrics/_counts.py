"""Confusion counts by group, and the metrics that follow from them. `GroupComparison` picks the groups for a gap.

The last axis is the group. Any axes before it, such as thresholds or resamples, are carried through.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fairgenml._errors import listing
from fairgenml._types import Array
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics._definitions import DEFINITIONS, FAIRNESS, RATES, WITH_CLASSES_SWAPPED, Costs


def divide(above: Array, below: Array | float) -> Array:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > 1e-9, below, np.nan)


@dataclass(frozen=True)
class Counts:
    """A confusion matrix for each group."""

    tp: Array
    fp: Array
    positives: Array
    negatives: Array

    @classmethod
    def of(cls, y: Array, selected: Array, cell: Array, n_cells: int, weights: Array | None = None) -> Counts:
        table = np.bincount(4 * cell + 2 * y + selected, weights, 4 * n_cells).astype(float)
        return cls.of_table(table.reshape(n_cells, 2, 2))

    @classmethod
    def of_all(cls, y: Array, selected: Array, weights: Array | None = None) -> Counts:
        """Of all rows together, with no axis for groups."""
        return cls.of(y, selected, np.zeros(len(y), int), 1, weights).total()

    @classmethod
    def of_table(cls, table: Array) -> Counts:
        """From a table whose last two axes are the outcome and the decision."""
        tn, fp, fn, tp = table[..., 0, 0], table[..., 0, 1], table[..., 1, 0], table[..., 1, 1]
        return cls(tp, fp, tp + fn, fp + tn)

    @classmethod
    def sweep(
        cls, y: Array, scores: Array, cell: Array, n_cells: int, thresholds: Array, weights: Array | None = None
    ) -> Counts:
        """The counts of `scores >= threshold` at each of the rising thresholds, from one histogram."""
        bins = np.searchsorted(thresholds, scores, side="right")
        histogram = np.bincount((bins * 2 + y) * n_cells + cell, weights, (len(thresholds) + 1) * 2 * n_cells)
        at_least = histogram.reshape(-1, 2, n_cells)[::-1].cumsum(axis=0, dtype=float)[::-1]
        return cls(at_least[1:, 1], at_least[1:, 0], at_least[0, 1], at_least[0, 0])

    @property
    def fn(self) -> Array:
        return self.positives - self.tp

    @property
    def tn(self) -> Array:
        return self.negatives - self.fp

    @property
    def rows(self) -> Array:
        return self.positives + self.negatives

    @property
    def predicted_positives(self) -> Array:
        return self.tp + self.fp

    @property
    def predicted_negatives(self) -> Array:
        return self.tn + self.fn

    def fraction(self, rate: str) -> tuple[Array, Array]:
        """The numerator and denominator of one of the `RATES`."""
        hits, among = RATES[rate].hits, RATES[rate].among
        return hits(self), getattr(self, among)

    def rate(self, rate: str) -> Array:
        return divide(*self.fraction(rate))

    def merged(self, membership: Array) -> Counts:
        return Counts(*(part @ membership for part in self._parts))

    def total(self) -> Counts:
        return Counts(*(part.sum(axis=-1) for part in self._parts))

    def scaled(self, factor: float) -> Counts:
        return Counts(*(part * factor for part in self._parts))

    def toward(self, favours_positive: bool) -> Counts:
        """The counts with the favourable outcome as the positive class."""
        if favours_positive:
            return self
        return Counts(self.tn, self.fn, self.negatives, self.positives)

    @property
    def _parts(self) -> tuple[Array, Array, Array, Array]:
        return self.tp, self.fp, self.positives, self.negatives


EACH_KIND = Counts.of_table(np.eye(4).reshape(4, 2, 2))  # the counts of a single TN, FP, FN and TP


def rows_in_rate(rate: str, y: Array, selected: Array) -> tuple[Array, Array]:
    """For each row, whether it is in the rate's numerator, and whether in its denominator."""
    hit, among = EACH_KIND.fraction(rate)
    kind = 2 * y + selected
    return (hit > 0)[kind], (among > 0)[kind]


def performance(name: str, total: Counts, favours_positive: bool = True, costs: Costs | None = None) -> Array:
    """A measure of performance that needs no scores, from the counts of all rows."""
    if name == "cost":
        assert costs is not None
        return divide(costs.fp * total.fp + costs.fn * total.fn, total.rows)
    metric = DEFINITIONS[name]
    if metric.on_favourable:
        total = total.toward(favours_positive)
    return divide(*metric.formula(total)) if metric.formula else total.rate(*metric.rates)


@dataclass(frozen=True)
class GroupComparison:
    """Which groups enter which gap. It is fixed from the labels, whatever a classifier decides."""

    membership: Array  # cells by groups
    positives: Array  # of each group
    negatives: Array
    min_group_size: int
    favours_positive: bool = True
    reference: int | None = None  # the group that ratios are taken against; by default the one with the highest rate
    rare: Array | None = None  # the groups that are left out for their small share of the rows
    costs: Costs | None = None
    weighted: tuple[Counts, Counts] | None = None  # each group's sums of weights, and of their squares

    @classmethod
    def of(
        cls,
        y: Array,
        cell: Array,
        membership: Array,
        min_group_size: int,
        favours_positive: bool,
        chances: Array | None = None,
    ) -> GroupComparison:
        """With `chances`, each entry is that share of a row."""
        counts = Counts.of(y, y, cell, len(membership), chances).merged(membership)
        return cls(membership, counts.positives.round(6), counts.negatives.round(6), min_group_size, favours_positive)

    @property
    def rows(self) -> Array:
        return self.positives + self.negatives

    @property
    def as_published(self) -> bool:
        """Whether every group counts, and ABROCA is between those of lowest and highest AUC, as in the paper."""
        return self.min_group_size == 0

    def counted(self, rate: str) -> Array:
        """The groups that have enough rows for one of the `RATES`, or for "roc", a curve."""
        if rate == "roc":
            enough = np.minimum(self.positives, self.negatives) >= max(self.min_group_size, 1)
        else:
            enough = (getattr(self, RATES[rate].basis) >= self.min_group_size) & (self.rows > 0)
        return enough if self.rare is None else enough & ~self.rare

    def rates_behind(self, metric: str) -> list[str]:
        """The rates, of the positive class, that a gap or ratio compares; none if any has too few groups."""
        definition = DEFINITIONS[metric]
        rates = ["roc"] if definition.from_scores else list(definition.rates)
        if definition.kind == "ratio":
            if self.reference is not None and not self.counted("selection_rate")[self.reference]:
                return []
        elif definition.on_favourable and not self.favours_positive:
            rates = [WITH_CLASSES_SWAPPED[rate] for rate in rates]
        return rates if all(self.counted(rate).sum() > 1 for rate in rates) else []

    def row_weight(self, rate: str) -> Array | float:
        """For each group, the weight that is worth one row of evidence on a rate, by Kish's effective size."""
        if self.weighted is None:
            return 1.0
        among = "rows" if RATES[rate].among_predicted else RATES[rate].among
        weight, square = (getattr(each, among) for each in self.weighted)
        return np.where(weight > 0, square / np.where(weight > 0, weight, 1), 1.0)

    def half_of_eo(self) -> str | None:
        """Where only one of EO's two gaps can be measured, that gap's own name."""
        halves = [metric for metric in ("equal_opportunity", "predictive_equality") if self.rates_behind(metric)]
        return halves[0] if len(halves) == 1 else None

    def rates(self, rate: str, by_group: Counts, shrink: float = 0.0) -> Array:
        """The rate of each group that counts, pulled toward the rate of all as if by `shrink` more rows."""
        above, below = by_group.fraction(rate)
        if shrink:
            overall = divide(above.sum(axis=-1, keepdims=True), below.sum(axis=-1, keepdims=True))
            added = shrink * self.row_weight(rate)
            above, below = above + added * overall, below + added
        return self.of_counted(rate, divide(above, below))

    def of_counted(self, rate: str, rates: Array) -> Array:
        """From a rate of every group, that of each group that counts."""
        rates = rates[..., self.counted(rate)]
        # fairlearn gives a group with no positives a TPR of 0, and one with no negatives an FPR of 0.
        return np.nan_to_num(rates) if self.as_published and not RATES[rate].among_predicted else rates

    @property
    def reference_among_counted(self) -> int | None:
        """The reference group's position among the groups whose selection rates count."""
        return None if self.reference is None else int(self.counted("selection_rate")[: self.reference].sum())

    def lowest_ratio(self, rates: Array) -> Array:
        """From the selection rates of the groups that count. Against a reference group it can be above 1."""
        if (place := self.reference_among_counted) is None:
            return divide(rates.min(axis=-1), rates.max(axis=-1))
        return divide(np.delete(rates, place, axis=-1).min(axis=-1), rates[..., place])

    def disparity(self, metric: str, by_cell: Counts, shrink: float = 0.0) -> Array:
        """A gap or ratio that follows from counts; NaN where it is undefined."""
        behind = self.rates_behind(metric)
        if not behind:
            return np.full(by_cell.tp.shape[:-1], np.nan)
        by_group = by_cell.merged(self.membership)
        if metric == "dp_ratio":
            return self.lowest_ratio(self.rates("selection_rate", by_group.toward(self.favours_positive), shrink))
        return np.max([np.ptp(self.rates(rate, by_group, shrink), axis=-1) for rate in behind], axis=0)

    def measure(self, metric: str, by_cell: Counts, shrink: float = 0.0) -> Array:
        """Any metric that needs no scores."""
        if metric in FAIRNESS:
            return self.disparity(metric, by_cell, shrink)
        return self.performance(metric, by_cell.total())

    def performance(self, metric: str, total: Counts) -> Array:
        """With this comparison's favourable outcome and costs."""
        return performance(metric, total, self.favours_positive, self.costs)


def describe_left_out(
    comparison: GroupComparison, names: list[str] | None, all_rows: int, *, outcomes: bool = True
) -> str | None:
    """The groups that are too small for a gap, with their share of the rows.

    Without names they are only counted, and so are those whose name would tell of a few people.
    """
    rows, least = comparison.rows, comparison.min_group_size
    rare = np.zeros(len(rows), bool) if comparison.rare is None else comparison.rare & (rows > 0)
    large = comparison.counted("selection_rate")
    left_out = {
        "every ratio and gap, for too few persons or a share below min_share": rare,
        f"every gap, with fewer than {least} rows": ~large & ~rare & (rows > 0),
    }
    if outcomes:
        left_out[f"the TPR gap and ABROCA, with fewer than {least} positives"] = large & ~comparison.counted("tpr")
        left_out[f"the FPR gap and ABROCA, with fewer than {least} negatives"] = large & ~comparison.counted("fpr")
    parts = [
        f"Left out of {reason} ({rows[out].sum() / all_rows:.1%} of the rows): {_named(out, names, rows)}."
        for reason, out in left_out.items()
        if out.any()
    ]
    if outcomes and (half := comparison.half_of_eo()):
        parts.append(f"So EO is undefined: of its two gaps, only {half} can be measured.")
    return " ".join(parts) or None


def _named(out: Array, names: list[str] | None, rows: Array) -> str:
    shown = [name for name, each in zip(names or (), out & (rows >= FEWEST_PEOPLE), strict=False) if each]
    others = f"{out.sum() - len(shown)} {'other ' if shown else ''}group(s)" if out.sum() > len(shown) else ""
    return " and ".join(filter(None, [listing(shown, most=50), others]))
