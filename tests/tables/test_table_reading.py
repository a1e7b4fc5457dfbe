"""A file as people save it gives the numbers and dates of the clean one, or a message that says why not."""

import datetime

import numpy as np
import pandas as pd
import pytest
from table_helpers import EXPECTED, LONG, values, workbook

from fairgenml import InputError
from fairgenml._errors import Remarks
from fairgenml.data import _parsing
from fairgenml.data._inference import learn_columns
from fairgenml.data._schema import Column, encode
from fairgenml.data._written import Written
from fairgenml.tables._reading import FileOptions, read_table


def column_of(texts):
    return "a;b\n" + "".join(f"{text};x\n" for text in texts)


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


CLEAN = "region,income,opened,ok\nNA,1234.5,2024-01-31,yes\nEU,-20.25,2023-12-01,no\nNone,,2022-02-03,yes\n"


def dated(*dates):
    return CLEAN.replace("2024-01-31", dates[0]).replace("2023-12-01", dates[1]).replace("2022-02-03", dates[2])


@pytest.mark.parametrize("stray", ["NA", "unknown"])
@pytest.mark.parametrize("form", [*_NUMBERS, *_DATES])
def test_a_long_column_is_read_at_once_as_each_value_would_be(read, monkeypatch, form, stray):
    rng, kind = np.random.default_rng(0), "date" if form in _DATES else "number"
    if kind == "date":
        moments = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.uniform(0, 3e9, 600), "s")
        texts = moments.strftime(form).tolist()
    else:
        texts = list(map(form, rng.normal(0, 3_000, 600).tolist()))
    texts[5], texts[400] = "", stray
    each = np.array([_parsing.meanings(text, kind) for text in texts])
    asked, one_by_one = [], _parsing._one_by_one
    monkeypatch.setattr(_parsing, "_one_by_one", lambda given, kind: asked.extend(given) or one_by_one(given, kind))
    found = read(column_of(texts))["a"]
    assert len(asked) < 10
    np.testing.assert_array_equal(Written.of(found, kind).values(0), each[:, np.isnan(each).sum(axis=0).argmin()])
    assert (found[402] == stray) if stray == "unknown" else pd.isna(found[402])


def test_one_late_value_decides_as_an_early_one_does(read):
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
        assert values(read(column_of([first, "", 7]))) == exact
    assert values(read(workbook([["a", "b"], [str(LONG), "x"], [None, "x"], [7, "x"]]), name="t.xlsx")) == exact
    assert read(column_of([LONG, 1, 2, 3, "unknown"]))["a"].tolist() == [LONG, 1, 2, 3, "unknown"]
    assert read(column_of([10**20 + 1, 7]))["a"].tolist() == [str(10**20 + 1), "7"]
    with pytest.raises(InputError, match="on row 2 is a number whose last digits a workbook does not keep"):
        read(workbook([["a", "b"], [LONG, "x"]]), name="t.xlsx", kinds={"a": "category"})


@pytest.mark.parametrize("units", ["-,-,-", "--,---,", "–,,–", "-,-,text", "(-),[-],text"])
def test_a_units_row_of_dashes_is_no_case(read, units):
    with pytest.raises(InputError, match="line 2 looks like units"):
        read(f"a,b,c\n{units}\n" + "1,2,x\n" * 9, others=False)


@pytest.mark.parametrize("rows", ["-,-,A17\n1,2,A18\n", "-,-,Ann\n-,2,Bo\n1,-,Cy\n", "-,5,-\n1,2,x\n"])
def test_a_first_case_may_have_dashes_for_missing_values(read, rows):
    assert values(read(f"a,b,c\n{rows}", others=False))["a"][0] is None


@pytest.mark.parametrize("first", [45_292, datetime.date(2024, 1, 1)])
def test_serial_dates_are_refused_in_a_workbook_too(read, first):
    with pytest.raises(InputError, match=r"'a' should hold dates, but has .*45293.*format the cells as dates"):
        read(workbook([["a", "b"], [first, "x"], [45_293, "y"]]), name="t.xlsx", kinds={"a": "date"})


def test_two_digit_years_get_the_centuries_that_the_model_knows(read):
    births = pd.DataFrame({"a": pd.to_datetime(["1938-03-25", "1968-03-25", "2001-12-31"])})
    columns, texts = learn_columns(births, Remarks())[0], ["3/25/38", "3/25/68", "12/31/01"] * 20
    table = read(column_of(texts), kinds={"a": "date"}, trained=columns)
    assert table["a"].tolist() == births["a"].tolist() * 20
    assert np.array_equal(encode(table, columns, Remarks()), encode(pd.DataFrame({"a": texts}), columns, Remarks()))
    with pytest.raises(InputError, match="could be in 1968 or 2068"):
        read(column_of(["3/25/68"]), kinds={"a": "date"}, trained=[Column("a", "date")])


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
def test_a_file_as_people_save_it_reads_as_the_clean_one(read_loans, text):
    assert read_loans(text) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("EU", "É").encode("cp1252"), "not utf-8 text.*--encoding cp1252"),
        (CLEAN.encode("utf-16-le"), "NUL bytes.*--encoding utf-16"),
        (dated("02/01/2024", "01/12/2023", "03/02/2022"), "'02/01/2024' on line 2 could mean.*--date-order"),
        (dated("31/01/2024", "12/13/2023", "03/02/2022"), "mixes two ways to write dates"),
        ("ok;region;x\nyes;a;1.234\n", "'1.234' on line 2 could mean 1.234 or 1234.*--decimal"),
        (
            "ok;region;x\nyes;a;1.5\nno;b;2,5\n",
            "mixes two ways to write numbers, as in '1.5' on line 2, '2,5' on line 3",
        ),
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
def test_an_ambiguous_or_broken_file_is_refused_with_the_cause(read_loans, content, message):
    with pytest.raises(InputError, match=message):
        read_loans(content)


def test_options_and_other_columns_settle_what_is_ambiguous(read_loans):
    assert read_loans(CLEAN.encode("utf-16"), encoding="utf-16") == EXPECTED
    assert read_loans("ok;region;x\nyes;a;1.234\n", decimal=",")["x"] == [1234]
    assert read_loans("ok;region;x;y\nyes;a;1.234;0,5\n")["x"] == [1234]
    assert read_loans("ok,region,x\nyes,a,02/01/2024\n", date_order="dmy")["x"] == [datetime.datetime(2024, 1, 2)]


def test_learned_kinds_override_what_one_file_suggests(read_loans):
    text = "ok,region,code,count\nyes,a,1.50,007\n"
    assert [read_loans(text)[name] for name in ("code", "count")] == [[1.5], ["007"]]
    assert [read_loans(text, kinds={"code": "category", "count": "number"})[name] for name in ("code", "count")] == [
        ["1.50"],
        [7],
    ]


def test_serial_numbers_are_not_taken_for_missing_dates(read_loans):
    with pytest.raises(InputError, match="'opened' should hold dates, but has '45322'"):
        read_loans(dated("45322", "45261", "44595"), kinds={"opened": "date"})


@pytest.mark.slow
def test_the_real_files_read_as_they_are(real_data):
    bank = read_table(f"{real_data}/bank-full.csv", ["y"], FileOptions(), Remarks())
    assert (bank.shape, bank["balance"].min()) == ((45_211, 17), -8019)
    path = f"{real_data}/default of credit card clients.xls"
    credit = read_table(path, ["default payment next month", "SEX"], FileOptions(), Remarks())
    assert credit.to_numpy().tolist() == pd.read_excel(path, header=1, engine="calamine").to_numpy().tolist()
