"""The metrics by name, and what kind each is."""

from collections.abc import Sequence

from fairgenml._errors import InputError, nearest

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
