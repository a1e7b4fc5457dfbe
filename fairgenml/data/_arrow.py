"""pyarrow's tables and arrays as pandas objects."""

from __future__ import annotations

import sys
from typing import Any

import pandas as pd

from fairgenml._errors import InputError


def is_arrow_table(given: Any) -> bool:
    pyarrow = sys.modules.get("pyarrow")  # whoever has one has imported it
    return pyarrow is not None and isinstance(given, pyarrow.Table | pyarrow.RecordBatch)


def is_arrow_array(given: Any) -> bool:
    pyarrow = sys.modules.get("pyarrow")
    return pyarrow is not None and isinstance(given, pyarrow.Array | pyarrow.ChunkedArray)


def frame_of_arrow(table: Any, what: str) -> pd.DataFrame:
    """Without the columns that only store a DataFrame's index. Rows are numbered from 0, and names may repeat."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    kept = [(name, array) for name, array in zip(table.schema.names, table.columns, strict=True) if name not in index]
    columns = {place: series_of_arrow(array, f"Column {name!r} of {what}") for place, (name, array) in enumerate(kept)}
    return pd.DataFrame(columns, pd.RangeIndex(table.num_rows), copy=False).set_axis([name for name, _ in kept], axis=1)


def series_of_arrow(array: Any, what: str) -> pd.Series:
    """Whole numbers with nulls keep all their digits."""
    import pyarrow

    nullable = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()} if array.null_count else {}
    try:
        return array.to_pandas(
            date_as_object=pyarrow.types.is_dictionary(array.type), types_mapper=nullable.get
        ).rename(None)
    except (pyarrow.ArrowException, ValueError) as error:
        raise InputError(
            f"{what} has the Arrow type {array.type}, which pandas cannot hold ({error}). Cast it to numbers, text or "
            "dates."
        ) from None
