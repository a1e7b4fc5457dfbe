"""Whether a file's column holds numbers or dates, and what its cells would then mean."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._errors import InputError, listing
from fairgenml._types import Array
from fairgenml.data._inference import MOSTLY, PADDED_CODE
from fairgenml.data._spellings import NOTATIONS, has_short_year, number_meanings
from fairgenml.data._values import NO_NUMBER, key
from fairgenml.data._written import Written, meanings
from fairgenml.tables._arrow import as_pandas, as_texts, layout, matches
from fairgenml.tables._rows import EXACT
from fairgenml.tables._shapes import meanings_by_shape, shapes_of

_SAMPLE = 200  # cells. If four in five of a column are numbers, the chance that half as many of these are is 1e-35
_ONLY_A_POINT = r"^-?(0|\d{4,})?\.\d+$|\.(\d\d?|\d{4,})([eE]|$)"  # unlike 1.234
_SERIAL_DATES = (10_000, 73_051)  # a spreadsheet's days from 1927 to 2099


class Plain(NamedTuple):
    """A column that pyarrow has read as numbers, and that can mean nothing else."""

    values: Any
    styles: set[int]
    kind: str = "number"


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
        pointed = self.where(lambda shape: not math.isnan(meanings(shape, "number", spellings=False)[0]))
        first, second = self.meanings.T
        return np.flatnonzero(((first < second) | (first > second)) & ~pointed).tolist()


def is_blank(cell: Any) -> bool:
    return key(cell) in NO_NUMBER if isinstance(cell, str) else bool(pd.isna(cell))


def read_cells(column: pd.Series, kind: str | None, decimal: str | None) -> Plain | Cells | None:
    """None for a column that is to stay as it is. Without a `kind`, it is whichever most of the cells are."""
    as_text = column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype)
    if kind == "category" or not len(column) or not (as_text or (kind == "date" and column.dtype.kind in "iuf")):
        return None
    candidates, texts = [kind] if kind else list(NOTATIONS), as_texts(column)
    if texts is None:
        read = partial(_of_objects, column)
    else:
        sample = _sample(texts)
        if "number" in candidates and (plain := _plain(texts, sample, decimal)):
            return plain
        candidates = [each for each in candidates if kind or _could_be(sample, each)]
        read = partial(_of_texts, texts, len(sample.unique()) < len(sample) * 0.95)
    for cells in map(read, candidates):
        if kind is None and cells.kind == "number" and any(map(_is_padded, cells.shapes)):
            return None
        if kind == "date":
            _check_dates(cells, column.name)
        if kind or cells.sizes[cells.understood].sum() >= max(MOSTLY * cells.sizes[~cells.blank].sum(), 1):
            return cells
    return None


def _sample(texts: pa.Array) -> pa.Array:
    """Of the cells that are not empty."""
    places = np.flatnonzero(np.diff(layout(texts)[1]))
    return texts.take(np.random.default_rng(0).choice(places, min(_SAMPLE, len(places)), replace=False))


def _could_be(sample: pa.Array, kind: str) -> bool:
    """Spares a column of text from being read through. The first few cells mostly show it."""
    present = understood = 0
    for cell in (cell for cell in sample.to_pylist() if not is_blank(cell)):
        present += 1
        understood += not np.isnan(_meanings(cell, kind)).all()
        if understood == 20 or (present == 25 and not understood):
            return bool(understood)
    return present < _SAMPLE / 2 or understood >= MOSTLY / 2 * present


def _plain(texts: pa.Array, sample: pa.Array, decimal: str | None) -> Plain | None:
    """None wherever a cell needs more thought than pyarrow gives it."""
    words = sample.filter(~matches(sample, r"\d")).unique()
    if not all(map(is_blank, words.to_pylist())):
        return None
    data, offsets = layout(texts)
    present = np.diff(offsets) > 0
    if len(words):
        present &= ~pc.is_in(texts, words).to_numpy(zero_copy_only=False)
        sample = sample.filter(pc.invert(pc.is_in(sample, words)))
    whole = matches(sample, r"^-?\d+$").all()
    if not len(sample) or not (whole or (decimal != "," and matches(sample, _ONLY_A_POINT).any())):
        return None
    starts = offsets[:-1][np.diff(offsets) > 1]
    if (data[starts[data[starts] == ord("0")] + 1] != ord(".")).any():  # 007 is a code, and pyarrow reads 0x1F
        return None
    try:
        sample.cast(pa.float64())  # to fail on a whole column is slow
        numbers = (texts if present.all() else texts.filter(present)).cast(pa.int64() if whole else pa.float64())
    except pa.ArrowInvalid:
        return None
    found = numbers.to_numpy(zero_copy_only=False, writable=True)
    if not whole and not (np.abs(found) < EXACT).all():
        return None
    if not present.all():
        values = np.zeros(len(texts), found.dtype)
        values[present] = found
        long = found.max() >= EXACT or found.min() <= -EXACT
        found = pd.arrays.IntegerArray(values, ~present) if long else np.where(present, values, np.nan)
    return Plain(found if whole else whole_if_possible(found), set() if whole else {0})


def whole_if_possible(values: Array) -> Array:
    whole = all(((part == np.rint(part)) & (np.abs(part) < EXACT)).all() for part in (values[:100], values))
    return values.astype(np.int64) if whole else values


def _of_texts(texts: pa.Array, repetitive: bool, kind: str) -> Cells:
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


def _is_padded(shape: Any) -> bool:
    return isinstance(shape, str) and bool(PADDED_CODE.fullmatch(shape.strip()))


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
