"""The fitness and the limits as the solver sees them: smooth functions of the counts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._margins import margin, within_reach
from fairgenml.decision._noise import NoisyGap
from fairgenml.decision._objective import FIRM_PRICE, FLOOR_PRICE, MARGIN_PRICE, PENALTIES
from fairgenml.decision._sweep import Sweep
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Comparison, Counts
from fairgenml.metrics._fitness import Term
from fairgenml.metrics._names import FROM_SCORES, RATE_GAPS

_LITTLE_NOISE = 0.05  # of the standard errors: rounds off the corners of a gap, on which SLSQP would stall
_FITNESS_NOISE = 0.4  # of the standard errors; with all of it, small groups would hide the gaps between large ones
_STRIDE, _STRIDE_PRICE = 0.4, 1.0  # in log-odds of the selection rate; no gap closes fast enough to pay that price
_TO_THE_MIDDLE = 0.45  # of the range of a selection rate that is held at the baseline's
_SAFETY = 5e-4  # inside each limit, since hard counts move in steps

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


def smooth_fitness(here: Sweep) -> Figure:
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
    comparison = here.objective.comparisons[term.attribute]
    noisy = here.noisy(term.name, term.attribute, shrink).scaled(_FITNESS_NOISE)
    return _gap(comparison, term.name, noisy, 0.0, shrink)


def smooth_limits(here: Sweep) -> list[tuple[Figure, float]]:
    """Each figure that must stay below 0, with the price of its excess."""
    objective, mcc = here.objective, _performance(here, "mcc")
    # The floor implies the least MCC, which matters only against a bound that the floor would give way to.
    least = [(objective.floor, FLOOR_PRICE if objective.bounds else PENALTIES.below_floor)] * bool(objective.floor)
    if objective.bounds or not objective.floor:
        least.append((objective.least_mcc, PENALTIES.below_least_mcc))
    limits: list[tuple[Figure, float]] = [
        (_excess(Bound("mcc", None, at, False, 1.0), mcc), price) for at, price in least
    ]
    for bound in objective.bounds:
        if bound.metric in FROM_SCORES or (bound.metric in RATE_GAPS and not bound.limits_unfairness):
            continue
        if bound.metric not in RATE_GAPS:
            distance = _TO_THE_MIDDLE * bound.room if bound.holds_rate else margin(here, bound).required[0]
            limits.append((_excess(bound, _performance(here, bound.metric), distance), PENALTIES.violation))
            continue
        comparison = objective.comparisons[bound.attribute]
        noisy = here.noisy(bound.metric, bound.attribute)
        observed = _gap(comparison, bound.metric, noisy.scaled(_LITTLE_NOISE), 0.0)
        if not objective.bound_caution * bound.room:
            limits.append((_excess(bound, observed), PENALTIES.violation))
            continue
        noisy, most = within_reach(noisy, bound, objective.bound_caution)
        cautious = _excess(bound, _gap(comparison, bound.metric, noisy, objective.bound_caution))
        limits += [
            (_excess(bound, observed), PENALTIES.violation),
            (cautious, MARGIN_PRICE),
            (_lesser(cautious, _excess(bound, observed, most[0])), FIRM_PRICE),
        ]
    if objective.most_unfairness is not None:
        limits.append((_unfairness_over(here, objective.most_unfairness), PENALTIES.violation))
    return limits


def smooth_stride(here: Sweep) -> list[tuple[Figure, float]]:
    """Under a bound on a gap, two limits that keep the selection rate near where it is."""
    if not any(bound.metric in RATE_GAPS for bound in here.objective.bounds):
        return []

    def log_odds(total: Counts) -> Array:
        selected = np.clip(total.tp + total.fp, 0, total.rows)
        return np.log((selected + 1) / (total.rows - selected + 1))

    now = log_odds(here.counts.total())[0]
    return [
        (lambda _, total: log_odds(total) - now - _STRIDE, _STRIDE_PRICE),
        (lambda _, total: now - log_odds(total) - _STRIDE, _STRIDE_PRICE),
    ]


def _unfairness_over(here: Sweep, limit: float) -> Figure:
    """The fitness's whole unfairness, moved to equal the observed one at the start."""
    fair = Sweep(here.out_of_fold, replace(here.objective, alpha=1.0), here.thresholds)
    smooth, observed = smooth_fitness(fair), here.table["unfairness"][0]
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
    return lambda _, total: here.objective.comparisons[None].performance(metric, total)


def _excess(bound: Bound, figure: Figure, distance: float = 0.0) -> Figure:
    return lambda *counts: (bound.excess(figure(*counts)) + distance) / bound.unit + _SAFETY


def _lesser(first: Figure, second: Figure) -> Figure:
    return lambda *counts: np.minimum(first(*counts), second(*counts))
