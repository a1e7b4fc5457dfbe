"""From out-of-fold scores to the decision rule that serves the objective best: a threshold, and perhaps a shift."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from fairgenml._types import Array
from fairgenml.decision._choice import Choice, best_of, steadied
from fairgenml.decision._front import front_positions
from fairgenml.decision._gain import SideBySide, at_baseline_rate
from fairgenml.decision._objective import Objective, Rank
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._relaxation import Relaxation
from fairgenml.decision._solution import OperatingPoint, Solution
from fairgenml.decision._sweep import Sweep
from fairgenml.decision._weights import Weights
from fairgenml.model._rule import Calibration

# The rounds of the solver, each a softness in log-odds and the most steps. A soft decision finds the region, and a
# sharp one the point. Each round starts from the hard counts of the last.
Rounds = Sequence[tuple[float, int]]
USUAL: Rounds = ((0.15, 20),)
FAR: Rounds = ((0.25, 20), (0.15, 12))  # from the solution of another goal
THOROUGH: Rounds = ((0.15, 40), (0.12, 30))
_FIRST_TRY = (0.3, 25)  # from no shift
_REPAIR, _REPAIRS = (0.1, 20), {USUAL: 2, FAR: 0, THOROUGH: 6}  # more rounds, for a rule that fails on hard counts
_MOST_SPARE = 0.005  # for each repair; a wider miss means that the bounds conflict
_LESS_PULL = 0.5  # of the fitness, for each repair of a rule that is below the floor
_STUCK = 0.01  # a repair that moves no coefficient by more than this starts again, from a weaker shift
_RETREATS = (0.8,) * 5  # in log-odds of the threshold, each from the last; the solver takes part of it back
_MOST_DILUTIONS, _SHORT_OF = 6, 0.9  # until one is inside, each step stops further short, by this factor
_NEARBY = expit(np.linspace(-0.4, 0.4, 33))  # thresholds around the solved one, which is in the middle
_FALL_PRICE = 2.0  # of a unit that a group's ratio falls from the baseline's: more than any gap's fall is worth


def solve(
    out_of_fold: OutOfFold, objective: Objective, start: Weights | None = None, rounds: Rounds = USUAL
) -> Solution:
    """`start` is a relative's solution, which saves most of the work."""
    choice, weights = _choose(out_of_fold, objective, start, rounds)
    sweep, calibration = choice.sweep, choice.sweep.out_of_fold.calibration()
    point, *front = (
        _point(sweep, calibration, position, choice.weights)
        for position in (choice.position, *front_positions(sweep.table, objective))
    )
    rank = steadied(choice, calibration)
    if out_of_fold.baseline is None or objective.baseline_share is None:
        return Solution(point, rank, front, weights)
    selected = point.selects(sweep.out_of_fold.scores)
    fallen = SideBySide(out_of_fold, objective, selected, out_of_fold.baseline.scores).fallen()
    rank = rank._replace(fitness=rank.fitness + _FALL_PRICE * fallen)
    return Solution(point, rank, front, weights, at_baseline_rate(sweep))


def choose_again(out_of_fold: OutOfFold, objective: Objective, weights: Weights | None) -> tuple[Weights | None, float]:
    """The weights and the cut of the same kind of rule on other rows: with a shift near `weights`, or with none."""
    if weights is None:
        choice = best_of(Sweep.of(out_of_fold, objective), None)
    else:
        start = weights._replace(calibration=out_of_fold.calibration())
        choice = _diluted(
            _shifted(out_of_fold, objective.without_ranking_bounds(), start, USUAL), out_of_fold, objective
        )
    return choice.weights, float(choice.sweep.thresholds[choice.position])


def rank_as_read(sweep: Sweep) -> Rank:
    """The rank of a sweep's one threshold by the figures that users read, in which small groups count in full."""
    choice = best_of(sweep, None)
    terms = [sweep.value(term) for term in sweep.objective.terms]
    return choice._replace(estimates=choice.estimates._replace(terms=terms)).rank


def best_penalised_fitness(out_of_fold: OutOfFold, objective: Objective) -> float:
    """A quick look at what solving could give: without margins, and as if a shift cost nothing."""
    objective = replace(objective if out_of_fold.membership is None else objective.beyond_shift(), caution=0.0)
    return float(best_of(Sweep.of(out_of_fold, objective), None).rank.penalised_fitness())


def _choose(
    out_of_fold: OutOfFold, objective: Objective, start: Weights | None, rounds: Rounds
) -> tuple[Choice, Weights | None]:
    """The best rule, with or without a shift, and the weights that were solved."""
    plain = best_of(Sweep.of(out_of_fold, objective), None)
    if out_of_fold.membership is None or not objective.gains_by_shift:
        return plain, None
    found, goal = [], objective.without_ranking_bounds()
    unshifted = plain if goal is objective else best_of(Sweep.of(out_of_fold, goal), None)
    if start is not None:
        found.append(_shifted(out_of_fold, goal, start._replace(calibration=out_of_fold.calibration()), rounds))
    # A fitness often has one valley at a strict threshold and one at a generous one, and a warm start stays in its own.
    if start is None or (rounds == THOROUGH and (goal.alpha or unshifted.rank < found[0].rank)):
        found.append(_shifted(out_of_fold, goal, _first_weights(unshifted.sweep), THOROUGH))
    shifted = min(found, key=lambda each: each.rank)
    if shifted.rank.violation and not unshifted.rank.violation and _REPAIRS[rounds]:
        shifted = _retreated(shifted, out_of_fold, goal)
    return min(plain, _diluted(shifted, out_of_fold, objective, plain), key=lambda each: each.rank), shifted.weights


