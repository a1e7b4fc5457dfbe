"""One model gives a row one answer: alone or in a batch, as values or as text, in Python or from a file."""

import datetime
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import LEARNERS, borrowers, fitted_with, noticed, quick, run
from hypothesis import given
from hypothesis import strategies as st

from fairgenml import FairGenMLWarning, InputError
from fairgenml._errors import Remarks
from fairgenml.data._inference import learn_columns
from fairgenml.data._schema import Column, encode, read_matrix, read_row
from fairgenml.tables._reading import FileOptions, read_table


def read(kind, cells, **known):
    return encode(pd.DataFrame({"a": cells}), [Column("a", kind, **known)], Remarks())[:, 0].tolist()


def day(*date):
    return (datetime.date(*date) - datetime.date(1970, 1, 1)).days


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_row_scores_the_same_in_every_form(learner, new_loans):
    model, X = fitted_with(learner), new_loans.X[:250].copy()
    X.loc[1, ["income", "occupation", "applied_on"]], X.loc[2, "district"] = None, "the moon"
    expected, records = model.predict_proba(X), X.to_dict("records")
    for n in range(8):
        for row in (records[n], X.iloc[n], X[n : n + 1], [records[n]], dict(reversed(records[n].items()))):
            assert np.array_equal(model.predict_proba(row), expected[n : n + 1])
    assert np.array_equal(model.predict_proba(records), expected)
    assert np.array_equal(model.predict_proba(X.to_dict("list")), expected)
    assert model.predict(records[0]).tolist() == model.predict(X)[:1].tolist()


_VALUES = st.one_of(
    st.floats(),
    st.integers(-(2**62), 2**62),
    st.booleans(),
    st.dates(),
    st.datetimes(
        datetime.datetime(1700, 1, 1), datetime.datetime(2200, 1, 1), timezones=st.none() | st.just(datetime.UTC)
    ),
    st.timedeltas(datetime.timedelta(0), datetime.timedelta(9_000)),
    st.text("012.,$- /aA?", max_size=8),
    st.sampled_from(
        [None, pd.NA, pd.NaT, Decimal("1.50"), "n/a", "True", "inf", "1.234", "1,234", "1/2/2024", "31/1/24"]
    ),
)


@given(st.lists(_VALUES, min_size=1, max_size=12))
def test_any_cell_is_read_and_remarked_on_alike_in_a_row_and_in_a_table(cells):
    def outcome(function, *given):
        remarks = Remarks()
        try:
            return function(*given, remarks).tolist(), [remark[:12] for remark in remarks]
        except InputError as error:
            return str(error)

    for cell in cells:
        for column in (Column("a", "number"), Column("a", "date"), Column("a", "category", ("a", "1", "True", "0.1"))):
            if column.kind != "date" or not isinstance(cell, datetime.timedelta):
                table = pd.DataFrame({"a": [cell]})
                np.testing.assert_equal(outcome(read_row, [cell], [column]), outcome(read_matrix, table, [column]))


