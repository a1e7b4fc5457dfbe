"""A promising change to a genome's keep-rates, read from its out-of-fold scores without fitting anything.

Tilting a group's keep-rates adds about the same amount to the log-odds that a learner gives its members. So try
such additions on the scores at hand, and propose the best. The learner will follow only in part where it cannot see
the groups, so the step is tried at several lengths, and computed anew from each result.
"""

from __future__ import annotations

from collections.abc import Callable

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
_CANDIDATES, _KEPT, _ROUNDS = 100, 12, 20
_BOLD_RIDGE, _CAREFUL_RIDGE = 0.0007, 0.003


def guided_step(sweep: Sweep, chosen: int, estimate: Array, bold: bool) -> list[float]:
    """The change to the offset and to each level's tilt. `estimate` is the one at the `chosen` threshold.

    A genome that has no tilts yet takes a `bold` step. One that has them is only refined, since a long step from
    strong keep-rates tends to overshoot.
    """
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
    weights = (
        (_BOLD_RIDGE if bold else _CAREFUL_RIDGE)
        * np.sqrt(counts.rows @ design / counts.rows.sum())
        * (np.arange(size) > 0)
    )

    def loss(steps: Array) -> Array:
        return badness(objective.ranks(respond(steps) + correction)) + steps**2 @ weights

    # A generous threshold and a strict one often call for different tilts, so start from both, and from here.
    mcc = sweep.plain("mcc")
    allowed = np.flatnonzero(mcc >= min(max(objective.floor, objective.least_mcc), mcc.max()))
    starts = np.zeros((3, size))
    starts[1:, 0] = log_odds(sweep.thresholds[chosen]) - log_odds(sweep.thresholds[allowed[[0, -1]]])
    found = np.array([_minimise(loss, start) for start in (np.unique(starts, axis=0) if bold else starts[:1])])
    best = found[loss(found).argmin()]
    if objective.tune_threshold:
        # The threshold can make up any common shift, so choose the one that discards the fewest rows: none on average.
        best[0] -= counts.rows @ design @ best / counts.rows.sum()
    return best.round(2).tolist()


def _minimise(loss: Callable[[Array], Array], start: Array) -> Array:
    """The cross-entropy method."""
    generator = np.random.default_rng(0)
    best, centre, spread = start, start, np.full(len(start), 0.5)
    for _ in range(_ROUNDS):
        steps = np.vstack([best, centre, centre + spread * generator.standard_normal((_CANDIDATES, len(start)))])
        kept = steps[np.argsort(loss(steps), kind="stable")[:_KEPT]]
        spread = 0.5 * spread + 0.5 * np.sqrt(((kept - centre) ** 2).mean(axis=0))
        best, centre = kept[0], kept.mean(axis=0)
    return best
