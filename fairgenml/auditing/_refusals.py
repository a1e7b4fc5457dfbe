"""How often a model gives each reason to those of the audited rows that it refuses."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks
from fairgenml._types import Json
from fairgenml.auditing._grouping import Output
from fairgenml.auditing._people import People
from fairgenml.data._schema import encode
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.model._centres import affordable_rows
from fairgenml.model._predictor import Predictor
from fairgenml.model._reasons import BLANK, Reasons
from fairgenml.model._wording import Wording

_TOP, _MOST_ROWS = 4, 1_000


def count_reasons(
    predictor: Predictor, frame: pd.DataFrame, people: People, model: Output, wording: Wording
) -> Json | None:
    """On a sample. None unless the model knows which outcome people want, and refuses more than a few."""
    labels = predictor.labels
    refused = np.flatnonzero((model.selected != labels.favours_positive) & (people.weights > 0))
    if labels.favourable is None or len(refused) < FEWEST_PEOPLE:
        return None
    rows = np.random.default_rng(0).permutation(refused)[: min(affordable_rows(predictor.parts), _MOST_ROWS)]
    # The frame has the model's names by now, and may have more columns than an array that it was fitted on.
    X = frame.iloc[rows] if predictor.named else frame.iloc[rows][predictor.names]
    silent = Remarks(silent=True)  # and no check of the batch, since refused rows are unlike the usual ones
    lines = Reasons.of(predictor, X, encode(X, predictor.columns, silent), X.index, wording, silent).details(_TOP)
    share = people.weights[rows][lines.index] / people.weights[rows].sum()
    kinds = {"first": lines["rank"] == 1, "given": True, "blank": lines["value"].astype(str) == BLANK}
    shares = pd.DataFrame({kind: np.where(holds, share, 0) for kind, holds in kinds.items()})
    table = shares.groupby(lines["reason"].to_numpy()).sum().sort_values(["first", "given"], ascending=False)
    columns = {reason: list[str]() for reason in (*wording.usual, *wording.if_blank)}
    for column, *texts in zip(predictor.columns, *wording, strict=True):
        for text in set(texts):
            columns[text].append(column.name)
    counted = [{"reason": reason, "columns": columns[reason]} | row for reason, row in table.to_dict("index").items()]
    return {"refused": len(refused), "explained": len(rows), "top": _TOP, "reasons": counted}
