"""All that a finished search leaves behind."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.data._row_digests import RowDigests
from fairgenml.model._current import CurrentModel
from fairgenml.model._predictor import Predictor
from fairgenml.model._record import Record


@dataclass(frozen=True)
class Fitted:
    """The result of a search: the model, the baseline, and how they were found."""

    predictor: Predictor
    baseline: Predictor
    instance_mask: Array
    trials: pd.DataFrame
    front: pd.DataFrame
    record: Record
    training_rows: RowDigests | None = None  # a model of format 1 or 2 has none
    current: CurrentModel | None = None  # the user's baseline; `baseline` is then only the first genome
    recipes: list[Json] | None = None  # for each trial, what is needed to fit it again; formats 1 to 3 have none
