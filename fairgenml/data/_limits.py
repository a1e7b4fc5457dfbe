"""The largest input that is accepted."""

from fairgenml._errors import InputError

ROWS = 20_000_000
COLUMNS = 10_000
CELLS = 500_000_000  # rows times columns
GROUPS = 1_000
BYTES = 2_000_000_000  # of a model file, or of a table's file other than Parquet, when unpacked


def check_size(rows: int, columns: int, what: str) -> None:
    for count, limit, unit, remedy in (
        (rows, ROWS, "rows", "Use a sample of the rows."),
        (columns, COLUMNS, "columns", "Select the columns that matter first."),
        (rows * columns, CELLS, "cells", "Use fewer rows or columns."),
    ):
        if count > limit:
            raise InputError(f"{what} has {count:,} {unit}; the limit is {limit:,}. {remedy}")


def check_bytes(size: int, what: str) -> None:
    if size > BYTES:
        raise InputError(
            f"{what} takes {size / 1e9:.1f} GB or more unpacked; the limit is {BYTES / 1e9:g} GB. Use a smaller one."
        )
