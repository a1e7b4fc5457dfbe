"""Files whose values have types: Parquet, workbooks, and those of Stata, SAS and SPSS."""

from __future__ import annotations

import codecs
import io
import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import dataset as ds

from fairgenml._errors import InputError, listing, nearest
from fairgenml.data._limits import check_bytes, check_size
from fairgenml.data._texts import TEXT
from fairgenml.data._values import EXACT_IN_DOUBLE, key, spell
from fairgenml.tables._files import TableFile
from fairgenml.tables._sheets import (
    HEADER_WITHIN,
    LAST_ROWS,
    Request,
    Row,
    Sheet,
    as_integers,
    cases,
    check_end,
    choose_columns,
    find_header,
    likeliest_header,
    under_names,
    whole_if_possible,
)

_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}  # in a folder of Parquet

# In the XML of a workbook's sheet
_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>\s*<(?:\w+:)?(?:v|is|f)\b')

_STATISTICAL = {
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS transport", "read_xport"),
    ".sav": ("SPSS", "read_sav"),
}
# Stata and SAS count time from 1960, in a unit that only the display format tells. pyreadstat knows the commonest.
_TIME_UNITS = {
    r"%-?t[cC]": "ms",
    r"[BE]8601D[TXZ]|DT(DATE|MONYY)|NLDATM": "s",
    r"%-?t?d|W(ORD|EEK)DAT|MONYY|MMYY|YYM[MO]|YYQ|JULIAN|NLDATE|EURDFD[DE]|([BE]|IS)8601DA": "D",
    r"%-?tw": "W",
    r"%-?tm": "M",
    r"%-?tq": "3M",
    r"%-?th": "6M",
}
_NO_ANSWER = re.compile(
    r"\b(missing|unknown|refus(ed|al)|declined|skipped|inapplicable|n/?a|dk|iap|niu|do ?n.?t know|no (answer|response)"
    r"|not (applicable|asked|ascertained|available|in universe|known|reported|stated|answered))\b"
)


def read_parquet(request: Request) -> Sheet:
    """One file, or a folder of them as Spark, Dask and Hive write it."""
    path = request.path
    try:
        dataset = _parquet_folder(path) if path.is_dir() else ds.dataset(path, format="parquet")
        rows, pandas = dataset.count_rows(), dataset.schema.pandas_metadata or {}
        header, ranges = _parquet_header(dataset.schema.names, pandas.get("index_columns", []), rows)
        names = choose_columns(header, request)
        check_size(rows, len(names), str(path))
        table = dataset.to_table([header[place] for place in names if header[place] not in ranges])
        kept = {header[place] for place, name in names.items() if request.kinds.get(name) == "category"}
        frame = _parquet_frame(table, pandas, kept, rows).assign(**ranges)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # pyarrow reports a damaged file as an OSError with no number
            raise
        raise InputError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None
    frame = frame[[header[place] for place in names]].set_axis(list(names), axis=1)
    return Sheet(under_names(frame.set_axis(pd.RangeIndex(1, rows + 1, name="row")), names, request))


def _parquet_folder(path: Path) -> ds.Dataset:
    """Its parts in the order of their numbers. A partition's values stay text, since 007 may be a code."""
    for log, owner in _LOGS.items():
        if (path / log).exists():
            raise InputError(f"{path} is a {owner} table, whose files also hold deleted rows. Export it as Parquet.")
    found = ds.dataset(path, format="parquet", partitioning="hive")
    parts = [fragment.physical_schema for fragment in found.get_fragments()]
    if not parts:
        raise InputError(f"The folder {path} holds no Parquet files. Check the path, or export it again.")
    names = [set(part.names) for part in parts]
    if uneven := set.union(*names) - set.intersection(*names):
        raise InputError(f"Only some files in {path} have the column(s) {listing(sorted(uneven))}. Export it again.")
    keys = pa.schema((name, pa.string()) for name in found.schema.names if name not in names[0])
    return ds.dataset(
        sorted(found.files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file)),
        pa.unify_schemas([*parts, keys], promote_options="permissive"),
        format="parquet",
        partitioning=ds.partitioning(keys, flavor="hive"),
        partition_base_dir=path.as_posix(),
    )


def _parquet_header(stored: list[str], levels: list[Any], rows: int) -> tuple[list[str], dict[str, range]]:
    """The named levels of a pandas index come first. One that is a range is not stored, only described."""
    named, ranges = [], {}
    for level in levels:
        if isinstance(level, str):
            named += [] if level.startswith("__index_level_") else [level]
        elif level["name"] is not None and str(level["name"]) not in stored:
            values = range(level["start"], level["stop"], level["step"])
            if len(values) == rows:
                ranges[str(level["name"])] = values
    return [*ranges, *named, *(name for name in stored if name not in levels)], ranges


def _parquet_frame(table: pa.Table, pandas: dict[str, Any], kept: set[str], rows: int) -> pd.DataFrame:
    """With whole numbers exact, and decimals as numbers unless they are to be `kept` as they are."""
    exact = {}
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pa.types.is_decimal(column.type) and name not in kept:
            text = column.cast(TEXT)
            table = table.set_column(place, name, text.cast(pa.float64()) if column.type.scale else text)
        elif pa.types.is_integer(column.type) and column.null_count and _largest(column) >= EXACT_IN_DOUBLE:
            exact[name] = as_integers(column)
    flat = {"pandas": json.dumps(pandas | {"index_columns": [], "column_indexes": []})} if pandas else None
    frame = table.replace_schema_metadata(flat).to_pandas().set_axis(table.column_names, axis=1)
    return frame.reindex(pd.RangeIndex(rows)).assign(**exact).infer_objects()


