"""From settings and a user's table to a fitted model."""

from __future__ import annotations

import hashlib
import math
import multiprocessing
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import joblib
import numpy as np

from fairgenml._errors import InputError, Remarks
from fairgenml._plain import library_versions, plain
from fairgenml._seeds import draw_seed
from fairgenml._types import Json
from fairgenml.data._groups import check_bins
from fairgenml.data._training import TrainingData
from fairgenml.learners._base import Shape
from fairgenml.metrics._bounds import parse_constraints
from fairgenml.model._calibration import Calibration
from fairgenml.model._fitted import Fitted
from fairgenml.search import _results
from fairgenml.search._bench import Bench
from fairgenml.search._clock import Clock, on_interrupt
from fairgenml.search._cluster import Cluster
from fairgenml.search._fitter import Fitter
from fairgenml.search._folds import Folds, make_folds
from fairgenml.search._genome import Genome
from fairgenml.search._jobs import Jobs
from fairgenml.search._journal import open_journal
from fairgenml.search._loop import Outcome, Search
from fairgenml.search._objective import Objective
from fairgenml.search._plan import Plan
from fairgenml.search._progress import Progress
from fairgenml.search._sample import sample_bench
from fairgenml.search._space import GenomeSpace
from fairgenml.search._workers import InProcess, Processes, Workers


def search(params: Json, started: float, X: Any, y: Any, s: Any, clusters: Any) -> Fitted:
    plan, remarks = Plan.check(params), Remarks()
    clock = Clock(params["time_budget"], started)
    with ExitStack() as stack:
        workers = stack.enter_context(closing(_open_workers(params["n_jobs"])))  # they start while the data is checked
        data = plan.check_data(X, y, s, clusters, remarks)
        bounds = parse_constraints(params["constraints"], list(data.groups.levels))
        settings, fingerprint = plan.described(), data.fingerprint()
        journal = stack.enter_context(open_journal(params["checkpoint"], draw_seed(params["random_state"])))
        folds = make_folds(params["cv"], data, X, journal.seed)
        objective = Objective.of(
            data,
            folds.tested,
            remarks,
            terms=plan.terms,
            bounds=bounds,
            tune_threshold=plan.evolution.tune_threshold,
            **{name: params[name] for name in ("alpha", "caution", "min_group_size")},
        )
        journal.begin(plan.identity() | {"data": [fingerprint, _digest(folds)]})
        clock.earlier = journal.elapsed
        bench = Bench(data, plan.learners, journal.seed, folds=folds, objective=objective)
        bench.sample = sample_bench(bench, plan.evolution)
        workers.load(bench)
        jobs = Jobs(bench, _space(plan, data, len(folds.search[0][0])), params["mcc_floor"])
        progress = stack.enter_context(closing(Progress(params["verbose"], clock)))
        stack.enter_context(on_interrupt(clock.interrupt))
        outcome = Search(jobs, workers, clock, journal, progress, remarks, params["max_evaluations"]).run()
    run = {"seconds": clock.elapsed, "workers": workers.size}
    record = {"settings": settings, "run": run, "data": _describe_data(plan, data, fingerprint)}
    return _conclude(jobs, outcome, record, remarks)


def fit_front_point(params: Json, fitted: Fitted, position: int, X: Any, y: Any, s: Any) -> Fitted:
    """The same search's result, with one point of its front as the winner."""
    plan, record, remarks = Plan.check(params), fitted.record, Remarks(fitted.record["notices"])
    data = plan.check_data(X, y, s, None, remarks)
    if data.fingerprint() != record["data"]["fingerprint"]:
        raise InputError("These are not the rows that the search ran on. Pass the same X, y and s, in the same order.")
    recipe = record["front"][position]
    genome = Genome.from_json(recipe["genome"])
    fitter = Fitter(data, plan.learners, record["run"]["seed"])
    hyperparameters = _space(plan, data, len(data.y)).params(genome)
    scorer = fitter.refit(math.inf, genome, hyperparameters)
    point = {name: float(fitted.front[name].iloc[position]) for name in record["baseline"]["scores"]}
    point["threshold"] = recipe["cut"]
    predictor = _results.make_predictor(fitter, genome, scorer, Calibration(*recipe["calibration"]), point)
    bounds = parse_constraints(params["constraints"], list(data.groups.levels))
    winner = _results.describe_winner(fitter, genome, hyperparameters, predictor, point, bounds)
    warned = Remarks()
    _results.warn_of_shortfalls(winner, record["baseline"]["scores"], record["run"]["floor"], warned)
    winner |= {"trial": int(fitted.front["trial"].iloc[position]), "rescored": False, "warnings": list(warned)}
    return replace(
        fitted, predictor=predictor, instance_mask=fitter.instance_mask(genome), record=record | {"winner": winner}
    )


