"""The threshold at which a model gives the favourable outcome to a chosen share of some rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from fairgenml._errors import InputError, check_number, warn
from fairgenml.data._frames import as_series, check_aligned, indexed_like
from fairgenml.data._weights import check_weights
from fairgenml.metrics._matching import cut_selecting
from fairgenml.model._predictor import Predictor

_NOTICEABLE = 0.005  # a miss of the selection rate that ties cause


def threshold_selecting(predictor: Predictor, rate: float, X: Any, sample_weight: Any) -> float:
    """It lies midway between two rows' probabilities, so that no rounding moves one of them across it."""
    check_number("selection_rate", rate, 0, 1)
    if X is None:
        raise InputError("selection_rate is a share of some rows. Pass them as X: recent applicants serve best.")
    frame, weights = predictor.frame(X), np.ones(0)
    if sample_weight is not None:
        given = as_series(sample_weight, "sample_weight")
        check_aligned(X=indexed_like(X, frame), sample_weight=indexed_like(sample_weight, given))
        weights = check_weights(given)
    if not len(frame):
        raise InputError("X has no rows, so no share of them can be selected. Pass some, or give the threshold itself.")
    weights = weights if len(weights) else np.ones(len(frame))
    probability, favours = predictor.probability(frame), predictor.labels.favours_positive
    share = rate if favours else 1 - rate
    if share in (0, 1):
        return 1.0 - share
    threshold = cut_selecting(share, probability[weights > 0], weights[weights > 0])
    if threshold is None:
        raise InputError("All rows of X have the same probability, so no threshold divides them. Pass more rows.")
    reached = float(np.average((probability >= threshold) == favours, weights=weights))
    if abs(reached - rate) > _NOTICEABLE:
        warn(
            f"The nearest threshold selects {reached:.1%} of these {len(frame):,} rows, not {rate:.1%}: they are too "
            "few, or too many have the same probability."
        )
    return threshold
