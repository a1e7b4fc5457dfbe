"""Users' table files, read as they were saved. A format's reader gives a `Sheet`, whose text then becomes values."""

from __future__ import annotations

import codecs
import math
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._parsing import as_dates, meanings, parse
from fairgenml.data._schema import Column
from fairgenml.data._texts import as_texts, layout, matches
from fairgenml.data._values import EXACT_IN_DOUBLE, PADDED_CODE, means_missing
from fairgenml.data._written import MOSTLY, TableStyle, Written, settle_style, with_centuries
from fairgenml.tables._binary import read_parquet, read_statistical, read_workbook
from fairgenml.tables._files import TableFile
from fairgenml.tables._sheets import Request, Sheet, as_integers, filled, whole_if_possible
from fairgenml.tables._text import read_text

_FLAGS = {"number": ("--decimal", ".", ","), "date": ("--date-order", "mdy", "dmy")}  # each with its two styles
_SAMPLE = 50  # values. If four in five of a column are numbers, the chance that under a quarter of these are is 1e-15
_REPEATS_AMONG, _REPEATING = 2_000, 0.005  # values; if this share of the distinct ones repeats, each is parsed once
_SERIAL_DATES = (10_000, 73_051)  # a spreadsheet's days from 1927 to 2099
_DIGIT = re.compile(r"\d")
_WHOLE = re.compile(r"\s*'?([+-]?\d+)(?:\.0*)?\s*", re.ASCII)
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
        for name, kind in (("decimal", "number"), ("date_order", "date")):
            if (given := getattr(self, name)) not in (None, *_FLAGS[kind][1:]):
                raise InputError(f"{name} must be one of {listing(_FLAGS[kind][1:])}, not {given!r}.")

    def style(self, kind: str) -> int | None:
        """The one that the user has chosen for numbers, or for dates."""
        given = self.decimal if kind == "number" else self.date_order
        return None if given is None else _FLAGS[kind][1:].index(given)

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
    columns as "number", "date" (in UTC), "local date" (by each value's own clock) or "category" (text), and `others`
    says whether to read the unwanted columns. A model's `trained` columns help to settle ambiguous text, as they do in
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
    frame = sheet.frame if request.others else sheet.frame[list(dict.fromkeys(request.wanted))]
    known, columns = {column.name: column for column in trained}, dict(frame.items())
    styles: dict[str, list[tuple[set[int], int | None]]] = {"number": [], "date": []}
    starts_with_value, waiting = {}, []

    def convert(written: Written, table: TableStyle) -> None:
        column = known.get(written.name)
        written = with_centuries(written, column.percentiles if column else None, request.remarks)
        style = _style(written, options, table, column, sheet.delimiter, request.remarks)
        columns[written.name] = _values(written, style)

    for name in frame:
        kind = request.kinds.get(name)
        if kind == "local date":
            columns[name], kind = _without_zones(columns[name]), "date"
        if (written := _read_column(columns[name], kind, request.path)) is None:
            continue
        styles[written.kind].append((written.styles, known[name].style if name in known else None))
        if written.understood.any():
            starts_with_value[name] = written.understood[written.codes[0]]
        if written.ambiguous.any() and not written.styles:  # other columns may show its style
            waiting.append(written)
        else:
            convert(written, TableStyle())
        del written  # which takes more memory than its values
    if not any(starts_with_value.values()):
        _refuse_units(sheet, list(starts_with_value), request.path)
    table = {kind: TableStyle.of(shown) for kind, shown in styles.items()}
    for written in waiting:
        convert(written, table[written.kind])
    return pd.DataFrame(columns, frame.index, copy=False)


def has_zones(column: pd.Series) -> bool:
    """Of a column of dates as text."""
    return (texts := as_texts(column)) is not None and bool(matches(texts, _ZONE).any())


def _without_zones(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None)
    column = column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column
    if (texts := as_texts(column)) is None:
        return column.map(lambda value: re.sub(_ZONE, r"\1", value) if isinstance(value, str) else value)
    local = pd.arrays.ArrowStringArray(pc.replace_substring_regex(texts, _ZONE, r"\1"))
    return pd.Series(local, column.index, name=column.name)


def _read_column(column: pd.Series, kind: str | None, path: Path) -> Written | None:
    """None for a column that is to stay as it is. Without a `kind`, it is whichever most of the values are."""
    is_text = column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype)
    if kind == "category" or not len(column) or not (is_text or (kind == "date" and column.dtype.kind in "iuf")):
        return None
    texts = as_texts(column)
    if kind is not None:
        written = _written(column, texts, kind, path)
        if kind == "date":
            _refuse_serial_dates(written)
        return written
    sample = [] if texts is None else _sample(texts)
    for each in _FLAGS:
        if not _could_be(sample, each):
            continue
        written = _written(column, texts, each, path)
        if any(isinstance(text, str) and PADDED_CODE.fullmatch(text.strip()) for text in written.patterns.distinct):
            return None
        if written.share_understood >= MOSTLY:
            return written
    return None


