"""The Pareto front of error against unfairness, among the points that keep the user's other constraints.

Where a gap or a ratio is bounded, the first such is the front's unfairness, on that constraint's own attribute.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._objective import Objective
from fairgenml.decision._solution import OperatingPoint
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._fitness import scale, weigh

_POINTS_OF_ONE_RULE = 30  # enough to trace its curve, and few enough for a line of the checkpoint
_TIGHTEST = 0.02  # of the widest gap; at 0 itself, only a rule that selects nobody would do


def traced_bound(objective: Objective) -> Bound | None:
    """The constraint that the front varies."""
    return next((bound for bound in objective.bounds if bound.limits_unfairness), None)


def front_unfairness(metrics: Mapping[str, Any], objective: Objective) -> Any:
    bound = traced_bound(objective)
    return metrics["unfairness"] if bound is None else scale(bound.metric, metrics[bound.subject])


def front_positions(table: Mapping[str, Array], objective: Objective, most: int | None = _POINTS_OF_ONE_RULE) -> Array:
    """The positions in a table of metrics of at most so many points of its front, by rising error."""
    error, unfairness = table["error"], front_unfairness(table, objective)
    allowed = (table["mcc"] >= objective.least_mcc) & ~np.isnan(unfairness)
    for bound in _other_bounds(objective):
        allowed &= bound.excess(table[bound.subject]) <= 1e-12
    front = np.flatnonzero(allowed)[undominated(error[allowed], unfairness[allowed])]
    return front if most is None else front[evenly_spaced(error[front], unfairness[front], most)]


def front_among(points: Sequence[OperatingPoint], objective: Objective, most: int | None = None) -> list[int]:
    if not points:
        return []
    table = {name: np.array([point.metrics[name] for point in points]) for name in points[0].metrics}
    return front_positions(table, objective, most).tolist()


def least_error(objective: Objective) -> Objective:
    """The goal at the front's accurate end."""
    return at_level(objective, 1.0)


def at_levels(objective: Objective, loosest: OperatingPoint, count: int) -> list[Objective]:
    """The goals along the front: the least error at so many bounds, from below `loosest` down to no gap in rates."""
    widest, fixed = float(front_unfairness(loosest.metrics, objective)), 0.0
    if traced_bound(objective) is None:  # ABROCA and a user's own metrics stay about as they are
        closed = [
            float(term.name == "dp_ratio") if term.from_counts else loosest.metrics[term.subject]
            for term in objective.terms
        ]
        fixed = float(weigh(objective.terms, closed, 1.0)["unfairness"])
    shares = np.linspace(1, 0, count + 1)[1:].clip(_TIGHTEST).tolist()
    return [at_level(objective, fixed + (widest - fixed) * share) for share in shares]


def undominated(error: Array, unfairness: Array) -> Array:
    """The positions of the points that no other beats, by rising error. Of equal points the first is kept."""
    order = np.lexsort((unfairness, error))
    best_so_far = np.minimum.accumulate(np.append(np.inf, unfairness[order]))[:-1]
    return order[unfairness[order] < best_so_far]


def evenly_spaced(error: Array, unfairness: Array, count: int) -> Array:
    """The positions of at most `count` points, both ends among them, along a sorted front."""
    if len(error) <= count:
        return np.arange(len(error))
    along = (error - error[0]) / np.ptp(error) + (unfairness[0] - unfairness) / np.ptp(unfairness)
    return np.unique(np.searchsorted(along, np.linspace(0, along[-1], count)))


def at_level(objective: Objective, level: float) -> Objective:
    """No floor applies, so that the front shows what the floor rules out."""
    loose, bound = replace(objective, alpha=0.0, floor=0.0), traced_bound(objective)
    if bound is None:
        return replace(loose, most_unfairness=level if level < 1 else None)
    # A level is a place on the front and no promise. With no room, it has no margin.
    limit = replace(bound, limit=level if bound.upper else 1 - level, room=0.0)
    return replace(loose, bounds=[limit, *_other_bounds(objective)])


def _other_bounds(objective: Objective) -> list[Bound]:
    return [bound for bound in objective.bounds if bound is not traced_bound(objective)]
