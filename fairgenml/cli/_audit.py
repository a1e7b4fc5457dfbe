"""fairgenml audit"""

from __future__ import annotations

from argparse import Namespace

import pandas as pd

from fairgenml._atomic import write_together
from fairgenml._errors import InputError, listing
from fairgenml._types import Json
from fairgenml.auditing._of_output import audit
from fairgenml.cli import _nyc144
from fairgenml.cli._common import (
    constraints_of,
    file_options,
    group_settings,
    label_settings,
    probability_columns,
    read_labelled,
    refuse_existing,
    report_failures,
    require_groups,
)
from fairgenml.data._frames import first_place
from fairgenml.tables._writing import check_folder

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


def run(arguments: Namespace) -> int:
    names = ["report.html", "summary.json", *(_nyc144.FILES if arguments.preset else ())]
    if arguments.out:
        check_folder(arguments.out)
    file_options(arguments).check_needed([arguments.data])
    files = [arguments.out / name for name in names] if arguments.out else []
    if not arguments.overwrite:
        refuse_existing(files)
    _check_flags(arguments)
    settings = (
        _read_columns(arguments)
        | label_settings(arguments)
        | group_settings(arguments)
        | {name: getattr(arguments, name) for name in ("cut", "min_share", "error_costs")}
    )
    if arguments.preset:
        settings |= _nyc144.settings(settings)
    settings["min_share"] = settings["min_share"] or 0
    result = audit(
        constraints=constraints_of(arguments),
        n_resamples=arguments.resamples,
        random_state=arguments.seed,
        rows_note=f"all of {arguments.data.name}",
        **settings,
    )
    numbers = result._every_number  # a preset's tables give even the smallest groups, as its law demands
    if files:
        contents = [result.to_html(), result.to_json(), *(_nyc144.contents(numbers) if arguments.preset else ())]
        write_together(dict(zip(files, contents, strict=True)))
    if arguments.json:
        print(result.to_json(), end="")
    else:
        print(_nyc144.as_text(numbers) if arguments.preset else result)
        print(f"\nWrote {', '.join(names)} in {arguments.out}." if files else "\nAdd --out DIR for the full report.")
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
        _nyc144.check_flags(arguments)


def _read_columns(arguments: Namespace) -> Json:
    """The arguments of `audit` that are columns of the file."""
    named = {name: column for name, (flag, _) in _COLUMNS.items() if (column := getattr(arguments, flag)) is not None}
    probable = probability_columns(arguments)
    kinds = {column: kind for name, column in named.items() if (kind := _COLUMNS[name][1])}
    kinds |= dict.fromkeys(probable, "number")
    if arguments.period is not None:  # as text, 2024.10 is not 2024.1
        kinds[arguments.period] = "local date" if arguments.every else "category"
    used = [*named.values(), *probable]
    table = read_labelled(arguments.data, used, arguments, kinds, others=arguments.proxies)
    columns: Json = {name: table[column] for name, column in named.items()}
    if arguments.every:
        columns["period"] = _periods(columns["period"], arguments.every)
    return columns | {
        "s": table[list(dict.fromkeys(arguments.sensitive))] if arguments.sensitive else None,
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
