"""What `predict` and `export` share: a saved model, and a table of its columns."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

import pandas as pd

from fairgenml._errors import InputError, Notice, check_number, warn
from fairgenml.cli._common import read, refuse_existing
from fairgenml.model._file import read_model
from fairgenml.model._fitted import Fitted
from fairgenml.model._predictor import Predictor


def open_model(arguments: Namespace) -> Fitted:
    """At any other threshold, once it is clear that the output may be written."""
    inputs = filter(None, (arguments.model, arguments.data))
    if arguments.out.is_file() and any(path.exists() and arguments.out.samefile(path) for path in inputs):
        raise InputError(f"--out names an input, {arguments.out}. Choose another file.")
    if not arguments.overwrite:
        refuse_existing([arguments.out])
    fitted = read_model(arguments.model, arguments.trust)
    if arguments.threshold is not None:
        check_number("--threshold", arguments.threshold, 0, 1)
        fitted = fitted.at_threshold(arguments.threshold)
        for message in fitted.record.moved_cut_off:
            warn(message, Notice)
    return fitted


def read_inputs(
    predictor: Predictor, arguments: Namespace, carried: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model's X, and the columns that are `carried` through."""
    kinds = {column.name: column.kind for column in predictor.columns}
    wanted = dict.fromkeys(carried, "category") | kinds
    table = read(arguments.data, [*kinds, *carried], arguments, wanted, others=False, trained=predictor.columns)
    return table if predictor.named else table.reindex(columns=predictor.names), table[list(dict.fromkeys(carried))]
