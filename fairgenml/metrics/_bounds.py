"""Constraints on metrics, as one-sided bounds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fairgenml._errors import InputError, check_number, nearest
from fairgenml.metrics._names import FAIRNESS, GAPS, check_metric


@dataclass(frozen=True)
class Bound:
    """One side of a constraint: the highest or the lowest value that a metric may have."""

    metric: str
    attribute: str | None  # None for the intersections
    limit: float
    upper: bool
    room: float  # the width of the range of values that the constraint allows

    @property
    def subject(self) -> str:
        return self.metric if self.attribute is None else f"{self.metric}[{self.attribute}]"

    @property
    def limits_unfairness(self) -> bool:
        """Whether it is an upper bound on a gap or a lower bound on a ratio, and not the far end of a range."""
        return self.metric in FAIRNESS and self.upper == (self.metric in GAPS)

    def excess(self, value: Any) -> Any:
        """How far a value is on the wrong side; negative inside the bound."""
        return value - self.limit if self.upper else self.limit - value

    def holds(self, value: float) -> bool:
        """A value exactly on the bound holds, whatever the rounding; an undefined one does not."""
        return bool(self.excess(value) <= 1e-12)

    def __str__(self) -> str:
        return f"{self.subject} {'<=' if self.upper else '>='} {self.limit:g}"


def parse_constraints(constraints: Any, attributes: list[str]) -> list[Bound]:
    if constraints is None:
        return []
    if not isinstance(constraints, Mapping):
        raise InputError(f'constraints must be a mapping such as {{"dp": 0.02}}, not {constraints!r}.')
    bounds = []
    for subject, given in constraints.items():
        metric, attribute = subject if isinstance(subject, tuple) and len(subject) == 2 else (subject, None)
        metric, attribute = check_metric(metric, "constraints"), None if attribute is None else str(attribute)
        if attribute is not None and attribute not in attributes:
            raise InputError(
                f"constraints names {attribute!r}, which is not a sensitive attribute. {nearest(attribute, attributes)}"
            )
        if attribute is not None and metric not in FAIRNESS:
            raise InputError(f"{metric} is taken over all rows, not by attribute. Use the key {metric!r} alone.")
        least = -1.0 if metric == "mcc" else 0.0
        if isinstance(given, tuple | list) and len(given) == 2:
            low, high = given
        else:
            low, high = (None, given) if metric in GAPS else (given, None)
        for limit in [each for each in (low, high) if each is not None] or [None]:
            check_number(f"The bound on {metric}", limit, least, 1)
        room = (1.0 if high is None else high) - (least if low is None else low)
        if room < 0:
            raise InputError(f"The range {given!r} for {metric} is empty. Give it as (lowest, highest).")
        sides = ((low, False), (high, True))
        bounds += [Bound(metric, attribute, float(limit), upper, room) for limit, upper in sides if limit is not None]
    return bounds
