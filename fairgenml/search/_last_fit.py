"""The winner's last fit: on all the rows that were searched, or on as many others as the time allows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fairgenml._errors import InputError
from fairgenml.data._row_digests import RowSketch
from fairgenml.parallel._scheduler import Job, in_workers
from fairgenml.search._archive import Archive, by_log_loss
from fairgenml.search._finalists import Final, Learned, as_baseline
from fairgenml.search._other_rows import OtherRows, grown
from fairgenml.search._problem import Problem
from fairgenml.search._reserve import for_weights, on_other_rows
from fairgenml.search._run import Run, Table, cause
from fairgenml.search._scoring import fit_all_rows, fit_spec, score_baseline, weighed
from fairgenml.search._trial import Candidate, Fit

_SIZES = 200  # that are considered, between the fewest other rows and the most
_FITTING_WORKERS = 2  # for the winner and the baseline; each holds a copy of the rows


def fit_winner(run: Run, table: Table, problem: Problem, archive: Archive, final: Final) -> Final:
    """If it cannot be done, the fold models serve."""
    kept_back = for_weights(run, problem, archive)
    seconds_left = partial(run.budget.left_to_finish, kept_back / 2)  # rather than be lost, it may take half of that
    learned = table.others and _on_other_rows(run, table.others, final, seconds_left() - kept_back / 2, seconds_left)
    return learned or _on_all_rows(run, final, seconds_left)


def _on_all_rows(run: Run, final: Final, seconds_left: Callable[[], float]) -> Final:
    run.progress.enter("fitting the winner on all rows")
    genomes, known = [trial.genome for trial in final.winner.trials], final.plain.trials[0].genome
    missing = [genome for genome in genomes if genome != known]
    job = in_workers(*(partial(fit_all_rows, genome) for genome in missing))
    _, fitted, reason, _ = run.reply(final.problem, job, seconds_left)
    if fitted is not None:
        learners = dict(zip([known, *missing], [*final.plain.on_all_rows, *fitted], strict=True))
        return final._replace(winner=final.winner._replace(on_all_rows=[learners[genome] for genome in genomes]))
    if not run.budget.interrupted:
        names = dict.fromkeys(each.learner for each in missing)
        tell = run.remarks.warn if reason else run.remarks.notice
        tell(
            f"The best genome ({' or '.join(names)}) could not be fitted on all rows: {reason or 'time ran out'}. The "
            "model is the average of its fold models, which predicts more slowly. "
            f"{'Leave that learner out.' if reason else 'Raise time_budget.'}"
        )
    return final


def _on_other_rows(
    run: Run, others: OtherRows, final: Final, planned: float, seconds_left: Callable[[], float]
) -> Final | None:
    """The best member, and the baseline beside it. The sample is then new to both, and sets the weights."""
    problem, trial, first = final.problem, min(final.winner.trials, key=by_log_loss), final.plain.trials[0]
    sizes = np.geomspace(others.most, others.least, _SIZES).round().astype(int).tolist()
    in_turn = len(run.workers) < _FITTING_WORKERS

    def seconds_for(rows: int) -> float:
        return on_other_rows(problem, trial, rows) + in_turn * on_other_rows(problem, first, rows)

    if (count := next((each for each in sizes if seconds_for(each) <= planned), None)) is None:
        return None
    run.progress.enter(f"fitting the winner on {count:,} other rows")
    rows, spec = others.drawn(count), grown(problem.trainer, problem.space.decode(trial.genome), count)
    try:
        trainer, fold = others.trainer(rows, problem.trainer)
    except InputError as error:
        return _not_learned(run, f"because they cannot be read as the sample was ({error})")
    large = replace(problem, stage="other rows", trainer=trainer, folds=[fold], fresh_folds=[])
    held_out = replace(problem, stage="held out", folds=[(fold[0][:0], fold[1])], fresh_folds=[], splits=1)
    few, sketch = replace(run, workers=run.workers[:_FITTING_WORKERS]), RowSketch.of(trainer.data.matrix)
    few.send(large)
    job = in_workers(partial(fit_spec, spec, 0), partial(fit_spec, problem.space.decode(first.genome), 0))
    _, fits, reason, _ = few.reply(large, job, seconds_left)
    run.send(problem, held_out)

    def judged(ours: Fit, plain: Fit) -> Job[Final]:
        baseline, usual = yield from score_baseline(held_out, first.genome, final.baseline, [plain])
        winner = yield from weighed(trial, [ours], baseline, final.winner.solution.point)
        candidates = Candidate.of(winner), as_baseline(usual, baseline, plain.learner)
        return Final(held_out, baseline, *candidates, final.finalists, learned=Learned(rows, spec, sketch))

    if fits:
        _, found, reason, _ = run.reply(held_out, judged(*fits), run.budget.left_to_finish)
        if found:
            return found if by_log_loss(found.winner.trials[0]) < by_log_loss(trial) else None
    return _not_learned(run, cause(reason))


def _not_learned(run: Run, why: str) -> Final | None:
    if not run.budget.interrupted:
        run.remarks.warn(f"The winner was not fitted on the other rows, {why}. It learned from the sample alone.")
    return None
