"""How far inside a bound the search stays, so that the bound holds on new rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._noise import NoisyGap
from fairgenml.decision._sweep import Sweep
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Counts, divide
from fairgenml.metrics._names import FAIRNESS, FROM_SCORES, GAPS, RATE_GAPS
from fairgenml.metrics._roc import auc_variance, widest_pair

_NOISE_DRAWS = 16  # few, because each is a sweep of every threshold, for every bound and genome
_MOST_REDRAWN = 4_000  # thresholds times groups in one batch, which bounds the memory


class Margin(NamedTuple):
    """Distances from a bound, with one value for each threshold."""

    required: Array  # it counts as part of the bound
    firm: Array  # what is missing of it has a high price in fitness
    wanted: Array  # and of this, a low one
    full: Array  # what `caution` asks for, which a small group may put out of any model's reach


def margin(sweep: Sweep, bound: Bound) -> Margin:
    """`caution` standard errors. For all but a gap they are required, up to half of what the constraint allows."""
    if not sweep.objective.caution * bound.room or (bound.metric in FAIRNESS and not limits_unfairness(bound)):
        return Margin(*np.zeros((4, len(sweep.thresholds))))
    if bound.metric in RATE_GAPS:
        return _gap_margin(sweep, bound)
    error = _score_error(sweep, bound) if bound.metric in FROM_SCORES else _count_error(sweep, bound)
    sides = sum(other.subject == bound.subject for other in sweep.objective.bounds)
    full = np.broadcast_to(sweep.objective.caution * np.nan_to_num(error), len(sweep.thresholds))
    required = np.minimum(full, bound.room / 2 / sides)
    return Margin(required, required, required, full)


def limits_unfairness(bound: Bound) -> bool:
    """Whether it is an upper bound on a gap or a lower bound on a ratio, and not the far end of a range."""
    return bound.metric in FAIRNESS and bound.upper == (bound.metric in GAPS)


def within_reach(noisy: NoisyGap, bound: Bound, caution: float) -> tuple[NoisyGap, Array]:
    """The noise, scaled down where even equal rates would not keep the bound surely; and the most firm margin.

    Rates near 0 have less noise. Without the scaling, a search would buy its margin by selecting nobody.
    """
    crowding = noisy.by_chance(caution) / max(bound.room, 1e-9)
    return noisy.scaled(1 / np.maximum(crowding, 1)), bound.room * np.clip(1 - crowding, 1 / 8, 1 / 2)


def _gap_margin(sweep: Sweep, bound: Bound) -> Margin:
    caution, value = sweep.objective.caution, sweep.metric(bound.metric, bound.attribute)
    noisy = NoisyGap.of(sweep.objective.comparisons[bound.attribute], bound.metric, sweep.counts)
    loss, margins = 1 - value if noisy.ratio else value, np.full((3, len(value)), bound.room / 2)
    near = np.flatnonzero(bound.excess(value) <= max(np.nanmin(bound.excess(value), initial=1), 0))  # others cannot win
    for batch in np.array_split(near, 1 + len(near) * noisy.rates[0].shape[-1] // _MOST_REDRAWN):
        scaled, most = within_reach(noisy.take(batch), bound, caution)
        wanted, full = (np.maximum(each.cautious(caution) - loss[batch], 0) for each in (scaled, noisy.take(batch)))
        margins[:, batch] = np.minimum(wanted, most), wanted, full
    return Margin(np.zeros(len(value)), *margins)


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
