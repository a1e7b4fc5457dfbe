"""Values of a sensitive attribute that stand for "we do not know", such as Unknown or Declined."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml.data._values import BLANK, NO_NUMBER, Levels, key, spell

_SOUNDS_UNKNOWN = re.compile(
    r"\b(unk|unknown|undisclosed|unspecified|unreported|undeclared|missing|declined?|refused|withheld|prefer not)\b"
    r"|\b(not|no)( \w+){0,2} (provided|available|applicable|known|specified|reported|disclosed?|stated|given|"
    r"answer(ed)?|response|say|identify)\b"
)


def unknown_values(unknown: Any, groups: Mapping[str, Sequence[Any]], remarks: Remarks) -> dict[str, list[str]]:
    """For each attribute, those of its values that the setting names: one list for all, or a list for each."""
    by_attribute = unknown if isinstance(unknown, Mapping) else dict.fromkeys(groups, unknown)
    found: dict[str, list[str]] = {name: [] for name in groups}
    asked: dict[str, Any] = {}
    matched: set[str] = set()
    for name, values in by_attribute.items():
        if str(name) not in groups:
            raise InputError(f"unknown names {name!r}, which is not a sensitive attribute. {nearest(name, groups)}")
        wanted = _by_key(values)
        found[str(name)] = [spell(value) for value in groups[str(name)] if key(value) in wanted]
        asked |= wanted
        matched |= {key(value) for value in found[str(name)]}
    for value in (value for each, value in asked.items() if each not in matched):
        values = (spell(value) for name in by_attribute for value in groups[str(name)])
        remarks.warn(f"No row has the value {value!r} that was named as unknown. {nearest(value, values)}")
    return found


def blanked(column: pd.Series, levels: Levels, values: Sequence[str]) -> pd.Series:
    """The column with these values missing."""
    keys = {key(value) for value in values}
    if not keys:
        return column
    gone = np.isin(levels.codes, [code for code, each in enumerate(levels.keys) if each in keys])
    return (column if isinstance(column.dtype, pd.CategoricalDtype) else column.astype(object)).mask(gone)


def notice_unknowns_left(
    unknown: Any, groups: Mapping[str, Sequence[str]], job: str, remarks: Remarks
) -> dict[str, list[str]]:
    """The groups, by attribute, whose names suggest that they are no group. An empty setting says that all are real."""
    lists = unknown.values() if isinstance(unknown, Mapping) else [unknown]
    if unknown is not None and not any(map(_by_key, lists)):
        return {}
    left = {name: [value for value in values if _sounds_unknown(value)] for name, values in groups.items()}
    left = {name: values for name, values in left.items() if values}
    if left:
        values = list(dict.fromkeys(value for each in left.values() for value in each))
        remarks.notice(
            f"{listing(values)} counts as a group of {listing(left)}. If it means that the group is unknown, "
            f"{job} with unknown={values!r}."
        )
    return left


def _by_key(values: Any) -> dict[str, Any]:
    """One value or several, without those that are missing anyway."""
    listed = values if pd.api.types.is_list_like(values) else [values]
    return {key(value): value for value in listed if not pd.isna(value) and key(value) not in BLANK}


def _sounds_unknown(value: str) -> bool:
    return key(value) in NO_NUMBER or bool(_SOUNDS_UNKNOWN.search(re.sub(r"[_-]", " ", key(value))))
