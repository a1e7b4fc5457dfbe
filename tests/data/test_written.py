"""Years of two digits get their century from the dates seen at fit, and a column has one currency."""

import numpy as np
import pandas as pd
import pytest
from data_helpers import S, X, Y, debtors_model, inputs
from dateutil import parser
from helpers import quick

from fairgenml import InputError, audit
from fairgenml._errors import Remarks
from fairgenml.data._inference import learn_columns
from fairgenml.data._schema import Column, encode, read_row

pytestmark = pytest.mark.filterwarnings("ignore::fairgenml.FairGenMLWarning")


def as_text(days):
    return [str(np.datetime64(int(day), "D")) for day in np.floor(days)]


def dates(first, last):
    return pd.Series(pd.date_range(f"{first}-01-20", f"{last}-12-20", 400).normalize())


def seen(*parts):
    return learn_columns(pd.concat(parts, ignore_index=True).to_frame("born"), Remarks())[0][0]


def read(column, cell):
    """The date and the remarks, which are the same for the cell alone and in a batch."""
    alone, together = Remarks(), Remarks()
    row = read_row([cell], [column], alone)
    table = encode(pd.DataFrame({"born": ["1901-05-05", cell, "2090-05-05"]}), [column], together)
    assert row[0, 0] == table[1, 0]
    assert alone == together
    return as_text(row[0])[0], alone


@pytest.mark.parametrize(
    ("years", "cell", "date"),
    [
        ((1940, 2005), "3/25/68", "1968-03-25"),
        ((1940, 2005), "31-Jan-68", "1968-01-31"),
        ((1940, 2005), "Mar 25, 38", "1938-03-25"),
        ((1940, 2005), "25.03.68", "1968-03-25"),
        ((1940, 2005), "3/25/68 22:00 -0500", "1968-03-26"),
        ((1940, 2005), "2/29/00", "2000-02-29"),
        ((1940, 2005), "2/29/68", "1968-02-29"),
        ((1940, 2005), "3/25/2068 10:30", "2068-03-25"),
        ((1880, 1930), "2/28/00", "1900-02-28"),
        ((1880, 1930), "3/25/85", "1885-03-25"),
        ((2030, 2085), "3/25/80", "2080-03-25"),
        ((2015, 2022), "1/15/24", "2024-01-15"),
    ],
)
@pytest.mark.parametrize("today", [2026, 2071])
def test_the_century_is_the_one_nearest_to_the_dates_seen(years, cell, date, today, monkeypatch):
    monkeypatch.setattr(parser.DEFAULTPARSER.info, "_year", today)
    assert read(seen(dates(*years)), cell) == (date, [])


def test_placeholders_do_not_count_as_dates_seen():
    placeholders = pd.Series(np.array(["1900-01-01", "9999-12-31"] * 50, "datetime64[s]"))
    column = seen(dates(2010, 2024).astype("datetime64[s]"), placeholders)
    assert [read(column, cell)[0] for cell in ("1/15/01", "1/15/98")] == ["2001-01-15", "1998-01-15"]


@pytest.mark.parametrize(
    ("years", "cell", "between"),
    [
        ((1915, 2024), "1/15/20", "1920 or 2020"),
        ((2015, 2022), "3/25/68", "1968 or 2068"),
        ((1880, 1930), "2/29/00", "1900"),
    ],
)
def test_a_year_that_the_dates_seen_do_not_settle_is_refused(years, cell, between):
    with pytest.raises(InputError, match=f"'born', '{cell}' could be in {between}.*Write all four digits"):
        read(seen(dates(*years)), cell)


def test_a_year_far_from_all_dates_seen_is_read_with_a_warning():
    date, [remark] = read(seen(dates(2015, 2022)), "3/25/80")
    assert date == "1980-03-25"
    assert "their century is a guess" in remark


def test_a_model_without_percentiles_reads_recent_years_only():
    old = Column("born", "date")
    assert [read(old, cell)[0] for cell in ("1/15/24", "1/15/85")] == ["2024-01-15", "1985-01-15"]
    assert "of two digits" in read(old, "1/15/24")[1][0]
    with pytest.raises(InputError, match="1968 or 2068"):
        read(old, "3/25/68")


@pytest.mark.parametrize(
    ("first", "last", "full_rows"),
    [
        (1940, 2005, 0),
        (1922, 2007, 0),
        (2019, 2024, 0),
        (1940, 1965, 0),
        (2024, 2054, 0),
        (1905, 1930, 3),
        (1905, 1930, 300),
    ],
)
def test_fit_reads_one_span_of_years_and_says_so(first, last, full_rows):
    true, remarks = dates(first, last), Remarks()
    text = true.dt.strftime("%m/%d/%y").copy()
    full = np.linspace(1, len(true) - 2, full_rows).astype(int)
    text[full] = true[full].dt.strftime("%m/%d/%Y")
    columns, _ = learn_columns(text.to_frame("born"), remarks)
    assert as_text(encode(text.to_frame("born"), columns, remarks)[:, 0]) == true.astype(str).tolist()
    [said] = [remark for remark in remarks if "two digits" in remark]
    assert f"read as {first} to {last}" in said


def test_fit_refuses_two_spans_and_a_whole_century():
    seen_twice = pd.concat([dates(1968, 1972), dates(2020, 2024)]).dt.strftime("%m/%d/%y")
    with pytest.raises(InputError, match="in two spans, and either could be first"):
        seen(seen_twice)
    with pytest.raises(InputError, match=r"'01/20/20', from all round the century.*Write all four digits"):
        seen(dates(1920, 2024).dt.strftime("%m/%d/%y"))


def test_such_a_column_does_not_stop_an_audit():
    born, y = dates(1920, 2024), np.arange(400) % 2
    X = born.dt.strftime("%m/%d/%y").to_frame("born")
    assert audit(y, y, {"old": born.dt.year < 1950}, X=X, n_resamples=19).proxies["strength"].item() > 0.7


def test_mixed_currencies_are_refused_and_a_word_among_numbers_is_missing():
    money = X["debt"].map("${:.2f}".format)
    mixed = X.assign(debt=money.mask(X.index < 99, money.str.replace("$", "€")))
    for call in (debtors_model().predict, lambda table: quick().fit(table, Y, S)):
        with pytest.raises(InputError, match=r"'debt' mixes the currencies '\$', '€'"):
            call(mixed)
    table = money.mask(X.index < 500, "no record").to_frame()
    matrix = inputs(table).encode(table, Remarks())[0][:, 0]
    assert matrix == pytest.approx(X["debt"].round(2).mask(X.index < 500).to_numpy(), nan_ok=True)
