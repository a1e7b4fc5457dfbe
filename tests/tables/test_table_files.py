"""Files that are large, long in their numbers, or in another program's format."""

import datetime
import io
import os
import threading
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from helpers import fitted_with, noticed, run
from openpyxl.styles import Font
from pyarrow import parquet

from fairgenml import InputError
from fairgenml._errors import Remarks
from fairgenml.data import _limits
from fairgenml.data._inference import learn_columns
from fairgenml.data._schema import Column, encode
from fairgenml.data._written import Written
from fairgenml.tables import _cells, _text
from fairgenml.tables._reading import FileOptions, read_table
from fairgenml.tables._writing import to_csv

LONG = 9_007_199_254_740_993  # the first whole number that a double skips


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=("a", "b"), name="table.csv", decimal=None, **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, wanted, FileOptions(decimal=decimal), Remarks(), **settings)

    return read


def cells(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


def column_of(texts):
    return "a;b\n" + "".join(f"{text};x\n" for text in texts)


def workbook(rows, formatted=None):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    if formatted:
        book.active[formatted].font = Font(bold=True)
    book.save(buffer)
    return buffer.getvalue()


AWKWARD = (
    'Title\n\na,b,c,\n1,"two\nlines, ""quoted""",x,\n\n,,,\n2, "after, a space",x\n\ufeffa,b,c,\n3,5\' 10",x,,\n'
    '"","","",""\n4," kept",x,\n5, trimmed,x,\n,,only here,\n6,"a,b,c,\n\n",x,'
)


@pytest.mark.parametrize("block", [1, 12, 1_000])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_each_row_keeps_its_line_wherever_a_block_ends(read, monkeypatch, block, ending):
    monkeypatch.setattr(_text, "_START", 10)
    monkeypatch.setattr(_text, "_BLOCK", block)
    with noticed("line 9 repeats the header"):
        table = read(AWKWARD.replace("\n", ending), others=False)
    assert table.index.tolist() == [4, 8, 10, 12, 13, 14, 15]
    texts = ['two\nlines, "quoted"', "after, a space", "5' 10\"", " kept", "trimmed", "", "a,b,c,\n\n"]
    assert cells(table) == {"a": [1, 2, 3, 4, 5, None, 6], "b": [text.replace("\n", ending) for text in texts]}


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("x,1", "line 104 has 2 field"),
        ('"x,1,2', "line 104: unexpected end of data"),
        ('"x"y,1,2', "line 104: .* expected after"),
        ("Total,100,200", "line 104 looks like a row of totals"),
        ("x,1\0,2", "NUL bytes"),
        ('x,"1,5",2', "'1.5' on line 2 but '1,5' on line 104"),
    ],
)
def test_a_late_fault_is_found_and_placed_though_its_column_is_not_read(read, monkeypatch, last, message):
    monkeypatch.setattr(_text, "_START", 100)
    monkeypatch.setattr(_text, "_BLOCK", 300)
    with pytest.raises(InputError, match=message):
        read('c,a,b\n"x\n",1.5,2\n' + "x,1,2\n" * 100 + last, others=False)


def test_a_file_past_the_limit_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr(_limits, "ROWS", 100)
    assert len(read("a,b\n" + '1,"x\ny"\n\n' * 100)) == 100
    monkeypatch.setattr(_text._Parser, "parse", None)
    with pytest.raises(InputError, match="has 101 rows; the limit is 100"):
        read("a,b\n" + "1,2\n" * 101)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_whole(read, tmp_path, monkeypatch):
    monkeypatch.setattr(_text, "_START", 100)
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=["a,b\n" + "1,2\n" * 50_000], daemon=True).start()
    assert len(read(None, name="pipe")) == 50_000


def _european(text):
    return text.translate(str.maketrans(",.", ".,"))


_NUMBERS = [
    repr,
    "{:.0f}".format,
    "{:.3f}".format,
    "{:.5e}".format,
    "${:,.2f}".format,
    "{:.1f} %".format,
    "{!r} USD".format,
    lambda x: f"({abs(x):,.1f})",
    lambda x: _european(repr(x)),
    lambda x: _european(f"{x:,.2f} €"),
]
_DATES = [
    "%Y-%m-%d",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M:%S+00",
    "%Y/%m/%d %H:%M-05:30",
    "%d/%m/%Y",
    "%d.%m.%Y %H:%M",
    "%m/%d/%Y %I:%M:%S %p",
]


