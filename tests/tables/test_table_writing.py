"""What is written is what its name says, and text stays text."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from table_helpers import LONG, filled_values, read_path

from fairgenml import InputError
from fairgenml.tables._writing import to_csv, to_file

TEXTS = ["=1+1", "-", "+", "+/-", "-x", "@home", "'=own", "'tis", "#N/A!", "007", "\tTab", 'a,"b"\nc', "é"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "csv.zst", "zip", "parquet", "xlsx"])
def test_what_is_written_reads_back_unchanged(tmp_path, ending):
    table, path = pd.DataFrame({"=text": TEXTS, "p": 0.1 + 0.2, "n": -7}), tmp_path / f"t.{ending}"
    path.write_bytes(to_file(table, path))
    assert filled_values(read_path(path, ["=text"], kinds={"=text": "category"})) == filled_values(table)


def test_text_stays_text_in_a_workbook(tmp_path):
    table = pd.DataFrame({"=text": ["=1+1", "#N/A", "007"], "id": [10**15 + 1] * 3})
    sheet = openpyxl.load_workbook(io.BytesIO(to_file(table, tmp_path / "t.xlsx"))).active
    assert {cell.data_type for row in sheet for cell in row} == {"s"}
    assert [cell.value for cell in sheet[2]] == ["=1+1", "1000000000000001"]
    with pytest.raises(InputError, match="cannot hold case 2 of column 'a'"):
        to_file(pd.DataFrame({"a": ["x", "y\x07"]}), tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="holds 1,048,575 rows"):
        to_file(pd.DataFrame({"a": np.zeros(2**20)}), tmp_path / "t.xlsx")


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


def test_written_text_does_not_become_a_formula():
    written = to_csv(pd.DataFrame({"=name": ["=1+1", " @SUM(A1)", "-2+3", "-5", "plain"], "n": -1.5}))
    assert written.splitlines() == ["'=name,n", "'=1+1,-1.5", "' @SUM(A1),-1.5", "'-2+3,-1.5", "-5,-1.5", "plain,-1.5"]
