"""Export to ONNX, checked against `predict` in onnxruntime before anything is written."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, require_extra
from fairgenml._types import Array
from fairgenml.data._percentiles import PERCENTILES, invent_rows
from fairgenml.data._schema import MOST_CATEGORIES, Column, complete, read_matrix
from fairgenml.data._values import key
from fairgenml.model._average import split_points
from fairgenml.model._fitted import Fitted
from fairgenml.model._predictor import Predictor
from fairgenml.model._reasons import names_beside

_ROWS = 2 * MOST_CATEGORIES  # invented for the check, so that every category has its turn
_TOLERANCE = 1e-5  # on a probability; XGBoost and FairContrast work in single precision, and the graph in double
_CELLS_A_BATCH = 1_000_000
_UNSEEN = "a category that was not learned"


def export_onnx(fitted: Fitted, X: Any = None) -> tuple[bytes, int]:
    """The file's content, and how many rows it was checked on."""
    for module in ("onnx", "onnxruntime"):
        require_extra("onnx", "Export to ONNX", module)
    import onnxruntime

    from fairgenml.model._onnx import OUTPUTS, convert, label_values

    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 23):
        raise InputError(
            f"onnxruntime {onnxruntime.__version__} can run out of memory on such a graph. Upgrade it to 1.23 or newer."
        )
    predictor, remarks = fitted.predictor, Remarks()
    names = names_beside([*OUTPUTS, ""], [column.name for column in predictor.columns], remarks)
    content = convert(predictor, names, fitted.record.moved_cut_off)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    tables = {"invented rows": _invented(predictor)} | ({} if X is None else {"rows of X": predictor.frame(X)})
    for what, table in tables.items():
        raw = read_matrix(table, predictor.columns, Remarks(silent=True))
        inputs = _inputs(predictor, table, raw)
        expected = predictor.probability_of(complete(raw, predictor.columns))
        decided, step = (
            label_values(predictor.labels)[predictor.rule.selects(expected) * 1],
            _CELLS_A_BATCH // len(names),
        )
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            label, probability = session.run(
                OUTPUTS, {name: each[rows] for name, each in zip(names, inputs, strict=True)}
            )
            flipped = (label != decided[rows]) & (np.abs(expected[rows] - predictor.threshold) > _TOLERANCE)
            if (wrong := np.flatnonzero(flipped | ~(np.abs(probability - expected[rows]) <= _TOLERANCE))).size:
                first = start + wrong[0]
                raise InputError(
                    f"onnxruntime {onnxruntime.__version__} does not reproduce predict on the {what}, so nothing was "
                    f"written. Row {first + 1:,} gets {probability[wrong[0]]:.6f} for {expected[first]:.6f}. "
                    + _cause(predictor, table.iloc[first])
                )
    return content, sum(map(len, tables.values()))


def _inputs(predictor: Predictor, table: pd.DataFrame, matrix: Array) -> list[Array]:
    """Categories as the text that they came as, and the rest as numbers."""
    return [
        np.array(["" if pd.isna(cell) else str(cell) for cell in table[column.name]], object).reshape(-1, 1)
        if column.kind == "category"
        else values[:, None].astype(float) + column.offset
        for column, values in zip(predictor.columns, matrix.T, strict=True)
    ]


def _cause(predictor: Predictor, row: pd.Series) -> str:
    for column in predictor.columns:
        cell = row[column.name]
        unusual = isinstance(cell, str) and not (cell.isascii() and cell.isprintable())
        if unusual and (known := [each for each in column.categories if key(each) == key(cell) and each != cell]):
            return f"The graph does not know the spelling {cell!r} in {column.name!r}. Write it as {known[0]!r}."
    return "Upgrade onnxruntime, or serve the model from Python."


def _invented(predictor: Predictor) -> pd.DataFrame:
    """Typical rows, with cells on either side of a split, and blanks, codes and unseen categories."""
    rng, splits = np.random.default_rng(0), split_points(predictor.parts, len(predictor.columns))
    typical, table = invent_rows(predictor.distributions, _ROWS), {}
    for column, values, points in zip(predictor.columns, typical.T, splits, strict=True):
        luck = rng.integers(PERCENTILES, size=_ROWS)
        if column.kind == "category":
            table[column.name] = _categories(column, values, luck, rng)
            continue
        if len(points):
            nearest = rng.choice(points, _ROWS).astype(np.float32)
            values = np.where(
                luck < 20, np.nextafter(nearest, nearest + rng.choice([-1, 0, 1], _ROWS) * np.float32(1e30)), values
            )
        if len(column.all_codes):
            values = np.where(luck == 94, rng.choice(column.all_codes, _ROWS), values)
        values = np.where(luck >= 95, np.nan, values).astype(np.float32).astype(float)
        table[column.name] = values + column.offset if column.kind == "number" else _dates(values)
    return pd.DataFrame(table)


def _categories(column: Column, typical: Array, luck: Array, rng: np.random.Generator) -> Array:
    count = len(column.categories)
    codes = np.where(luck >= 90, count + luck % 2, np.nan_to_num(typical, nan=count)).astype(int)
    codes[rng.permutation(_ROWS)[:count]] = np.arange(count)
    return np.array([*column.categories, None, _UNSEEN], object)[codes]


def _dates(days: Array) -> Array:
    return np.round(days.clip(-719_162, 2_932_896) * 86_400).astype("datetime64[s]")  # the years 1 to 9999
