"""How likely a bound is to hold; and if the rows cannot vouch for it, which group is too small, and by how much."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from fairgenml._errors import listing
from fairgenml.auditing._thin_groups import with_thin_groups
from fairgenml.decision._figures import Sweep
from fairgenml.decision._objective import BEYOND_SAMPLING
from fairgenml.decision._ranking import margin
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Counts, divide
from fairgenml.metrics._names import FAIRNESS, RATE_GAPS
from fairgenml.metrics._weighted import WeightedCounts

_NEARLY = 0.9  # of a margin; an evolved rule misses the rest by the jitter of hard counts
_USUAL_GAP = 1 / 3  # of the room that a bound leaves. No model makes rates equal, so rows are counted for this gap
_MOST_NAMED = 3
_SUREST = 0.99  # a few hundred simulations cannot check a chance beyond this
_BASIS = {"tpr": "positives", "fpr": "negatives", "precision": "predicted positives"}


def chance_of(sweep: Sweep, bound: Bound) -> float:
    """That the bound holds in the population that the rows came from."""
    value = float(sweep.metric(bound.metric, bound.attribute)[0])
    if bound.metric in RATE_GAPS and not math.isnan(value):
        noisy = sweep.noisy(bound.metric, bound.attribute)
        chance = np.mean(bound.excess(1 - noisy.losses() if noisy.ratio else noisy.losses()) <= 0)
    else:
        chance = ndtr(-bound.excess(value) / max(BEYOND_SAMPLING * sweep.error_of_bound(bound), 1e-9))
    return float(np.clip(chance, 1 - _SUREST, _SUREST).round(2))


def describe_doubt(sweep: Sweep, bound: Bound) -> str | None:
    """For a sweep of one threshold. None where the bound has the margin that `caution` asks for, or is just missed."""
    value = float(sweep.metric(bound.metric, bound.attribute)[0])
    wanted, spare = float(margin(sweep, bound).full[0]), -bound.excess(value)
    if not wanted or math.isnan(value) or spare >= _NEARLY * wanted:
        return None
    sure = value + wanted if bound.upper else value - wanted
    found = (
        f"The estimate is {value:.3f}, but with its margin it is {sure:.3f}. The chance that it holds is about "
        f"{chance_of(sweep, bound):.0%}."
    )
    if shortage := _small_groups(sweep, bound) if bound.metric in RATE_GAPS else _few_rows(sweep, bound, wanted):
        return (
            f"There are too few rows to be sure of {bound}, so it may not hold on new ones. {found} {shortage} "
            f"Add rows, {'merge small groups, ' * (bound.metric in FAIRNESS)}or loosen the bound."
        )
    if not bound.holds(value):
        return None
    return (
        f"{bound} is met with less margin than caution asks for, so it may not hold on new rows. {found} More margin "
        "would cost too much performance, or conflict with another constraint. Loosen the bound, or add rows."
    )


def describe_thin_groups(sweep: Sweep, bound: Bound) -> tuple[str | None, bool]:
    """A warning where groups that the gap leaves out may break the bound, and whether they clearly do."""
    comparison, rows, squares = sweep.objective.comparisons[bound.attribute], sweep.rows, sweep.counts
    if rows.weights is not None:
        squares = replace(rows, weights=rows.weights**2, optimism=None).counts(sweep.thresholds)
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
    names, counts = (
        sweep.rows.groups.partition(bound.attribute).names,
        sweep.counts.merged(comparison.membership),
    )
    if comparison.weighted:  # a reader can add rows, and not weight
        sizes = comparison.positives, comparison.negatives
        counts = Counts(
            divide(counts.tp, counts.positives) * sizes[0], divide(counts.fp, counts.negatives) * sizes[1], *sizes
        )
    short: dict[int, tuple[float, str]] = {}
    for rate, errors in zip(comparison.rates_behind(bound.metric), noisy.errors, strict=True):
        basis = np.ravel(counts.fraction(rate)[1])
        for group, error in zip(np.flatnonzero(comparison.counted(rate)).tolist(), errors[0], strict=True):
            factor, rows = (error / max(level, 1e-6)) ** 2, counts.rows[group]
            among = f" ({basis[group]:,.0f} {_BASIS[rate]})" if rate in _BASIS else ""
            text = f"{names[group]!r} has {rows:,.0f} rows{among} and would need about {_rounded(factor * rows)}"
            if factor > 1:
                short[group] = max(short.get(group, (0, "")), (factor, text))
    named = [text for _, text in sorted(short.values(), reverse=True)]
    others = f"; and {len(named) - _MOST_NAMED} more group(s)" * (len(named) > _MOST_NAMED)
    return f"Too small: {'; '.join(named[:_MOST_NAMED])}{others}." if named else None


def _few_rows(sweep: Sweep, bound: Bound, wanted: float) -> str | None:
    """Where the margin was capped, the rows at which it would fit under the cap."""
    comparison, required = sweep.objective.comparisons[bound.attribute], float(margin(sweep, bound).wanted[0])
    if required >= wanted:
        return None
    factor, rows = (wanted / required) ** 2, comparison.positives + comparison.negatives
    if bound.metric not in FAIRNESS:
        total = float(sweep.counts.total().rows)
        return f"The table has {total:,.0f} rows and would need about {_rounded(factor * total)}."
    rarer = np.where(comparison.counted("roc"), np.minimum(comparison.positives, comparison.negatives), np.inf)
    name, size = sweep.rows.groups.partition(bound.attribute).names[rarer.argmin()], rows[rarer.argmin()]
    return f"Too small: {name!r} has {size:,.0f} rows and would need about {_rounded(factor * size)}."


def _rounded(rows: float) -> str:
    """Upward, to two figures."""
    unit = 10 ** max(math.floor(math.log10(rows)) - 1, 0)
    return f"{math.ceil(rows / unit) * unit:,}"
