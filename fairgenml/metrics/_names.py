"""The metrics by name, and what kind each is."""

from fairgenml._errors import InputError, nearest

GAPS = ("dp", "eo", "abroca", "equal_opportunity", "predictive_equality", "predictive_parity")
FAIRNESS = (*GAPS, "dp_ratio")
PERFORMANCE = ("mcc", "tpr", "accuracy", "balanced_accuracy", "f1", "precision", "auc", "selection_rate")
METRICS = (*FAIRNESS, *PERFORMANCE)
FROM_SCORES = ("abroca", "auc")
WITHOUT_OUTCOMES = ("dp", "dp_ratio", "selection_rate")
RATE_GAPS = tuple(name for name in FAIRNESS if name not in FROM_SCORES)  # and the ratio: what a shift is solved for
ON_FAVOURABLE = ("dp_ratio", "selection_rate", "equal_opportunity", "predictive_equality")


def check_metric(name: object, where: str) -> str:
    if name not in METRICS:
        raise InputError(f"{where} names {name!r}, which is not a metric. {nearest(name, METRICS)}")
    return str(name)
