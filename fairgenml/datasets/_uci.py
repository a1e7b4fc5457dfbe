"""Four data sets of the UCI Machine Learning Repository (CC BY 4.0)."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml.datasets._dataset import Dataset, age_bands
from fairgenml.datasets._files import Folder, locate

_ADULT_COLUMNS = [
    "age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation", "relationship",
    "race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income",
]  # fmt: skip
_GERMAN_COLUMNS = [
    "checking", "duration", "history", "purpose", "amount", "savings", "employment", "rate", "personal_status",
    "debtors", "residence", "property", "age", "other_plans", "housing", "credits", "job", "dependents", "telephone",
    "foreign", "risk",
]  # fmt: skip


def load_adult(folder: Folder = None) -> Dataset:
    """Adult (Becker and Kohavi, 1996): 48,842 people; 1 is an income over $50,000; by age band, race and sex.

    Parameters
    ----------
    folder : str or path, default=None
        Where the files are, as UCI distributes them. By default, the folder that FAIRGENML_DATA names, or else a
        cache that they are downloaded into.

    Returns
    -------
    Dataset
        Features, outcomes and sensitive attributes.

    Examples
    --------
    >>> from fairgenml.datasets import load_adult
    >>> X, y, s = load_adult()
    >>> X.shape, list(s)
    ((48842, 14), ['age', 'race', 'sex'])
    """
    options = {"names": _ADULT_COLUMNS, "comment": "|", "skipinitialspace": True, "na_values": "?"}
    parts = [pd.read_csv(locate(name, folder), **options) for name in ("adult.data", "adult.test")]
    X = pd.concat(parts, ignore_index=True)
    y = (X.pop("income").str.rstrip(".") == ">50K").astype(int)
    return Dataset(X, y, pd.DataFrame({"age": age_bands(X["age"]), "race": X["race"], "sex": X["sex"]}))


def load_credit(folder: Folder = None) -> Dataset:
    """Default of credit card clients (Yeh, 2009): 30,000 clients; by sex, marriage and education.

    1 is a default, the outcome that people do not want, so fit with ``favourable_label=0``.

    Parameters
    ----------
    folder : str or path, default=None
        Where the files are, as UCI distributes them. By default, the folder that FAIRGENML_DATA names, or else a
        cache that they are downloaded into.

    Returns
    -------
    Dataset
        Features, outcomes and sensitive attributes.

    Examples
    --------
    >>> from fairgenml.datasets import load_credit
    >>> X, y, s = load_credit()
    >>> X.shape, list(s)
    ((30000, 23), ['SEX', 'MARRIAGE', 'EDUCATION'])
    """
    path = locate("default of credit card clients.xls", folder)
    X = pd.read_excel(path, header=1, engine="calamine").drop(columns="ID")
    y = X.pop("default payment next month").rename("default")
    return Dataset(X, y, X[["SEX", "MARRIAGE", "EDUCATION"]].astype(str))


def load_bank(folder: Folder = None) -> Dataset:
    """Bank marketing (Moro, Rita and Cortez, 2014): 45,211 calls; 1 is a subscription; by age band and marriage.

    Parameters
    ----------
    folder : str or path, default=None
        Where the files are, as UCI distributes them. By default, the folder that FAIRGENML_DATA names, or else a
        cache that they are downloaded into.

    Returns
    -------
    Dataset
        Features, outcomes and sensitive attributes.

    Examples
    --------
    >>> from fairgenml.datasets import load_bank
    >>> X, y, s = load_bank()
    >>> X.shape, list(s)
    ((45211, 16), ['age', 'marital'])
    """
    X = pd.read_csv(locate("bank-full.csv", folder), sep=";")
    y = (X.pop("y") == "yes").astype(int).rename("subscribed")
    return Dataset(X, y, pd.DataFrame({"age": age_bands(X["age"]), "marital": X["marital"]}))


def load_german(folder: Folder = None) -> Dataset:
    """German credit (Hofmann, 1994): 1,000 applicants; 1 is a good risk; by age, over 25 or not.

    Parameters
    ----------
    folder : str or path, default=None
        Where the files are, as UCI distributes them. By default, the folder that FAIRGENML_DATA names, or else a
        cache that they are downloaded into.

    Returns
    -------
    Dataset
        Features, outcomes and sensitive attributes.

    Examples
    --------
    >>> from fairgenml.datasets import load_german
    >>> X, y, s = load_german()
    >>> X.shape, list(s)
    ((1000, 20), ['age'])
    """
    X = pd.read_csv(locate("german.data", folder), sep=" ", names=_GERMAN_COLUMNS)
    y = (X.pop("risk") == 1).astype(int).rename("good_risk")
    return Dataset(X, y, pd.DataFrame({"age": np.where(X["age"] > 25, ">25", "<=25")}))
