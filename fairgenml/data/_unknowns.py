"""Values of a sensitive attribute that stand for "we do not know", such as Unknown or Declined."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml.data._values import BLANK, NO_NUMBER, Levels, key, spell

_SAYS_UNKNOWN = re.compile(
    r"\b(unk|unkn|unknown|undisclosed|unspecified|unreported|undeclared|unrecorded|unanswered|unavailable|unstated"
    r"|undetermined|missing|declined?|declines|refused?|refusal|withheld|null|nan|blank|empty|invalid|nonresponse"
    r"|unable|prefers? not|rather not)\b"
    r"|\b(not|no|non|none|dont|didnt)( \w+){0,4} (provided?|available|applicable|known?|specif(y|ied)|report(ed)?|"
    r"disclosed?|stated?|given|answer(ed)?|respon(se|d)|say|identif(y|ied)|recorded|collected|obtained|declared?|"
    r"asked|entered|set|data|information)\b"
)
# Beside those words, any but these names a group, as in "Asian, not specified" or "Hispanic, origin unknown".
_NAMES_NO_GROUP = re.compile(
    r"i|to|by|in|on|or|and|the|a|my|is|was|do|does|did|would|wish(es)?|want|cho+ses?|prefer(s|red)?|rather|self|not"
    r"|answer|say|state|disclose|respond|identify|specify|provide|report|obtain|collect|determine|know|dont"
    r"|information|data|value|applicant|patient|client|respondent|employee|mail|internet|telephone|application"
    r"|race|ethnicity|sex|gender|age|\d+"
)
_EVERYONE_HAS_ONE = re.compile(r"(?<![a-z])(race|ethnic\w*|sex|gender|age)(?![a-z])", re.IGNORECASE)
# A real answer for a religion or a disability, as "No known disability" is.
_HAS_NONE = re.compile(r"none|(no|none)\b.*\b(known|declared|reported|disclosed|recorded|identified)\b.*")
_CODE = re.compile(r"(?!(MALE|MAN|MEN|YES|NO)$)[A-Z]{2,4}")
_MISSPELT = 0.85  # difflib's likeness of two words that differ by a slip of the hand


def unknown_values(unknown: Any, groups: Mapping[str, Sequence[Any]]) -> dict[str, list[str]]:
    """For each attribute, those of its values that say they are unknown, and those that the setting adds.

    The setting is one list for all attributes, or a list for each. An empty list says that every value is real.
    """
    named, found = _by_attribute(unknown, groups), {}
    for name, values in groups.items():
        own = named.get(name)
        found[name] = [
            spell(value)
            for value in values
            if own != {} and (key(value) in (own or ()) or _says_unknown(value, name, values))
        ]
    return found


def check_named(unknown: Any, groups: Mapping[str, Sequence[Any]], remarks: Remarks) -> set[str]:
    """The keys of the values that the setting names.

    These rows need not have every one, but a slip of the hand would leave a false group.
    """
    named, found = _by_attribute(unknown, groups), unknown_values(unknown, groups)
    present = {each for name, own in named.items() for each in map(key, groups[name]) if each in own}
    for name, own in named.items():
        real = {key(value): value for value in groups[name] if spell(value) not in found[name]}
        for each in (each for each in own if each not in present):
            absent = f"No row has the value {own[each]!r} that was named as unknown."
            if not each.lstrip("-").isdecimal() and (close := difflib.get_close_matches(each, real, 1, _MISSPELT)):
                raise InputError(f"{absent} Did you mean {listing([real[close[0]]])}? If not, leave it out.")
            remarks.notice(absent)
    return present


def blanked(column: pd.Series, levels: Levels, values: Sequence[str]) -> pd.Series:
    """The column with these values missing."""
    keys = {key(value) for value in values}
    if not keys:
        return column
    gone = np.isin(levels.codes, [code for code, each in enumerate(levels.keys) if each in keys])
    return (column if isinstance(column.dtype, pd.CategoricalDtype) else column.astype(object)).mask(gone)


def _by_attribute(unknown: Any, groups: Mapping[str, Sequence[Any]]) -> dict[str, dict[str, Any]]:
    """The values that the setting names, by their keys, for each attribute that it speaks of."""
    given = unknown if isinstance(unknown, Mapping) else dict.fromkeys(groups, unknown)
    for name in given:
        if str(name) not in groups:
            raise InputError(f"unknown names {name!r}, which is not a sensitive attribute. {nearest(name, groups)}")
    return {str(name): _by_key(values) for name, values in given.items() if values is not None}


def _by_key(values: Any) -> dict[str, Any]:
    """One value or several, without those that are missing anyway."""
    listed = values if pd.api.types.is_list_like(values) else [values]
    return {key(value): value for value in listed if not pd.isna(value) and key(value) not in BLANK}


def _says_unknown(value: Any, attribute: str, values: Sequence[Any]) -> bool:
    if not isinstance(value, str):
        return False
    text = key(value).strip("()[]<>_ ")
    if text == "na":  # among other short codes it may be North America, or Native American
        return not any(_CODE.fullmatch(str(other)) for other in values if key(other) != key(value))
    if _HAS_NONE.fullmatch(text) and not _EVERYONE_HAS_ONE.search(attribute):
        return False
    if text == "u":
        return {"m", "f"} <= set(map(key, values))
    if text in NO_NUMBER or re.fullmatch(r"n\.a\.?|-{2,}|\?+|\\n", text):
        return True
    rest, count = _SAYS_UNKNOWN.subn(" ", " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", text))))
    own = re.findall(r"[^\W_]+", key(attribute))
    return count > 0 and all(word in own or _NAMES_NO_GROUP.fullmatch(word) for word in rest.split())
