"""Every metric, defined once. The fitness, constraints, the audit and the report all read `DEFINITIONS`.

To add a metric that follows from confusion counts, add an entry there:

- a measure of performance gives its one rate in `rates`, or else a `formula`;
- a gap gives the `rates` that it compares between groups.

A rate that is not yet in `RATES` goes there first. ABROCA, AUC, KS, the ratio and the cost also have code of their own.
An audit's metrics draw from one seeded generator, so a new gap moves the later ones' p-values within their noise.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from fairgenml._errors import InputError, check_number, nearest
from fairgenml._types import Array

if TYPE_CHECKING:
    from fairgenml.metrics._counts import Counts

_COSTS_EXAMPLE = 'error_costs={"fp": 1, "fn": 5}'


class Proportion(NamedTuple):
    """A rate: the `hits` among some of the rows."""

    hits: Callable[[Counts], Array]  # a sum of some of tp, fp, fn and tn
    among: Literal["rows", "positives", "negatives", "predicted_positives", "predicted_negatives"]
    title: str  # of a column in a report

    @property
    def among_predicted(self) -> bool:
        """Whether the decisions choose the rows that it is taken over."""
        return self.among.startswith("predicted_")

    @property
    def basis(self) -> str:
        """What a group needs `min_group_size` of, for the rate to enter a gap: rows, positives or negatives."""
        return self.among.removeprefix("predicted_")


RATES = {
    "selection_rate": Proportion(lambda c: c.tp + c.fp, "rows", "Selection rate"),
    "base_rate": Proportion(lambda c: c.positives, "rows", "Observed rate"),
    "accuracy": Proportion(lambda c: c.tp + c.negatives - c.fp, "rows", "Accuracy"),
    "tpr": Proportion(lambda c: c.tp, "positives", "TPR"),
    "fpr": Proportion(lambda c: c.fp, "negatives", "FPR"),
    "precision": Proportion(lambda c: c.tp, "predicted_positives", "Precision"),
}
# Where people want the negative class, a gap that is `on_favourable` compares the second rate in place of the first.
WITH_CLASSES_SWAPPED = {"tpr": "fpr", "fpr": "tpr"}


@dataclass(frozen=True)
class Metric:
    """A gap is the highest group's rate minus the lowest's, and of several rates the largest such difference."""

    name: str
    kind: Literal["gap", "ratio", "performance"]
    title: str  # in a report
    _: KW_ONLY
    rates: tuple[str, ...] = ()  # keys of RATES
    # Its numerator and denominator, from the counts of all rows. It is undefined where the denominator is 0.
    formula: Callable[[Counts], tuple[Array, Array | float]] | None = None
    span: tuple[float, float] = (0.0, 1.0)  # its lowest and highest value
    lower_is_better: bool = False  # of a measure of performance; of a gap it always is
    from_scores: bool = False  # whether it needs scores, and no cut changes it
    on_favourable: bool = False  # whether it counts the outcome that people want, in place of the positive class
    # True if it counts both kinds of error, as accuracy does. Its best cut then serves even below the floor on MCC.
    prices_errors: bool = False
    acronym: bool = False  # whether its name is written in capitals


def _mcc(c: Counts) -> tuple[Array, Array]:
    """It is 0, as in scikit-learn, where all decisions are alike."""
    margins = c.predicted_positives * c.predicted_negatives * c.positives * c.negatives
    return c.tp * c.tn - c.fp * c.fn, np.sqrt(np.where(margins > 1e-18, margins, np.inf))


_ENTRIES = (  # in the order of an audit's tables
    Metric("dp", "gap", "Demographic parity gap (DP)", rates=("selection_rate",), acronym=True),
    Metric("eo", "gap", "Equalised odds gap (EO)", rates=("tpr", "fpr"), acronym=True),
    Metric("abroca", "gap", "Area between ROC curves (ABROCA)", from_scores=True, acronym=True),
    Metric("equal_opportunity", "gap", "Equal opportunity gap", rates=("tpr",), on_favourable=True),
    Metric("predictive_equality", "gap", "Predictive equality gap", rates=("fpr",), on_favourable=True),
    Metric("predictive_parity", "gap", "Precision gap", rates=("precision",)),
    Metric("dp_ratio", "ratio", "Lowest impact ratio", rates=("selection_rate",), on_favourable=True),
    Metric("mcc", "performance", "Matthews correlation (MCC)", formula=_mcc, span=(-1.0, 1.0), acronym=True),
    Metric("tpr", "performance", "True positive rate (TPR)", rates=("tpr",), acronym=True),
    Metric("accuracy", "performance", "Accuracy", rates=("accuracy",), prices_errors=True),
    Metric(
        "balanced_accuracy",
        "performance",
        "Balanced accuracy",
        formula=lambda c: (c.rate("tpr") + 1 - c.rate("fpr"), 2),
        prices_errors=True,
    ),
    Metric(
        "f1",
        "performance",
        "F1",
        formula=lambda c: (2 * c.tp, c.predicted_positives + c.positives),
        prices_errors=True,
        acronym=True,
    ),
    Metric("precision", "performance", "Precision", rates=("precision",)),
    Metric("auc", "performance", "Area under the ROC curve (AUC)", from_scores=True, acronym=True),
    Metric("ks", "performance", "Kolmogorov–Smirnov statistic (KS)", from_scores=True, acronym=True),
    Metric("selection_rate", "performance", "Selection rate", rates=("selection_rate",), on_favourable=True),
    Metric(
        "cost", "performance", "Mean cost of a decision", span=(0.0, np.inf), lower_is_better=True, prices_errors=True
    ),
)
DEFINITIONS = {metric.name: metric for metric in _ENTRIES}


def _names(holds: Callable[[Metric], bool]) -> tuple[str, ...]:
    return tuple(metric.name for metric in _ENTRIES if holds(metric))


GAPS = _names(lambda metric: metric.kind == "gap")
FAIRNESS = _names(lambda metric: metric.kind != "performance")
PERFORMANCE = _names(lambda metric: metric.kind == "performance" and metric.name != "cost")
METRICS = (*FAIRNESS, *PERFORMANCE)  # always measured; "cost" is too, where error_costs defines it
RATE_GAPS = _names(lambda metric: metric.kind != "performance" and not metric.from_scores)  # and the ratio
LOWER_IS_BETTER = _names(lambda metric: metric.kind == "gap" or metric.lower_is_better)
FROM_SCORES = _names(lambda metric: metric.from_scores)
WITHOUT_OUTCOMES = _names(lambda metric: metric.rates == ("selection_rate",))
ON_FAVOURABLE = _names(lambda metric: metric.on_favourable)
# The rates that a gap compares and that need outcomes, which an audit gives for each group
OUTCOME_RATES = tuple(
    rate for rate in RATES if rate != "selection_rate" and any(rate in DEFINITIONS[gap].rates for gap in GAPS)
)
ACRONYMS = _names(lambda metric: metric.acronym)
FITNESS = ("fitness", "unfairness", "error")  # the fitness and its two halves, which tables give beside the metrics


def check_metric(name: object, where: str) -> str:
    if not isinstance(name, str) or name not in DEFINITIONS:
        raise InputError(f"{where} names {name!r}, which is not a metric. {nearest(name, DEFINITIONS)}")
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
    """Of a false positive and of a false negative, in any one unit. They define the metric "cost"."""

    fp: float
    fn: float

    def of_all_wrong(self, base_rate: float) -> float:
        """The mean cost if every decision were wrong. Over this, a cost runs from 0 to 1 like any other error."""
        return self.fp * (1 - base_rate) + self.fn * base_rate


def parse_costs(error_costs: Any) -> Costs | None:
    if error_costs is None:
        return None
    if not isinstance(error_costs, Mapping) or set(error_costs) != set(Costs._fields):
        raise InputError(f"error_costs must give both fp and fn, as in {_COSTS_EXAMPLE}, not {error_costs!r}.")
    for name, cost in error_costs.items():
        check_number(f"The cost of {name}", cost, 0)
    if not any(error_costs.values()):
        raise InputError("error_costs are both 0, so no decision costs anything. Raise at least one.")
    return Costs(float(error_costs["fp"]), float(error_costs["fn"]))


def require_costs(costs: Costs | None, metrics: Iterable[str]) -> None:
    if costs is None and "cost" in metrics:
        raise InputError(f"The metric cost needs the cost of each kind of error. Set them, as in {_COSTS_EXAMPLE}.")
