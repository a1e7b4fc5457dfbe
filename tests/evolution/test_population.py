"""The genetic algorithm alone, on toy objectives."""

import random

import numpy as np

from fairgenml import Evolution
from fairgenml.decision._ranking import Rank
from fairgenml.evolution._genome import GenomeSpace
from fairgenml.evolution._population import Population
from fairgenml.learners._base import Shape
from fairgenml.learners._registry import resolve_learners

WANTED = np.arange(30) % 3 > 0


def space(**settings):
    choices = ("imputer", "scaler", "encoder")
    learners = resolve_learners(["lightgbm", "logistic_regression", "random_forest", "extra_trees"])
    return GenomeSpace(learners, Shape(1000, 30, 40), 500, 4, choices, Evolution(**settings))


def wrong_bits(genome):
    return float(((True if genome.features is None else genome.features.unpack()) != WANTED).sum())


def evolve(population, objective, generations):
    asked = []
    for _ in range(generations):
        asked.append(population.ask())
        for genome, _ in asked[-1]:
            population.tell(genome, Rank(0.0, 0.0, 0.0, objective(genome)))
    return asked


def test_evolution_beats_random_search_and_never_repeats_a_genome():
    evolved = [each.genome for batch in evolve(Population(space(), 0), wrong_bits, 60) for each in batch]
    drawn = [each.genome for batch in evolve(Population(space(restart_after=0), 0), wrong_bits, 60) for each in batch]
    assert len(set(evolved)) == len(evolved) < len(drawn)
    assert min(map(wrong_bits, evolved)) <= min(map(wrong_bits, drawn)) - 2


def test_a_restart_comes_after_five_generations_without_gain_and_keeps_the_elite():
    asked = evolve(Population(space(), 0), lambda genome: 1.0, 12)
    restarts = [number for number, batch in enumerate(asked) if {each.origin for each in batch} == {"random"}]
    assert restarts == [6, 11]
    assert len(asked[6]) == 24


def test_the_callers_random_state_neither_matters_nor_changes():
    runs = []
    for seed in (1, 2):
        random.seed(seed)
        before = random.getstate()
        runs.append(evolve(Population(space(), 7), wrong_bits, 3))
        assert random.getstate() == before
    assert runs[0] == runs[1]


def test_unaffordable_genomes_are_not_bred():
    population = Population(space(), 0, lambda genome: genome.learner == "lightgbm")
    asked = evolve(population, lambda genome: float(genome.learner != "lightgbm"), 8)
    assert {each.genome.learner for batch in asked[1:] for each in batch} == {"lightgbm"}


def test_columns_of_low_weight_are_tried_as_hard_drops_of_the_best_genome():
    population, weights = Population(space(), 0), np.ones(30)
    evolve(population, lambda genome: float(genome.learner != "extra_trees" or genome.features is not None), 1)
    weights[[4, 9, 20]] = 0.3, 0.05, 0.8
    drops = [each.genome for each in population.ask(weights=weights.tolist()) if each.origin == "columns"]
    assert [np.flatnonzero(~each.features.unpack()).tolist() for each in drops] == [[9], [4], [4, 9]]
    assert {each.learner for each in drops} == {"extra_trees"}
