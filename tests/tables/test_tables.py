import datetime
import io

import openpyxl
import pandas as pd
import pytest

from fairgenml import InputError
from fairgenml._errors import Remarks
from fairgenml.data import _limits
from fairgenml.tables._reading import FileOptions, read_table
from fairgenml.tables._writing import to_csv

CLEAN = "region,income,opened,ok\nNA,1234.5,2024-01-31,yes\nEU,-20.25,2023-12-01,no\nNone,,2022-02-03,yes\n"
EXPECTED = {
    "region": ["NA", "EU", "None"],
    "income": [1234.5, -20.25, "missing"],
    "opened": [datetime.datetime(2024, 1, 31), datetime.datetime(2023, 12, 1), datetime.datetime(2022, 2, 3)],
    "ok": ["yes", "no", "yes"],
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", wanted=("ok", "region"), kinds=None, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(tmp_path / name, wanted, FileOptions(**options), Remarks(), kinds=kinds)
        return table.astype(object).where(table.notna(), "missing").to_dict("list")

    return read


def dated(*dates):
    return CLEAN.replace("2024-01-31", dates[0]).replace("2023-12-01", dates[1]).replace("2022-02-03", dates[2])


def workbook(*sheets):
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


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        "Export of 3 March, all branches\n\n" + CLEAN,
        "X1,X2,X3,Y\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("20.25", "20,25"),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-20.25", "($20.25)"),
        CLEAN.replace("1234.5", "1\u202f234.5").replace("-20", "−20"),
        CLEAN.replace(",,", ",?,"),
        CLEAN.replace(",,", ",N/A,"),
        CLEAN.replace("region", " Region "),
        CLEAN.replace("EU,", CLEAN.split("\n")[0] + "\nEU,"),
        dated("31/01/2024", "01/12/2023", "03/02/2022"),
        dated("1/31/24", "12/1/23", "2/3/22"),
        dated("31.01.2024", "01.12.2023", "03.02.2022"),
        dated("31-Jan-24", '"December 1, 2023"', "2022/02/03 00:00"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text):
    assert read(text) == EXPECTED


def test_workbooks_and_parquet(read):
    assert read(workbook([["Notes"]], [["Applications"], [], *ROWS]), "book.xlsx") == EXPECTED
    assert read(pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_parquet(), "table.parquet") == EXPECTED
    with pytest.raises(InputError, match=r"Several sheets.*--sheet"):
        read(workbook(ROWS, ROWS), "book.xlsx")
    assert read(workbook(ROWS[:2], ROWS), "book.xlsx", sheet="Sheet2") == EXPECTED


def test_a_workbooks_error_cell_is_missing(read):
    broken, blank = ([*ROWS[:-1], [*ROWS[-1][:-1], cell]] for cell in ("#DIV/0!", None))
    assert read(workbook(broken), "book.xlsx") == read(workbook(blank), "book.xlsx") != EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("EU", "É").encode("cp1252"), "not utf-8 text.*--encoding cp1252"),
        (CLEAN.encode("utf-16-le"), "NUL bytes.*--encoding utf-16"),
        (dated("02/01/2024", "01/12/2023", "03/02/2022"), "'02/01/2024' on line 2 could mean.*--date-order"),
        (dated("31/01/2024", "12/13/2023", "03/02/2022"), "mixes two ways to write dates"),
        ("ok;region;x\nyes;a;1.234\n", "'1.234' on line 2 could mean 1.234 or 1234.*--decimal"),
        ("ok;region;x\nyes;a;1.5\nno;b;2,5\n", "mixes two ways to write numbers: '1.5' on line 2 but '2,5' on line 3"),
        (CLEAN.replace("1234.5", "$5").replace("-20.25", "€5"), "mixes the currencies"),
        (CLEAN.replace("1234.5", "1,234.5"), "line 2 has 5 field"),
        (CLEAN[:-8], "line 4 has 3 field"),
        (CLEAN.replace("EU", '"EU'), "line 3.*quotation marks"),
        (CLEAN + "Total,1214.25,,\n", "line 5 looks like a row of totals"),
        (CLEAN.replace("opened", "income"), "several columns named 'income'"),
        (CLEAN.replace("region", "regoin"), "no column 'region'. Did you mean 'regoin'"),
        (CLEAN.replace("ok\n", "ok\n,EUR,,\n") + CLEAN.split("\n", 1)[1], "line 2 looks like units"),
        ("", "is empty"),
        (CLEAN.split("\n")[0], "no rows of data"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_options_and_other_columns_settle_what_is_ambiguous(read):
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == EXPECTED
    assert read("ok;region;x\nyes;a;1.234\n", decimal=",")["x"] == [1234]
    assert read("ok;region;x;y\nyes;a;1.234;0,5\n")["x"] == [1234]
    assert read("ok,region,x\nyes,a,02/01/2024\n", date_order="dmy")["x"] == [datetime.datetime(2024, 1, 2)]


def test_learned_kinds_override_what_one_file_suggests(read):
    text = "ok,region,code,count\nyes,a,1.50,007\n"
    assert [read(text)[name] for name in ("code", "count")] == [[1.5], ["007"]]
    assert [read(text, kinds={"code": "category", "count": "number"})[name] for name in ("code", "count")] == [
        ["1.50"],
        [7],
    ]


def test_serial_numbers_are_not_taken_for_missing_dates(read):
    with pytest.raises(InputError, match="'opened' should hold dates, but has '45322'"):
        read(dated("45322", "45261", "44595"), kinds={"opened": "date"})


def test_a_workbook_beyond_the_limits_is_refused_before_it_is_read(read, monkeypatch):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = "ok"
    book.save(buffer)
    with pytest.raises(InputError, match=r"used range .* 16,384 columns"):
        read(buffer.getvalue(), "book.xlsx")
    monkeypatch.setattr(_limits, "BYTES", 1000)
    with pytest.raises(InputError, match="unpacked; the limit"):
        read(workbook(ROWS), "book.xlsx")


@pytest.mark.slow
def test_the_real_files_read_as_they_are(real_data):
    bank = read_table(f"{real_data}/bank-full.csv", ["y"], FileOptions(), Remarks())
    assert (bank.shape, bank["balance"].min()) == ((45_211, 17), -8019)
    path = f"{real_data}/default of credit card clients.xls"
    credit = read_table(path, ["default payment next month", "SEX"], FileOptions(), Remarks())
    assert credit.to_numpy().tolist() == pd.read_excel(path, header=1, engine="calamine").to_numpy().tolist()


def test_written_text_does_not_become_a_formula():
    written = to_csv(pd.DataFrame({"=name": ["=1+1", " @SUM(A1)", "-2+3", "-5", "plain"], "n": -1.5}))
    assert written.splitlines() == ["'=name,n", "'=1+1,-1.5", "' @SUM(A1),-1.5", "'-2+3,-1.5", "-5,-1.5", "plain,-1.5"]
