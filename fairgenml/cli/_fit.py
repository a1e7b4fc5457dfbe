"""fairgenml fit"""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number
from fairgenml._settings import Evolution
from fairgenml._types import Json
from fairgenml.auditing._scope import Scope, gather
from fairgenml.automl import FairAutoML, load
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
from fairgenml.cli._folder import FitFolder, fit_folder
from fairgenml.data._frames import as_numbers
from fairgenml.data._inference import learn_columns
from fairgenml.data._labels import Labels
from fairgenml.data._rows import Rows
from fairgenml.data._splits import hold_out
from fairgenml.data._training_data import TrainingData
from fairgenml.model._effects import effects_in_words
from fairgenml.model._file import dump_model
from fairgenml.model._wording import check_wording, read_wording
from fairgenml.search._current import named_columns
from fairgenml.search._settings import Settings
from fairgenml.tables._writing import check_folder, to_csv

RESULTS = (
    "report.html",
    "summary.json",
    "alternatives.csv",
    "column_effects.csv",
    "effects.csv",
    "trials.csv",
    "model.fgml",
)
_SETTINGS = (
    "time_budget", "max_evaluations", "alpha", "mcc_floor", "caution", "fairness_metrics", "performance_metrics",
    "learners", "cv", "n_jobs", "use_sensitive", "train_on_groups", "max_loss", "monotone", "error_costs",
)  # fmt: skip


def run(arguments: Namespace) -> int:
    check_folder(arguments.out)
    file_options(arguments).check_needed(filter(None, [arguments.data, arguments.test]))
    with fit_folder(arguments.out, arguments.overwrite) as folder:
        if not (arguments.overwrite or arguments.extend):
            remedy = "Add --extend to continue that run, --overwrite to replace it"
            refuse_existing((arguments.out / name for name in RESULTS), remedy)
        return report_failures(_fit_into(folder, arguments))


def _fit_into(folder: FitFolder, arguments: Namespace) -> list[Json]:
    """The verdict on each bound, on the test rows."""
    target, sensitive = arguments.target, list(dict.fromkeys(arguments.sensitive))
    model = _estimator(arguments)
    beside = _beside_inputs(arguments)
    withheld = [
        *arguments.ignore,
        *filter(None, [arguments.clusters, arguments.sample_weight]),
        *probability_columns(arguments),
    ]
    kinds = dict.fromkeys((name for name in withheld if name not in sensitive), "category") | beside
    table = read_labelled(arguments.data, [*withheld, *beside, *(model.monotone or ())], arguments, kinds, others=True)
    model.set_params(exclude=[name for name in withheld if name != target] or None)
    labels = Labels.learn(table[target], arguments.positive, arguments.favourable, Remarks(silent=True))
    train, test, note = _split(table, model, withheld, arguments)
    # What would stop the audit should stop the run before the search.
    labels.encode(test[target], "y")
    wording = _wording(train, model, arguments)
    try:
        _check_audited(test, labels, model, arguments)
    except InputError as error:
        raise InputError(f"In the rows to audit: {error}") from error

    rows, options = (train.drop(columns=target), train[target], sensitive or None), _counted(train, arguments)
    if arguments.from_front:
        model = _from_front(*arguments.from_front, *rows, **options)
    else:
        folder.search(lambda checkpoint: model.set_params(checkpoint=checkpoint).fit(*rows, **options))
    audited = _counted(test, arguments) | {"wording": wording}
    return deliver(model, model.explain(), test.drop(columns=target), test[target], note, folder, audited)


def _wording(table: pd.DataFrame, model: FairAutoML, arguments: Namespace) -> pd.Series | None:
    """It is checked before the search, against all the columns that the model may come to use."""
    if arguments.wording is None:
        return None
    wording, data = read_wording(arguments.wording), _as_in_fit(table, model, arguments)
    if data.labels.favourable is None:
        raise InputError("--wording is for reasons, which need the outcome that people want. Give --favourable.")
    check_wording(wording, [column.name for column in data.columns], data.names, Remarks(silent=True))
    return wording


def _from_front(path: str, point: str, *rows: Any, **options: Any) -> FairAutoML:
    if not point.isdecimal():
        raise InputError(
            f"--from-front takes a model and the number of a point in its alternatives.csv, not {point!r}."
        )
    return load(path).from_front(int(point), *rows, **options)


def deliver(
    model: FairAutoML,
    preface: str,
    X: pd.DataFrame,
    y: pd.Series,
    note: str,
    folder: FitFolder,
    audited: Json,
    **extras: str,
) -> list[Json]:
    """Audit the model, write it with its report, and give the verdicts. `preface` is printed above the summary."""
    audit = model.audit(X, y, rows_note=note, **audited)
    effects = effects_in_words(model.best_pipeline_)
    effects["method"] = effects.columns.name
    tables = model.alternatives_.reset_index(), model.column_effects_.reset_index(), effects, model.trials_
    contents: tuple[str | bytes, ...] = (
        audit.to_html(),
        audit.to_json(),
        *map(to_csv, tables),
        dump_model(model._fitted),
    )
    files: dict[str, str | bytes] = {**extras, **dict(zip(RESULTS, contents, strict=True))}
    folder.write(files)
    print(f"{preface}\n\n{audit}\n")
    print(f"Wrote {', '.join(files)} in {folder.path}. Open {folder.path / 'report.html'} first.")
    return audit.to_dict()["bounds"]