def test_a_row_that_cannot_be_meant_is_refused(model, loans):
    row = loans.X.iloc[0].to_dict()
    short = {name: value for name, value in row.items() if name != "credit_score"}
    for given_row, message in (
        (short | {"credit_scor": 700}, "needs the column.*'credit_score'.*Did you mean 'credit_scor'"),
        ([row, short], "needs the column.*'credit_score'"),
        (row | {"credit_score": [700, 710]}, "list or other container in 'credit_score'"),
        (loans.X["income"], "A Series is taken as one row"),
        (pd.concat([loans.X.iloc[0], loans.X.iloc[1]]), "several columns named"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(given_row)
    assert model.predict(row | {"tags": ["unused"]}) == model.predict(row)
    with pytest.warns(FairGenMLWarning, match="'debt_ratio' is empty"):
        model.predict(row | {"debt_ratio": None})


def test_a_model_of_an_array_takes_a_row_by_position_or_by_its_own_names():
    X, y, s = borrowers(600)
    model = quick(max_evaluations=1).fit(X.to_numpy(), y, s)
    cells = X.iloc[0].tolist()
    for row in (X.iloc[0], pd.Series(cells), X[:1], {f"x{n}": cells[n] for n in (4, 2, 3, 0, 1)}):
        assert np.array_equal(model.predict_proba(row), model.predict_proba([cells]))
    with pytest.raises(InputError, match="expecting 5 features"):
        model.predict(X.iloc[0][:4])


@pytest.mark.parametrize(
    "dates",
    [
        ["9999-12-31", "0001-01-01", None],
        ["9999-12-31 00:00:00.0000001", "0001-01-01T01:00:00+01", ""],
        ["12/31/9999", "0001-01-01", "n/a"],
        [datetime.date(9999, 12, 31), datetime.datetime(1, 1, 1), None],
        np.array(["9999-12-31", "0001-01-01", "NaT"], "datetime64[s]"),
        pd.Series([datetime.date(9999, 12, 31), datetime.date(1, 1, 1), None], dtype=pd.ArrowDtype(pa.date32())),
    ],
)
def test_a_far_date_is_a_date(dates):
    np.testing.assert_equal(read("date", dates), [day(9999, 12, 31), day(1, 1, 1), np.nan])


@pytest.mark.parametrize(
    ("income", "amount", "date"),
    [
        ("{:,.2f}".format, "${:.0f}".format, "%m/%d/%Y"),
        ("${:,.0f}".format, "{:,.0f}".format, "%d %b %Y"),
        (
            lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
            lambda x: f"{x:,.0f}".replace(",", "."),
            "%d.%m.%Y",
        ),
        (str, str, "%Y-%m-%d 00:00:00+00"),
    ],
)
def test_python_and_the_command_line_read_a_table_alike(income, amount, date, new_loans, tmp_path):
    model, X = fitted_with("lightgbm"), new_loans.X[:200]
    written = X.assign(
        income=X["income"].map(income), amount=X["amount"].map(amount), applied_on=X["applied_on"].dt.strftime(date)
    )
    if "€" in written["income"][0]:
        written = written.assign(
            **{
                name: X[name].map(str).str.replace(".", ",").replace("nan", "")
                for name in ("debt_ratio", "years_employed", "credit_score")
            }
        )
    written.to_csv(tmp_path / "rows.csv", index=False)
    model.save(tmp_path / "model")
    assert run("predict", tmp_path / "model", tmp_path / "rows.csv", "--out", tmp_path / "out.csv") == 0
    expected = model.predict_proba(X)[:, 1].tolist()
    assert pd.read_csv(tmp_path / "out.csv", converters={"probability": float})["probability"].tolist() == expected
    with warnings.catch_warnings(action="error"):
        for table in (written, pd.read_csv(tmp_path / "rows.csv", dtype=str)):
            assert model.predict_proba(table)[:, 1].tolist() == expected


def test_an_ambiguous_cell_is_settled_by_its_column_then_by_training_or_is_refused():
    assert read("number", ["1,234", "2,5"], style=0) == pytest.approx([1.234, 2.5])
    assert read("number", ["1.000", "1", "2,5"]) == [1_000, 1, 2.5]
    assert read("number", ["1.250"], style=1) == [1_250]
    assert read("number", ["$1,250"], percentiles=(0.0, 900.0, 5_000.0)) == [1_250]
    assert read("number", ["1,250"], percentiles=(0.1, 2.0)) == [1.25]
    assert read("date", ["01/02/2024"], style=1) == read("date", ["01/02/2024", "13/02/2024"])[:1] == [day(2024, 2, 1)]
    for known in ({}, {"percentiles": (0.5, 5_000.0)}):
        with pytest.raises(InputError, match=r"In column 'a', '1,250' could mean 1250 or 1.25. Give it as a number"):
            read("number", ["1,250"], **known)
    with pytest.raises(InputError, match="'01/02/2024' could mean 2024-01-02 or 2024-02-01"):
        read("date", ["01/02/2024"])


@pytest.mark.parametrize(
    ("cell", "known"),
    [
        ("7.730", {"percentiles": (900.0, 9_000.0)}),
        ("1.125", {"percentiles": (1.0, 2.0), "style": 1}),
        ("1,125", {"percentiles": (1.0, 2.0), "style": 0}),
    ],
)
def test_a_style_that_gives_a_size_unseen_in_training_is_refused(cell, known):
    with pytest.raises(InputError, match="the sizes seen in training the other"):
        read("number", [cell], **known)


def test_a_style_that_the_column_shows_holds_whatever_the_size():
    assert read("number", ["1.125", "0,5"], percentiles=(1.0, 2.0))[0] == pytest.approx(1_125)


def test_another_column_counts_against_training_only_if_its_own_style_has_changed():
    row = pd.DataFrame({"born": ["25/01/2024"], "applied": ["01/02/2024"]})
    for born, applied in ((1, day(2024, 1, 2)), (0, day(2024, 2, 1))):
        columns = [Column("born", "date", style=born), Column("applied", "date", style=0)]
        assert encode(row, columns, Remarks())[0, 1] == read_row(row.iloc[0].tolist(), columns, Remarks())[0, 1]
        assert encode(row, columns, Remarks())[0, 1] == applied


def test_a_stray_comma_elsewhere_does_not_silently_multiply_by_a_thousand():
    row, fee = pd.DataFrame({"rate": ["1.125"], "fee": ["0,5"]}), Column("fee", "number")
    with pytest.raises(InputError, match=r"'1\.125' could mean 1\.125 or 1125"):
        encode(row, [Column("rate", "number", percentiles=(1.0, 2.0)), fee], Remarks())
    with noticed("'rate', a point separates thousands"):
        assert encode(row, [Column("rate", "number"), fee], Remarks())[0, 0] == 1_125


_TEXTS = {
    "number": ["7", "1.125", "7.730", "1,125", "$2,500", "2.5", "0,5", "1.234,5", "n/a"],
    "date": ["01/02/2024", "03/04/2024", "25/01/2024", "01/25/2024", "2024-05-06"],
}


@pytest.mark.parametrize("kind", _TEXTS)
def test_what_python_reads_without_doubt_a_file_gives_too(kind, tmp_path):
    rng, path, compared = np.random.default_rng(0), tmp_path / "rows.csv", 0
    for _ in range(150):
        table = pd.DataFrame(rng.choice(_TEXTS[kind], (rng.integers(1, 3), 2)), columns=["a", "b"])
        sizes = [(), (1.0, 9.0), (900.0, 9_000.0)]
        columns = [Column(name, kind, (), 0, rng.choice([None, 0, 1]), sizes[rng.integers(3)]) for name in table]
        table.to_csv(path, index=False)
        try:
            with warnings.catch_warnings(action="error"):
                expected = encode(table, columns, Remarks())
        except (InputError, FairGenMLWarning):
            continue
        kinds = dict.fromkeys(table, kind)
        found = read_table(path, ["a", "b"], FileOptions(), Remarks(), kinds=kinds, trained=columns)
        np.testing.assert_equal(encode(found, columns, Remarks()), expected)
        compared += 1
    assert compared > 50


def test_fit_says_which_text_it_took_for_numbers_or_dates():
    table = pd.DataFrame({"grade": ["2-", "1"], "plain": ["1.5", "2"], "version": ["2.1.2010", "3.1.2010"]})
    remarks = Remarks()
    learn_columns(table, remarks)
    assert [each.partition(".")[0] for each in remarks] == [
        "The text in 'grade' is read as numbers",
        "The text in 'version' is read as dates day first",
    ]
    assert {column.kind for column in learn_columns(table.astype("category"), Remarks())[0]} == {"category"}


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        ("number", ["1.5", "2,5"], "mixes two ways to write numbers, as in '1.5', '2,5'"),
        ("number", ["$1", "€2"], "mixes the currencies"),
        ("date", ["25/01/2024", "01/25/2024"], "mixes two ways to write dates"),
    ],
)
def test_mixed_text_is_refused_as_in_a_file(kind, cells, message):
    with pytest.raises(InputError, match=message):
        read(kind, cells)


