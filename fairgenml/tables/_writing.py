"""Tables as CSV in which text stays text."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._types import Array
from fairgenml.tables._arrow import SPACE, TEXT, as_texts, in_one_piece, layout, matches

_FORMULA = rf"^[{SPACE}]*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^[+-]?\d+(\.\d+)?$"
_LIKE_PYTHON = (1e-4, 1e9)  # the sizes of fractions that pyarrow spells as Python does


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front. A tuple becomes JSON."""
    header = [_fields(pd.Series([name], dtype=object)) for name in frame.columns]
    return _lines(header) + _lines([_fields(values) for _, values in frame.items()]) if header else "\r\n"


def _lines(columns: list[pa.Array]) -> str:
    if len(columns) == 1:  # an empty line would be no row
        columns = [pc.replace_substring_regex(columns[0], "^$", '""')]
    data, offsets = layout(_joined(pc.binary_join_element_wise(*columns, pa.scalar(",", TEXT)), "\r\n"))
    return str(data[offsets[0] : offsets[-1]].data, "utf-8")


def _fields(values: pd.Series) -> pa.Array:
    if values.dtype == np.float64:
        return _floats(values.to_numpy())
    if values.dtype.kind in "iu":
        return in_one_piece(pa.array(values).cast(TEXT))
    if values.dtype.kind in "bfM":
        return pa.array(values.astype(str).to_numpy(object), TEXT, mask=values.isna().to_numpy()).fill_null("")
    texts, risky = as_texts(values), np.ones(len(values), bool)
    if texts is None:
        cells = values.astype(object).where(values.notna(), "").tolist()
        texts = pa.array(list(map(_text, cells)), TEXT)
        risky = np.array([isinstance(cell, str) for cell in cells], bool)
    if (formulas := matches(texts, _FORMULA) & risky).any():
        texts = pc.if_else(formulas & ~matches(texts, _SIGNED_NUMBER), _joined("'", texts), texts)
    if (special := matches(texts, r'[,"\r\n]')).any():
        texts = pc.if_else(special, _joined('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
    return texts


def _floats(values: Array) -> pa.Array:
    sizes = np.abs(values)
    unlike = (sizes < _LIKE_PYTHON[0]) | (sizes >= _LIKE_PYTHON[1]) | (values == np.rint(values))
    texts = pa.array(values, from_pandas=True).cast(TEXT).fill_null("")
    return pc.replace_with_mask(texts, unlike, pa.array(list(map(repr, values[unlike].tolist())), TEXT))


def _text(cell: Any) -> str:
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, tuple) else str(cell)


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(
        *(pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, ""))
    )
