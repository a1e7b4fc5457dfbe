"""A promising change to a genome's keep-rates, read from its out-of-fold scores without fitting anything.

Tilting a group's keep-rates adds about the same amount to the log-odds that a learner gives its members. So try
such additions on the scores at hand, and propose the best. The learner will follow only in part where it cannot see
the groups, so the step is tried at several lengths, and computed anew from each result.
"""

from __future__ import annotations

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fairgenml._types import Array
from fairgenml.metrics._counts import Counts
from fairgenml.metrics._names import FROM_SCORES
from fairgenml.model._calibration import log_odds
from fairgenml.search._objective import badness
from fairgenml.search._sweep import Sweep

_REACH, _POINTS = 5.0, 201  # the grid of log-odds around the threshold
_BLUR = 0.15  # in log-odds; a step should not rest on single rows
_CANDIDATES, _KEPT, _ROUNDS = 120, 15, 20
_RIDGE = 0.002


def guided_step(sweep: Sweep, chosen: int, estimate: Array) -> list[float]:
    """The change to the offset and to each level's tilt. `estimate` is the one at the `chosen` threshold."""
    objective, counts, n_cells = sweep.objective, sweep.counts, sweep.groups.n_cells
    grid = np.linspace(-_REACH, _REACH, _POINTS)
    distance = log_odds(sweep.scores) - log_odds(sweep.thresholds[chosen])
    along = Counts.sweep(sweep.y, distance, sweep.cell, n_cells, grid).scaled(1 / sweep.repeats)
    tp, fp = (
        gaussian_filter1d(part, _BLUR / (grid[1] - grid[0]), axis=0, mode="nearest") for part in (along.tp, along.fp)
    )
    design = np.column_stack([np.ones(n_cells), sweep.groups.level_membership()])
    cells = np.arange(n_cells)

    def respond(steps: Array) -> Array:
        """The entries of an estimate after each step; 0 for those that a step is not expected to change."""
        place = np.clip((_REACH - steps @ design.T) / (grid[1] - grid[0]), 0, _POINTS - 1.001)
        low, rest = place.astype(int), place % 1
        moved = [part[low, cells] * (1 - rest) + part[low + 1, cells] * rest for part in (tp, fp)]
        shifted = Counts(moved[0], moved[1], counts.positives, counts.negatives)
        wanted: list[tuple[str | None, str | None, float]] = [("mcc", None, 0.0)]
        wanted += [(None if term.function else term.name, None, objective.shrink) for term in objective.terms]
        wanted += [(bound.metric, bound.attribute, 0.0) for bound in objective.bounds]
        return np.column_stack(
            [
                np.zeros(len(steps))
                if metric is None or metric in FROM_SCORES
                else objective.comparisons[attribute].measure(metric, shifted, shrink)
                for metric, attribute, shrink in wanted
            ]
        )

    size = design.shape[1]
    correction = estimate - respond(np.zeros((1, size)))[0]
    # Tilting a large level discards more rows. Moving every group alike is the threshold's job, and is free.
    weights = _RIDGE * np.sqrt(counts.rows @ design / counts.rows.sum()) * (np.arange(size) > 0)
    generator = np.random.default_rng(0)
    best, centre, spread = np.zeros(size), np.zeros(size), np.full(size, 0.5)
    for _ in range(_ROUNDS):  # the cross-entropy method
        steps = np.vstack([best, centre, centre + spread * generator.standard_normal((_CANDIDATES, size))])
        losses = badness(objective.ranks(respond(steps) + correction)) + steps**2 @ weights
        kept = steps[np.argsort(losses, kind="stable")[:_KEPT]]
        spread = 0.5 * spread + 0.5 * np.sqrt(((kept - centre) ** 2).mean(axis=0))
        best, centre = kept[0], kept.mean(axis=0)
    if objective.tune_threshold:
        best[0] = 0.0
    return best.round(2).tolist()