def _sample(texts: pa.Array) -> list[str]:
    """Random values that are not empty, and more than `_SAMPLE`, since some may be words for "missing"."""
    starts = layout(texts)[1]
    rows = np.flatnonzero(starts[1:] > starts[:-1])
    drawn = np.random.default_rng(0).choice(len(rows), min(4 * _SAMPLE, len(rows)), replace=False)
    return list(texts.take(rows[drawn]).to_pylist())


def _could_be(sample: Sequence[str], kind: str) -> bool:
    """False spares a column of words from being parsed."""
    present = understood = 0
    for text in sample:
        if not all(map(math.isnan, meanings(text, kind))):
            present, understood = present + 1, understood + 1
        elif not means_missing(text):
            present += 1
        if understood > _SAMPLE / 4 or present == _SAMPLE:
            return understood > _SAMPLE / 4
    return True


def _written(column: pd.Series, texts: pa.Array | None, kind: str, path: Path) -> Written:
    """As in a DataFrame, except that words such as `true` and `inf` stay words: they may be labels or groups."""
    if texts is None:
        try:
            codes, distinct = pd.factorize(column.astype(object).where(column.notna(), ""))
        except TypeError:
            raise InputError(
                f"Column {column.name!r} holds lists or records. Spread them over columns of their own."
            ) from None
        values = distinct.tolist()
        given = np.fromiter(values, object)
    else:
        codes, values = np.arange(len(texts), dtype=np.int32), texts
        counts = texts.take(codes[:: len(codes) // _REPEATS_AMONG + 1]).value_counts().field("counts").to_numpy()
        if (counts > 1).mean() > _REPEATING:
            encoded = texts.dictionary_encode()
            codes, values = encoded.indices.to_numpy(), encoded.dictionary
        given = pd.arrays.ArrowStringArray(values)
    found, patterns = parse(values, kind)
    if any(words := [isinstance(each, str) and not _DIGIT.search(each) for each in patterns.distinct]):
        found[patterns.spread(words)] = np.nan
    return Written(str(column.name), kind, given, codes, found, patterns, file=(path, column.index))


def _refuse_serial_dates(written: Written) -> None:
    """A spreadsheet's serial number is not read as a date, since it counts from 1900 or from 1904."""
    strays = list(written.given[written.strays[:1_000]])
    if written.understood.any():
        strays = [value for value in strays if _SERIAL_DATES[0] <= meanings(value, "number")[0] < _SERIAL_DATES[1]]
    if strays:
        raise InputError(
            f"Column {written.name!r} should hold dates, but has {listing(list(dict.fromkeys(strays))[:3])}. "
            "Write them as in 2024-01-31; in a spreadsheet, format the cells as dates."
        )


def _style(
    written: Written,
    options: FileOptions,
    table: TableStyle,
    trained: Column | None,
    delimiter: str | None,
    remarks: Remarks,
) -> int:
    """The one that the user has chosen; or else as in a DataFrame, except that a flag is the remedy for doubt."""
    (flag, *spelt), style = _FLAGS[written.kind], options.style(written.kind)
    if style is not None and 1 - style in written.styles:
        raise InputError(
            f"In column {written.title}, {written.example(1 - style)} does not fit {flag} {spelt[style]} "
            "Correct the cell or the option."
        )
    written.check_consistent()
    if style is None and not written.ambiguous.any():
        style = min(written.styles, default=0)
    if style is None:
        seen = trained or Column(written.name, written.kind)
        style = settle_style(
            written, table, remarks, trained=seen.style, percentiles=seen.percentiles, assume_point=delimiter == ","
        )
    if style is None:
        raise InputError(f"{written.doubt()}. Say which with {flag} {spelt[0]} or {flag} {spelt[1]}")
    return style


def _values(written: Written, style: int) -> Any:
    """For each row. Stray words stay as they are, so that `fit` and `predict` can report them."""
    meant = written.meanings[:, style]
    values = as_dates(meant).astype("datetime64[us]") if written.kind == "date" else whole_if_possible(meant)
    if len(written.strays):
        objects = (values if written.kind == "date" else meant).astype(object)
        objects[~written.understood] = None
        objects[written.strays] = np.asarray(written.given[written.strays], object)
        long = _long_whole_numbers(written, meant)
        objects[list(long)] = list(long.values())
        return objects[written.codes]
    if (np.abs(meant) >= EXACT_IN_DOUBLE).any() and not (np.isinf(meant) | (np.floor(meant) < meant)).any():
        values = _exactly(written, meant)
    return values[written.codes]


def _exactly(written: Written, meant: Array) -> Any:
    """Whole numbers with all their digits: as integers if they fit, and else as text."""
    if isinstance(written.given, pd.arrays.ArrowStringArray):
        with suppress(pa.ArrowInvalid):  # they are mostly bare digits
            return as_integers(pc.if_else(written.understood, pa.array(written.given), None).cast(pa.int64()))
    if not (long := _long_whole_numbers(written, meant)):
        return meant
    whole = [None if math.isnan(each) else long.get(place, int(each)) for place, each in enumerate(meant.tolist())]
    try:
        return as_integers(pa.array(whole, pa.int64()))
    except OverflowError:
        return np.array([None if each is None else str(each) for each in whole], object)


def _long_whole_numbers(written: Written, meant: Array) -> dict[int, int]:
    """By their positions, those that are written out in more digits than a double holds."""
    long = np.flatnonzero(np.isfinite(meant) & (np.abs(meant) >= EXACT_IN_DOUBLE)).tolist()
    return {place: int(found[1]) for place in long if (found := _WHOLE.fullmatch(str(written.given[place])))}


def _refuse_units(sheet: Sheet, typed: Sequence[str], path: Path) -> None:
    """A first row with no value in the `typed` columns, but words or dashes, is part of the header."""
    frame = sheet.frame
    if frame.empty:
        return
    first = [frame[name].iloc[0] for name in typed] if len(typed) > 1 else []
    units = [value for value in first if isinstance(value, str) and not means_missing(value)]
    if not units and _dashes_are_units(sheet, typed):
        units = list(filter(_is_dash, sheet.first))
    if units:
        raise InputError(
            f"{path}, {frame.index.name} {frame.index[0]} looks like units or a second header, not a case: "
            f"{listing(units, 4)}. Delete it."
        )


def _dashes_are_units(sheet: Sheet, typed: Sequence[str]) -> bool:
    """A dash also marks a missing value, but then the row has something else to show, or dashes recur below it."""
    frame, rest = sheet.frame, [value for value in sheet.first if not _is_dash(value)]
    if not filled(rest):
        return True
    dashed = [name for name, value in frame.iloc[0].items() if _is_dash(value)]
    no_values = all(isinstance(value, str) and not _DIGIT.search(value) for value in rest)
    widespread = len(dashed) == frame.shape[1] or (len(typed) > 1 and any(name in dashed for name in typed))
    recurs = any((frame[name] == frame[name].iloc[0]).sum() > 1 for name in dashed)
    return no_values and widespread and not recurs


def _is_dash(value: Any) -> bool:
    return isinstance(value, str) and bool(_DASH.fullmatch(value))
