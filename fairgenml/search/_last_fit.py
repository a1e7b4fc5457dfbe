"""The fit of the winner on all rows, and what serves where that cannot be had."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fairgenml.parallel._scheduler import run_jobs
from fairgenml.search._archive import Archive
from fairgenml.search._ensemble import Candidate
from fairgenml.search._run import Run
from fairgenml.search._scoring import refit

_RUNNERS_UP = 3  # what has stopped so many will stop the rest


def fit_winner(
    run: Run, archive: Archive, winner: Candidate, finalists: Sequence[Candidate], baseline: Candidate
) -> Candidate:
    """The first that can be had: the winner on all rows, its fold models, a runner-up on all rows, the baseline."""
    genome = winner.trials[0].genome
    if genome == archive.baseline.genome:
        return winner._replace(learners=baseline.learners)
    run.progress.enter("fitting the winner on all rows", archive)
    within_budget = run.left_for_finalists()  # with fold models in hand, the grace is better spent on the verdict
    if not winner.learners[0]:
        fitted, reason = _on_all_rows(run, winner, run.budget.left_with_grace)
    elif run.fit_seconds(winner.trials[0]) < within_budget():
        fitted, reason = _on_all_rows(run, winner, within_budget)
    else:
        fitted, reason = None, "the search was interrupted" if run.budget.interrupted else "time ran out"
    if fitted:
        return fitted
    if winner.learners[0]:
        model, words = winner, "the average of its fold models"
    elif runner_up := _runner_up(run, archive, winner, finalists):
        model, words = runner_up, f"a runner-up ({runner_up.trials[0].genome.learner})"
    else:
        model, words = baseline, f"the {'first genome' if run.current else 'baseline'} with its best decision rule"
    run.remarks.warn(
        f"The best genome ({genome.learner}) could not be fitted on all rows: {reason}. The model is {words}. Raise "
        "time_budget, or leave that learner out."
    )
    return model


def _runner_up(run: Run, archive: Archive, winner: Candidate, finalists: Sequence[Candidate]) -> Candidate | None:
    """The best that is ahead of the baseline's genome, and that there is time to fit."""
    ranked = sorted(finalists, key=lambda each: each.solution.rank) or list(map(Candidate.of, archive.leaders))
    for candidate in [each for each in ranked if each.trials[0].genome != winner.trials[0].genome][:_RUNNERS_UP]:
        if candidate.trials[0].genome == archive.baseline.genome:
            break
        in_time = run.fit_seconds(candidate.trials[0]) < run.budget.left_with_grace()
        if in_time and (fitted := _on_all_rows(run, candidate, run.budget.left_with_grace)[0]):
            return fitted
    return None


def _on_all_rows(run: Run, candidate: Candidate, seconds_left: Callable[[], float]) -> tuple[Candidate | None, str]:
    """The candidate with that fit, or the reason why there is none."""
    jobs = [refit(candidate.trials[0].genome)]
    reply = dict(run_jobs(run.workers, run.problem.stage, jobs, seconds_left, run.progress.refresh)).get(0)
    if reply and reply.value:
        return candidate._replace(learners=[[reply.value]]), ""
    return None, reply.reason if reply else "time ran out"
