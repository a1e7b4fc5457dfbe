"""Packed files read as the table in them does, within the limits."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from table_helpers import filled_values, read_path, stata

from fairgenml import InputError
from fairgenml.data import _limits
from fairgenml.tables import _text

STAFF = pd.DataFrame(
    {
        "race": ["White", "Black", "Māori", None, "White", "Black"],
        "hired": [1, 0, 1, 1, 0, 0],
        "debt": [0.3, 12.5, None, 7.1, 0.0, -2.25],
        "day": pd.to_datetime(["2024-01-31", "1959-12-31", None, "2024-02-29", "2001-01-01", "1999-12-31"]),
        "zip": ["01234", "90210", "00501", "10001", "60601", "02134"],
    }
)


CSV = STAFF.to_csv(index=False).encode()


RACES = {1: "White", 2: "Black", 3: "Māori"}


CODED = STAFF.assign(race=[1, 2, 3, None, 1, 2])


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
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
        pyreadstat.write_xport(STAFF, path)
    elif name == "t.sav":
        pyreadstat.write_sav(CODED, path, variable_value_labels={"race": RACES})
    else:
        path.write_bytes(SAME[name])
    table = read_path(path, ["race", "hired"])
    assert filled_values(table) == filled_values(STAFF)
    assert [table[column].dtype.kind for column in ("hired", "debt", "day")] == ["i", "f", "M"]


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
        read_path(tmp_path / name)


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
        read_path(tmp_path / name)
