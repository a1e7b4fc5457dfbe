"""From a decoded genome to its out-of-fold scores."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.evaluation._folds import FoldScores, make_folds, pool_scores
from fairgenml.evaluation._trainer import Bits, PipelineSpec, Trainer
from fairgenml.learners._registry import resolve_learners


@pytest.fixture(scope="module")
def data(loans):
    return check_training_data(Rows(*loans), Remarks())


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_held_out_labels_cannot_leak_through_lightgbms_shared_dataset(data, masked, early_stopping):
    """The Dataset is built once, from every row and label, and each fold takes a subset of it."""
    folds, _ = make_folds(3, data, None, 0)
    train, test = folds[0]
    params = {"n_estimators": 60, "num_leaves": 15, "min_child_samples": 5, "early_stopping": early_stopping}
    masks = (Bits.of(np.arange(size) % 4 != 1) for size in (len(data.columns), len(data.y))) if masked else ()
    spec = PipelineSpec("lightgbm", params, {}, *masks)

    def scores(flipped):
        y = data.y.copy()
        y[flipped] = ~y[flipped]
        trainer = Trainer(replace(data, y=y), resolve_learners("lightgbm"), 0)
        trainer.score_fold(spec, folds[1], math.inf)  # trains on the first fold's test rows, and builds the Dataset
        assert "binned" in trainer._tables(spec.features).cache
        return trainer.score_fold(spec, folds[0], math.inf)[0].scores

    honest = scores([])
    assert any(column.categories for column in data.columns)
    assert np.array_equal(scores(test), honest)
    assert np.array_equal(scores(test[data.y[test]]), honest)  # which also changes the share of positives
    assert not np.array_equal(scores(train[:20]), honest)


def test_early_stopping_ends_a_fit_that_would_overfit(data):
    fold, trainer = make_folds(3, data, None, 0)[0][0], Trainer(data, resolve_learners("lightgbm"), 0)
    params = {"n_estimators": 200, "learning_rate": 0.3, "num_leaves": 15}
    (full, _, _), (stopped, _, learner) = (
        trainer.score_fold(PipelineSpec("lightgbm", params | {"early_stopping": stops}, {}), fold, math.inf)
        for stops in (False, True)
    )
    assert 2 < learner.estimator.num_trees() < 50
    assert log_loss(data.y[fold[1]], stopped.scores) < 0.8 * log_loss(data.y[fold[1]], full.scores)


def test_a_learner_tells_hundreds_of_categories_apart():
    rng = np.random.default_rng(0)
    code = rng.integers(600, size=24_000)
    data = check_training_data(
        Rows(pd.DataFrame({"job": [f"j{each}" for each in code]}), code % 2, np.arange(24_000) % 3), Remarks()
    )
    fold, trainer = make_folds(3, data, None, 0)[0][0], Trainer(data, resolve_learners("lightgbm"), 0)
    spec = PipelineSpec("lightgbm", {"n_estimators": 30, "max_cat_threshold": 128}, {})
    assert ((trainer.score_fold(spec, fold, math.inf)[0].scores > 0.5) == data.y[fold[1]]).mean() > 0.98


def test_pooled_scores_line_up_with_their_rows_and_repeats_count_once(data):
    _, fresh = make_folds(3, data, None, 0)
    pooled = pool_scores(data, fresh, [FoldScores(test.astype(float)) for _, test in fresh])
    rows = pooled.scores.astype(int)
    assert pooled.repeats == len(fresh) / 3 == 2
    assert np.array_equal(pooled.y, data.y[rows])
    assert np.array_equal(pooled.groups.of_rows(), data.groups.of_rows()[rows])
    assert pooled.counts(np.array([1000.0])).tp.sum() == data.y[1000:].sum()
