"""The winner against the baseline: on the same folds, each less its optimism, and at the same selection rate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._baseline import baseline_ratios
from fairgenml.decision._estimate import Estimate, estimate, matched, settle
from fairgenml.decision._gain import Gain, SideBySide
from fairgenml.decision._objective import Objective
from fairgenml.decision._optimism import PARTS, baseline_decisions_without, decisions_without, optimism
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._solution import BaselineScores, OperatingPoint
from fairgenml.evaluation._folds import pool_scores, tested_rows
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.parallel._workers import Task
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
    gain: Gain | None = None  # None where there was no time to test it
    baseline_ratios: dict[str, float] | None = None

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
    """A user's baseline stays theirs to keep, so against it the model is always the search's winner."""
    measured, scores = baseline.trials[0].measured, baseline.scores or []
    if problem.has_users_baseline and problem.baseline:
        plain, beaten, scores = measured.point, None, [problem.baseline.scores[test] for _, test in problem.folds]
        model, found, flattery = yield from _settled(problem, winner, measured, corrects)
    else:
        model, found, flattery, plain, beaten = yield from _first_unbeaten(problem, winner, baseline, corrects)
    tasks: list[Task[Any]] = [partial(_match, scores, found.metrics["selection_rate"]), partial(_ratios, scores)]
    if corrects or problem.has_users_baseline:
        tasks.append(partial(_test_gain, model.scores or [], flattery, model.solution.point, scores))
    curve, ratios, *gain = yield from in_workers(*tasks)
    if model.solution.point is plain:
        curve[0] = plain.metrics
    return Verdict(model, found, plain, curve, corrects, beaten, next(iter(gain), None), ratios)


def _first_unbeaten(
    problem: Problem, winner: Candidate, baseline: Candidate, corrects: bool
) -> Job[tuple[Candidate, Estimate, Array | None, OperatingPoint, Estimate | None]]:
    """The first that our baseline does not outrank: the winner, the baseline's genome solved, the baseline itself.

    After the model, its estimate and its optimism come the baseline's point, and the estimate of a winner that lost.
    """
    measured, scores, beaten = baseline.trials[0].measured, baseline.scores or [], None
    flattery = (yield from _optimism(problem.objective, scores, None)) if corrects else None
    [usual] = yield from in_workers(partial(_estimate_baseline, scores, flattery, measured.point))
    plain = measured.point._replace(metrics=usual.metrics)
    for candidate in [winner, baseline][: 1 + ([each.genome for each in winner.trials] != [baseline.trials[0].genome])]:
        model, found, own = yield from _settled(problem, candidate, measured._replace(point=plain), corrects)
        # Without `tune_threshold` the baseline's own threshold is not allowed, and its genome competed at 0.5.
        if not problem.objective.tune_threshold or found.rank <= usual.rank._replace(fitness=usual.rank.fitness + 1e-9):
            return model, found, own, plain, None
        beaten = beaten or found
    return baseline.at(plain), usual, None, plain, beaten


def _settled(
    problem: Problem, candidate: Candidate, baseline: BaselineScores, corrects: bool
) -> Job[tuple[Candidate, Estimate, Array | None]]:
    """With its last rule, that rule's estimate, and the optimism that was taken off."""
    strict, cautious = (problem.objective_given(each) for each in (baseline._replace(mcc_error=0.0), baseline))
    point, scores = candidate.solution.point, candidate.scores or []
    flattery = (yield from _optimism(cautious, scores, point)) if corrects and strict.tune_threshold else None
    [(point, found)] = yield from in_workers(partial(_settle, scores, flattery, strict, cautious, point))
    return candidate.at(point), found, flattery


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
    scores: list[Array], flattery: Array | None, point: OperatingPoint, problem: Problem, deadline: float
) -> Estimate:
    return estimate(
        _less(flattery, scores, problem), replace(problem.objective.against(point.metrics), least_mcc=-1.0), point
    )


def _settle(
    scores: list[Array],
    flattery: Array | None,
    strict: Objective,
    cautious: Objective,
    point: OperatingPoint,
    problem: Problem,
    deadline: float,
) -> tuple[OperatingPoint, Estimate]:
    return settle(_less(flattery, scores, problem), strict, cautious, point)


def _match(scores: list[Array], rate: float, problem: Problem, deadline: float) -> list[dict[str, float]]:
    return matched(problem.out_of_fold(scores), problem.objective, [rate, *_SHARES])


def _ratios(scores: list[Array], problem: Problem, deadline: float) -> dict[str, float] | None:
    return problem.baseline and baseline_ratios(problem.out_of_fold(scores), problem.objective)


def _test_gain(
    scores: list[Array],
    flattery: Array | None,
    point: OperatingPoint,
    baseline: list[Array],
    problem: Problem,
    _: float,
) -> Gain:
    """Under a user's baseline, this is the one place where the groups that were held back are seen."""
    data, folds, held_back = problem.revealed or problem.trainer.data, problem.folds, problem.trainer.data.held_back
    rows = replace(
        pool_scores(data, folds, scores, problem.membership), optimism=flattery if held_back is None else None
    )
    both = SideBySide(rows, problem.objective, point.decisions(rows), pool_scores(data, folds, baseline).scores)
    if held_back is None:
        return Gain(*both.gain(None), None)
    among = pool_scores(data, folds, [held_back[test] for _, test in folds]).scores
    return Gain(*both.gain(among), int(held_back[tested_rows(folds)].sum()))


def _less(flattery: Array | None, scores: list[Array], problem: Problem) -> OutOfFold:
    return replace(problem.out_of_fold(scores), optimism=flattery)
