"""What each column of a training table holds, and which columns to set aside."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._centuries import with_centuries
from fairgenml.data._large_numbers import Merging, are_codes, offset_for
from fairgenml.data._percentiles import percentiles
from fairgenml.data._schema import MOST_CATEGORIES, Column, styles_shown
from fairgenml.data._styles import Shown, settle
from fairgenml.data._values import EXACT_IN_DOUBLE, Levels, spell
from fairgenml.data._written import Written

MOSTLY = 0.8  # the share of cells that makes a column with stray words a column of numbers or dates
_FEW_WORDS, _MANY_VALUES = 5, 20  # or so few distinct words do, such as "no record", among so many distinct numbers
PADDED_CODE = re.compile(r"0\d+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|no|number)$|^id[\W_]|^unnamed)|[a-z]I[Dd]$")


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
    shown = styles_shown((text, None) for text in texts.values())
    for name, values in frame.items():
        text = texts.pop(name, None)
        column = Column(name, "date" if values.dtype.kind == "M" else "number")
        if isinstance(text, Written):
            column = _settled(name, text, shown[text.kind], remarks)
            if len(text.short_years):
                text = with_centuries(name, text, None, remarks)
                column = replace(column, percentiles=percentiles(text.values(column.style or 0), "date"))
            if reading := text.reading(column.style or 0):
                readings.setdefault(reading, []).append(name)
        if isinstance(text, Levels):
            text.report_merged(f"column {name!r}", remarks, quoting=False)  # which may hold people's names
            column = _of_categories(name, text)
        encoded = pd.Series(column.encode(text or column.read(values), shown, remarks))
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
    levels = Levels.of(values)
    coded = isinstance(values.dtype, pd.CategoricalDtype) or any(map(PADDED_CODE.fullmatch, levels.keys))
    for kind in () if coded else ("number", "date"):
        written = Written.of(values, kind)
        read = written.sizes[written.understood].sum()
        if not read:
            continue
        stray = written.sizes[written.strays].sum()
        few_words = len(written.strays) <= _FEW_WORDS and written.understood.sum() > _MANY_VALUES
        if read >= MOSTLY * (read + stray) or few_words:
            return written
        if read > stray:
            remarks.notice(f"Column {name!r} mixes {kind}s with much other text, so it is read as categories.")
    return levels


def _settled(name: str, written: Written, shown: Shown, remarks: Remarks) -> Column:
    """Numbers whose style nothing shows have a decimal point: the other would make whole thousands of them all."""
    style = settle(name, written, shown, remarks, plain=False)
    if style is None and written.needs_style:
        if written.kind == "date":
            raise InputError(
                f"{written.doubt(name)}. Convert the column with pandas.to_datetime, or name it in exclude."
            )
        style = 0
    return Column(name, written.kind, style=style)


def _of_categories(name: str, levels: Levels) -> Column:
    commonest = np.argsort(-levels.sizes, kind="stable")[:MOST_CATEGORIES]
    return Column(name, "category", tuple(spell(levels.values[position]) for position in commonest))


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
