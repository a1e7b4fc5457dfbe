"""All that a finished search leaves behind."""

from __future__ import annotations

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.data._row_digests import RowDigests
from fairgenml.model._current import CurrentModel
from fairgenml.model._importances import importances
from fairgenml.model._predictor import Predictor
from fairgenml.model._record import Record
from fairgenml.model._traces import guess_distributions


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

    @property
    def distributions(self) -> Sequence[Sequence[float]]:
        """The percentiles of the model's columns, or for an earlier format a guess of them."""
        return self.predictor.distributions or guess_distributions(self.predictor, self.record.winner.genome)

    @cached_property
    def importances(self) -> Array:
        return importances(self.predictor, self.distributions)

    @cached_property
    def baseline_importances(self) -> Array:
        first = {"preprocessing": json.loads(self.trials["params"].iloc[0])}
        return importances(self.baseline, self.baseline.distributions or guess_distributions(self.baseline, first))

    def at_threshold(self, threshold: float) -> Fitted:
        predictor = copy.copy(self.predictor)
        predictor.threshold = threshold
        return replace(self, predictor=predictor).recorded()

    def recorded(self) -> Fitted:
        """With a record that knows the threshold which the predictor has now."""
        return replace(self, record=replace(self.record, winner=self.record.winner.at(self.predictor.threshold)))
