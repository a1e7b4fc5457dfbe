"""A finished search as what users read: predictors, tables, a record, and warnings."""

from __future__ import annotations

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from fairgenml._plain import library_versions, plain
from fairgenml._types import Json
from fairgenml.decision._front import front_among, front_unfairness, traced_bound
from fairgenml.decision._solution import OperatingPoint
from fairgenml.evaluation._trainer import feature_mask
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.metrics import _evidence
from fairgenml.metrics._bounds import Bound
from fairgenml.model._fitted import Fitted
from fairgenml.model._record import BaselineRecord, Record, RunRecord
from fairgenml.search._archive import Archive
from fairgenml.search._ensemble import Candidate
from fairgenml.search._findings import evidence_of, why_it_won
from fairgenml.search._problem import Problem
from fairgenml.search._run import Run
from fairgenml.search._shortfalls import Standing, doubts_of
from fairgenml.search._verdict import Verdict
from fairgenml.search._winner import Winner

_FEW_GENOMES = 10  # the default learners have about so many starting points, so nothing has been bred yet
_MOST_FRONT_POINTS = 400  # a smooth curve in a plot; each also stores its genome in the model file


def summarise(
    run: Run,
    archive: Archive,
    ended_by: str,
    finalists: list[Candidate],
    winner: Candidate,
    traced: list[OperatingPoint],
    verdict: Verdict,
    baseline_learner: FittedLearner,
) -> Fitted:
    """`winner` is the search's, on which the front was traced. The model is the verdict's."""
    problem, baseline, chosen = run.problem, verdict.baseline, verdict.model
    trainer, genomes = problem.trainer, [trial.genome for trial in archive.trials]
    numbers, winners = ([genomes.index(trial.genome) for trial in each.trials] for each in (chosen, winner))
    floor = problem.objective.mcc_floor * baseline.metrics["mcc"]
    as_given = run.settings.objective_for(trainer.data).bounds
    on_search_folds = [bound.against(archive.baseline_scores.point.metrics) for bound in as_given]
    trials = _trials_table(archive, problem, finalists, on_search_folds)
    front, recipes = _front_table(run, archive, winners, len(winner.learners[0]), traced)
    if ended_by == "interrupt":
        run.remarks.warn(
            f"The search was interrupted after {len(trials):,} genomes. The model is the best of those, not scored "
            "again on fresh folds, so its estimates may flatter it."
        )
    if ended_by == "time_budget" and len(trials) < min(_FEW_GENOMES, run.settings.most_trials / 2):
        run.remarks.warn(
            f"Hardly anything was searched: time_budget={run.budget.seconds:g} allowed {len(trials)} genome(s). The "
            "model owes what it gains to its decision rule, more than to evolution. Raise time_budget or n_jobs."
        )
    for name, tried in trials.groupby("learner"):
        if tried["status"].isin(["failed", "timeout"]).all():
            run.remarks.warn(f"No genome of {name} could be scored. The first gave: {tried['reason'].iloc[0]}")
    model = run.model_of(chosen)
    bounds, axis = [bound.against(baseline.metrics) for bound in as_given], traced_bound(problem.objective)
    matched, by_cut = next(iter(verdict.matched), None), verdict.matched[1:]
    against = baseline.metrics, matched, bounds, floor, trainer.data.labels
    standing = Standing(verdict.estimate.metrics, *against, doubts_of(verdict), verdict.estimate.broken)
    described = model.describe(standing, numbers, chosen.rescored, verdict.estimate.noise)
    gain, why = (
        evidence_of(verdict.gain, standing, run.data.attributes),
        why_it_won(trials, on_search_folds, finalists, numbers),
    )
    described = replace(described, gain=gain, why=why, ratios=chosen.solution.at_baseline_rate or {})
    if run.current and not gain["improved"]:
        run.remarks.warn(
            f"{_evidence.verdict(gain)}. {_evidence.reasons(gain, run.data.labels)} The model is only the best that "
            "was tried."
        )
    record = Record(
        settings=run.settings.to_json(),
        run=RunRecord(
            run.budget.elapsed,
            len(run.workers),
            trainer.seed,
            ended_by,
            len(problem.folds),
            floor,
            problem.shifted_attributes,
        ),
        data=run.data,
        versions=library_versions(),
        winner=described,
        baseline=BaselineRecord(
            run.current.model.name if run.current else archive.baseline.genome.learner,
            baseline.metrics,
            pd.DataFrame(by_cut).to_dict("list"),
            run.current is not None,
            verdict.baseline_ratios or {},
        ),
        front=recipes,
        notices=list(run.remarks),
        front_metric=axis.subject if axis else "unfairness",
        alarms=run.remarks.alarms,
    )
    first = problem.space.decode(archive.baseline.genome)
    unmitigated = Winner(trainer, [first], [[baseline_learner]], baseline, explained=False)
    of_trials = [
        {"genome": each.genome.to_json()} | (each.solved.point.to_recipe() if each.solution else {})
        for each in archive.trials
    ]
    current = run.current.model if run.current else None
    predictors, mask = (model.predictor, unmitigated.predictor), run.subset.spread(model.instance_mask)
    return Fitted(*predictors, mask, trials, front, record, run.training_rows, current, of_trials)


