"""Users' table files, read as they were saved."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import compute as pc

from fairgenml._errors import InputError, Remarks, listing
from fairgenml.data._parsing import NOTATIONS
from fairgenml.data._schema import Column
from fairgenml.tables._arrow import as_pandas, as_texts, matches
from fairgenml.tables._binary import read_parquet, read_statistical, read_workbook
from fairgenml.tables._cells import Cells, is_blank, read_cells
from fairgenml.tables._conversion import convert
from fairgenml.tables._files import TableFile
from fairgenml.tables._plain import Plain
from fairgenml.tables._sheets import Request, Sheet, filled
from fairgenml.tables._text import read_text

_DASH = re.compile(r"\s*[\[(]?[-–—−]+[\])]?\s*")
_ZONE = r"(?i)(\d[ t]\d\d?(?::?\d\d){0,2}(?:\.\d*)?(?: ?[ap]m)?) ?(?:z|utc|gmt|[+-]\d\d?(?::?\d\d?)?)\s*$"


@dataclass(frozen=True)
class FileOptions:
    """What a user says about a file that cannot be told from its content."""

    encoding: str = "utf-8"
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, TypeError):
            raise InputError(f"There is no encoding called {self.encoding!r}. Try cp1252, latin-1 or utf-16.") from None
        for name, notation in (("decimal", NOTATIONS["number"]), ("date_order", NOTATIONS["date"])):
            if (given := getattr(self, name)) not in (None, *notation.styles):
                raise InputError(f"{name} must be one of {listing(notation.styles)}, not {given!r}.")

    def check_needed(self, paths: Iterable[Path]) -> None:
        """Refuse an option that none of these files has a use for."""
        formats = {TableFile.find(path).format for path in paths}
        if self.sheet is not None and "workbook" not in formats:
            raise InputError(f"The sheet {self.sheet!r} is named, but no workbook is read. Remove that option.")
        if codecs.lookup(self.encoding).name != "utf-8" and not formats & {"text", "statistical"}:
            raise InputError(f"The encoding {self.encoding!r} is named, but no text file is read. Remove that option.")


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
    """A table's file, in any format that is read, indexed by its own line or row numbers.

    The `wanted` columns must be there, in any case or spacing; they show which row is the header. `kinds` fixes
    columns as "number", "date" (in UTC), "local date" (by each cell's own clock) or "category" (text), and `others`
    says whether to read the unwanted columns. A model's `trained` columns help to settle ambiguous cells, as they do in
    a DataFrame. An `unused` column is wanted only to be left out, so its name may repeat.
    """
    request = Request(TableFile.find(Path(path).expanduser()), wanted, remarks, kinds or {}, others, unused)
    return values_of(read_sheet(request, options), request, options, trained)


def read_sheet(request: Request, options: FileOptions) -> Sheet:
    match request.file.format:
        case "parquet":
            return read_parquet(request)
        case "workbook":
            return read_workbook(request, options.sheet)
        case "statistical":
            return read_statistical(request, options.encoding)
    return read_text(request, options.encoding)


def values_of(sheet: Sheet, request: Request, options: FileOptions, trained: Sequence[Column]) -> pd.DataFrame:
    """With numbers and dates in place of the text that spells them."""
    local = [name for name in sheet.frame if request.kinds.get(name) == "local date"]
    if local:
        sheet = sheet._replace(frame=sheet.frame.assign(**{name: _without_zones(sheet.frame[name]) for name in local}))
    kinds = {**request.kinds, **dict.fromkeys(local, "date")}
    frame = sheet.frame if request.others else sheet.frame[list(dict.fromkeys(request.wanted))]
    read = {name: cells for name in frame if (cells := read_cells(frame[name], kinds.get(name)))}
    _refuse_units(sheet, read, request.path)
    chosen = {"number": options.decimal, "date": options.date_order}
    typed = convert(sheet, read, chosen, {column.name: column for column in trained}, request)
    return pd.DataFrame({name: typed.get(name, frame[name].array) for name in frame}, frame.index, copy=False)


def has_zones(column: pd.Series) -> bool:
    """Of a column of dates as text."""
    return (texts := as_texts(column)) is not None and bool(matches(texts, _ZONE).any())


def _without_zones(column: pd.Series) -> Any:
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None)
    column = column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column
    if (texts := as_texts(column)) is not None:
        return as_pandas(pc.replace_substring_regex(texts, _ZONE, r"\1"))
    return column.map(lambda cell: re.sub(_ZONE, r"\1", cell) if isinstance(cell, str) else cell)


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
