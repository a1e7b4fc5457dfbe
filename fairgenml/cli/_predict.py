"""The commands that use a saved model: `predict` and `export`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number, notice
from fairgenml.cli._inputs import file_options
from fairgenml.cli._outputs import refuse_existing, write_files
from fairgenml.data._values import spell
from fairgenml.model._file import read_model
from fairgenml.model._fitted import Fitted
from fairgenml.model._predictor import Predictor
from fairgenml.model._reasons import Reasons, check_top, wording_of
from fairgenml.tables._files import TableFile
from fairgenml.tables._reading import FileOptions, has_zones, read_sheet, values_of
from fairgenml.tables._sheets import Request
from fairgenml.tables._writing import check_output, keeps_types, numbers_if_lossless, to_file

_USUAL_TOP = 4  # reasons, where --wording or --details implies them
_DETAILS = ("column", "value", "typical", "log_odds")


def predict_command(arguments: Namespace) -> int:
    check_output(arguments.out)
    top = _USUAL_TOP if arguments.reasons is None and (arguments.wording or arguments.details) else arguments.reasons
    outputs = {"prediction", "probability"}
    if top is not None:
        check_top(top, "--reasons")
        endings = ["", *(f"_{part}" for part in _DETAILS)] if arguments.details else [""]
        outputs |= {f"reason_{rank}{ending}" for rank in range(1, top + 1) for ending in endings}
    if clash := outputs & set(arguments.id):
        raise InputError(f"--id {clash.pop()} would clash with a column of the output. Rename it in the table.")

    predictor, remarks = _open_model(arguments).predictor, Remarks()
    wording = wording_of(predictor, arguments.wording, remarks)
    X, copied = _read_rows(predictor, arguments, arguments.id)
    check_output(arguments.out, len(X), len(outputs) + copied.shape[1])
    if keeps_types(arguments.out) and TableFile.find(arguments.data).format == "text":
        copied = copied.assign(**{name: numbers_if_lossless(column) for name, column in copied.items()})

    matrix, index = predictor.inputs.encode(X, remarks)
    probability = predictor.probability_of(matrix)
    result = pd.DataFrame({name: _as_written(column) for name, column in copied.items()}, index=index)
    result["prediction"] = predictor.labels.decode(predictor.rule.selects(probability))
    result["probability"] = probability
    if top:
        reasons = Reasons.of(predictor, X, matrix, index, wording, remarks)
        result = result.assign(**_with_details(reasons, top, index) if arguments.details else reasons.table(top))
    write_files({arguments.out: to_file(result, arguments.out)}, replace=arguments.overwrite)
    if arguments.out.is_file():
        print(f"Wrote {len(result):,} rows to {arguments.out}; probability is that of {predictor.labels.names[1]!r}.")
    return 0


def export_command(arguments: Namespace) -> int:
    from fairgenml.model._onnx import export_onnx  # here, so that predict does not load it

    promised = TableFile.named(arguments.out)
    if promised.packing or promised.ending not in (".onnx", ".bin", ".tmp", ""):
        raise InputError(
            f"export writes only ONNX, which {arguments.out.name} does not promise. End the name in .onnx."
        )
    if arguments.data is None and file_options(arguments) != FileOptions():
        raise InputError("The flags for reading files have no table to act on. Name one with --check, or remove them.")
    fitted = _open_model(arguments)
    rows = None if arguments.data is None else _read_rows(fitted.predictor, arguments)[0]
    content, checked = export_onnx(fitted, rows)
    write_files({arguments.out: content}, replace=arguments.overwrite)
    if arguments.out.is_file():
        print(f"Wrote {arguments.out}. In onnxruntime it agrees with predict on {checked:,} test rows. Its inputs:")
        for kind, what in (("number", "numbers"), ("date", "days since 1970"), ("category", "text")):
            if names := [column.name for column in fitted.predictor.columns if column.kind == kind]:
                print(f"  {what}: {', '.join(names)}")
    return 0


def _open_model(arguments: Namespace) -> Fitted:
    """The saved model, at --threshold if that is given. It first checks that --out may be written."""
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


def _read_rows(
    predictor: Predictor, arguments: Namespace, copied: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The model's X, and the columns that are `copied` to the output."""
    kinds = {column.name: column.kind for column in predictor.columns}
    options, wanted = file_options(arguments), dict.fromkeys(copied, "category") | kinds
    options.check_needed([arguments.data])
    request = Request(TableFile.find(arguments.data), [*kinds, *copied], Remarks(), wanted, others=False)
    sheet = read_sheet(request, options)
    table = values_of(sheet, request, options, predictor.columns)
    # The model takes a time in UTC, but an audit of the output needs its own zone.
    zoned = {name: sheet.frame[name] for name in copied if wanted[name] == "date" and has_zones(sheet.frame[name])}
    X = table if predictor.named else table.reindex(columns=predictor.names)
    return X, table[list(dict.fromkeys(copied))].assign(**zoned)


def _with_details(reasons: Reasons, top: int, index: pd.Index) -> dict[str, pd.Series]:
    """A column for each reason, followed by columns of its details, so that there is still one line for each row."""
    columns, lines = {}, reasons.details(top)
    for rank in range(1, top + 1):
        own = lines[lines["rank"] == rank].reindex(range(len(index))).set_axis(index)
        columns[f"reason_{rank}"] = own["reason"].astype(object).where(own["reason"].notna(), None)
        columns |= {f"reason_{rank}_{part}": _as_written(own[part]) for part in _DETAILS}
    return columns


def _as_written(column: pd.Series) -> pd.Series:
    """With 7 in place of 7.0, which is how a workbook stores it, and so does a column with a missing value."""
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
