"""Solve for the weights of a shift, by making the decision smooth and following the slopes of the counts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from fairgenml._types import Array
from fairgenml.decision._margins import limits_unfairness, margin, within_reach
from fairgenml.decision._noise import NoisyGap
from fairgenml.decision._objective import FIRM_PRICE, MARGIN_PRICE, PENALTIES, Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._sweep import Sweep
from fairgenml.decision._weights import Weights
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Comparison, Counts, performance
from fairgenml.metrics._fitness import Term
from fairgenml.metrics._names import FROM_SCORES, RATE_GAPS

_MOST_ROWS = 6_000  # that give the slopes; the levels of the counts come from all rows
_RIDGE = 3.0  # over the rows: the fitness that a shift of one unit of log-odds must gain
_INTERSECTION_RIDGE = 4.0  # times that, so that an intersection departs from its levels only where that pays
_LEAST_SPREAD, _LARGEST = 0.02, 6.0  # a rare output is not scaled up without end, nor is a coefficient
_LITTLE_NOISE = 0.05  # of the standard errors: rounds off the corners of a gap, on which SLSQP would stall
_FITNESS_NOISE = 0.4  # of the standard errors; with all of it, small groups would hide the gaps between large ones
_SAFETY = 5e-4  # inside each limit, since hard counts move in steps
_DIFFERENCE = 1e-4  # the step of the finite differences
_SCALE, _TOLERANCE = 20.0, 4e-4  # SLSQP starts from a curvature of 1, and stops at a gain of 0.00002 in fitness

# A figure, from counts by cell and in total. Both have one row for a point, and one for a small step in each
# coefficient, so the result holds the figure and its slopes.
Figure = Callable[["Rates", Counts], Array]


class Rates:
    """Counts by cell, with the groups' rates that have been worked out from them."""

    def __init__(self, by_cell: Counts) -> None:
        self._by_cell = by_cell
        self._by_group: dict[int, Counts] = {}
        self._known: dict[tuple[int, str, float], list[Array]] = {}

    def behind(self, comparison: Comparison, metric: str, shrink: float) -> list[Array]:
        if id(comparison) not in self._by_group:
            self._by_group[id(comparison)] = self._by_cell.merged(comparison.membership)
        if (key := (id(comparison), metric, shrink)) not in self._known:
            by_group = self._by_group[id(comparison)].toward(comparison.favours_positive or metric != "dp_ratio")
            rates = (comparison.rates(rate, by_group, shrink) for rate in comparison.rates_behind(metric))
            self._known[key] = [np.where(np.isnan(each), 0.0, each) for each in rates]
        return self._known[key]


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
        self._spread = np.maximum(np.sqrt(stands_for @ slopes**2 / stands_for.sum()), _LEAST_SPREAD)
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

    def solve(self, objective: Objective, weights: Weights, softness: float, steps: int, spare: float = 0.0) -> Weights:
        """Improve `weights` in at most so many steps, with the decision blurred by `softness`, in log-odds.

        It stays `spare` inside every limit.
        """
        here = Sweep(weights.apply(self._out_of_fold), objective, np.array([0.5]))
        fitness, limits = _fitness(here), _limits(here)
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
            values[1:, 0] += spare
            values[0] += np.append(self._ridge @ coefficients**2, 2 * self._ridge * coefficients)
            return values

        best = _minimise(figures, np.array([price for _, price in limits]), start, steps)
        return weights._replace(coefficients=tuple((best / self._spread).round(5).tolist()))

    def _counts(self, coefficients: Array, softness: float) -> Array:
        """A row for the coefficients as they are, and one for a small step in each."""
        steepness = np.tanh((self._start + self._slopes @ coefficients.astype(np.float32)) / (2 * softness))
        selected = (1 + steepness) / 2 * self._stands_for
        change = (1 - steepness**2) / (4 * softness) * self._stands_for
        self._weighted.data = change[self._weighted.indices]
        counts = np.concatenate([self._by_cell @ selected, self._expected @ selected], dtype=float)
        slopes = np.vstack([self._weighted @ self._slopes, self._expected * change @ self._slopes], dtype=float)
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


