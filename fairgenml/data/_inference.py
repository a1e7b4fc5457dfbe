"""What each column of a training table holds, and what a model keeps of it.

`learn_columns` finds each column's kind, and keeps large numbers apart in single precision. Once the columns to learn
from are chosen, `profiled` adds their codes, typical values and ranges, and keeps nothing of one person.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._clusters import count_people
from fairgenml.data._distributions import find_codes, percentiles
from fairgenml.data._schema import MOST_CATEGORIES, UNSEEN, Column, table_styles
from fairgenml.data._values import EXACT_IN_DOUBLE, FEWEST_PEOPLE, PADDED_CODE, Levels, spell
from fairgenml.data._written import MOSTLY, TableStyle, Written, settle_style, with_centuries

# Many distinct numbers are a column of numbers whatever their share, beside a few words such as "no record".
_FEW_WORDS, _MANY_VALUES = 5, 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|no|number)$|^id[\W_]|^unnamed)|[a-z]I[Dd]$")

# Numbers that single precision would merge, as it does whole ones above 16,777,216
_EXACT_IN_SINGLE = 2.0**24
_LARGEST_OFFSET = 2.0**64  # so that taking it off makes no number infinite
_MOST_ROWS = 50_000  # that are compared; among so many, amounts such as incomes hardly ever merge by chance
_MATTERS = 0.05  # of the large numbers, or of the distinct ones
_NARROW = 1 / 16  # of its size, the most that a column such as 20240129 spreads; amounts spread further
_ROWS_A_CODE = 5  # on average

_ENOUGH_BLANKS, _ENOUGH_SHARE = 20, 0.001  # for a learner to find out what a blank means
_LEAST_SHARED = 0.1  # of a column's filled values; with fewer in categories that people share, it is free text


def learn_columns(
    frame: pd.DataFrame, remarks: Remarks, ordered: Collection[str] = ()
) -> tuple[list[Column], dict[str, str]]:
    """The columns to learn from, and by name the reason why each other one is set aside.

    Numbers in `ordered` never become categories.
    """
    texts = {
        name: _read_text(name, values, remarks) for name, values in frame.items() if values.dtype.kind not in "biufmM"
    }
    columns, aside = [], {}
    readings: dict[str, list[str]] = {}
    styles = table_styles((text, None) for text in texts.values())
    for name, values in frame.items():
        text = texts.pop(name, None)
        column = Column(name, "date" if values.dtype.kind == "M" else "number")
        if isinstance(text, Written):
            column = _with_style(text, styles[text.kind], remarks)
            if len(text.short_years):  # from which `encode` then takes the same centuries
                text = with_centuries(text, None, remarks)
                column = replace(column, percentiles=percentiles(text.values(column.style or 0), "date"))
            if reading := text.reading(column.style or 0):
                readings.setdefault(reading, []).append(name)
        if isinstance(text, Levels):
            text.report_merged(f"column {name!r}", remarks, quoting=False)  # which may hold people's names
            column = _of_categories(name, text)
        encoded = pd.Series(column.encode(text or column.read(values), styles, remarks))
        if _is_identifier(column, values, encoded):
            aside[name] = "identifier"
            continue
        if column.kind == "number":
            column, numbers = _kept_apart(column, values, encoded.to_numpy(), name in ordered, remarks)
            encoded = pd.Series(numbers, copy=False)
        if encoded.nunique(dropna=False) < 2:
            aside[name] = "constant"
        else:
            seen = () if column.categories else percentiles(encoded.to_numpy(), column.kind)
            columns.append(replace(column, percentiles=tuple(each + column.offset for each in seen)))
    for reading, names in readings.items():
        remarks.notice(
            f'The text in {listing(names)} is read as {reading}. If it holds codes, convert it with astype("category").'
        )
    return columns, aside


def _read_text(name: str, values: pd.Series, remarks: Remarks) -> Written | Levels:
    """As numbers or dates, if it mostly is, and otherwise as categories."""
    levels = Levels.of(values)
    coded = isinstance(values.dtype, pd.CategoricalDtype) or any(map(PADDED_CODE.fullmatch, levels.keys))
    for kind in () if coded else ("number", "date"):
        written = Written.of(values, kind)
        few_words = len(written.strays) <= _FEW_WORDS and written.understood.sum() > _MANY_VALUES
        if written.share_understood >= MOSTLY or few_words:
            return written
        if written.share_understood > 0.5:
            remarks.notice(f"Column {name!r} mixes {kind}s with much other text, so it is read as categories.")
    return levels


def _with_style(written: Written, table: TableStyle, remarks: Remarks) -> Column:
    """Numbers whose style nothing shows have a decimal point: the other would make whole thousands of them all."""
    style = settle_style(written, table, remarks, assume_point=False)
    if style is None and len(written.needs_style):
        if written.kind == "date":
            raise InputError(f"{written.doubt()}. Convert the column with pandas.to_datetime, or name it in exclude.")
        style = 0
    return Column(written.name, written.kind, style=style)


def _of_categories(name: str, levels: Levels) -> Column:
    commonest = np.argsort(-levels.sizes, kind="stable")[:MOST_CATEGORIES]
    return Column(name, "category", tuple(spell(levels.values[position]) for position in commonest))


def _is_identifier(column: Column, values: pd.Series, encoded: pd.Series) -> bool:
    present = values.dropna() if column.kind == "category" else encoded.dropna()
    if column.kind == "date" or len(present) < 20:
        return False
    if column.kind == "category":
        return present.nunique() >= 0.95 * len(present)
    rounded = max(present.max(), -present.min()) >= EXACT_IN_DOUBLE
    if not (values.iloc[present.index] if rounded else present).is_unique or (present % 1 != 0).any():
        return False
    # Measured whole numbers this close together would repeat about this often; serial numbers never do.
    repeats_expected = len(present) ** 2 / (2 * (present.max() - present.min() + 1))
    return bool(repeats_expected >= 10 or _ID_NAME.search(column.name))


def _kept_apart(
    column: Column, values: pd.Series, numbers: Array, ordered: bool, remarks: Remarks
) -> tuple[Column, Array]:
    """The column and its encoding, such that rounding to single precision merges no numbers that matter."""
    merging = Merging.of(values, numbers)
    if (offset := offset_for(values, numbers, merging)) is not None:
        return replace(column, offset=offset), numbers - offset if offset else numbers
    problem = f"Column {column.name!r} has long numbers, which single precision cannot tell apart"
    if not ordered and are_codes(values, merging, MOST_CATEGORIES):
        remarks.notice(f"{problem}. They look like codes, and are read as categories.")
        levels = Levels.of(values)
        column = _of_categories(column.name, levels)
        return column, column.encode(levels, {}, remarks)
    remarks.notice(
        f'{problem}, so the learners see near ones as one. If they are codes, convert it with astype("category").'
    )
    return column, numbers


class Merging(NamedTuple):
    """What rounding does to a column's large numbers."""

    rows: Array  # some of those whose number becomes one with another, in the order of the numbers
    distinct: int  # how many numbers those hold
    matters: bool

    @classmethod
    def of(cls, values: pd.Series, numbers: Array, offset: float = 0.0) -> Merging:
        """`numbers` are the `values` in double precision."""
        if not max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers), abs(offset)) >= _EXACT_IN_SINGLE:
            return cls(np.empty(0, int), 0, False)
        rows = np.flatnonzero((np.abs(numbers - offset) >= _EXACT_IN_SINGLE) | (np.abs(numbers) >= EXACT_IN_DOUBLE))
        if len(rows) > _MOST_ROWS:
            rows = rows[np.random.default_rng(0).integers(len(rows), size=_MOST_ROWS)]
        rows = rows[np.argsort(numbers[rows], kind="stable")]
        large = numbers[rows]
        exact = pd.factorize(values.iloc[rows] if (np.abs(large) >= EXACT_IN_DOUBLE).any() else large)[0]
        rounded, first = pd.factorize((large - offset).astype(np.float32))[0], np.unique(exact, return_index=True)[1]
        merged = np.bincount(rounded[first])[rounded] > 1
        matters = merged.any() and max(merged.mean(), merged[first].mean()) >= _MATTERS
        return cls(rows[merged], int(merged[first].sum()), bool(matters))


