"""The best threshold of a sweep, ranked on hard counts and with its margins."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fairgenml._types import Array
from fairgenml.decision._margins import Margin, margin
from fairgenml.decision._objective import FIRM_PRICE, MARGIN_PRICE, Estimates, Rank
from fairgenml.decision._sweep import Sweep
from fairgenml.decision._weights import Weights
from fairgenml.learners._log_odds import log_odds
from fairgenml.metrics._counts import Counts
from fairgenml.model._rule import Calibration

_RANKING_SOFTNESS = 0.4  # in log-odds; it about halves the noise in the difference between two genomes


class Choice(NamedTuple):
    """One threshold of a sweep, ranked on hard counts."""

    sweep: Sweep
    position: int
    estimates: Estimates
    margins: list[Margin]
    weights: Weights | None

    @property
    def rank(self) -> Rank:
        return Rank(*(float(values[self.position]) for values in self.sweep.objective.rank(self.estimates)))

    @property
    def overspent(self) -> float:
        """How far performance is beyond its tightest bound that no other cut could keep; below 0 inside them all.

        Those are the bounds on AUC and KS, and at a held selection rate also the others and the floor. A free cut
        spends whatever room the others have, so they would always look tight. Margins count.
        """
        objective, place = self.sweep.objective, self.position
        held = objective.held_share is not None
        excesses = [objective.floor - self.estimates.mcc[place]] if held else []
        for bound, values in zip(objective.bounds, self.estimates.bounds, strict=True):
            if bound.on_performance if held else bound.on_ranking:
                excesses.append(bound.excess(values[place]) / bound.unit)
        return float(max(excesses))


def best_of(sweep: Sweep, weights: Weights | None) -> Choice:
    objective, margins = sweep.objective, [margin(sweep, bound) for bound in sweep.objective.bounds]
    bounded = [
        sweep.metric(bound.metric, bound.attribute) + (each.required if bound.upper else -each.required)
        for bound, each in zip(objective.bounds, margins, strict=True)
    ]
    unsure = FIRM_PRICE * _missing(sweep, [each.firm for each in margins])
    unsure += MARGIN_PRICE * _missing(sweep, [each.wanted for each in margins])
    unweighed = np.zeros(len(sweep.thresholds))
    terms = [sweep.shrunk(term) if objective.alpha or not term.fairness else unweighed for term in objective.terms]
    unfairness = None if objective.most_unfairness is None else sweep.table["unfairness"]
    estimates = Estimates(sweep.metric("mcc"), terms, bounded, unsure, unfairness)
    return Choice(sweep, int(np.lexsort(objective.rank(estimates)[::-1])[0]), estimates, margins, weights)


def _missing(sweep: Sweep, distances: list[Array]) -> Array:
    """How far each threshold is from keeping these distances from the bounds, summed."""
    missing = np.zeros(len(sweep.thresholds))
    for bound, distance in zip(sweep.objective.bounds, distances, strict=True):
        missing += np.fmax(bound.excess(sweep.metric(bound.metric, bound.attribute)) + distance, 0) / bound.unit
    return missing


def steadied(choice: Choice, calibration: Calibration) -> Rank:
    """The rank among genomes. Its performance counts a row near the threshold as partly selected.

    Good genomes differ in few decisions, and the labels of those rows would rank them mostly by luck.
    """
    sweep, rows = choice.sweep, choice.sweep.out_of_fold
    distance = calibration.slope * (log_odds(rows.scores) - log_odds(sweep.thresholds[choice.position]))
    fp, tp = np.bincount(rows.y, expit(distance / _RANKING_SOFTNESS) * rows.each)
    total, objective = Counts(tp, fp, *np.bincount(rows.y, rows.each)[::-1]), sweep.objective
    terms = [
        np.full(len(values), objective.comparisons[None].performance(term.name, total))
        if term.from_counts and not term.fairness and objective.tune_threshold
        else values
        for term, values in zip(objective.terms, choice.estimates.terms, strict=True)
    ]
    unsure = choice.estimates.unsure
    if choice.weights:  # a solved rule misses its firm margin by the jitter of hard counts, which is luck too
        unsure = MARGIN_PRICE * _missing(sweep, [each.wanted for each in choice.margins])
    return choice._replace(estimates=choice.estimates._replace(terms=terms, unsure=unsure)).rank
