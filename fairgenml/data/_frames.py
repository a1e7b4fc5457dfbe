"""Array-likes as pandas objects whose columns have distinct names, and whose rows are known to line up."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from fairgenml._errors import InputError, listing, nearest
from fairgenml._types import Array
from fairgenml.data._values import EXACT_IN_DOUBLE, same_name

_AS_GIVEN = "fairgenml names as given"  # among a frame's attrs


def as_frame(X: Any, what: str = "X", needed: Collection[str] | None = None) -> pd.DataFrame:
    """A table whose column names are text, and differ. Only `needed` columns are refused for a repeated name."""
    return without_repeats(as_table(X, what), what, needed)


def as_table(X: Any, what: str = "X") -> pd.DataFrame:
    """A table whose column names are text, and may repeat; an array's are x0, x1, and so on."""
    if sparse.issparse(X):
        raise InputError(f"{what} is a sparse matrix, which is not supported. Pass {what}.toarray().")
    if is_arrow_table(X):
        frame = _frame_of_arrow(X, what)
    elif has_names(X):
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame({name: X[name].to_numpy() for name in X.columns})
        frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    else:
        array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
        if array.ndim != 2:
            raise InputError(
                f"{what} must be a table of rows and columns, but it has {array.ndim} dimension(s). "
                "Reshape your data: use reshape(-1, 1) for one column, or reshape(1, -1) for one row."
            )
        frame = pd.DataFrame(array, columns=[f"x{position}" for position in range(array.shape[1])])
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise InputError(f"Complex data not supported: split those columns of {what} into real and imaginary parts.")
    return _inferred(frame)


def of_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """A dict of columns as a table."""

    def column(name: Any, values: Any) -> Any:
        if is_arrow_array(values):
            return _series_of_arrow(values, f"Column {name!r}").array
        if isinstance(values, list | tuple) and any(
            type(value) is int and abs(value) >= EXACT_IN_DOUBLE for value in values
        ):
            return np.fromiter(values, object)
        return values

    return pd.DataFrame({name: column(name, values) for name, values in columns.items()})


def as_series(values: Any, what: str) -> pd.Series:
    """One column. `what` is its name in messages."""
    if isinstance(values, pd.Series):
        return values
    if is_arrow_array(values):
        return _series_of_arrow(values, what)
    if is_arrow_table(values):
        values = _frame_of_arrow(values, what)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        given = repr(values) if values is None or isinstance(values, str) else f"of shape {array.shape}"
        raise InputError(f"{what} should be a 1d array with one value a row, but it is {given}.")
    column = pd.Series(array)
    inferred = column.infer_objects()
    return column if inferred.dtype.kind == "f" and _has_long_numbers(inferred) else inferred


def as_numbers(column: pd.Series, what: str) -> Array:
    """Refuse a column in which any value is not a finite number."""
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    bad = ~np.isfinite(numbers) | column.isna().to_numpy()
    if bad.any():
        raise InputError(
            f"{what} is missing or not a finite number in {bad.sum():,} rows, first {listing(column[bad][:1])} at "
            f"{first_place(column.index, bad)}. Drop those rows or fill them in."
        )
    return numbers


def has_names(X: Any) -> bool:
    return hasattr(X, "columns")


def without_repeats(frame: pd.DataFrame, what: str, needed: Collection[str] | None = None) -> pd.DataFrame:
    """Identical columns of one name count once. Others are refused if they are `needed`, as all are by default."""
    if not frame.columns.has_duplicates:
        return frame
    again = frame.columns.duplicated()
    differing = [name for name in frame.columns[again].unique() if not _identical(frame[name])]
    sought = {same_name(name) for name in needed or () if name not in frame.columns}
    if refused := [name for name in differing if needed is None or name in needed or same_name(name) in sought]:
        raise InputError(f"{what} has several columns named {listing(refused)}, which differ. Give each its own name.")
    kept = frame.loc[:, ~again & ~frame.columns.isin(differing)]
    kept.attrs = {_AS_GIVEN: tuple(frame.columns)}
    return kept


def _identical(columns: pd.DataFrame) -> bool:
    first, *others = (column for _, column in columns.items())
    return all(first.equals(other) for other in others)


def find_columns(wanted: Any, frame: pd.DataFrame, what: str) -> list[str]:
    """Column names from one name or several. A whole number that names no column is a position."""
    found = []
    for each in [wanted] if isinstance(wanted, str | int) else wanted:
        if str(each) in frame.columns:
            found.append(str(each))
        elif isinstance(each, int | np.integer) and 0 <= each < len(_by_position(frame)):
            found += find_columns(_by_position(frame)[int(each)], frame, what)
        else:
            raise InputError(f"{what} names {each!r}, which is not a column. {nearest(each, frame.columns)}")
    return list(dict.fromkeys(found))