@pytest.mark.parametrize("stray", ["NA", "unknown"])
@pytest.mark.parametrize("form", [*_NUMBERS, *_DATES])
def test_a_long_column_is_read_at_once_as_each_cell_would_be(read, monkeypatch, form, stray):
    rng, kind = np.random.default_rng(0), "date" if form in _DATES else "number"
    if kind == "date":
        moments = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.uniform(0, 3e9, 600), "s")
        texts = moments.strftime(form).tolist()
    else:
        texts = list(map(form, rng.normal(0, 3_000, 600).tolist()))
    texts[5], texts[400] = "", stray
    written = Written.of(pd.Series(texts), kind)
    asked, one_by_one = [], _cells._meanings
    monkeypatch.setattr(_cells, "_meanings", lambda cell, kind: asked.append(cell) or one_by_one(cell, kind))
    found = read(column_of(texts))["a"]
    np.testing.assert_array_equal(Written.of(found, kind).values(0), written.values(min(written.styles, default=0)))
    assert (found[402] == stray) if stray == "unknown" else pd.isna(found[402])
    assert len(asked) < len(texts) / 2 or (stray == "unknown" and "e+" in texts[0])


def test_one_late_cell_decides_as_an_early_one_does(read):
    many = [str(number) for number in range(1, 2_000)]
    assert read(column_of([*many, "007"]))["a"].tolist() == [*many, "007"]
    assert read(column_of([*many, "0x1F"]))["a"].tolist()[-2:] == [1_999, "0x1F"]
    assert read(column_of([*many, "2.5"]))["a"].tolist()[-2:] == [1_999, 2.5]
    assert read(column_of([*["1.250"] * 2_000, "0.125"]))["a"].iloc[0] == 1.25
    assert read(column_of([*["1.250"] * 2_000, "0,5"]))["a"].iloc[0] == 1_250
    assert read(column_of(["1,250"] * 20), decimal=".")["a"].iloc[0] == 1_250
    assert read(column_of([*["28/02/2023"] * 30, "29/02/2023"]))["a"].iloc[-1] == "29/02/2023"
    with pytest.raises(InputError, match=r"'2.5' on line 2 does not fit --decimal ,"):
        read(column_of(["2.5"]), decimal=",")


def test_long_whole_numbers_keep_their_digits(read):
    exact = {"a": [LONG, None, 7], "b": ["x"] * 3}
    for first in (LONG, f"{LONG} ", f"{LONG}.0"):
        assert cells(read(column_of([first, "", 7]))) == exact
    assert cells(read(workbook([["a", "b"], [str(LONG), "x"], [None, "x"], [7, "x"]]), name="t.xlsx")) == exact
    assert read(column_of([LONG, 1, 2, 3, "unknown"]))["a"].tolist() == [LONG, 1, 2, 3, "unknown"]
    assert read(column_of([10**20 + 1, 7]))["a"].tolist() == [str(10**20 + 1), "7"]
    with pytest.raises(InputError, match="on row 2 is a number whose last digits a workbook does not keep"):
        read(workbook([["a", "b"], [LONG, "x"]]), name="t.xlsx", kinds={"a": "category"})


