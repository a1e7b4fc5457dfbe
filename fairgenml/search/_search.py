"""The method, from top to bottom: the baseline, the group model or the order of the columns, evolution, the finalists,
their average, the verdict, the front."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from fairgenml.decision._solution import OperatingPoint
from fairgenml.evaluation._trainer import feature_mask
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._population import Population, Proposal
from fairgenml.model._fitted import Fitted
from fairgenml.search._archive import Archive
from fairgenml.search._drift import without_drift
from fairgenml.search._ensemble import Candidate, grown, trace
from fairgenml.search._groundwork import (
    admit_baseline,
    admit_inherited,
    check_signal,
    cross_validate_current,
    fit_baseline,
    fit_group_model,
    order_columns,
    pair_with_baseline,
)
from fairgenml.search._last_fit import fit_winner
from fairgenml.search._problem import Problem
from fairgenml.search._result import summarise
from fairgenml.search._run import Reserve, Run, start_run
from fairgenml.search._scoring import (
    rescore,
    rescore_baseline,
    score,
    score_baseline,
)
from fairgenml.search._settings import Rows, Settings
from fairgenml.search._verdict import Verdict, judge

_LEAST_SIGNAL = 2.5  # standard errors of the baseline's AUC above 0.5; labels that are pure noise pass 0.6% of the time
_MOST_ON_SAMPLE = 400  # genomes; a longer search there would fit the luck of the sample
_PROMOTED, _FEWEST_PROMOTED = 4, 2  # from the sample to all rows, where each is slow; with two there is still a choice
_OUT_OF_TIME = 0.1  # seconds left, at most, when it is the deadline that has stopped a job
_BARREN_GENERATIONS = 50  # so many without a new genome, through several restarts, mean that the space is used up


def search(settings: Settings, started: float, given: Rows) -> Fitted:
    with start_run(settings, started, given) as run:
        archive = Archive(run.problem.space, run.problem.objective, settings.by_clock)
        run = cross_validate_current(run, archive)
        baseline, baseline_learner = fit_baseline(run, archive)
        check_signal(run, baseline, _LEAST_SIGNAL)
        run = order_columns(fit_group_model(pair_with_baseline(run, baseline)), baseline)
        baseline = admit_baseline(run, archive, baseline)
        admit_inherited(run, archive)
        founders = evolve_on_sample(run, run.sample, archive) if run.sample else []
        ended_by = evolve(run, run.problem, archive, settings.most_trials, run.reserve, founders)
        if ended_by in ("time_budget", "interrupt"):
            recover_stored_trials(run, archive)
        finalists = rescore_finalists(run, run.fresh, archive) if run.fresh else []
        leader = Candidate.of(archive.best, archive.best.learners)
        winner = average(run, run.fresh, archive, finalists) if run.fresh and finalists else leader
        rival = next((each for each in finalists if each.trials[0].genome == baseline.genome), Candidate.of(baseline))
        rival = rival._replace(learners=[[baseline_learner]])
        if not winner.rescored or settings.evolution.ensemble_size == 1:
            winner = fit_winner(run, archive, winner, finalists, rival)
        verdict = hold_selection_rate(run, compare_with_baseline(run, winner, rival))
        front = trace_front(run, archive, winner)
        run.progress.finish(verdict.model.solution.point, verdict.baseline)
    return summarise(run, archive, ended_by, finalists, winner, front, verdict, baseline_learner)


def evolve_on_sample(run: Run, sample: Problem, archive: Archive) -> list[Genome]:
    """Spend up to half of the search on a sample of a large table. Its leaders found the population on all rows."""
    baseline, on_sample = archive.baseline, Archive(sample.space, sample.objective, run.settings.by_clock)
    # In any case leave enough to score a few genomes on all rows, and to fit the best.
    reserve = _FEWEST_PROMOTED * baseline.seconds / len(run.workers) + run.reserve([baseline])
    reserve = max(reserve, run.budget.seconds / 2 if run.settings.by_clock else 0.0)
    jobs = {Proposal(baseline.genome, "baseline"): score_baseline(sample, baseline.genome)}
    for first in run.trials(sample, jobs, lambda _: reserve):
        if first.unmitigated and first.unmitigated.signal >= _LEAST_SIGNAL:
            on_sample.add(first)
            evolve(run, sample, on_sample, min(run.settings.most_trials, 2 * _MOST_ON_SAMPLE) // 2, lambda _: reserve)
    promoted = [trial.genome for trial in on_sample.leaders[:_PROMOTED] if trial.genome != baseline.genome]
    reason = f"ranked on a sample of {len(sample.trainer.data.y):,} rows only"
    for trial in on_sample.trials[1:]:
        if trial.genome not in promoted:
            archive.add(replace(trial, status="sampled", reason=reason, solution=None) if trial.solution else trial)
    archive.generation = on_sample.generation
    return promoted


def evolve(
    run: Run, problem: Problem, archive: Archive, most_trials: float, reserve: Reserve, founders: Sequence[Genome] = ()
) -> str:
    """Breed and score generations until there are `most_trials`, time runs out or no genome is new, and say which.

    The archive changes only between generations, so no result depends on which worker was first, or how many there are.
    """
    population = Population(problem.space, problem.trainer.seed, archive.affordable, founders)
    fold_limit = run.budget.fold_limit(archive.baseline.seconds) if run.settings.by_clock else math.inf
    trials, barren = list(archive.trials), 0
    while len(archive.trials) < most_trials:
        run.progress.enter(f"generation {archive.generation}{' on a sample' * (problem is run.sample)}", archive)
        for trial in trials:
            population.tell(trial.genome, trial.solution.rank if trial.solution else None)
        proposals = population.ask(archive.front_genomes())
        proposals = proposals[: int(min(len(proposals), most_trials - len(archive.trials)))]
        barren = 0 if proposals else barren + 1
        if barren >= _BARREN_GENERATIONS:
            return "exhausted"
        jobs = {proposal: score(problem, archive, proposal) for proposal in proposals}
        trials = run.trials(problem, jobs, lambda new: reserve(archive.finalists(new)), archive.generation, fold_limit)
        for trial in trials:
            archive.add(trial)
        archive.generation += 1
        if len(trials) < len(proposals):
            return "interrupt" if run.budget.interrupted else "time_budget"
    return "max_evaluations"


def recover_stored_trials(run: Run, archive: Archive) -> None:
    """A resumed search that ends before it has asked for all of the checkpoint's trials still loses none of them."""
    for trial in run.checkpoint.unclaimed(run.problem.stage):
        if len(archive.trials) < run.settings.most_trials:
            archive.add(trial)


