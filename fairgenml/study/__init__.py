"""Repeated cross-validation experiments, and paired statistics on their results."""

from fairgenml.study._comparison import Comparison, compare
from fairgenml.study._experiment import estimate_cost, run_experiment
from fairgenml.study._store import read_predictions

__all__ = ["Comparison", "compare", "estimate_cost", "read_predictions", "run_experiment"]
