"""What each column holds. Whole numbers that single precision would merge stay apart."""

import datetime
from dataclasses import replace
from decimal import Decimal

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from data_helpers import S, X, Y, checked
from helpers import noticed, quick

from fairgenml import InputError, audit, load
from fairgenml._errors import Remarks
from fairgenml.data._inference import learn_columns
from fairgenml.data._new_rows import Inputs
from fairgenml.data._rows import Rows
from fairgenml.data._schema import encode
from fairgenml.data._training import check_training_data

pytestmark = pytest.mark.filterwarnings("ignore::fairgenml.FairGenMLWarning")

CODES = [4_100_000_001 + step for step in range(8)]


LONG = [2**60 + 1 + step for step in range(8)]


DAYS = [int(day) for day in pd.date_range("2023-11-01", "2024-02-29").strftime("%Y%m%d")]


def learned(cells):
    table, remarks = pd.DataFrame({"code": cells}), Remarks()
    [column], _ = learn_columns(table, remarks)
    return column, encode(table, [column], remarks)[:, 0], remarks


def checked_beside_noise(X, y=None, s=None, groups=None, **settings):
    rng, remarks = np.random.default_rng(0), Remarks()
    y, s = (rng.integers(2, size=len(X)) if given is None else given for given in (y, s))
    return check_training_data(
        Rows(X.assign(noise=rng.random(len(X))), y, s, groups=groups), remarks, **settings
    ), remarks


def test_identifiers_and_constants_are_set_aside_but_not_distinct_measurements(loans):
    rng = np.random.default_rng(0)
    X = loans.X.assign(name=[f"p{row}" for row in loans.X.index], bank="ours", cents=rng.choice(10**9, 3000, False))
    with noticed("'application_id', 'name', because such a column tells people apart"):
        withheld = checked(X, *loans[1:], use_sensitive=True).withheld
    assert withheld == {"application_id": "identifier", "name": "identifier", "bank": "constant", "applied_on": "date"}


def test_the_type_in_which_a_column_comes_does_not_matter(loans):
    other = loans.X.assign(
        occupation=loans.X["occupation"].astype("category"),
        income=loans.X["income"].astype(str),
        late_payments=loans.X["late_payments"].astype("Int64"),
        credit_score=loans.X["credit_score"].astype("Float64"),
        part_time=loans.X["part_time"].astype(object),
        applied_on=loans.X["applied_on"].map(lambda day: datetime.date(day.year, day.month, day.day)),
    )
    assert checked(other, *loans[1:]).reading() == checked(*loans).reading()
    assert np.array_equal(checked(loans.X.to_numpy(), *loans[1:]).matrix, checked(*loans).matrix, equal_nan=True)


def test_a_number_column_with_stray_words_stays_numbers(loans):
    X = loans.X.assign(income=loans.X["income"].astype(object).mask(loans.X.index < 5, "see notes"))
    with noticed(r"'income' holds numbers, so 5 cell\(s\) with other text count as missing\.$"):
        data = checked(X, *loans[1:])
    assert {column.name: column.kind for column in data.columns}["income"] == "number"


@pytest.mark.parametrize(
    "values", [CODES, DAYS, [0, *DAYS, 99_999_999], [0, *CODES], [-code for code in CODES], [2**24, 2**24 + 1]]
)
@pytest.mark.parametrize("dtype", ["int64", "float64", "Int64", "int64[pyarrow]", "str"])
def test_an_offset_keeps_them_apart_and_in_order(values, dtype):
    column, encoded, remarks = learned(pd.Series(sorted(values) * 6).astype(dtype))
    assert (column.kind, remarks) == ("number", [])
    assert (np.diff(encoded[: len(values)]) > 0).all()


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series([*CODES, *(code + 10**9 for code in CODES)]),
        pd.Series([1, 2, 3, *CODES]),
        pd.Series(LONG),
        pd.Series([*LONG, None], dtype="Int64"),
        pd.Series([2**64 - 1, 2**64 - 2], dtype="uint64"),
        pd.Series(map(str, LONG)),
        pd.Series(map(Decimal, LONG)),
    ],
)
def test_few_codes_that_no_offset_keeps_apart_are_categories(cells):
    column, encoded, [remark] = learned(pd.concat([cells] * 6, ignore_index=True))
    assert len(np.unique(encoded)) == len(cells)
    assert column.kind == "category"
    assert "Column 'code' has long numbers" in remark


def test_many_such_codes_or_monotone_ones_get_a_notice():
    many = np.add.outer([4_100_000_000, 5_200_000_000], np.arange(600)).ravel().repeat(6)
    assert "'code' has long numbers" in learned(many)[2][0]
    data, remarks = checked_beside_noise(pd.DataFrame({"code": [1, 2, *CODES] * 20}), monotone={"code": 1})
    assert data.monotone.tolist() == [1, 0]
    assert any("the learners see near ones as one" in remark for remark in remarks)