def rescore_finalists(run: Run, fresh: Problem, archive: Archive) -> list[Candidate]:
    """The best of many estimates is lucky, so score the leaders again, beside the baseline. Both must finish."""
    run.progress.enter("scoring the finalists again", archive)
    contenders = archive.finalists()
    if len(contenders) < 2:
        return []
    # A leader that has its fold models is a model already, so the time that was kept for its last fit can be used here.
    last_fit = run.settings.evolution.ensemble_size == 1 or not archive.best.learners
    kept, seconds_left, finished = len(run.problem.folds), run.left_for_finalists(contenders, last_fit), []
    if baseline := run.values(fresh, [rescore_baseline(fresh, archive.baseline, kept)], seconds_left)[0]:
        # The baseline needs only its solve. It comes first, and then the leader.
        others = [trial for trial in contenders if trial.genome != baseline[0].genome]
        jobs = [rescore(fresh, trial, kept, baseline, archive.weights) for trial in [baseline[0], *others]]
        finished = run.values(fresh, jobs, seconds_left)
    if finished and all(finished[:2]):
        return [Candidate.of(*each, rescored=True) for each in finished if each]
    if not run.budget.interrupted:
        run.remarks.alarm(
            f"The finalists were not scored again on fresh folds, {_why(seconds_left())}. So the model is the luckiest "
            "genome alone, and its estimates may flatter it. Raise time_budget, and audit new rows."
        )
    return []


def _why(seconds_left: float) -> str:
    return "for lack of time" if seconds_left <= _OUT_OF_TIME else "because a fit or a metric failed"


def average(run: Run, fresh: Problem, archive: Archive, finalists: list[Candidate]) -> Candidate:
    """The average of a few finalists; or if time runs out, the best alone."""
    run.progress.enter("averaging the finalists", archive)
    ranked, size = sorted(finalists, key=lambda each: each.solution.rank), run.settings.evolution.ensemble_size
    if fresh.space.priorities:  # a partner must not bring back a column that the best has dropped
        masks = [feature_mask(fresh.trainer.data, each.trials[0].genome.features) for each in ranked]
        ranked = [each for each, mask in zip(ranked, masks, strict=True) if (mask <= masks[0]).all()]
    # Fold models need no last fit, so they may use the time that was kept for one, and then the grace.
    for_averaging, rest = run.left_for_finalists([] if size > 1 else ranked[0].trials), run.left_to_spare
    seconds_left = (lambda: max(for_averaging(), rest())) if size > 1 else for_averaging
    objective = fresh.objective_given(finalists[0].trials[0].measured)
    return run.values(fresh, [grown(ranked, size, fresh, objective)], seconds_left)[0] or ranked[0]


def compare_with_baseline(run: Run, winner: Candidate, baseline: Candidate) -> Verdict:
    """The model to return and its figures; or if time runs out, the winner as it was solved, with a warning."""
    run.progress.enter("comparing with the baseline")
    problem, found = (winner.rescored and run.fresh) or run.problem, list[Verdict]()
    run.values(problem, [judge(problem, winner, baseline, found)], run.left_for_verdict)
    if not found or not found[-1].corrected:
        unchecked = "" if found else ", its margins were not checked, and it was not compared with the baseline"
        run.remarks.alarm(
            f"The estimates come from the rows that the decision rule was chosen on, with nothing taken off for that, "
            f"{_why(run.left_for_verdict())}. So they may flatter the model{unchecked}. Raise time_budget, and audit "
            "new rows."
        )
    return found[-1] if found else Verdict.unchecked(winner, baseline)


def hold_selection_rate(run: Run, verdict: Verdict) -> Verdict:
    """Only under a bound on it, since this scores the training rows once more."""
    objective = run.problem.objective
    if (
        verdict.beaten
        or not objective.tune_threshold
        or all(each.metric != "selection_rate" for each in objective.bounds)
    ):
        return verdict
    more = run.current.drift if run.current and any(each.holds_rate for each in objective.bounds) else 0.0
    folds = ((verdict.model.rescored and run.fresh) or run.problem).folds
    point = without_drift(run.model_of(verdict.model), folds, run.left_for_verdict, more)
    return verdict._replace(model=verdict.model.at(point))


def trace_front(run: Run, archive: Archive, winner: Candidate) -> list[OperatingPoint]:
    """The winner's other operating points: at other thresholds, and solved at other bounds as far as time allows."""
    run.progress.enter("tracing the Pareto front", archive)
    found, problem = [winner.solution.point, *winner.solution.front], run.fresh if winner.rescored else run.problem
    if problem and run.group_model:
        run.values(problem, [trace(winner, problem, archive, found)], run.left_to_spare)
    return found