def _fitness(here: Sweep) -> Figure:
    """A gap that does not follow from counts is left as it is; for such a performance metric, MCC stands in."""
    objective = here.objective
    terms = [
        term if term.fairness or term.from_counts else Term("mcc", term.weight, fairness=False)
        for term in objective.terms
    ]
    sides = {True: objective.alpha, False: 1 - objective.alpha}
    parts = [
        (
            sides[term.fairness] * term.weight / sum(each.weight for each in terms if each.fairness == term.fairness),
            term,
        )
        for term in terms
        if term.from_counts and sides[term.fairness]
    ]
    figures = [(weight, term, _term(here, term, objective.shrink)) for weight, term in parts]
    return lambda rates, total: sum((weight * term.loss(f(rates, total)) for weight, term, f in figures), 0 * total.tp)


def _term(here: Sweep, term: Term, shrink: float) -> Figure:
    """A gap counts as its mean over redrawn rates, so that the solver does not chase the noise of small groups."""
    if not term.fairness:
        return _performance(here, term.name)
    comparison = here.objective.comparisons[None]
    noisy = NoisyGap.of(comparison, term.name, here.counts, shrink).scaled(_FITNESS_NOISE)
    return _gap(comparison, term.name, noisy, 0.0, shrink)


def _limits(here: Sweep) -> list[tuple[Figure, float]]:
    """Each figure that must stay below 0, with the price of its excess."""
    objective, mcc = here.objective, _performance(here, "mcc")
    # The floor implies the least MCC, which matters only against a bound that the floor would give way to.
    least = [(objective.floor, PENALTIES.below_floor)] * bool(objective.floor)
    if objective.bounds or not objective.floor:
        least.append((objective.least_mcc, PENALTIES.below_least_mcc))
    limits: list[tuple[Figure, float]] = [
        (_excess(Bound("mcc", None, at, False, 1.0), mcc), price) for at, price in least
    ]
    for bound in objective.bounds:
        if bound.metric in FROM_SCORES or (bound.metric in RATE_GAPS and not limits_unfairness(bound)):
            continue
        if bound.metric not in RATE_GAPS:
            distance = margin(here, bound).required[0]
            limits.append((_excess(bound, _performance(here, bound.metric), distance), PENALTIES.violation))
            continue
        comparison = objective.comparisons[bound.attribute]
        noisy = NoisyGap.of(comparison, bound.metric, here.counts)
        observed = _gap(comparison, bound.metric, noisy.scaled(_LITTLE_NOISE), 0.0)
        if not objective.caution * bound.room:
            limits.append((_excess(bound, observed), PENALTIES.violation))
            continue
        noisy, most = within_reach(noisy, bound, objective.caution)
        cautious = _excess(bound, _gap(comparison, bound.metric, noisy, objective.caution))
        limits += [
            (_excess(bound, observed), PENALTIES.violation),
            (cautious, MARGIN_PRICE),
            (_lesser(cautious, _excess(bound, observed, most[0])), FIRM_PRICE),
        ]
    if objective.most_unfairness is not None:
        limits.append((_unfairness_over(here, objective.most_unfairness), PENALTIES.violation))
    return limits


def _unfairness_over(here: Sweep, limit: float) -> Figure:
    """The fitness's whole unfairness, moved to equal the observed one at the start."""
    fair = Sweep(here.out_of_fold, replace(here.objective, alpha=1.0), here.thresholds)
    smooth, observed = _fitness(fair), here.table["unfairness"][0]
    bias = observed - smooth(Rates(here.counts), here.counts.total())[0]
    return lambda *counts: smooth(*counts) + bias - limit


def _gap(comparison: Comparison, metric: str, noisy: NoisyGap, caution: float, shrink: float = 0.0) -> Figure:
    """The noise stays that of the start, or the solver would shrink it by selecting nobody."""

    @lru_cache(1)  # two limits may share it
    def figure(by_cell: Rates) -> Array:
        loss = noisy.cautious_near(by_cell.behind(comparison, metric, shrink), caution)
        return 1 - loss if noisy.ratio else loss

    return lambda by_cell, _: figure(by_cell)


def _performance(here: Sweep, metric: str) -> Figure:
    return lambda _, total: performance(metric, total, here.objective.comparisons[None].favours_positive)


def _excess(bound: Bound, figure: Figure, distance: float = 0.0) -> Figure:
    return lambda *counts: bound.excess(figure(*counts)) + distance + _SAFETY


def _lesser(first: Figure, second: Figure) -> Figure:
    return lambda *counts: np.minimum(first(*counts), second(*counts))
