"""Blanks, codes and batches in other units: values that are not measurements."""

import warnings
from functools import cache

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import debtors, noticed, quick
from hypothesis import given
from hypothesis import strategies as st

from fairgenml import FairGenMLWarning, InputError, audit, datasets, load
from fairgenml._errors import Remarks
from fairgenml.data._distributions import find_codes
from fairgenml.data._new_rows import Inputs
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data

X, Y, S = debtors()
RNG = np.random.default_rng(0)


@cache
def fitted(learner="lightgbm"):
    return quick(learners=[learner], max_evaluations=1, favourable_label=1).fit(X, Y, S)


def inputs(table):
    rng = np.random.default_rng(0)
    data = check_training_data(
        Rows(table.assign(noise=rng.random(len(table))), *rng.integers(2, size=(2, len(table)))), Remarks()
    )
    return Inputs(list(table), True, data.columns[:-1])


def said(reader, table):
    with warnings.catch_warnings(record=True, action="always") as caught:
        reader.encode(table, Remarks())
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("learner", ["lightgbm", "logistic_regression", "extra_trees", "xgboost"])
def test_a_blank_or_a_code_that_training_never_had_is_scored_as_the_typical_value(learner, tmp_path):
    model, odd = fitted(learner), X.index < 100
    model.save(tmp_path / "model.fgml")
    loaded = load(tmp_path / "model.fgml")
    model.to_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for name, value, typical in (
        ("debt", np.nan, X["debt"].astype("f4").median()),
        ("debt", -9, X["debt"].astype("f4").median()),
        ("bureau", 9999, X["bureau"].median()),
        ("job", "", "clerk"),
        ("job", "pilot", "clerk"),
    ):
        new, expected = (X.assign(**{name: X[name].mask(odd, each)}) for each in (value, typical))
        expected = model.predict_proba(expected)[:, 1]
        assert np.array_equal(loaded.predict_proba(new)[:, 1], expected)
        assert model.predict_proba(dict(new.iloc[0]))[0, 1] == pytest.approx(expected[0])
        feed = {each: new[[each]].to_numpy() for each in new}
        assert session.run(["probability"], feed)[0] == pytest.approx(expected, abs=1e-5)


def test_what_a_blank_means_is_learned_where_training_has_enough_of_them():
    blank = X.index < 150
    table = X.assign(debt=X["debt"].mask(blank))
    model = quick(learners=["lightgbm"], max_evaluations=1).fit(table, Y.mask(blank, 0), S)
    assert model.predict_proba(table)[blank, 1].mean() < 0.1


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


def test_age_999_is_in_no_band():
    age = pd.Series(np.r_[18 + np.arange(600) % 44, 62 + np.arange(200) % 25, np.full(200, 999)], name="age")
    approved = np.r_[np.arange(600) % 2 == 0, np.arange(200) % 10 < 3, np.arange(200) % 10 < 7] * 1
    found = audit(None, approved, age, bins={"age": [62]}, favourable_label=1, n_resamples=19)
    assert (found.summary.loc["dp_ratio", "value"], found.unknown["age"]) == (pytest.approx(0.6), 200)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"debt": X["debt"] * 1_000}, "'debt' is about 1,000 times its usual size"),
        ({"debt": X["debt"] / 100}, "'debt' is about 1/100 of its usual size"),
        ({"debt": X["debt"] * 12}, "'debt' is about 12 times"),
        ({"bureau": (X["bureau"] - 680) / 50}, "'bureau' is"),
        ({"debt": -X["debt"]}, "'debt' is far outside its usual range in 100%"),
        ({"debt": np.nan}, "'debt' is empty or not a number in 100%"),
        ({"debt": X["debt"].astype(object).mask(X.index > 300, "see file")}, "'debt' is empty or not a number in 75%"),
        ({"bureau": 9999}, r"'bureau' holds a code for no value \('9999'\)"),
        ({"job": X["job"].map({"clerk": 1, "nurse": 2, "cook": 3})}, "'job' holds categories that were not learned"),
    ],
)
def test_a_batch_is_refused_where_most_of_a_column_is_affected_and_one_applicant_is_not(change, message):
    new = X.assign(**change)
    for call in (fitted().predict, fitted().reasons, lambda table: fitted().audit(table, Y, S)):
        with pytest.raises(InputError, match=message):
            call(new)
    assert fitted().predict(new[-1:]).shape == (1,)


@pytest.mark.parametrize("value", [np.nan, 9999, 4_000, 0.04, 0])
def test_a_column_is_named_where_some_of_it_is_affected(value):
    with pytest.warns(FairGenMLWarning, match="Unlike at fit, 'debt' .* in 10% of the rows") as caught:
        fitted().predict(X.assign(debt=X["debt"].mask(X.index < 120, value)))
    assert [each.filename for each in caught] == [__file__]


def test_later_dates_and_years_and_rows_from_one_end_are_normal():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"year": rng.integers(2018, 2021, 2_000), "income": rng.lognormal(10, 1.3, 2_000)})
    table["hired"] = pd.Timestamp("2018-01-01") + pd.to_timedelta(rng.integers(900, size=2_000), "D")
    reader, later = inputs(table), table.assign(year=2026, hired=table["hired"] + pd.Timedelta(days=3_000))
    assert len(reader.columns) == 3
    for rows in (later, table.nlargest(100, "income"), table[table["income"] < table["income"].quantile(0.3)]):
        assert not said(reader, rows)


@pytest.mark.parametrize("name", ["adult", "credit", "bank", "german"])
def test_new_rows_of_real_tables_raise_no_remark(real_data, name):
    table = getattr(datasets, f"load_{name}")().X.sample(frac=1, random_state=0)
    data = check_training_data(Rows(table[:800], *np.random.default_rng(0).integers(2, size=(2, 800))), Remarks())
    assert not said(Inputs(data.names, True, data.columns), table[800:])


def test_a_row_that_is_empty_throughout_is_named_by_its_position_alone():
    table = X.drop(index=7).reindex(X.index).set_axis([f"person {each}" for each in X.index])
    with pytest.warns(FairGenMLWarning, match=r"1 row.* empty in every column that the model reads.* is row 8\.$"):
        fitted().predict(table)


def test_an_array_after_named_columns_is_warned_of():
    with pytest.warns(FairGenMLWarning, match="no column names"):
        assert np.array_equal(fitted().predict(X.to_numpy()), fitted().predict(X))


def test_mixed_currencies_are_refused_and_a_word_among_numbers_is_missing():
    money = X["debt"].map("${:.2f}".format)
    mixed = X.assign(debt=money.mask(X.index < 99, money.str.replace("$", "€")))
    for call in (fitted().predict, lambda table: quick().fit(table, Y, S)):
        with pytest.raises(InputError, match=r"'debt' mixes the currencies '\$', '€'"):
            call(mixed)
    table = money.mask(X.index < 500, "no record").to_frame()
    matrix = inputs(table).encode(table, Remarks())[0][:, 0]
    assert matrix == pytest.approx(X["debt"].round(2).mask(X.index < 500).to_numpy(), nan_ok=True)