def offset_for(values: pd.Series, numbers: Array, merging: Merging) -> float | None:
    """What to take off before rounding: 0 for amounts, which lose nothing that counts. None if no offset will do."""
    if not len(merging.rows):
        return 0.0
    offset = float(np.floor(numbers[merging.rows[len(merging.rows) // 2]]))
    wanted = merging.matters or _is_narrow(numbers, offset)
    if wanted and abs(offset) <= _LARGEST_OFFSET and not Merging.of(values, numbers, offset).matters:
        return offset
    return None if merging.matters else 0.0


def are_codes(values: pd.Series, merging: Merging, most: int) -> bool:
    """Whether there are few values, which repeat, and most of them merge."""
    return bool(values.nunique() <= min(most, 2 * merging.distinct, values.count() / _ROWS_A_CODE))


def _is_narrow(numbers: Array, size: float) -> bool:
    return bool((np.abs(numbers - size) < _NARROW * abs(size)).sum() > 0.8 * np.count_nonzero(~np.isnan(numbers)))


def profiled(column: Column, values: Array, clusters: Array | None, remarks: Remarks) -> Column | None:
    """The column as a model stores it, or None for free text. Its `values` become what learners see, in place."""
    if column.kind == "category":
        people = count_people(np.nan_to_num(values, nan=UNSEEN).astype(int), len(column.categories), clusters)
        shared = people >= FEWEST_PEOPLE
        known = ~np.isnan(values)
        values[known] = np.append(np.where(shared, np.cumsum(shared) - 1, UNSEEN), UNSEEN)[values[known].astype(int)]
        if (values >= 0).sum() < max(_LEAST_SHARED * known.sum(), 1):
            return None
        column = replace(column, categories=tuple(np.array(column.categories, object)[shared]))
        lacking = ~(values >= 0)
        column = replace(column, fill=_fill(0.0, np.isnan(values)), other=_fill(0.0, lacking))
    else:
        lacking = np.isnan(values)
        if not column.offset:
            column = replace(column, codes=tuple(find_codes(values, column.kind).tolist()))
        coded = np.isin(values, column.codes)
        if coded.any():
            remarks.notice(
                f"In column {column.name!r}, {listing(map(column.spell_code, column.codes))} stands far from the other "
                f"values, so it is a code: {coded.sum():,} row(s) count as missing. If it is a measurement, give it a "
                "value nearer to the others."
            )
        measured = values[~lacking & ~coded]
        column = replace(column, fill=_fill(float(np.median(measured)), lacking | coded), span=span_of(measured))
    values[:] = column.complete(values)
    seen = percentiles(values, column.kind, to_store=True)
    return replace(column, missing=float(lacking.mean()), percentiles=tuple(each + column.offset for each in seen))


def _fill(typical: float, lacking: Array) -> float | None:
    """What a blank becomes: the typical value, or None if there are enough blanks to learn from."""
    return typical if lacking.sum() < max(_ENOUGH_BLANKS, _ENOUGH_SHARE * len(lacking)) else None


def span_of(measured: Array) -> tuple[float, float] | None:
    """The range, less any wild value, and rounded outwards to one digit so that it is nobody's own value."""
    inner = min(FEWEST_PEOPLE, (len(measured) + 1) // 2) - 1
    least, low, high, most = np.sort(measured)[[0, inner, -1 - inner, -1]].astype(float)
    if high > low:
        least, most = max(least, low - 2 * (high - low)), min(most, high + 2 * (high - low))
    if most == least:
        return None
    step = 10.0 ** math.floor(math.log10(most - least))
    return math.floor(least / step) * step, math.ceil(most / step) * step
