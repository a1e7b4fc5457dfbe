"""How much a model leans on each column: how far its log-odds move, on average, when a row takes another's value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._types import Array
from fairgenml.data._percentiles import PERCENTILES, invent_rows
from fairgenml.learners._log_odds import log_odds
from fairgenml.model._current import CurrentModel
from fairgenml.model._predictor import Predictor

_SCORED_ROWS, _MOST_ROWS = 20_000, 1_000  # in all, and for one column; the shares are then good to about a point


def importances(predictor: Predictor) -> Array:
    """Shares of 1 for all columns of X, on rows that are invented from each used column's percentiles."""
    shares = _shares(predictor.margin, invent_rows(predictor.distributions, _rows_for(len(predictor.columns))))
    by_name = dict(zip((column.name for column in predictor.columns), shares, strict=True))
    return np.array([by_name.get(name, 0.0) for name in predictor.names])


def importances_of_current(current: CurrentModel, X: pd.DataFrame | Array) -> Array:
    """For a user's classifier, which takes X as it came, they are measured on a sample of its rows."""
    rows = np.random.default_rng(0).permutation(len(X))[: _rows_for(X.shape[1])]
    return _shares(lambda table: log_odds(current.output(table)[0]), X.take(rows, axis=0))


def _rows_for(columns: int) -> int:
    return int(np.clip(_SCORED_ROWS // columns, PERCENTILES, _MOST_ROWS))


def _shares(margin: Callable[[Any], Array], rows: pd.DataFrame | Array) -> Array:
    before, others, moves = margin(rows), np.roll(np.arange(len(rows)), 1), []
    for position in range(rows.shape[1]):
        swapped = rows.copy()
        if isinstance(swapped, pd.DataFrame):
            swapped.isetitem(position, swapped.iloc[others, position].set_axis(swapped.index))
        else:
            swapped[:, position] = swapped[others, position]
        moves.append(np.abs(margin(swapped) - before).mean())
    return np.array(moves) / (sum(moves) or 1)
