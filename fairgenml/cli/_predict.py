"""fairgenml predict"""

from __future__ import annotations

from argparse import Namespace

import numpy as np
import pandas as pd

from fairgenml._atomic import write_atomically
from fairgenml._errors import InputError, Remarks
from fairgenml.cli._saved_model import open_model, read_inputs
from fairgenml.data._values import spell
from fairgenml.model._reasons import check_top, reasons_table
from fairgenml.tables._files import TableFile
from fairgenml.tables._plain import numbers_if_lossless
from fairgenml.tables._writing import check_output, keeps_types, to_file


def run(arguments: Namespace) -> int:
    check_output(arguments.out)
    if arguments.reasons is not None:
        check_top(arguments.reasons, "--reasons")
    outputs = {"prediction", "probability", *(f"reason_{place + 1}" for place in range(arguments.reasons or 0))}
    if clash := outputs & set(arguments.id):
        raise InputError(f"--id {clash.pop()} would clash with a column of the output. Rename it in the table.")
    predictor, remarks = open_model(arguments).predictor, Remarks()
    table, carried = read_inputs(predictor, arguments, arguments.id)
    check_output(arguments.out, len(table), len(outputs) + carried.shape[1])
    if keeps_types(arguments.out) and TableFile.find(arguments.data).format == "text":
        carried = carried.assign(**{name: numbers_if_lossless(column) for name, column in carried.items()})
    matrix, index = predictor.inputs.encode(table, remarks)
    probability = predictor.probability_of(matrix)
    result = pd.DataFrame({name: _as_written(column) for name, column in carried.items()}, index=index)
    result["prediction"] = predictor.labels.decode(predictor.rule.selects(probability))
    result["probability"] = probability
    if arguments.reasons:
        result = result.assign(**reasons_table(predictor, matrix, index, arguments.reasons, remarks))
    write_atomically(arguments.out, to_file(result, arguments.out))
    if arguments.out.is_file():
        print(f"Wrote {len(result):,} rows to {arguments.out}; probability is that of {predictor.labels.names[1]!r}.")
    return 0


def _as_written(column: pd.Series) -> pd.Series:
    """A workbook stores the whole number 7 as 7.0, and so does a column with a missing value."""
    if column.dtype.kind == "f":
        values = column.to_numpy(float, na_value=np.nan)
        whole = np.isfinite(values) & (values == np.rint(values))
        if not whole.any():
            return column
        if ((whole & (np.abs(values) < 2**63)) | np.isnan(values)).all():
            return pd.Series(values, column.index).astype("Int64")
    elif column.dtype != object or pd.api.types.infer_dtype(column) == "string":
        return column
    cells = [spell(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in column.tolist()]
    return pd.Series(cells, column.index, object)
