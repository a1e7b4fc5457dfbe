"""Users' table files, read as they were saved."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml._types import Array
from fairgenml.data._frames import as_frame
from fairgenml.data._inference import MOSTLY, PADDED_CODE
from fairgenml.data._schema import Column
from fairgenml.data._spellings import CURRENCY, NOTATIONS, Meanings
from fairgenml.data._styles import Shown, settle
from fairgenml.data._values import NO_NUMBER, key
from fairgenml.data._written import Written, as_days
from fairgenml.tables._sheets import read_parquet, read_text, read_workbook


@dataclass(frozen=True)
class FileOptions:
    """What a user says about a file that cannot be told from its content."""

    encoding: str = "utf-8"
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None


@dataclass
class _Reading:
    """A column's distinct cells, with what each would mean as a number or a date."""

    kind: str
    codes: Array
    cells: list[Any]
    meanings: list[Meanings]

    def styles(self) -> set[int]:
        """The styles that some cell can only be in."""
        return {int(first is None) for first, second in self.meanings if (first is None) != (second is None)}

    def ambiguous(self) -> int | None:
        return next((code for code, pair in enumerate(self.meanings) if None not in pair and pair[0] != pair[1]), None)

    def written(self) -> Written:
        meanings = self.meanings if self.kind == "number" else [tuple(map(as_days, pair)) for pair in self.meanings]
        return Written(self.kind, self.codes, self.cells, np.array(meanings, float))


def read_table(
    path: str | os.PathLike[str],
    wanted: Sequence[str],
    options: FileOptions,
    remarks: Remarks,
    *,
    kinds: Mapping[str, str] | None = None,
    others: bool = True,
    trained: Sequence[Column] = (),
) -> pd.DataFrame:
    """A CSV, TSV, Parquet or Excel file, indexed by its own line or row numbers.

    The `wanted` columns must be there, in any case or spacing; they show which row is the header. `kinds` fixes
    columns as "number", "date" or "category" (text), and `others` says whether to keep the unwanted columns.
    A model's `trained` columns help to settle ambiguous cells, as they do in a DataFrame.
    """
    path, delimiter = Path(path).expanduser(), None
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.suffix.lower() in (".parquet", ".pq"):
        frame = read_parquet(path)
    elif path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        frame = read_workbook(path, wanted, options.sheet, remarks)
    else:
        frame, delimiter = read_text(path, wanted, options.encoding, remarks)
    frame = _with_names(as_frame(frame, str(path)), wanted, path)
    frame = frame if others else frame[list(dict.fromkeys(wanted))]
    readings = {name: reading for name in frame if (reading := _read(frame[name], (kinds or {}).get(name)))}
    _refuse_units(frame, list(readings.values()), path)
    columns, known = {name: frame[name] for name in frame}, {column.name: column for column in trained}
    for kind, chosen in (("number", options.decimal), ("date", options.date_order)):
        alike = {name: reading for name, reading in readings.items() if reading.kind == kind}
        as_trained = {name: known.get(name, Column(name, kind)) for name in alike}
        shown = Shown.by((reading.styles(), as_trained[name].style) for name, reading in alike.items())
        for name, reading in alike.items():
            if chosen is None:
                # Where commas separate fields, a point is a decimal point.
                style = _style(reading, as_trained[name], shown, delimiter == ",", frame[name], path, remarks)
            else:
                style = NOTATIONS[kind].styles.index(chosen)
            columns[name] = _convert(reading, style, frame[name], path)
    return pd.DataFrame(columns)


def _with_names(frame: pd.DataFrame, wanted: Sequence[str], path: Path) -> pd.DataFrame:
    renamed = {}
    for name in dict.fromkeys(name for name in wanted if name not in frame.columns):
        alike = [column for column in frame.columns if key(column) == key(name) and column not in wanted]
        if len(alike) != 1:
            unused = [column for column in frame.columns if column not in wanted]
            raise InputError(f"{path} has no column {name!r}. {nearest(name, unused or frame.columns)}")
        renamed[alike[0]] = name
    return frame.rename(columns=renamed)


def _refuse_units(frame: pd.DataFrame, readings: list[_Reading], path: Path) -> None:
    """A first row that has words, and no value, in the columns of numbers and dates is part of the header."""
    typed = [reading for reading in readings if any(pair != (None, None) for pair in reading.meanings)]
    first = [(reading.cells[reading.codes[0]], reading.meanings[reading.codes[0]]) for reading in typed]
    words = [cell for cell, _ in first if isinstance(cell, str) and key(cell) not in NO_NUMBER]
    if len(first) > 1 and words and all(pair == (None, None) for _, pair in first):
        raise InputError(
            f"{path}, {frame.index.name} {frame.index[0]} looks like units or a second header, not a case: "
            f"{listing(words, 4)}. Delete it."
        )


