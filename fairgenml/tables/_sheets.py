"""What every format's reader shares: the header, the columns to read, and the rows that are cases."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml._types import Array
from fairgenml.data._values import EXACT_IN_DOUBLE, key, same_name, spell
from fairgenml.tables._files import TableFile

HEADER_WITHIN = 50  # rows: more than the titles and notes that people put above a table
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
LAST_ROWS = 50  # in which "Total" would recur if it were a value of its column
_TOTAL = re.compile(r"(grand )?(totals?|sum):?")


@dataclass(frozen=True)
class Request:
    """A file, and what a caller needs of it."""

    file: TableFile
    wanted: Sequence[str]
    remarks: Remarks
    kinds: Mapping[str, str] = field(default_factory=dict)
    others: bool = True  # whether the columns that are not wanted are read too
    unused: Collection[str] = ()  # wanted only to be left out

    @property
    def path(self) -> Path:
        return self.file.path


class Sheet(NamedTuple):
    """A file's values under their names, before anything is made of what they say."""

    frame: pd.DataFrame  # indexed by the file's own line or row numbers
    first: Sequence[Any] = ()  # the whole first row, with the columns that are not read
    delimiter: str | None = None


class Row(NamedTuple):
    """The fields of a row, and the line or row of the file on which it starts."""

    number: int
    fields: Sequence[Any]


class Likeness(NamedTuple):
    """How like a header a row is. Earlier fields count first."""

    found: int = 0  # wanted names, however they are written
    exact: int = 0
    near: int = 0
    fields: int = 0  # distinct ones that are not empty


def likeliest_header(rows: Sequence[Row], wanted: Sequence[str]) -> tuple[Likeness, int]:
    """The best likeness among these rows, and the position of the first that has it."""
    names, loose = {key(name) for name in wanted}, {same_name(name) for name in wanted}

    best = Likeness(), 0
    for position, row in enumerate(rows):
        if position and best[0].exact == len(names) > 0 and len(set(row.fields)) <= len(set(rows[best[1]].fields)):
            continue  # only a fuller row could do better
        keys = {key(value) for value in row.fields} - {""}
        found = len(loose & set(map(same_name, keys)))
        if found >= best[0].found:
            near = sum(bool(difflib.get_close_matches(name, keys, 1, 0.75)) for name in sorted(names - keys)[:3])
            own = Likeness(found, len(names & keys), near, len(keys))
            best = (own, position) if own > best[0] else best
    return best


def find_header(early: Sequence[Row], request: Request, unit: str, separator: str = "") -> Row:
    """`separator` is a phrase for the message, if the fields are not separated in a usual way."""
    likeness, position = likeliest_header(early, request.wanted)
    path, rows = request.path, [row for row in early if filled(row.fields)]
    if not rows:
        raise InputError(f"{path} is empty. It needs a header row and rows of data.")
    if request.wanted and not likeness.found:
        full = [row for row in rows if 2 * len(row.fields) > likeness.fields]
        if full[1:] and all(any(_NUMBER.fullmatch(spell(value)) for value in row.fields) for row in full):
            raise InputError(
                f"{path} has no column {request.wanted[0]!r}, and seems to have no header: {unit} {full[0].number} "
                f"holds the values {listing(full[0].fields, 4)}{separator}. Add a first {unit} that names the columns."
            )
    if likeness.found and rows[0].number < early[position].number:
        request.remarks.notice(
            f"The header of {path.name} is on {unit} {early[position].number}; what stands above it is skipped."
        )
    return early[position]


def choose_columns(header: Sequence[Any], request: Request) -> dict[int, str]:
    """By their places, the columns to read and what to call them. Where the file repeats a name, so does this."""
    names = [spell(value) or unnamed(place) for place, value in enumerate(header)]
    wanted, present = dict.fromkeys(request.wanted), dict.fromkeys(names)
    renamed: dict[str, str] = {}
    for same in (key, same_name):
        for name in [name for name in wanted if name not in present and name not in renamed.values()]:
            free = [each for each in present if each not in wanted and each not in renamed]
            alike = [each for each in free if same(each) == same(name)]
            if alike[1:]:
                raise InputError(
                    f"{request.path} has no column {name!r}, and it could be any of {listing(alike)}. Rename one."
                )
            if alike:
                renamed[alike[0]] = name
            elif same is same_name:
                raise InputError(f"{request.path} has no column {name!r}. {nearest(name, free or present)}")
    if loose := [f"{own!r} for {name!r}" for own, name in renamed.items() if key(own) != key(name)]:
        request.remarks.notice(f"In {request.path.name}, columns are matched by similar names: {', '.join(loose)}.")
    called = (renamed.get(name, name) for name in names)
    return {place: name for place, name in enumerate(called) if request.others or name in wanted}


def cases(rows: Iterable[Row], header: Sequence[Any], request: Request, unit: str) -> Iterator[Row]:
    """Less blank rows and repeated headers, and each as wide as the header."""
    width, where = len(header), f"{request.path}, {unit}"
    named = max(place for place, value in enumerate(header, 1) if spell(value))
    for number, fields in rows:
        if not filled(fields):
            continue
        if fields == header:
            request.remarks.notice(f"In {request.path.name}, {unit} {number} repeats the header, and is skipped.")
            continue
        if len(fields) != width:
            if len(fields) < named or filled(fields[width:]):
                raise InputError(
                    f"{where} {number} has {len(fields)} field(s), but the header has {width}: {listing(fields, 4)}. "
                    "Complete or delete it, or quote the values that hold the delimiter."
                )
            fields = [*fields, *[""] * width][:width]
        yield Row(number, fields)


def check_end(last: Sequence[Row], request: Request, unit: str) -> None:
    """Refuse a table whose `last` rows are none, or end in totals."""
    if not last:
        raise InputError(f"{request.path} has a header but no rows of data.")
    word = next(filter(None, map(key, last[-1].fields)), "")
    if _TOTAL.fullmatch(word) and not any(word in map(key, row.fields) for row in last[:-1]):
        raise InputError(f"{request.path}, {unit} {last[-1].number} looks like a row of totals, not a case. Delete it.")


def under_names(frame: pd.DataFrame, names: dict[int, str], request: Request) -> pd.DataFrame:
    """From columns by their places. One with no name and no values is dropped, and so is a copy under the same name."""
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


def unnamed(place: int) -> str:
    return f"Unnamed: {place}"


def filled(fields: Sequence[Any]) -> bool:
    return any(not isinstance(value, str) or value.strip() for value in fields)


def whole_if_possible(values: Array) -> Array:
    """Floats as integers, if all are exactly so. The first few mostly show that they are not."""
    whole = all(((part == np.rint(part)) & (np.abs(part) < EXACT_IN_DOUBLE)).all() for part in (values[:100], values))
    return values.astype(np.int64) if whole else values


def as_integers(numbers: pa.Array | pa.ChunkedArray) -> Any:
    """For pandas, with all their digits even where some are missing."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    return numbers.to_pandas(types_mapper=nullable.get).array if numbers.null_count else numbers.to_numpy().copy()
