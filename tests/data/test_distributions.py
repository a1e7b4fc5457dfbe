"""Codes: numbers that are not measurements."""

import numpy as np
import pandas as pd
import pytest
from data_helpers import S, X, Y, inputs
from helpers import noticed, quick
from hypothesis import given
from hypothesis import strategies as st

from fairgenml._errors import Remarks
from fairgenml.data._distributions import find_codes

RNG = np.random.default_rng(0)


def test_a_code_is_not_the_best_score_under_monotone():
    coded = X.index < 120
    table, y = X.assign(bureau=X["bureau"].mask(coded, 9999)), Y.mask(coded, 0)
    with noticed("'bureau', '9999' stands far from the other values"):
        model = quick(learners=["lightgbm"], max_evaluations=1, monotone={"bureau": 1}).fit(table, y, S)
    assert model.predict_proba(table)[coded, 1].mean() < 0.1


@pytest.mark.parametrize(
    ("measured", "codes"),
    [
        (RNG.normal(680, 50, 1_000).round(), [9999]),
        (RNG.normal(680, 50, 1_000).round(), [-9, 9998, 9999]),
        (RNG.normal(680, 50, 1_000).round(), [5000]),
        (np.append(RNG.normal(680, 50, 1_000).round(), 6800), [9999]),
        (RNG.poisson(3, 1_000), [-9, -8, -7]),
        (RNG.poisson(0.5, 1_000), [96, 98]),
        (RNG.integers(1, 6, 1_000), [9]),
        (RNG.integers(1, 3, 1_000), [7, 9]),
        (RNG.integers(0, 400, 1_000), [-1]),
        (RNG.lognormal(11, 0.6, 1_000), [-1, 9_999_999]),
        (RNG.normal(size=1_000), [-999]),
        (-RNG.integers(1, 15_000, 1_000), [365_243]),
    ],
)
def test_a_repeated_value_far_from_the_rest_is_a_code(measured, codes):
    assert find_codes(np.append(measured, np.repeat(codes, 60)).astype(np.float32)).tolist() == codes
    assert not len(find_codes(measured.astype(np.float32)))


@given(st.integers(0, 10_000), st.sampled_from([100, 1_000, 20_000]))
def test_true_zeros_long_tails_and_scales_with_negative_steps_are_no_codes(seed, rows):
    rng = np.random.default_rng(seed)
    for column in (
        rng.lognormal(10, 1.5, rows).round(-3) * (rng.random(rows) < 0.3),
        np.where(rng.random(rows) < 0.2, 0, rng.normal(5_000, 100, rows)),
        rng.pareto(1.5, rows).round(),
        rng.integers(-2, 9, rows),
        rng.integers(0, 100, rows),
        rng.choice([12, 36, 60, 360], rows),
        rng.choice([-1, 0, 1], rows),
        np.minimum(rng.lognormal(3, 1, rows).round(), 99),
    ):
        assert not len(find_codes(column.astype(np.float32)))


def test_a_placeholder_date_is_no_birth():
    born = pd.Series(pd.Timestamp("1950-01-01") + pd.to_timedelta(RNG.integers(18_000, size=500), "D"))
    table = born.mask(born.index < 30, pd.Timestamp("1900-01-01")).to_frame("born")
    assert np.isnan(inputs(table).encode(table, Remarks())[0][:, 0]).tolist() == (born.index < 30).tolist()
