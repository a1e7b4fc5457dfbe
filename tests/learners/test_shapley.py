"""Contributions against the definition of Shapley values."""

import itertools
import math

import numpy as np
import pytest
from helpers import borrowers
from sklearn.ensemble import RandomForestClassifier

from fairgenml.learners._forests import FittedForest
from fairgenml.learners._log_odds import sample_shapley

X, Y, _ = borrowers(2_000)


def shapley(value, players):
    """By the definition, from the value of each coalition."""
    result = np.zeros(players)
    for order in itertools.permutations(range(players)):
        for place, player in enumerate(order):
            result[player] += value(order[: place + 1]) - value(order[:place])
    return result / math.factorial(players)


def test_those_of_a_forest_are_its_shapley_values():
    rows, weights = X.to_numpy("float32")[:, :4], np.random.default_rng(0).uniform(0.1, 2, len(X))
    forest = RandomForestClassifier(3, max_depth=5, random_state=0).fit(rows, Y, weights)

    def expected(tree, row, known, node=0):
        children = [tree.children_left[node], tree.children_right[node]]
        if children[0] < 0:
            return tree.value[node, 0, 1]
        if tree.feature[node] in known:
            return expected(tree, row, known, children[int(row[tree.feature[node]] > tree.threshold[node])])
        below = [expected(tree, row, known, child) for child in children]
        return np.average(below, weights=tree.weighted_n_node_samples[children])

    for row, ours in zip(rows, FittedForest(forest)._shapley(rows[:3], rows).parts, strict=False):
        theirs = shapley(lambda known, row=row: np.mean([expected(each.tree_, row, known) for each in forest]), 4)
        assert ours == pytest.approx(theirs, abs=1e-7)


def test_sampled_ones_are_exact_for_pairs_of_columns():
    def function(rows):
        return rows[:, 0] * rows[:, 1] + np.sin(rows[:, 2]) * rows[:, 0]

    row, other = np.random.default_rng(0).normal(size=(2, 1, 4))
    theirs = shapley(lambda known: function(np.where(np.isin(range(4), known), row, other))[0], 4)
    assert sample_shapley(function, row, other).parts[0] == pytest.approx(theirs)
