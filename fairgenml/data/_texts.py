"""Columns of text as pyarrow holds them: all their bytes in one buffer, and the offset at which each text starts."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._types import Array

TEXT = pa.large_string()
SPACE = r"\s\pZ\x0b\x1c-\x1f\x85"  # what str.strip removes, for a class in a regular expression


def as_texts(column: pd.Series) -> pa.Array | None:
    """None unless every value is text or missing."""
    if not isinstance(column.dtype, pd.StringDtype) and pd.api.types.infer_dtype(column) != "string":
        return None
    return in_one_piece(pa.array(column, TEXT, from_pandas=True))


def in_one_piece(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A single array, in which a missing text is an empty one."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    return texts.fill_null("") if texts.null_count else texts


def layout(texts: pa.Array) -> tuple[Array, Array]:
    """The bytes and the offsets, of which there is one more than there are texts."""
    _, offsets, data = texts.buffers()
    offsets = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8), offsets


def split_at(data: Any, offsets: Array) -> pa.Array:
    """The reverse of `layout`."""
    return pa.Array.from_buffers(TEXT, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def filtered(texts: pa.Array, wanted: Array) -> pa.Array:
    """With no copy, if all are wanted."""
    return texts if wanted.all() else pc.filter(texts, wanted)


def masked(texts: pa.Array, wanted: Array) -> pa.Array:
    """With the others as nulls. It copies no text."""
    data, offsets = layout(texts)
    buffers = np.packbits(wanted, bitorder="little"), offsets, data
    return pa.Array.from_buffers(TEXT, len(texts), list(map(pa.py_buffer, buffers)))


def concatenated(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(
        *(pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, ""))
    )


def matches(texts: pa.Array, expression: str) -> Array:
    """Where a regular expression is found. It is one of RE2, whose `$` is the very end and whose `\\s` is ASCII."""
    return pc.match_substring_regex(texts, expression).to_numpy(zero_copy_only=False)
