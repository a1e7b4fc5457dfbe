"""A file's columns of text as numbers and dates, each in the one style that it is written in."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, listing
from fairgenml._types import Array
from fairgenml.data._centuries import with_centuries
from fairgenml.data._parsing import CURRENCY, NOTATIONS
from fairgenml.data._schema import Column
from fairgenml.data._values import EXACT_IN_DOUBLE
from fairgenml.data._written import Shown, Written, settle
from fairgenml.tables._cells import Cells, read_cells
from fairgenml.tables._plain import Plain, whole_if_possible
from fairgenml.tables._sheets import Request, Sheet

_WHOLE = re.compile(r"\s*'?([+-]?\d+)(?:\.0*)?\s*", re.ASCII)


def convert(
    sheet: Sheet,
    read: Mapping[str, Plain | Cells],
    chosen: Mapping[str, str | None],
    trained: Mapping[str, Column],
    request: Request,
) -> dict[str, Any]:
    """The values of the columns that were `read`. For each kind, the user may have `chosen` a style."""
    columns = {}
    for kind, notation in NOTATIONS.items():
        alike = {name: trained.get(name, Column(name, kind)) for name, cells in read.items() if cells.kind == kind}
        shown = Shown.by((read[name].styles, column.style) for name, column in alike.items())
        for name, column in alike.items():
            cells, option = read[name], chosen[kind]
            style = None if option is None else notation.styles.index(option)
            if isinstance(cells, Plain):
                if _holds(cells, style, column, shown, sheet, request):
                    columns[name] = cells.values
                    continue
                cells = cast(Cells, read_cells(sheet.frame[name], kind, plain=False))
            if kind == "date":
                seen = column.percentiles if name in trained else None
                cells = cast(Cells, with_centuries(name, cells, seen, request.remarks))
            style = _style(cells, column, shown, sheet, request) if style is None else style
            _check(cells, style, f"{name!r} of {request.path}", sheet.frame.index)
            columns[name] = _values(cells, style)
    return columns


def _holds(plain: Plain, chosen: int | None, trained: Column, shown: Shown, sheet: Sheet, request: Request) -> bool:
    """Whether the column is in the style in which pyarrow has read it."""
    if not plain.doubts or (plain.styles and not trained.percentiles):
        return not plain.styles or chosen in (None, plain.style)
    if chosen is None:
        chosen = _settle(Written.of(pd.Series(plain.doubts), plain.kind), trained, shown, sheet, request)
    return chosen == plain.style


def _settle(cells: Written, trained: Column, shown: Shown, sheet: Sheet, request: Request) -> int | None:
    plain = sheet.delimiter == ","  # where commas separate fields, a point is a decimal point
    return settle(trained.name, cells, shown, request.remarks, trained.style, trained.percentiles, plain)


def _style(cells: Cells, trained: Column, shown: Shown, sheet: Sheet, request: Request) -> int:
    """As in a DataFrame, except that a column in two styles is refused."""
    notation, what, index = NOTATIONS[cells.kind], f"{trained.name!r} of {request.path}", sheet.frame.index
    if len(cells.styles) == 2:
        examples = " but ".join(_example(cells, _only_in(cells, style).argmax(), index) for style in (0, 1))
        raise InputError(f"Column {what} mixes two ways to write {cells.kind}s: {examples}. Use one.")
    if not cells.ambiguous:
        return min(cells.styles, default=0)
    if (settled := _settle(cells, trained, shown, sheet, request)) is not None:
        return settled
    meant = cells.meanings[cells.ambiguous[0]]
    first, second = (f"{each:.15g}" for each in meant) if cells.kind == "number" else _dates(meant).astype("M8[D]")
    raise InputError(
        f"In column {what}, {_example(cells, cells.ambiguous[0], index)} could mean {first} or {second}. Say which "
        f"with {notation.option} {notation.styles[0]} or {notation.option} {notation.styles[1]}"
    )


def _check(cells: Cells, style: int, what: str, index: pd.Index) -> None:
    notation = NOTATIONS[cells.kind]
    if 1 - style in cells.styles:
        raise InputError(
            f"In column {what}, {_example(cells, _only_in(cells, 1 - style).argmax(), index)} does not fit "
            f"{notation.option} {notation.styles[style]} Correct the cell or the option."
        )
    shapes = [cells.shapes[code] for code in np.flatnonzero(np.bincount(cells.shape_codes[cells.understood]))]
    currencies = set(CURRENCY.findall(" ".join(shape for shape in shapes if isinstance(shape, str))))
    if len(currencies) > 1:
        raise InputError(f"Column {what} mixes the currencies {listing(sorted(currencies))}. Use one.")


def _values(cells: Cells, style: int) -> Any:
    """Stray words stay as they are, for the schema to report."""
    meant = cells.meanings[:, style]
    values = _dates(meant) if cells.kind == "date" else meant
    long = _long_whole_numbers(cells, meant)
    if cells.strays:
        objects = values.astype(object)
        objects[~cells.understood] = None
        objects[cells.strays] = [cells.cells[code] for code in cells.strays]
        objects[list(long)] = list(long.values())
        return objects[cells.codes]
    if long and not np.isinf(meant).any() and not (meant % 1 > 0).any():
        exact = [None if math.isnan(each) else long.get(code, int(each)) for code, each in enumerate(meant.tolist())]
        if all(-(2**63) <= (each or 0) < 2**63 for each in exact):
            return pd.array(exact, "Int64")[cells.codes]
        return np.array([None if each is None else str(each) for each in exact], object)[cells.codes]
    return (values if cells.kind == "date" else whole_if_possible(values))[cells.codes]


def _long_whole_numbers(cells: Cells, meant: Array) -> dict[int, int]:
    """By their codes, those written out in more digits than a double holds."""
    found = (
        (code, _WHOLE.fullmatch(str(cells.cells[code]))) for code in np.flatnonzero(np.abs(meant) >= EXACT_IN_DOUBLE)
    )
    return {int(code): int(digits[1]) for code, digits in found if digits and np.isfinite(meant[code])}


def _dates(days: Array) -> Array:
    missing = np.isnan(days)
    seconds = np.rint(np.where(missing, 0, days) * 86_400).astype(np.int64).astype("datetime64[s]")
    return np.where(missing, np.datetime64("NaT", "s"), seconds).astype("datetime64[us]")


def _only_in(cells: Cells, style: int) -> Array:
    return np.asarray(cells.understood & np.isnan(cells.meanings[:, 1 - style]))


def _example(cells: Cells, code: int | np.integer, index: pd.Index) -> str:
    return f"{cells.cells[code]!r} on {index.name} {index[(cells.codes == code).argmax()]}"
