"""The evolution of fit genes: learners, hyperparameters and hard masks. Each new value costs a fit on every fold.

The group model is fitted first, since each genome is ranked with a shift that is made from it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from fairgenml._errors import SearchError
from fairgenml.decision._evolve import FIRST
from fairgenml.evaluation._group_model import GROUP_FOLDS, GroupModel
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._population import Population, Proposal
from fairgenml.parallel._scheduler import in_workers
from fairgenml.search._problem import LEAST_SIGNAL, Problem
from fairgenml.search._run import Run
from fairgenml.search._scoring import evolve_weights, fit_groups, score, score_baseline, screen
from fairgenml.search._trials import SLOWEST_FIT, Archive, Trial, by_rank

_FOR_FIRST_WEIGHTS = 0.2  # of the time that is left, at most
_MOST_ON_SAMPLE = 400  # genomes; a longer search there would fit the luck of the sample
_PROMOTED = 4  # from the sample to all rows, where each is slow
_IDLE_GENERATIONS = 50  # so many without a new genome, through several restarts, mean that the space is used up
_MOST_SCORED_AGAIN = 50  # of an earlier release's genomes: a generation or two
_OUTDATED = "scored by an earlier release, whose figures do not hold today"
KeepBack = Callable[[Sequence[Trial]], float]  # the seconds for later stages, given the newest trials


def fit_group_model(run: Run, problem: Problem, archive: Archive) -> tuple[Problem, GroupModel | None]:
    """In at most half of the time that is left, unless stored trials need it. Without it there is no shift."""
    budget, needed = run.budget, run.checkpoint.has_shifts
    if not problem.shifted_attributes:
        return problem, None
    run.progress.enter("fitting the group model", archive)
    kept_back = 0.0 if needed or budget.seconds == math.inf else (budget.left_to_finish() - 1) / 2
    job = in_workers(*(partial(fit_groups, number) for number in range(GROUP_FOLDS)))
    _, fits, reason, _ = run.reply(problem, job, partial(budget.left_to_finish, kept_back))
    if fits:
        model = GroupModel.of(problem.trainer.data, problem.shifted_attributes, problem.trainer.seed, fits)
        return run.share(replace(problem, membership=model.membership)), model
    if needed and budget.interrupted:
        raise KeyboardInterrupt("Interrupted before the stored genomes could be used, so there is no model.")
    cause = f"failed ({reason})" if reason else "could not be fitted in time"
    remedy = "Run again, with more memory if that was the cause." if reason else "Raise time_budget."
    if needed:
        raise SearchError(f"The checkpoint's genomes need the group model, which {cause}. {remedy}")
    if not budget.interrupted:
        run.remarks.warn(
            f"The group model {cause}, so there is no shift, and closing a gap costs more accuracy. {remedy}"
        )
    return problem, None


def evolve_fit_genes(run: Run, problem: Problem, archive: Archive) -> str:
    """Fill the archive, and say what ended the search."""
    for_the_end = partial(run.reserve.for_later_stages, problem, archive)
    _add_first(run, problem, archive)
    _add_inherited(run, problem, archive, for_the_end)
    founders, converged = _evolve_on_sample(run, problem.sample, archive, for_the_end)
    most_trials = len(archive.trials) + len(founders) if converged else run.settings.most_trials
    ended_by = _evolve(run, problem, archive, most_trials, for_the_end, founders)
    ended_by = "converged" if converged and ended_by == "max_evaluations" else ended_by
    # A resumed search that ends before it has asked for all of the checkpoint's trials still loses none of them.
    for trial in run.checkpoint.unclaimed(problem.stage) if ended_by not in ("max_evaluations", "exhausted") else []:
        if len(archive.trials) < run.settings.most_trials:
            archive.add(trial)
    return ended_by


def _evolve(
    run: Run,
    problem: Problem,
    archive: Archive,
    most_trials: float,
    keep_back: KeepBack,
    founders: Sequence[Genome] = (),
) -> str:
    """Breed and score generations until there are `most_trials`, or time, gains or new genomes run out; say which.

    The archive changes only between generations, so no result depends on which worker was first, or how many there are.
    """
    population = Population(problem.space, problem.trainer.seed, archive.affordable, founders)
    # One fold may take a tenth of the budget, but never so little that usual ones are cut short.
    fold_limit = max(run.budget.seconds / 10, 2 * archive.first.seconds, 2.0) if run.settings.by_clock else math.inf
    trials, idle = list(archive.trials), 0
    while len(archive.trials) < most_trials:
        if archive.generation - archive.gained.generation > run.settings.patience:
            return "converged"
        where = " on a sample" if problem.stage == "sample" else ""
        run.progress.enter(f"generation {archive.generation}{where}", archive)
        for trial in trials:
            population.tell(trial.genome, trial.solution.rank if trial.solution else None)
        proposals = population.ask(archive.front_genomes(), archive.column_weights)
        proposals = proposals[: int(min(len(proposals), most_trials - len(archive.trials)))]
        idle = 0 if proposals else idle + 1
        if idle >= _IDLE_GENERATIONS:
            return "exhausted"
        jobs = {proposal: score(problem, archive, proposal) for proposal in proposals}
        trials = run.trials(problem, jobs, keep_back, archive.generation, fold_limit)
        for trial in trials:
            archive.add(trial)
        archive.generation += 1
        if len(trials) < len(proposals):
            return "interrupt" if run.budget.interrupted else "time_budget"
    return "max_evaluations"


def _add_first(run: Run, problem: Problem, archive: Archive) -> None:
    """The first genome competes like any other. Its weights start from nothing, and later ones from the leader's."""
    first, baseline, budget = archive.first, archive.baseline, run.budget
    if stored := run.checkpoint.find(problem.stage, first.genome):
        archive.add_first(replace(stored, fits=first.fits))
        return
    run.progress.enter("evolving the first weights", archive)
    scores, seconds = [fit.scores for fit in first.fits], _FOR_FIRST_WEIGHTS * budget.left_to_finish()
    reply = run.reply(
        problem, in_workers(partial(evolve_weights, scores, baseline, FIRST, (), seconds)), budget.left_to_finish
    )
    solution = reply.value[0] if reply.value else first.solution
    first = replace(first, solution=solution, seconds=first.seconds + reply.seconds)
    job = in_workers(partial(screen, scores[0], baseline, first.solved.point))
    if problem.screens and (screened := run.reply(problem, job, budget.left).value):
        first = replace(first, first_fold=screened[0][0])
    earlier = (each for each in run.checkpoint.inherited(problem.stage) if each.genome == first.genome)
    first = replace(first, seconds=next(earlier, first).seconds)
    run.checkpoint.add(problem.stage, first, budget.elapsed)
    archive.add_first(first)


