"""How sure a rate, a gap or a ratio is: effective sample sizes, 95% intervals, and what chance alone would give.

Weighted rows, and several rows of one person, are first turned into as many equal rows as they are worth.

Highest-minus-lowest is biased upward, so a percentile bootstrap of it never reaches a true gap of zero. Instead each
pair of groups gets an interval, and the gap's follows from those. The end that claims a disparity must hold for every
pair at once, so it uses Tukey's critical value. The other end need hold only for the pair that is truly widest.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import betaincinv, ndtri, stdtrit

from fairgenml._types import Array
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import EACH_KIND, Counts, GroupComparison, divide
from fairgenml.metrics._definitions import RATE_GAPS
from fairgenml.metrics._scores import Curve

LEVEL = 0.95
Z = float(ndtri((1 + LEVEL) / 2))


class Tally(NamedTuple):
    """Each group's rows by their kind, such as outcome and decision: the first axis is the group."""

    weight: Array  # the sum of their weights
    square: Array  # and of the squares of those
    # Where a person has several rows: groups by kinds by kinds, the sum over persons of their weight in one kind times
    # their weight in the other. The covariance of the sums of weights follows from it.
    products: Array | None = None

    def effective_size(self, values: Array, among: Array | float = 1.0) -> Array:
        """For the mean of a value that each kind has, over the kinds that are 1 in `among`.

        Kish's size, (Σw)² / Σw², is right where weights are unrelated to the values. Where the rarer value has the
        larger weights it is far too high, and the size that gives the mean's own variance (Korn and Graubard's) is
        taken instead.
        """
        among = np.broadcast_to(among, values.shape)
        weight, square = (each.reshape(-1, len(values)) * among for each in (self.weight, self.square))
        total = weight.sum(axis=-1)
        deviations = (values - divide(weight @ values, total)[:, None]) * among
        spread = total * (weight * deviations**2).sum(axis=-1)
        with np.errstate(invalid="ignore", divide="ignore"):
            size = np.fmin(total**2 / square.sum(axis=-1), spread / (square * deviations**2).sum(axis=-1))
            if self.products is not None:
                variance = np.einsum("gi,gij,gj->g", deviations, self.products, deviations)
                size = among_persons(size, total**2 / (among @ self.products @ among), spread, variance)
        return np.nan_to_num(size).round(9).reshape(self.weight.shape[:1] if self.weight.ndim > 1 else ())

    def redraw(self, prior: float, draws: int, rng: np.random.Generator) -> Array:
        """The sums of weights, then `draws` more from their posterior, with `prior` rows in each kind.

        With no weights this is the Dirichlet posterior, up to each group's total. Kinds that the same persons are of
        then move together.
        """
        weight, square = (each.reshape(len(each), -1) for each in (self.weight, self.square))
        if self.products is not None:
            square = np.einsum("gii->gi", self.products)
        usual = np.nan_to_num(divide(square.sum(axis=1), weight.sum(axis=1)), nan=1.0)[:, None]
        each = np.where(square > 0, square / np.where(weight > 0, weight, 1), usual)  # the weight of one effective row
        rows = weight / each + prior
        drawn = rng.gamma(rows, size=(draws, *rows.shape))
        if self.products is not None:
            deviations = np.einsum("gij,dgj->dgi", _correlating(self.products), (drawn - rows) / np.sqrt(rows))
            drawn = np.maximum(rows + np.sqrt(rows) * deviations, 1e-6)
        return np.vstack([weight[None], each * drawn]).reshape(-1, *self.weight.shape)


