"""Numbers and dates as people write them, in a file or a DataFrame.

A text has one meaning, or none, in each of two styles: with a decimal point or comma, and with the month or day first.
`meanings` says what they are for one value. `parse` gives the same for a column: it asks `meanings` about each of the
few `Patterns`, and pyarrow converts the digits.
"""

from __future__ import annotations

import datetime
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._types import Array
from fairgenml.data._texts import TEXT, concatenated, filtered, layout, masked, matches, split_at
from fairgenml.data._values import key

SECONDS_A_DAY = 86_400
CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b")
_FEW = 40  # values, which Python reads sooner than pyarrow is set up
_AT_A_TIME = 8_192  # texts, so that the steps' interim results stay in the processor's cache
_NOTHING = math.nan, math.nan

_MARKS = (".", ","), (",", ".")  # in each style: the decimal mark, and the one between thousands
_GROUPING = " '’\u00a0\u2009\u202f"  # between thousands in either style
_AROUND = _GROUPING + "\t+-−()%$€£¥₹USDEURGBPCHF"  # what may stand before or after the digits
_NUMBERS = [
    re.compile(
        rf"[+-]?(?=[{decimal}]?\d)(?!\d+[{thousands}]\d+[eE])"  # 1.234e5 has one meaning
        rf"(?:[1-9]\d{{0,2}}(?:[{thousands} '’]\d\d)*(?:[{thousands} '’]\d{{3}})+|\d*)"
        rf"(?:[{decimal}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for decimal, thousands in _MARKS
]
_WITHOUT_GROUPING = str.maketrans("", "", _GROUPING)
_PLAIN_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII)
_CASTABLE = re.compile(rf"[0-9.,{_GROUPING}]{{1,60}}([eE][+-]?[0-9]{{1,2}})?")  # neither too large nor too small
_DIGIT = re.compile(r"\d")
_TRUTH = {"true": 1.0, "false": 0.0}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_TIME = r"(?:,? ?[ t]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d:?\d\d)?)?"
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[ t]\d\d?(?::?\d\d?(?::?\d\d?(?:\.\d*)?)?)? ?(?:z|[+-]\d\d?(?::?\d\d?)?)?)?", re.IGNORECASE
)
_DAY_OR_MONTH_FIRST = re.compile(rf"(\d\d?)([/.-]) ?(\d\d?)\2 ?(?:\d{{4}}|\d\d){_TIME}", re.IGNORECASE)
_YEAR_FIRST_OR_NAMED_MONTH = re.compile(
    rf"(?:\d{{4}}([/.-])\d\d?\1\d\d?|(?:[a-z]{{3,9}},? )?(?:{_DAY}[ -]?{_MONTH}|{_MONTH} {_DAY})"
    rf",?[ -]?(?:\d{{4}}|\d\d)){_TIME}",
    re.IGNORECASE,
)
_SHORT_YEAR = re.compile(rf"(?!\d{{4}})[^:]*?(?<!\d)(\d\d){_TIME}", re.IGNORECASE)
_FRACTION = r"(:\d\d)\.\d*"  # of a second; with nanoseconds, pandas knows only the years 1677 to 2262
_DATE_IN_DIGITS = re.compile(  # the patterns that pyarrow takes
    r"(?P<first>1111|[01]{1,2})(?P<mark>[/.-])[01]{1,2}(?P=mark)(?P<last>1111|[01]{1,2})"
    r"(?:(?P<gap>[ T])[01]{1,2}:[01]{2}(?P<seconds>:[01]{2}(?:\.[01]*)?)?"
    r"(?P<half> ?[AaPp][Mm])?(?P<utc> UTC)?(?P<zone> ?(?:Z|[+-][01]{2}(?::?[01]{2})?))?)?"
)
# strptime takes 30 February for a day in March, and is as lax with seconds and zones. So it does not get these.
_MAY_NOT_EXIST = (
    r"(^|[/.-])(0?2[/.-](29|3\d)|(29|3\d)[/.-]0?2|(0?[469]|11)[/.-]31|31[/.-](0?[469]|11))([^\d]|$)"
    r"|:6|:.*[+-](2[4-9]|[3-9])"
)


