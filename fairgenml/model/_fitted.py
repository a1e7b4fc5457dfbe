"""All that a finished search leaves behind."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.model._predictor import Predictor


@dataclass(frozen=True)
class Fitted:
    """The result of a search: the model, the baseline, and how they were found."""

    predictor: Predictor
    baseline: Predictor
    instance_mask: Array
    trials: pd.DataFrame
    front: pd.DataFrame
    record: Json  # plain data: the settings, the run, the training data's description, the winner and the warnings
