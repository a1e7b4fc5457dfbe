"""How far inside a bound the search stays, so that the bound holds on new rows."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._sweep import Sweep
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Counts, divide
from fairgenml.metrics._names import FROM_SCORES
from fairgenml.metrics._roc import auc_variance, widest_pair

_NOISE_DRAWS = 16  # few, because each is a sweep of every threshold, for every bound and genome


def margin(sweep: Sweep, bound: Bound) -> Array:
    """`caution` standard errors, but at most half of what the constraint allows, or nothing could meet it."""
    error = _score_error(sweep, bound) if bound.metric in FROM_SCORES else _count_error(sweep, bound)
    sides = sum(other.subject == bound.subject for other in sweep.objective.bounds)
    return np.minimum(sweep.objective.caution * np.nan_to_num(error), bound.room / 2 / sides)


def _count_error(sweep: Sweep, bound: Bound) -> Array:
    """The spread, in the harmful direction, of the metric over counts redrawn with binomial noise."""
    comparison, counts = sweep.objective.comparisons[bound.attribute], sweep.counts
    noise = np.random.default_rng(0).standard_normal((4, _NOISE_DRAWS, 1, len(counts.positives)))
    noise /= np.sqrt((noise**2).mean(axis=1, keepdims=True))
    noise = np.concatenate([noise, -noise], axis=1)
    sizes, hits = [], []
    for hit, size, wobble, luck in (
        (counts.tp, counts.positives, *noise[:2]),
        (counts.fp, counts.negatives, *noise[2:]),
    ):
        rate = np.nan_to_num(divide(hit, size))
        sizes.append(np.maximum(size + np.sqrt(size) * wobble, size / 2))
        hits.append(sizes[-1] * np.clip(rate + np.sqrt(rate * (1 - rate) / np.maximum(size, 1)) * luck, 0, 1))
    redrawn = comparison.measure(bound.metric, Counts(*hits, *sizes))
    harm = bound.excess(redrawn) - bound.excess(sweep.metric(bound.metric, bound.attribute))
    return np.sqrt(2 * (np.maximum(harm, 0) ** 2).mean(axis=0))


def _score_error(sweep: Sweep, bound: Bound) -> Array:
    if bound.metric == "auc":
        total = sweep.counts.total()
        return np.sqrt(auc_variance(sweep.metric("auc"), total.positives, total.negatives))
    comparison, curves = sweep.objective.comparisons[bound.attribute], sweep.curves(bound.attribute)
    _, *pair = widest_pair(list(curves.values()), comparison.min_group_size == 0)
    widest = [list(curves)[position] for position in pair]
    aucs = np.array([curves[group].auc for group in widest])
    return np.sqrt(auc_variance(aucs, comparison.positives[widest], comparison.negatives[widest]).sum())
