"""All that a finished search leaves behind."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.data._row_digests import RowSketch
from fairgenml.model._current import CurrentModel
from fairgenml.model._importances import importances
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
    training_rows: RowSketch | None = None
    current: CurrentModel | None = None  # the user's baseline; `baseline` is then only the first genome
    recipes: list[Json] | None = None  # for each trial, what is needed to fit it again

    @cached_property
    def importances(self) -> Array:
        return importances(self.predictor)

    @cached_property
    def baseline_importances(self) -> Array:
        return importances(self.baseline)

    def at_threshold(self, threshold: float) -> Fitted:
        predictor = copy.copy(self.predictor)
        predictor.threshold = threshold
        return replace(self, predictor=predictor).recorded()

    def recorded(self) -> Fitted:
        """With a record that knows the threshold which the predictor has now."""
        return replace(self, record=replace(self.record, winner=self.record.winner.at(self.predictor.threshold)))
