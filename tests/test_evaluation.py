"""From a decoded genome to its out-of-fold scores."""

import math
from dataclasses import replace

import numpy as np
import pytest

from fairgenml._errors import Remarks
from fairgenml.data._training import check_training_data
from fairgenml.evaluation._folds import make_folds, pool_scores
from fairgenml.evaluation._masks import Bits
from fairgenml.evaluation._trainer import PipelineSpec, Trainer
from fairgenml.learners._registry import resolve_learners


@pytest.fixture(scope="module")
def data(loans):
    return check_training_data(*loans, Remarks())


@pytest.mark.parametrize("masked", [False, True])
def test_held_out_labels_cannot_leak_through_lightgbms_shared_dataset(data, masked):
    """The Dataset is built once, from every row and label, and each fold takes a subset of it."""
    folds, _ = make_folds(3, data, None, 0)
    train, test = folds[0]
    params = {"n_estimators": 20, "num_leaves": 15, "min_child_samples": 5}
    masks = (Bits.of(np.arange(size) % 4 != 1) for size in (len(data.columns), len(data.y))) if masked else ()
    spec = PipelineSpec("lightgbm", params, {}, *masks)

    def scores(flipped):
        y = data.y.copy()
        y[flipped] = ~y[flipped]
        trainer = Trainer(replace(data, y=y), resolve_learners("lightgbm"), 0)
        trainer.score_fold(spec, folds[1], math.inf)  # trains on the first fold's test rows, and builds the Dataset
        assert "binned" in trainer._tables(spec.features).cache
        return trainer.score_fold(spec, folds[0], math.inf)[0]

    honest = scores([])
    assert any(column.categories for column in data.columns)
    assert np.array_equal(scores(test), honest)
    assert np.array_equal(scores(test[data.y[test]]), honest)  # which also changes the share of positives
    assert not np.array_equal(scores(train[:20]), honest)


def test_pooled_scores_line_up_with_their_rows_and_repeats_count_once(data):
    _, fresh = make_folds(3, data, None, 0)
    pooled = pool_scores(data, fresh, [test.astype(float) for _, test in fresh])
    rows = pooled.scores.astype(int)
    assert pooled.repeats == len(fresh) / 3 == 2
    assert np.array_equal(pooled.y, data.y[rows])
    assert np.array_equal(pooled.groups.of_rows(), data.groups.of_rows()[rows])
    assert pooled.counts(pooled.scores, np.array([1000.0])).tp.sum() == data.y[1000:].sum()
