"""What each column of a training table holds, and which columns to set aside."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, listing
from fairgenml._types import Array
from fairgenml.data._centuries import FORMAT_5_FIRST_YEAR, with_centuries
from fairgenml.data._large_numbers import Merging, are_codes, offset_for
from fairgenml.data._percentiles import percentiles
from fairgenml.data._schema import MOST_CATEGORIES, Column, styles_shown
from fairgenml.data._styles import Shown, settle
from fairgenml.data._values import EXACT_IN_DOUBLE, Levels, spell
from fairgenml.data._written import Written

MOSTLY = 0.8  # the share of cells that makes a column with stray words a column of numbers or dates
PADDED_CODE = re.compile(r"0\d+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|no|number)$|^id[\W_]|^unnamed)|[a-z]I[Dd]$")


def learn_columns(
    frame: pd.DataFrame,
    remarks: Remarks,
    most_categories: int = MOST_CATEGORIES,
    spellings: bool = True,
    *,
    keeps_whole_numbers: bool = True,
    fixed_century: bool = False,
    ordered: Collection[str] = (),
) -> tuple[list[Column], dict[str, str]]:
    """The columns to learn from, and by name the reason why each other one is set aside.

    With `fixed_century`, years of two digits are read as in format 5. Numbers in `ordered` never become categories.
    """
    texts = {
        name: _read_text(name, values, remarks, spellings)
        for name, values in frame.items()
        if values.dtype.kind not in "biufmM"
    }
    columns, aside, examples = [], {}, []
    shown = styles_shown((text, None) for text in texts.values())
    for name, values in frame.items():
        text = texts.pop(name, None)
        column = Column(name, "date" if values.dtype.kind == "M" else "number")
        if isinstance(text, Written):
            if settled := _settled(name, text, shown[text.kind], remarks):
                column = settled
                if len(text.short_years) and fixed_century:
                    column = replace(column, first_year=FORMAT_5_FIRST_YEAR)
                elif len(text.short_years):
                    text = with_centuries(name, text, None, remarks)
                    column = replace(column, percentiles=percentiles(text.values(column.style or 0), "date"))
                if column.first_year is None and (example := text.example(column.style or 0)):
                    examples.append(f"{example} in {name!r}")
            else:
                text = Levels.of(values)
        if isinstance(text, Levels):
            column = _of_categories(name, text, remarks, most_categories)
        encoded = pd.Series(column.encode(text or column.read(values), shown, remarks))
        if _is_identifier(column, values, encoded, keeps_whole_numbers):
            aside[name] = "identifier"
            continue
        if column.kind == "number" and keeps_whole_numbers:
            most = 0 if name in ordered else most_categories
            column, numbers = _kept_apart(column, values, encoded.to_numpy(), most, remarks)
            encoded = pd.Series(numbers, copy=False)
        if encoded.nunique(dropna=False) < 2:
            aside[name] = "constant"
        else:
            seen = tuple(each + column.offset for each in percentiles(encoded.to_numpy(), column.kind))
            columns.append(replace(column, missing=float(encoded.isna().mean()), percentiles=seen))
    if examples:
        remarks.notice(
            f"Text is read as numbers or dates in {len(examples):,} column(s): {'; '.join(examples[:10])}. "
            'If a column holds codes, convert it with astype("category").'
        )
    for reason in ("identifier", "constant"):
        names = [name for name in aside if aside[name] == reason]
        if names:
            remarks.notice(f"Set aside as {reason} column(s): {listing(names)}.")
    return columns, aside


def _read_text(name: str, values: pd.Series, remarks: Remarks, spellings: bool) -> Written | Levels:
    levels = Levels.of(values)
    coded = isinstance(values.dtype, pd.CategoricalDtype) or any(map(PADDED_CODE.fullmatch, levels.keys))
    for kind in () if coded else ("number", "date"):
        written = Written.of(values, kind, spellings)
        read = written.sizes[written.understood].sum()
        if not read:
            continue
        stray = written.sizes[written.strays].sum()
        if read >= MOSTLY * (read + stray):
            return written
        if read > stray:
            remarks.notice(f"Column {name!r} mixes {kind}s with much other text, so it is read as categories.")
    return levels


def _settled(name: str, written: Written, shown: Shown, remarks: Remarks) -> Column | None:
    """None for dates whose order nothing shows. Numbers in the wrong style would only be in another unit."""
    style = settle(name, written, shown, remarks, plain=False)
    if style is None and written.needs_style:
        if written.kind == "date":
            remarks.warn(f"{written.doubt(name)}, so it is read as categories. Convert it with pandas.to_datetime.")
            return None
        remarks.warn(f"{written.doubt(name)}. It is read as the first; if that is wrong, give the column as numbers.")
        style = 0
    return Column(name, written.kind, style=style)


def _of_categories(name: str, levels: Levels, remarks: Remarks, most_categories: int) -> Column:
    commonest = np.argsort(-levels.sizes, kind="stable")[:most_categories]
    if most_categories < len(levels.keys) < 0.95 * levels.sizes.sum():
        remarks.notice(
            f"Column {name!r} has {len(levels.keys):,} distinct values. The commonest {most_categories:,} are "
            "told apart; the others count as missing."
        )
    return Column(name, "category", tuple(spell(levels.values[position]) for position in commonest))


def _kept_apart(
    column: Column, values: pd.Series, numbers: Array, most_categories: int, remarks: Remarks
) -> tuple[Column, Array]:
    """The column and its encoding, such that rounding to single precision merges no numbers that matter."""
    merging = Merging.of(values, numbers)
    if (offset := offset_for(values, numbers, merging)) is not None:
        return replace(column, offset=offset), numbers - offset if offset else numbers
    example = listing(values.iloc[merging.rows].drop_duplicates().iloc[:2].map(spell))
    problem = f"Column {column.name!r} has numbers such as {example}, which single precision cannot tell apart"
    if are_codes(values, merging, most_categories):
        remarks.notice(f"{problem}. They look like codes, and are read as categories.")
        levels = Levels.of(values)
        column = _of_categories(column.name, levels, remarks, most_categories)
        return column, column.encode(levels, {}, remarks)
    remarks.warn(
        f'{problem}, so the learners see them as one. If they are codes, convert the column with astype("category"), '
        "or split it into its parts."
    )
    return column, numbers


def _is_identifier(column: Column, values: pd.Series, encoded: pd.Series, every_digit: bool) -> bool:
    present = values.dropna() if column.kind == "category" else encoded.dropna()
    if column.kind == "date" or len(present) < 20:
        return False
    if column.kind == "category":
        return present.nunique() >= 0.95 * len(present)
    rounded = every_digit and max(present.max(), -present.min()) >= EXACT_IN_DOUBLE
    if not (values.iloc[present.index] if rounded else present).is_unique or (present % 1 != 0).any():
        return False
    # Measured whole numbers this close together would repeat about this often; serial numbers never do.
    repeats_expected = len(present) ** 2 / (2 * (present.max() - present.min() + 1))
    return bool(repeats_expected >= 10 or _ID_NAME.search(column.name))
