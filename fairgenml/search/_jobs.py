"""The steps that score or refit one genome, as jobs for the scheduler."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from fairgenml._types import Array
from fairgenml.learners._fitted import FittedLearner
from fairgenml.search._bench import Bench
from fairgenml.search._calls import Call, Reply
from fairgenml.search._genome import Genome
from fairgenml.search._scheduler import Job
from fairgenml.search._space import GenomeSpace
from fairgenml.search._trial import Baseline, Trial


class _Stopped(Exception):
    def __init__(self, status: str, reason: str) -> None:
        self.status, self.reason = status, reason


@dataclass(frozen=True)
class Jobs:
    bench: Bench
    space: GenomeSpace
    mcc_floor: float
    sampled: bool = False

    def on_sample(self) -> Jobs:
        """The space stays that of all rows, so that a genome means the same on both."""
        assert self.bench.sample is not None
        return replace(self, bench=self.bench.sample, sampled=True)

    @property
    def stage(self) -> str:
        """What the journal files these jobs' trials under."""
        return "sample" if self.sampled else "search"

    @property
    def screens(self) -> bool:
        """Whether a first fold can be judged alone, and cheaply."""
        bench = self.bench
        first = bench.data.y[bench.folds.search[0][1]]
        own_metrics = any(term.function for term in bench.objective.terms)
        several = len(bench.folds.search) > 1 and 0 < first.sum() < len(first)
        return self.space.settings.drop_hopeless and several and not own_metrics

    @property
    def guides(self) -> bool:
        return self.space.settings.instance_selection == "cells" and self.space.settings.guided_share > 0

    def baseline(self, genome: Genome) -> Job[Trial]:
        def steps(trial: Trial) -> Job[None]:
            scores = yield from self._folds(trial, range(len(self.bench.folds.search)), insist=True)
            [trial.baseline] = yield from _ask(trial, [Call("appraise_baseline", (scores,), self.sampled)], insist=True)
            assert trial.baseline is not None
            yield from self._screen(trial, scores[0], trial.baseline)
            yield from self._judge(trial, scores, trial.baseline, False, math.inf, insist=True)

        return _attempt(genome, steps)

    def score(self, genome: Genome, baseline: Baseline, drop_above: float, guide_below: float) -> Job[Trial]:
        def steps(trial: Trial) -> Job[None]:
            count = len(self.bench.folds.search)
            scores = yield from self._folds(trial, range(1 if self.screens and drop_above < math.inf else count))
            yield from self._screen(trial, scores[0], baseline)
            if trial.first_fold is not None and trial.first_fold > drop_above:
                raise _Stopped("dropped", "far behind the leaders on the first fold")
            if len(scores) < count:
                scores += yield from self._folds(trial, range(1, count))
            yield from self._judge(trial, scores, baseline, False, guide_below)

        return _attempt(genome, steps)

    def rescore(self, genome: Genome, baseline: Baseline) -> Job[Trial]:
        def steps(trial: Trial) -> Job[None]:
            scores = yield from self._folds(trial, range(len(self.bench.folds.fresh)), fresh=True, insist=True)
            yield from self._judge(trial, scores, baseline, True, -math.inf, insist=True)

        return _attempt(genome, steps)

    def refit(self, genome: Genome) -> Job[FittedLearner | str]:
        """The genome fitted on all rows, or the reason why it could not be."""
        try:
            [scorer] = yield from _ask(Trial(genome, "ok"), [Call("refit", (genome, self.space.params(genome)))], True)
        except _Stopped as stopped:
            return stopped.reason
        return scorer

    def _folds(self, trial: Trial, numbers: range, fresh: bool = False, insist: bool = False) -> Job[list[Array]]:
        params = self.space.params(trial.genome)
        calls = [Call("fit_fold", (trial.genome, params, number, fresh), self.sampled) for number in numbers]
        results = yield from _ask(trial, calls, insist)
        trial.learner_seconds += sum(seconds for _, seconds in results)
        return [scores for scores, _ in results]

    def _screen(self, trial: Trial, scores: Array, baseline: Baseline) -> Job[None]:
        if self.screens:
            call = Call("screen", (scores, (self.mcc_floor, baseline.first_fold_mcc)), self.sampled)
            [trial.first_fold] = yield from _ask(trial, [call], insist=trial.baseline is not None)

    def _judge(
        self,
        trial: Trial,
        scores: list[Array],
        baseline: Baseline,
        fresh: bool,
        guide_below: float,
        insist: bool = False,
    ) -> Job[None]:
        floor = (self.mcc_floor, baseline.point["mcc"])
        call = Call(
            "judge", (trial.genome, scores, fresh, floor, guide_below if self.guides else -math.inf), self.sampled
        )
        [trial.verdict] = yield from _ask(trial, [call], insist)


def _attempt(genome: Genome, steps: Callable[[Trial], Job[None]]) -> Job[Trial]:
    trial = Trial(genome, "ok")
    try:
        yield from steps(trial)
    except _Stopped as stopped:
        trial.status, trial.reason = stopped.status, stopped.reason
    return trial


def _ask(trial: Trial, calls: list[Call], insist: bool = False) -> Job[list[Any]]:
    """With `insist`, work that the run cannot do without is tried once more if its worker dies."""
    replies: list[Reply] = yield calls
    if insist and replies[0].status == "died":
        replies = yield calls
    trial.seconds += sum(reply.seconds for reply in replies)
    if replies[0].status != "ok":
        raise _Stopped("timeout" if replies[0].status == "timeout" else "failed", replies[0].value)
    return [reply.value for reply in replies]