def meanings(value: Any, kind: str) -> tuple[float, float]:
    """As a "number", or as a "date" in days since 1970. NaN in a style in which it means nothing."""
    if kind == "date":
        if isinstance(value, datetime.date | np.datetime64):
            return (_in_days(pd.Timestamp(value)),) * 2
        return _date_meanings(value) if isinstance(value, str) else _NOTHING
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return (pd.Timedelta(value) / pd.Timedelta(days=1),) * 2
    if isinstance(value, str) and _DIGIT.search(value):
        return _number_meanings(value)
    text = key(value)
    return (float(text) if _PLAIN_NUMBER.fullmatch(text) else _TRUTH.get(text, math.nan),) * 2


def _number_meanings(text: str) -> tuple[float, float]:
    text = CURRENCY.sub("", unicodedata.normalize("NFKC", text).replace("−", "-")).strip().removeprefix("'")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    elif text.endswith("-"):
        text = "-" + text[:-1].strip()
    percent = text.endswith("%") and "e" not in text.lower()
    text = text[:-1].strip() if percent else text
    digits = text.translate(_WITHOUT_GROUPING) + ("e-2" if percent else "")
    return (
        float(digits.replace(",", "")) if _NUMBERS[0].fullmatch(text) else math.nan,
        float(digits.replace(".", "").replace(",", ".")) if _NUMBERS[1].fullmatch(text) else math.nan,
    )


def _date_meanings(text: str) -> tuple[float, float]:
    """A year of two digits may be in any century, until `with_centuries` chooses one."""
    text = " ".join(text.split())
    if _ISO_DATE.fullmatch(text):
        return (_date(text),) * 2
    if (short := _SHORT_YEAR.fullmatch(text)) and short[1] == "00":  # pandas may choose a century with no 2/29/00
        text = f"{text[: short.start(1)]}20{text[short.start(1) :]}"
    if found := _DAY_OR_MONTH_FIRST.fullmatch(text):
        first, mark, second, rest = int(found[1]), found[2], int(found[3]), text[found.end(3) + 1 :].strip()
        return (
            _date(f"{first}/{second}/{rest}") if first <= 12 and mark != "." else math.nan,
            _date(f"{second}/{first}/{rest}") if second <= 12 else math.nan,
        )
    return (_date(text),) * 2 if _YEAR_FIRST_OR_NAMED_MONTH.fullmatch(text) else _NOTHING


def _date(text: str) -> float:
    try:
        return _in_days(pd.Timestamp(re.sub(_FRACTION, r"\1", text) if "." in text else text))
    except ValueError:
        return math.nan


def _in_days(date: pd.Timestamp) -> float:
    return int(date.asm8.astype("datetime64[s]").view(np.int64)) / SECONDS_A_DAY


def days(dates: pd.Series) -> Array:
    """Since 1970, in UTC. By way of whole seconds, in which every version of pandas can hold the year 9999."""
    if isinstance(dates.dtype, pd.ArrowDtype):
        dates = pd.Series(dates.array.__arrow_array__().to_numpy())
    seconds = (dates if dates.dt.tz is None else dates.dt.tz_convert(None)).to_numpy().astype("datetime64[s]")
    return np.where(np.isnat(seconds), np.nan, seconds.view(np.int64) / SECONDS_A_DAY)


def as_dates(days: Array) -> Array:
    """From days since 1970, to the second."""
    return np.rint(days * SECONDS_A_DAY).astype("datetime64[s]")


def has_short_year(date: Any) -> bool:
    return isinstance(date, str) and not date[:4].isdigit() and bool(_SHORT_YEAR.fullmatch(" ".join(date.split())))


