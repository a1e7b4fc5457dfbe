"""The figures that users read of a chosen rule, and of the baseline's scores at the same selection rate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairgenml.decision._baseline import from_scores
from fairgenml.decision._objective import Objective, Rank
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._solution import OperatingPoint
from fairgenml.decision._solve import rank_as_read, solve
from fairgenml.decision._support import describe_doubt, describe_thin_groups
from fairgenml.decision._sweep import Sweep
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._fitness import weigh
from fairgenml.metrics._matching import in_line

_SELDOM = 2  # standard deviations above the mean


class Estimate(NamedTuple):
    """One rule's metrics, its rank by them, and how sure they are."""

    metrics: dict[str, float]
    rank: Rank
    doubts: list[str]  # for each bound that lacks its margin, what is missing
    noise: dict[str, float]  # the mean DP and EO that equal rates would show, at these groups' sizes
    most_noise: dict[str, float]  # and what they would seldom exceed
    broken: Sequence[Bound] = ()  # bounds that a group which their gap leaves out clearly breaks


def estimate(out_of_fold: OutOfFold, objective: Objective, point: OperatingPoint) -> Estimate:
    sweep = Sweep(point.shifted(out_of_fold), objective, np.array([point.cut]))
    metrics = sweep.metrics_at(0)
    doubts = [doubt for bound in objective.bounds if (doubt := describe_doubt(sweep, bound))]
    thin = {bound: describe_thin_groups(sweep, bound) for bound in objective.bounds}
    doubts += [doubt for doubt, _ in thin.values() if doubt]
    noisy = {name: sweep.noisy(name) for name in ("dp", "eo") if not np.isnan(metrics[name])}
    noise, most = ({name: float(each.by_chance(spread)[0]) for name, each in noisy.items()} for spread in (0, _SELDOM))
    return Estimate(metrics, rank_as_read(sweep), doubts, noise, most, [bound for bound in thin if thin[bound][1]])


def settle(
    out_of_fold: OutOfFold, strict: Objective, cautious: Objective, point: OperatingPoint
) -> tuple[OperatingPoint, Estimate]:
    """The rule and its estimate. If it kept a bound, a margin or the floor only by its optimism, it is solved again.

    `cautious` has a margin on the floor, and `strict` has none.
    """
    found = estimate(out_of_fold, strict, point)
    if out_of_fold.optimism is not None and (found.doubts or not found.rank.feasible):
        flattered = estimate(replace(out_of_fold, optimism=None), strict, point)
        if found.rank[:-1] > flattered.rank[:-1] or len(found.doubts) > len(flattered.doubts):
            rows = out_of_fold if point.weights else replace(out_of_fold, membership=None)
            other = solve(rows, cautious, point.weights).point
            pairs = [(point, found), (other, estimate(out_of_fold, strict, other))]
            point, found = min(pairs, key=lambda pair: pair[1].rank)
    return point._replace(metrics=found.metrics), found


def matched(baseline: OutOfFold, objective: Objective, rates: Sequence[float]) -> list[dict[str, float]]:
    """The baseline's metrics where it gives the favourable outcome to each of these shares of the rows.

    A user's own metrics are slow, so they are measured at the first share only, and so is the fitness that has them.
    """
    shares = objective.positive_share(np.asarray(rates))
    rows = replace(
        baseline, scores=in_line(baseline.scores, baseline.y, baseline.groups.cell, baseline.weights), optimism=None
    )
    cuts, places = np.unique(1 - shares, return_inverse=True)
    built_in = replace(objective, terms=[term for term in objective.terms if not term.function])
    table = dict(Sweep(rows, built_in, cuts).table)
    tied = Sweep(baseline, built_in, cuts[:1])  # no lottery decides what follows from the scores alone
    table |= {name: np.resize(tied.table[name], len(cuts)) for name in from_scores(tied)}
    found = [{name: float(values[place]) for name, values in table.items()} for place in places]
    own = {name: float(values[0]) for name, values in Sweep(rows, objective, cuts[places[:1]]).own.items()}
    for number, metrics in enumerate(found):
        metrics |= dict.fromkeys(own, np.nan) if number else own
        weighed = weigh(objective.terms, [metrics[term.subject] for term in objective.terms], objective.alpha)
        metrics |= {name: np.nan if own and number else float(value) for name, value in weighed.items()}
    return found
