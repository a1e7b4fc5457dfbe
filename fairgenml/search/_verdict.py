"""The winner against the baseline: on the same folds, each less its optimism, and at the same selection rate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._estimate import Estimate, estimate, matched, settle
from fairgenml.decision._objective import Objective
from fairgenml.decision._optimism import PARTS, baseline_decisions_without, decisions_without, optimism
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._solution import OperatingPoint
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._ensemble import Candidate
from fairgenml.search._problem import Problem
from fairgenml.search._scoring import fit_folds

_SHARES = np.linspace(0, 1, 101).tolist()  # at which the baseline is recorded, for models from the front


class Verdict(NamedTuple):
    """The model to return, with the figures that users read of it and of the baseline."""

    model: Candidate
    estimate: Estimate
    baseline: OperatingPoint
    matched: list[dict[str, float]]  # the baseline at the model's selection rate, and then at every hundredth
    corrected: bool  # whether optimism was taken off
    beaten: Estimate | None = None  # of the search's winner, where the baseline outranks it and is the model

    @classmethod
    def unchecked(cls, winner: Candidate, baseline: Candidate) -> Verdict:
        solved = Estimate(winner.solution.point.metrics, winner.solution.rank, [], {}, {})
        return cls(winner, solved, baseline.trials[0].measured.point, [], corrected=False)


def judge(problem: Problem, winner: Candidate, baseline: Candidate, found: list[Verdict]) -> Job[None]:
    """`baseline` is its genome, with a solved rule. A quick verdict goes into `found` first, in case time runs out."""
    pair = []
    for candidate in (winner, baseline):
        if candidate.scores is None:  # it came from a checkpoint
            scores, _ = yield from fit_folds(candidate.trials[0].genome, range(len(problem.folds)))
            candidate = candidate._replace(scores=scores)
        pair.append(candidate)
    for corrects in (False, True):
        found.append((yield from _verdict(problem, pair[0], pair[1], corrects)))


def _verdict(problem: Problem, winner: Candidate, baseline: Candidate, corrects: bool) -> Job[Verdict]:
    """The first that the baseline does not outrank: the winner, the baseline's genome solved, the baseline itself."""
    measured, tunes, scores = baseline.trials[0].measured, problem.objective.tune_threshold, baseline.scores or []
    gain = (yield from _optimism(problem.objective, scores, None)) if corrects else None
    [usual] = yield from in_workers(partial(_estimate_baseline, scores, gain, measured.point))
    plain = measured.point._replace(metrics=usual.metrics)
    strict, cautious = (problem.objective.with_floor(usual.metrics["mcc"], each) for each in (0.0, measured.mcc_error))
    model, found = baseline.at(plain), usual
    beaten = None
    for candidate in [winner, baseline][: 1 + ([each.genome for each in winner.trials] != [baseline.trials[0].genome])]:
        point, own = candidate.solution.point, candidate.scores or []
        gain = (yield from _optimism(cautious, own, point)) if corrects and tunes else None
        [(point, settled)] = yield from in_workers(partial(_settle, own, gain, strict, cautious, point))
        # Without `tune_threshold` the baseline's own threshold is not allowed, and its genome competed at 0.5.
        if not tunes or settled.rank <= usual.rank._replace(fitness=usual.rank.fitness + 1e-9):
            model, found, beaten = candidate.at(point), settled, None
            break
        beaten = beaten or settled
    [curve] = yield from in_workers(partial(_match, scores, found.metrics["selection_rate"]))
    if model.solution.point is plain:
        curve[0] = usual.metrics
    return Verdict(model, found, plain, curve, corrects, beaten)


def _optimism(objective: Objective, scores: list[Array], point: OperatingPoint | None) -> Job[Array]:
    """Of a solved `point`, or else of the baseline's threshold."""
    decisions = yield from in_workers(*(partial(_decide_without, n, objective, scores, point) for n in range(PARTS)))
    [found] = yield from in_workers(partial(_pool, scores, decisions))
    return found


def _decide_without(
    part: int, objective: Objective, scores: list[Array], point: OperatingPoint | None, problem: Problem, _: float
) -> Array:
    left_out, rows = problem.parts == part, problem.out_of_fold(scores)
    if point is None:
        return baseline_decisions_without(left_out, rows, objective)
    return decisions_without(left_out, rows, objective, point.weights)


def _pool(scores: list[Array], decisions: Sequence[Array], problem: Problem, deadline: float) -> Array:
    return optimism(problem.out_of_fold(scores), problem.parts, decisions)


def _estimate_baseline(
    scores: list[Array], gain: Array | None, point: OperatingPoint, problem: Problem, deadline: float
) -> Estimate:
    return estimate(_less(gain, scores, problem), replace(problem.objective, least_mcc=-1.0), point)


def _settle(
    scores: list[Array],
    gain: Array | None,
    strict: Objective,
    cautious: Objective,
    point: OperatingPoint,
    problem: Problem,
    deadline: float,
) -> tuple[OperatingPoint, Estimate]:
    return settle(_less(gain, scores, problem), strict, cautious, point)


def _match(scores: list[Array], rate: float, problem: Problem, deadline: float) -> list[dict[str, float]]:
    return matched(problem.out_of_fold(scores), problem.objective, [rate, *_SHARES])


def _less(gain: Array | None, scores: list[Array], problem: Problem) -> OutOfFold:
    return replace(problem.out_of_fold(scores), optimism=gain)
