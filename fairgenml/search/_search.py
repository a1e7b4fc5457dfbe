"""The method, from top to bottom, and how one call of `fit` is set up."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from fairgenml._errors import Remarks
from fairgenml._settings import draw_seed
from fairgenml.data._rows import Rows
from fairgenml.evaluation._folds import make_folds, tested_rows
from fairgenml.evaluation._trainer import Trainer
from fairgenml.model._fitted import DataRecord, Fitted
from fairgenml.parallel._scheduler import open_workers
from fairgenml.search._baseline import HELD_BACK, fit_baseline, score_current, score_frozen
from fairgenml.search._budget import Budget, on_interrupt
from fairgenml.search._checkpoint import Checkpoint, open_checkpoint
from fairgenml.search._finalists import average_finalists, fit_winner
from fairgenml.search._generations import evolve_fit_genes, fit_group_model
from fairgenml.search._migrations import genome_migration
from fairgenml.search._pilot import affordable_rows
from fairgenml.search._problem import Problem
from fairgenml.search._result import make_model, summarise
from fairgenml.search._run import Progress, Run, SearchedRows
from fairgenml.search._sampling import OtherRows, Sampler
from fairgenml.search._settings import Settings, check_not_text, named_columns, needs_fitting
from fairgenml.search._verdict import evolve_last_weights, judge
from fairgenml.search._what_if import fit_what_ifs


def search(settings: Settings, started: float, given: Rows) -> Fitted:
    with start_run(settings, started, given) as (run, problem):
        problem, current = score_current(run, problem)  # the user's own baseline, if there is one
        archive, plain = fit_baseline(run, problem)  # it settles the selection rate and the floor
        problem, group_model = fit_group_model(run, problem, archive)  # what shifts are made from
        what_if = fit_what_ifs(run, problem, archive)  # the price of each column, and of a scorecard
        ended_by = evolve_fit_genes(run, problem, archive)  # each is ranked after a short run of weights
        averaged = average_finalists(run, problem, archive, plain)  # on fresh folds
        final = fit_winner(run, problem, archive, averaged)  # on all rows, or on those that a subset left out
        final = evolve_last_weights(run, final)  # at length, and again without each part of the rows
        verdict = judge(run, final)  # against the baseline; and the Pareto front
        model = make_model(run, averaged, final, verdict, group_model, current)  # with the weights folded in
        run.progress.finish(verdict.estimate.metrics, final.baseline.point.metrics)
    return summarise(run, archive, ended_by, final, verdict, model, current, what_if)


@contextmanager
def start_run(settings: Settings, started: float, given: Rows) -> Iterator[tuple[Run, Problem]]:
    """Check the data, split it, and send it to the workers. They are opened first, so that they start meanwhile."""
    check_not_text(settings.baseline, given.X)
    budget, remarks = Budget(settings.time_budget, started), Remarks()
    modules = [__name__, *(name for each in settings.learners.values() for name in each.slow_imports)]
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(worker)) for worker in open_workers(settings.n_jobs, modules)]
        checkpoint = stack.enter_context(open_checkpoint(settings.checkpoint, draw_seed(settings.random_state)))
        settings = settings.with_learners(checkpoint.learners)
        sampler = Sampler(settings, given, checkpoint.seed)
        if not checkpoint.holds_a_run:
            checkpoint.most_rows = affordable_rows(settings, sampler, checkpoint.seed, workers, budget)
        table, problem = _prepare(settings, given, sampler, checkpoint, remarks)
        _begin_checkpoint(checkpoint, settings, table, problem)
        budget.earlier = checkpoint.elapsed
        progress = stack.enter_context(closing(Progress(settings.verbose, budget)))
        run = Run(settings, table, workers, budget, checkpoint, progress, remarks)
        stack.enter_context(on_interrupt(budget.interrupt))
        yield run, run.share(problem)


def _prepare(
    settings: Settings, given: Rows, sampler: Sampler, checkpoint: Checkpoint, remarks: Remarks
) -> tuple[SearchedRows, Problem]:
    subset, seed = sampler.subset(checkpoint.most_rows), checkpoint.seed
    data = revealed = settings.check_data(subset.rows, remarks, named_columns(settings.baseline))
    for notice in settings.notices_for(data):
        remarks.notice(notice)
    objective, frozen = settings.objective_for(data), None
    record = DataRecord.of(data, data.reading().fingerprint, settings.bins, checkpoint.most_rows, sampler.shape[0])
    record = replace(record, weighted=given.sample_weight is not None)  # a subset may have weights of its own
    if settings.baseline is not None:
        data = data.holding_back(HELD_BACK, seed)
        if not needs_fitting(settings.baseline):
            frozen = score_frozen(settings.baseline, subset.rows.X, data, remarks)
    folds, fresh_folds = make_folds(subset.cv, data, subset.rows.X, seed)
    objective = objective.on_rows(data, tested_rows(folds), remarks)
    problem = Problem(
        "search",
        settings.space(data, len(folds[0][0])),
        Trainer(data, settings.learners, seed),
        folds,
        objective,
        fresh_folds=fresh_folds if settings.evolution.rescore_finalists else [],
        revealed=revealed,
    )
    return SearchedRows(subset, record, frozen, OtherRows.of(sampler, subset, data)), problem


def _begin_checkpoint(checkpoint: Checkpoint, settings: Settings, table: SearchedRows, problem: Problem) -> None:
    """A stored run must have the same settings, rows and folds; and a frozen baseline, the same output."""
    assert problem.revealed is not None
    splits = hashlib.sha256(b"".join(rows.astype("<i4").tobytes() for fold in problem.folds for rows in fold))
    if table.frozen:
        splits.update(b"".join(part.astype("<f4").tobytes() for part in table.frozen.output))
    identity = settings.identity() | {"data": [table.record.fingerprint, splits.hexdigest()]}
    code = settings.own_code() if settings.checkpoint else {}
    checkpoint.begin(
        identity, code, partial(genome_migration, settings, table.subset.rows, problem.revealed, problem.space)
    )
