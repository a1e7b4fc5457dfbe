"""Evolve the weights of one set of out-of-fold scores: the best by deap's CMA-ES, and the Pareto front by NSGA-II."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from deap import base, cma, tools

from fairgenml._types import Array
from fairgenml.decision._figures import Sweep
from fairgenml.decision._objective import Objective, Rate
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._ranking import UNRANKED, Rank, fitness, rank, shortfalls
from fairgenml.decision._weights import Genes, Histograms, OperatingPoint, Solution, Weights
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._definitions import FROM_SCORES
from fairgenml.metrics._fitness import Term, scale, weigh

_POPULATION, _LEAST_GENERATIONS, _GENERATIONS_A_GENE = 24, 20, 3
_MANY_ROWS = 10_000  # on fewer, the noise of the rows is reached sooner, and generations fall with their root
_HASTE = 3  # times CMA-ES's usual rates of learning its covariance, which are meant for far longer runs
# A limit's full price makes a wall, along which CMA-ES only creeps. So it starts at a small share of that, which rises
# while the population's mean is outside, and falls while it is inside. For a broken bound it may rise further.
_FIRST_PRICE, _PRICE_STEP, _MOST_FOR_A_BOUND = 0.03, 1.15, 4.0
_ROUND = 20  # generations, after which the standard errors are measured again
_SLOW_METRIC = 3  # a user's function takes rows, not counts. Under one, both generations and their size are divided
_SHARES = 32  # that are tried in a range of selection rates, whose fitness often has two valleys
_MOST_CHECKED = 10  # genomes that are measured exactly, until one keeps the bounds
_WORTH_MENDING, _WORTH_MENDING_IN_A_GAP = 0.003, 0.0003  # the price of missing about 0.001 of a margin
_OFF_RATE = 0.005  # ties may miss the selection rate by this much for free
_FRONT_POINTS, _FRONT_GENERATIONS = 20, 12
_DIFFERENCE = 0.5  # a child is a parent plus this much of the difference of two others


class Effort(NamedTuple):
    """How far to evolve."""

    share: float  # of the generations that a search from no weights needs
    step: float  # the spread of the first generation
    price: float = _FIRST_PRICE
    mends: bool = False  # whether to go on, if the result misses a limit on actual decisions
    exact: bool = False  # whether limits are checked on those throughout


FULL = Effort(1.0, 0.1, mends=True)  # from no weights


FIRST = Effort(0.5, 0.1)  # the same, for the first genome, whose weights later ones go on with


ADAPT = Effort(0.08, 0.03, 0.3)  # from the weights of another genome


FINISH = Effort(0.4, 0.03, 0.2, mends=True)  # from those of the same genome on other rows


_MEND = Effort(0.5, 0.03, 0.5, exact=True)


NONE = Effort(0.0, 0.0)


class _Individual(np.ndarray):
    """A genome as deap takes it."""

    fitness: float


def evolve(
    rows: OutOfFold,
    objective: Objective,
    effort: Effort,
    seed: int,
    starts: Sequence[OperatingPoint] = (),
    seconds: float = math.inf,
) -> Solution:
    """From the mean of the `starts`, or from no weights if that is better. After `seconds`, the best so far serves."""
    if (rate := objective.rate) is None:
        sweep = Sweep.at_one_half(rows, objective)
        return _solution(sweep, Weights(), rank(sweep).at(0))
    deadline, genes = time.monotonic() + seconds, Genes(rows, rate, objective.seeks_fairness)
    known = [genes.encode(each.weights, objective.positive_share(each.metrics["selection_rate"])) for each in starts]
    start = np.mean(known, axis=0) if known else np.zeros(genes.size)
    found, genome, misses = _best_on_decisions(
        genes, objective, *run_cma(genes, objective, start, effort, seed, deadline)
    )
    if misses and effort.mends and genes.size:
        mended = _best_on_decisions(genes, objective, *run_cma(genes, objective, genome, _MEND, seed, deadline))[0]
        found = min(found, mended, key=lambda each: each.rank)
    if not (found.rank.violation and rate.for_bounds and rate.low == rate.high):
        return found
    wider = replace(objective, rate=rate._replace(low=rate.for_bounds[0], high=rate.for_bounds[1]))
    moved = evolve(rows, wider, effort, seed, [found.point], deadline - time.monotonic())
    return found if moved.rank.violation or moved.rank.below_least_mcc else moved


def run_cma(
    genes: Genes, objective: Objective, start: Array, effort: Effort, seed: int, deadline: float
) -> tuple[Array, Rank]:
    """Some genomes along the way, and their ranks. Where the population's mean keeps the limits it stands for its
    generation, since it owes less to luck than the best does."""
    slow, anchor = _slowness(objective), genes.sweep(start, objective)
    genomes = np.unique([start, np.zeros(genes.size)], axis=0)
    if genes.rate.low < genes.rate.high and effort.share:
        shares = np.linspace(genes.rate.low, genes.rate.high, _SHARES // slow + 2)[1:-1]
        genomes = np.vstack([genomes, genes.at_shares(start, shares)])
    (loss, short), price = losses_of(genes, genomes, anchor, effort.exact), effort.price
    path = [(genomes, np.array(short._replace(fitness=short.fitness + loss)))]
    share = effort.share * objective.effort * min(genes.rows.size / _MANY_ROWS, 1) ** 0.5 / slow
    generations = math.ceil(share * (_LEAST_GENERATIONS + _GENERATIONS_A_GENE * genes.size))
    if genes.size and generations:
        strategy = _strategy(genomes[np.argmin(loss + price * short.penalised_fitness())], effort.step, slow)
        generator = np.random.default_rng(seed)
        for generation in takewhile(lambda _: time.monotonic() < deadline, range(1, generations + 1)):
            # Steps are mirrored, and drawn here because deap would draw from numpy's global generator.
            steps = strategy.sigma * generator.standard_normal((strategy.lambda_ // 2, genes.size)) @ strategy.BD.T
            genomes = strategy.centroid + np.vstack([np.zeros(genes.size), steps, -steps])
            loss, short = losses_of(genes, genomes, anchor, effort.exact)
            penalty, ranks = short.penalised_fitness(), np.array(short._replace(fitness=short.fitness + loss))
            population = [genome.view(_Individual) for genome in genomes[1:]]
            for individual, own in zip(population, (loss + price * penalty)[1:], strict=True):
                individual.fitness = -own
            strategy.update(population)
            most = _MOST_FOR_A_BOUND if short.violation[0] else 1.0
            price = min(price * _PRICE_STEP, most) if penalty[0] else price / _PRICE_STEP
            kept = np.lexsort(ranks[::-1])[:1] if penalty[0] else [0]
            path.append((genomes[kept], ranks[:, kept]))
            if generation % _ROUND == 0 and generation < generations:
                anchor = genes.sweep(strategy.centroid, objective)
    kept_genomes, kept_ranks = zip(*path, strict=True)
    return np.vstack(kept_genomes), Rank(*np.hstack(kept_ranks))


def losses_of(genes: Genes, genomes: Array, anchor: Sweep, exact: bool = False) -> tuple[Array, Rank]:
    """Their fitness, with the pull toward no weights; and how far they fall short of the limits."""
    figures = Histograms(genes, genomes, anchor, exact)
    return fitness(figures) + genes.pull(genomes) + np.maximum(figures.off_rate - _OFF_RATE, 0), shortfalls(figures)


def _strategy(centroid: Array, step: float, slow: int) -> cma.Strategy:
    strategy = cma.Strategy(centroid, step, lambda_=_POPULATION // slow)
    strategy.ccov1, strategy.ccovmu = min(_HASTE * strategy.ccov1, 0.3), min(_HASTE * strategy.ccovmu, 0.5)
    return strategy


def _best_on_decisions(
    genes: Genes, objective: Objective, genomes: Array, estimated: Rank
) -> tuple[Solution, Array, bool]:
    """The best genome that keeps the bounds and the floor on actual decisions, or the nearest to that; and whether it
    falls further short there than in its histogram."""
    order, checked = np.lexsort(estimated[::-1]), []
    noticeable = (
        _WORTH_MENDING_IN_A_GAP if any(bound.limits_unfairness for bound in objective.bounds) else _WORTH_MENDING
    )
    # Neighbours on the path miss alike, so ever more of them are skipped.
    for position in order[np.unique(np.geomspace(1, len(order), _MOST_CHECKED).round().astype(int)) - 1]:
        genome, sweep = genomes[position], genes.sweep(genomes[position], objective)
        (loss, in_histogram), short = losses_of(genes, genome[None], sweep), shortfalls(sweep).at(0)
        exact = short._replace(fitness=short.fitness + float(loss[0]) + genes.price_of_reading(genome))
        misses = not short.feasible or short.fitness > in_histogram.fitness[0] + noticeable
        checked.append((exact, genome, sweep, misses or position != order[0]))
        if exact.feasible or not estimated.at(position).feasible:
            break
    exact, genome, sweep, misses = min(checked, key=lambda each: each[0])
    return _solution(sweep, genes.decode(genome), exact), genome, misses


def _solution(sweep: Sweep, weights: Weights, found: Rank) -> Solution:
    objective, ratios = sweep.objective, sweep.group_ratios()
    if objective.seeks_alternative:
        same = Sweep.selecting(objective.positive_share(objective.baseline["selection_rate"]), sweep.rows, objective)
        cut = [bound.metric for bound in objective.losses if bound.metric not in FROM_SCORES]
        ratios = {f"{name}_at_baseline_rate": float(same.metric(name)[0]) for name in cut} | same.group_ratios()
    return Solution(OperatingPoint.of(sweep, weights), found, ratios)


_FAR_END, _FAR_ALPHA = Effort(0.3, 0.1), 0.9  # the evolution that finds the front's least unfair end


def _slowness(objective: Objective) -> int:
    return _SLOW_METRIC if objective.has_own_metrics else 1


class _FrontFitness(base.Fitness):
    """Error and unfairness, as deap compares them."""

    weights = (-1.0, -1.0)


class _FrontIndividual(NamedTuple):
    """A weight genome as deap's selection takes it."""

    genome: Array
    fitness: _FrontFitness