def among_persons(rows: Array, persons: Array, spread: Array, variance: Array) -> Array:
    """What is left of an effective number of `rows` that belong to so many `persons`.

    `spread` is the total weight times the rows' weighted squared deviations, and `variance` the sum of the squares of
    each person's weighted deviations. That variance rests on few persons, so any worth beyond one row a person is cut
    by the ratio of the normal to Student's quantile, squared, as Korn and Graubard do.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        measured = np.minimum(np.where(spread > 1e-12, spread / np.maximum(variance, 0), persons), rows)
    doubt = (Z / stdtrit(np.maximum(persons - 1, 1), (1 + LEVEL) / 2)) ** 2
    return np.maximum(np.minimum(measured, persons), doubt * measured)


def _correlating(products: Array) -> Array:
    """For each group, the root of its kinds' correlations: it gives independent deviations those correlations."""
    scale = np.sqrt(np.einsum("gii->gi", products))
    correlations = np.nan_to_num(divide(products, scale[:, :, None] * scale[:, None, :]))
    values, vectors = np.linalg.eigh(np.maximum(correlations, np.eye(scale.shape[1])))
    return (vectors * np.sqrt(values.clip(0))[:, None, :]) @ vectors.swapaxes(1, 2)


@dataclass(frozen=True)
class WeightedCounts:
    """Confusion counts as sums of weights, and as sums of squared weights. With no weights the two are the same."""

    counts: Counts
    squares: Counts
    products: Array | None = field(default=None, kw_only=True)  # as in a Tally, for TN, FP, FN and TP

    def merged(self, membership: Array) -> WeightedCounts:
        products = None if self.products is None else np.einsum("cij,cg->gij", self.products, membership)
        return WeightedCounts(self.counts.merged(membership), self.squares.merged(membership), products=products)

    def toward(self, favours_positive: bool) -> WeightedCounts:
        products = self.products if favours_positive or self.products is None else self.products[:, ::-1, ::-1]
        counts, squares = self.counts.toward(favours_positive), self.squares.toward(favours_positive)
        return WeightedCounts(counts, squares, products=products)

    def effective(self, rate: str) -> tuple[Array, Array]:
        """The hits and the size of an unweighted sample that has the same rate, and is as precise."""

        def hits_and_misses(counts: Counts) -> Array:
            hits, size = counts.fraction(rate)
            return np.stack([hits, np.maximum(size - hits, 0)], axis=-1)

        weight, square, kinds = map(hits_and_misses, (self.counts, self.squares, EACH_KIND))
        products = None if self.products is None else kinds.T @ self.products @ kinds
        size = Tally(weight, square, products).effective_size(np.array([1.0, 0.0]))
        return np.nan_to_num(size * divide(weight[..., 0], weight.sum(axis=-1))).round(9), size


def wilson(hits: Array, size: Array, z: float = Z) -> tuple[Array, Array]:
    """Wilson's score interval; NaN for a rate that rests on no rows."""
    rate = divide(hits, size)
    centre, reach = hits + z**2 / 2, z * np.sqrt(size * rate * (1 - rate) + z**2 / 4)
    return np.clip((centre - reach) / (size + z**2), 0, rate), np.clip((centre + reach) / (size + z**2), rate, 1)


def central(draws: Array) -> tuple[float, float]:
    """The interval that holds the middle 95% of some draws."""
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)


def auc_interval(auc: float, positives: float, negatives: float) -> tuple[float, float]:
    """The AUCs that lie within Z of their own standard errors of the observed one, as Wilson's does for a rate."""
    grid = np.append(np.linspace(0, 1, 4001), auc)
    # Hanley and McNeil's variance is not symmetric in the two classes, so take the larger.
    variance = np.maximum(_auc_variance(grid, positives, negatives), _auc_variance(grid, negatives, positives))
    plausible = grid[(grid - auc) ** 2 <= Z**2 * np.maximum(variance, 0)]
    return float(plausible.min()), float(plausible.max())


def _auc_variance(auc: Array | float, positives: Array | float, negatives: Array | float) -> Array:
    """Hanley and McNeil's approximation."""
    above, below = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
    return np.asarray((auc * (1 - auc) + (positives - 1) * above + (negatives - 1) * below) / (positives * negatives))


