"""The winner's last weights, and its figures beside the baseline's: on the same folds, and at the same rate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fairgenml._types import Json
from fairgenml.decision._estimate import (
    PARTS,
    Estimate,
    estimate,
    evolve_without,
    measure_optimism,
    metrics_selecting,
    ratios_selecting,
)
from fairgenml.decision._evolve import FINISH, evolve, trace_front
from fairgenml.decision._out_of_fold import Optimism, OutOfFold
from fairgenml.decision._ranking import rank
from fairgenml.decision._rate import as_baseline_decides
from fairgenml.decision._uncertainty import Gain, SideBySide
from fairgenml.decision._weights import OperatingPoint, Solution
from fairgenml.evaluation._folds import FoldScores, pool_scores, pooled_rows, tested_rows
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._finalists import Final
from fairgenml.search._problem import Baseline, Problem
from fairgenml.search._run import Run, cause
from fairgenml.search._trials import Candidate

SAME_RATE = 0.005  # two models select as many, to within this
_SHARES = np.linspace(0, 1, 101).tolist()  # at which the baseline is recorded, for models from the front
_TO_BUILD = 0.5  # seconds that are kept for making the model
# The most that the evolutions for the optimism may take of the time that is then left, and the last one, and the front.
_FOR_PARTS, _FOR_FINISH, _FOR_FRONT = 0.45, 0.25, 0.4
_AFTER_INTERRUPT = 10.0  # seconds, of which those shares are then taken


class Verdict(NamedTuple):
    """The figures that users read of the model and of the baseline."""

    estimate: Estimate
    matched: dict[str, float] | None = None  # the baseline's metrics, where it selects as many as the model
    by_cut: Sequence[dict[str, float]] = ()  # and where it selects each hundredth of the rows
    beaten: Estimate | None = None  # of the search's winner, where the baseline outranks it and is the model
    gain: Gain | None = None  # None where there was no time to test it
    baseline_ratios: tuple[dict[str, float], dict[str, float]] = {}, {}  # at its own selection rate, and the model's
    front: Sequence[Solution] = ()  # other weights for the winner, its own first
    nearest: Json | None = None  # of those beyond `max_loss`, the "point" that helps at the least loss, and its claim

    def chosen(self, final: Final) -> Candidate:
        """What becomes the model, with these figures."""
        chosen = final.plain if self.beaten else final.winner
        return chosen.at(chosen.solution.point._replace(metrics=self.estimate.metrics))


def evolve_last_weights(run: Run, final: Final) -> Final:
    """With the winner's weights, and their optimism. If time runs out, it keeps those by which it was ranked."""
    objective, winner = final.baseline.objective, final.winner
    scores, rate = winner.scores, objective.rate
    weighs = objective.seeks_fairness and (scores[0].parts is not None or final.problem.membership is not None)
    if rate is None or not (weighs or rate.low < rate.high or rate.for_bounds):
        return final
    run.progress.enter("evolving the winner's weights")

    def job() -> Job[tuple[Solution, Optimism | None]]:
        seconds = _allowance(run, _FOR_PARTS) / math.ceil(PARTS / len(run.workers))
        tasks = (partial(_evolve_without, part, scores, final.baseline, seconds) for part in range(PARTS))
        points = yield from in_workers(*tasks)
        finish = partial(_finish, scores, final.baseline, points, winner.solution.point, _allowance(run, _FOR_FINISH))
        return (yield from in_workers(finish))[0]

    _, found, reason, _ = run.reply(final.problem, job(), partial(_seconds_left, run))
    if found:
        return final._replace(winner=winner._replace(solution=found[0]), optimism=found[1])
    run.remarks.alarm(
        "The estimates come from the rows that the weights were chosen on, with nothing taken off for that, "
        f"{cause(reason)}. So they may flatter the model. Raise time_budget, and audit new rows."
    )
    return final


def judge(run: Run, final: Final) -> Verdict:
    """A user's baseline stays theirs to keep, so against it the model is always the search's winner."""
    run.progress.enter("comparing with the baseline")
    winner, baseline, scores = final.winner, final.baseline, final.winner.scores
    objective, point, seconds = baseline.objective, winner.solution.point, _allowance(run, _FOR_FRONT)
    tasks: list[Any] = [partial(_compare, scores, baseline, point, final.optimism)]
    if objective.rate:
        sides = [False, True] if objective.losses else [False]
        tasks += [partial(_trace, scores, baseline, point, final.optimism, beyond, seconds) for beyond in sides]
    jobs: list[Job[Any]] = [in_workers(task) for task in tasks]
    compared, *traced = run.replies(final.problem, jobs, partial(_seconds_left, run))
    front, nearest = list[Solution](), None
    for solutions, claim in (reply.value[0] for reply in traced if reply.value):
        front, nearest = front + solutions, claim and claim | {"point": len(front) + claim["point"]}
    front = front or [winner.solution]
    if not compared.value:
        run.remarks.alarm(
            "The model's margins were not checked, and it was not compared with the baseline, "
            f"{cause(compared.reason)}. Raise time_budget, and audit new rows."
        )
        return Verdict(Estimate(point.metrics, winner.solution.rank, [], {}, {}), front=front)
    return compared.value[0]._replace(front=front, nearest=nearest)


def _seconds_left(run: Run) -> float:
    """Even an interrupted search reports honest figures."""
    return run.budget.left_to_finish(_TO_BUILD, despite_interrupt=True)


def _allowance(run: Run, share: float) -> float:
    return share * min(_seconds_left(run), _AFTER_INTERRUPT if run.budget.interrupted else math.inf)


