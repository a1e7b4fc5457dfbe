"""The report's plots, as matplotlib figures. Each takes an `Audit`, or the plain data of its JSON."""

from fairgenml.report._audit_plots import (
    plot_calibration,
    plot_gaps,
    plot_group_rates,
    plot_impact_ratios,
    plot_periods,
    plot_roc,
)
from fairgenml.report._model_plots import (
    plot_alternatives,
    plot_effects,
    plot_importances,
    plot_pareto_front,
    plot_progress,
)

__all__ = [
    "plot_alternatives",
    "plot_calibration",
    "plot_effects",
    "plot_gaps",
    "plot_group_rates",
    "plot_impact_ratios",
    "plot_importances",
    "plot_pareto_front",
    "plot_periods",
    "plot_progress",
    "plot_roc",
]