def _trials_table(archive: Archive, problem: Problem, finalists: list[Candidate], bounds: list[Bound]) -> pd.DataFrame:
    fresh_fitness = {each.trials[0].genome: each.solution.point.metrics["fitness"] for each in finalists}
    rows, leading, space, data = [], None, problem.space, problem.trainer.data
    names = np.array([column.name for column in data.columns], object)
    for number, trial in enumerate(archive.trials):
        genome, solution = trial.genome, trial.solution
        row: Json = {"trial": number, "generation": trial.generation, "origin": trial.origin, "status": trial.status}
        row |= {"learner": genome.learner, "new_best": False, "constraints_met": False}
        kept = feature_mask(data, genome.features)
        if solution:
            row |= solution.point.metrics | solution.point.summary() | (solution.at_baseline_rate or {})
            row["constraints_met"] = all(bound.holds(solution.point.metrics[bound.subject]) for bound in bounds)
            row |= {"rows_kept": trial.rows_kept, "new_best": leading is None or solution.rank < leading}
            leading = min(solution.rank, leading or solution.rank)
        row |= {
            "fresh_fitness": fresh_fitness.get(genome, np.nan),
            "columns_kept": float(kept.mean()),
            "columns": tuple(names[kept]),
            "dropped_columns": tuple(names[~kept]),
            "params": json.dumps(plain(space.params(genome)) | dict(genome.preprocessing)),
            "genome": genome.key,
            "reason": trial.reason,
            "seconds": trial.seconds,
            "learner_seconds": trial.learner_seconds,
        }
        rows.append(row)
    return pd.DataFrame(rows, columns=next(list(row) for row in rows if row["status"] == "ok"))


def _front_table(
    run: Run, archive: Archive, winners: list[int], fits: int, traced: list[OperatingPoint]
) -> tuple[pd.DataFrame, list[Json]]:
    """The front as users see it, and for each point what is needed to fit it again.

    `traced` are the winner's points, its own first. That one stands in if no point keeps the constraints.
    """
    objective = run.problem.objective_given(archive.baseline_scores)
    pool = [(winners, fits, point) for point in traced]
    pool += [([number], 1, point) for number, point in archive.front(_MOST_FRONT_POINTS)]
    rows, recipes = [], []
    for position in front_among([point for _, _, point in pool], objective, _MOST_FRONT_POINTS) or [0]:
        numbers, fits, point = pool[position]
        genome, *others = (archive.trials[number].genome for number in numbers)
        row = {"trial": numbers[0], "learner": genome.learner} | point.summary() | point.metrics
        rows.append(row | {"unfairness": front_unfairness(point.metrics, objective)})
        members = {"genome": genome.to_json(), "others": [each.to_json() for each in others], "trials": numbers}
        recipes.append(members | {"fits": fits, "unfairness": point.metrics["unfairness"]} | point.to_recipe())
    return pd.DataFrame(rows), recipes
