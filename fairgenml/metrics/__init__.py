"""Gaps between groups, performance, and the fitness that weighs them."""

from fairgenml.metrics._fitness import fitness, scale
from fairgenml.metrics._public import abroca, dp, eo, evaluate, mcc, tpr

__all__ = ["abroca", "dp", "eo", "evaluate", "fitness", "mcc", "scale", "tpr"]
