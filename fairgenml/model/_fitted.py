"""All that a finished search leaves behind."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from fairgenml._settings import Evolution
from fairgenml._types import Array, Json
from fairgenml.model._predictor import Predictor


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor
    baseline: Predictor
    instance_mask: Array
    trials: pd.DataFrame
    front: pd.DataFrame
    record: Json  # plain data: the settings, the run, the training data's description, the winner and the warnings


def restore_settings(stored: Json) -> Json:
    """The estimator's parameters from their plain form. A user's own objects remain the text that describes them."""

    def tupled(value: Any) -> Any:
        return tuple(value) if isinstance(value, list) else value

    return stored | {
        "constraints": {tupled(subject): tupled(limit) for subject, limit in stored["constraints"] or []} or None,
        "fairness_metrics": tupled(stored["fairness_metrics"]),
        "performance_metrics": tupled(stored["performance_metrics"]),
        "evolution": stored["evolution"] and Evolution(**stored["evolution"]),
        "checkpoint": None,
    }
