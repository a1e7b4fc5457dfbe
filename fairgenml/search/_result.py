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
from fairgenml.decision._solution import OperatingPoint
from fairgenml.evaluation._trainer import Trainer
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._space import GenomeSpace
from fairgenml.learners._fitted import FittedLearner
from fairgenml.model._fitted import Fitted
from fairgenml.model._record import BaselineRecord, Record, RunRecord
from fairgenml.search._archive import Archive
from fairgenml.search._run import Run
from fairgenml.search._settings import Settings
from fairgenml.search._trial import Trial
from fairgenml.search._winner import describe_winner, make_predictor

_MOST_FRONT_POINTS = 400  # a smooth curve in a plot; each also stores its genome in the model file


def summarise(
    run: Run,
    archive: Archive,
    ended_by: str,
    finalists: list[Trial],
    winner: Trial,
    learner: FittedLearner,
    baseline_learner: FittedLearner,
) -> Fitted:
    problem, baseline = run.problem, archive.baseline_scores.point
    trainer, spec, point = problem.trainer, problem.space.decode(winner.genome), winner.solved.point
    floor = problem.objective.mcc_floor * baseline.metrics["mcc"]
    trials = _trials_table(archive, problem.space, finalists)
    front, recipes = _front_table(archive)
    if ended_by == "interrupt":
        run.remarks.warn(f"The search was interrupted after {len(trials):,} genomes. The model is the best of those.")
    for name, tried in trials.groupby("learner"):
        if tried["status"].isin(["failed", "timeout"]).all():
            run.remarks.warn(f"No genome of {name} could be scored. The first gave: {tried['reason'].iloc[0]}")
    described = describe_winner(
        trainer,
        spec,
        point,
        problem.objective.bounds,
        baseline.metrics,
        floor,
        trial=[trial.genome for trial in archive.trials].index(winner.genome),
        rescored=any(winner is trial for trial in finalists),
        short_of_margin=winner.solved.rank.violation > 0,
    )
    record = Record(
        settings=run.settings.to_json(),
        run=RunRecord(run.budget.elapsed, len(run.workers), trainer.seed, ended_by, len(problem.folds), floor),
        data=run.data,
        versions=library_versions(),
        winner=described,
        baseline=BaselineRecord(archive.baseline.genome.learner, baseline.metrics),
        front=recipes,
        notices=list(run.remarks),
    )
    predictor = make_predictor(trainer.data, spec.features, learner, point.rule)
    unmitigated = make_predictor(trainer.data, None, baseline_learner, baseline.rule)
    return Fitted(predictor, unmitigated, trainer.instance_mask(spec.instances), trials, front, record)


def fit_front_point(settings: Settings, fitted: Fitted, position: int, X: Any, y: Any, s: Any) -> Fitted:
    """The same search's result, with one point of its front as the winner."""
    record, row = fitted.record, fitted.front.iloc[position]
    data = settings.check_data(X, y, s, None, Remarks(record.notices))
    if data.fingerprint() != record.data.fingerprint:
        raise InputError("These are not the rows that the search ran on. Pass the same X, y and s, in the same order.")
    recipe, baseline = record.front[position], record.baseline.scores
    point = OperatingPoint.from_recipe(recipe, {name: float(row[name]) for name in baseline})
    spec = settings.space(data, training_rows=len(data.y)).decode(Genome.from_json(recipe["genome"]))
    trainer, bounds = Trainer(data, settings.learners, record.run.seed), settings.objective_for(data).bounds
    predictor = make_predictor(data, spec.features, trainer.fit_all_rows(spec, math.inf), point.rule)
    winner = describe_winner(trainer, spec, point, bounds, baseline, record.run.floor, trial=int(row["trial"]))
    mask = trainer.instance_mask(spec.instances)
    return replace(fitted, predictor=predictor, instance_mask=mask, record=replace(record, winner=winner))


def _trials_table(archive: Archive, space: GenomeSpace, finalists: list[Trial]) -> pd.DataFrame:
    fresh_fitness = {trial.genome: trial.solved.point.metrics["fitness"] for trial in finalists}
    rows, leading = [], None
    for number, trial in enumerate(archive.trials):
        genome, solution = trial.genome, trial.solution
        row: Json = {"trial": number, "generation": trial.generation, "origin": trial.origin, "status": trial.status}
        row |= {"learner": genome.learner, "new_best": False}
        if solution:
            row |= solution.point.metrics | solution.point.rule.summary()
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


def _front_table(archive: Archive) -> tuple[pd.DataFrame, list[Json]]:
    """The front as users see it, and for each point what is needed to fit it again."""
    rows, recipes, baseline = [], [], archive.baseline_scores.point
    for number, point in archive.front(_MOST_FRONT_POINTS):
        genome = archive.trials[number].genome
        rows.append({"trial": number, "learner": genome.learner} | point.rule.summary() | point.metrics)
        recipes.append({"genome": genome.to_json()} | point.to_recipe())
    return pd.DataFrame(rows, columns=["trial", "learner", *baseline.rule.summary(), *baseline.metrics]), recipes