def test_predict_carries_identifiers_as_they_are_and_takes_postgres_times(new_loans, tmp_path, monkeypatch):
    model, X = fitted_with("logistic_regression"), new_loans.X[:3]
    monkeypatch.setattr("fairgenml.cli._saved_model.read_model", lambda *_: model._fitted)
    table = pa.Table.from_pandas(X.assign(applied_on=X["applied_on"].dt.strftime("%Y-%m-%d 00:00:00+00")))
    carried = {
        "long": [LONG, None, -LONG],
        "huge": pa.array([2**64 - 1, None, 1], pa.uint64()),
        "short": [7, None, 8],
        "decimal": [Decimal(10**20 + 1), None, Decimal(1)],
        "mixed": [7.0, None, 2.5],
    }
    for name, values in carried.items():
        table = table.append_column(name, [values])
    parquet.write_table(table, tmp_path / "new.parquet")
    flags = " ".join(f"--id {name}" for name in carried)
    assert run("predict", tmp_path / "model", tmp_path / "new.parquet", flags, "--out", tmp_path / "out.csv") == 0
    rows = [line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert [row[:5] for row in rows] == [
        [str(LONG), str(2**64 - 1), "7", str(10**20 + 1), "7"],
        [""] * 5,
        [str(-LONG), "1", "8", "1", "2.5"],
    ]
    assert [float(row[-1]) for row in rows] == model.predict_proba(X)[:, 1].tolist()


@pytest.mark.parametrize("units", ["-,-,-", "--,---,", "–,,–", "-,-,text", "(-),[-],text"])
def test_a_units_row_of_dashes_is_no_case(read, units):
    with pytest.raises(InputError, match="line 2 looks like units"):
        read(f"a,b,c\n{units}\n" + "1,2,x\n" * 9, others=False)


@pytest.mark.parametrize("rows", ["-,-,A17\n1,2,A18\n", "-,-,Ann\n-,2,Bo\n1,-,Cy\n", "-,5,-\n1,2,x\n"])
def test_a_first_case_may_have_dashes_for_missing_values(read, rows):
    assert cells(read(f"a,b,c\n{rows}", others=False))["a"][0] is None


@pytest.mark.parametrize("first", [45_292, datetime.date(2024, 1, 1)])
def test_serial_dates_are_refused_in_a_workbook_too(read, first):
    with pytest.raises(InputError, match=r"'a' should hold dates, but has .*45293.*format the cells as dates"):
        read(workbook([["a", "b"], [first, "x"], [45_293, "y"]]), name="t.xlsx", kinds={"a": "date"})


def test_a_formatted_empty_cell_does_not_count_towards_a_workbooks_size(read):
    content = workbook([["a", "b"], [1, "x"]], formatted="XFD1048576")
    assert cells(read(content, name="t.xlsx")) == {"a": [1], "b": ["x"]}


def test_a_repeated_name_is_refused_only_if_its_columns_differ_and_are_used(read):
    assert cells(read("a,n,b,n,a\n1,5,2,5,1\n")) == {"a": [1], "n": [5], "b": [2]}
    differing = "a,n,b,n\n1,5,2,6\n"
    assert list(read(differing, others=False)) == ["a", "b"]
    assert list(read(differing, ["a", "b", "n"], unused=["n"])) == ["a", "n", "b"]
    with pytest.raises(InputError, match="several columns named 'n', and they differ"):
        read(differing)


def test_a_name_matches_the_one_column_that_has_its_words(read):
    with noticed("'Debt Ratio' for 'debt_ratio'"):
        assert cells(read("Debt Ratio,b\n1,2\n", ["debt_ratio"])) == {"debt_ratio": [1], "b": [2]}
    assert cells(read("Debt Ratio,DEBT_RATIO\n1,2\n", ["debt_ratio"], others=False)) == {"debt_ratio": [2]}
    with pytest.raises(InputError, match="could be any of 'Debt Ratio', 'debt-ratio'"):
        read("Debt Ratio,debt-ratio\n1,2\n", ["debt_ratio"])


def test_two_digit_years_get_the_centuries_that_the_model_knows(read):
    births = pd.DataFrame({"a": pd.to_datetime(["1938-03-25", "1968-03-25", "2001-12-31"])})
    columns, texts = learn_columns(births, Remarks())[0], ["3/25/38", "3/25/68", "12/31/01"] * 20
    table = read(column_of(texts), kinds={"a": "date"}, trained=columns)
    assert table["a"].tolist() == births["a"].tolist() * 20
    assert np.array_equal(encode(table, columns, Remarks()), encode(pd.DataFrame({"a": texts}), columns, Remarks()))
    with pytest.raises(InputError, match="could be in 1968 or 2068"):
        read(column_of(["3/25/68"]), kinds={"a": "date"}, trained=[Column("a", "date")])


def test_a_spark_folder_is_read_in_the_order_of_its_parts(read, tmp_path):
    folder = tmp_path / "x.parquet"
    for part, values in {"b=007/part-2": [1, 2], "b=007/part-10": [None], "b=New%20York/part-0": [LONG]}.items():
        (folder / part).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pa.table({"a": pa.array(values, pa.int64())}), folder / f"{part}.snappy.parquet")
    for name in ("_SUCCESS", "._SUCCESS.crc", "b=007/.part-2.snappy.parquet.crc"):
        (folder / name).write_text("not Parquet")
    assert cells(read(None, name="x.parquet")) == {"a": [1, 2, None, LONG], "b": ["007"] * 3 + ["New York"]}
    parquet.write_table(pa.table({"c": [1]}), folder / "b=007/part-11.parquet")
    with pytest.raises(InputError, match=r"Only some files .* 'a', 'c'"):
        read(None, name="x.parquet")
    (folder / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake table"):
        read(None, name="x.parquet")


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 7, name="a"), pd.Index([5, 6], name="a")])
def test_parquet_gives_its_named_index_and_only_the_wanted_columns(read, index):
    table = pd.DataFrame({"tags": [[1], [2]], "b": [Decimal("1.250"), None]}, index)
    assert cells(read(table.to_parquet(), name="t.parquet", others=False)) == {"a": [5, 6], "b": [1.25, None]}


