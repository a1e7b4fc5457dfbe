"""The selection rate is settled first, and with it the baseline's figures, which the floor and some bounds follow from.

How many people are selected is the user's decision. A fitness would decide it badly: TPR rewards saying yes, and every
gap shrinks toward both ends.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fairgenml._errors import listing
from fairgenml._types import Array
from fairgenml.decision._figures import Sweep
from fairgenml.decision._objective import Objective, Rate
from fairgenml.decision._out_of_fold import BaselineOutput, OutOfFold
from fairgenml.decision._ranking import margin
from fairgenml.decision._weights import OperatingPoint, Weights
from fairgenml.metrics._counts import Counts
from fairgenml.metrics._definitions import DEFINITIONS, FROM_SCORES
from fairgenml.metrics._fitness import Term, weigh

_SHARES = (1 - np.cos(np.linspace(0, np.pi, 402)[1:-1])) / 2  # steps of at most 0.4%, and finer toward both ends
_SHARES_FOR_OWN_METRICS = 24  # a user's function takes rows, not counts, and is called once for each
_DEFAULT_METRICS = {("mcc", 1.0), ("tpr", 1.0)}
_MCC = Term("mcc", 1.0, False)
AS_BASELINE = "set to that of your baseline"
_FOR_BOUNDS = 0.25  # of the rarer decision: how far a bound may move the rate, where fairness has no weight


def settle(plain: OutOfFold, objective: Objective) -> tuple[Objective, OperatingPoint, BaselineOutput]:
    """From the scores of the first genome: the objective in full, the baseline's point, and its output by row.

    A user's baseline is in `plain` already. The point then has its metrics, and the first genome's rule.
    """
    rate = objective.rate or _choose_rate(plain, objective)
    if not objective.tune_threshold:
        rate = Rate.held(_best_share(plain, objective, _SHARES, [_MCC]))
    point = OperatingPoint.of(Sweep.selecting(rate.share, plain, objective), Weights())
    output = plain.baseline or BaselineOutput(plain.scores, point.selects(plain.scores))
    if plain.baseline:
        point = point._replace(metrics=baseline_metrics(plain, objective))
    return replace(objective.against(point.metrics), rate=rate if objective.tune_threshold else None), point, output


def baseline_metrics(rows: OutOfFold, objective: Objective) -> dict[str, float]:
    """Its decisions need not be a cut of its scores."""
    assert rows.baseline is not None
    scored = Sweep.at_one_half(
        replace(rows, scores=rows.baseline.scores, optimism=None), objective.without_own_metrics()
    )
    decided = as_baseline_decides(rows, objective)
    metrics = decided.metrics_at() | {name: float(scored.table[name][0]) for name in decided.free_of_cut}
    return metrics | {name: float(value) for name, value in objective.fitness_of(metrics).items()}


def as_baseline_decides(rows: OutOfFold, objective: Objective) -> Sweep:
    assert rows.baseline is not None
    return Sweep.at_one_half(replace(rows, scores=rows.baseline.selected.astype(float), optimism=None), objective)


def _choose_rate(plain: OutOfFold, objective: Objective) -> Rate:
    """The first that applies: a range of the user's, their baseline's, the best by their metrics, the base rate."""
    if sides := [each for each in objective.bounds if each.metric == "selection_rate" and not each.holds_rate]:
        limits = {False: 0.0, True: 1.0} | {each.upper: each.limit for each in sides}
        low, high = np.clip(sorted(map(objective.positive_share, limits.values())), _SHARES[0], _SHARES[-1]).tolist()
        inside = low + (high - low) * _SHARES
        return Rate(_best_share(plain, objective, inside, [_MCC]), low, high, "free inside your constraint")
    terms = [] if plain.baseline else _terms_that_set_a_cut(objective)
    if plain.baseline:
        share, source = plain.share_of(plain.baseline.selected), AS_BASELINE
    elif terms:
        share = _best_share(plain, objective, _SHARES, terms)
        source = f"set where the plain model is best on {listing(term.name for term in terms)}"
    else:
        share, source = plain.share_of(plain.y), "set to the share of that outcome in y"
    if not plain.baseline and (within := _within_bounds(share, plain, objective)) != share:
        share, source, terms = within, "set where the plain model keeps your constraints", []
    if objective.alpha or not objective.bounds or any(bound.holds_rate for bound in objective.bounds):
        return Rate.held(share, source)
    low, high = (share + sign * _FOR_BOUNDS * min(share, 1 - share) for sign in (-1, 1))
    # The user's metrics pull toward this share themselves. Others would pull away from it.
    return Rate(share, low, high, source) if terms else Rate(share, share, share, source, (low, high))


def _terms_that_set_a_cut(objective: Objective) -> list[Term]:
    terms = [term for term in objective.terms if not term.fairness]
    chosen = {(term.function or term.name, term.weight) for term in terms} != _DEFAULT_METRICS
    if chosen and (cut := [term for term in terms if term.function or term.name not in FROM_SCORES]):
        return cut
    return [Term("cost", 1.0, False)] if objective.costs else []


def _best_share(plain: OutOfFold, objective: Objective, shares: Array, terms: list[Term]) -> float:
    """The share at which the plain model has the least error, among those at which it keeps the floor."""
    total, measure = _expected_counts(plain, shares), objective.comparisons[None].performance
    mcc = measure("mcc", total)
    floor = replace(objective, bounds=[], baseline={"mcc": float(mcc.max())})
    # Costs and accuracy say for themselves what an error is worth. TPR alone would select everyone.
    priced = all(term.function or DEFINITIONS[term.name].prices_errors for term in terms)
    allowed = np.flatnonzero(mcc >= min(floor.least_mcc if priced else max(floor.floor, floor.least_mcc), mcc.max()))
    if any(term.function for term in terms):
        allowed = allowed[np.linspace(0, len(allowed) - 1, _SHARES_FOR_OWN_METRICS).round().astype(int)]
        sweeps = (Sweep.selecting(share, plain, replace(objective, terms=terms)) for share in shares[allowed])
        values = list(np.array([[each.value(term)[0] for term in terms] for each in sweeps]).T)
    else:
        values = [measure(term.name, total)[allowed] for term in terms]
    return float(shares[allowed[weigh(terms, values, 0.0)["error"].argmin()]])


def _within_bounds(share: float, plain: OutOfFold, objective: Objective) -> float:
    """A bound on TPR, precision or the like asks for a cut too: the nearest at which the plain model keeps it."""
    bounds = [each for each in objective.bounds if each.on_performance and not (each.on_ranking or each.is_loss)]
    if not bounds:
        return share
    shares = np.append(share, _SHARES)
    cuts, places = np.unique(
        np.quantile(plain.scores, 1 - shares, weights=plain.weights, method="inverted_cdf"), return_inverse=True
    )
    sweep, here = Sweep(plain, objective, cuts), Sweep.selecting(share, plain, objective)
    excesses = np.array([each.excess(sweep.metric(each.metric))[places] for each in bounds])
    margins = np.array([margin(here, each).wanted for each in bounds])
    mcc = sweep.metric("mcc")[places]
    useful = mcc >= replace(objective, baseline={"mcc": float(mcc.max())}).least_mcc
    for room in (2, 1, 0):  # twice the margin leaves the weights something to spend
        if len(kept := shares[useful & (excesses + room * margins <= 0).all(axis=0)]):
            return float(kept[np.abs(kept - share).argmin()])
    return share


def _expected_counts(plain: OutOfFold, shares: Array) -> Counts:
    """Under the calibrated probability. On the labels, the best of many cuts would be mostly luck."""
    order = np.argsort(-plain.scores)
    weights = plain.weights[order]
    probability = plain.calibration()(plain.scores[order])
    rows, hits = np.append(0, weights.cumsum()), np.append(0, (probability * weights).cumsum())
    tp = np.interp(shares * rows[-1], rows, hits)
    return Counts(tp, shares * rows[-1] - tp, hits[-1], rows[-1] - hits[-1])
