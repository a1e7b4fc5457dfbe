"""Each row's period, and the order of the periods in time."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._labels import complete_levels
from fairgenml.data._values import key, spell

_MOST_PERIODS = 400  # a year of days; more is nearly always a column of dates that was meant to be grouped
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]*\.?")
_MONTH_NUMBER, _YEAR = r"(0?[1-9]|1[0-2])", r"(19|20)\d\d"
_PART_OF_A_YEAR = re.compile(r"(q|qtr|quarter|m|month|w|wk|week)\W?#")
_IN_ORDER = (("before", "during", "after"), ("pre", "post"), ("old", "new"), ("previous", "current"))
_FOR_DATES = 'If they are dates, group them, as with period=dates.dt.to_period("Q").'


@dataclass(frozen=True)
class Periods:
    """Periods from the first to the latest, and each row's place among them."""

    names: list[str]
    of_row: Array

    @classmethod
    def of(cls, column: pd.Series, counted: Array, remarks: Remarks) -> Periods:
        """A period none of whose rows is `counted` is left out, and its rows get -1."""
        levels = complete_levels(column, "period")
        if len(levels.keys) > _MOST_PERIODS:
            raise InputError(
                f"period has {len(levels.keys):,} distinct values; the limit is {_MOST_PERIODS}. {_FOR_DATES}"
            )
        levels.report_merged("period", remarks)
        times = _times(column, levels.values)
        if times is None:  # nor do the rows show it, which may be sorted by name or with the latest first
            raise InputError(
                f"period has labels whose order in time is not plain: {listing(levels.values, 4)}. Write them as in "
                f"2024-01, 2024Q1 or wave 2, or give an ordered pandas.Categorical. {_FOR_DATES}"
            )
        order = sorted(np.unique(levels.codes[counted]).tolist(), key=times.__getitem__)
        place = np.full(len(levels.keys), -1)
        place[order] = np.arange(len(order))
        return cls([spell(levels.values[each]).removesuffix(" 00:00:00") for each in order], place[levels.codes])


def _times(column: pd.Series, values: list[Any]) -> list[Any] | None:
    """For each value, something that sorts as time does. None where that cannot be told from the values."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return [column.dtype.categories.get_loc(value) for value in values]
    if len(values) == 1:
        return [0]
    if all(isinstance(value, date) for value in values):
        return list(pd.to_datetime(values, utc=True))
    if all(isinstance(value, pd.Period) for value in values):
        return [value.start_time for value in values]
    texts = [key(value) for value in values]
    if words := next((words for words in _IN_ORDER if set(texts) <= set(words)), None):
        return list(map(words.index, texts))
    if all(re.fullmatch(r"-?\d+", text) for text in texts):
        return _times_of_whole_numbers(texts)
    return _times_of_labels(texts) if any(isinstance(value, str) for value in values) else values


def _times_of_whole_numbers(texts: list[str]) -> list[Any] | None:
    """They may be dates with the year last and no first zero, as 12024 is January 2024."""

    def all_like(pattern: str) -> bool:
        return all(re.fullmatch(pattern, text) for text in texts)

    numbers = [int(text) for text in texts]
    if all_like(rf"{_MONTH_NUMBER}{_YEAR}"):
        return [(number % 10_000, number) for number in numbers]
    if all_like(rf"\d{{3,4}}{_YEAR}") and not all_like(rf"{_YEAR}\d{{4}}"):
        return None  # the day may come first, or the month
    if all_like(rf"{_MONTH_NUMBER}\d\d") and sorted(numbers) != sorted(numbers, key=lambda each: (each % 100, each)):
        return None  # 124 may be January 2024, and come after 1223
    return numbers


def _times_of_labels(texts: list[str]) -> list[Any] | None:
    """For labels that differ only in their numbers, or in the name of a month."""
    texts = [_MONTH.sub(lambda found: f"month{_MONTHS.index(found[1]) + 1}", text) for text in texts]
    shape, *others = {re.sub(r"\d+", "#", text) for text in texts}
    if others or shape == "t-#":  # T-2 counts backwards
        return None
    parts = [re.findall(r"\d+", text) for text in texts]
    years = [all(len(number) == 4 for number in numbers) for numbers in zip(*parts, strict=True)]
    times = [tuple(map(int, numbers[:: -1 if years == [False, True] else 1])) for numbers in parts]  # as in Q4 2023
    if _PART_OF_A_YEAR.fullmatch(shape):  # Q4 and Q1 span a new year, and so may twelve months
        plain = max(times)[0] - min(times)[0] < len(times) and len(times) not in (12, 52, 53)
    else:  # 01/02/24 has several readings
        plain = len(years) == 1 or years[:1] == [True] or years == [False, True]
    return times if plain and len(set(times)) == len(times) else None
