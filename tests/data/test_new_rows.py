"""New rows are matched to the model's columns, and compared with the training rows."""

import warnings

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from data_helpers import S, X, Y, debtors_model, inputs
from helpers import noticed, quick

from fairgenml import FairGenMLWarning, InputError, datasets, load
from fairgenml._errors import Remarks
from fairgenml.data._new_rows import Inputs
from fairgenml.data._rows import Rows
from fairgenml.data._schema import Column
from fairgenml.data._training import check_training_data

pytestmark = pytest.mark.filterwarnings("ignore::fairgenml.FairGenMLWarning")


def warnings_of(reader, table):
    with warnings.catch_warnings(record=True, action="always") as caught:
        reader.encode(table, Remarks())
    return " ".join(str(each.message) for each in caught)


def read_named(X, used=("debt_ratio", "age"), unused=("note",)):
    remarks = Remarks()
    matrix, _ = Inputs([*used, *unused], True, [Column(name, "number") for name in used]).encode(X, remarks)
    return matrix.tolist(), remarks


def forms(names, cells):
    """One row, and the same twice, in the forms that can repeat a name."""
    return pd.Series(cells, names), pd.DataFrame([cells], columns=names), pd.DataFrame([cells] * 2, columns=names)


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["lightgbm", "logistic_regression", "random_forest"])
def test_predict_matches_by_name_takes_the_unseen_and_ignores_the_batch(loans, new_loans, learner):
    fitted = quick(learners=[learner], max_evaluations=1, cv=2).fit(*(part[:1_000] for part in loans))
    X = new_loans.X[:40].copy()
    X.loc[3, "occupation"], X.loc[4, "district"], X.loc[5, "income"] = "astronaut", None, np.nan
    with pytest.warns(FairGenMLWarning, match="'occupation' holds categories that were not learned"):
        together = fitted.predict_proba(X)
    assert np.array_equal(together, np.vstack([fitted.predict_proba(X[row : row + 1]) for row in range(len(X))]))
    assert np.array_equal(together, fitted.predict_proba(X[X.columns[::-1]].assign(extra=1)))
    assert np.array_equal(together, fitted.predict_proba(X.assign(purpose=X["purpose"].str.upper())))
    assert fitted.predict_proba(X[:0]).shape == (0, 2)
    with pytest.raises(InputError, match=r"needs the column.*'income'.*Did you mean 'incomes'"):
        fitted.predict(X.rename(columns={"income": "incomes"}))


@pytest.mark.parametrize("learner", ["lightgbm", "logistic_regression", "extra_trees", "xgboost"])
def test_a_blank_or_a_code_that_training_never_had_is_scored_as_the_typical_value(learner, tmp_path):
    model, odd = debtors_model(learner), X.index < 100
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
    for call in (debtors_model().predict, debtors_model().reasons, lambda table: debtors_model().audit(table, Y, S)):
        with pytest.raises(InputError, match=message):
            call(new)
    assert debtors_model().predict(new[-1:]).shape == (1,)


@pytest.mark.parametrize("value", [np.nan, 9999, 4_000, 0.04, 0])
def test_a_column_is_named_where_some_of_it_is_affected(value):
    with pytest.warns(FairGenMLWarning, match="Unlike at fit, 'debt' .* in 10% of the rows") as caught:
        debtors_model().predict(X.assign(debt=X["debt"].mask(X.index < 120, value)))
    assert [each.filename for each in caught] == [__file__]


def test_later_dates_and_years_and_rows_from_one_end_are_normal():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"year": rng.integers(2018, 2021, 2_000), "income": rng.lognormal(10, 1.3, 2_000)})
    table["hired"] = pd.Timestamp("2018-01-01") + pd.to_timedelta(rng.integers(900, size=2_000), "D")
    reader, later = inputs(table), table.assign(year=2026, hired=table["hired"] + pd.Timedelta(days=3_000))
    assert len(reader.columns) == 3
    for rows in (later, table.nlargest(100, "income"), table[table["income"] < table["income"].quantile(0.3)]):
        assert not warnings_of(reader, rows)


