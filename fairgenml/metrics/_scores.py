"""A classifier's scores, checked once."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._frames import as_numbers, as_series
from fairgenml.data._labels import Labels
from fairgenml.metrics._roc import Curve

_ROWS_FOR_DIRECTION, _CLEARLY = 50_000, 3  # a sample, and standard errors of an AUC below one half


def score_column(y_score: Any, what: str) -> pd.Series:
    if np.ndim(y_score) == 2 and np.shape(y_score)[1] == 2:
        raise InputError(f"{what} has two columns. Pass the positive class's alone, such as predict_proba(X)[:, 1].")
    given = as_series(y_score, what)
    single = given.dtype.kind == "f" and given.dtype.itemsize == 4  # it stays so, for comparing with a cut-off
    return pd.Series(as_numbers(given, what), given.index, np.float32 if single else float, given.name)


def scores_fall(scores: Array, y: Array | None, selected: Array) -> bool:
    """Whether positive outcomes, or positive decisions, have clearly lower scores than the others."""
    rows = np.random.default_rng(0).choice(len(scores), min(len(scores), _ROWS_FOR_DIRECTION), replace=False)
    for positive in (each[rows] for each in (y, selected) if each is not None):
        if pairs := int(positive.sum()) * int((~positive).sum()):
            guess_error = np.sqrt((len(rows) + 1) / (12 * pairs))  # Mann and Whitney
            if Curve.of(positive, scores[rows]).auc < 0.5 - _CLEARLY * guess_error:
                return True
    return False


def falling_scores(what: str, labels: Labels) -> str:
    return (
        f"{what} holds scores that fall with the positive class, {labels.names[1]!r}, which turns round every figure "
        "that rests on them. Pass that class's own scores, such as 1 - p, or change pos_label."
    )
