"""Tables as CSV, Parquet or a workbook, in which text stays text."""

from __future__ import annotations

import datetime
import io
import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._texts import SPACE, TEXT, as_texts, concatenated, in_one_piece, layout, matches
from fairgenml.tables._files import FORMATS, MAYBE_TEXT, TableFile
from fairgenml.tables._sheets import as_integers

_DELIMITERS = dict.fromkeys((".csv", ".out", ".tmp", *MAYBE_TEXT), ",") | {".tsv": "\t", ".tab": "\t"}
_TYPED = (".parquet", ".pq", ".xlsx")
_LIKE_PYTHON = (1e-4, 1e9)  # the sizes of fractions that pyarrow spells as Python does
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LETTERS, _CELL_DIGITS = 1_048_575, 16_384, 32_767, 15  # Excel's, less the header
_NOT_IN_A_CELL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_NO_WORKBOOK = "Write .csv or .parquet instead."
_FORMULA = rf"^'*([{SPACE}]*[=+\-@]|[\t\r])"  # also behind apostrophes of its own, so that those survive
_HARMLESS = r"^'*([+-][+\-/]*|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?)$"  # signs alone, or a number


def check_output(path: Path, rows: int = 0, columns: int = 0) -> None:
    """Refuse a name that promises a format which is not written, or which cannot hold a table of this size."""
    file = TableFile.named(path)
    if file.ending not in _DELIMITERS and (file.packing or file.ending not in _TYPED):
        raise InputError(
            f"{path.name} promises a format, {file.ending}{file.packing}, that is not written. End the name in .csv, "
            ".tsv, .csv.gz, .parquet or .xlsx."
        )
    for count, limit, unit in ((rows, _SHEET_ROWS, "rows"), (columns, _SHEET_COLUMNS, "columns")):
        if file.ending == ".xlsx" and count > limit:
            raise InputError(f"A workbook holds {limit:,} {unit}, and {path.name} would have {count:,}. {_NO_WORKBOOK}")


def check_folder(path: Path) -> None:
    """Refuse a file's name for a new folder of results."""
    if not path.is_dir() and (
        path.is_file() or path.suffix.lower() in (*FORMATS, ".json", ".html", ".md", ".tex", ".pdf")
    ):
        raise InputError(f"--out is a folder for several files, but {path} is the name of a file. Choose another.")


def keeps_types(path: Path) -> bool:
    return TableFile.named(path).ending in _TYPED


def to_file(frame: pd.DataFrame, path: Path) -> bytes:
    """The content that a file of this name promises."""
    check_output(path, *frame.shape)
    file = TableFile.named(path)
    if file.format == "text":
        return file.packed(to_csv(frame, _DELIMITERS[file.ending]).encode())
    return _to_workbook(frame) if file.format == "workbook" else _to_parquet(frame)


