"""Solve for the weights of a shift, by making the decision smooth and following the slopes of the counts."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from fairgenml._types import Array
from fairgenml.decision._figures import Rates, smooth_fitness, smooth_limits, smooth_stride
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._sweep import Sweep
from fairgenml.decision._weights import Weights
from fairgenml.metrics._counts import Counts

_MOST_ROWS = 6_000  # that give the slopes; the levels of the counts come from all rows
_RIDGE = 3.0  # over the rows: the fitness that a shift of one unit of log-odds must gain
_INTERSECTION_RIDGE = 4.0  # times that, so that an intersection departs from its levels only where that pays
_LEAST_SPREAD, _LARGEST = 0.02, 6.0  # a rare output is not scaled up without end, nor is a coefficient
_LEAST_TOTAL = 0.2  # of a row's weights, which is 1 with no shift; the blur stays finite where they cancel
_MOST_STRIDES, _NEARLY = 12, 0.05  # enough to go from selecting 2% to 80%; and how near a full stride counts as one
_DIFFERENCE = 1e-4  # the step of the finite differences
_SCALE, _TOLERANCE = 20.0, 4e-4  # SLSQP starts from a curvature of 1, and stops at a gain of 0.00002 in fitness


class Relaxation:
    """The counts that a shift gives on some out-of-fold scores, as a smooth function of its coefficients.

    Groups' rates are the observed ones, since modelled rates miss on new rows. Performance is that expected under the
    calibrated probability, which overfits less than the labels do.
    """

    def __init__(self, out_of_fold: OutOfFold, start: Weights) -> None:
        assert out_of_fold.membership is not None
        self._out_of_fold = out_of_fold
        rows, stands_for = out_of_fold.thinned(_MOST_ROWS)
        sample = out_of_fold.take(rows)
        self._start, slopes = start.linear(sample)
        self._spread = np.maximum(np.sqrt(stands_for @ slopes[0] ** 2 / stands_for.sum()), _LEAST_SPREAD)
        self._slopes = (slopes / self._spread).astype(np.float32)
        ridge = np.where(out_of_fold.membership.intersections, _INTERSECTION_RIDGE, 1.0)
        self._ridge = _RIDGE / stands_for.sum() * np.concatenate([[0], ridge, ridge])
        # What selecting a row adds to its cell's false or true positives, and to those that are expected in total.
        cells, eta = sample.groups.n_cells, start.calibration(sample.scores)
        self._stands_for = stands_for.astype(np.float32)
        places = (sample.y * cells + sample.groups.cell, np.arange(len(eta)))
        self._by_cell = sparse.csr_array((np.ones(len(eta), np.float32), places), (2 * cells, len(eta)))
        self._weighted = self._by_cell.copy()
        self._expected = np.array([1 - eta, eta], np.float32)

    def solve(
        self, objective: Objective, weights: Weights, softness: float, steps: int, spare: float = 0.0, pull: float = 1.0
    ) -> Weights:
        """Repeat `step` for as long as the selection rate moves as far as a step allows."""
        for _ in range(_MOST_STRIDES):
            weights, held_back = self.step(objective, weights, softness, steps, spare, pull)
            if not held_back:
                break
        return weights

    def step(
        self, objective: Objective, weights: Weights, softness: float, steps: int, spare: float = 0.0, pull: float = 1.0
    ) -> tuple[Weights, bool]:
        """Improve `weights` in at most so many steps, with the decision blurred by `softness`, in log-odds.

        It stays `spare` inside every limit, and weighs the fitness by `pull` against the limits' prices. Selecting
        nobody closes every gap, and is a trap that no slope leads out of. So under a bound on a gap the selection rate
        moves one stride at most; the flag says that it went so far.
        """
        here = Sweep(weights.apply(self._out_of_fold), objective, np.array([0.5]))
        fitness, limits = smooth_fitness(here), smooth_limits(here)
        stride = smooth_stride(here)
        limits += stride
        start, hard = np.array(weights.coefficients) * self._spread, here.counts
        totals = hard.total()
        # Blurring and thinning bias the counts, so they are moved to equal the hard ones at the start.
        bias = np.concatenate([hard.fp[0], hard.tp[0], totals.fp, totals.tp]) - self._counts(start, softness)[0]

        def figures(coefficients: Array) -> Array:
            counts, cells = self._counts(coefficients, softness) + bias, len(hard.positives)
            by_cell = Rates(Counts(counts[:, cells:-2], counts[:, :cells], hard.positives, hard.negatives))
            total = Counts(counts[:, -1], counts[:, -2], totals.positives, totals.negatives)
            values = np.array([figure(by_cell, total) for figure in (fitness, *(each for each, _ in limits))])
            values[np.isnan(values)] = 0
            values[:, 1:] = (values[:, 1:] - values[:, :1]) / _DIFFERENCE
            values[0] *= pull
            values[1:, 0] += spare
            values[0] += np.append(self._ridge @ coefficients**2, 2 * self._ridge * coefficients)
            return values

        best = _minimise(figures, np.array([price for _, price in limits]), start, steps)
        held_back = bool(stride) and figures(best)[-len(stride) :, 0].max() > -_NEARLY
        return weights._replace(coefficients=tuple((best / self._spread).round(5).tolist())), held_back

    def _counts(self, coefficients: Array, softness: float) -> Array:
        """A row for the coefficients as they are, and one for a small step in each.

        The blur is relative to a row's weights. Otherwise the solver would shrink a group's weights until it seemed to
        decide at random there, which closes gaps in the blurred counts only.
        """
        lead, total = self._start + self._slopes @ coefficients.astype(np.float32)
        scale = 1 / np.sqrt(total**2 + _LEAST_TOTAL**2)
        steepness = np.tanh(lead * scale / (2 * softness))
        selected = (1 + steepness) / 2 * self._stands_for
        change = (1 - steepness**2) / (4 * softness) * self._stands_for * scale
        counts = np.concatenate([self._by_cell @ selected, self._expected @ selected], dtype=float)
        slopes = np.zeros((len(counts), len(coefficients)))
        for factor, part in zip((change, -change * lead * total * scale**2), self._slopes, strict=True):
            self._weighted.data = factor[self._weighted.indices]
            slopes += np.vstack([self._weighted @ part, self._expected * factor @ part])
        return np.vstack([counts, counts + _DIFFERENCE * slopes.T])


def _minimise(figures: Callable[[Array], Array], prices: Array, start: Array, steps: int) -> Array:
    """Minimise the first figure while the others stay below 0. Each may pass 0 at its price, so no step is refused."""
    size, seen = len(start), {}

    def at(point: Array) -> Array:
        if (key := point[:size].tobytes()) not in seen:
            seen[key] = figures(point[:size].copy())
        return seen[key]

    limits = {
        "type": "ineq",
        "fun": lambda point: point[size:] - at(point)[1:, 0],
        "jac": lambda point: np.hstack([-at(point)[1:, 1:], np.eye(len(prices))]),
    }
    minimize(
        lambda point: _SCALE * (at(point)[0, 0] + prices @ point[size:]),
        np.append(start, np.maximum(at(start)[1:, 0], 0)),
        jac=lambda point: _SCALE * np.append(at(point)[0, 1:], prices),
        method="SLSQP",
        bounds=[(-_LARGEST, _LARGEST)] * size + [(0, None)] * len(prices),
        constraints=limits,
        options={"maxiter": steps, "ftol": _TOLERANCE},
    )
    # SLSQP may end on a poor point when it runs out of steps, so take the best that it has seen.
    return np.frombuffer(min(seen, key=lambda key: seen[key][0, 0] + prices @ np.maximum(seen[key][1:, 0], 0)))
