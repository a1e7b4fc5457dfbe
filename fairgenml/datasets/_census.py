"""Incomes from the US Census Bureau's American Community Survey: the task ACSIncome of folktables."""

from __future__ import annotations

import pandas as pd

from fairgenml._errors import InputError
from fairgenml.datasets._dataset import Dataset
from fairgenml.datasets._files import Folder, locate

_FILES = {"pool": "ACSIncome.test.parquet", "population": "ACSIncome.validation.parquet"}
_FEATURES = ["SCHL", "POBP", "OCCP", "RELP", "COW", "MAR", "WKHP", "AGEP"]
_CODED = ["POBP", "OCCP", "RELP", "COW", "MAR"]
_RACES = {0: "White", 1: "Black", 5: "Asian"}  # the files count from 0, where the survey counts from 1
_SEXES = {1: "Male", 2: "Female"}


def load_census(folder: Folder = None, *, part: str = "pool") -> Dataset:
    """Census incomes (Ding, Hardt, Miller and Schmidt, 2021): 332,900 people; 1 is over $50,000; by race and sex.

    The people are from the US Census Bureau's American Community Survey, the task is folktables' ACSIncome, and the
    files are those of the aequitas project. Race is White, Black, Asian or Other. The codes for place of birth (POBP),
    occupation (OCCP), place in the household (RELP), class of worker (COW) and marriage (MAR) have no order, so they
    are text, such as ``"c2002"``. Schooling (SCHL), hours a week (WKHP) and age (AGEP) are numbers.

    Parameters
    ----------
    folder : str or path, default=None
        Where the files are, as aequitas distributes them. By default, the folder that FAIRGENML_DATA names, or else a
        cache that they are downloaded into.
    part : {"pool", "population"}, default="pool"
        Which of two samples of 332,900 people. Draw training rows from the pool; the population is large enough to
        give nearly a model's true accuracy and gaps.

    Returns
    -------
    Dataset
        Features, outcomes and sensitive attributes.

    Examples
    --------
    >>> from fairgenml.datasets import load_census
    >>> X, y, s = load_census(part="population")
    >>> X.shape, list(s)
    ((332900, 10), ['race', 'sex'])
    """
    if part not in tuple(_FILES):
        raise InputError(f"part must be 'pool' or 'population', not {part!r}.")
    people = pd.read_parquet(locate(_FILES[part], folder)).reset_index(drop=True)
    s = pd.DataFrame({"race": people["RAC1P"].map(_RACES).fillna("Other"), "sex": people["SEX"].map(_SEXES)})
    codes = {name: "c" + people[name].astype(int).astype(str) for name in _CODED}
    return Dataset(people[_FEATURES].assign(**codes).join(s), people["PINCP"].rename("high_income"), s)
