"""A sheet of a workbook."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path
from typing import IO

import pandas as pd

from fairgenml._errors import InputError, listing, nearest
from fairgenml.data._limits import check_bytes, check_size
from fairgenml.data._values import EXACT_IN_DOUBLE
from fairgenml.tables._files import TableFile
from fairgenml.tables._header import HEADER_WITHIN, Request, Row, choose_columns, find_header, likeliest_header
from fairgenml.tables._rows import LAST_ROWS, Sheet, cases, check_end, under_names

_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>\s*<(?:\w+:)?(?:v|is|f)\b')


def read_workbook(request: Request, sheet: str | None) -> Sheet:
    """The named sheet, or else the only one that has the wanted columns."""
    rows = _choose_sheet(_sheets(request.file, sheet), request)
    header = find_header(rows[:HEADER_WITHIN], request, "row")
    names = choose_columns(header.cells, request)
    body = list(cases(rows[header.number :], header.cells, request, "row"))
    check_end(body[-LAST_ROWS:], request, "row")
    check_size(len(body), len(names), str(request.path))
    index = pd.Index([row.number for row in body], name="row")
    cells = pd.DataFrame([row.cells for row in body], index, dtype=object)
    frame = under_names(cells, names, request)
    for name in (name for name in frame if request.kinds.get(name) == "category" and name not in request.unused):
        if (rounded := frame[name].map(_has_lost_digits)).any():
            raise InputError(
                f"Column {name!r} of {request.path} holds codes, but the one on row {rounded.idxmax()} is a number "
                "whose last digits a workbook does not keep. Export the column again as text."
            )
    return Sheet(frame.infer_objects(), body[0].cells)


def _has_lost_digits(cell: object) -> bool:
    return isinstance(cell, float | int) and abs(cell) >= EXACT_IN_DOUBLE


def _sheets(source: TableFile, sheet: str | None) -> dict[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    path = source.path
    try:
        with source.open_seekable() as file:
            _check_size(file, path)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}. {nearest(sheet, book.sheet_names)}")
        return {
            name: [Row(*each) for each in enumerate(book.get_sheet_by_name(name).to_python(skip_empty_area=False), 1)]
            for name in ([sheet] if sheet else book.sheet_names)
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx or .csv.") from None


def _choose_sheet(sheets: dict[str, list[Row]], request: Request) -> list[Row]:
    likeness = {name: likeliest_header(rows[:HEADER_WITHIN], request.wanted)[0] for name, rows in sheets.items()}
    best = max(likeness, key=likeness.__getitem__)
    rivals = [name for name in sheets if likeness[name].found and likeness[name][:2] == likeness[best][:2]]
    if len(rivals) > 1:
        raise InputError(
            f"Several sheets of {request.path} have these columns: {listing(rivals)}. Choose one with --sheet."
        )
    return sheets[best]


def _check_size(file: IO[bytes], path: Path) -> None:
    """A sheet is read as a full rectangle, so one cell in a far corner could take all the memory."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), str(path))
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as member:
                if not (extent := _EXTENT.search(member.read(4096))):
                    continue
                try:
                    check_size(int(extent[2]), _column_number(extent[1]), str(path))
                except InputError:  # the range that a sheet declares also counts cells that only have a format
                    member.seek(0)
                    _check_filled_cells(member, f"The used range of {path}")


def _check_filled_cells(sheet: IO[bytes], what: str) -> None:
    part, columns = b"", 0
    while more := sheet.read(1 << 20):
        part = part[-300:] + more
        if cells := _FILLED_CELL.findall(part):
            columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
            check_size(int(cells[-1][1]), columns, what)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
