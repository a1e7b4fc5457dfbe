"""A finished search as what users read: predictors, tables, a record, and warnings."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks
from fairgenml._plain import library_versions, plain
from fairgenml._types import Json
from fairgenml.decision._front import front_among, front_unfairness, traced_bound
from fairgenml.decision._solution import OperatingPoint
from fairgenml.evaluation._folds import make_folds
from fairgenml.evaluation._group_model import GROUP_FOLDS, GroupModel, fit_group_fold
from fairgenml.evaluation._trainer import Trainer
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._space import GenomeSpace
from fairgenml.learners._fitted import FittedLearner
from fairgenml.model._fitted import Fitted
from fairgenml.model._record import BaselineRecord, Record, RunRecord
from fairgenml.search._archive import Archive
from fairgenml.search._ensemble import Candidate
from fairgenml.search._run import Run
from fairgenml.search._settings import Settings
from fairgenml.search._shortfalls import Standing, doubts_of
from fairgenml.search._verdict import Verdict
from fairgenml.search._winner import Winner

_MOST_FRONT_POINTS = 400  # a smooth curve in a plot; each also stores its genome in the model file
_NO_MARGIN = (
    "A point of the front is the best of many estimates, and has no margin. So a constraint that it meets may not hold "
    "on new rows. Audit them, or fit again with constraints near this point's figures."
)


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
    trials = _trials_table(archive, problem.space, finalists)
    front, recipes = _front_table(run, archive, winners, len(winner.learners[0]), traced)
    if ended_by == "interrupt":
        run.remarks.warn(
            f"The search was interrupted after {len(trials):,} genomes. The model is the best of those, not scored "
            "again on fresh folds, so its estimates may flatter it."
        )
    for name, tried in trials.groupby("learner"):
        if tried["status"].isin(["failed", "timeout"]).all():
            run.remarks.warn(f"No genome of {name} could be scored. The first gave: {tried['reason'].iloc[0]}")
    model = run.model_of(chosen)
    bounds, axis = run.settings.objective_for(trainer.data).bounds, traced_bound(problem.objective)
    matched, by_cut = next(iter(verdict.matched), None), verdict.matched[1:]
    against = baseline.metrics, matched, bounds, floor, trainer.data.labels
    standing = Standing(verdict.estimate.metrics, *against, doubts_of(verdict), verdict.estimate.broken)
    described = model.describe(standing, numbers, chosen.rescored, verdict.estimate.noise)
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
            archive.baseline.genome.learner, baseline.metrics, pd.DataFrame(by_cut).to_dict("list")
        ),
        front=recipes,
        notices=list(run.remarks),
        front_metric=axis.subject if axis else "unfairness",
        alarms=run.remarks.alarms,
    )
    unmitigated = Winner(trainer, [problem.space.decode(archive.baseline.genome)], [[baseline_learner]], baseline)
    return Fitted(model.predictor, unmitigated.predictor, model.instance_mask, trials, front, record, run.training_rows)


def fit_front_point(settings: Settings, fitted: Fitted, position: int, X: Any, y: Any, s: Any) -> Fitted:
    """The same search's result, with one point of its front as the winner."""
    record, row = fitted.record, fitted.front.iloc[position]
    data = settings.check_data(X, y, s, None, Remarks(record.notices), record.data.rules)
    if data.fingerprint() != record.data.fingerprint:
        raise InputError("These are not the rows that the search ran on. Pass the same X, y and s, in the same order.")
    recipe, baseline, seed = record.front[position], record.baseline.scores, record.run.seed
    point = OperatingPoint.from_recipe(recipe, {name: float(row[name]) for name in baseline})
    if "unfairness" in recipe:  # the front's may be that of a constraint; None is undefined
        point.metrics["unfairness"] = math.nan if recipe["unfairness"] is None else recipe["unfairness"]
    space, trainer = settings.space(data, training_rows=len(data.y)), Trainer(data, settings.learners, seed)
    genomes = [recipe["genome"], *recipe.get("others", [])]
    specs = [space.decode(space.completed(Genome.from_json(genome))) for genome in genomes]
    parts = [np.arange(len(data.y))]
    if (fits := recipe.get("fits", 1)) > 1:
        parts = [train for train, _ in make_folds(fits, data, X, seed)[1][:fits]]
    learners, group_model = [[trainer.fit(spec, rows, math.inf) for rows in parts] for spec in specs], None
    if point.weights:
        attributes = record.run.shifted_attributes
        folds = [fit_group_fold(data, attributes, seed, number, math.inf) for number in range(GROUP_FOLDS)]
        group_model = GroupModel.of(data, attributes, seed, folds)
    winner, trials = Winner(trainer, specs, learners, point, group_model), recipe.get("trials", [int(row["trial"])])
    bounds, matched = settings.objective_for(data).bounds, record.baseline.selecting(point.metrics["selection_rate"])
    doubts = [_NO_MARGIN] * any(bound.holds(point.metrics[bound.subject]) for bound in bounds)
    standing = Standing(point.metrics, baseline, matched, bounds, record.run.floor, data.labels, doubts)
    record = replace(record, winner=winner.describe(standing, trials, noise=record.winner.noise))
    return replace(fitted, predictor=winner.predictor, instance_mask=winner.instance_mask, record=record)


def _trials_table(archive: Archive, space: GenomeSpace, finalists: list[Candidate]) -> pd.DataFrame:
    fresh_fitness = {each.trials[0].genome: each.solution.point.metrics["fitness"] for each in finalists}
    rows, leading = [], None
    for number, trial in enumerate(archive.trials):
        genome, solution = trial.genome, trial.solution
        row: Json = {"trial": number, "generation": trial.generation, "origin": trial.origin, "status": trial.status}
        row |= {"learner": genome.learner, "new_best": False}
        if solution:
            row |= solution.point.metrics | solution.point.summary()
            row |= {"rows_kept": trial.rows_kept, "new_best": leading is None or solution.rank < leading}
            leading = min(solution.rank, leading or solution.rank)
        row |= {
            "fresh_fitness": fresh_fitness.get(genome, np.nan),
            "columns_kept": 1.0 if genome.features is None else float(genome.features.unpack().mean()),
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
