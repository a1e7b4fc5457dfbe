"""fairgenml predict"""

from __future__ import annotations

from argparse import Namespace

import numpy as np
import pandas as pd

from fairgenml._atomic import write_atomically
from fairgenml._errors import InputError, Remarks
from fairgenml.cli._saved_model import open_model, read_inputs
from fairgenml.data._values import spell
from fairgenml.model._reasons import Reasons, check_top, wording_of
from fairgenml.tables._files import TableFile
from fairgenml.tables._plain import numbers_if_lossless
from fairgenml.tables._writing import check_output, keeps_types, to_file

_USUAL_TOP = 4
_DETAILS = ("column", "value", "typical", "log_odds")


def run(arguments: Namespace) -> int:
    check_output(arguments.out)
    top = _USUAL_TOP if arguments.reasons is None and (arguments.wording or arguments.details) else arguments.reasons
    if top is not None:
        check_top(top, "--reasons")
    parts = ["", *(f"_{name}" for name in _DETAILS if arguments.details)]
    outputs = {
        "prediction",
        "probability",
        *(f"reason_{place + 1}{part}" for place in range(top or 0) for part in parts),
    }
    if clash := outputs & set(arguments.id):
        raise InputError(f"--id {clash.pop()} would clash with a column of the output. Rename it in the table.")
    predictor, remarks = open_model(arguments).predictor, Remarks()
    wording = wording_of(predictor, arguments.wording, remarks)
    table, carried = read_inputs(predictor, arguments, arguments.id)
    check_output(arguments.out, len(table), len(outputs) + carried.shape[1])
    if keeps_types(arguments.out) and TableFile.find(arguments.data).format == "text":
        carried = carried.assign(**{name: numbers_if_lossless(column) for name, column in carried.items()})
    matrix, index = predictor.inputs.encode(table, remarks)
    probability = predictor.probability_of(matrix)
    result = pd.DataFrame({name: _as_written(column) for name, column in carried.items()}, index=index)
    result["prediction"] = predictor.labels.decode(predictor.rule.selects(probability))
    result["probability"] = probability
    if top:
        reasons = Reasons.of(predictor, table, matrix, index, wording, remarks)
        result = result.assign(**_reason_columns(reasons, top, arguments.details))
    write_atomically(arguments.out, to_file(result, arguments.out))
    if arguments.out.is_file():
        print(f"Wrote {len(result):,} rows to {arguments.out}; probability is that of {predictor.labels.names[1]!r}.")
    return 0


def _reason_columns(reasons: Reasons, top: int, details: bool) -> dict[str, pd.Series]:
    """Each reason's details follow it, so that there is still one line for each row."""
    columns, lines = {}, reasons.details(top) if details else None
    for rank, (name, texts) in enumerate(reasons.table(top).items(), 1):
        columns[str(name)] = texts
        if lines is not None:
            own = lines[lines["rank"] == rank].reindex(range(len(texts))).set_axis(texts.index)
            columns |= {f"{name}_{part}": _as_written(own[part]) for part in _DETAILS}
    return columns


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