def test_fit_reads_such_text_too_and_remembers_its_style():
    table = pd.DataFrame({"sum": ["1.234,5", "20"], "fee": ["1.000", "2.500"], "day": ["31/01/2024", "01/02/2024"]})
    assert [(each.kind, each.style) for each in learn_columns(table, Remarks())[0]] == [
        ("number", 1),
        ("number", 1),
        ("date", 1),
    ]
    with noticed("'sum' is read as numbers with a decimal point"):
        assert learn_columns(pd.DataFrame({"sum": ["1,234", "20"]}), Remarks())[0][0].style == 0
    with pytest.raises(InputError, match="'01/02/2024' could mean 2024-01-02 or 2024-02-01"):
        learn_columns(pd.DataFrame({"day": ["01/02/2024", "01/03/2024"]}), Remarks())


def test_a_time_as_postgresql_writes_it_is_the_same_in_fit_and_predict():
    cells = [
        "2024-01-10 06:00:00+00",
        "2024-01-10 20:00:00.25+02",
        "2024-01-11 01:00:00-05",
        "2024-01-12 05:30:00+05:30",
    ]
    table, expected = pd.DataFrame({"at": cells}), day(2024, 1, 10) + np.array([0.25, 0.75, 1.25, 2])
    columns, _ = learn_columns(table, Remarks())
    assert sorted(set(columns[0].percentiles)) == encode(table, columns, Remarks())[:, 0].tolist() == expected.tolist()
    assert [read_row([cell], columns, Remarks()).item() for cell in cells] == expected.tolist()
