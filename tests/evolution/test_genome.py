"""Mutation and crossover."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairgenml import Evolution
from fairgenml.evaluation._trainer import Bits
from fairgenml.evolution._genome import Genome, GenomeSpace
from fairgenml.learners._base import Shape
from fairgenml.learners._registry import resolve_learners


def space(**settings):
    choices = ("imputer", "scaler", "encoder")
    learners = resolve_learners(["lightgbm", "logistic_regression", "random_forest", "extra_trees"])
    return GenomeSpace(learners, Shape(1000, 30, 40), 500, 4, choices, Evolution(**settings))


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