def _by_position(frame: pd.DataFrame) -> Sequence[str]:
    """The names at the positions that the user knows, which count the repeats."""
    names: Sequence[str] = frame.attrs.get(_AS_GIVEN, frame.columns)
    return names


def one_of(s: Any, sensitive_features: Any) -> Any:
    """Whichever was given."""
    if s is not None and sensitive_features is not None:
        raise InputError("s and sensitive_features are two names for the same thing. Pass only one.")
    return sensitive_features if s is None else s


def names_columns(s: Any, frame: pd.DataFrame) -> bool:
    """Whether `s` lists columns of the frame, and is not itself a column of values."""
    if isinstance(s, str | int):
        return True
    if not isinstance(s, list | tuple | pd.Index) or not all(isinstance(each, str | int) for each in s):
        return False
    distinct = len(set(s)) == len(s)
    return distinct and (len(s) != len(frame) or all(each in frame.columns for each in s))


def sensitive_table(s: Any, frame: pd.DataFrame | None = None) -> pd.DataFrame:
    """The sensitive attributes, one column each, from values or from names of the frame's columns."""
    if frame is not None and names_columns(s, frame):
        return frame[find_columns(s, frame, "s")]
    if isinstance(s, Mapping):
        s = of_columns(s)
    if has_names(s):
        return as_frame(s, "s")
    if not is_arrow_array(s) and np.ndim(s) == 2:
        table = as_frame(s, "s")
        return table.set_axis([f"s{position}" for position in range(table.shape[1])], axis=1)
    column = as_series(s, "s")
    return column.to_frame("s" if column.name is None else str(column.name))


def check_aligned(**parts: Any) -> None:
    """Refuse parts of different lengths, and pandas parts whose indexes differ."""
    given = {name: part for name, part in parts.items() if part is not None}
    lengths = {name: part.shape[0] if hasattr(part, "shape") else len(part) for name, part in given.items()}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"The inputs have different numbers of rows: {counts}. Pass one entry a row in each.")
    indexed = [(name, part.index) for name, part in given.items() if isinstance(part, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise InputError(
                f"The pandas indexes of {indexed[0][0]} and {name} differ, so their rows may not match. Align them "
                f"with {name}.loc[{indexed[0][0]}.index], or pass {name}.to_numpy() to match rows by position."
            )


def indexed_like(original: Any, converted: pd.Series | pd.DataFrame) -> Any:
    """What `check_aligned` should see: an index counts only where the user supplied it."""
    return converted if isinstance(original, pd.Series | pd.DataFrame) else range(len(converted))


def first_place(index: pd.Index, rows: Array) -> str:
    """Where the first of these rows is, such as "line 7" of a file or "index 5" of a table."""
    return f"{index.name or 'index'} {listing(index[rows][:1])}"


def _inferred(frame: pd.DataFrame) -> pd.DataFrame:
    """With the types that its objects have, except where whole numbers would lose digits as floats."""
    inferred = frame.infer_objects()
    for place, (before, after) in enumerate(zip(frame.dtypes, inferred.dtypes, strict=True)):
        if before.kind == "O" and after.kind == "f" and _has_long_numbers(inferred.iloc[:, place]):
            inferred.isetitem(place, frame.iloc[:, place])
    return inferred


def _has_long_numbers(column: pd.Series) -> bool:
    return bool(column.abs().between(EXACT_IN_DOUBLE, np.inf, inclusive="left").any())


def is_arrow_table(given: Any) -> bool:
    return isinstance(given, pa.Table | pa.RecordBatch)


def is_arrow_array(given: Any) -> bool:
    return isinstance(given, pa.Array | pa.ChunkedArray)


def _frame_of_arrow(table: Any, what: str) -> pd.DataFrame:
    """Without the columns that only store a DataFrame's index. Rows are numbered from 0, and names may repeat."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    kept = [(name, array) for name, array in zip(table.schema.names, table.columns, strict=True) if name not in index]
    columns = {place: _series_of_arrow(array, f"Column {name!r} of {what}") for place, (name, array) in enumerate(kept)}
    return pd.DataFrame(columns, pd.RangeIndex(table.num_rows), copy=False).set_axis([name for name, _ in kept], axis=1)


def _series_of_arrow(array: Any, what: str) -> pd.Series:
    """Whole numbers with nulls keep all their digits."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()} if array.null_count else {}
    try:
        return array.to_pandas(date_as_object=pa.types.is_dictionary(array.type), types_mapper=nullable.get).rename(
            None
        )
    except (pa.ArrowException, ValueError) as error:
        raise InputError(
            f"{what} has the Arrow type {array.type}, which pandas cannot hold ({error}). Cast it to numbers, text or "
            "dates."
        ) from None