def trace_front(
    rows: OutOfFold, objective: Objective, point: OperatingPoint, seed: int, seconds: float
) -> list[Solution]:
    """Other weights for the same scores, at the point's selection rate, by deap's NSGA-II.

    Its first generation lies on the way from no weights through the point's own to the least unfair ones. The
    point's optimism is taken off each, as far as it goes that way.
    """
    deadline, rate = time.monotonic() + seconds, Rate.held(objective.positive_share(point.metrics["selection_rate"]))
    genes, goal, slow = Genes(replace(rows, optimism=None), rate), _front_objective(objective), _slowness(objective)
    own = genes.encode(point.weights)
    genomes = own[None]
    if genes.size:
        far = run_cma(genes, goal, own, _FAR_END, seed, time.monotonic() + seconds / 2)[0][-1]
        effort = min(objective.effort, 1) / slow
        way = np.linspace(0, 1, max(int(_FRONT_POINTS * effort / 2), 3) + 1)[:, None]
        genomes, anchor = np.vstack([way * own, own + way[1:] * (far - own)]), genes.sweep(own, goal)
        population, generator = _front_individuals(genes, genomes, anchor), np.random.default_rng(seed)
        for _ in range(math.ceil(_FRONT_GENERATIONS * effort)):
            if time.monotonic() > deadline:
                break
            first, second = generator.permutation(genomes), generator.permutation(genomes)
            children = genomes + _DIFFERENCE * generator.random((len(genomes), 1)) * (first - second)
            population = tools.selNSGA2(population + _front_individuals(genes, children, anchor), len(genomes), "log")
            genomes = np.array([each.genome for each in population])
    found = [_unranked(point.sweep(rows, objective), point)]
    for genome in np.unique([*genomes, np.zeros(genes.size)], axis=0):
        if time.monotonic() < deadline:
            sweep = genes.sweep(genome, objective)
            if rows.optimism and own.any():
                owed = rows.optimism.times(float(np.clip(genome @ own / (own @ own), 0, 1)))
                sweep = Sweep(replace(sweep.rows, optimism=owed), objective, sweep.thresholds)
            found.append(_unranked(sweep, OperatingPoint.of(sweep, genes.decode(genome))))
    return found


