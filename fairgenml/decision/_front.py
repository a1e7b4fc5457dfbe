"""The Pareto front of error against unfairness, among the points that keep the user's other constraints.

Where a gap or a ratio is bounded, the first such is the front's unfairness, on that constraint's own attribute.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from deap import base, tools

from fairgenml._types import Array
from fairgenml.decision._evolve import Effort, evolved, slowness
from fairgenml.decision._figures import Sweep
from fairgenml.decision._genes import Genes, Histograms
from fairgenml.decision._objective import Objective, Rate
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._ranking import UNRANKED, shortfalls
from fairgenml.decision._weights import OperatingPoint, Solution
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._fitness import Term, scale, weigh

_POINTS, _GENERATIONS = 20, 12
_FAR_END, _FAR_ALPHA = Effort(0.3, 0.1), 0.9  # the evolution that finds the front's least unfair end
_DIFFERENCE = 0.5  # a child is a parent plus this much of the difference of two others


class _Losses(base.Fitness):
    """Error and unfairness, as deap compares them."""

    weights = (-1.0, -1.0)


class _Individual(NamedTuple):
    """A weight genome as deap's selection takes it."""

    genome: Array
    fitness: _Losses


def trace(rows: OutOfFold, objective: Objective, point: OperatingPoint, seed: int, seconds: float) -> list[Solution]:
    """Other weights for the same scores, at the point's selection rate, by deap's NSGA-II.

    Its first generation lies on the way from no weights through the point's own to the least unfair ones. The
    point's optimism is taken off each, as far as it goes that way.
    """
    deadline, rate = time.monotonic() + seconds, Rate.held(objective.positive_share(point.metrics["selection_rate"]))
    genes, goal, slow = Genes(replace(rows, optimism=None), rate), _goal(objective), slowness(objective)
    own = genes.encode(point.weights)
    genomes = own[None]
    if genes.size:
        far = evolved(genes, goal, own, _FAR_END, seed, time.monotonic() + seconds / 2)[0][-1]
        effort = min(objective.effort, 1) / slow
        way = np.linspace(0, 1, max(int(_POINTS * effort / 2), 3) + 1)[:, None]
        genomes, anchor = np.vstack([way * own, own + way[1:] * (far - own)]), genes.exactly(own, goal)
        population, generator = _individuals(genes, genomes, anchor), np.random.default_rng(seed)
        for _ in range(math.ceil(_GENERATIONS * effort)):
            if time.monotonic() > deadline:
                break
            first, second = generator.permutation(genomes), generator.permutation(genomes)
            children = genomes + _DIFFERENCE * generator.random((len(genomes), 1)) * (first - second)
            population = tools.selNSGA2(population + _individuals(genes, children, anchor), len(genomes), "log")
            genomes = np.array([each.genome for each in population])
    found = [_solution(point.sweep(rows, objective), point)]
    for genome in np.unique([*genomes, np.zeros(genes.size)], axis=0):
        if time.monotonic() < deadline:
            sweep = genes.exactly(genome, objective)
            if rows.optimism and own.any():
                owed = rows.optimism.times(float(np.clip(genome @ own / (own @ own), 0, 1)))
                sweep = Sweep(replace(sweep.rows, optimism=owed), objective, sweep.thresholds)
            found.append(_solution(sweep, OperatingPoint.of(sweep, genes.decode(genome))))
    return found


def _goal(objective: Objective) -> Objective:
    """With the front's own unfairness, no margins and no floor, so that the front shows what those rule out."""
    bound, terms = traced_bound(objective), objective.terms
    if bound:
        terms = [
            Term(bound.metric, 1.0, True, attribute=bound.attribute),
            *(each for each in terms if not each.fairness),
        ]
    loose = replace(objective, chance_mcc=objective.least_mcc, mcc_floor=0.0, caution=0.0)
    return replace(loose, alpha=_FAR_ALPHA, terms=terms, bounds=_other_bounds(objective))


def _individuals(genes: Genes, genomes: Array, anchor: Sweep) -> list[_Individual]:
    figures, terms = Histograms(genes, genomes, anchor), anchor.objective.terms
    halves = weigh(terms, list(map(figures.steering, terms)), 1.0)
    extra = genes.pull(genomes) + shortfalls(figures).penalised_fitness()
    losses = zip((halves["error"] + extra).tolist(), (halves["unfairness"] + extra).tolist(), strict=True)
    return [_Individual(genome, _Losses(each)) for genome, each in zip(genomes, losses, strict=True)]


def _solution(sweep: Sweep, point: OperatingPoint) -> Solution:
    return Solution(point._replace(metrics=sweep.metrics_at()), UNRANKED, sweep.group_ratios())


def traced_bound(objective: Objective) -> Bound | None:
    """The constraint that the front varies."""
    return next((bound for bound in objective.bounds if bound.limits_unfairness), None)


def front_unfairness(metrics: Mapping[str, Any], objective: Objective) -> Any:
    bound = traced_bound(objective)
    return metrics["unfairness"] if bound is None else scale(bound.metric, metrics[bound.subject])


def front_among(points: Sequence[OperatingPoint], objective: Objective, most: float = math.inf) -> list[int]:
    """The positions of at most so many points of their front, by rising error."""
    if not points:
        return []
    table = {name: np.array([point.metrics[name] for point in points]) for name in points[0].metrics}
    error, unfairness = table["error"], front_unfairness(table, objective)
    allowed = (table["mcc"] >= objective.least_mcc) & ~np.isnan(unfairness)
    for bound in _other_bounds(objective):
        allowed &= bound.excess(table[bound.subject]) <= 1e-12
    front = np.flatnonzero(allowed)[undominated(error[allowed], unfairness[allowed])]
    return front[np.linspace(0, len(front) - 1, int(min(most, len(front)))).round().astype(int)].tolist()


def undominated(error: Array, unfairness: Array) -> Array:
    """The positions of the points that no other beats, by rising error. Of equal points the first is kept."""
    order = np.lexsort((unfairness, error))
    best_so_far = np.minimum.accumulate(np.append(np.inf, unfairness[order]))[:-1]
    return order[unfairness[order] < best_so_far]


def _other_bounds(objective: Objective) -> list[Bound]:
    return [bound for bound in objective.bounds if bound is not traced_bound(objective)]
