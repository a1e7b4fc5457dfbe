"""What each column of a training table holds, and which columns to set aside."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, listing
from fairgenml.data._centuries import with_centuries
from fairgenml.data._percentiles import percentiles
from fairgenml.data._schema import MOST_CATEGORIES, Column, styles_shown
from fairgenml.data._styles import Shown, settle
from fairgenml.data._values import Levels, spell
from fairgenml.data._written import Written

MOSTLY = 0.8  # the share of cells that makes a column with stray words a column of numbers or dates
PADDED_CODE = re.compile(r"0\d+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|no|number)$|^id[\W_]|^unnamed)|[a-z]I[Dd]$")


def learn_columns(
    frame: pd.DataFrame, remarks: Remarks, most_categories: int = MOST_CATEGORIES, spellings: bool = True
) -> tuple[list[Column], dict[str, str]]:
    """The columns to learn from, and by name the reason why each other one is set aside."""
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
                if len(text.short_years):
                    text = with_centuries(name, text, None, remarks)
                    column = replace(column, percentiles=percentiles(text.values(column.style or 0), "date"))
                if example := text.example(column.style or 0):
                    examples.append(f"{example} in {name!r}")
            else:
                text = Levels.of(values)
        if isinstance(text, Levels):
            column = _of_categories(name, text, remarks, most_categories)
        encoded = pd.Series(column.encode(text or column.read(values), shown, remarks))
        if _is_identifier(column, values, encoded):
            aside[name] = "identifier"
        elif encoded.nunique(dropna=False) < 2:
            aside[name] = "constant"
        else:
            seen = percentiles(encoded.to_numpy(), column.kind)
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


def _is_identifier(column: Column, values: pd.Series, encoded: pd.Series) -> bool:
    present = values.dropna() if column.kind == "category" else encoded.dropna()
    if column.kind == "date" or len(present) < 20:
        return False
    if column.kind == "category":
        return present.nunique() >= 0.95 * len(present)
    if not present.is_unique or (present % 1 != 0).any():
        return False
    # Measured whole numbers this close together would repeat about this often; serial numbers never do.
    repeats_expected = len(present) ** 2 / (2 * (present.max() - present.min() + 1))
    return bool(repeats_expected >= 10 or _ID_NAME.search(column.name))