ARFF = r"""% Weka
@RELATION t
@attribute a numeric
@attribute 'b' {'x, y','it\'s'}

@DATA
% a,b
1.5,'x, y'
?,'it\'s'
"""


def test_arff_and_text_between_spaces_are_read(read):
    table = read(ARFF, name="t.arff")
    assert (table.index.tolist(), cells(table)) == ([8, 9], {"a": [1.5, None], "b": ["x, y", "it's"]})
    assert cells(read('a b\n1.5 "x, y"\n  20   z\n')) == {"a": [1.5, 20], "b": ["x, y", "z"]}
    assert cells(read("a\na b\na c\n", ["a"])) == {"a": ["a b", "a c"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF.replace("1.5,'x, y'", "{0 1.5}"), "sparse ARFF"),
        ("A11 6 A34\nA12 48 A32\nA14 12 A34\n", "no header: line 1 holds .* separated by spaces"),
        ("39, State-gov, 77516\n50, Private, 83311\n", "no header: line 1 holds the values '39'"),
        ("a b c\n1 2 3\n4 5 6\n7  9\n", "line 4 has 2 field"),
        ("Loans by a and b\nx,y\n1,2\n", "no column 'a'"),
    ],
)
def test_other_formats_are_refused_by_name(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_table_is_written_as_pandas_writes_it():
    rng = np.random.default_rng(0)
    floats = [0.0, -0.0, 1.0, np.nan, np.inf, 1e-4, 1e16, *rng.normal(size=993) * 10.0 ** rng.integers(-9, 20, 993)]
    kinds = {
        "text": ["a", 'b"c', "d,e", "f\r\ng", None],
        "whole": pd.array([1, None, LONG, -4, 5], "Int64"),
        "mixed": [1, "a", 2.5, None, True],
        "flag": [True, False] * 2 + [True],
        "single": np.float32([0.1, np.nan, 1, 2, 3]),
        "day": pd.to_datetime(["2024-01-31", None, *["2024-02-01"] * 3]),
        "level": pd.Categorical(["x", None, "y", "x", "y"]),
    }
    for table in (pd.DataFrame({"x": floats}), pd.DataFrame(kinds), pd.DataFrame(kinds)[:0]):
        assert to_csv(table) == table.to_csv(index=False, lineterminator="\r\n")


def test_a_test_file_gets_the_centuries_of_the_training_file(tmp_path, capsys):
    """Alone, 40 to 44 would be the 2040s, and nobody so young is selected."""
    rng = np.random.default_rng(0)
    for name, years in (("train", rng.integers(1940, 2005, 400)), ("test", rng.integers(1940, 1945, 100))):
        table = {"born": [f"3/25/{year % 100:02}" for year in years], "sex": rng.choice(["F", "M"], len(years))}
        table["y"] = (years < 1972) ^ (rng.random(len(years)) < 0.1)
        pd.DataFrame(table).to_csv(tmp_path / f"{name}.csv", index=False)
    flags = "--target y --sensitive sex --learners logistic_regression --max-evaluations 1 --jobs 1 --test"
    assert run("fit", tmp_path / "train.csv", flags, tmp_path / "test.csv", "--out", tmp_path) == 0
    assert "The model selects 100.0% of people" in capsys.readouterr().out
