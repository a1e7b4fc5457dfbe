"""What many cells of text mean, worked out for all the cells of one shape at once.

`$1,234.50` and `$9,870.25` have one shape, `$1,111.11`. The grammar in `data/_spellings.py` is asked about the shape,
which shows what each digit stands for, and numpy does the rest. Cells of a rare or unusual shape are read one by one.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._types import Array
from fairgenml.tables._arrow import layout, split_at

Meanings = Callable[[str], tuple[float, float]]  # of one cell, in either style; NaN for none
_FEWEST = 16  # cells of one shape for which numpy is quicker than reading each
_EXACT_DIGITS, _EXACT_POWER = 15, 22  # a double holds both exactly, so their quotient is rounded correctly
_EXPONENT = re.compile(r"\d[.,]?[eE][+-]?\d")
_CLOCK = (
    r"(?:[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?(?: ?(?P<half>[AaPp])[Mm])?"
    r" ?(?:Z|UTC|(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?)?\s*"
)
_YEAR_FIRST = re.compile(rf"\s*(?P<year>\d{{4}})(?P<mark>[/.-])(?P<a>\d\d?)(?P=mark)(?P<b>\d\d?){_CLOCK}".encode())
_YEAR_LAST = re.compile(rf"\s*(?P<a>\d\d?)(?P<mark>[/.-])(?P<b>\d\d?)(?P=mark)(?P<year>(\d\d)?\d\d){_CLOCK}".encode())
_SECONDS_A_DAY = 86_400


def shapes_of(texts: pa.Array, kind: str) -> tuple[Array, list[str]]:
    """Each cell's code, and the shapes: digits become 1, except a 0 that starts a number, as in 0,125 or 007."""
    data, offsets = layout(texts)
    digit = data - np.uint8(ord("0")) < 10
    if kind == "number":
        follows = np.append(False, digit)
        follows[offsets] = False
        digit &= follows[:-1] | (data != ord("0"))
    encoded = split_at(data + digit * (np.uint8(ord("1")) - data), offsets).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def meanings_by_shape(texts: pa.Array, codes: Array, shapes: list[str], kind: str, meanings: Meanings) -> Array:
    """Cells by styles."""
    data, offsets = layout(texts)
    found, known = np.full((len(texts), 2), np.nan), np.zeros(len(texts), bool)
    sizes = np.bincount(codes, minlength=len(shapes))
    order, ends = np.argsort(codes.astype(np.min_scalar_type(len(shapes))), kind="stable"), np.cumsum(sizes)
    for code in np.flatnonzero(sizes >= _FEWEST).tolist():
        members, shape = order[ends[code] - sizes[code] : ends[code]], shapes[code]
        if "1" not in shape:
            continue
        cells = np.lib.stride_tricks.sliding_window_view(data, len(shape.encode()))[offsets[members]]
        values, sure = _numbers(cells, shape, meanings) if kind == "number" else _dates(cells, shape)
        witness = np.where(sure, np.fmin(values[:, 0], values[:, 1]), np.inf).argmin()  # the grammar has the last word
        if np.array_equal(values[witness], meanings(texts[members[witness]].as_py()), equal_nan=True):
            found[members], known[members] = values, sure
    if not known.all():
        rest = pc.filter(texts, ~known).dictionary_encode()
        found[~known] = np.array([meanings(cell) for cell in rest.dictionary.to_pylist()])[rest.indices.to_numpy()]
    return found


def _numbers(cells: Array, shape: str, meanings: Meanings) -> tuple[Array, Array]:
    """From cells by bytes, their meanings and which are sure. A cell is its digits times the shape's power of ten."""
    places = [place for place, byte in enumerate(shape.encode()) if byte in b"01"]
    digits, values = "".join(letter for letter in shape if letter in "01"), np.full((len(cells), 2), np.nan)
    whole = _whole(cells, places) if len(places) <= _EXACT_DIGITS else None
    for style, meant in enumerate(meanings(shape)):
        if math.isnan(meant):
            continue
        power = round(math.log10(int(digits)) - math.log10(abs(meant))) if 0 < abs(meant) < math.inf else -1
        if _EXPONENT.search(shape) or not 0 <= power <= _EXACT_POWER or float(f"{digits}e-{power}") != abs(meant):
            return values, np.zeros(len(cells), bool)
        sizes = _long(cells, places, power) if whole is None else whole / float(10**power)
        values[:, style] = np.copysign(sizes, meant)
    return values, np.ones(len(cells), bool)


def _whole(cells: Array, places: range | list[int]) -> Array:
    number = np.zeros(len(cells), np.int64)
    for place in places:
        number *= 10
        number += cells[:, place] - np.uint8(ord("0"))
    return number


def _long(cells: Array, places: list[int], power: int) -> Array:
    suffix = np.frombuffer(f"e-{power}".encode(), np.uint8)
    plain = np.hstack([cells[:, places], np.broadcast_to(suffix, (len(cells), len(suffix)))])
    return split_at(plain.ravel(), np.arange(len(cells) + 1) * plain.shape[1]).cast(pa.float64()).to_numpy()


def _dates(cells: Array, shape: str) -> tuple[Array, Array]:
    """From cells by bytes, their days since 1970 with the month first and with the day first, and which are sure."""
    year_first = _YEAR_FIRST.fullmatch(shape.encode())
    if not (parts := year_first or _YEAR_LAST.fullmatch(shape.encode())):
        return np.full((len(cells), 2), np.nan), np.zeros(len(cells), bool)
    year, a, b, hour, minute, second, hours, minutes = (
        _whole(cells, range(*parts.span(name))) if parts[name] else np.zeros(1, np.int64)
        for name in ("year", "a", "b", "hour", "minute", "second", "hours", "minutes")
    )
    if len(parts["year"]) == 2:  # its century is chosen later
        year = year + 2_000
    sure = (year >= 1_000) & (hour < 24) & (minute < 60) & (second < 60) & (hours < 24) & (minutes < 60)
    if parts["half"]:
        sure &= (hour >= 1) & (hour <= 12)
        hour = hour % 12 + 12 * (parts["half"] in b"Pp")
    time = 3_600 * hour + 60 * minute + second + (3_600 * hours + 60 * minutes) * (1 if parts["sign"] == b"-" else -1)

    def days(month: Array, day: Array) -> Array:
        months = np.arange(year.min() * 12, year.max() * 12 + 14)
        firsts = (months - 1970 * 12).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        place = (year - year.min()) * 12 + np.clip(month, 1, 12) - 1
        date = firsts[place] + day - 1
        real = (month >= 1) & (month <= 12) & (day >= 1) & (date < firsts[place + 1])
        return np.where(real, (date * _SECONDS_A_DAY + time) / _SECONDS_A_DAY, np.nan)

    month_first = days(a, b) if year_first or parts["mark"] != b"." else np.full(len(cells), np.nan)
    day_first = month_first if year_first else days(b, a)
    return np.column_stack([month_first, day_first]), sure & ~(np.isnan(month_first) & np.isnan(day_first))