def is_plain(value: Any, kind: str) -> bool:
    """Whether it is no text, or a number as Python writes one, or a date as ISO 8601 does."""
    if not isinstance(value, str):
        return True
    if kind == "date":
        return bool(_ISO_DATE.fullmatch(value.strip()))
    return bool(_PLAIN_NUMBER.fullmatch(key(value))) or key(value) in _TRUTH


class Patterns(NamedTuple):
    """How values are written, whatever their digits: `$1,234.50` and `$9,870.25` both have the pattern `$1,111.11`.

    A column of millions has few patterns, and they can be asked in its place. A 0 that starts a run of digits stays,
    since it tells `007` from a number and `0,125` from a thousand. Among few values, each is its own pattern.
    """

    distinct: list[Any]
    codes: Array  # for each value

    @classmethod
    def of(cls, texts: pa.Array) -> Patterns:
        parts = (_as_patterns(texts[start : start + _AT_A_TIME]) for start in range(0, len(texts), _AT_A_TIME))
        found = pa.chunked_array(part.dictionary_encode() for part in parts).unify_dictionaries().chunks
        return cls(found[0].dictionary.to_pylist(), np.concatenate([part.indices for part in found], dtype=np.intp))

    def spread(self, per_pattern: Any) -> Array:
        """One entry a value from one a pattern."""
        per_pattern = np.asarray(per_pattern)
        if len(per_pattern) and (per_pattern == per_pattern[0]).all():  # as they mostly are, and then this is quicker
            return np.full(len(self.codes), per_pattern[0])
        return per_pattern.take(self.codes)


def _as_patterns(texts: pa.Array) -> pa.Array:
    letters, starts = layout(texts)
    letters, starts = letters[starts[0] : starts[-1]], starts - starts[0]
    digit = letters - np.uint8(ord("0")) < 10
    after_digit = np.append(False, digit)
    after_digit[starts] = False
    digit &= after_digit[:-1] | (letters != ord("0"))
    return split_at(letters + digit * (np.uint8(ord("1")) - letters), starts)


def parse(values: Sequence[Any] | pa.Array, kind: str) -> tuple[Array, Patterns]:
    """The `meanings` of values, with a column for each style; and their patterns."""
    if len(values) <= _FEW:
        values = values.to_pylist() if isinstance(values, pa.Array) else values
    elif not isinstance(values, pa.Array) and all(isinstance(value, str) for value in values):
        with suppress(UnicodeError):
            values = pa.array(values, TEXT)
    if not isinstance(values, pa.Array):
        return _one_by_one(values, kind), Patterns(list(values), np.arange(len(values)))
    patterns, found = Patterns.of(values), np.full((len(values), 2), np.nan, order="F")
    left = (_convert_numbers if kind == "number" else _convert_dates)(values, patterns, found)
    if left.any():
        rest = filtered(values, left).dictionary_encode()
        found[left] = _one_by_one(rest.dictionary.to_pylist(), kind)[rest.indices.to_numpy()]
    return found, patterns


def _one_by_one(values: Sequence[Any], kind: str) -> Array:
    return np.array([meanings(value, kind) for value in values]).reshape(-1, 2)


@lru_cache(4_096)
def _pattern_meanings(pattern: str, kind: str) -> tuple[float, float]:
    """The columns of a wide table have the same few."""
    return meanings(pattern, kind)


def _convert_numbers(texts: pa.Array, patterns: Patterns, found: Array) -> Array:
    """Fill in `found`, and say which texts are left. A pattern tells in which styles it is a number, and its sign."""
    meant = np.array([_pattern_meanings(pattern, "number") for pattern in patterns.distinct])
    castable = np.array([bool(_CASTABLE.fullmatch(pattern.strip(_AROUND))) for pattern in patterns.distinct])
    percent = np.array(["%" in pattern for pattern in patterns.distinct])
    alike = meant[:, 0] == meant[:, 1]
    for style in (0, 1):
        chosen = castable & ~np.isnan(meant[:, style]) & (~alike if style else True)
        for some, exponent in ((chosen & ~percent, ""), (chosen & percent, "e-2")):
            if some.any():
                rows, letters = patterns.spread(some), set("".join(compress(patterns.distinct, some)))
                digits = _bare(masked(texts, rows), style, letters)
                numbers = (concatenated(digits, exponent) if exponent else digits).cast(pa.float64())
                np.copyto(found[:, style], numbers.to_numpy(zero_copy_only=False), where=rows)
        if (negative := chosen & np.signbit(meant[:, style])).any():
            found[:, style] *= patterns.spread(np.where(negative, -1.0, 1.0))
    if alike.any():
        np.copyto(found[:, 1], found[:, 0], where=patterns.spread(alike))
    return patterns.spread(~castable & ~np.isnan(meant).all(axis=1))


