"""When two values are the same: `Female`, `female ` and `FEMALE` are, and so are 1, 1.0 and "1"."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, listing
from fairgenml._types import Array

FEWEST_PEOPLE = 5  # the words or the outcomes of fewer would tell of one person
BLANK = frozenset({"", "?"})
# Among numbers or dates these mean "missing". Among categories they are values: NA is also North America.
NO_NUMBER = BLANK | {"na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "–", "."}
EXACT_IN_DOUBLE = 2.0**53  # from here on, a float may stand for several whole numbers
PADDED_CODE = re.compile(r"0\d+")  # such as a postcode, which is no number
_WHOLE = re.compile(r"(-?\d+)\.0+")
# Between the words of a name. Not so a minus sign, as in `lag -1`, nor a point before a digit, as in `pm2.5`.
_SEPARATORS = re.compile(r"(?<=[^ _.-])(?:[ _]|(?<![ _])-|-(?!\d)|\.(?!\d))+(?=[^ _.-]|-\d)")


def spell(value: object) -> str:
    """A value as text, without stray spaces or a whole number's decimals."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(unicodedata.normalize("NFC", str(value)).split())


def key(value: object) -> str:
    """The form in which values are compared."""
    text = unicodedata.normalize("NFKC", spell(value)).casefold()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def means_missing(value: Any) -> bool:
    """Among numbers or dates."""
    return key(value) in NO_NUMBER if isinstance(value, str) else bool(pd.isna(value))


def same_name(name: object) -> str:
    """The form in which names of columns are compared: `Debt Ratio`, `debt-ratio` and `debt_ratio` have the same.

    Every other sign counts, and so does whether words are parted at all: `x-1` is not `x1`.
    """
    return _SEPARATORS.sub("_", key(name))


def factorize(column: pd.Series) -> tuple[Array, list[Any]]:
    """Each row's code, -1 where it is missing, and the distinct values as they are."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r} holds lists or other containers, but each argument must be a string, "
            "a number or a date. Spread them over columns of their own."
        ) from error
    return codes, distinct.tolist()


@dataclass(frozen=True)
class Levels:
    """A column as codes into its distinct values, in the order of their keys. A missing value has code -1."""

    codes: Array
    keys: list[str]
    values: list[Any]  # the commonest spelling of each
    merged: list[list[Any]]  # the spellings of each value that has several

    @classmethod
    def of(cls, column: pd.Series) -> Levels:
        raw_codes, raw = factorize(column)
        sizes = np.bincount(raw_codes + 1, minlength=len(raw) + 1)[1:]
        spellings: dict[str, list[int]] = {}
        for position in np.argsort(-sizes, kind="stable").tolist():
            spellings.setdefault(key(raw[position]), []).append(position)
        keys = sorted(spellings.keys() - BLANK, key=_natural)
        recode = np.full(len(raw) + 1, -1)
        for code, each in enumerate(keys):
            recode[spellings[each]] = code
        return cls(
            recode[raw_codes],
            keys,
            [raw[spellings[each][0]] for each in keys],
            [[raw[position] for position in spellings[each]] for each in keys if len(spellings[each]) > 1],
        )

    @classmethod
    def of_value(cls, value: Any) -> Levels:
        own = key(value)
        return cls(np.array([-1]), [], [], []) if own in BLANK else cls(np.array([0]), [own], [value], [])

    @property
    def sizes(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.keys) + 1)[1:]

    def spread(self, per_level: Any) -> Array:
        """One number a row from one a level, NaN where the value is missing."""
        return np.append(np.asarray(per_level, float), np.nan)[self.codes]

    def report_merged(self, where: str, remarks: Remarks, quoting: bool = True) -> None:
        if self.merged:
            sizes = dict(zip(self.keys, self.sizes, strict=True))
            shared = [each for each in self.merged if quoting and sizes[key(each[0])] >= FEWEST_PEOPLE]
            examples = "; ".join(listing(spellings, most=4) for spellings in shared[:3])
            shown = f": {examples}" if shared else ""
            remarks.notice(f"In {where}, spellings that differ only in case or spaces count as one value{shown}.")


def _natural(text: str) -> tuple[int, str]:
    """Sort a band such as <25 first, then whole numbers by size, then words."""
    if text.startswith("<"):
        return 0, text
    return len(text) if text.isdecimal() else 1_000_000, text
