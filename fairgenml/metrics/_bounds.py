"""The settings `constraints` and `max_loss`, as one-sided bounds on metrics."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fairgenml._errors import InputError, check_number
from fairgenml.metrics._definitions import (
    DEFINITIONS,
    FAIRNESS,
    GAPS,
    LOWER_IS_BETTER,
    check_attribute,
    check_metric,
    subject_of,
)

_NOT_PERFORMANCE = (*FAIRNESS, "selection_rate")
_NEAR_BASELINE = 0.01  # how far from the baseline's a selection rate of "baseline" may be


@dataclass(frozen=True)
class Bound:
    """One side of a constraint: the highest or the lowest value that a metric may have."""

    metric: str
    attribute: str | None  # None for the intersections
    limit: float
    upper: bool
    room: float  # the width of the range of values that the constraint allows
    from_baseline: float | None = None  # the limit less the baseline's value; the limit is NaN until that is known
    unit: float = 1.0  # the excess that weighs as much as 1 in any other metric; only a cost has its own

    @property
    def subject(self) -> str:
        return subject_of(self.metric, self.attribute)

    @property
    def limits_unfairness(self) -> bool:
        """Whether it is an upper bound on a gap or a lower bound on a ratio, and not the far end of a range."""
        return self.metric in FAIRNESS and self.upper == (self.metric in GAPS)

    @property
    def holds_rate(self) -> bool:
        """Whether it is one side of the baseline's selection rate."""
        return self.metric == "selection_rate" and self.from_baseline is not None

    @property
    def is_loss(self) -> bool:
        """Whether it comes from `max_loss`."""
        return self.from_baseline is not None and not self.holds_rate

    @property
    def on_performance(self) -> bool:
        return self.metric not in _NOT_PERFORMANCE

    @property
    def on_ranking(self) -> bool:
        """Whether it bounds how well the scores rank all rows, which no cut changes."""
        return self.on_performance and DEFINITIONS[self.metric].from_scores

    def against(self, baseline: Mapping[str, float]) -> Bound:
        """With the limit that follows from the baseline's metrics, if it is one that does."""
        return self if self.from_baseline is None else replace(self, limit=baseline[self.metric] + self.from_baseline)

    def excess(self, value: Any) -> Any:
        """How far a value is on the wrong side; negative inside the bound."""
        return value - self.limit if self.upper else self.limit - value

    def holds(self, value: float) -> bool:
        """A value exactly on the bound holds, whatever the rounding; an undefined one does not."""
        return bool(self.excess(value) <= 1e-12)

    def __str__(self) -> str:
        side = f"{self.subject} {'<=' if self.upper else '>='}"
        if self.from_baseline is None:
            return f"{side} {self.limit:g}"
        return f"{side} baseline {'+' if self.upper else '-'} {abs(self.from_baseline):g}"


def parse_constraints(constraints: Any, attributes: list[str]) -> list[Bound]:
    if constraints is None:
        return []
    if not isinstance(constraints, Mapping):
        raise InputError(f'constraints must be a mapping such as {{"dp": 0.02}}, not {constraints!r}.')
    bounds = []
    for subject, given in constraints.items():
        metric, attribute = subject if isinstance(subject, tuple) and len(subject) == 2 else (subject, None)
        metric, attribute = check_metric(metric, "constraints"), None if attribute is None else str(attribute)
        check_attribute(attribute, attributes, "constraints")
        if attribute is not None and metric not in FAIRNESS:
            raise InputError(f"{metric} is taken over all rows, not by attribute. Use the key {metric!r} alone.")
        if isinstance(given, str) and given == "baseline":
            bounds += _near_baseline(metric)
        else:
            bounds += _sides(metric, attribute, given)
    return bounds


def parse_max_loss(max_loss: Any) -> list[Bound]:
    if max_loss is None:
        return []
    if not isinstance(max_loss, Mapping):
        raise InputError(f'max_loss must be a mapping such as {{"auc": 0.01}}, not {max_loss!r}.')
    bounds = []
    for metric, loss in max_loss.items():
        if check_metric(metric, "max_loss") in _NOT_PERFORMANCE:
            raise InputError(f"max_loss is for measures of performance, such as auc. Bound {metric} in constraints.")
        upper = metric in LOWER_IS_BETTER
        check_number(f"The max_loss of {metric}", loss, 0, DEFINITIONS[metric].span[1])
        bounds.append(_from_baseline(metric, upper, distance=float(loss), room=float(loss)))
    return bounds


def _near_baseline(metric: str) -> list[Bound]:
    if metric != "selection_rate":
        raise InputError(
            f'Only selection_rate can be bounded by "baseline". Give {metric} a number or, if it measures '
            "performance, name it in max_loss."
        )
    return [_from_baseline(metric, upper, distance=_NEAR_BASELINE, room=2 * _NEAR_BASELINE) for upper in (False, True)]


def _from_baseline(metric: str, upper: bool, *, distance: float, room: float) -> Bound:
    return Bound(metric, None, limit=math.nan, upper=upper, room=room, from_baseline=distance if upper else -distance)


def _sides(metric: str, attribute: str | None, given: Any) -> list[Bound]:
    """A range gives a bound for each end, and one number bounds the side that is worse."""
    least, most = DEFINITIONS[metric].span
    if isinstance(given, tuple | list) and len(given) == 2:
        low, high = given
    else:
        low, high = (None, given) if metric in LOWER_IS_BETTER else (given, None)
    limits = [each for each in (low, high) if each is not None]
    for limit in limits or [None]:  # a range with no end is refused too
        check_number(f"The bound on {metric}", limit, least, most)
    room = (most if high is None else high) - (least if low is None else low)
    if room < 0:
        raise InputError(f"The range {given!r} for {metric} is empty. Give it as (lowest, highest).")
    sides = ((low, False), (high, True))
    return [Bound(metric, attribute, float(limit), upper, room) for limit, upper in sides if limit is not None]
