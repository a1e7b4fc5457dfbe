"""Tables, and ways to save and compare them, that this folder's tests share."""

import datetime
import io

import openpyxl
from openpyxl.styles import Font

from fairgenml._errors import Remarks
from fairgenml.tables._reading import FileOptions, read_table


def read_path(path, wanted=(), **settings):
    return read_table(path, wanted, FileOptions(), Remarks(), **settings)


def filled_values(table):
    return table.astype(object).where(table.notna() & (table != ""), None).to_dict("list")


def stata(table, **options):
    table.to_stata(buffer := io.BytesIO(), write_index=False, version=118, **options)
    return buffer.getvalue()


LONG = 9_007_199_254_740_993  # the first whole number that a double skips


def values(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


def workbook(rows, formatted=None):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    if formatted:
        book.active[formatted].font = Font(bold=True)
    book.save(buffer)
    return buffer.getvalue()


EXPECTED = {
    "region": ["NA", "EU", "None"],
    "income": [1234.5, -20.25, "missing"],
    "opened": [datetime.datetime(2024, 1, 31), datetime.datetime(2023, 12, 1), datetime.datetime(2022, 2, 3)],
    "ok": ["yes", "no", "yes"],
}
