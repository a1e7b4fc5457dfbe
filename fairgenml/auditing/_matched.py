"""The baseline at the model's selection rate, and how surely the model's gaps differ from it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.auditing._intervals import central
from fairgenml.metrics._counts import Counts
from fairgenml.metrics._decisions import Decisions
from fairgenml.metrics._matching import in_line
from fairgenml.metrics._names import RATE_GAPS

_DRAWS = 1_000  # leaves 25 beyond each end of a 95% interval
_PRIOR = 0.25  # rows in each cell of a group's table, as for the change in performance


def at_same_rate(baseline: Decisions, model: Decisions) -> Decisions | None:
    """The baseline's scores, cut to select as many rows as the model does. None without scores that can be cut."""
    if baseline.selected.sum() == model.selected.sum():
        return baseline
    if baseline.scores is None or baseline.scores_fall:
        return None
    return replace(baseline, selected=in_line(baseline.scores, model.y, model.groups.cell) >= 1 - model.selected.mean())


def gap_changes(model: Decisions, other: Decisions, attribute: str | None, rng: np.random.Generator) -> list[Json]:
    """Each of the model's gaps minus the other's, with intervals that use the pairing of their decisions."""
    comparison = model.comparison(attribute)
    place = 8 * model.groups.cell + 4 * model.y + 2 * other.selected + model.selected
    table = comparison.membership.T @ np.bincount(place, minlength=8 * model.groups.n_cells).reshape(-1, 8)
    draws = np.vstack([table[None], rng.gamma(table + _PRIOR, size=(_DRAWS, *table.shape))])
    by_group = replace(comparison, membership=np.eye(len(table)))

    def counts(other_axis: int) -> Counts:
        own: Array = draws.reshape(len(draws), -1, 2, 2, 2).sum(axis=other_axis)
        return Counts(own[..., 1, 1], own[..., 0, 1], own[..., 1, :].sum(axis=-1), own[..., 0, :].sum(axis=-1))

    now, before, rows = counts(3), counts(4), []
    for metric in RATE_GAPS:
        change = by_group.disparity(metric, now) - by_group.disparity(metric, before)
        low, high = central(change[1:])
        ends = {"low": np.minimum(low, change[0]), "high": np.maximum(high, change[0])}
        rows.append({"metric": metric, "change": change[0], **ends})
    return rows
