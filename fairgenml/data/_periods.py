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
        times = _times(column, levels.values)
        if times is None:
            if np.count_nonzero(np.diff(levels.codes)) >= len(levels.keys):
                raise InputError(
                    f"period has labels whose order in time is not plain: {listing(levels.values, 4)}. Write them as "
                    f"in 2024-01 or 2024Q1, or sort the rows from the first period to the latest. {_FOR_DATES}"
                )
            times = np.unique(levels.codes, return_index=True)[1].tolist()
            names = [levels.values[place] for place in np.argsort(times)]
            remarks.alarm(
                f"The periods are taken in the order of the rows, from {listing(names[:1])} to {listing(names[-1:])}. "
                "If that is not their order in time, write them as in 2024-01 or 2024Q1."
            )
        order = sorted(np.unique(levels.codes[counted]).tolist(), key=times.__getitem__)
        place = np.full(len(levels.keys), -1)
        place[order] = np.arange(len(order))
        return cls([spell(levels.values[each]).removesuffix(" 00:00:00") for each in order], place[levels.codes])


def _times(column: pd.Series, values: list[Any]) -> list[Any] | None:
    """For each value, something that sorts as time does. None where that cannot be told from the values."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return [column.dtype.categories.get_loc(value) for value in values]
    if all(isinstance(value, date) for value in values):
        return [pd.Timestamp(value) for value in values]
    if all(isinstance(value, pd.Period) for value in values):
        return [value.start_time for value in values]
    if not any(isinstance(value, str) for value in values):
        return values
    texts = [key(value) for value in values]
    if all(re.fullmatch(r"-?\d+", text) for text in texts):
        # 012024 is a month and a year, and a spreadsheet may have dropped its first zero.
        month_first = all(re.fullmatch(r"(0?[1-9]|1[0-2])(19|20)\d\d", text) for text in texts)
        return [(int(text[-4:]), int(text)) if month_first else int(text) for text in texts]
    texts = [_MONTH.sub(lambda found: f"month{_MONTHS.index(found[1]) + 1}", text) for text in texts]
    if len({re.sub(r"\d+", "#", text) for text in texts}) > 1:
        return None
    parts = [re.findall(r"\d+", text) for text in texts]
    years = [all(len(number) == 4 for number in numbers) for numbers in zip(*parts, strict=True)]
    if years == [False, True]:  # such as Q4 2023 or 12/2023
        parts = [numbers[::-1] for numbers in parts]
    elif years[:1] != [True] and (len(years) != 1 or re.fullmatch(r"month\d+", texts[0])):
        return None  # 01/02/24 has several readings, and December may come before January or after it
    times = [tuple(map(int, numbers)) for numbers in parts]
    return times if len(set(times)) == len(times) else None
