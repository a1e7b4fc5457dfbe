"""The command `audit`, with its preset for New York City's Local Law 144."""

from __future__ import annotations

import re
from argparse import Namespace

import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Json
from fairgenml.auditing._of_output import audit
from fairgenml.cli._inputs import (
    file_options,
    probability_columns,
    read_labelled,
    require_groups,
    sensitive_columns,
    shared_settings,
)
from fairgenml.cli._outputs import refuse_existing, report_failures, write_files
from fairgenml.data._frames import first_place
from fairgenml.data._labels import Labels, decision_classes
from fairgenml.data._values import Levels
from fairgenml.report._nyc144 import as_page, as_text, tables
from fairgenml.tables._writing import check_folder, to_csv

_COLUMNS = {  # for each argument of `audit`, the flag that names its column, and what the column holds
    "y_true": ("target", None),
    "y_pred": ("prediction", None),
    "y_score": ("score", "number"),
    "baseline_pred": ("baseline_prediction", None),
    "baseline_score": ("baseline_score", "number"),
    "sample_weight": ("sample_weight", "number"),
    "period": ("period", None),
    "groups": ("clusters", "category"),
}
_FILES = ("report.html", "summary.json")
_NYC_FILES = ("nyc-144.html", "nyc-144-sex.csv", "nyc-144-race.csv", "nyc-144-intersections.csv")
_NYC_MIN_SHARE = 0.02  # 6 RCNY 5-301(d)
_NYC_REFUSED = {  # flags, each with what the law asks for instead
    "reference": "ratios against the category with the highest rate",
    "min_group_size": "every category, however small",
    "sample_weight": "counts of people",
    "group_probabilities": "recorded categories",
}
_SEXES = ({"male", "female"}, {"m", "f"}, {"man", "woman"}, {"men", "women"})


def audit_command(arguments: Namespace) -> int:
    names = _FILES + _NYC_FILES if arguments.preset else _FILES
    if arguments.out:
        check_folder(arguments.out)
    file_options(arguments).check_needed([arguments.data])
    paths = [arguments.out / name for name in names] if arguments.out else []
    if not arguments.overwrite:
        refuse_existing(paths)
    _check_flags(arguments)

    settings = shared_settings(arguments) | _read_columns(arguments)
    settings |= {"cut": arguments.cut, "min_share": arguments.min_share or 0}
    if arguments.preset:
        settings |= _nyc_settings(settings, arguments)
    result = audit(n_resamples=arguments.resamples, rows_note=f"all of {arguments.data.name}", **settings)
    numbers = result._every_number  # the preset's tables give even the smallest groups, as its law demands

    if paths:
        contents = [result.to_html(), result.to_json()]
        if arguments.preset:
            contents += [as_page(numbers), *(to_csv(table.frame()) for table in tables(numbers))]
        write_files(dict(zip(paths, contents, strict=True)), replace=arguments.overwrite)
    if arguments.json:
        print(result.to_json(), end="")
    else:
        print(as_text(numbers) if arguments.preset else result)
        print(f"\nWrote {', '.join(names)} in {arguments.out}." if paths else "\nAdd --out DIR for the full report.")
    return report_failures(numbers["bounds"], arguments.sure)


def _check_flags(arguments: Namespace) -> None:
    """What can be refused before a large file is read."""
    if arguments.sure and not arguments.constraint:
        raise InputError("--sure has no bound to be sure of. Add one, such as --bound dp=0.05.")
    if arguments.baseline_score is not None and arguments.baseline_prediction is None:
        raise InputError("--baseline-score needs the baseline's decisions too. Name them with --baseline-prediction.")
    if arguments.every and arguments.period is None:
        raise InputError("--every needs a column of dates. Name it with --period.")
    if arguments.prediction is None and arguments.score is None:
        raise InputError("There are no decisions to audit. Give --prediction, or --score with --cut.")
    require_groups(arguments)
    if arguments.preset:
        _check_nyc_flags(arguments)


def _read_columns(arguments: Namespace) -> Json:
    """The arguments of `audit` that are columns of the file."""
    named = {name: column for name, (flag, _) in _COLUMNS.items() if (column := getattr(arguments, flag)) is not None}
    probable = probability_columns(arguments)
    kinds = {column: kind for name, column in named.items() if (kind := _COLUMNS[name][1])}
    kinds |= dict.fromkeys(probable, "number")
    if arguments.period is not None:  # as text, 2024.10 is not 2024.1
        kinds[arguments.period] = "local date" if arguments.every else "category"
    used = [*named.values(), *probable]
    table = read_labelled(arguments.data, arguments, more=used, kinds=kinds, others=arguments.proxies)
    columns: Json = {name: table[column] for name, column in named.items()}
    if arguments.every:
        columns["period"] = _periods(columns["period"], arguments.every)
    return columns | {
        "s": table[sensitive_columns(arguments)] if arguments.sensitive else None,
        "group_probabilities": table[probable] if probable else None,
        "X": table.drop(columns=used) if arguments.proxies else None,
    }


def _periods(column: pd.Series, every: str) -> pd.Series:
    dates = pd.to_datetime(column, errors="coerce", format="ISO8601")
    if (bad := dates.isna().to_numpy() | (column.dtype.kind in "iuf")).any():  # a number would pass as 1 January
        raise InputError(
            f"--every needs a date in every row of column {column.name!r}, but {first_place(column.index, bad)} has "
            f"{listing(column[bad][:1].dropna()) or 'none'}. Write dates as in 2024-01-31, or leave --every out."
        )
    periods = dates.dt.to_period(every[0].upper())
    return periods.dt.start_time if every == "week" else periods


def _check_nyc_flags(arguments: Namespace) -> None:
    for name, rule in _NYC_REFUSED.items():
        if getattr(arguments, name) not in (None, []):
            raise InputError(f"The tables of --preset nyc-144 give {rule}. Remove --{name.replace('_', '-')}.")
    if len(set(arguments.sensitive)) != 2:
        raise InputError(
            "--preset nyc-144 needs --sensitive twice: one column for sex, and one for race or ethnicity. If race and "
            "ethnicity are two columns, merge them into the EEO-1 categories first."
        )
    if arguments.min_share is not None and arguments.min_share > _NYC_MIN_SHARE:
        raise InputError("The law lets only a category under 2% be left out. Set --min-share to 0.02 or less.")


def _nyc_settings(given: Json, arguments: Namespace) -> Json:
    """What the preset changes in the arguments of `audit`."""
    sexes = [name for name, column in given["s"].items() if _holds_sex(column)]
    if len(sexes) != 1:
        raise InputError(f"Cannot tell which of {listing(given['s'])} is sex. Give that column alone the name sex.")
    return {
        "s": given["s"][[*sexes, *given["s"].columns.drop(sexes)]],
        "cut": "median" if arguments.cut is None and arguments.prediction is None else arguments.cut,
        "min_group_size": 1,  # a small category is left out by its share alone
        "min_share": _NYC_MIN_SHARE if arguments.min_share is None else arguments.min_share,
        "favourable_label": _selected_label(given),
    }


def _holds_sex(column: pd.Series) -> bool:
    named = re.search("sex|gender", str(column.name), re.IGNORECASE)
    return bool(named) or any(pair <= set(Levels.of(column).keys) for pair in _SEXES)


def _selected_label(given: Json) -> object:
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
