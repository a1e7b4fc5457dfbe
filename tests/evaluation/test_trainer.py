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
from fairgenml.evaluation._folds import make_folds
from fairgenml.evaluation._trainer import Bits, KeepRates, PipelineSpec, Trainer, shuffled_ranks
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


def test_keep_rates_add_over_levels_and_keep_an_exact_share():
    rates = KeepRates(0.8, 0.0, (np.log(2), 0.0, np.log(2), -np.log(4)), 0)
    cells = np.array([[1, 0, 1, 0], [0, 1, 0, 1]])
    assert rates.rates(cells) == pytest.approx(np.array([[0.2, 0.8], [0.8, 0.2]]))
    stratum = np.repeat([0, 1], [100, 40])
    assert np.bincount(stratum[shuffled_ranks(stratum, 3) < 0.25]).tolist() == [25, 10]