def ks_interval(curve: Curve, positives: float, negatives: float) -> tuple[float, float]:
    """Newcombe's, for the two rates at the cut where they differ most. Picking that cut flatters KS a little."""
    widest, sizes = np.abs(curve.tpr - curve.fpr).argmax(), np.array([positives, negatives])
    rates = np.array([curve.tpr[widest], curve.fpr[widest]])
    low, high = (end[rates.argmax(), 1 - rates.argmax()] for end in difference_intervals(rates * sizes, sizes))
    return max(float(low), 0.0), float(high)


def difference_intervals(hits: Array, size: Array, z: float = Z) -> tuple[Array, Array]:
    """For each group's rate minus each other's, by Newcombe's method."""
    rate, (low, high) = divide(hits, size), wilson(hits, size, z)
    lower = rate[:, None] - rate - np.hypot((rate - low)[:, None], high - rate)
    return lower, -lower.T


def ratio_intervals(hits: Array, size: Array, z: float = Z) -> tuple[Array, Array]:
    """For each group's rate over each other's, by Donner and Zou's method of variance recovery."""
    rate, (low, high) = divide(hits, size), wilson(hits, size, z)
    product, down, up = np.outer(rate, rate), low * (2 * rate - low), high * (2 * rate - high)
    # The lower end is the smaller root of a quadratic, written so that it stays finite; the upper end mirrors it.
    lower = np.nan_to_num(divide(down[:, None], product + np.sqrt(np.maximum(product**2 - np.outer(down, up), 0))))
    lower = np.where(np.isnan(product), np.nan, lower)
    with np.errstate(divide="ignore"):
        return lower, 1 / lower.T


def rate_gap_interval(metric: str, comparison: GroupComparison, by_group: WeightedCounts) -> tuple[float, float]:
    """For one of the `RATE_GAPS`, between the groups that count."""
    if metric == "dp_ratio":
        hits, size = by_group.toward(comparison.favours_positive).effective("selection_rate")
        counted = comparison.counted("selection_rate")
        return _lowest_ratio_interval(hits[counted], size[counted], comparison.reference_among_counted)
    rates, ends = comparison.rates_behind(metric), []
    for rate in rates:
        hits, size = by_group.effective(rate)
        ends.append(_gap_interval(hits[comparison.counted(rate)], size[comparison.counted(rate)], len(rates)))
    low, high = np.max(ends, axis=0)
    return float(low), float(high)


def _gap_interval(hits: Array, size: Array, families: int = 1) -> tuple[float, float]:
    """For the highest rate minus the lowest."""
    lower, upper = difference_intervals(hits, size, _tukey(len(size), families))[0], difference_intervals(hits, size)[1]
    np.fill_diagonal(upper, 0)
    # A group with no rows for the rate, which only the published protocol counts, could have any rate.
    return float(np.nan_to_num(lower).max(initial=0)), float(np.nan_to_num(upper, nan=1.0).max())


def _lowest_ratio_interval(hits: Array, size: Array, reference: int | None) -> tuple[float, float]:
    """For the lowest rate over the highest, or the lowest of the others over a reference group's."""
    pairs = ~np.eye(len(size), dtype=bool)
    if reference is None:
        z, most = _tukey(len(size)), 1.0
    else:  # only the pairs with the reference, by Bonferroni's rule
        pairs &= np.arange(len(size)) == reference
        z, most = float(stats.norm.isf((1 - LEVEL) / 2 / pairs.sum())), np.inf
    lower, upper = ratio_intervals(hits, size)[0], ratio_intervals(hits, size, z)[1]
    return float(lower[pairs].min()), float(upper[pairs].min(initial=most))


@cache
def _tukey(n_groups: int, families: int = 1) -> float:
    """The critical value for every pair of groups, in each of several families of rates, at once."""
    return float(stats.studentized_range.ppf(1 - (1 - LEVEL) / families, n_groups, np.inf) / np.sqrt(2))


