"""Leaf masks are a faster way to LightGBM's own numbers, so LightGBM is the reference, to the last bit."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from fairgenml.learners import _leaf_masks, _lightgbm
from fairgenml.learners._leaf_masks import LeafMasks
from fairgenml.learners._lightgbm import FittedLightGBM


def table(rows, seed, strange=False):
    """Numbers with ties, zeros and gaps, and two columns of codes. `strange` adds values that training lacked."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(rows, 2)), rng.integers(-2, 3, rows), rng.integers(0, [4, 70], (rows, 2))])
    y = X[:, 0] * X[:, 2] + X[:, 1] + X[:, 3] % 2 + np.sin(X[:, 4]) + rng.normal(size=rows) > 0
    X[rng.random(rows) < 0.1 + 0.1 * y, 1] = np.nan
    if strange:
        odd = rng.choice([np.nan, 0, -1, 500, 1e38, -1e38], X.shape)
        X = np.where(rng.random(X.shape) < 0.2, odd, X)
        X[:, :3] = np.where(rng.random((rows, 3)) < 0.1, rng.choice([1e-35, -1e-35, -1e-36], (rows, 3)), X[:, :3])
    return X.astype(np.float32), y


def train(**settings):
    X, y = table(3_000, 0)
    usual = {"objective": "binary", "verbosity": -1, "min_data_per_group": 5, "min_data_in_leaf": 5}
    return lightgbm.train(usual | settings, lightgbm.Dataset(X, y, categorical_feature=[3, 4]), 20)


@pytest.mark.parametrize(
    "settings",
    [
        *({"num_leaves": leaves} for leaves in (2, 8, 9, 32, 33, 64)),
        {"extra_trees": True, "max_cat_to_onehot": 100},
        {"objective": "multiclass", "num_class": 2},
        {"min_gain_to_split": 1e9},
    ],
    ids=str,
)
@pytest.mark.parametrize("threads", [1, 2])
def test_the_sums_equal_lightgbms(settings, threads, monkeypatch):
    monkeypatch.setattr(_leaf_masks, "_VALUES_A_BLOCK", 20 * 200)  # many blocks, and one row over
    booster, (X, _) = train(**settings), table(2_001, 1, strange=True)
    masks = LeafMasks.of(FittedLightGBM(booster).trees(), booster.num_model_per_iteration())
    with threadpool_limits(threads):
        assert np.array_equal(masks.sums(X).squeeze(), booster.predict(X, raw_score=True))


def test_trees_with_more_leaves_than_bits_are_left_to_lightgbm():
    booster, (X, _) = train(num_leaves=100), table(_lightgbm._ROWS_FOR_MASKS, 1)
    assert LeafMasks.of(FittedLightGBM(booster).trees(), 1) is None
    assert FittedLightGBM(booster).scores(X) == pytest.approx(booster.predict(X), abs=1e-15)


def test_a_row_gets_the_same_probability_in_a_large_table_as_in_a_small_one(model, new_loans):
    kept = len(_lightgbm._MASKS)
    copy = pickle.loads(pickle.dumps(model))
    large = copy.predict_proba(pd.concat([new_loans.X] * 2))
    assert len(_lightgbm._MASKS) > kept
    assert np.array_equal(large[-500:], model.predict_proba(new_loans.X[-500:]))
