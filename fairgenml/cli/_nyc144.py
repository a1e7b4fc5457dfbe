"""fairgenml audit --preset nyc-144: the settings that New York City's Local Law 144 fixes, and its files."""

from __future__ import annotations

import re
from argparse import Namespace

import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Json
from fairgenml.data._labels import Labels, decision_classes
from fairgenml.data._values import Levels
from fairgenml.report._nyc144 import as_page, as_text, tables
from fairgenml.tables._writing import to_csv

__all__ = ["FILES", "as_text", "check_flags", "contents", "settings"]

FILES = ("nyc-144.html", "nyc-144-sex.csv", "nyc-144-race.csv", "nyc-144-intersections.csv")
_MIN_SHARE = 0.02  # 6 RCNY 5-301(d)
_SEXES = ({"male", "female"}, {"m", "f"}, {"man", "woman"}, {"men", "women"})
_REFUSED = {
    "reference": "ratios against the category with the highest rate",
    "min_group_size": "every category, however small",
    "sample_weight": "counts of people",
    "group_probabilities": "recorded categories",
}


def check_flags(arguments: Namespace) -> None:
    for name, rule in _REFUSED.items():
        if getattr(arguments, name) not in (None, []):
            raise InputError(f"The tables of --preset nyc-144 give {rule}. Remove --{name.replace('_', '-')}.")
    if len(set(arguments.sensitive)) != 2:
        raise InputError(
            "--preset nyc-144 needs --sensitive twice: one column for sex, and one for race or ethnicity. If race and "
            "ethnicity are two columns, merge them into the EEO-1 categories first."
        )
    if arguments.min_share is not None and arguments.min_share > _MIN_SHARE:
        raise InputError("The law lets only a category under 2% be left out. Set --min-share to 0.02 or less.")


def settings(given: Json) -> Json:
    """What the preset changes in the arguments of `audit`."""
    sexes = [name for name, column in given["s"].items() if _holds_sex(column)]
    if len(sexes) != 1:
        raise InputError(f"Cannot tell which of {listing(given['s'])} is sex. Give that column alone the name sex.")
    return {
        "s": given["s"][[*sexes, *given["s"].columns.drop(sexes)]],
        "cut": "median" if given["cut"] is None and "y_pred" not in given else given["cut"],
        "min_group_size": 1,  # a small category is left out by its share alone
        "min_share": _MIN_SHARE if given["min_share"] is None else given["min_share"],
        "favourable_label": _selected(given),
    }


def contents(numbers: Json) -> list[str]:
    """Of each of the files."""
    return [as_page(numbers), *(to_csv(table.frame()) for table in tables(numbers))]


def _holds_sex(column: pd.Series) -> bool:
    named = re.search("sex|gender", str(column.name), re.IGNORECASE)
    return bool(named) or any(pair <= set(Levels.of(column).keys) for pair in _SEXES)


def _selected(given: Json) -> object:
    """The label of those who were selected, which a legal table must not guess."""
    if stated := given["favourable_label"] or given["pos_label"]:
        return stated
    columns = [given[name] for name in ("y_true", "y_pred", "y_score") if name in given]
    what = next((name for name in ("y_true", "y_pred") if name in given), None)
    classes = pd.Series(decision_classes(given[what], None, what) if what else [0, 1])
    labels = Labels.learn(classes, None, None, Remarks(silent=True), names=[column.name for column in columns])
    if labels.favourable_is_open or labels.doubted_by:
        raise InputError(f"Say which of {listing(labels.classes)} means that a person was selected, with --favourable.")
    return labels.names[labels.favours_positive]