def _add_inherited(run: Run, problem: Problem, archive: Archive, keep_back: KeepBack) -> None:
    """The trials of an earlier release or Python compete too. The best are scored again, and the rest listed."""
    known = {trial.genome for trial in archive.trials}
    stored = [each for each in run.checkpoint.inherited(problem.stage) if each.genome not in known]
    stored = stored[: int(max(min(len(stored), run.settings.most_trials - len(archive.trials)), 0))]
    best = sorted((trial for trial in stored if trial.solution), key=by_rank)
    proposals = [Proposal(trial.genome, "promoted") for trial in best[:_MOST_SCORED_AGAIN]]
    jobs = {proposal: score(problem, archive, proposal) for proposal in proposals}
    again = {trial.genome: trial for trial in run.trials(problem, jobs, keep_back)}
    for trial in stored:
        if trial.genome in again:
            trial = replace(
                again[trial.genome], seconds=trial.seconds, generation=trial.generation, origin=trial.origin
            )
        elif trial.solution:
            trial = replace(trial, status="dropped", reason=_OUTDATED, solution=None, first_fold=None)
        archive.add(trial)


def _evolve_on_sample(
    run: Run, sample: Problem | None, archive: Archive, for_the_end: KeepBack
) -> tuple[list[Genome], bool]:
    """Spend up to half of the search on a sample of a large table. Its finalists found the population on all rows; or,
    if it has converged, they are all that is scored there."""
    if sample is None:
        return [], False
    # In any case leave enough to score a few genomes on all rows, and to make a model of the best.
    kept_back = _PROMOTED * SLOWEST_FIT * archive.first.learner_seconds / len(run.workers) + for_the_end([])
    kept_back = max(kept_back, run.budget.seconds / 2 if run.settings.by_clock else 0.0)
    job = score_baseline(sample, archive.first.genome, archive.baseline)
    reply = run.reply(sample, job, partial(run.budget.left_to_finish, kept_back))
    if reply.value is None or reply.value[0].signal < LEAST_SIGNAL:
        return [], False
    baseline, first = reply.value
    on_sample = Archive(sample.space, baseline, replace(first, seconds=reply.seconds), run.settings.by_clock)
    _add_first(run, sample, on_sample)
    most_trials = min(run.settings.most_trials, 2 * _MOST_ON_SAMPLE) // 2
    ended_by = _evolve(run, sample, on_sample, most_trials, lambda _: kept_back)
    promoted = [trial.genome for trial in on_sample.finalists()[:_PROMOTED] if trial.genome != first.genome]
    reason = f"ranked on a sample of {len(sample.trainer.data.y):,} rows only"
    for trial in on_sample.trials[1:]:
        if trial.genome not in promoted:
            archive.add(replace(trial, status="sampled", reason=reason, solution=None) if trial.solution else trial)
    archive.generation = on_sample.generation
    archive.gained = on_sample.gained._replace(generation=archive.generation)
    return promoted, ended_by == "converged"
