"""What each kind of wrong decision costs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fairgenml._errors import InputError, check_number

_EXAMPLE = 'error_costs={"fp": 1, "fn": 5}'


class Costs(NamedTuple):
    """Of a false positive and of a false negative, in any one unit."""

    fp: float
    fn: float

    def of_all_wrong(self, base_rate: float) -> float:
        """The mean cost if every decision were wrong. Over this, a cost runs from 0 to 1 like any other error."""
        return self.fp * (1 - base_rate) + self.fn * base_rate


def require_costs(costs: Costs | None, metrics: Iterable[str]) -> None:
    if costs is None and "cost" in metrics:
        raise InputError(f"The metric cost needs the cost of each kind of error. Set them, as in {_EXAMPLE}.")


def parse_costs(error_costs: Any) -> Costs | None:
    if error_costs is None:
        return None
    if not isinstance(error_costs, Mapping) or set(error_costs) != set(Costs._fields):
        raise InputError(f"error_costs must give both fp and fn, as in {_EXAMPLE}, not {error_costs!r}.")
    for name, cost in error_costs.items():
        check_number(f"The cost of {name}", cost, 0)
    if not any(error_costs.values()):
        raise InputError("error_costs are both 0, so no decision costs anything. Raise at least one.")
    return Costs(float(error_costs["fp"]), float(error_costs["fn"]))