def _bare(texts: pa.Array, style: int, letters: set[str]) -> pa.Array:
    """Numbers with no sign, unit or grouping, and with a decimal point. `letters` are those that occur in them."""
    if around := "".join(letters.intersection(_AROUND)):
        texts = (pc.ascii_trim if around.isascii() else pc.utf8_trim)(texts, around)
    for letter in letters.intersection(_MARKS[style][1] + _GROUPING):
        texts = pc.replace_substring(texts, letter, "")
    return pc.replace_substring(texts, ",", ".") if style and "," in letters else texts


def _convert_dates(texts: pa.Array, patterns: Patterns, found: Array) -> Array:
    """Fill in `found`, and say which texts are left. A pattern tells the formats to try."""
    formats = [_formats(pattern.strip(" ")) for pattern in patterns.distinct]
    for pair in dict.fromkeys(filter(any, formats)):
        rows = patterns.spread([each == pair for each in formats])
        for style, converted in enumerate(_in_formats(filtered(texts, rows), pair)):
            found[:, style][rows] = converted
    return np.isnan(found[:, 0]) & np.isnan(found[:, 1])


def _formats(pattern: str) -> tuple[str | None, str | None]:
    """For strptime, with the month first and with the day first. Neither, for a date that is left to pandas."""
    parts = _DATE_IN_DIGITS.fullmatch(pattern)
    if not parts or math.isnan(_pattern_meanings(pattern.replace("0", "1"), "date")[1]):
        return None, None
    time = ""
    if parts["gap"]:
        time = parts["gap"] + ("%I:%M" if parts["half"] else "%H:%M") + (":%S" if parts["seconds"] else "")
        time += (" %p" if parts["half"] else "") + (parts["utc"] or "") + (" %z" if parts["zone"] else "")
    mark, year = parts["mark"], "%Y" if parts["last"] == "1111" else "%y"
    if parts["first"] == "1111":
        return (f"%Y{mark}%m{mark}%d{time}",) * 2
    return None if mark == "." else f"%m{mark}%d{mark}{year}{time}", f"%d{mark}%m{mark}{year}{time}"


def _in_formats(texts: pa.Array, formats: tuple[str | None, str | None]) -> list[Array | float]:
    """Days since 1970 in each format; NaN where pyarrow cannot tell."""
    if (either := formats[1] or "").startswith("%Y-"):
        with suppress(pa.ArrowInvalid):  # ISO 8601, which is quickest
            moment = pa.timestamp("us", "UTC" if "%z" in either else None)
            texts[:1].cast(moment)  # to fail on every text is slow
            return [texts.cast(moment).cast(pa.int64()).to_numpy() // 1_000_000 / SECONDS_A_DAY] * 2
    texts = pc.ascii_trim(texts, " ")
    if "%S" in either and pc.any(pc.match_substring(texts, ".")).as_py():
        texts = pc.replace_substring_regex(texts, _FRACTION, r"\1")
    doubtful, converted = matches(texts, _MAY_NOT_EXIST), {}
    for each in set(filter(None, formats)):
        seconds = pc.strptime(texts, each, "s", error_is_null=True).cast(pa.int64()).to_numpy(zero_copy_only=False)
        converted[each] = np.where(doubtful, np.nan, seconds / SECONDS_A_DAY)
    return [converted[each] if each else math.nan for each in formats]
