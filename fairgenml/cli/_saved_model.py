"""What `predict` and `export` share: a saved model, and a table of its columns."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number, notice
from fairgenml.cli._common import file_options, refuse_existing
from fairgenml.model._file import read_model
from fairgenml.model._fitted import Fitted
from fairgenml.model._predictor import Predictor
from fairgenml.tables._files import TableFile
from fairgenml.tables._header import Request
from fairgenml.tables._reading import has_zones, read_sheet, values_of


def open_model(arguments: Namespace) -> Fitted:
    """At any other threshold, once it is clear that the output may be written."""
    inputs = filter(None, (arguments.model, arguments.data, getattr(arguments, "wording", None)))
    if arguments.out.is_file() and any(path.exists() and arguments.out.samefile(path) for path in inputs):
        raise InputError(f"--out names an input, {arguments.out}. Choose another file.")
    if arguments.out.is_dir():
        raise InputError(f"--out names a folder, {arguments.out}. Name a file.")
    if not arguments.overwrite:
        refuse_existing([arguments.out])
    fitted = read_model(arguments.model, arguments.trust)
    if arguments.threshold is not None:
        check_number("--threshold", arguments.threshold, 0, 1)
        fitted = fitted.at_threshold(arguments.threshold)
        for message in fitted.record.moved_cut_off:
            notice(message)
    return fitted


def read_inputs(
    predictor: Predictor, arguments: Namespace, carried: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model's X, and the columns that are `carried` through."""
    kinds = {column.name: column.kind for column in predictor.columns}
    options, wanted = file_options(arguments), dict.fromkeys(carried, "category") | kinds
    options.check_needed([arguments.data])
    request = Request(TableFile.find(arguments.data), [*kinds, *carried], Remarks(), wanted, others=False)
    sheet = read_sheet(request, options)
    table = values_of(sheet, request, options, predictor.columns)
    # The model takes a time in UTC, but an audit of the output needs its own zone.
    zoned = {name: sheet.frame[name] for name in carried if wanted[name] == "date" and has_zones(sheet.frame[name])}
    X = table if predictor.named else table.reindex(columns=predictor.names)
    return X, table[list(dict.fromkeys(carried))].assign(**zoned)
