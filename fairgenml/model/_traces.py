"""A model's columns as far as its learners show them, for a model of format 1 to 4, which stores no percentiles."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from fairgenml._types import Array, Json
from fairgenml.data._percentiles import PERCENTILES
from fairgenml.model._predictor import Predictor

_SHARES = (np.arange(PERCENTILES) + 0.5) / PERCENTILES
_DEVIATIONS = {"standard": 1.0, "robust": 1.35, "minmax": 7.0}  # in each scaler's spread, were the column normal


def guess_distributions(predictor: Predictor, genome: Json) -> list[list[float]]:
    """Categories follow Zipf's law. Numbers are normal about their scaler's centre, or else lie where trees split."""
    described = genome.get("members", [genome])
    scalers = [each["preprocessing"].get("scaler") for each in described for _ in range(each.get("fits", 1))]
    guesses = [_zipf(len(each.categories)) if each.categories else None for each in predictor.columns]
    for (learner, columns), scaler in zip(predictor.members, scalers, strict=False):
        for own, position in enumerate(columns if scaler and learner.preparation else ()):
            if guesses[position] is None and (steps := learner.preparation):
                guesses[position] = steps.fills[own] + ndtri(_SHARES) * steps.spreads[own] / _DEVIATIONS[scaler]
    return [
        (_about(points) if guess is None else guess).tolist()
        for guess, points in zip(guesses, split_points(predictor), strict=True)
    ]


def split_points(predictor: Predictor) -> list[Array]:
    """For each column, the values at which any tree divides it, or at which a learner fills it in."""
    features, points = [np.empty(0, int)], [np.empty(0)]
    for learner, columns in predictor.members:
        steps, sources = learner.preparation, np.array(columns)
        if steps:
            features.append(sources)
            points.append(np.array(steps.fills))
        if learner.layout is not None or (steps and any(steps.centres)):
            continue  # its trees, if any, see other numbers
        sources = sources.repeat(steps.widths) if steps else sources
        for tree in learner.trees():
            features.append(sources[tree.features])
            points.append(tree.thresholds)
    for tree in predictor.rule.shift.learner.trees() if predictor.rule.shift else ():
        features.append(tree.features)
        points.append(tree.thresholds)
    feature, point = np.concatenate(features), np.concatenate(points)
    usable = np.abs(point) < np.finfo(np.float32).max  # LightGBM parts the missing from the rest at infinity
    return [point[usable & (feature == position)] for position in range(len(predictor.columns))]


def _zipf(categories: int) -> Array:
    weights = 1 / np.arange(1, categories + 1)
    return np.searchsorted(np.cumsum(weights) / weights.sum(), _SHARES).astype(float)


def _about(points: Array) -> Array:
    """With some values beyond the first and the last of them."""
    points = points if len(points) else np.zeros(1)
    beyond = max(np.ptp(points) / 10, np.abs(points).max() / 10, 0.5)
    return np.quantile([points.min() - beyond, *points, points.max() + beyond], _SHARES)
