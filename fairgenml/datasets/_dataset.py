"""What every loader returns."""

from __future__ import annotations

import os
from typing import NamedTuple

import pandas as pd

Folder = str | os.PathLike[str] | None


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
