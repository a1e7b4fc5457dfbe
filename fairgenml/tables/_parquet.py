"""A Parquet file, or a folder of them as Spark, Dask and Hive write it."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import dataset as ds

from fairgenml._errors import InputError, listing
from fairgenml.data._limits import check_size
from fairgenml.data._values import EXACT_IN_DOUBLE
from fairgenml.tables._arrow import TEXT
from fairgenml.tables._header import Request, choose_columns
from fairgenml.tables._rows import Sheet, under_names

_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def read_parquet(request: Request) -> Sheet:
    path = request.path
    try:
        dataset = _folder(path) if path.is_dir() else ds.dataset(path, format="parquet")
        rows, pandas = dataset.count_rows(), dataset.schema.pandas_metadata or {}
        header, ranges = _header(dataset.schema.names, pandas.get("index_columns", []), rows)
        names = choose_columns(header, request)
        check_size(rows, len(names), str(path))
        table = dataset.to_table([header[place] for place in names if header[place] not in ranges])
        kept = {header[place] for place, name in names.items() if request.kinds.get(name) == "category"}
        frame = _to_pandas(table, pandas, kept, rows).assign(**ranges)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # pyarrow reports a damaged file as an OSError with no number
            raise
        raise InputError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None
    frame = frame[[header[place] for place in names]].set_axis(list(names), axis=1)
    return Sheet(under_names(frame.set_axis(pd.RangeIndex(1, rows + 1, name="row")), names, request))


def _folder(path: Path) -> ds.Dataset:
    """Its parts in the order of their numbers. A partition's values stay text, since 007 may be a code."""
    for log, owner in _LOGS.items():
        if (path / log).exists():
            raise InputError(f"{path} is a {owner} table, whose files also hold deleted rows. Export it as Parquet.")
    found = ds.dataset(path, format="parquet", partitioning="hive")
    parts = [fragment.physical_schema for fragment in found.get_fragments()]
    if not parts:
        raise InputError(f"The folder {path} holds no Parquet files. Check the path, or export it again.")
    names = [set(part.names) for part in parts]
    if uneven := set.union(*names) - set.intersection(*names):
        raise InputError(f"Only some files in {path} have the column(s) {listing(sorted(uneven))}. Export it again.")
    keys = pa.schema((name, pa.string()) for name in found.schema.names if name not in names[0])
    return ds.dataset(
        sorted(found.files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file)),
        pa.unify_schemas([*parts, keys], promote_options="permissive"),
        format="parquet",
        partitioning=ds.partitioning(keys, flavor="hive"),
        partition_base_dir=path.as_posix(),
    )


def _header(stored: list[str], levels: list[Any], rows: int) -> tuple[list[str], dict[str, range]]:
    """The named levels of a pandas index come first. One that is a range is not stored, only described."""
    named, ranges = [], {}
    for level in levels:
        if isinstance(level, str):
            named += [] if level.startswith("__index_level_") else [level]
        elif level["name"] is not None and str(level["name"]) not in stored:
            values = range(level["start"], level["stop"], level["step"])
            if len(values) == rows:
                ranges[str(level["name"])] = values
    return [*ranges, *named, *(name for name in stored if name not in levels)], ranges


def _to_pandas(table: pa.Table, pandas: dict[str, Any], kept: set[str], rows: int) -> pd.DataFrame:
    """With whole numbers exact, and decimals as numbers unless they are to be `kept` as they are."""
    exact = {}
    for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pa.types.is_decimal(column.type) and name not in kept:
            text = column.cast(TEXT)
            table = table.set_column(place, name, text.cast(pa.float64()) if column.type.scale else text)
        elif pa.types.is_integer(column.type) and column.null_count and _largest(column) >= EXACT_IN_DOUBLE:
            dtype = pd.Int64Dtype() if pa.types.is_signed_integer(column.type) else pd.UInt64Dtype()
            exact[name] = column.to_pandas(types_mapper={column.type: dtype}.get)
    flat = {"pandas": json.dumps(pandas | {"index_columns": [], "column_indexes": []})} if pandas else None
    frame = table.replace_schema_metadata(flat).to_pandas().set_axis(table.column_names, axis=1)
    return frame.reindex(pd.RangeIndex(rows)).assign(**exact).infer_objects()


def _largest(column: pa.ChunkedArray) -> int:
    return int(max(abs(end or 0) for end in pc.min_max(column).as_py().values()))
