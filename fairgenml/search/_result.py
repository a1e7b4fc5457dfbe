"""A finished search as what users read: predictors, tables, a record, and warnings."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fairgenml._plain import library_versions, plain
from fairgenml._types import Json
from fairgenml.data._row_digests import RowSketch
from fairgenml.decision._front import traced_bound
from fairgenml.decision._rate import AS_BASELINE
from fairgenml.evaluation._folds import tested_rows
from fairgenml.evaluation._group_model import GroupModel
from fairgenml.evaluation._trainer import feature_mask
from fairgenml.learners._additive import Additive
from fairgenml.learners._classic import Logistic
from fairgenml.metrics import _evidence
from fairgenml.metrics._bounds import Bound
from fairgenml.model._fitted import Fitted
from fairgenml.model._record import BaselineRecord, Record, RunRecord
from fairgenml.search._archive import Archive
from fairgenml.search._current import Scored
from fairgenml.search._finalists import Final
from fairgenml.search._findings import Standing, doubts_of, evidence_of, why_it_won
from fairgenml.search._front_table import front_of
from fairgenml.search._run import Run, Table
from fairgenml.search._verdict import Verdict
from fairgenml.search._what_if import WhatIf
from fairgenml.search._winner import Winner

_FEW_GENOMES = 10  # the first generation has about so many, so nothing has been bred yet
_FOR_FOLD_MODELS = 0.2  # seconds


def make_model(
    run: Run, averaged: Final, final: Final, verdict: Verdict, group_model: GroupModel | None, current: Scored | None
) -> Winner:
    """`averaged` is the winner before its last fit."""
    problem, chosen, rate = final.problem, verdict.model(final), final.baseline.objective.rate
    specs = [problem.space.decode(trial.genome) for trial in chosen.trials]
    specs = [final.learned.spec] if final.learned and not verdict.beaten else specs
    learners = [[each] for each in chosen.on_all_rows] or [
        [fit.learner for fit in trial.fits[: final.fits(chosen)]] for trial in chosen.trials
    ]
    model = Winner.of(problem.trainer, specs, learners, chosen.solution.point, group_model)
    seconds_left = partial(run.budget.left_to_finish, 0.0, True)
    if rate and not (verdict.beaten or final.learned):  # the last was cut on rows that it did not learn from
        more = current.drift if current and rate.source == AS_BASELINE else 0.0
        model = model.holding_rate(tested_rows(problem.folds), more, seconds_left)
    trials = (averaged.plain if verdict.beaten else averaged.winner).trials
    if len(trials[0].fits) < 2 or seconds_left() < _FOR_FOLD_MODELS:
        return model
    specs = [problem.space.decode(trial.genome) for trial in trials]
    return model.with_stability(specs, [[fit.learner for fit in trial.fits[:2]] for trial in trials], seconds_left)


def summarise(
    run: Run,
    table: Table,
    archive: Archive,
    ended_by: str,
    final: Final,
    verdict: Verdict,
    model: Winner,
    current: Scored | None,
    what_if: WhatIf,
) -> Fitted:
    problem, baseline, objective = final.problem, final.baseline.point, final.baseline.objective
    trainer, data, chosen = problem.trainer, problem.trainer.data, archive.numbers(verdict.model(final))
    as_given = run.settings.objective_for(data).bounds
    on_search_folds = [bound.against(archive.baseline.point.metrics) for bound in as_given]
    trials = _trials_table(archive, final, on_search_folds)
    _tell_of_search(run, trials, ended_by)
    learned, others = final.learned, int(final.learned.rows.sum()) if final.learned else 0
    if table.subset.kept is not None:
        run.remarks.notice(table.subset.notice(others))
    bounds, matched = [bound.against(baseline.metrics) for bound in as_given], next(iter(verdict.matched), None)
    against = baseline.metrics, matched, bounds, objective.floor, data.labels
    standing = Standing(verdict.estimate.metrics, *against, doubts_of(verdict), verdict.estimate.broken)
    gain = evidence_of(verdict.gain, standing, table.record.attributes)
    front = front_of(archive, final, verdict, model.group_model, gain["improved"])
    described = replace(
        model.describe(standing, chosen, bool(final.finalists), verdict.estimate.noise),
        gain=gain,
        chances={name: chance for name, chance in verdict.estimate.chances.items() if not math.isnan(chance)},
        why=why_it_won(trials, on_search_folds, () if verdict.beaten else final.finalists, chosen),
        other_rows=others,
        ratios=verdict.model(final).solution.ratios,
        point=None if verdict.beaten else front.of_winner,
    )
    if current and not gain["improved"]:
        run.remarks.warn(
            f"{_evidence.verdict(gain)}. {_evidence.reasons(gain, table.record.labels)} The model is only the best "
            "that was tried."
        )
    how = len(archive.first.fits), objective.floor, problem.shifted_attributes, objective.rate and objective.rate.source
    record = Record(
        settings=run.settings.to_json(),
        run=RunRecord(run.budget.elapsed, len(run.workers), trainer.seed, ended_by, *how),
        data=replace(table.record, other_rows=others),
        versions=library_versions(),
        winner=described,
        baseline=BaselineRecord(
            current.model.name if current else archive.first.genome.learner,
            baseline.metrics,
            pd.DataFrame(verdict.matched[1:]).to_dict("list"),
            current is not None,
            *verdict.baseline_ratios,
        ),
        front=front.recipes,
        notices=list(run.remarks),
        front_metric=axis.subject if (axis := traced_bound(objective)) else "unfairness",
        alarms=run.remarks.alarms,
        on_front=front.on_front,
        alternatives=front.alternatives,
        nearest=front.nearest,
        all_columns=what_if.all_columns,
        without_column=what_if.without_column,
        readability=_readability(what_if, final, trials),
    )
    plain_spec = problem.space.decode(archive.first.genome)
    first = Winner(trainer, [plain_spec], [final.plain.on_all_rows], baseline, explained=False)
    of_trials = [
        {"genome": each.genome.to_json()} | (each.solved.point.to_json() if each.solution else {})
        for each in archive.trials
    ]
    mask = table.subset.spread(model.instance_mask) | (learned.rows if learned else False)
    sketch = learned.sketch if learned else RowSketch.of(data.matrix)
    return Fitted(
        model.predictor,
        first.predictor,
        mask,
        trials,
        front.table,
        record,
        sketch,
        current.model if current else None,
        of_trials,
    )


def _readability(what_if: WhatIf, final: Final, trials: pd.DataFrame) -> Json | None:
    """Where the winner is a scorecard. A trial's AUC has paid for its weights, but may still be the best."""
    if what_if.unreadable_auc is None or any(each.genome.learner != Additive.name for each in final.winner.trials):
        return None
    others = trials["auc"][~trials["learner"].isin([Additive.name, Logistic.name])]
    best = max([what_if.unreadable_auc, *others.dropna()])
    return {"scorecard": final.problem.pooled(final.winner.scores).auc(), "unreadable": best}


