"""A table file's cells under their header, before anything is made of what they say."""

from __future__ import annotations

import csv
import difflib
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml.data._limits import check_bytes, check_size
from fairgenml.data._values import key, spell

Row = tuple[int, Sequence[Any]]  # its line or row number, and its cells
_HEADER_WITHIN = 50  # rows: more than the titles and notes that people put above a table
_CHUNK = 500_000  # cells that are Python strings at one time, which bounds the memory of a large file
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?")
_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')


def read_text(path: Path, wanted: Sequence[str], encoding: str, remarks: Remarks) -> tuple[pd.DataFrame, str]:
    """The cells, and the delimiter: the one under which some early row looks most like the header."""
    check_bytes(path.stat().st_size, str(path))
    other_encoding = "Name its encoding, for example --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
    try:
        text = path.read_bytes().decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"There is no encoding called {encoding!r}. Try cp1252, latin-1 or utf-16.") from None
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text ({error}). {other_encoding}") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not {encoding} text. {other_encoding}")

    def rows(source: str, delimiter: str, strict: bool) -> Iterator[Row]:
        lines = (found[0] for found in _LINE.finditer(source))  # StringIO would hold a copy at four bytes a letter
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise InputError(f"{path}, line {line}: {error}. Check the quotation marks there.") from None

    start, text = text[:2_000_000], text.rstrip("\x1a")
    delimiter = max(
        ",;\t|", key=lambda each: _find_header(list(islice(rows(start, each, False), _HEADER_WITHIN)), wanted)[0]
    )
    return _table(rows(text, delimiter, True), wanted, path, "line", remarks), delimiter


def read_workbook(path: Path, wanted: Sequence[str], sheet: str | None, remarks: Remarks) -> pd.DataFrame:
    """The named sheet, or else the only one that has the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_workbook_size(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}. {nearest(sheet, book.sheet_names)}")
        sheets = {
            name: list(enumerate(book.get_sheet_by_name(name).to_python(skip_empty_area=False), 1))
            for name in ([sheet] if sheet else book.sheet_names)
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx or .csv.") from None
    likeness = {name: _find_header(rows[:_HEADER_WITHIN], wanted)[0] for name, rows in sheets.items()}
    best = max(likeness, key=likeness.__getitem__)
    rivals = [name for name in sheets if likeness[name][0] == likeness[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(f"Several sheets of {path} have these columns: {listing(rivals)}. Choose one with --sheet.")
    return _table(iter(sheets[best]), wanted, path, "row", remarks)


def read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(path)
        check_size(metadata.num_rows, metadata.num_columns, str(path))
        frame = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")).rename(columns=spell)


def _check_workbook_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), str(path))
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as member:
                extent = _EXTENT.search(member.read(4096))
            if extent:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(extent[1])))
                check_size(int(extent[2]), columns, f"The used range of {path}")


def _find_header(rows: Sequence[Row], wanted: Sequence[str]) -> tuple[tuple[int, int, int], int]:
    """How like a header the likeliest row is, and its position: most wanted names, then near misses, then cells."""
    names = {key(name) for name in wanted}

    def likeness(cells: Sequence[Any]) -> tuple[int, int, int]:
        keys = {key(cell) for cell in cells} - {""}
        near = sum(bool(difflib.get_close_matches(name, keys, 1, 0.75)) for name in sorted(names - keys)[:3])
        return len(names & keys), near, len(keys)

    scored = [likeness(cells) for _, cells in rows]
    return max(scored, default=(0, 0, 0)), scored.index(max(scored)) if scored else 0


def _table(rows: Iterator[Row], wanted: Sequence[str], path: Path, unit: str, remarks: Remarks) -> pd.DataFrame:
    early = list(islice(rows, _HEADER_WITHIN))
    likeness, position = _find_header(early, wanted)
    if not any(likeness):
        raise InputError(f"{path} is empty. It needs a header row and rows of data.")
    number, cells = early[position]
    header = [spell(cell) for cell in cells]
    if any(_filled(cells) for _, cells in early[:position]) and likeness[0]:
        remarks.notice(f"The header of {path.name} is on {unit} {number}; what stands above it is skipped.")
    repeated = pd.Index([name for name in header if name])
    if repeated.has_duplicates:
        raise InputError(f"{path} has several columns named {listing(repeated[repeated.duplicated()])}. Rename them.")

    body = _body(chain(early[position + 1 :], rows), list(cells), f"{path}, {unit}", remarks)
    chunks, count = [], 0
    while chunk := dict(islice(body, max(_CHUNK // len(header), 1))):
        count += len(chunk)
        check_size(count, len(header), str(path))
        chunks.append(
            pd.DataFrame(list(chunk.values()), index=list(chunk), dtype="string[pyarrow]" if unit == "line" else object)
        )
    if not chunks:
        raise InputError(f"{path} has a header but no rows of data.")
    frame = pd.concat(chunks).rename_axis(unit)
    first = next(key(cell) for cell in frame.iloc[-1] if key(cell))
    if _TOTAL.fullmatch(first) and not any(first in map(key, row) for row in frame.iloc[-50:-1].to_numpy()):
        raise InputError(f"{path}, {unit} {frame.index[-1]} looks like a row of totals, not a case. Delete it.")
    used = [place for place, name in enumerate(header) if name or _filled(frame[place].unique())]
    return frame[used].set_axis([header[place] or f"Unnamed: {place}" for place in used], axis=1)


def _body(rows: Iterable[Row], header: list[Any], where: str, remarks: Remarks) -> Iterator[Row]:
    width = len(header)
    named = max(place for place, cell in enumerate(header, 1) if spell(cell))
    for number, cells in rows:
        if not _filled(cells):
            continue
        if cells == header:
            remarks.notice(f"{where} {number} repeats the header, and is skipped.")
            continue
        if len(cells) != width:
            if len(cells) < named or _filled(cells[width:]):
                raise InputError(
                    f"{where} {number} has {len(cells)} field(s), but the header has {width}: {listing(cells, 4)}. "
                    "Complete or delete it, or quote the values that hold the delimiter."
                )
            cells = [*cells, *[""] * width][:width]
        yield number, cells


def _filled(cells: Iterable[Any]) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in cells)