def _diluted(solved: Choice, out_of_fold: OutOfFold, objective: Objective, plain: Choice | None = None) -> Choice:
    """As much of a shift as performance allows. The solver cannot follow a bound on AUC or KS; and at a held selection
    rate, no other threshold can make up for its narrowly missing another.

    What a shift costs grows about with its square, so a few steps of false position find how much that is.
    """
    weights, followed = solved.weights, solved.sweep.objective is objective
    if weights is None or (followed and objective.held_share is None):
        return solved
    tried = [solved if followed else _near(weights, out_of_fold, objective)]
    low, inside = 0.0, (plain or best_of(Sweep.of(out_of_fold, objective), None)).overspent
    high, outside = 1.0, tried[0].overspent
    for step in range(_MOST_DILUTIONS if inside < 0 < outside else 0):
        square = low + (high - low) * inside / (inside - outside) * (_SHORT_OF ** (step + 1) if not low else 1)
        part = weights.weakened(square**0.5)
        tried.append(best_of(Sweep.of(part.apply(out_of_fold), objective), part))
        if (excess := tried[-1].overspent) > 0:
            high, outside = square, excess
        elif low:
            break
        else:
            low, inside = square, excess
    return min(tried, key=lambda each: each.rank)


def _first_weights(sweep: Sweep) -> Weights:
    """The best of a few quick tries from no shift."""
    out_of_fold, objective = sweep.out_of_fold, sweep.objective
    assert out_of_fold.membership is not None
    calibration, outputs = out_of_fold.calibration(), len(out_of_fold.membership.intersections)
    centres = np.unique(calibration(_starting_cuts(sweep)))
    starts = [Weights.neutral(calibration, float(centre), outputs) for centre in centres]
    tries = [Relaxation(out_of_fold, each).step(objective, each, *_FIRST_TRY)[0] for each in starts]
    return min(tries, key=lambda each: _near(each, out_of_fold, objective).rank.penalised_fitness())


def _starting_cuts(sweep: Sweep) -> Array:
    """The threshold of highest MCC. A generous and a strict one often call for other shifts, so those too."""
    objective = sweep.objective
    allowed = sweep.reaching(max(objective.floor, objective.least_mcc, 0.8 * sweep.metric("mcc").max()))
    return sweep.thresholds[[sweep.metric("mcc").argmax(), *(allowed[[0, -1]] if objective.alpha else [])]]


def _shifted(out_of_fold: OutOfFold, objective: Objective, weights: Weights, rounds: Rounds) -> Choice:
    """The solver's rule is checked on hard counts. If it fails, the best threshold near it serves."""
    relaxation = Relaxation(out_of_fold, weights)
    for softness, steps in rounds:
        weights = relaxation.solve(objective, weights, softness, steps)
    choice = _near(weights, out_of_fold, objective)
    latest, spare, pull = choice, 0.0, 1.0
    for _ in range(_REPAIRS[rounds]):
        if choice.rank.feasible:
            break
        # Where many rows are alike, hard counts jump. So each repair aims further inside, by half of the last miss.
        spare += min((latest.rank.violation + latest.rank.below_floor) / 2, _MOST_SPARE)
        # Under a bound the floor is cheap, and TPR would buy its way below it. A held rate has `_diluted`.
        if latest.rank.below_floor and objective.bounds and objective.held_share is None:
            pull *= _LESS_PULL
        weights, before = relaxation.solve(objective, weights, *_REPAIR, spare, pull), weights
        if np.allclose(weights.coefficients, before.coefficients, atol=_STUCK):
            weights = relaxation.solve(objective, weights.weakened(0.5), *USUAL[0], spare, pull)
        latest = _near(weights, out_of_fold, objective)
        choice = min(choice, latest, key=lambda each: each.rank)
    return choice


def _retreated(failed: Choice, out_of_fold: OutOfFold, objective: Objective) -> Choice:
    """The nearest stricter or more generous rule that keeps the bounds, since gaps shrink toward both ends.

    Without this, a shift that narrowly misses would lose to a threshold that selects next to nobody.
    """
    assert failed.weights is not None
    best, ends = failed, [failed.weights] * 2
    for distance in _RETREATS:
        for side, sign in enumerate((1, -1)):
            start = ends[side].moved(sign * distance)
            ends[side] = Relaxation(out_of_fold, start).step(objective, start, *USUAL[0], _MOST_SPARE)[0]
            best = min(best, _near(ends[side], out_of_fold, objective), key=lambda each: each.rank)
        if not best.rank.violation:
            break
    return best


def _near(weights: Weights, out_of_fold: OutOfFold, objective: Objective) -> Choice:
    shifted = weights.apply(out_of_fold)
    # The solver cannot follow a user's own metric, so any threshold may be the best; a held rate allows one only.
    if objective.has_own_metrics or objective.held_share is not None:
        return best_of(Sweep.of(shifted, objective, also=0.5), weights)
    best = best_of(Sweep(shifted, objective, _NEARBY), weights)
    solved = best._replace(position=len(_NEARBY) // 2)
    return solved if solved.rank.feasible else best  # the best of many would fit the luck of the labels


def _point(sweep: Sweep, calibration: Calibration, position: int, weights: Weights | None) -> OperatingPoint:
    return OperatingPoint(calibration, float(sweep.thresholds[position]), sweep.metrics_at(position), weights)
