"""New rows for a fitted model: a table, or one row as a dict or a Series."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._arrow import is_arrow_array
from fairgenml.data._batches import check_batch
from fairgenml.data._frames import as_frame, as_table, has_names, of_columns
from fairgenml.data._names import respelt, without_repeats
from fairgenml.data._schema import Column, check_present, complete, read_matrix, read_row

_FIRST = pd.RangeIndex(1)
_CONTAINERS = (list, tuple, set, dict, range, np.ndarray, pd.Series, pd.Index, pd.api.extensions.ExtensionArray)


class Inputs(NamedTuple):
    """The columns that a model was fitted on. New ones match by name where both have names, and else by position."""

    names: list[str]
    named: bool
    columns: Sequence[Column]  # those that it reads
    owner: str = "FairAutoML"

    def encode(self, X: Any, remarks: Remarks, picked: bool = False) -> tuple[Array, pd.Index]:
        """The matrix, and the index of its rows."""
        if (cells := self._one_row(X, remarks)) is not None:
            raw, index = read_row(cells, self.columns, remarks), _index_of_row(X)
            if all(map(Column.is_usual, self.columns, raw[0].tolist())) and not np.isnan(raw).all():
                return raw, index
        else:
            frame = self.frame(X, remarks)
            raw, index = read_matrix(frame, self.columns, remarks), frame.index
        check_batch(raw, self.columns, index, remarks, picked)
        return complete(raw, self.columns), index

    def frame(self, X: Any, remarks: Remarks) -> pd.DataFrame:
        """A table in which the columns that the model reads have its names."""
        return self.renamed(self.table(X, remarks), self._needed, remarks)

    def renamed(self, table: pd.DataFrame, needed: Iterable[str], remarks: Remarks) -> pd.DataFrame:
        names = respelt(table.columns, needed, self.names, remarks)
        return table.rename(columns=names) if names else table

    def table(self, X: Any, remarks: Remarks, also_needed: Iterable[str] = ()) -> pd.DataFrame:
        """With the names that X gives its columns, if they count."""
        if isinstance(X, Mapping | pd.Series):
            alone = self._one_row(X, Remarks(silent=True)) is not None
            table = _of_row(X) if alone else _of_columns(X)
        elif isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
            table = self._of_records(X, remarks)
        else:
            table = X
        frame = as_table(table)
        if has_names(table) and self._by_name(X, frame.columns):
            return without_repeats(frame, "X", [*self._needed, *also_needed])
        self._check_width(frame.shape[1])
        if self.named:
            remarks.warn(
                f"X has no column names, but {self.owner} was fitted with them. The columns are taken to be in the "
                "order of feature_names_in_, which cannot be checked. Pass a DataFrame."
            )
        return frame.set_axis(self.names, axis=1)

    @property
    def _needed(self) -> list[str]:
        return [column.name for column in self.columns]

    def _one_row(self, X: Any, remarks: Remarks) -> list[Any] | None:
        """The cells that the model reads, if X is a single row."""
        if isinstance(X, Mapping):
            labels, values = list(X), list(X.values())
        elif isinstance(X, pd.Series):
            labels, values = X.index.tolist(), X.tolist()
        elif isinstance(X, pd.DataFrame) and len(X) == 1:
            first = X.iloc[0]  # the quicker way, but it casts a row of numbers to one type
            labels, values = X.columns.tolist(), (first if first.dtype == object else X.to_numpy(object)[0]).tolist()
        elif isinstance(X, list | tuple) and len(X) == 1 and isinstance(X[0], Mapping):
            labels, values = list(X[0]), list(X[0].values())
        else:
            return None
        row = dict(zip(map(str, labels), values, strict=True))
        if not self._by_name(X, row):
            self._check_width(len(values))
            row = dict(zip(self.names, values, strict=True))
        elif len(row) < len(labels):
            as_frame(pd.DataFrame([values], columns=labels), needed=self._needed)  # which refuses those that differ
        if any(column.name not in row for column in self.columns):
            row = self._completed(row, isinstance(X, pd.Series), remarks)
        cells = [row[column.name] for column in self.columns]
        if isinstance(X, Mapping) and is_arrow_array(cells[0]):
            return None
        if any(isinstance(cell, _CONTAINERS) for cell in cells):
            if isinstance(X, Mapping) and all(isinstance(cell, _CONTAINERS) or is_arrow_array(cell) for cell in cells):
                return None
            several = [each.name for each in self.columns if isinstance(row[each.name], _CONTAINERS)]
            raise InputError(f"The row has a list or other container in {listing(several)}. Give one value a column.")
        return [cell.item() if isinstance(cell, np.generic) and cell.dtype.kind in "biuf" else cell for cell in cells]

    def _completed(self, row: dict[str, Any], is_series: bool, remarks: Remarks) -> dict[str, Any]:
        """A row that lacks some of the model's names, with those that it spells otherwise; or refused."""
        names = respelt(row, self._needed, self.names, remarks)
        row = {names.get(name, name): cell for name, cell in row.items()}
        if is_series and self.named and row.keys().isdisjoint(self.names):
            raise InputError(
                "A Series is taken as one row, but its index names no column of the model. Index it by the columns' "
                "names, or pass X.to_frame() if it is one column."
            )
        check_present(self.columns, row)
        return row

    def _of_records(self, rows: Sequence[Mapping[Any, Any]], remarks: Remarks) -> pd.DataFrame:
        """Each row's keys are matched, or refused, as they would be if that row came alone."""
        shapes = dict.fromkeys(map(tuple, rows))
        if self._by_name(rows, (name for shape in shapes for name in shape)):
            names = {shape: list(self._completed(dict.fromkeys(map(str, shape)), False, remarks)) for shape in shapes}
            if any(names[shape] != list(shape) and len(names[shape]) == len(shape) for shape in shapes):
                rows = [dict(zip(names[tuple(row)], row.values(), strict=True)) for row in rows]
        return pd.DataFrame(list(rows), dtype=object)

    def _by_name(self, X: Any, names: Iterable[str]) -> bool:
        """A model that was fitted on an array takes a table by position, but knows a dict's keys x0, x1 and so on."""
        return self.named or (not has_names(X) and set(names) <= set(self.names))

    def _check_width(self, width: int) -> None:
        if width != len(self.names):
            raise InputError(
                f"X has {width} features, but {self.owner} is expecting {len(self.names)} features as input. "
                "Pass the columns that it was fitted on, in the same order."
            )


def _index_of_row(X: Any) -> pd.Index:
    if isinstance(X, pd.Series) and X.name is not None:
        return pd.Index([X.name])
    return X.index if isinstance(X, pd.DataFrame) else _FIRST


def _of_row(X: Any) -> pd.DataFrame:
    labels, cells = zip(*X.items(), strict=True)
    return pd.DataFrame([cells], _index_of_row(X), list(labels))


def _of_columns(X: Any) -> pd.DataFrame:
    try:
        return of_columns(X)
    except (TypeError, ValueError) as error:
        raise InputError(f"X is a dict of columns that make no table ({error}). Give each one value a row.") from None
