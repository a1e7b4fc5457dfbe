"""The figures that users read of a rule, less its optimism; and how likely each bound is to hold.

The weights are evolved again, from nothing, without each part of the rows in turn. What those rules do on all rows,
less what they do on the part that they did not see, is the optimism (Burman's corrected cross-validation, 1989). Taking
it off describes the rule that the model has, which the pooled decisions of several other rules would not.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr
from scipy.stats import rankdata

from fairgenml._errors import listing
from fairgenml._plain import two_figures
from fairgenml._types import Array
from fairgenml.decision._evolve import FULL, evolve
from fairgenml.decision._figures import Sweep
from fairgenml.decision._objective import BEYOND_SAMPLING, Objective
from fairgenml.decision._out_of_fold import Optimism, OutOfFold
from fairgenml.decision._ranking import Rank, margin, rank
from fairgenml.decision._rate import baseline_metrics
from fairgenml.decision._weights import OperatingPoint
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Counts, divide
from fairgenml.metrics._definitions import FAIRNESS, RATE_GAPS, RATES
from fairgenml.metrics._intervals import WeightedCounts, with_thin_groups
from fairgenml.metrics._scores import in_line

PARTS = 4  # each costs a whole evolution, on the other three quarters of the rows
_SELDOM = 2  # standard deviations above the mean
_NEARLY = 0.9  # of a margin; an evolved rule misses the rest by the jitter of hard counts
_USUAL_GAP = 1 / 3  # of the room that a bound leaves. No model makes rates equal, so rows are counted for this gap
_MOST_NAMED = 3
_SUREST = 0.99  # a few hundred simulations cannot check a chance beyond this


class Estimate(NamedTuple):
    """One rule's metrics, its rank by them, and how sure they are."""

    metrics: dict[str, float]
    rank: Rank
    doubts: list[str]  # for each bound that lacks its margin, what is missing
    noise: dict[str, float]  # the mean DP and EO that equal rates would show, at these groups' sizes
    most_noise: dict[str, float]  # and what they would seldom exceed
    broken: Sequence[Bound] = ()  # bounds that a group which their gap leaves out clearly breaks
    chances: Mapping[str, float] = {}  # that each bound holds, unless such a group puts it in doubt


def estimate(rows: OutOfFold, objective: Objective, point: OperatingPoint) -> Estimate:
    sweep = point.sweep(rows, objective)
    metrics = sweep.metrics_at()
    doubts = [doubt for bound in objective.bounds if (doubt := _doubt_of_margin(sweep, bound))]
    broken, chances = [], {}
    for bound in dict.fromkeys(objective.bounds):
        doubt, is_broken = _doubt_of_thin_groups(sweep, bound)
        if doubt is None:
            chances[str(bound)] = _chance_of(sweep, bound)
        else:
            doubts.append(doubt)
        if is_broken:
            broken.append(bound)
    noisy = {name: sweep.noisy(name) for name in ("dp", "eo") if not np.isnan(metrics[name])}
    noise, most = ({name: float(each.by_chance(spread)[0]) for name, each in noisy.items()} for spread in (0, _SELDOM))
    return Estimate(metrics, rank(sweep, as_read=True).at(0), doubts, noise, most, broken, chances)


def evolve_without(part: Array, rows: OutOfFold, objective: Objective, seed: int, seconds: float) -> OperatingPoint:
    """Against the baseline on the same rows, and with the margins of all rows."""
    rest = rows.take(~part)
    objective = replace(objective, caution=objective.caution * (1 - part.mean()) ** 0.5)
    objective = objective.against(baseline_metrics(rest, objective))
    return evolve(rest, objective, FULL._replace(mends=False), seed, seconds=seconds).point


def measure_optimism(rows: OutOfFold, objective: Objective, parts: Array, points: Sequence[OperatingPoint]) -> Optimism:
    """`points` are those that were evolved without each of the `parts`."""
    objective = objective.without_own_metrics()
    shares = [objective.positive_share(point.metrics["selection_rate"]) for point in points]
    seen = [
        Sweep.selecting(share, point.weights.apply(rows), objective)
        for point, share in zip(points, shares, strict=True)
    ]
    # Places in line, and not scores, so that the rules can be pooled, each with its own cut at 0.
    places = [rankdata(each.rows.scores) / len(parts) - np.mean(~each.selected) for each in seen]
    share = rows.share_of(np.mean([each.selected for each in seen], axis=0))
    unseen = Sweep.selecting(share, replace(rows, scores=np.choose(parts, places)), objective)
    of_scores = {
        name: float(np.mean([each.table[name] for each in seen]) - unseen.table[name][0]) for name in unseen.free_of_cut
    }
    # Each rule weighs in a cell as its part does, so that rules which are all the same have no optimism.
    stratum, weights = rows.stratum, rows.weights
    sizes = np.maximum(np.bincount(stratum, weights), 1e-30)
    selected = sum(
        each.selected * (np.bincount(stratum, (parts == number) * weights) / sizes)[stratum]
        for number, each in enumerate(seen)
    )
    unweighted = Sweep.selecting(share, rows, objective)
    by_label = _systematic(rows, selected - unseen.selected, selected - unweighted.selected)
    if rows.sample_weight is None:
        by_label = np.diff(by_label.cumsum(axis=0).round(), axis=0, prepend=0)  # rounded so that the totals stay
    return Optimism(by_label, {name: float(np.nan_to_num(value)) for name, value in of_scores.items()})


