"""The figures that users read of a rule, less what it owes to the rows that chose it; and the baseline's beside them.

The weights are evolved again, from nothing, without each part of the rows in turn. What those rules do on all rows,
less what they do on the part that they did not see, is the optimism (Burman's corrected cross-validation, 1989). Taking
it off describes the rule that the model has, which the pooled decisions of several other rules would not.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from fairgenml._types import Array
from fairgenml.decision._evolve import FULL, evolve
from fairgenml.decision._figures import Sweep
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import Optimism, OutOfFold
from fairgenml.decision._ranking import Rank, rank
from fairgenml.decision._rate import baseline_metrics
from fairgenml.decision._support import chance_of, describe_doubt, describe_thin_groups
from fairgenml.decision._weights import OperatingPoint
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._fitness import weigh
from fairgenml.metrics._matching import in_line

PARTS = 4  # each costs a whole evolution, on the other three quarters of the rows
_SELDOM = 2  # standard deviations above the mean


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
    doubts = [doubt for bound in objective.bounds if (doubt := describe_doubt(sweep, bound))]
    thin = {bound: describe_thin_groups(sweep, bound) for bound in objective.bounds}
    doubts += [doubt for doubt, _ in thin.values() if doubt]
    noisy = {name: sweep.noisy(name) for name in ("dp", "eo") if not np.isnan(metrics[name])}
    noise, most = ({name: float(each.by_chance(spread)[0]) for name, each in noisy.items()} for spread in (0, _SELDOM))
    broken = [bound for bound in thin if thin[bound][1]]
    chances = {str(bound): chance_of(sweep, bound) for bound in thin if not thin[bound][0]}
    return Estimate(metrics, rank(sweep, as_read=True).at(0), doubts, noise, most, broken, chances)


def evolve_without(part: Array, rows: OutOfFold, objective: Objective, seed: int, seconds: float) -> OperatingPoint:
    """Against the baseline on the same rows, and with the margins of all rows."""
    rest = rows.take(~part)
    objective = replace(objective, caution=objective.caution * (1 - part.mean()) ** 0.5)
    return evolve(
        rest, objective.against(baseline_metrics(rest, objective)), FULL._replace(mends=False), seed, (), seconds
    ).point


def optimism(rows: OutOfFold, objective: Objective, parts: Array, points: Sequence[OperatingPoint]) -> Optimism:
    """`points` are those that were evolved without each of the `parts`."""
    objective = objective.without_own_metrics()
    shares = [objective.positive_share(point.metrics["selection_rate"]) for point in points]
    seen = [
        Sweep.selecting(share, point.weights.apply(rows), objective)
        for point, share in zip(points, shares, strict=True)
    ]
    # Places in line, and not scores, so that the rules can be pooled, each with its own cut at 0.
    places = [rankdata(each.rows.scores) / len(parts) - np.mean(~each.selected) for each in seen]
    share = float(np.average(np.mean([each.selected for each in seen], axis=0), weights=rows.weights))
    unseen = Sweep.selecting(share, replace(rows, scores=np.choose(parts, places)), objective)
    of_scores = {
        name: float(np.mean([each.table[name] for each in seen]) - unseen.table[name][0]) for name in unseen.uncut
    }
    # Each rule weighs in a cell as its part does, so that rules which are all the same have no optimism.
    stratum, weights = rows.stratum, rows.each
    sizes = np.maximum(np.bincount(stratum, weights), 1e-30)
    selected = sum(
        each.selected * (np.bincount(stratum, (parts == number) * weights) / sizes)[stratum]
        for number, each in enumerate(seen)
    )
    unweighted = Sweep.selecting(share, rows, objective)
    by_label = _systematic(rows, selected - unseen.selected, selected - unweighted.selected)
    if rows.weights is None:
        by_label = np.diff(by_label.cumsum(axis=0).round(), axis=0, prepend=0)  # rounded so that the totals stay
    return Optimism(by_label, {name: float(np.nan_to_num(value)) for name, value in of_scores.items()})


def _systematic(rows: OutOfFold, surplus: Array, moved: Array) -> Array:
    """The rows' surplus selections, by cell and label, as a rate for each label and a share of what the weights moved
    between the cells. The rest is the noise of four rules, and the last evolution would pay to make up for it."""
    sizes, surplus, moved = (
        np.bincount(rows.stratum, each * rows.each, 2 * rows.groups.n_cells).reshape(-1, 2)
        for each in (1, surplus, moved)
    )
    shares = sizes / sizes.sum(axis=0)
    between = moved - shares * moved.sum(axis=0)
    rates = between / np.maximum(sizes, 1e-30)
    luck = (rates * surplus).sum() / max((rates * between).sum(), 1e-30)
    return shares * surplus.sum(axis=0) + np.clip(luck, 0, 1) * between


def ratios_selecting(share: float, rows: OutOfFold, objective: Objective) -> dict[str, float]:
    """Each group's ratio where just that share is called positive, with a lottery among the tied."""
    rows = replace(rows, scores=in_line(rows.scores, rows.y, rows.groups.cell, rows.weights))
    return Sweep(rows, objective, np.array([1 - share])).group_ratios()


def matched(baseline: OutOfFold, objective: Objective, rates: Sequence[float]) -> list[dict[str, float]]:
    """The baseline's metrics where it gives the favourable outcome to each of these shares of the rows.

    A user's own metrics are slow, so they are measured at the first share only, and so is the fitness that has them.
    """
    shares = objective.positive_share(np.asarray(rates))
    rows = replace(baseline, scores=in_line(baseline.scores, baseline.y, baseline.groups.cell, baseline.weights))
    cuts, places = np.unique(1 - shares, return_inverse=True)
    built_in = objective.without_own_metrics()
    table = dict(Sweep(rows, built_in, cuts).table)
    tied = Sweep(baseline, built_in, cuts[:1])  # no lottery decides what follows from the scores alone
    table |= {name: np.resize(tied.table[name], len(cuts)) for name in tied.uncut}
    found = [{name: float(values[place]) for name, values in table.items()} for place in places]
    own = {name: float(values[0]) for name, values in Sweep(rows, objective, cuts[places[:1]]).own.items()}
    for number, metrics in enumerate(found):
        metrics |= dict.fromkeys(own, np.nan) if number else own
        weighed = weigh(objective.terms, [metrics[term.subject] for term in objective.terms], objective.alpha)
        metrics |= {name: np.nan if own and number else float(value) for name, value in weighed.items()}
    return found
