"""A text has the same meanings by itself and in a long column, whose digits pyarrow converts."""

import math

import numpy as np
import pandas as pd
import pytest

from fairgenml.data import _parsing
from fairgenml.data._parsing import meanings, parse

NAN = math.nan
ODD_NUMBERS = {
    "1,234": (1_234, 1.234),
    "-1.234": (-1.234, -1_234),
    "0,125": (NAN, 0.125),
    "1.234e5": (123_400, NAN),
    "1,234E+05": (NAN, 123_400),
    "1,23,456": (123_456, NAN),
    "1\u202f234,5 €": (NAN, 1_234.5),
    "1'234.5": (1_234.5, NAN),
    "($20.25)": (-20.25, NAN),
    "EUR 5-": (-5, -5),
    "−12.3 %": (-0.123, NAN),
    "\uff11\uff12": (12, 12),
    "5.": (5, NAN),
    "1e999": (math.inf, math.inf),
    "True": (1, 1),
    "0x1F": (NAN, NAN),
    "(5": (NAN, NAN),
    "12,34.5": (NAN, NAN),
    "": (NAN, NAN),
}
ODD_DATES = {
    "01/02/2024": ("2024-01-02", "2024-02-01"),
    "1.2.2024": (None, "2024-02-01"),
    "2/29/00": ("2000-02-29", None),
    "1/31/2024 12:05 AM": ("2024-01-31 00:05", None),
    "31/01/2024 10:00:07.9 +0130": (None, "2024-01-31 08:30:07"),
    "2024-01-31 10:00:00 UTC": ("2024-01-31 10:00",) * 2,
    "1969-12-31T23:59:59.5Z": ("1969-12-31 23:59:59",) * 2,
    " 2024/1/5 ": ("2024-01-05",) * 2,
    "31-Jan-24": ("2024-01-31",) * 2,
    **dict.fromkeys(["29/02/2023", "4/31/2024", "2023-02-30", "0000-00-00", "1/2/2024 10:00:60"], (None, None)),
    **dict.fromkeys(["2024-01-31 24:00:00", "2024-01-31 10:00+25:00", "1/2/3", "2024/1/2024"], (None, None)),
}


def in_days(date):
    return NAN if date is None else pd.Timestamp(date).timestamp() / 86_400


@pytest.mark.parametrize("kind", ["number", "date"])
def test_an_odd_text_has_its_meanings_alone_and_in_a_column(kind, monkeypatch):
    monkeypatch.setattr(_parsing, "_AT_A_TIME", 7)
    odd = ODD_NUMBERS if kind == "number" else {text: [*map(in_days, dates)] for text, dates in ODD_DATES.items()}
    texts, expected = [*odd] * 5, [*odd.values()] * 5
    np.testing.assert_array_equal([meanings(text, kind) for text in texts], expected)
    np.testing.assert_array_equal(parse(texts, kind)[0], expected)


@pytest.mark.parametrize(
    ("kind", "parts"),
    [
        (
            "number",
            [
                ["", "", "-", "(", "$", " ", "+"],
                *[["", "0", "7", "38", "405", ",", ".", " ", "e"]] * 5,
                ["", "", ")", "%", "-"],
            ],
        ),
        (
            "date",
            [
                ["2", "04", "12", "29", "31", "2023"],
                *[["/", "/", "-", "."], ["2", "04", "30", "31", "2024"]] * 2,
                ["", " 9:05", "T23:59:07", " 12:00 pm"],
                ["", "", "Z", "-05:30"],
            ],
        ),
    ],
)
def test_so_has_any_text_made_of_their_parts(kind, parts):
    rng = np.random.default_rng(0)
    texts = list(map("".join, zip(*(rng.choice(each, 6_000) for each in parts), strict=True)))
    found, expected = parse(texts, kind)[0], np.array([meanings(text, kind) for text in texts])
    assert (~np.isnan(expected)).any(axis=1).sum() > 300
    if kind == "date":  # the century of a year of two digits is chosen later
        found, expected = found % 36_525, expected % 36_525
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9 if kind == "date" else 0)
