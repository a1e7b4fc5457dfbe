"""Numbers and dates as people write them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

Meanings = tuple[Any, Any]  # None where the text means nothing in that style
CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_TIME = r"(?:,? ?[ t]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d:?\d\d)?)?"
ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[ t]\d\d?(?::?\d\d?(?::?\d\d?(?:\.\d*)?)?)? ?(?:z|[+-]\d\d?(?::?\d\d?)?)?)?", re.IGNORECASE
)
_SHORT_YEAR = re.compile(rf"(?!\d{{4}})[^:]*?(?<!\d)(\d\d){_TIME}", re.IGNORECASE)
_FRACTION = re.compile(r"(?<=:\d\d)\.\d*")  # of a second; with nanoseconds, pandas knows only the years 1677 to 2262
_NUMERIC_DATE = re.compile(rf"(\d\d?)([/.-]) ?(\d\d?)\2 ?(?:\d{{4}}|\d\d){_TIME}", re.IGNORECASE)
_PLAIN_DATE = re.compile(
    rf"(?:\d{{4}}([/.-])\d\d?\1\d\d?|(?:[a-z]{{3,9}},? )?(?:{_DAY}[ -]?{_MONTH}|{_MONTH} {_DAY})"
    rf",?[ -]?(?:\d{{4}}|\d\d)){_TIME}",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_GROUPING = str.maketrans("", "", " '’")


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping} '’]\d\d)*(?:[{grouping} '’]\d{{3}})+"
    return re.compile(rf"[+-]?(?=[{decimal}]?\d)(?:{grouped}|\d*)(?:[{decimal}]\d*)?(?:[eE][+-]?\d+)?", re.ASCII)


_POINT, _COMMA = _number_pattern(".", ","), _number_pattern(",", ".")


def number_meanings(text: str) -> Meanings:
    """With a decimal point, and with a decimal comma."""
    if not _DIGIT.search(text):
        return None, None
    text = CURRENCY.sub("", unicodedata.normalize("NFKC", text).replace("−", "-")).strip().removeprefix("'")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    elif text.endswith("-"):
        text = "-" + text[:-1].strip()
    power = "e-2" if text.endswith("%") and "e" not in text.lower() else ""
    text = text[:-1].strip() if power else text
    digits = text.translate(_GROUPING) + power
    return (
        float(digits.replace(",", "")) if _POINT.fullmatch(text) else None,
        float(digits.replace(".", "").replace(",", ".")) if _COMMA.fullmatch(text) else None,
    )


def date_meanings(text: str) -> Meanings:
    """With the month first, and with the day first. A year of two digits still needs `with_centuries`."""
    text = " ".join(text.split())
    if ISO_DATE.fullmatch(text):
        return (_date(text),) * 2
    if (short := _SHORT_YEAR.fullmatch(text)) and short[1] == "00":  # pandas may choose a century with no 2/29/00
        text = f"{text[: short.start(1)]}20{text[short.start(1) :]}"
    if numeric := _NUMERIC_DATE.fullmatch(text):
        first, separator, second = int(numeric[1]), numeric[2], int(numeric[3])
        rest = text[numeric.end(3) + 1 :].strip()
        month_first = _date(f"{first}/{second}/{rest}") if first <= 12 and separator != "." else None
        return month_first, _date(f"{second}/{first}/{rest}") if second <= 12 else None
    date = _date(text) if _PLAIN_DATE.fullmatch(text) else None
    return date, date


def has_short_year(cell: Any) -> bool:
    """Of a cell that is a date."""
    return isinstance(cell, str) and not cell[:4].isdigit() and bool(_SHORT_YEAR.fullmatch(" ".join(cell.split())))


def _date(text: str) -> pd.Timestamp | None:
    try:
        date = pd.Timestamp(_FRACTION.sub("", text))
    except ValueError:
        return None
    return date.tz_convert(None) if date.tz else date


@dataclass(frozen=True)
class Notation:
    """The two styles in which numbers, or dates, can be written, and the flag that chooses one."""

    meanings: Callable[[str], Meanings]
    styles: tuple[str, str]  # as the option spells them
    option: str


NOTATIONS = {
    "number": Notation(number_meanings, (".", ","), "--decimal"),
    "date": Notation(date_meanings, ("mdy", "dmy"), "--date-order"),
}
