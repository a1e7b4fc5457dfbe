"""x"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from fairgenml._errors import InputError, check_number, nearest

GAPS = ("dp", "eo", "abroca", "equal_opportunity", "predictive_equality", "predictive_parity")
FAIRNESS = (*GAPS, "dp_ratio")
PERFORMANCE = ("mcc", "tpr", "accuracy", "balanced_accuracy", "f1", "precision", "auc", "ks", "selection_rate")
METRICS = (*FAIRNESS, *PERFORMANCE)  # always measured; "cost" is too, where error_costs defines it
LOWER_IS_BETTER = (*GAPS, "cost")
FITNESS = ("fitness", "unfairness", "error")
FROM_SCORES = ("abroca", "auc", "ks")
WITHOUT_OUTCOMES = ("dp", "dp_ratio", "selection_rate")
RATE_GAPS = tuple(name for name in FAIRNESS if name not in FROM_SCORES)  # and the ratio
ON_FAVOURABLE = ("dp_ratio", "selection_rate", "equal_opportunity", "predictive_equality")
_EXAMPLE = 'error_costs={"fp": 1, "fn": 5}'


def check_metric(name: object, where: str) -> str:
    if name not in (known := (*METRICS, "cost")):
        raise InputError(f"{where} names {name!r}, which is not a metric. {nearest(name, known)}")
    return str(name)


def check_attribute(attribute: str | None, attributes: Sequence[str], where: str) -> None:
    if attribute is not None and attribute not in attributes:
        raise InputError(
            f"{where} names {attribute!r}, which is not a sensitive attribute. {nearest(attribute, attributes)}"
        )


def subject_of(metric: str, attribute: str | None) -> str:
    """A metric's name in tables, such as dp_ratio[race]. Without an attribute it is over the intersections."""
    return metric if attribute is None else f"{metric}[{attribute}]"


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