def _open_workers(n_jobs: int | None) -> Workers:
    if client := getattr(joblib.parallel.get_active_backend()[0], "client", None):
        cores = sum(client.nthreads().values())
        return Cluster(client, min(cores, n_jobs) if n_jobs and n_jobs > 0 else cores)
    if multiprocessing.current_process().daemon:
        return InProcess()
    return Processes(joblib.effective_n_jobs(n_jobs))


def _space(plan: Plan, data: TrainingData, training_rows: int) -> GenomeSpace:
    sizes = np.array([len(column.categories) for column in data.columns])
    needed = {"imputer": np.isnan(data.matrix)[:, sizes == 0].any(), "scaler": True, "encoder": sizes.any()}
    return GenomeSpace(
        plan.learners,
        Shape(training_rows, len(sizes), int(sizes.clip(1, 32).sum())),
        len(data.y),
        sum(map(len, data.groups.levels.values())),
        tuple(choice for choice in needed if needed[choice]),
        plan.evolution,
    )


def _digest(folds: Folds) -> str:
    return hashlib.sha256(b"".join(rows.astype("<i4").tobytes() for fold in folds.search for rows in fold)).hexdigest()


def _describe_data(plan: Plan, data: TrainingData, fingerprint: str) -> Json:
    return {
        "rows": len(data.y),
        "fingerprint": fingerprint,
        "labels": plain(data.labels.names),
        "attributes": list(data.groups.levels),
        "bins": check_bins(plan.params["bins"], list(data.groups.levels)),
        "withheld": data.withheld,
        "sensitive_columns": data.sensitive_columns,
    }


def _conclude(jobs: Jobs, outcome: Outcome, record: Json, remarks: Remarks) -> Fitted:
    bench, archive, winner, verdict = jobs.bench, outcome.archive, outcome.winner, outcome.winner.scored
    assert outcome.baseline.baseline is not None
    baseline_point = outcome.baseline.baseline.point
    baseline_scores = _results.scores_of(baseline_point)
    floor = jobs.mcc_floor * baseline_point["mcc"]
    predictor = _results.make_predictor(bench, winner.genome, outcome.winner_scorer, verdict.calibration, verdict.point)
    baseline = _results.make_predictor(
        bench, outcome.baseline.genome, outcome.baseline_scorer, outcome.baseline.scored.calibration, baseline_point
    )
    described = _results.describe_winner(
        bench, winner.genome, jobs.space.params(winner.genome), predictor, verdict.point, bench.objective.bounds
    )
    trials = _results.trials_table(
        archive, jobs.space, {trial.genome: trial.scored.point for trial in outcome.finalists}
    )
    front, recipes = _results.front_table(archive, list(baseline_scores))
    if outcome.ended_by == "interrupt":
        remarks.warn(f"The search was interrupted after {len(trials):,} genomes. The model is the best of those.")
    for learner, tried in trials.groupby("learner"):
        if tried["status"].isin(["failed", "timeout"]).all():
            remarks.warn(f"No genome of {learner} could be scored. The first gave: {tried['reason'].iloc[0]}")
    warned = Remarks()
    _results.warn_of_shortfalls(described, baseline_scores, floor, warned)
    if verdict.rank[1] > 0 and all(check["met"] for check in described["constraints"]):
        warned.warn(
            "The constraints are met by the search's own estimates, but with less margin than caution asks for, "
            "so they may not hold on new rows."
        )
    described |= {
        "trial": int(trials.index[trials["genome"] == winner.genome.key][0]),
        "rescored": any(winner is trial for trial in outcome.finalists),
        "warnings": list(warned),
    }
    record["run"] |= {
        "seed": bench.seed,
        "ended_by": outcome.ended_by,
        "folds": len(bench.folds.search),
        "floor": floor,
    }
    record |= {
        "versions": library_versions(),
        "winner": described,
        "baseline": {"learner": outcome.baseline.genome.learner, "scores": baseline_scores},
        "front": recipes,
        "notices": list(remarks),
    }
    return Fitted(predictor, baseline, bench.instance_mask(winner.genome), trials, front, record)
