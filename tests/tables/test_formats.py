"""Packed files and those of Stata, SAS and SPSS read as the clean CSV does, and an output is what its name says."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from helpers import noticed, quick, run

from fairgenml import InputError
from fairgenml._errors import Remarks
from fairgenml.data import _limits
from fairgenml.tables import _text
from fairgenml.tables._reading import FileOptions, read_table
from fairgenml.tables._writing import to_file

CLEAN = pd.DataFrame(
    {
        "race": ["White", "Black", "Māori", None, "White", "Black"],
        "hired": [1, 0, 1, 1, 0, 0],
        "debt": [0.3, 12.5, None, 7.1, 0.0, -2.25],
        "day": pd.to_datetime(["2024-01-31", "1959-12-31", None, "2024-02-29", "2001-01-01", "1999-12-31"]),
        "zip": ["01234", "90210", "00501", "10001", "60601", "02134"],
    }
)
CSV = CLEAN.to_csv(index=False).encode()
RACES = {1: "White", 2: "Black", 3: "Māori"}
CODED = CLEAN.assign(race=[1, 2, 3, None, 1, 2])


def read(path, wanted=(), **settings):
    return read_table(path, wanted, FileOptions(), Remarks(), **settings)


def cells(table):
    return table.astype(object).where(table.notna() & (table != ""), None).to_dict("list")


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def stata(table, **options):
    table.to_stata(buffer := io.BytesIO(), write_index=False, version=118, **options)
    return buffer.getvalue()


LABELLED = stata(CODED.astype({"debt": "float32"}), value_labels={"race": RACES}, convert_dates={"day": "td"})
SAME = {
    "t.csv.gz": gzip.compress(CSV),
    "T.CSV.GZ": gzip.compress(CSV[:50]) + gzip.compress(CSV[50:]),
    "t.gz": gzip.compress(b"\xef\xbb\xbfStaff\r\n" + CSV.replace(b",", b";").replace(b"\n", b"\r\n")),
    "t.tsv.bz2": bz2.compress(CSV.replace(b",", b"\t")),
    "t.csv.xz": lzma.compress(CSV),
    "t.csv.zst": pa.compress(CSV, "zstd", asbytes=True),
    "t.zip": zipped({"export/": "", "export/t.csv": CSV, "__MACOSX/export/._t.csv": "\0", "notes.txt": "Staff"}),
    "t.dta": LABELLED,
    "stata.zip": zipped({"t.dta": LABELLED}),
}


@pytest.mark.parametrize("name", [*SAME, "t.xpt", "t.sav"])
def test_a_file_reads_as_the_clean_csv_does(tmp_path, name):
    path = tmp_path / name
    if name == "t.xpt":
        pyreadstat.write_xport(CLEAN, path)
    elif name == "t.sav":
        pyreadstat.write_sav(CODED, path, variable_value_labels={"race": RACES})
    else:
        path.write_bytes(SAME[name])
    table = read(path, ["race", "hired"])
    assert cells(table) == cells(CLEAN)
    assert [table[column].dtype.kind for column in ("hired", "debt", "day")] == ["i", "f", "M"]


def test_a_measurement_with_a_few_labels_stays_a_number_and_no_answer_is_missing(tmp_path):
    table = pd.DataFrame({"age": [20, 31, 45, 52, 89, 99], "hired": [0, 1] * 3})
    labels = {"age": {89: "89 or older", 99: "Refused"}, "hired": {0: "No", 1: "Yes"}}
    (tmp_path / "t.dta").write_bytes(stata(table, value_labels=labels))
    with noticed(r"'age', 1 value\(s\) are labelled as no answer"):
        assert cells(read(tmp_path / "t.dta")) == {"age": [20, 31, 45, 52, 89, None], "hired": ["No", "Yes"] * 3}
    assert read(tmp_path / "t.dta", kinds={"hired": "number"})["hired"].tolist() == [0, 1] * 3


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
    assert cells(read(tmp_path / name)) == {"at": [None, pd.Timestamp(date)], "n": [None, count]}


def test_statas_special_missing_values_are_missing(tmp_path):
    table = pd.DataFrame({"income": [10.5, "a", 30.0]})
    pyreadstat.write_dta(table, tmp_path / "t.dta", missing_user_values={"income": ["a"]})
    assert cells(read(tmp_path / "t.dta")) == {"income": [10.5, None, 30]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.zip", zipped({"a.csv": CSV, "b.csv": CSV}), "several tables: 'a.csv', 'b.csv'"),
        ("t.zip", zipped({"a.pdf": "x"}), "holds no table"),
        ("t.zip", zipped({"a.zip": zipped({"a.csv": CSV})}), "packed in a way that is not read"),
        ("t.tar.gz", gzip.compress(CSV), "packed in a way that is not read"),
        ("t.zip", CSV, "cannot be unpacked as .zip"),
        ("t.csv.gz", CSV, "cannot be unpacked as .gz"),
        ("t.csv.gz", gzip.compress(CSV)[:-12], "cannot be unpacked as .gz"),
        ("t.csv.zst", SAME["t.csv.zst"][:-12], "cannot be unpacked as .zst"),
        ("t.dta", LABELLED[: len(LABELLED) // 2], "not a readable Stata file"),
        ("t.sas7bdat", CSV, "not a readable SAS file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_one_whole_table_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "limit", "message"),
    [
        ("t.csv.gz", "BYTES", "or more unpacked"),
        ("t.zip", "BYTES", "or more unpacked"),
        ("t.dta.gz", "BYTES", "or more unpacked"),
        ("t.csv.gz", "ROWS", "rows; the limit is 50,000"),
        ("t.dta.gz", "ROWS", "has 1,000,000 rows"),
    ],
)
def test_a_small_file_that_unpacks_past_a_limit_is_never_parsed(tmp_path, monkeypatch, name, limit, message):
    content = stata(pd.DataFrame({"a": np.zeros(10**6, "i4")})) if "dta" in name else b"a,b\n" + b"1,2\n" * 10**6
    (tmp_path / name).write_bytes(zipped({"t.csv": content}) if "zip" in name else gzip.compress(content))
    monkeypatch.setattr(_limits, limit, 3_000_000 if limit == "BYTES" else 50_000)
    monkeypatch.setattr(_text._Parser, "parse", None)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_a_line_without_end_is_not_read_to_it(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a," * 10**6) * 2_000)
    with pytest.raises(InputError, match="has a line of over 10,000,000 letters"):
        read(tmp_path / "t.csv.gz")


TEXTS = ["=1+1", "-", "+", "+/-", "-x", "@home", "'=own", "'tis", "#N/A!", "007", "\tTab", 'a,"b"\nc', "é"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "csv.zst", "zip", "parquet", "xlsx"])
def test_what_is_written_reads_back_unchanged(tmp_path, ending):
    table, path = pd.DataFrame({"=text": TEXTS, "p": 0.1 + 0.2, "n": -7}), tmp_path / f"t.{ending}"
    path.write_bytes(to_file(table, path))
    assert cells(read(path, ["=text"], kinds={"=text": "category"})) == cells(table)


def test_text_stays_text_in_a_workbook(tmp_path):
    table = pd.DataFrame({"=text": ["=1+1", "#N/A", "007"], "id": [10**15 + 1] * 3})
    sheet = openpyxl.load_workbook(io.BytesIO(to_file(table, tmp_path / "t.xlsx"))).active
    assert {cell.data_type for row in sheet for cell in row} == {"s"}
    assert [cell.value for cell in sheet[2]] == ["=1+1", "1000000000000001"]
    with pytest.raises(InputError, match="cannot hold case 2 of column 'a'"):
        to_file(pd.DataFrame({"a": ["x", "y\x07"]}), tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="holds 1,048,575 rows"):
        to_file(pd.DataFrame({"a": np.zeros(2**20)}), tmp_path / "t.xlsx")


@pytest.fixture(scope="module")
def scoring(tmp_path_factory):
    """A model whose labels are signs, and its table. In New York, all of that is from the evening of 31 January."""
    folder, rng = tmp_path_factory.mktemp("scoring"), np.random.default_rng(0)
    table = pd.DataFrame({"debt": rng.normal(size=300), "band": rng.choice(["-18", "+65", "=mid"], 300)})
    table["y"] = np.where(table["debt"] + rng.normal(size=300) > 0, "-", "+")
    table = table.assign(code="007", count=12, at="2024-01-31T22:30:00-05:00")
    model = quick(max_evaluations=1, n_jobs=1, pos_label="+", favourable_label="+")
    model.fit(table[["debt"]], table["y"], table["band"]).save(folder / "m.fgml")
    table.to_csv(folder / "t.csv", index=False)
    return folder, table.assign(prediction=model.predict(table[["debt"]]))


READERS = {"csv": pd.read_csv, "csv.gz": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}


@pytest.mark.parametrize("ending", READERS)
def test_what_predict_writes_is_what_its_name_says_and_audits_unchanged(scoring, tmp_path, capsys, ending):
    (folder, table), out = scoring, tmp_path / f"out.{ending}"
    assert run("predict", folder / "m.fgml", folder / "t.csv", "--id y --id band --id at --out", out) == 0
    assert READERS[ending](out)["prediction"].tolist() == table["prediction"].tolist()
    capsys.readouterr()
    table.to_parquet(tmp_path / "clean.parquet")
    found = []
    for path in (out, tmp_path / "clean.parquet"):
        flags = "--target y --prediction prediction --positive + --favourable + --sensitive band --resamples 19"
        assert run("audit", path, flags, "--period at --every month --json") == 0
        found.append(json.loads(capsys.readouterr().out.replace(path.name, "")))
    assert found[0] == found[1]


def test_a_label_with_a_plus_can_be_named_as_it_is_written(tmp_path):
    (tmp_path / "t.csv").write_text("call,sex\n" + "+1,F\n-1,F\n+1,M\n-1,M\n" * 30)
    assert run("audit", tmp_path / "t.csv", "--prediction call --favourable +1 --sensitive sex --resamples 19") == 0


def test_a_typed_output_has_numbers_as_numbers_and_codes_as_text(scoring, tmp_path):
    folder, out = scoring[0], tmp_path / "out.parquet"
    assert run("predict", folder / "m.fgml", folder / "t.csv", "--id code --id count --out", out) == 0
    assert pd.read_parquet(out).loc[0, ["code", "count"]].tolist() == ["007", 12]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict m.fgml t.csv --out x.json", "promises a format, .json, that is not written"),
        ("predict m.fgml t.csv --out x.xls", "promises a format, .xls,"),
        ("predict m.fgml t.csv --out x.dta", "promises a format, .dta,"),
        ("predict m.fgml t.csv --out x.parquet.gz", "promises a format, .parquet.gz,"),
        ("predict m.fgml t.csv --out x.csv --sheet Loans", "no workbook is read"),
        ("export m.fgml --out x.json", "export writes only ONNX"),
        ("export m.fgml --out x.onnx --decimal ,", "no table to act on"),
        ("stats t.csv --baseline a --out x.xlsx", "--out is a folder"),
        ("stats t.csv --baseline a --overwrite", "nothing to replace"),
        ("experiment t.toml --out x.csv", "--out is a folder"),
        ("experiment t.toml --out x --merge y --retry-failed", "A merge runs nothing"),
    ],
)
def test_a_name_or_flag_that_cannot_be_honoured_is_refused(scoring, monkeypatch, capsys, command, message):
    monkeypatch.chdir(scoring[0])
    assert run(command) == 2
    assert message in capsys.readouterr().err
    assert not list(scoring[0].glob("x*"))
