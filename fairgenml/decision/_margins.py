"""How far inside a bound the search stays, so that the bound holds on new rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._noise import NoisyGap
from fairgenml.decision._sweep import Sweep
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._names import FAIRNESS, RATE_GAPS

_MOST_REDRAWN = 4_000  # thresholds times groups in one batch, which bounds the memory


class Margin(NamedTuple):
    """Distances from a bound, with one value for each threshold."""

    required: Array  # it counts as part of the bound
    firm: Array  # what is missing of it has a high price in fitness
    wanted: Array  # and of this, a low one
    full: Array  # what `caution` asks for, which a small group may put out of any model's reach


def margin(sweep: Sweep, bound: Bound) -> Margin:
    """`caution` standard errors. For all but a gap they are required, up to half of what the constraint allows."""
    far_end = bound.metric in FAIRNESS and not bound.limits_unfairness
    # A selection rate that is held is at the middle of its range already.
    if not (sweep.objective.bound_caution and bound.room) or far_end or bound.holds_rate:
        return Margin(*np.zeros((4, len(sweep.thresholds))))
    if bound.metric in RATE_GAPS:
        return _gap_margin(sweep, bound)
    if bound.from_baseline is None:
        sides = sum(other.subject == bound.subject and other.from_baseline is None for other in sweep.objective.bounds)
        error = sweep.standard_error(bound.metric, bound.attribute)
    else:
        sides, error = 1, sweep.error_of_loss(bound.metric)
    full = sweep.objective.bound_caution * np.nan_to_num(error)
    required = np.minimum(full, bound.room / 2 / sides)
    return Margin(required, required, required, full)


def within_reach(noisy: NoisyGap, bound: Bound, caution: float) -> tuple[NoisyGap, Array]:
    """The noise, scaled down where even equal rates would not keep the bound surely; and the most firm margin.

    Rates near 0 have less noise. Without the scaling, a search would buy its margin by selecting nobody.
    """
    crowding = noisy.by_chance(caution) / max(bound.room, 1e-9)
    return noisy.scaled(1 / np.maximum(crowding, 1)), bound.room * np.clip(1 - crowding, 1 / 8, 1 / 2)


def _gap_margin(sweep: Sweep, bound: Bound) -> Margin:
    caution, value = sweep.objective.bound_caution, sweep.metric(bound.metric, bound.attribute)
    noisy = sweep.noisy(bound.metric, bound.attribute)
    loss, margins = 1 - value if noisy.ratio else value, np.full((3, len(value)), bound.room / 2)
    near = np.flatnonzero(bound.excess(value) <= max(np.nanmin(bound.excess(value), initial=1), 0))  # others cannot win
    for batch in np.array_split(near, 1 + len(near) * noisy.rates[0].shape[-1] // _MOST_REDRAWN):
        scaled, most = within_reach(noisy.take(batch), bound, caution)
        wanted, full = (np.maximum(each.cautious(caution) - loss[batch], 0) for each in (scaled, noisy.take(batch)))
        margins[:, batch] = np.minimum(wanted, most), wanted, full
    return Margin(np.zeros(len(value)), *margins)
