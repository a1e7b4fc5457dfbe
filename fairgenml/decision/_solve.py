"""From out-of-fold scores to the decision rule that serves the objective best: here, the best of many thresholds."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fairgenml.decision._front import evenly_spaced, undominated
from fairgenml.decision._guide import guided_step
from fairgenml.decision._margins import margin
from fairgenml.decision._objective import Estimates, Objective, Rank
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._solution import BaselineScores, OperatingPoint, Solution
from fairgenml.decision._sweep import Sweep
from fairgenml.model._rule import Calibration

_FRONT_POINTS = 30  # from one pipeline: enough to trace its curve, and few enough for a line of the checkpoint


def solve(out_of_fold: OutOfFold, objective: Objective, guide_below: float = -math.inf, bold: bool = False) -> Solution:
    """A step is worked out, `bold` or not, only if the penalised fitness is under `guide_below`, since it is slow."""
    sweep, calibration = Sweep.of(out_of_fold, objective), out_of_fold.calibration()
    estimates = _estimates(sweep, with_margins=objective.caution > 0)
    ranks = objective.rank(estimates)
    best = int(np.lexsort(ranks[::-1])[0])
    rank = Rank(*(float(values[best]) for values in ranks))
    step = guided_step(sweep, estimates, best, bold) if rank.penalised_fitness() < guide_below else None

    error, unfairness = sweep.table["error"], sweep.table["unfairness"]
    useful = np.flatnonzero((estimates.mcc >= objective.least_mcc) & ~np.isnan(unfairness))
    front = useful[undominated(error[useful], unfairness[useful])]
    front = front[evenly_spaced(error[front], unfairness[front], _FRONT_POINTS)]
    return Solution(_point(sweep, calibration, best), rank, step, [_point(sweep, calibration, each) for each in front])


def best_penalised_fitness(out_of_fold: OutOfFold, objective: Objective) -> float:
    """A quick look at what solving could give, without margins."""
    estimates = _estimates(Sweep.of(out_of_fold, objective), with_margins=False)
    return float(objective.rank(estimates).penalised_fitness().min())


def solve_for_mcc(out_of_fold: OutOfFold, first_fold: OutOfFold, objective: Objective) -> BaselineScores:
    objective = replace(objective, tune_threshold=True)
    sweep = Sweep.of(out_of_fold, objective)
    point = _point(sweep, out_of_fold.calibration(), int(sweep.metric("mcc").argmax()))
    total = sweep.counts.total()
    guess_error = np.sqrt((total.rows + 1) / (12 * total.positives * total.negatives))  # Mann and Whitney
    signal = float((point.metrics["auc"] - 0.5) / guess_error)
    return BaselineScores(point, signal, float(Sweep.of(first_fold, objective).metric("mcc").max()))


def _estimates(sweep: Sweep, with_margins: bool) -> Estimates:
    bounded = []
    for bound in sweep.objective.bounds:
        distance = margin(sweep, bound) if with_margins else 0.0
        bounded.append(sweep.metric(bound.metric, bound.attribute) + (distance if bound.upper else -distance))
    return Estimates(sweep.metric("mcc"), [sweep.shrunk(term) for term in sweep.objective.terms], bounded)


def _point(sweep: Sweep, calibration: Calibration, position: int) -> OperatingPoint:
    metrics = {name: float(values[position]) for name, values in sweep.table.items()}
    return OperatingPoint(calibration, float(sweep.thresholds[position]), metrics)
