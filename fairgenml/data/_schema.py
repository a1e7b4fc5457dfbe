"""What each column holds, learned once, and any table as a matrix of those columns."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml._types import Array
from fairgenml.data._values import NO_NUMBER, Levels, key, spell

MOST_CATEGORIES = 1_000  # rarer ones count as missing, which bounds the memory of free text
FORMAT_1_CATEGORIES = 250  # the limit that models and checkpoints of format 1 were made with, and go on with
MOSTLY = 0.8  # the share of cells that makes a column with stray words a column of numbers or dates
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
PADDED_CODE = re.compile(r"0\d+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|no|number)$|^id[\W_]|^unnamed)|[a-z]I[Dd]$")
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")


@dataclass(frozen=True)
class Column:
    """An input column's name and kind, and the categories seen in training."""

    name: str
    kind: str  # "number", "date" or "category"
    categories: tuple[str, ...] = ()  # commonest first
    missing: float | None = None  # the share of the training rows; a model of format 1 or 2 does not know it

    def encode(self, values: pd.Series, remarks: Remarks) -> Array:
        """Numbers as they are, dates as days since 1970, categories as codes; NaN for the missing and the unseen."""
        if self.kind == "category":
            return self._codes(Levels.of(values), remarks)
        if self.kind == "date" and values.dtype.kind == "M":
            return _days(values)
        if values.dtype.kind == "m":
            return (values / pd.Timedelta(days=1)).to_numpy(float)
        if self.kind == "number" and values.dtype.kind in "biuf":
            return self._finite(values.to_numpy(float, na_value=np.nan), remarks)
        levels = Levels.of(values)
        parsed = _parse(levels, self.kind)
        strays = _strays(levels, parsed)
        if strays.any():
            remarks.warn(
                f"Column {self.name!r} holds {self.kind}s, so {levels.sizes[strays].sum():,} cell(s) with other text "
                f"count as missing: {listing(np.array(levels.values, object)[strays], most=4)}."
            )
        return self._finite(levels.spread(parsed), remarks)

    def _codes(self, levels: Levels, remarks: Remarks) -> Array:
        known = {key(each): code for code, each in enumerate(self.categories)}
        levels.report_merged(f"column {self.name!r}", remarks)
        respelt = [
            value
            for each, value in zip(levels.keys, levels.values, strict=True)
            if isinstance(value, str) and each in known and spell(value) != self.categories[known[each]]
        ]
        if respelt and not levels.merged:
            remarks.notice(
                f"In column {self.name!r}, {listing(respelt, most=4)} matched categories that were learned under "
                "another spelling."
            )
        unseen = [value for each, value in zip(levels.keys, levels.values, strict=True) if each not in known]
        if unseen and len(known) not in (MOST_CATEGORIES, FORMAT_1_CATEGORIES):
            remarks.notice(
                f"In column {self.name!r}, {listing(unseen, most=4)} did not occur in training: taken as missing."
            )
        return levels.spread([known.get(each, np.nan) for each in levels.keys])

    def _finite(self, numbers: Array, remarks: Remarks) -> Array:
        endless = np.abs(numbers) > np.finfo(np.float32).max
        if not endless.any():
            return numbers
        remarks.warn(f"Column {self.name!r} has {endless.sum():,} infinite value(s), which count as missing.")
        return np.where(endless, np.nan, numbers)


def encode(frame: pd.DataFrame, columns: Sequence[Column], remarks: Remarks) -> Array:
    absent = [column.name for column in columns if column.name not in frame.columns]
    if absent:
        strangers = [name for name in frame.columns if name not in {column.name for column in columns}]
        raise InputError(
            f"The model needs the column(s) {listing(absent)}, which the table lacks. Add or rename them."
            + (f" For {absent[0]!r}: {nearest(absent[0], strangers)}" if strangers else "")
        )
    matrix = np.empty((len(frame), len(columns)), np.float32, order="F")
    for position, column in enumerate(columns):
        matrix[:, position] = column.encode(frame[column.name], remarks)
    return matrix


def learn_columns(
    frame: pd.DataFrame, remarks: Remarks, most_categories: int = MOST_CATEGORIES
) -> tuple[list[Column], dict[str, str]]:
    """The columns to learn from, and by name the reason why each other one is set aside."""
    columns, aside = [], {}
    for name in frame.columns:
        values = frame[name]
        column = _learn(name, values, remarks, most_categories)
        encoded = pd.Series(column.encode(values, remarks))
        if _is_identifier(column, values, encoded):
            aside[name] = "identifier"
        elif encoded.nunique(dropna=False) < 2:
            aside[name] = "constant"
        else:
            columns.append(replace(column, missing=float(encoded.isna().mean())))
    for reason in ("identifier", "constant"):
        names = [name for name in aside if aside[name] == reason]
        if names:
            remarks.notice(f"Set aside as {reason} column(s): {listing(names)}.")
    return columns, aside


def _learn(name: str, values: pd.Series, remarks: Remarks, most_categories: int) -> Column:
    if values.dtype.kind in "biufm":
        return Column(name, "number")
    if values.dtype.kind == "M":
        return Column(name, "date")
    levels = Levels.of(values)
    coded = isinstance(values.dtype, pd.CategoricalDtype) or any(map(PADDED_CODE.fullmatch, levels.keys))
    for kind in () if coded else ("number", "date"):
        parsed = _parse(levels, kind)
        read, stray = levels.sizes[~np.isnan(parsed)].sum(), levels.sizes[_strays(levels, parsed)].sum()
        if read and read >= MOSTLY * (read + stray):
            return Column(name, kind)
        if read > stray:
            remarks.notice(f"Column {name!r} mixes {kind}s with much other text, so it is read as categories.")
    commonest = np.argsort(-levels.sizes, kind="stable")[:most_categories]
    if most_categories < len(levels.keys) < 0.95 * levels.sizes.sum():
        remarks.notice(
            f"Column {name!r} has {len(levels.keys):,} distinct values. The commonest {most_categories:,} are "
            "told apart; the others count as missing."
        )
    return Column(name, "category", tuple(spell(levels.values[position]) for position in commonest))


def _parse(levels: Levels, kind: str) -> Array:
    """Each level as a number or as days, NaN where it is neither."""
    if kind == "number":
        keys = pd.Series([{"true": "1", "false": "0"}.get(each, each) for each in levels.keys], dtype=object)
        return pd.to_numeric(keys, errors="coerce").to_numpy(float)
    texts = [
        str(value).strip() if isinstance(value, datetime.date) or _ISO_DATE.match(each) else None
        for each, value in zip(levels.keys, levels.values, strict=True)
    ]
    return _days(pd.to_datetime(pd.Series(texts, dtype=object), format="ISO8601", errors="coerce", utc=True))


def _strays(levels: Levels, parsed: Array) -> Array:
    return np.isnan(parsed) & np.array([each not in NO_NUMBER for each in levels.keys], bool)


def _days(dates: pd.Series) -> Array:
    return ((pd.to_datetime(dates, utc=True).dt.as_unit("s") - _EPOCH) / pd.Timedelta(days=1)).to_numpy(float)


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