def _front_objective(objective: Objective) -> Objective:
    """With the front's own unfairness, no margins and no floor, so that the front shows what those rule out."""
    bound, terms = traced_bound(objective), objective.terms
    if bound:
        terms = [
            Term(bound.metric, 1.0, True, attribute=bound.attribute),
            *(each for each in terms if not each.fairness),
        ]
    loose = replace(objective, chance_mcc=objective.least_mcc, mcc_floor=0.0, caution=0.0)
    return replace(loose, alpha=_FAR_ALPHA, terms=terms, bounds=_other_bounds(objective))


def _front_individuals(genes: Genes, genomes: Array, anchor: Sweep) -> list[_FrontIndividual]:
    figures, terms = Histograms(genes, genomes, anchor), anchor.objective.terms
    halves = weigh(terms, list(map(figures.steering, terms)), 1.0)
    extra = genes.pull(genomes) + shortfalls(figures).penalised_fitness()
    losses = zip((halves["error"] + extra).tolist(), (halves["unfairness"] + extra).tolist(), strict=True)
    return [_FrontIndividual(genome, _FrontFitness(each)) for genome, each in zip(genomes, losses, strict=True)]


def _unranked(sweep: Sweep, point: OperatingPoint) -> Solution:
    return Solution(point._replace(metrics=sweep.metrics_at()), UNRANKED, sweep.group_ratios())


def traced_bound(objective: Objective) -> Bound | None:
    """The constraint that the front varies: the first on a gap or a ratio, which is then the front's unfairness."""
    return next((bound for bound in objective.bounds if bound.limits_unfairness), None)


def front_unfairness(metrics: Mapping[str, Any], objective: Objective) -> Any:
    bound = traced_bound(objective)
    return metrics["unfairness"] if bound is None else scale(bound.metric, metrics[bound.subject])


def front_among(points: Sequence[OperatingPoint], objective: Objective, most: float = math.inf) -> list[int]:
    """The positions of at most so many points of their front, by rising error. All keep the other constraints."""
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