def _evolve_without(
    part: int, scores: list[FoldScores], baseline: Baseline, seconds: float, problem: Problem, deadline: float
) -> OperatingPoint:
    rows = problem.beside(scores, baseline)
    return evolve_without(problem.parts == part, rows, baseline.objective, problem.trainer.seed + part, seconds)


def _finish(
    scores: list[FoldScores],
    baseline: Baseline,
    points: list[OperatingPoint],
    earlier: OperatingPoint,
    seconds: float,
    problem: Problem,
    deadline: float,
) -> tuple[Solution, Optimism | None]:
    """On all rows, from the mean of the weights that were evolved without each part, and with their optimism taken
    off. No weights at all serve if they then do as well."""
    rows, objective, seed = problem.beside(scores, baseline), baseline.objective, problem.trainer.seed
    found = measure_optimism(rows, objective, problem.parts, points)
    corrected = replace(rows, optimism=found)
    weighted = evolve(corrected, objective, FINISH, seed, points, seconds)
    if not weighted.rank.feasible:  # time may have cut those evolutions short
        from_earlier = evolve(corrected, objective, FINISH, seed, [earlier], seconds / 2)
        weighted = min(weighted, from_earlier, key=lambda each: each.rank)
    unweighted = evolve(replace(rows, parts=None, membership=None), objective, FINISH, seed, (), seconds / 4)
    gains = rank(weighted.point.sweep(corrected, objective)).at(0) < rank(unweighted.point.sweep(rows, objective)).at(0)
    changes = weighted.point.weights.columns or weighted.point.weights.by_label
    return (weighted, found) if gains and changes else (unweighted, None)


def _trace(
    scores: list[FoldScores],
    baseline: Baseline,
    point: OperatingPoint,
    optimism: Optimism | None,
    beyond: bool,
    seconds: float,
    problem: Problem,
    deadline: float,
) -> tuple[list[Solution], Json | None]:
    """The front inside `max_loss`; or `beyond` it, with the claim of the nearest point that helps."""
    rows, objective = problem.beside(scores, baseline, optimism), baseline.objective
    front = trace_front(rows, objective.without_losses() if beyond else objective, point, problem.trainer.seed, seconds)
    if not beyond:
        return front, None
    outside = [each for each in front if not objective.keeps_max_loss(each.point.metrics)]
    for each in sorted(outside, key=lambda each: -each.point.metrics["auc"]):
        if claim := _clear_gain(each, rows, baseline):
            return front, claim | {"point": front.index(each)}
    return front, None


def _clear_gain(solution: Solution, rows: OutOfFold, baseline: Baseline) -> Json | None:
    """These rows chose its weights, so a ratio must rise by twice its margin, once the optimism is taken off."""
    selected = solution.point.selects(solution.point.weights.apply(rows).scores)
    gain = SideBySide(rows, baseline.objective, selected, baseline.output.scores).gain()
    for claim in [] if gain.falls else gain.claims:
        if claim["rate"] == "selection_rate":
            claim["now"] = solution.ratios.get(f"ratio[{claim['attribute']}={claim['group']}]", claim["now"])
        if claim["sure"] and claim["now"] - claim["before"] > claim["high"] - claim["low"]:
            return {name: claim[name] for name in ("attribute", "group", "rate", "before", "now")}
    return None


def _compare(
    scores: list[FoldScores],
    baseline: Baseline,
    point: OperatingPoint,
    optimism: Optimism | None,
    problem: Problem,
    deadline: float,
) -> Verdict:
    rows, objective, beaten = problem.beside(scores, baseline, optimism), baseline.objective, None
    plain, found = replace(rows, scores=baseline.output.scores, optimism=None), estimate(rows, objective, point)
    # Without `tune_threshold` the baseline's own threshold is not allowed, and its genome competed at 0.5.
    if objective.rate and not objective.users_baseline:
        usual = estimate(plain, objective, baseline.point)
        if usual.rank._replace(fitness=usual.rank.fitness + 1e-9) < found.rank:
            rows, point, beaten, found = plain, baseline.point, found, usual
    matched, *by_cut = metrics_selecting(plain, objective, [found.metrics["selection_rate"], *_SHARES])
    rate, ratios = found.metrics["selection_rate"], as_baseline_decides(plain, objective).group_ratios()
    moved = abs(rate - baseline.point.metrics["selection_rate"]) >= SAME_RATE
    at_rate = ratios_selecting(objective.positive_share(rate), plain, objective) if moved else ratios
    gain = _test_gain(rows, scores, baseline, point, problem)
    return Verdict(found, found.metrics if beaten else matched, by_cut, beaten, gain, (ratios, at_rate))


def _test_gain(
    rows: OutOfFold, scores: list[FoldScores], baseline: Baseline, point: OperatingPoint, problem: Problem
) -> Gain:
    """Under a user's baseline, this is the one place where the groups that were held back are seen."""
    data, folds, held_back = problem.revealed, problem.folds, problem.trainer.data.held_back
    if held_back is None:
        selected = point.weights.apply(rows).decisions(point.cut)
        return SideBySide(rows, baseline.objective, selected, baseline.output.scores).gain()
    assert data is not None
    assert problem.current is not None
    rows, places = pool_scores(data, folds, scores, problem.membership), pooled_rows(data, folds)
    selected = point.selects(point.weights.apply(rows).scores)
    gain = SideBySide(rows, baseline.objective, selected, problem.current.scores[places]).gain(held_back[places])
    return gain._replace(held_back=int(held_back[tested_rows(folds)].sum()))
