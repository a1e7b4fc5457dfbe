"""Columns of text in pyarrow's layout: all their bytes in one buffer, and the offset at which each cell starts."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._types import Array

TEXT = pa.large_string()
SPACE = r"\s\pZ\x0b\x1c-\x1f\x85"  # what str.strip removes, for a class in a pattern


def as_texts(column: pd.Series) -> pa.Array | None:
    """None unless every cell is text or missing."""
    if not isinstance(column.dtype, pd.StringDtype) and pd.api.types.infer_dtype(column) != "string":
        return None
    return in_one_piece(pa.array(column, TEXT, from_pandas=True))


def in_one_piece(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    """And with missing cells as empty ones."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    return texts.fill_null("") if texts.null_count else texts


def as_pandas(texts: pa.Array | pa.ChunkedArray) -> Any:
    return pd.arrays.ArrowStringArray(texts)


def split_at(data: Any, offsets: Array) -> pa.Array:
    return pa.Array.from_buffers(TEXT, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def layout(texts: pa.Array) -> tuple[Array, Array]:
    """The bytes and the offsets, of which there is one more than there are cells."""
    _, offsets, data = texts.buffers()
    offsets = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8), offsets


def joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(
        *(pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, ""))
    )


def literal(text: str) -> str:
    """A pattern for RE2 of just this text."""
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)


def matches(texts: pa.Array, pattern: str) -> Array:
    """Where a pattern is found. It is in the syntax of RE2, whose `$` is the very end and whose `\\s` is ASCII."""
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
