"""The genetic algorithm alone, on toy objectives."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairgenml import Evolution
from fairgenml.decision._evolve import undominated
from fairgenml.decision._ranking import Rank
from fairgenml.evaluation._trainer import Bits, KeepRates, shuffled_ranks
from fairgenml.evolution._genome import Genome, GenomeSpace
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


@given(st.integers(0, 10**6), st.sampled_from(["cells", "labels", "rows"]))
def test_mutation_changes_one_gene_and_a_tenth_of_a_mask_at_most(seed, gene):
    random.seed(seed)
    genomes = space(instance_selection=gene)
    parent = genomes.draw()
    child = genomes.mutate(parent)
    genes = ("features", "instances") + (
        ("params", "preprocessing") if child.learner == parent.learner else ("learner",)
    )
    assert sum(getattr(child, name) != getattr(parent, name) for name in genes) <= 1
    for old, new in ((parent.features, child.features), (parent.instances, child.instances)):
        if isinstance(old, Bits) and isinstance(new, Bits):
            assert (old.unpack() & ~new.unpack()).sum() <= old.length / 10 >= (new.unpack() & ~old.unpack()).sum()
    assert Genome.from_json(child.to_json()) == child


@given(st.integers(0, 10**6))
def test_masks_cross_at_one_point(seed):
    random.seed(seed)
    odd = np.arange(30) % 2 == 1
    parents = [Genome("lightgbm", (), (), Bits.of(mask)) for mask in (odd, ~odd)]
    one, other = (child.features.unpack() for child in space().cross(*parents))
    assert (one != other).all()
    assert np.count_nonzero(np.diff(one == odd)) <= 1


def test_keep_rates_add_over_levels_and_keep_an_exact_share():
    rates = KeepRates(0.8, 0.0, (np.log(2), 0.0, np.log(2), -np.log(4)), 0)
    cells = np.array([[1, 0, 1, 0], [0, 1, 0, 1]])
    assert rates.rates(cells) == pytest.approx(np.array([[0.2, 0.8], [0.8, 0.2]]))
    stratum = np.repeat([0, 1], [100, 40])
    assert np.bincount(stratum[shuffled_ranks(stratum, 3) < 0.25]).tolist() == [25, 10]


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=30))
def test_the_front_equals_a_check_of_every_pair(points):
    expected = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)}
    assert [points[position] for position in undominated(*np.array(points, float).T)] == sorted(expected)


def test_columns_of_low_weight_are_tried_as_hard_drops_of_the_best_genome():
    population, weights = Population(space(), 0), np.ones(30)
    evolve(population, lambda genome: float(genome.learner != "extra_trees" or genome.features is not None), 1)
    weights[[4, 9, 20]] = 0.3, 0.05, 0.8
    drops = [each.genome for each in population.ask(weights=weights.tolist()) if each.origin == "columns"]
    assert [np.flatnonzero(~each.features.unpack()).tolist() for each in drops] == [[9], [4], [4, 9]]
    assert {each.learner for each in drops} == {"extra_trees"}
