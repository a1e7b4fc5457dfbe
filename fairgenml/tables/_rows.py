"""The rows under a header: which of them are cases, and the table that they make."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from fairgenml._errors import InputError, listing
from fairgenml.data._values import key, spell
from fairgenml.tables._header import Request, Row, filled, unnamed

LAST_ROWS = 50  # in which "Total" would recur if it were a value of its column
_TOTAL = re.compile(r"(grand )?(totals?|sum):?")


class Sheet(NamedTuple):
    """A file's cells under their names, before anything is made of what they say."""

    frame: pd.DataFrame  # indexed by the file's own line or row numbers
    first: Sequence[Any] = ()  # the whole first row, with the columns that are not read
    delimiter: str | None = None


def cases(rows: Iterable[Row], header: Sequence[Any], request: Request, unit: str) -> Iterator[Row]:
    """Less blank rows and repeated headers, and each as wide as the header."""
    width, where = len(header), f"{request.path}, {unit}"
    named = max(place for place, cell in enumerate(header, 1) if spell(cell))
    for number, cells in rows:
        if not filled(cells):
            continue
        if cells == header:
            request.remarks.notice(f"In {request.path.name}, {unit} {number} repeats the header, and is skipped.")
            continue
        if len(cells) != width:
            if len(cells) < named or filled(cells[width:]):
                raise InputError(
                    f"{where} {number} has {len(cells)} field(s), but the header has {width}: {listing(cells, 4)}. "
                    "Complete or delete it, or quote the values that hold the delimiter."
                )
            cells = [*cells, *[""] * width][:width]
        yield Row(number, cells)


def check_end(last: Sequence[Row], request: Request, unit: str) -> None:
    """Refuse a table whose `last` rows are none, or end in totals."""
    if not last:
        raise InputError(f"{request.path} has a header but no rows of data.")
    word = next(filter(None, map(key, last[-1].cells)), "")
    if _TOTAL.fullmatch(word) and not any(word in map(key, row.cells) for row in last[:-1]):
        raise InputError(f"{request.path}, {unit} {last[-1].number} looks like a row of totals, not a case. Delete it.")


def under_names(frame: pd.DataFrame, names: dict[int, str], request: Request) -> pd.DataFrame:
    """From columns by their places. One with no name and no cells is dropped, and so is a copy under the same name."""
    columns: dict[str, pd.Series] = {}
    for place, name in names.items():
        column = frame[place]
        if name == unnamed(place) and name not in request.wanted and not filled(column.unique()):
            continue
        if name not in columns:
            columns[name] = column
        elif name not in request.unused and not column.equals(columns[name]):
            raise InputError(f"{request.path} has several columns named {name!r}, and they differ. Rename them.")
    return pd.DataFrame(columns, frame.index, copy=False)