def to_csv(frame: pd.DataFrame, delimiter: str = ",") -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front. A tuple becomes JSON.

    Otherwise it is what `DataFrame.to_csv` gives, in a fifth of the time. pyarrow's own writer quotes all text.
    """
    if not frame.shape[1]:
        return "\r\n"
    header = [pd.Series([name], dtype=object) for name in frame.columns]
    return _lines(header, delimiter) + _lines([values for _, values in frame.items()], delimiter)


def _lines(columns: list[pd.Series], delimiter: str) -> str:
    fields = [_fields(values, delimiter) for values in columns]
    if len(fields) == 1:  # an empty line would be no row
        fields = [pc.replace_substring_regex(fields[0], "^$", '""')]
    data, offsets = layout(concatenated(pc.binary_join_element_wise(*fields, pa.scalar(delimiter, TEXT)), "\r\n"))
    return str(data[offsets[0] : offsets[-1]].data, "utf-8")


def _fields(values: pd.Series, delimiter: str) -> pa.Array:
    if values.dtype == np.float64:
        return _floats(values.to_numpy())
    if values.dtype.kind in "iu":
        return in_one_piece(pa.array(values).cast(TEXT))
    if values.dtype.kind in "bfM":
        return pa.array(values.astype(str).to_numpy(object), TEXT, mask=values.isna().to_numpy()).fill_null("")
    if (texts := as_texts(values)) is None:
        texts = pa.array(list(map(_text, values.astype(object).where(values.notna(), "").tolist())), TEXT)
    texts = _guarded(texts)
    if (special := matches(texts, rf'[{delimiter}"\r\n]')).any():
        texts = pc.if_else(special, concatenated('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
    return texts


def _floats(values: Array) -> pa.Array:
    sizes = np.abs(values)
    unlike = (sizes < _LIKE_PYTHON[0]) | (sizes >= _LIKE_PYTHON[1]) | (values == np.rint(values))
    texts = pa.array(values, from_pandas=True).cast(TEXT).fill_null("")
    return pc.replace_with_mask(texts, unlike, pa.array(list(map(repr, values[unlike].tolist())), TEXT))


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, tuple) else str(value)


def _to_parquet(frame: pd.DataFrame) -> bytes:
    """A column of Parquet has one type, so one that mixes them, or is empty, becomes text."""
    untyped = [name for name in frame if pd.api.types.infer_dtype(frame[name]) in ("mixed", "mixed-integer", "empty")]
    texts = {name: frame[name].map(_text, na_action="ignore").astype("string") for name in untyped}
    return bytes(frame.assign(**texts).to_parquet(index=False))


def _to_workbook(frame: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    columns = [_storable(values) for _, values in frame.items()]
    book, buffer = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        """Left to itself, openpyxl takes =x for a formula and #N/A for an error, and rounds to 16 digits."""
        if not isinstance(value, str | float):
            return value
        typed = WriteOnlyCell(sheet, str(value))
        typed.data_type = "s" if isinstance(value, str) else "n"
        return typed

    for row in zip(*columns, strict=True):
        sheet.append(list(map(cell, row)))
    book.save(buffer)
    return buffer.getvalue()


def _storable(column: pd.Series) -> list[Any]:
    """Its name and its values. What Excel would alter, such as a long number or a time with a zone, becomes text."""

    def stored(value: Any) -> Any:
        if isinstance(value, datetime.date):
            fits = value.year >= 1900 and getattr(value, "tzinfo", None) is None
        else:
            fits = math.isfinite(value) if isinstance(value, float) else isinstance(value, int)
            fits = fits and not (isinstance(value, int) and abs(value) >= 10**_CELL_DIGITS)
        return value if fits else _text(value) or None

    values = list(map(stored, [column.name, *column.astype(object).where(column.notna(), "").tolist()]))
    texts = pa.array([value if isinstance(value, str) else "" for value in values], TEXT)
    if (bad := matches(texts, _NOT_IN_A_CELL) | (pc.utf8_length(texts).to_numpy() > _CELL_LETTERS)).any():
        raise InputError(
            f"A workbook cannot hold case {bad.argmax():,} of column {column.name!r}, which has a control character or "
            f"more than {_CELL_LETTERS:,} letters. {_NO_WORKBOOK}"
        )
    return values


def numbers_if_lossless(column: pd.Series) -> Any:
    """For a column of text: 7 and 0.25 are numbers, but 007 and 1.10 may be codes."""
    if (texts := as_texts(column)) is None:
        return column
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            numbers = texts.cast(kind)
            same = numbers.cast(TEXT).equals(pc.replace_substring_regex(texts, r"\.0$", ""))
            if same and pc.all(pc.is_finite(numbers)).as_py():
                return as_integers(numbers) if kind == pa.int64() else numbers.to_numpy(zero_copy_only=False)
    return column


def _guarded(texts: pa.Array) -> pa.Array:
    """With the apostrophe that keeps a spreadsheet from running text as a formula."""
    risky = _risky(texts)
    return pc.if_else(risky, concatenated("'", texts), texts) if risky.any() else texts


def unguarded(texts: pa.Array) -> pa.Array:
    """Reading takes off just the apostrophes that writing adds."""
    marked = pc.starts_with(texts, "'").to_numpy(zero_copy_only=False)
    return pc.if_else(marked & _risky(texts), pc.utf8_slice_codeunits(texts, 1), texts) if marked.any() else texts


def _risky(texts: pa.Array) -> Array:
    risky = matches(texts, _FORMULA)
    return np.asarray(risky & ~matches(texts, _HARMLESS)) if risky.any() else risky