def _read(column: pd.Series, kind: str | None) -> _Reading | None:
    """None for a column that is to stay as it is."""
    if kind == "category" or column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    try:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
    except TypeError:
        raise InputError(
            f"Column {column.name!r} holds lists or records. Spread them over columns of their own."
        ) from None
    cells, sizes = list(distinct), np.bincount(codes)
    present = np.array([not pd.isna(cell) and key(cell) not in NO_NUMBER for cell in cells])
    if kind is None and any(isinstance(cell, str) and PADDED_CODE.fullmatch(cell.strip()) for cell in cells):
        return None
    for candidate in [kind] if kind else NOTATIONS:
        meanings = [
            _meanings(cell, candidate) if there else (None, None) for cell, there in zip(cells, present, strict=True)
        ]
        understood = sizes[[pair != (None, None) for pair in meanings]].sum()
        if kind == "date" and present.any() and not understood:
            raise InputError(
                f"Column {column.name!r} should hold dates, but has {listing(np.array(cells, object)[present], 3)}. "
                "Write them as in 2024-01-31; in a spreadsheet, format the cells as dates."
            )
        if kind or understood >= max(MOSTLY * sizes[present].sum(), 1):
            return _Reading(candidate, codes, cells, meanings)
    return None


def _meanings(cell: Any, kind: str) -> Meanings:
    if isinstance(cell, str):
        return NOTATIONS[kind].meanings(cell)
    if kind == "date":
        return (pd.Timestamp(cell),) * 2 if hasattr(cell, "year") else (None, None)
    return (float(cell),) * 2 if hasattr(cell, "__float__") else (None, None)


def _style(
    reading: _Reading, trained: Column, shown: Shown, plain: bool, column: pd.Series, path: Path, remarks: Remarks
) -> int:
    """As in a DataFrame, except that a column in two styles is refused."""
    notation, own, doubtful = NOTATIONS[reading.kind], reading.styles(), reading.ambiguous()
    if len(own) == 2:
        codes = [
            next(
                code
                for code, pair in enumerate(reading.meanings)
                if pair[1 - style] is None and pair[style] is not None
            )
            for style in (0, 1)
        ]
        examples = " but ".join(f"{reading.cells[code]!r} on {_place(reading, code, column)}" for code in codes)
        raise InputError(
            f"Column {column.name!r} of {path} mixes two ways to write {reading.kind}s: {examples}. Use one."
        )
    if doubtful is None:
        return min(own, default=0)
    style = settle(trained.name, reading.written(), shown, remarks, trained.style, trained.percentiles, plain)
    if style is not None:
        return style
    first, second = (
        str(meaning).removesuffix(" 00:00:00").removesuffix(".0") for meaning in reading.meanings[doubtful]
    )
    raise InputError(
        f"In column {column.name!r} of {path}, {reading.cells[doubtful]!r} on {_place(reading, doubtful, column)} "
        f"could mean {first} or {second}. Say which with {notation.option} {notation.styles[0]} "
        f"or {notation.option} {notation.styles[1]}"
    )


def _convert(reading: _Reading, style: int, column: pd.Series, path: Path) -> pd.Series:
    """Stray words stay as they are, for the schema to report."""
    notation, values = NOTATIONS[reading.kind], []
    currencies = set()
    for code, (cell, pair) in enumerate(zip(reading.cells, reading.meanings, strict=True)):
        if pair[style] is None and pair[1 - style] is not None:
            raise InputError(
                f"In column {column.name!r} of {path}, {cell!r} on {_place(reading, code, column)} does not fit "
                f"{notation.option} {notation.styles[style]} Correct the cell or the option."
            )
        if pair[style] is not None and isinstance(cell, str):
            currencies.update(CURRENCY.findall(cell))
        missing = pair[style] is None and (pd.isna(cell) or key(cell) in NO_NUMBER)
        values.append(None if missing else cell if pair[style] is None else pair[style])
    if len(currencies) > 1:
        raise InputError(
            f"Column {column.name!r} of {path} mixes the currencies {listing(sorted(currencies))}. Use one."
        )
    typed = pd.Series(
        values, dtype=None if any(isinstance(value, str) for value in values) or reading.kind == "date" else float
    )
    if typed.dtype.kind == "f" and ((typed % 1 == 0) & (typed.abs() < 2**53)).all():
        typed = typed.astype(int)
    return typed.take(reading.codes).set_axis(column.index)


def _place(reading: _Reading, code: int, column: pd.Series) -> str:
    return f"{column.index.name} {column.index[(reading.codes == code).argmax()]}"
