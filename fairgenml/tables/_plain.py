"""Columns of plain numbers or ISO 8601 dates, which pyarrow converts by itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._types import Array
from fairgenml.data._values import EXACT_IN_DOUBLE, NO_NUMBER, key
from fairgenml.tables._arrow import layout, matches, split_at

_DOUBTS = 200  # ambiguous cells that stand for a column's others


class Plain(NamedTuple):
    """A column's values, if it is in the `style` that its cells suggest."""

    kind: str
    values: Any
    styles: set[int]  # those that some cell can only be in
    style: int = 0
    doubts: Sequence[str] = ()  # some of any ambiguous cells, and then one that shows the style if any does


def read_plain(texts: pa.Array, sample: pa.Array, kind: str) -> Plain | None:
    """None wherever a cell needs more thought than pyarrow gives it. The `sample` shows what is worth trying."""
    sample = pc.filter(sample, matches(sample, r"\d"))
    if not len(sample) or not matches(sample, r"^[-+\d.,eE]+$" if kind == "number" else r"^\d{4}-\d\d-\d\d").all():
        return None
    data, offsets = layout(texts)
    last = data.take(offsets[1:] - 1)
    present = ((last - np.uint8(ord("0")) < 10) | (last == ord("Z"))) & (offsets[1:] > offsets[:-1])
    if not present.all():
        words = pc.filter(texts, ~present).unique()
        if len(words) > _DOUBTS or not present.any() or any(key(word) not in NO_NUMBER for word in words.to_pylist()):
            return None
        texts = pc.filter(texts, present)
    try:
        return _numbers(texts, sample, present) if kind == "number" else _dates(texts, sample, present)
    except pa.ArrowInvalid:
        return None


def whole_if_possible(values: Array) -> Array:
    whole = all(((part == np.rint(part)) & (np.abs(part) < EXACT_IN_DOUBLE)).all() for part in (values[:100], values))
    return values.astype(np.int64) if whole else values


def _numbers(texts: pa.Array, sample: pa.Array, present: Array) -> Plain | None:
    data, offsets = layout(texts)
    starts, ends = offsets[:-1], offsets[1:]
    zeros = data.take(starts) == ord("0")
    if zeros.any() and (zeros & (ends - starts > 1) & (data.take(starts + 1, mode="clip") >= ord("0"))).any():
        return None  # 007 is a code, and pyarrow would read 0x1F
    style = int(matches(sample, ",").any())
    mark, written = ".,"[style], data[offsets[0] : offsets[-1]]
    marks = _count(written, mark)
    if not marks and matches(sample, r"^-?\d+$").all():
        return Plain("number", _whole_numbers(_cast(texts, sample, pa.int64()), present), set())
    if style and _count(written, "."):
        return None
    values = _cast(_pointed(texts), _pointed(sample), pa.float64()) if style else _cast(texts, sample, pa.float64())
    if not -EXACT_IN_DOUBLE < values.min() <= values.max() < EXACT_IN_DOUBLE:
        return None
    # Only a cell such as 1.234 has a second meaning. Any other with a mark shows the style.
    three = np.flatnonzero(data.take(ends - 4, mode="clip") == ord(mark))
    sizes = np.abs(values[three])
    ambiguous = three[(ends[three] - starts[three] > 4) & (sizes >= 1) & (sizes < 1_000)]
    styles, doubts = {style} if marks > len(ambiguous) else set(), []
    if len(ambiguous):
        doubts = texts.take(ambiguous[:: len(ambiguous) // _DOUBTS + 1]).to_pylist() + [f"0{mark}5"] * len(styles)
    return Plain("number", whole_if_possible(_spread(values, present, np.nan)), styles, style, doubts)


def _count(data: Array, letter: str) -> int:
    """In parts that fit the processor's cache."""
    return sum(int(np.count_nonzero(part == ord(letter))) for part in np.array_split(data, len(data) // 2**18 + 1))


def _pointed(texts: pa.Array) -> pa.Array:
    data, offsets = layout(texts)
    return split_at(data + (data == ord(",")) * np.uint8(ord(".") - ord(",")), offsets)


def _whole_numbers(values: Array, present: Array) -> Any:
    if present.all() or -EXACT_IN_DOUBLE < values.min() <= values.max() < EXACT_IN_DOUBLE:
        return _spread(values, present, np.nan)
    return pd.arrays.IntegerArray(_spread(values, present, 0), ~present)


def _dates(texts: pa.Array, sample: pa.Array, present: Array) -> Plain | None:
    """To the second, and in UTC if they have a time zone."""
    zone = "UTC" if matches(sample, r"[ T].*[Z+-]").any() else None
    moments = _cast(texts, sample, pa.timestamp("us", zone))
    if moments.min() < np.datetime64("0001-01-02"):
        return None
    seconds = (moments.view(np.int64) // 1_000_000 * 1_000_000).view(moments.dtype)
    return Plain("date", _spread(seconds, present, np.datetime64("NaT", "us")), set())


def _cast(texts: pa.Array, sample: pa.Array, to: pa.DataType) -> Array:
    sample.cast(to)  # to fail on every cell of a column is slow
    return texts.cast(to).to_numpy(zero_copy_only=False, writable=True)


def _spread(values: Array, present: Array, missing: Any) -> Array:
    if len(values) == len(present):
        return values
    column = np.full(len(present), missing)
    column[present] = values
    return column


from fairgenml.tables._writing import numbers_if_lossless  # noqa: E402, F401, I001 FORWARD
