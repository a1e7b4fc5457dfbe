"""The one per-group calculation: confusion counts, and every rate and gap that follows from them.

The last axis is the group. Any axes before it, such as thresholds or resamples, are carried through.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fairgenml._errors import listing
from fairgenml._types import Array
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics._definitions import FAIRNESS, Costs

_BASIS = {"selection_rate": "rows", "tpr": "positives", "fpr": "negatives"}


@dataclass(frozen=True)
class Counts:
    """A confusion matrix for each group."""

    tp: Array
    fp: Array
    positives: Array
    negatives: Array

    @classmethod
    def of(cls, y: Array, selected: Array, cell: Array, n_cells: int, weights: Array | None = None) -> Counts:
        table = np.bincount(4 * cell + 2 * y + selected, weights, 4 * n_cells).reshape(n_cells, 4).astype(float)
        tn, fp, fn, tp = table.T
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
        return Counts(self.negatives - self.fp, self.positives - self.tp, self.negatives, self.positives)

    @property
    def _parts(self) -> tuple[Array, Array, Array, Array]:
        return self.tp, self.fp, self.positives, self.negatives

    @property
    def rows(self) -> Array:
        return self.positives + self.negatives

    def fraction(self, rate: str) -> tuple[Array, Array]:
        """A rate's numerator and denominator."""
        match rate:
            case "tpr":
                return self.tp, self.positives
            case "fpr":
                return self.fp, self.negatives
            case "precision":
                return self.tp, self.tp + self.fp
            case "selection_rate":
                return self.tp + self.fp, self.rows
            case "base_rate":
                return self.positives, self.rows
            case "accuracy":
                return self.tp + self.negatives - self.fp, self.rows
            case "f1":
                return 2 * self.tp, self.tp + self.fp + self.positives
        raise KeyError(rate)


def divide(above: Array, below: Array) -> Array:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > 1e-9, below, np.nan)


def performance(name: str, total: Counts, favours_positive: bool = True, costs: Costs | None = None) -> Array:
    if name == "cost":
        assert costs is not None
        return divide(costs.fp * total.fp + costs.fn * (total.positives - total.tp), total.rows)
    if name == "mcc":
        tn, fn = total.negatives - total.fp, total.positives - total.tp
        margins = (total.tp + total.fp) * (tn + fn) * total.positives * total.negatives
        return (total.tp * tn - total.fp * fn) / np.sqrt(np.where(margins > 1e-18, margins, np.inf))
    if name == "balanced_accuracy":
        return (divide(*total.fraction("tpr")) + 1 - divide(*total.fraction("fpr"))) / 2
    return divide(*total.toward(favours_positive or name != "selection_rate").fraction(name))


@dataclass(frozen=True)
class Comparison:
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
    ) -> Comparison:
        """With `chances`, each entry is that share of a row."""
        counts = Counts.of(y, y, cell, len(membership), chances).merged(membership)
        return cls(membership, counts.positives.round(6), counts.negatives.round(6), min_group_size, favours_positive)

    def counted(self, rate: str) -> Array:
        """The groups that have enough rows for a rate, or for "roc", a curve."""
        rows = self.positives + self.negatives
        if rate == "roc":
            enough = np.minimum(self.positives, self.negatives) >= max(self.min_group_size, 1)
        else:
            basis = {"selection_rate": rows, "fpr": self.negatives}.get(rate, self.positives)
            enough = (basis >= self.min_group_size) & (rows > 0)
        return enough if self.rare is None else enough & ~self.rare

    def rates_behind(self, metric: str) -> list[str]:
        """The rates, of the positive class, whose spread a metric measures; none if any has too few groups."""
        opportunity, equality = ("tpr", "fpr") if self.favours_positive else ("fpr", "tpr")
        rates = {
            "dp": ["selection_rate"],
            "dp_ratio": ["selection_rate"],
            "eo": ["tpr", "fpr"],
            "abroca": ["roc"],
            "equal_opportunity": [opportunity],
            "predictive_equality": [equality],
            "predictive_parity": ["precision"],
        }[metric]
        if metric == "dp_ratio" and self.reference is not None and not self.counted("selection_rate")[self.reference]:
            return []
        return rates if all(self.counted(rate).sum() > 1 for rate in rates) else []

    def row_weight(self, rate: str) -> Array | float:
        """For each group, the weight that is worth one row of evidence on a rate, by Kish's effective size."""
        if self.weighted is None:
            return 1.0
        weight, square = (each.fraction(rate if rate in ("tpr", "fpr") else "base_rate")[1] for each in self.weighted)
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
        return np.nan_to_num(rates) if self.min_group_size == 0 and rate != "precision" else rates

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
        return performance(metric, total, self.favours_positive, self.costs)


def describe_left_out(
    comparison: Comparison, names: list[str] | None, all_rows: int, *, outcomes: bool = True
) -> str | None:
    """The groups that are too small for a gap, with their share of the rows.

    Without names they are only counted, and so are those whose name would tell of a few people.
    """
    rows = comparison.positives + comparison.negatives
    least = f"with fewer than {comparison.min_group_size}"
    everywhere = np.zeros(len(rows), bool) if comparison.rare is None else comparison.rare & (rows > 0)
    reasons = [(everywhere, "every ratio and gap, for too few persons or a share below min_share")]
    for rate, basis in list(_BASIS.items())[: None if outcomes else 1]:
        out = ~comparison.counted(rate) & ~everywhere & (rows > 0)
        gaps = "every gap" if basis == "rows" else f"the {rate.upper()} gap and ABROCA"
        reasons.append((out, f"{gaps}, {least} {basis}"))
        if basis == "rows":
            everywhere = everywhere | out
    parts = [
        f"Left out of {reason} ({rows[out].sum() / all_rows:.1%} of the rows): {_named(out, names, rows)}."
        for out, reason in reasons
        if out.any()
    ]
    if outcomes and (half := comparison.half_of_eo()):
        parts.append(f"So EO is undefined: of its two gaps, only {half} can be measured.")
    return " ".join(parts) or None


def _named(out: Array, names: list[str] | None, rows: Array) -> str:
    shown = [name for name, each in zip(names or (), out & (rows >= FEWEST_PEOPLE), strict=False) if each]
    others = f"{out.sum() - len(shown)} {'other ' if shown else ''}group(s)" if out.sum() > len(shown) else ""
    return " and ".join(filter(None, [listing(shown, most=50), others]))