def _beside_inputs(arguments: Namespace) -> dict[str, str]:
    """The columns that the search and the audit both read, and no learner does, with what each holds."""
    numbers = filter(None, [arguments.baseline, arguments.sample_weight, *probability_columns(arguments)])
    return dict.fromkeys(numbers, "number") | dict.fromkeys(filter(None, [arguments.baseline_prediction]), "category")


def _counted(table: pd.DataFrame, arguments: Namespace) -> Json:
    """The arguments of `fit` and of `audit` that say how much each row counts."""
    weight, probable = arguments.sample_weight, probability_columns(arguments)
    return {
        "sample_weight": None if weight is None else table[weight],
        "group_probabilities": table[probable] if probable else None,
        "groups": table.get(arguments.clusters),  # a file of test rows need not name its persons
    }


def _check_audited(test: pd.DataFrame, labels: Labels, model: FairAutoML, arguments: Namespace) -> None:
    sensitive = test[list(dict.fromkeys(arguments.sensitive))] if arguments.sensitive else None
    scope, silent = Scope(unknown=model.unknown, **_counted(test, arguments)), Remarks(silent=True)
    gather(None, labels, sensitive, scope, {}, silent, bins=model.bins, min_group_size=0, error_costs=None)
    if arguments.baseline is not None:
        as_numbers(test[arguments.baseline], f"The baseline's column {arguments.baseline!r}")
    if arguments.baseline_prediction is not None:
        labels.encode(test[arguments.baseline_prediction], f"The baseline's column {arguments.baseline_prediction!r}")


def _baseline(arguments: Namespace) -> Any:
    decided = [each for each in (arguments.baseline_cut, arguments.baseline_prediction) if each is not None]
    if decided and arguments.baseline is None:
        raise InputError("Your model's scores are needed too, to cut it at other rates. Name them with --baseline.")
    if decided[1:]:
        raise InputError("--baseline-cut and --baseline-prediction are two ways to give its decisions. Use one.")
    if arguments.target in (arguments.baseline, arguments.baseline_prediction):
        raise InputError(f"{arguments.target!r} is both the target and the baseline's output. Name another column.")
    return (arguments.baseline, *decided) if decided else arguments.baseline


def _estimator(arguments: Namespace) -> FairAutoML:
    require_groups(arguments)
    given = {name: getattr(arguments, name) for name in _SETTINGS if getattr(arguments, name) is not None}
    if "use_sensitive" in given:
        given["use_sensitive"] = [name for names in given["use_sensitive"] for name in names] or True
    if gene := arguments.instance_selection:
        given["evolution"] = Evolution(instance_selection=None if gene == "none" else gene)
    return FairAutoML(
        constraints=constraints_of(arguments) or None,
        baseline=_baseline(arguments),
        random_state=arguments.seed,
        verbose=False if arguments.quiet else "auto",
        **given | label_settings(arguments) | group_settings(arguments),
    )


def _split(
    table: pd.DataFrame, model: FairAutoML, withheld: list[str], arguments: Namespace
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The training rows, the rows to audit, and which those are in words."""
    if arguments.test is not None:
        if arguments.test_size is not None:
            raise InputError("--test and --test-size are two ways to get rows to audit. Use one.")
        beside = _beside_inputs(arguments)
        columns = learn_columns(table.drop(columns=[arguments.target, *withheld, *beside]), Remarks(silent=True))[0]
        kinds = {column.name: column.kind for column in columns} | beside
        # The columns that no learner reads come as text, where the file has them: one may name each row's person.
        rest = dict.fromkeys(table.columns.drop([arguments.target, *set(arguments.sensitive)]), "category")
        test = read_labelled(arguments.test, list(kinds), arguments, rest | kinds, others=True, trained=columns)
        return table, test, f"all of {arguments.test.name}"
    share = 0.2 if arguments.test_size is None else arguments.test_size
    check_number("--test-size", share, 0.01, 0.9)
    check_number("--seed", arguments.seed, 0, 2**32 - 1, whole=True)
    data = _as_in_fit(table, model, arguments)  # so that a person's rows, and a row's copies, stay on one side here too
    stratum = data.y.astype(int) * data.groups.n_cells + data.groups.cell
    held = hold_out(stratum, data.clusters, share, np.random.default_rng(arguments.seed))
    note = f"a stratified {share:.0%} of {arguments.data.name}, held out with seed {arguments.seed}"
    return table[~held], table[held], note


def _as_in_fit(table: pd.DataFrame, model: FairAutoML, arguments: Namespace) -> TrainingData:
    sensitive = list(dict.fromkeys(arguments.sensitive)) or None
    given = table.drop(columns=arguments.target), table[arguments.target], sensitive
    rows, settings = Rows(*given, *_counted(table, arguments).values()), Settings.check(model.get_params(deep=False))
    return settings.check_data(rows, Remarks(silent=True), named_columns(model.baseline))
