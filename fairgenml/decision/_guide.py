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
from fairgenml.decision._objective import Estimates
from fairgenml.decision._sweep import Sweep
from fairgenml.metrics._counts import Counts
from fairgenml.metrics._names import FROM_SCORES
from fairgenml.model._rule import log_odds

# Log-odds around the threshold. The grid reaches past the strongest tilt, in steps finer than the blur.
_REACH, _POINTS = 5.0, 201
_BLUR = 0.15  # in log-odds; a step should not rest on single rows
# The cross-entropy method keeps about the best tenth, as is usual. Two thousand tries cost less than one fit.
_CANDIDATES, _KEPT, _ROUNDS = 100, 12, 20
# The fitness that a squared unit of tilt must gain to be worth the rows that it discards. A genome that has no tilts
# yet takes a bold step. One that has them is only refined, since a long step from strong keep-rates overshoots.
_BOLD_RIDGE, _CAREFUL_RIDGE = 0.0007, 0.003


def guided_step(sweep: Sweep, estimates: Estimates, chosen: int, bold: bool) -> list[float]:
    """The change to the offset and to each level's tilt, starting from the `chosen` threshold."""
    objective, rows, groups = sweep.objective, sweep.counts.rows, sweep.out_of_fold.groups
    design = np.column_stack([np.ones(groups.n_cells), groups.level_membership()])
    size, counts_after = design.shape[1], _shifted_counts(sweep, chosen)
    unshifted = counts_after(np.zeros((1, groups.n_cells)))

    def forecast(estimate: Array, metric: str | None, attribute: str | None, shrink: float) -> Callable[..., Array]:
        """An estimate as a function of the shifted counts. One that does not follow from counts stays as it is."""
        if metric is None or metric in FROM_SCORES:
            return lambda shifted: np.full(len(shifted.tp), estimate[chosen])
        measure = objective.comparisons[attribute].measure
        correction = estimate[chosen] - measure(metric, unshifted, shrink)  # for the blur and the margin
        return lambda shifted: measure(metric, shifted, shrink) + correction

    mcc = forecast(estimates.mcc, "mcc", None, 0.0)
    terms = [
        forecast(estimate, None if term.function else term.name, None, objective.shrink)
        for estimate, term in zip(estimates.terms, objective.terms, strict=True)
    ]
    bounds = [
        forecast(estimate, bound.metric, bound.attribute, 0.0)
        for estimate, bound in zip(estimates.bounds, objective.bounds, strict=True)
    ]
    # Tilting a large level discards more rows. Moving every group alike is the threshold's job, and is free.
    ridge = (_BOLD_RIDGE if bold else _CAREFUL_RIDGE) * np.sqrt(rows @ design / rows.sum()) * (np.arange(size) > 0)

    def loss(steps: Array) -> Array:
        shifted = counts_after(steps @ design.T)
        after = Estimates(mcc(shifted), [term(shifted) for term in terms], [bound(shifted) for bound in bounds])
        return objective.rank(after).penalised_fitness() + steps**2 @ ridge

    # A generous threshold and a strict one often call for different tilts, so start from both, and from here.
    allowed = sweep.reaching(max(objective.floor, objective.least_mcc))
    starts = np.zeros((3, size))
    starts[1:, 0] = log_odds(sweep.thresholds[chosen]) - log_odds(sweep.thresholds[allowed[[0, -1]]])
    found = np.array([_minimise(loss, start) for start in (np.unique(starts, axis=0) if bold else starts[:1])])
    best = found[loss(found).argmin()]
    if objective.tune_threshold:
        # The threshold can make up any common shift, so choose the one that discards the fewest rows: none on average.
        best[0] -= rows @ design @ best / rows.sum()
    return best.round(2).tolist()


def _shifted_counts(sweep: Sweep, chosen: int) -> Callable[[Array], Counts]:
    """The counts at a threshold, as a smooth function of what is added to each cell's log-odds."""
    grid = np.linspace(-_REACH, _REACH, _POINTS)
    spacing, cells = grid[1] - grid[0], np.arange(sweep.out_of_fold.groups.n_cells)
    along = sweep.out_of_fold.counts(log_odds(sweep.out_of_fold.scores) - log_odds(sweep.thresholds[chosen]), grid)
    blurred = [gaussian_filter1d(part, _BLUR / spacing, axis=0, mode="nearest") for part in (along.tp, along.fp)]

    def counts_after(shifts: Array) -> Counts:
        place = np.clip((_REACH - shifts) / spacing, 0, _POINTS - 1.001)
        low, rest = place.astype(int), place % 1
        tp, fp = (part[low, cells] * (1 - rest) + part[low + 1, cells] * rest for part in blurred)
        return Counts(tp, fp, sweep.counts.positives, sweep.counts.negatives)

    return counts_after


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
