"""Whether a file's column holds numbers or dates, and what its cells would then mean."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairgenml._errors import InputError, listing
from fairgenml._types import Array
from fairgenml.data._inference import MOSTLY, PADDED_CODE
from fairgenml.data._parsing import NOTATIONS, has_short_year, number_meanings
from fairgenml.data._values import NO_NUMBER, key
from fairgenml.data._written import Written, is_plain, meanings
from fairgenml.tables._arrow import as_pandas, as_texts, layout
from fairgenml.tables._plain import Plain, read_plain
from fairgenml.tables._shapes import meanings_by_shape, shapes_of

_SAMPLE = 200  # cells. If four in five of a column are numbers, the chance that half as many of these are is 1e-35
_SERIAL_DATES = (10_000, 73_051)  # a spreadsheet's days from 1927 to 2099


@dataclass(frozen=True)
class Cells(Written):
    """What `Written` asks of each cell in Python is asked here of each shape, so the cells can be millions."""

    shape_codes: Array  # for each cell
    shapes: list[Any]

    def where(self, test: Callable[[Any], object]) -> Array:
        """The cells whose shape passes."""
        return np.array([bool(test(shape)) for shape in self.shapes], bool)[self.shape_codes]

    @cached_property
    def blank(self) -> Array:
        return self.where(is_blank)

    @cached_property
    def understood(self) -> Array:
        return np.asarray(~(np.isnan(self.meanings[:, 0]) & np.isnan(self.meanings[:, 1])))

    @cached_property
    def strays(self) -> list[int]:
        return np.flatnonzero(~self.understood & ~self.blank).tolist()

    @cached_property
    def short_years(self) -> Array:
        return np.flatnonzero(self.understood & self.where(has_short_year)) if self.kind == "date" else np.zeros(0, int)

    @cached_property
    def needs_style(self) -> list[int]:
        pointed = self.where(lambda shape: not isinstance(shape, str) or is_plain(shape, "number"))
        first, second = self.meanings.T
        return np.flatnonzero(((first < second) | (first > second)) & ~pointed).tolist()


def is_blank(cell: Any) -> bool:
    return key(cell) in NO_NUMBER if isinstance(cell, str) else bool(pd.isna(cell))


def read_cells(column: pd.Series, kind: str | None, plain: bool = True) -> Plain | Cells | None:
    """None for a column that is to stay as it is. Without a `kind`, it is whichever most of the cells are."""
    as_text = column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype)
    if kind == "category" or not len(column) or not (as_text or (kind == "date" and column.dtype.kind in "iuf")):
        return None
    for cells in _readings(column, [kind] if kind else list(NOTATIONS), plain):
        if isinstance(cells, Plain):
            return cells
        if kind is None and _has_padded_codes(cells):
            return None
        if kind == "date":
            _check_dates(cells, column.name)
        if kind or cells.sizes[cells.understood].sum() >= max(MOSTLY * cells.sizes[~cells.blank].sum(), 1):
            return cells
    return None


def _readings(column: pd.Series, kinds: list[str], plain: bool) -> Iterator[Plain | Cells]:
    """As each of the kinds that the column could be, by the quickest way."""
    if (texts := as_texts(column)) is None:
        yield from (_of_objects(column, kind) for kind in kinds)
        return
    sample = _sample(texts)
    for kind in kinds:
        if plain and (read := read_plain(texts, sample, kind)):
            yield read
        elif len(kinds) == 1 or _could_be(sample, kind):
            yield _of_texts(texts, kind, repetitive=len(sample.unique()) < len(sample))


def _sample(texts: pa.Array) -> pa.Array:
    """Of the cells that are not empty."""
    offsets = layout(texts)[1]
    filled = offsets[1:] > offsets[:-1]
    count = int(np.count_nonzero(filled))
    places = np.random.default_rng(0).choice(count, min(_SAMPLE, count), replace=False)
    return texts.take(places if count == len(texts) else np.flatnonzero(filled)[places])


def _could_be(sample: pa.Array, kind: str) -> bool:
    """Spares a column of text from being read through. The first few cells mostly show it."""
    present = understood = 0
    for cell in (cell for cell in sample.to_pylist() if not is_blank(cell)):
        present += 1
        understood += not np.isnan(_meanings(cell, kind)).all()
        if understood == 10 or (present == 25 and not understood):
            return bool(understood)
    return present < _SAMPLE / 2 or understood >= MOSTLY / 2 * present


def _of_texts(texts: pa.Array, kind: str, repetitive: bool) -> Cells:
    codes = np.arange(len(texts), dtype=np.int32)
    if repetitive:
        encoded = texts.dictionary_encode()
        codes, texts = encoded.indices.to_numpy(), encoded.dictionary
    shape_codes, shapes = shapes_of(texts, kind)
    found = meanings_by_shape(texts, shape_codes, shapes, kind, partial(_meanings, kind=kind))
    return Cells(kind, codes, as_pandas(texts), found, shape_codes, shapes)


def _of_objects(column: pd.Series, kind: str) -> Cells:
    try:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
    except TypeError:
        raise InputError(
            f"Column {column.name!r} holds lists or records. Spread them over columns of their own."
        ) from None
    cells = distinct.tolist()
    return Cells(kind, codes, cells, np.array([_meanings(cell, kind) for cell in cells]), np.arange(len(cells)), cells)


def _meanings(cell: Any, kind: str) -> tuple[float, float]:
    """As in a DataFrame, except that words such as `true` and `inf` are no numbers here."""
    if is_blank(cell):
        return math.nan, math.nan
    if kind == "date":
        return meanings(cell, kind)
    if isinstance(cell, str):
        first, second = number_meanings(cell)
        return math.nan if first is None else first, math.nan if second is None else second
    return (float(cell) if hasattr(cell, "__float__") else math.nan,) * 2


def _has_padded_codes(cells: Cells) -> bool:
    """A date's shape does not show a leading zero, but a code would be one of its strays."""
    texts = cells.shapes if cells.kind == "number" else (cells.cells[code] for code in cells.strays)
    return any(isinstance(text, str) and PADDED_CODE.fullmatch(text.strip()) for text in texts)


def _check_dates(cells: Cells, name: object) -> None:
    """A spreadsheet's serial number is not read as a date, since it counts from 1900 or from 1904."""
    strays = [cells.cells[code] for code in cells.strays[:1_000]]
    if cells.understood.any():
        strays = [cell for cell in strays if _SERIAL_DATES[0] <= _meanings(cell, "number")[0] < _SERIAL_DATES[1]]
    if strays:
        raise InputError(
            f"Column {name!r} should hold dates, but has {listing(list(dict.fromkeys(strays))[:3])}. "
            "Write them as in 2024-01-31; in a spreadsheet, format the cells as dates."
        )
