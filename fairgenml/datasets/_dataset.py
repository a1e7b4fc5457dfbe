"""What every loader returns."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd


class Dataset(NamedTuple):
    """Features, 0/1 outcomes and sensitive attributes, row by row. It unpacks into ``fit(*dataset)``.

    Attributes
    ----------
    X : DataFrame
        The features.
    y : Series
        1 for the positive class.
    s : DataFrame
        One column for each sensitive attribute.

    Examples
    --------
    >>> from fairgenml.datasets import make_loans
    >>> X, y, s = loans = make_loans(100)
    >>> loans.s is s
    True
    """

    X: pd.DataFrame
    y: pd.Series
    s: pd.DataFrame


def age_bands(age: pd.Series) -> pd.Series:
    """The bands of Simões and Correia."""
    return pd.cut(age, [0, 24, 60, 200], labels=["<25", "25-60", ">60"]).astype(str)
