"""The method, from top to bottom."""

from __future__ import annotations

from fairgenml.data._rows import Rows
from fairgenml.model._fitted import Fitted
from fairgenml.search._baseline import fit_baseline, fit_group_model, score_current
from fairgenml.search._finalists import average_finalists
from fairgenml.search._generations import evolve_fit_genes
from fairgenml.search._last_fit import fit_winner
from fairgenml.search._result import make_model, summarise
from fairgenml.search._run import start_run
from fairgenml.search._settings import Settings
from fairgenml.search._verdict import evolve_last_weights, judge
from fairgenml.search._what_if import fit_what_ifs


def search(settings: Settings, started: float, given: Rows) -> Fitted:
    with start_run(settings, started, given) as (run, table, problem):
        problem, current = score_current(run, table, problem)  # the user's own baseline, if there is one
        archive, plain = fit_baseline(run, table, problem)  # it settles the selection rate and the floor
        problem, group_model = fit_group_model(run, problem, archive)  # what shifts are made from
        what_if = fit_what_ifs(run, problem, archive)  # the price of each column, and of a scorecard
        ended_by = evolve_fit_genes(run, table, problem, archive)  # each is ranked after a short run of weights
        averaged = average_finalists(run, table, problem, archive, plain)  # on fresh folds
        final = fit_winner(run, table, problem, archive, averaged)  # on all rows, or on those that a sample left out
        final = evolve_last_weights(run, final)  # at length, and again without each part of the rows
        verdict = judge(run, final)  # against the baseline; and the Pareto front
        model = make_model(run, averaged, final, verdict, group_model, current)  # with the weights folded in
        run.progress.finish(verdict.estimate.metrics, final.baseline.point.metrics)
    return summarise(run, table, archive, ended_by, final, verdict, model, current, what_if)