def _systematic(rows: OutOfFold, surplus: Array, moved: Array) -> Array:
    """The rows' surplus selections, by cell and label, as a rate for each label and a share of what the weights moved
    between the cells. The rest is the noise of four rules, and the last evolution would pay to make up for it."""
    sizes, surplus, moved = (
        np.bincount(rows.stratum, each * rows.weights, 2 * rows.groups.n_cells).reshape(-1, 2)
        for each in (1, surplus, moved)
    )
    shares = sizes / sizes.sum(axis=0)
    between = moved - shares * moved.sum(axis=0)
    rates = between / np.maximum(sizes, 1e-30)
    luck = (rates * surplus).sum() / max((rates * between).sum(), 1e-30)
    return shares * surplus.sum(axis=0) + np.clip(luck, 0, 1) * between


def ratios_selecting(share: float, rows: OutOfFold, objective: Objective) -> dict[str, float]:
    """Each group's ratio where just that share is called positive, with a lottery among the tied."""
    rows = replace(rows, scores=in_line(rows.scores, rows.y, rows.groups.cell, rows.sample_weight))
    return Sweep(rows, objective, np.array([1 - share])).group_ratios()


def metrics_selecting(baseline: OutOfFold, objective: Objective, rates: Sequence[float]) -> list[dict[str, float]]:
    """The baseline's metrics where it gives the favourable outcome to each of these shares of the rows.

    A user's own metrics are slow, so they are measured at the first share only, and so is the fitness that has them.
    """
    shares = objective.positive_share(np.asarray(rates))
    rows = replace(baseline, scores=in_line(baseline.scores, baseline.y, baseline.groups.cell, baseline.sample_weight))
    cuts, places = np.unique(1 - shares, return_inverse=True)
    built_in = objective.without_own_metrics()
    table = dict(Sweep(rows, built_in, cuts).table)
    tied = Sweep(baseline, built_in, cuts[:1])  # no lottery decides what follows from the scores alone
    table |= {name: np.resize(tied.table[name], len(cuts)) for name in tied.free_of_cut}
    found = [{name: float(values[place]) for name, values in table.items()} for place in places]
    own = {name: float(values[0]) for name, values in Sweep(rows, objective, cuts[places[:1]]).own.items()}
    for number, metrics in enumerate(found):
        metrics |= dict.fromkeys(own, np.nan) if number else own
        fitness = objective.fitness_of(metrics)
        metrics |= {name: np.nan if own and number else float(value) for name, value in fitness.items()}
    return found


def _chance_of(sweep: Sweep, bound: Bound) -> float:
    """That the bound holds in the population that the rows came from."""
    value = float(sweep.metric(bound.metric, bound.attribute)[0])
    if bound.metric in RATE_GAPS and not math.isnan(value):
        noisy = sweep.noisy(bound.metric, bound.attribute)
        chance = np.mean(bound.excess(1 - noisy.losses() if noisy.ratio else noisy.losses()) <= 0)
    else:
        chance = ndtr(-bound.excess(value) / max(BEYOND_SAMPLING * sweep.error_of_bound(bound), 1e-9))
    return float(np.clip(chance, 1 - _SUREST, _SUREST).round(2))


def _doubt_of_margin(sweep: Sweep, bound: Bound) -> str | None:
    """For a sweep of one threshold. None where the bound has the margin that `caution` asks for, or is just missed."""
    value = float(sweep.metric(bound.metric, bound.attribute)[0])
    wanted, spare = float(margin(sweep, bound).full[0]), -bound.excess(value)
    if not wanted or math.isnan(value) or spare >= _NEARLY * wanted:
        return None
    sure = value + wanted if bound.upper else value - wanted
    found = (
        f"The estimate is {value:.3f}, but with its margin it is {sure:.3f}. The chance that it holds is about "
        f"{_chance_of(sweep, bound):.0%}."
    )
    if shortage := _small_groups(sweep, bound) if bound.metric in RATE_GAPS else _few_rows(sweep, bound, wanted):
        return (
            f"There are too few rows to be sure of {bound}, so it may not hold on new ones. {found} {shortage} "
            f"Add rows, {'merge small groups, ' if bound.metric in FAIRNESS else ''}or loosen the bound."
        )
    if not bound.holds(value):
        return None
    return (
        f"{bound} is met with less margin than caution asks for, so it may not hold on new rows. {found} More margin "
        "would cost too much performance, or conflict with another constraint. Loosen the bound, or add rows."
    )


