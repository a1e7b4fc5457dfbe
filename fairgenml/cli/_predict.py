"""fairgenml predict"""

from __future__ import annotations

from argparse import Namespace

import pandas as pd

from fairgenml._atomic import write_atomically
from fairgenml._errors import InputError
from fairgenml.cli._common import read, refuse_existing
from fairgenml.data._values import spell
from fairgenml.model._file import read_model
from fairgenml.tables._writing import to_csv


def run(arguments: Namespace) -> int:
    if arguments.out.is_file() and any(
        path.exists() and arguments.out.samefile(path) for path in (arguments.model, arguments.data)
    ):
        raise InputError(f"--out names an input, {arguments.out}. Choose another file.")
    if not arguments.overwrite:
        refuse_existing([arguments.out])
    if clash := {"prediction", "probability"} & set(arguments.id):
        raise InputError(f"--id {clash.pop()} would clash with a column of the output. Rename it in the table.")
    predictor = read_model(arguments.model, arguments.trust).predictor
    kinds = {column.name: column.kind for column in predictor.columns}
    table = read(
        arguments.data,
        [*kinds, *arguments.id],
        arguments,
        dict.fromkeys(arguments.id, "category") | kinds,
        others=False,
    )
    probability = predictor.probability(table.reindex(columns=predictor.names) if not predictor.named else table)
    result = pd.DataFrame({name: _as_written(table[name]) for name in arguments.id}, index=table.index)
    result["prediction"] = predictor.labels.decode(predictor.rule.selects(probability))
    result["probability"] = probability
    write_atomically(arguments.out, to_csv(result))
    if arguments.out.is_file():
        print(f"Wrote {len(result):,} rows to {arguments.out}; probability is that of {predictor.labels.names[1]!r}.")
    return 0


def _as_written(column: pd.Series) -> pd.Series:
    """A workbook stores the whole number 7 as 7.0."""
    return column.map(lambda cell: spell(cell) if isinstance(cell, float) and cell.is_integer() else cell)