def test_amounts_are_left_as_they_are():
    rng = np.random.default_rng(0)
    for amounts in (rng.lognormal(17, 1, 200_000), rng.uniform(2e7, 4e7, 200_000), rng.integers(1, 90, 999) * 5e6 - 1):
        column, encoded, remarks = learned(amounts.round())
        assert (column.offset, remarks) == (0, [])
        assert np.array_equal(encoded, amounts.round().astype(np.float32))


def test_long_serial_numbers_are_an_identifier():
    assert checked_beside_noise(pd.DataFrame({"case": 2**60 + np.arange(200)}))[0].withheld == {"case": "identifier"}


@pytest.mark.parametrize("codes", [CODES, LONG])
def test_a_code_is_read_alike_in_every_form_of_row(codes):
    table = pd.DataFrame({"code": codes * 6, "rate": np.linspace(0, 1, 48)})
    inputs = Inputs(list(table), True, [replace(each, missing=0.5) for each in learn_columns(table, Remarks())[0]])
    expected, code = inputs.encode(table, Remarks())[0][2, 0], codes[2]
    for rows in (
        table[2:3],
        table[2:3].convert_dtypes(),
        {"code": code, "rate": 0.5},
        {"code": str(code), "rate": 0.5},
        {"code": [code, None], "rate": [0.5, 0.5]},
        [{"code": code, "rate": 0.5}, {"code": None, "rate": 0.5}],
    ):
        remarks = Remarks()
        assert (inputs.encode(rows, remarks)[0][0, 0], remarks) == (expected, [])


def test_long_codes_that_come_as_floats_are_refused():
    inputs = Inputs(["code"], True, [learned([2**60, *LONG] * 6)[0]])
    for rows in ({"code": float(LONG[0])}, pd.DataFrame({"code": LONG}, dtype=float)):
        with pytest.raises(InputError, match="'code' has long codes as floats"):
            inputs.encode(rows, Remarks())


def test_percentiles_are_in_the_columns_own_unit_which_settles_styles():
    column = learned(DAYS * 6)[0]
    assert min(DAYS) <= min(column.percentiles) < max(column.percentiles) <= max(DAYS)


def test_labels_clusters_and_sensitive_values_keep_every_digit():
    X = pd.DataFrame({"branch": CODES[:4] * 50})
    for s in ([*LONG[:3], None] * 50, {"s": [*LONG[:3], None] * 50}, pd.Series(LONG[:4] * 50)):
        data, _ = checked_beside_noise(X, LONG[:2] * 100, s, groups=[*LONG, *range(17)] * 8, unknown=[LONG[3]])
        assert data.groups.levels == {"s": list(map(str, LONG[:3]))}
        assert (data.labels.classes.tolist(), len(set(data.clusters))) == (LONG[:2], 25)
        assert data.withheld == {"branch": "sensitive"}


def test_the_fingerprint_knows_the_offset():
    X = pd.DataFrame({"code": [*CODES, 0] * 20})
    assert (
        checked_beside_noise(X[X["code"] > 0])[0].reading() != checked_beside_noise(X[X["code"] > 0] + 8)[0].reading()
    )


def test_an_audit_finds_such_a_proxy():
    rng = np.random.default_rng(0)
    code, y = rng.choice(CODES, 400), rng.integers(2, size=400)
    result = audit(y, rng.permutation(y), {"sex": code % 2}, X=pd.DataFrame({"code": code}), n_resamples=19)
    assert result.proxies["strength"].item() > 0.95


def test_a_model_learns_from_them_and_its_file_and_graph_agree(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": rng.choice(CODES, 900), "long": rng.choice(LONG[:2], 900), "noise": rng.random(900)})
    truth = (X["code"] > CODES[2]) & (X["long"] == LONG[0])
    y = truth ^ (rng.random(900) < 0.05)
    settings = {"learners": ["lightgbm"], "max_evaluations": 1, "cv": 2, "train_on_groups": False}
    quick(**settings, monotone={"code": 1}).fit(X, y, rng.integers(2, size=900)).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert (model.predict(X) == truth).mean() > 0.97
    assert model.feature_importances_[0] > 0.25
    assert np.corrcoef(model.contributions(X)["code"], X["code"] > CODES[2])[0, 1] > 0.7
    model.to_onnx(tmp_path / "model.onnx", X)
    feed = {name: X[[name]].to_numpy(float) for name in X} | {"long": X[["long"]].astype(str).to_numpy(object)}
    label, probability = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, feed)
    assert probability == pytest.approx(model.predict_proba(X)[:, 1], abs=1e-12)
    assert label.tolist() == model.predict(X).tolist()


def test_what_a_blank_means_is_learned_where_training_has_enough_of_them():
    blank = X.index < 150
    table = X.assign(debt=X["debt"].mask(blank))
    model = quick(learners=["lightgbm"], max_evaluations=1).fit(table, Y.mask(blank, 0), S)
    assert model.predict_proba(table)[blank, 1].mean() < 0.1