def _doubt_of_thin_groups(sweep: Sweep, bound: Bound) -> tuple[str | None, bool]:
    """A warning where groups that the gap leaves out may break the bound, and whether they clearly do."""
    comparison, rows, squares = sweep.objective.comparisons[bound.attribute], sweep.rows, sweep.counts
    if rows.sample_weight is not None:
        squares = replace(rows, sample_weight=rows.weights**2, optimism=None).counts(sweep.thresholds)
    by_cell = (replace(each, tp=each.tp[0], fp=each.fp[0]) for each in (sweep.counts, squares))
    thin = with_thin_groups(bound, comparison, WeightedCounts(*by_cell))
    if thin is None or bound.holds(thin.high):
        return None, False
    names, broken = sweep.rows.groups.partition(bound.attribute).names, not bound.holds(thin.low)
    return (
        f"{bound} {'is not met' if broken else 'may not hold'} for {listing(names[each] for each in thin.groups)}, "
        f"which the search left out of that gap for having fewer than {comparison.min_group_size} positives or "
        f"negatives. With them it is {thin.value:.3f} (95% interval {thin.low:.3f} to {thin.high:.3f}). Add rows, "
        "merge small groups, or lower min_group_size."
    ), broken


def _small_groups(sweep: Sweep, bound: Bound) -> str | None:
    """The groups whose error must fall to the level at which a small gap would be sure."""
    comparison, caution = sweep.objective.comparisons[bound.attribute], sweep.objective.bound_caution
    noisy = sweep.noisy(bound.metric, bound.attribute).with_loss(_USUAL_GAP * bound.room)
    if noisy.cautious(caution)[0] <= bound.room:
        return None
    largest = max(errors.max() for errors in noisy.errors)
    level = brentq(lambda most: noisy.capped(most).cautious(caution)[0] - bound.room, 0, largest, xtol=1e-6)
    names = sweep.rows.groups.partition(bound.attribute).names
    counts = sweep.counts.merged(comparison.membership)
    if comparison.weighted:  # a reader can add rows, and not weight
        sizes = comparison.positives, comparison.negatives
        counts = Counts(
            divide(counts.tp, counts.positives) * sizes[0], divide(counts.fp, counts.negatives) * sizes[1], *sizes
        )
    short: dict[int, tuple[float, str]] = {}
    for rate, errors in zip(comparison.rates_behind(bound.metric), noisy.errors, strict=True):
        basis, among_which = np.ravel(counts.fraction(rate)[1]), RATES[rate].among.replace("_", " ")
        for group, error in zip(np.flatnonzero(comparison.counted(rate)).tolist(), errors[0], strict=True):
            factor, rows = (error / max(level, 1e-6)) ** 2, counts.rows[group]
            among = "" if among_which == "rows" else f" ({basis[group]:,.0f} {among_which})"
            text = f"{names[group]!r} has {rows:,.0f} rows{among} and would need about {two_figures(factor * rows):,}"
            if factor > 1:
                short[group] = max(short.get(group, (0, "")), (factor, text))
    named = [text for _, text in sorted(short.values(), reverse=True)]
    others = f"; and {len(named) - _MOST_NAMED} more group(s)" if named[_MOST_NAMED:] else ""
    return f"Too small: {'; '.join(named[:_MOST_NAMED])}{others}." if named else None


def _few_rows(sweep: Sweep, bound: Bound, wanted: float) -> str | None:
    """Where the margin was capped, the rows at which it would fit under the cap."""
    comparison, required = sweep.objective.comparisons[bound.attribute], float(margin(sweep, bound).wanted[0])
    if required >= wanted:
        return None
    factor, rows = (wanted / required) ** 2, comparison.positives + comparison.negatives
    if bound.metric not in FAIRNESS:
        total = float(sweep.counts.total().rows)
        return f"The table has {total:,.0f} rows and would need about {two_figures(factor * total):,}."
    rarer = np.where(comparison.counted("roc"), np.minimum(comparison.positives, comparison.negatives), np.inf)
    name, size = sweep.rows.groups.partition(bound.attribute).names[rarer.argmin()], rows[rarer.argmin()]
    return f"Too small: {name!r} has {size:,.0f} rows and would need about {two_figures(factor * size):,}."