def _largest(column: pa.ChunkedArray) -> int:
    return int(max(abs(end or 0) for end in pc.min_max(column).as_py().values()))


def read_workbook(request: Request, sheet: str | None) -> Sheet:
    """The named sheet, or else the only one that has the wanted columns."""
    rows = _choose_sheet(_sheets(request.file, sheet), request)
    header = find_header(rows[:HEADER_WITHIN], request, "row")
    names = choose_columns(header.fields, request)
    body = list(cases(rows[header.number :], header.fields, request, "row"))
    check_end(body[-LAST_ROWS:], request, "row")
    check_size(len(body), len(names), str(request.path))
    index = pd.Index([row.number for row in body], name="row")
    values = pd.DataFrame([row.fields for row in body], index, dtype=object)
    frame = under_names(values, names, request)
    for name in (name for name in frame if request.kinds.get(name) == "category" and name not in request.unused):
        if (rounded := frame[name].map(_has_lost_digits)).any():
            raise InputError(
                f"Column {name!r} of {request.path} holds codes, but the one on row {rounded.idxmax()} is a number "
                "whose last digits a workbook does not keep. Export the column again as text."
            )
    return Sheet(frame.infer_objects(), body[0].fields)


def _has_lost_digits(value: object) -> bool:
    return isinstance(value, float | int) and abs(value) >= EXACT_IN_DOUBLE


def _sheets(source: TableFile, sheet: str | None) -> dict[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    path = source.path
    try:
        with source.open_seekable() as file:
            _check_workbook_size(file, path)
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


def _check_workbook_size(file: IO[bytes], path: Path) -> None:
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


def read_statistical(request: Request, encoding: str) -> Sheet:
    """A file of Stata, SAS or SPSS, which ReadStat parses. Special missing values, such as .a, are missing."""
    with request.file.open_seekable() as file:
        about = _read_stat(file, request, encoding, metadataonly=True)[1]
        header = about.column_names
        names = choose_columns(header, request)
        width = max(sum(about.variable_storage_width.values()), 1)
        rows = about.number_rows or file.seek(0, io.SEEK_END) // width  # a transport file does not count them
        check_size(rows, len(names), str(request.path))
        stored = _read_stat(file, request, encoding, usecols=[header[place] for place in names])[0]
    if stored.empty:
        raise InputError(f"{request.path} has columns but no rows of data.")
    columns = {}
    for place, name in names.items():
        column = stored[header[place]]
        if pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "empty"):
            shown_as = about.original_variable_types[column.name] or ""
            unit = next((unit for pattern, unit in _TIME_UNITS.items() if re.match(pattern, shown_as)), None)
            single = about.readstat_variable_types[column.name] == "float"
            column = _from_1960(column, unit) if unit else _as_shown(column, single)
        if labels := about.variable_value_labels.get(header[place]):
            column = _labelled(column, labels, name, request)
        columns[place] = column
    frame = pd.DataFrame(columns).set_axis(pd.RangeIndex(1, len(stored) + 1, name="row"))
    return Sheet(under_names(frame, names, request))


def _read_stat(file: BinaryIO, request: Request, encoding: str, **options: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    program, reader = _STATISTICAL[request.file.ending]
    encoding = codecs.lookup(encoding).name
    options["encoding"] = None if encoding == "utf-8" else encoding  # by default, the one that the file declares
    file.seek(0)
    try:
        return getattr(pyreadstat, reader)(file, dates_as_pandas_datetime=True, **options)
    except UnicodeError:
        raise InputError(
            f"The text in {request.path} is not {encoding}. Name its encoding, for example --encoding cp1252."
        ) from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(
            f"{request.path} is not a readable {program} file ({error}). Copy it again, or export it as CSV."
        ) from None


def _as_shown(column: pd.Series, single: bool) -> pd.Series:
    """As the program shows them: Stata's float for 0.3 is not 0.30000001, and SAS's 1 is not 1.0."""
    values = column.to_numpy(float, na_value=np.nan)
    if single:
        values = np.where(values % 1 == 0, values, pa.array(np.float32(values)).cast(pa.string()).cast(pa.float64()))
    return pd.Series(whole_if_possible(values), column.index)


def _from_1960(column: pd.Series, unit: str) -> pd.Series:
    """A longer period is its first day. Stata's year has 52 weeks, of which the last is longer."""
    counts = np.floor(column.to_numpy(float, na_value=np.nan))
    if unit == "W":
        dates = np.datetime64("1960") + (counts // 52).astype("m8[Y]") + (counts % 52 * 7).astype("m8[D]")
    else:
        dates = np.datetime64("1960") + counts.astype(f"m8[{unit}]")
    return pd.Series(dates.astype("M8[us]"), column.index)


def _labelled(column: pd.Series, labels: Mapping[Any, str], name: str, request: Request) -> pd.Series:
    """Codes become their labels. In a column of measurements only a few values have one, and those stay numbers."""
    unanswered = column.isin([code for code, label in labels.items() if _NO_ANSWER.search(key(label))])
    answers, kind = pd.Series(column[~unanswered].dropna().unique()), request.kinds.get(name)
    if kind == "category" or (kind is None and 2 * answers.isin(list(labels)).sum() > len(answers)):
        words = {code: labels.get(code) or spell(code) for code in sorted(column.dropna().unique().tolist())}
        in_order = pd.CategoricalDtype(list(dict.fromkeys(words.values())), ordered=True)
        return column.map(words).astype(in_order if kind else object)
    if unanswered.any():
        request.remarks.notice(
            f"In column {name!r}, {unanswered.sum():,} value(s) are labelled as no answer, and count as missing."
        )
    return column.mask(unanswered)
