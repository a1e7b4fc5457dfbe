"""Contributions and reasons as tables."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number, listing
from fairgenml._types import Array
from fairgenml.model._predictor import Predictor

_BASE = "base"
_LEAST_HARM = 1e-9  # in log-odds; less is rounding
_MOST_REASONS = 10_000  # as many as a table may have columns


def contributions_table(predictor: Predictor, X: Any) -> pd.DataFrame:
    remarks = Remarks()
    matrix, index = predictor.inputs.encode(X, remarks)
    found, names = predictor.contributions(matrix, remarks), [column.name for column in predictor.columns]
    values = np.column_stack([found.parts, np.full(len(index), found.base)])
    return pd.DataFrame(values, index, [*names_beside([_BASE], names, remarks), _BASE])


def check_top(top: Any, what: str = "top") -> None:
    check_number(what, top, 1, _MOST_REASONS, whole=True)


def reasons_table(predictor: Predictor, matrix: Array, index: pd.Index, top: int, remarks: Remarks) -> pd.DataFrame:
    """Only a column that harms is a reason, so a row may have fewer than `top`."""
    labels = predictor.labels
    if labels.favourable_is_open:
        raise InputError(
            f"Reasons count against the outcome that people want, and the labels {listing(labels.classes)} do not say "
            "which that is. Fit with favourable_label."
        )
    if labels.favourable is None:
        remarks.notice(f"The reasons are those against {labels.names[1]!r}. Fit with favourable_label to choose.")
    harm = predictor.contributions(matrix, remarks).parts * (-1 if labels.favours_positive else 1)
    order = np.argsort(-harm, axis=1, kind="stable")[:, :top]
    names = np.array([column.name for column in predictor.columns], object)
    reasons = np.full((len(index), top), None)
    reasons[:, : order.shape[1]] = np.where(
        np.take_along_axis(harm, order, axis=1) > _LEAST_HARM, names[order], reasons[:, :1]
    )
    return pd.DataFrame(reasons, index, [f"reason_{place + 1}" for place in range(top)], dtype=object)


def names_beside(reserved: Collection[str], names: list[str], remarks: Remarks) -> list[str]:
    """The columns' names, with underscores after any that an output already has."""
    given = []
    for name in names:
        own = name
        while own in reserved or (own != name and own in names):
            own += "_"
        if own != name:
            remarks.notice(f"The column {name!r} is called {own!r} here, since its own name is taken.")
        given.append(own)
    return given
