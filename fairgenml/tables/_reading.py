"""Users' table files, read as they were saved."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml.data._schema import Column
from fairgenml.tables._cells import Cells, is_blank, read_cells
from fairgenml.tables._conversion import convert
from fairgenml.tables._header import Request, filled
from fairgenml.tables._parquet import read_parquet
from fairgenml.tables._plain import Plain
from fairgenml.tables._rows import Sheet
from fairgenml.tables._text import read_text
from fairgenml.tables._workbooks import read_workbook

_DASH = re.compile(r"\s*[\[(]?[-–—−]+[\])]?\s*")


@dataclass(frozen=True)
class FileOptions:
    """What a user says about a file that cannot be told from its content."""

    encoding: str = "utf-8"
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None


def read_table(
    path: str | os.PathLike[str],
    wanted: Sequence[str],
    options: FileOptions,
    remarks: Remarks,
    *,
    kinds: Mapping[str, str] | None = None,
    others: bool = True,
    trained: Sequence[Column] = (),
    unused: Collection[str] = (),
) -> pd.DataFrame:
    """Delimited text, ARFF, Parquet or a workbook, indexed by its own line or row numbers.

    The `wanted` columns must be there, in any case or spacing; they show which row is the header. `kinds` fixes
    columns as "number", "date" or "category" (text), and `others` says whether to read the unwanted columns.
    A model's `trained` columns help to settle ambiguous cells, as they do in a DataFrame. An `unused` column is wanted
    only to be left out, so its name may repeat.
    """
    request = Request(Path(path).expanduser(), wanted, remarks, kinds or {}, others, unused)
    sheet = _read_sheet(request, options)
    frame = sheet.frame if others else sheet.frame[list(dict.fromkeys(wanted))]
    read = {name: cells for name in frame if (cells := read_cells(frame[name], request.kinds.get(name)))}
    _refuse_units(sheet, read, request.path)
    chosen = {"number": options.decimal, "date": options.date_order}
    typed = convert(sheet, read, chosen, {column.name: column for column in trained}, request)
    return pd.DataFrame({name: typed.get(name, frame[name].array) for name in frame}, frame.index, copy=False)


def _read_sheet(request: Request, options: FileOptions) -> Sheet:
    path, ending = request.path, request.path.suffix.lower()
    if path.exists() and ending in (".parquet", ".pq"):
        return read_parquet(request)
    if path.is_dir():
        raise InputError(f"There is no file {path}, only a folder. Name a file, or a folder that ends in .parquet.")
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path.")
    if ending in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return read_workbook(request, options.sheet)
    return read_text(request, options.encoding)


def _refuse_units(sheet: Sheet, read: Mapping[str, Plain | Cells], path: Path) -> None:
    """A first row with no value in the columns of numbers and dates, but words or dashes, is part of the header."""
    frame = sheet.frame
    typed = [name for name, cells in read.items() if isinstance(cells, Plain) or cells.understood.any()]
    if any(_starts_with_value(read[name]) for name in typed) or frame.empty:
        return
    first = [frame[name].iloc[0] for name in typed]
    signs = [cell for cell in first if isinstance(cell, str) and not is_blank(cell)] if len(typed) > 1 else []
    dashes = [cell for cell in sheet.first if _is_dash(cell)]
    if dashes and not signs:
        # A dash also marks a missing value, but then the row has something else to show, or dashes recur below it.
        rest, dashed = [cell for cell in sheet.first if not _is_dash(cell)], frame.loc[:, frame.iloc[0].map(_is_dash)]
        no_values = all(isinstance(cell, str) and not re.search(r"\d", cell) for cell in rest)
        alone = all(name in dashed for name in frame) or (len(typed) > 1 and any(name in dashed for name in typed))
        recurs = any((column == column.iloc[0]).sum() > 1 for _, column in dashed.items())
        signs = dashes if not filled(rest) or (no_values and alone and not recurs) else []
    if signs:
        raise InputError(
            f"{path}, {frame.index.name} {frame.index[0]} looks like units or a second header, not a case: "
            f"{listing(signs, 4)}. Delete it."
        )


def _starts_with_value(cells: Plain | Cells) -> bool:
    return not pd.isna(cells.values[0]) if isinstance(cells, Plain) else bool(cells.understood[cells.codes[0]])


def _is_dash(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_DASH.fullmatch(cell))