def chance_values(
    metric: str, comparison: GroupComparison, by_group: WeightedCounts, resamples: int, rng: np.random.Generator
) -> Array:
    """The metric after shuffling who is in which group, among the rows that each of its rates is taken over.

    Drawing the counts directly is the same as shuffling rows, and far cheaper.
    """

    def shuffled(rate: str) -> Array:
        hits, size = by_group.effective(rate)
        size = size.round().astype(int)
        dealt = rng.multivariate_hypergeometric(size, min(round(hits.sum()), size.sum()), resamples)
        return comparison.of_counted(rate, divide(dealt, size))

    if metric == "dp_ratio":
        rates = shuffled("selection_rate")
        return comparison.lowest_ratio(rates if comparison.favours_positive else 1 - rates)
    return np.max([np.ptp(shuffled(rate), axis=-1) for rate in comparison.rates_behind(metric)], axis=0)


class WithLeftOut(NamedTuple):
    """A bounded gap, had some groups counted that it leaves out. A bound on the others says nothing of those."""

    groups: Array  # their positions
    value: float
    low: float
    high: float


def with_thin_groups(bound: Bound, comparison: GroupComparison, by_cell: WeightedCounts) -> WithLeftOut | None:
    """With the groups that have enough rows, but too few positives or negatives. None if that changes nothing."""
    if not _limits_a_defined_gap(bound, comparison):
        return None
    large = comparison.counted("selection_rate")
    thin = large & ~np.all([comparison.counted(rate) for rate in comparison.rates_behind(bound.metric)], axis=0)
    if not thin.any():
        return None
    wider = GroupComparison(
        comparison.membership[:, large],
        comparison.positives[large],
        comparison.negatives[large],
        min_group_size=1,
        favours_positive=comparison.favours_positive,
    )
    low, high = rate_gap_interval(bound.metric, wider, by_cell.merged(wider.membership))
    return WithLeftOut(np.flatnonzero(thin), float(wider.disparity(bound.metric, by_cell.counts)), low, high)


def with_small_groups(
    bound: Bound, comparison: GroupComparison, by_group: WeightedCounts, small: Array
) -> WithLeftOut | None:
    """With the `small` groups, which have too few rows. The ends are the best and the worst that the rates allow.

    Wilson's interval is too short for a handful of rows, so theirs are exact, and hold for all of them at once.
    """
    if not (small.any() and _limits_a_defined_gap(bound, comparison)):
        return None
    rates, ends = comparison.rates_behind(bound.metric), []
    for rate in rates:
        hits, size = by_group.toward(comparison.favours_positive or rate != "selection_rate").effective(rate)
        tail = (1 - LEVEL) / 2 / (small.sum() * len(rates))
        exact = betaincinv(hits, size - hits + 1, tail), betaincinv(hits + 1, size - hits, 1 - tail)
        low, high = np.where(small, [np.nan_to_num(exact[0]), np.nan_to_num(exact[1], nan=1.0)], wilson(hits, size))
        ends.append((low, high, np.flatnonzero((small | comparison.counted(rate)) & (size > 0))))
    if bound.metric == "dp_ratio":
        [(low, high, groups)], reference = ends, comparison.reference
        over, under = (groups, groups) if reference is None else (groups[groups != reference], [reference])
        least, most = divide(low[over].min(), high[under].max()), divide(high[over].min(), low[under].max())
        most = np.fmin(most, 1.0 if reference is None else np.inf)
    else:
        least = np.max([low[groups].max() - high[groups].min() for low, high, groups in ends], initial=0)
        most = max(high[groups].max() - low[groups].min() for low, high, groups in ends)
    wider = replace(comparison, min_group_size=1, rare=~(small | comparison.counted("selection_rate")))
    value = wider.disparity(bound.metric, by_group.counts)
    return WithLeftOut(np.flatnonzero(small), float(value), float(least), float(most))


def _limits_a_defined_gap(bound: Bound, comparison: GroupComparison) -> bool:
    return bound.metric in RATE_GAPS and bound.limits_unfairness and bool(comparison.rates_behind(bound.metric))
