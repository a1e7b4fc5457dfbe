"""The work that a worker does on its copy of the data: fit folds, and judge their scores."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.model._calibration import Calibration
from fairgenml.search._fitter import Fitter
from fairgenml.search._folds import Fold, Folds
from fairgenml.search._front import Point, evenly, undominated
from fairgenml.search._genome import Genome
from fairgenml.search._guide import guided_step
from fairgenml.search._objective import Objective, badness
from fairgenml.search._sweep import Sweep, candidate_thresholds, thin_thresholds
from fairgenml.search._trial import Baseline, Verdict

_FRONT_POINTS = 30  # from one genome


@dataclass(kw_only=True)
class Bench(Fitter):
    """Everything that a worker is sent, once. The methods that take a `deadline` are its tasks."""

    folds: Folds
    objective: Objective
    sample: Bench | None = None  # of a large table

    def fit_fold(self, deadline: float, genome: Genome, params: Json, number: int, fresh: bool) -> tuple[Array, float]:
        """The scores of a fold's test rows, and the seconds that the learner took."""
        train, test = self._folds(fresh)[number]
        training = self.training(deadline, genome, train)
        rows, started = training.table.matrix[test], time.perf_counter()
        scores = self.learners[genome.learner].fit(training, params).scores(rows)
        if not np.isfinite(scores).all():
            raise ValueError("the learner gave scores that are not finite")
        return scores, time.perf_counter() - started

    def appraise_baseline(self, deadline: float, scores: list[Array]) -> Baseline:
        objective = replace(self.objective, tune_threshold=True)
        sweep = self._sweep(objective, self.folds.search, scores)
        point = _point(sweep, sweep.table(), int(sweep.plain("mcc").argmax()))
        total = sweep.counts.total()
        guess_error = np.sqrt((total.rows + 1) / (12 * total.positives * total.negatives))  # Mann and Whitney
        first = self._sweep(objective, self.folds.search[:1], scores[:1])
        return Baseline(point, float((point["auc"] - 0.5) / guess_error), float(first.plain("mcc").max()))

    def screen(self, deadline: float, scores: Array, floor: tuple[float, float]) -> float:
        """A genome's badness at its best threshold on the first fold alone."""
        objective = self.objective.with_floor(*floor)
        sweep = self._sweep(objective, self.folds.search[:1], [scores])
        return float(badness(objective.ranks(sweep.estimates(cautious=False))).min())

    def judge(
        self,
        deadline: float,
        genome: Genome,
        scores: list[Array],
        fresh: bool,
        floor: tuple[float, float],
        guide_below: float,
    ) -> Verdict:
        """`floor` is `mcc_floor` and the baseline's MCC. Only a genome of badness under `guide_below` earns a step."""
        objective = self.objective.with_floor(*floor)
        sweep = self._sweep(objective, self._folds(fresh), scores)
        estimates = sweep.estimates()
        ranks = objective.ranks(estimates)
        chosen = int(np.lexsort(ranks.T[::-1])[0])
        table = sweep.table()
        useful = np.flatnonzero((table["mcc"] >= objective.least_mcc) & ~np.isnan(table["unfairness"]))
        front = useful[undominated(table["error"][useful], table["unfairness"][useful])]
        front = front[evenly(table["error"][front], table["unfairness"][front], _FRONT_POINTS)]
        promising = badness(ranks[chosen]) < guide_below
        return Verdict(
            _point(sweep, table, chosen),
            tuple(ranks[chosen].tolist()),
            Calibration.fit(sweep.y, sweep.scores),
            float(self.instance_mask(genome).mean()),
            guided_step(sweep, chosen, estimates[chosen], genome.instances is None) if promising else None,
            [] if fresh else [_point(sweep, table, position) for position in front],
        )

    def _folds(self, fresh: bool) -> list[Fold]:
        return self.folds.fresh if fresh else self.folds.search

    def _sweep(self, objective: Objective, folds: list[Fold], scores: list[Array]) -> Sweep:
        rows, pooled, groups = np.concatenate([test for _, test in folds]), np.concatenate(scores), self.data.groups
        repeats = len(rows) / np.count_nonzero(np.bincount(rows))

        def at(thresholds: Array) -> Sweep:
            return Sweep(objective, groups, self.data.y[rows], groups.cell[rows], pooled, thresholds, repeats)

        sweep = at(candidate_thresholds(pooled) if objective.tune_threshold else np.array([0.5]))
        if any(term.function for term in objective.terms):
            least = objective.least_mcc if objective.bounds else max(objective.floor, objective.least_mcc)
            return at(thin_thresholds(sweep.thresholds, sweep.plain("mcc"), least))
        return sweep


def _point(sweep: Sweep, table: dict[str, Array], position: int) -> Point:
    return {name: float(values[position]) for name, values in {"threshold": sweep.thresholds, **table}.items()}
