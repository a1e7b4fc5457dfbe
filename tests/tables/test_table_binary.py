"""Parquet, workbooks, and the files of Stata, SAS and SPSS."""

import io
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from helpers import noticed
from pyarrow import parquet
from table_helpers import EXPECTED, LONG, filled_values, read_path, stata, values, workbook

from fairgenml import InputError
from fairgenml.data import _limits


def workbook_of(*sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


ROWS = [
    list(EXPECTED),
    *([None if cell == "missing" else cell for cell in row] for row in zip(*EXPECTED.values(), strict=True)),
]


def test_a_measurement_with_a_few_labels_stays_a_number_and_no_answer_is_missing(tmp_path):
    table = pd.DataFrame({"age": [20, 31, 45, 52, 89, 99], "hired": [0, 1] * 3})
    labels = {"age": {89: "89 or older", 99: "Refused"}, "hired": {0: "No", 1: "Yes"}}
    (tmp_path / "t.dta").write_bytes(stata(table, value_labels=labels))
    with noticed(r"'age', 1 value\(s\) are labelled as no answer"):
        assert filled_values(read_path(tmp_path / "t.dta")) == {
            "age": [20, 31, 45, 52, 89, None],
            "hired": ["No", "Yes"] * 3,
        }
    assert read_path(tmp_path / "t.dta", kinds={"hired": "number"})["hired"].tolist() == [0, 1] * 3


@pytest.mark.parametrize(
    ("shown_as", "count", "date"),
    [
        ("%td", 23_467, "2024-04-01"),
        ("%tdnn/dd/CCYY", -1, "1959-12-31"),
        ("%tcCCYY-NN-DD_HH:MM", 90_000_000, "1960-01-02 01:00"),
        ("%tw", 3_329, "2024-01-08"),
        ("%tm", 771, "2024-04-01"),
        ("%tq", 257, "2024-04-01"),
        ("%th", -1, "1959-07-01"),
        ("DATE9.", 23_467, "2024-04-01"),
        ("MONYY7.", 23_467, "2024-04-01"),
        ("E8601DZ20.", 90_000, "1960-01-02 01:00"),
    ],
)
def test_a_count_that_is_shown_as_a_date_is_that_date(tmp_path, shown_as, count, date):
    write, name = (pyreadstat.write_dta, "t.dta") if "%" in shown_as else (pyreadstat.write_xport, "t.xpt")
    table = pd.DataFrame({"at": pd.array([None, count], "Int32"), "n": pd.array([None, count], "Int32")})
    write(table, tmp_path / name, variable_format={"at": shown_as})
    assert filled_values(read_path(tmp_path / name)) == {"at": [None, pd.Timestamp(date)], "n": [None, count]}


def test_statas_special_missing_values_are_missing(tmp_path):
    table = pd.DataFrame({"income": [10.5, "a", 30.0]})
    pyreadstat.write_dta(table, tmp_path / "t.dta", missing_user_values={"income": ["a"]})
    assert filled_values(read_path(tmp_path / "t.dta")) == {"income": [10.5, None, 30]}


def test_a_formatted_empty_cell_does_not_count_towards_a_workbooks_size(read):
    content = workbook([["a", "b"], [1, "x"]], formatted="XFD1048576")
    assert values(read(content, name="t.xlsx")) == {"a": [1], "b": ["x"]}


def test_a_spark_folder_is_read_in_the_order_of_its_parts(read, tmp_path):
    folder = tmp_path / "x.parquet"
    for part, numbers in {"b=007/part-2": [1, 2], "b=007/part-10": [None], "b=New%20York/part-0": [LONG]}.items():
        (folder / part).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pa.table({"a": pa.array(numbers, pa.int64())}), folder / f"{part}.snappy.parquet")
    for name in ("_SUCCESS", "._SUCCESS.crc", "b=007/.part-2.snappy.parquet.crc"):
        (folder / name).write_text("not Parquet")
    assert values(read(None, name="x.parquet")) == {"a": [1, 2, None, LONG], "b": ["007"] * 3 + ["New York"]}
    parquet.write_table(pa.table({"c": [1]}), folder / "b=007/part-11.parquet")
    with pytest.raises(InputError, match=r"Only some files .* 'a', 'c'"):
        read(None, name="x.parquet")
    (folder / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake table"):
        read(None, name="x.parquet")


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 7, name="a"), pd.Index([5, 6], name="a")])
def test_parquet_gives_its_named_index_and_only_the_wanted_columns(read, index):
    table = pd.DataFrame({"tags": [[1], [2]], "b": [Decimal("1.250"), None]}, index)
    assert values(read(table.to_parquet(), name="t.parquet", others=False)) == {"a": [5, 6], "b": [1.25, None]}


def test_workbooks_and_parquet(read_loans):
    assert read_loans(workbook_of([["Notes"]], [["Applications"], [], *ROWS]), "book.xlsx") == EXPECTED
    assert read_loans(pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_parquet(), "table.parquet") == EXPECTED
    with pytest.raises(InputError, match=r"Several sheets.*--sheet"):
        read_loans(workbook_of(ROWS, ROWS), "book.xlsx")
    assert read_loans(workbook_of(ROWS[:2], ROWS), "book.xlsx", sheet="Sheet2") == EXPECTED


def test_a_workbooks_error_cell_is_missing(read_loans):
    broken, blank = ([*ROWS[:-1], [*ROWS[-1][:-1], cell]] for cell in ("#DIV/0!", None))
    assert read_loans(workbook_of(broken), "book.xlsx") == read_loans(workbook_of(blank), "book.xlsx") != EXPECTED


def test_a_workbook_beyond_the_limits_is_refused_before_it_is_read(read_loans, monkeypatch):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = "ok"
    book.save(buffer)
    with pytest.raises(InputError, match=r"used range .* 16,384 columns"):
        read_loans(buffer.getvalue(), "book.xlsx")
    monkeypatch.setattr(_limits, "BYTES", 1000)
    with pytest.raises(InputError, match="unpacked; the limit"):
        read_loans(workbook_of(ROWS), "book.xlsx")
