"""The baseline's own figures, which the floor and some bounds follow from."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fairgenml.decision._gain import group_ratios
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._solution import BaselineScores, OperatingPoint
from fairgenml.decision._sweep import Sweep
from fairgenml.metrics._fitness import weigh
from fairgenml.metrics._names import FROM_SCORES


def solve_for_mcc(out_of_fold: OutOfFold, first_fold: OutOfFold, objective: Objective) -> BaselineScores:
    objective = replace(objective, tune_threshold=True)
    sweep, first = Sweep.of(out_of_fold, objective), Sweep.of(first_fold, objective)
    best, best_first = (int(each.metric("mcc").argmax()) for each in (sweep, first))
    point = OperatingPoint(out_of_fold.calibration(), float(sweep.thresholds[best]), sweep.metrics_at(best))
    weight, square = (np.bincount(out_of_fold.y, each) for each in (out_of_fold.each, out_of_fold.squares))
    sizes = weight**2 / square / out_of_fold.repeats
    signal = float((point.metrics["auc"] - 0.5) / np.sqrt((sizes.sum() + 1) / (12 * sizes.prod())))  # Mann and Whitney
    named = ("mcc", "selection_rate", *(bound.metric for bound in objective.losses))
    on_first = {name: float(first.metric(name)[best_first]) for name in named}
    return BaselineScores(point, signal, on_first["mcc"], float(sweep.standard_error("mcc")[best]), on_first)


def as_it_decides(
    ours: BaselineScores, out_of_fold: OutOfFold, first_fold: OutOfFold, objective: Objective
) -> BaselineScores:
    """With the figures of the user's baseline in place of those of ours."""
    on_first, error = users_metrics(first_fold, objective), _decided(out_of_fold, objective).standard_error("mcc")[0]
    point = ours.point._replace(metrics=users_metrics(out_of_fold, objective))
    return BaselineScores(point, ours.signal, on_first["mcc"], float(error), on_first)


def users_metrics(out_of_fold: OutOfFold, objective: Objective) -> dict[str, float]:
    """Its decisions need not be a cut of its scores."""
    assert out_of_fold.baseline is not None
    built_in = replace(objective, terms=[term for term in objective.terms if not term.function])
    scored = Sweep(replace(out_of_fold, scores=out_of_fold.baseline.scores), built_in, np.array([0.5])).metrics_at(0)
    decided = _decided(out_of_fold, objective)
    metrics = decided.metrics_at(0) | {name: scored[name] for name in from_scores(decided)}
    weighed = weigh(objective.terms, [metrics[term.subject] for term in objective.terms], objective.alpha)
    return metrics | {name: float(value) for name, value in weighed.items()}


def baseline_ratios(out_of_fold: OutOfFold, objective: Objective) -> dict[str, float]:
    return group_ratios(_decided(out_of_fold, objective))


def from_scores(sweep: Sweep) -> list[str]:
    """The names in its table of the metrics that no cut changes."""
    return [name for name in sweep.table if name.partition("[")[0] in FROM_SCORES and name not in sweep.own]


def _decided(out_of_fold: OutOfFold, objective: Objective) -> Sweep:
    assert out_of_fold.baseline is not None
    return Sweep(replace(out_of_fold, scores=out_of_fold.baseline.selected.astype(float)), objective, np.array([0.5]))
