"""Evolve the weights of one set of out-of-fold scores, by deap's CMA-ES."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from deap import cma

from fairgenml._types import Array
from fairgenml.decision._figures import Sweep
from fairgenml.decision._genes import Genes, Histograms
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._ranking import Rank, rank
from fairgenml.decision._weights import OperatingPoint, Solution, Weights
from fairgenml.metrics._names import FROM_SCORES

E = dict(lam=24, gens=3.0, sigma=0.1, every=1, last=0, mirror=0, stop=2e-5)
_ROUND = 20  # generations, after which standard errors are measured again and a broken bound gets dearer
_SETTLED = 2e-5  # a round that gains less fitness is the last
_SLOW_METRIC = 3  # a user's function takes rows, not counts. Under one, both generations and their size are divided
_SHARES = 32  # that are tried in a range of selection rates, whose fitness often has two valleys
_MOST_CHECKED = 10  # genomes that are measured exactly, until one keeps the bounds
_OFF_RATE = 0.005  # ties may miss the selection rate by this much for free


class Effort(NamedTuple):
    """How far to evolve."""

    share: float  # of the generations that a search from no weights needs
    step: float  # the spread of the first generation


FULL = Effort(1.0, 0.1)  # from no weights
FIRST = Effort(0.4, 0.1)  # the same, for the first genome, whose weights later ones go on with
ADAPT = Effort(0.06, 0.03)  # from the weights of another genome
FINISH = Effort(0.3, 0.03)  # from those of the same genome on other rows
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
        sweep = Sweep.selecting(None, rows, objective)
        return _solution(sweep, Weights(), rank(sweep).at(0))
    deadline, genes = time.monotonic() + seconds, Genes(rows, rate, objective.seeks_fairness)
    shares = [objective.positive_share(each.metrics["selection_rate"]) for each in starts]
    start = np.mean([genes.encode(each.weights, share) for each, share in zip(starts, shares, strict=True)] or [np.zeros(genes.size)], axis=0)
    found = _checked(genes, objective, *evolved(genes, objective, start, effort, seed, deadline))
    if not (found.rank.violation and rate.for_bounds):
        return found
    wider = replace(objective, rate=rate._replace(low=rate.for_bounds[0], high=rate.for_bounds[1], for_bounds=None))
    moved = evolve(rows, wider, effort, seed, [found.point], deadline - time.monotonic())
    return found if moved.rank.violation or moved.rank.below_least_mcc else moved


def slowness(objective: Objective) -> int:
    return _SLOW_METRIC if objective.has_own_metrics else 1


def ranks(genes: Genes, genomes: Array, anchor: Sweep, offset=None) -> Rank:
    figures = Histograms(genes, genomes, anchor, offset)
    found = rank(figures)
    return found._replace(fitness=found.fitness + genes.pull(genomes) + np.maximum(figures.off_rate - _OFF_RATE, 0))


def evolved(
    genes: Genes, objective: Objective, start: Array, effort: Effort, seed: int, deadline: float
) -> tuple[Array, Rank]:
    """The start, and each later mean of the population, which owes less to luck than its best; with their ranks."""
    slow = slowness(objective)
    genomes, anchor = np.unique([start, np.zeros(genes.size)], axis=0), genes.exactly(start, objective)
    if genes.rate.low < genes.rate.high and effort.share:
        shares = np.linspace(genes.rate.low, genes.rate.high, _SHARES // slow + 2)[1:-1]
        genomes = np.vstack([genomes, genes.at_shares(start, shares)])
    path, path_ranks = [genomes], [np.array(ranks(genes, genomes, anchor))]
    generations = math.ceil(effort.share * (20 + E["gens"] * genes.size) / slow) if genes.size else 0
    if generations:
        losses = Rank(*path_ranks[0]).penalised_fitness()
        strategy = cma.Strategy(genomes[losses.argmin()], effort.step if genes.weighs else 0.05, lambda_=E["lam"] // slow)
        generator, strictness, before = np.random.default_rng(seed), 1.0, losses.min()
    for generation in range(1, generations + 1):
        if time.monotonic() > deadline:
            break
        # Mirrored steps halve the noise. They are drawn here, because deap would draw from numpy's global generator.
        steps = strategy.sigma * generator.standard_normal((strategy.lambda_ // 2, genes.size)) @ strategy.BD.T
        genomes = strategy.centroid + np.vstack([np.zeros(genes.size), steps, -steps if E['mirror'] else strategy.sigma * generator.standard_normal((strategy.lambda_ // 2, genes.size)) @ strategy.BD.T])
        if generation % E['every'] == 1 or E['every']==1:
            offset = Histograms(genes, genomes[:1], anchor).offset
        found = ranks(genes, genomes, anchor, offset)
        losses = found.penalised_fitness(strictness)
        population = [genome.view(_Individual) for genome in genomes[1:]]
        for individual, loss in zip(population, losses[1:], strict=True):
            individual.fitness = -loss
        strategy.update(population)
        kept = 0 if found.at(0).feasible else int(np.lexsort(found[::-1])[0])
        path.append(genomes[kept, None])
        path_ranks.append(np.array(found)[:, kept, None])
        if generation % _ROUND == 0 and generation < generations:
            if abs(before - losses[0]) < E['stop'] and found.at(0).feasible:
                break
            anchor, before = genes.exactly(strategy.centroid, objective), losses[0]
            strictness *= 2 if found.violation[0] else 1
    if E['last']: path, path_ranks = path[-E['last']:], path_ranks[-E['last']:]
    return np.vstack(path), Rank(*np.hstack(path_ranks))


def _checked(genes: Genes, objective: Objective, genomes: Array, estimated: Rank) -> Solution:
    """The best genome that keeps the bounds and the floor on actual decisions; or the nearest to that."""
    order, checked = np.lexsort(estimated[::-1]), []
    # Neighbours on the path miss alike, so ever more of them are skipped.
    places = np.unique(np.geomspace(1, len(order), _MOST_CHECKED).round().astype(int)) - 1
    for position in order[places]:
        sweep = genes.exactly(genomes[position], objective)
        exact = rank(sweep).at(0)._replace(fitness=float(estimated.fitness[position]))
        checked.append((exact, position, sweep))
        if exact.feasible or not estimated.at(position).feasible:
            break
    exact, position, sweep = min(checked, key=lambda each: each[0])
    return _solution(sweep, genes.decode(genomes[position]), exact)


def _solution(sweep: Sweep, weights: Weights, found: Rank) -> Solution:
    objective, ratios = sweep.objective, sweep.group_ratios()
    if objective.seeks_alternative:
        same = Sweep.selecting(objective.positive_share(objective.baseline["selection_rate"]), sweep.rows, objective)
        cut = [bound.metric for bound in objective.losses if bound.metric not in FROM_SCORES]
        ratios = {f"{name}_at_baseline_rate": float(same.metric(name)[0]) for name in cut} | same.group_ratios()
    return Solution(OperatingPoint.of(sweep, weights), found, ratios)