def _tell_of_search(run: Run, trials: pd.DataFrame, ended_by: str) -> None:
    if ended_by == "converged":
        run.remarks.notice(
            f"The search converged after {len(trials):,} genomes: its last {run.settings.patience} generations brought "
            "no gain beyond noise. Evolution(patience=None) would use the whole time_budget."
        )
    if ended_by == "interrupt":
        run.remarks.warn(
            f"The search was interrupted after {len(trials):,} genomes. The model is the best of those, not scored "
            "again on fresh folds, so its estimates may flatter it."
        )
    if ended_by == "time_budget" and len(trials) < min(_FEW_GENOMES, run.settings.most_trials / 2):
        run.remarks.warn(
            f"Hardly anything was searched: time_budget={run.budget.seconds:g} allowed {len(trials)} genome(s). The "
            "model owes what it gains to its weights, and not to a choice of learner. Raise time_budget or n_jobs."
        )
    for name, tried in trials.groupby("learner"):
        if tried["status"].isin(["failed", "timeout"]).all():
            run.remarks.warn(f"No genome of {name} could be scored. The first gave: {tried['reason'].iloc[0]}")


def _trials_table(archive: Archive, final: Final, bounds: list[Bound]) -> pd.DataFrame:
    fresh_fitness = {each.genome: each.solved.point.metrics["fitness"] for each in final.finalists}
    rows, leading, space, data = [], None, final.problem.space, final.problem.trainer.data
    names = np.array([column.name for column in data.columns], object)
    for number, trial in enumerate(archive.trials):
        genome, solution = trial.genome, trial.solution
        row: Json = {"trial": number, "generation": trial.generation, "origin": trial.origin, "status": trial.status}
        row |= {"learner": genome.learner, "new_best": False, "constraints_met": False}
        kept = feature_mask(data, genome.features)
        if solution:
            row |= solution.point.metrics | solution.point.summary() | solution.ratios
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