@pytest.mark.parametrize("name", ["adult", "credit", "bank", "german"])
def test_new_rows_of_real_tables_raise_no_remark(real_data, name):
    table = getattr(datasets, f"load_{name}")().X.sample(frac=1, random_state=0)
    data = check_training_data(Rows(table[:800], *np.random.default_rng(0).integers(2, size=(2, 800))), Remarks())
    assert not warnings_of(Inputs(data.names, True, data.columns), table[800:])


def test_a_row_that_is_empty_throughout_is_named_by_its_position_alone():
    table = X.drop(index=7).reindex(X.index).set_axis([f"person {each}" for each in X.index])
    with pytest.warns(FairGenMLWarning, match=r"1 row.* empty in every column that the model reads.* is row 8\.$"):
        debtors_model().predict(table)


def test_an_array_after_named_columns_is_warned_of():
    with pytest.warns(FairGenMLWarning, match="no column names"):
        assert np.array_equal(debtors_model().predict(X.to_numpy()), debtors_model().predict(X))


def test_another_spelling_is_taken_with_a_notice():
    row = {"AGE": 40, "Debt Ratio": 0.5, "Note": 1}
    for rows in (*forms(list(row), list(row.values())), row, [row, {"age": 40, "debt_ratio": 0.5}]):
        matrix, [notice] = read_named(rows)
        assert all(each == [0.5, 40] for each in matrix)
        assert notice.endswith("at fit: 'Debt Ratio' as 'debt_ratio', 'AGE' as 'age'.")


def test_an_exact_name_comes_first_and_stands_for_no_other():
    for rows in forms(["Debt Ratio", "debt_ratio", "age"], [9, 0.5, 40]):
        assert (read_named(rows)[0][0], read_named(rows)[1]) == ([0.5, 40], [])
    for rows in forms(["x_1", "x1"], [1, 2]):
        with pytest.raises(InputError, match=r"needs the column.* 'x-1'"):
            read_named(rows, ["x-1", "x1"], ["x_1"])


@pytest.mark.parametrize(("names", "unused"), [(["Debt Ratio", "debt-ratio"], []), (["Debt Ratio"], ["debt ratio"])])
def test_a_spelling_that_fits_several_is_refused(names, unused):
    for rows in forms([*names, "age"], list(range(len(names) + 1))):
        with pytest.raises(InputError, match="needs the column 'debt_ratio', and cannot tell which of 'Debt Ratio'"):
            read_named(rows, unused=unused)


def test_predict_takes_a_repeated_name_if_the_columns_are_identical_or_unused():
    for rows in forms(["age", "note", "debt_ratio", "age", "note"], [40, 1, 0.5, 40, 2]):
        assert read_named(rows)[0][0] == [0.5, 40]
    for name in ("age", "Age"):
        for rows in forms([name, "debt_ratio", name], [40, 0.5, 41]):
            with pytest.raises(InputError, match=f"several columns named '{name}', which differ"):
                read_named(rows)


def test_a_model_predicts_and_is_audited_under_other_spellings(loans):
    X, y = loans.X[["income", "debt_ratio"]].assign(sex=loans.s["sex"])[:600], loans.y[:600]
    model, respelt = (
        quick(max_evaluations=1, cv=2).fit(X, y, "sex"),
        X.set_axis(["income", "Debt Ratio", "Sex"], axis=1),
    )
    with noticed("'Debt Ratio' as 'debt_ratio'"):
        assert np.array_equal(model.predict_proba(respelt), model.predict_proba(X))
    expected = model.audit(X, y, n_resamples=19).by_group
    pd.testing.assert_frame_equal(model.audit(respelt, y, n_resamples=19).by_group, expected)
    assert np.array_equal(model.audit(respelt, y, "Sex", n_resamples=19).by_group["rows"], expected["rows"])
