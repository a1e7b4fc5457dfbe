"""Heritage Health, from the user's own copy. Its terms forbid sharing it, so nothing is downloaded."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml.data._values import key
from fairgenml.datasets._dataset import Dataset, Folder
from fairgenml.tables._reading import FileOptions, read_table

_AGES = {f"age_{decade}5": f"{10 * decade}-{10 * decade + 9}" if decade < 8 else "80+" for decade in range(9)}
_CHARLSON = "CharlsonIndexI_max"
_NUMBERS = [*_AGES, "age_MISS", "sexMISS", _CHARLSON]
_RAREST = 0.05  # Song et al. keep a binarised feature that is set in a larger share of the rows
_NO_FEATURES = {"memberid_t", "year_t", "trainset", "daysinhospital", "sexmale", "sexfemale", "sexmiss"}


def load_heritage_health(path: Folder = None, *, binarise: bool = False, with_sex: bool = False) -> Dataset:
    """Heritage Health: year 3's patients of known age and sex, by nine ages.

    1 is a Charlson index above 0, the outcome that people do not want. The rows and the label are those of Song et
    al. (2019). With `binarise` and `with_sex`, so are the features and the attributes.

    Parameters
    ----------
    path : str or path, default=None
        Your own copy of the member-year table, or a folder that holds it as health.csv. By default, the folder that
        FAIRGENML_DATA names.
    binarise : bool, default=False
        Whether each feature becomes 1 above its median over all rows, and 0 otherwise. A feature that is then 1 in 5%
        of the rows or fewer is dropped.
    with_sex : bool, default=False
        Whether sex is a sensitive attribute beside age.

    Returns
    -------
    Dataset
        Features, outcomes and sensitive attributes.

    Examples
    --------
    >>> from fairgenml.datasets import load_heritage_health
    >>> X, y, s = load_heritage_health("health.csv")
    >>> s["age"].nunique()
    9
    """
    file = Path(path or os.environ.get("FAIRGENML_DATA") or ".").expanduser()
    file = file / "health.csv" if file.is_dir() else file
    if not file.is_file():
        raise InputError(
            f"There is no file {file}. Heritage Health may not be shared, so fairgenml cannot download it. "
            "Give the path of your own health.csv."
        )
    needed = [*_NUMBERS, *["sexMALE"] * with_sex]
    table = read_table(file, ["YEAR_t", *needed], FileOptions(), Remarks())
    table = table[table["YEAR_t"].map(key) == "y3"]
    numbers = table[needed].apply(pd.to_numeric, errors="coerce")
    known = (numbers["age_MISS"] == 0) & (numbers["sexMISS"] == 0)
    ages = numbers[list(_AGES)]
    broken = numbers.isna().any(axis=1) | (known & ~(ages.isin([0, 1]).all(axis=1) & (ages.sum(axis=1) == 1)))
    if broken.any():
        raise InputError(
            f"In {file}, at {table.index.name or 'row'} {listing(table.index[broken], most=4)}, the age is not marked "
            f"in exactly one of age_05 to age_85, or one of {listing(needed[len(_AGES) :])} is no number. "
            "Correct those."
        )
    if not known.any():
        raise InputError(f"{file} has no row with YEAR_t = Y3 and a known age and sex. Give the member-year table.")
    features = [
        name
        for name in table
        if key(name) not in _NO_FEATURES and not key(name).startswith(("age_", "charlsonindexi_"))
    ]
    bands = np.array(list(_AGES.values()))[ages[known].to_numpy().argmax(axis=1)]
    ill = (numbers.loc[known, _CHARLSON] > 0).astype(int).rename("comorbidity")
    X, s = table.loc[known, features].reset_index(drop=True), pd.DataFrame({"age": bands})
    if with_sex:
        s["sex"] = np.where(numbers.loc[known, "sexMALE"] == 1, "male", "female")
    return Dataset(_binarised(X, file) if binarise else X, ill.reset_index(drop=True), s)


def _binarised(X: pd.DataFrame, file: Path) -> pd.DataFrame:
    if others := [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]:
        raise InputError(f"In {file}, the column(s) {listing(others)} are not numbers, so have no median. Remove them.")
    above = (X.median() < X).fillna(False).astype(int)
    return above.loc[:, above.mean() > _RAREST]
