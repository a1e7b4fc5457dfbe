"""New rows for a fitted model: a table, or one row as a dict or a Series.

`Inputs` matches their columns to the model's and encodes them. `check_batch` compares them with the training rows.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._frames import (
    as_frame,
    as_table,
    first_place,
    has_names,
    is_arrow_array,
    of_columns,
    without_repeats,
)
from fairgenml.data._schema import UNSEEN, Column, among, check_present, complete, read_matrix, read_row
from fairgenml.data._suspects import names_a_period
from fairgenml.data._values import same_name

_ONE_ROW = pd.RangeIndex(1)
_CONTAINERS = (list, tuple, set, dict, range, np.ndarray, pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
_BATCH = 10  # rows; fewer are applicants, who get an answer
_MOST, _SOME = 0.5, 0.02  # of the rows
_MOST_ROWS = 5_000  # that are compared
# Another unit: sizes that differ by a factor, with most of them beyond a percentile of the training rows'
_UNITS, _BEYOND = ((8.0, 10), (2.0, 1)), 0.8


class Inputs(NamedTuple):
    """The columns that a model was fitted on. New ones match by name where both have names, and else by position."""

    names: list[str]
    named: bool
    columns: Sequence[Column]  # those that it reads
    owner: str = "FairAutoML"

    def encode(self, X: Any, remarks: Remarks, picked: bool = False) -> tuple[Array, pd.Index]:
        """The matrix, and the index of its rows.

        Rows that were `picked` by their decisions may be mostly blank in a column whose blanks were learned.
        """
        if (row := self._one_row(X, remarks)) is not None:
            raw, index = read_row(row, self.columns, remarks), _index_of_row(X)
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
        names = matched_names(table.columns, needed, self.names, remarks)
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
        """The values that the model reads, if X is a single row."""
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
        values = [row[column.name] for column in self.columns]
        if isinstance(X, Mapping) and is_arrow_array(values[0]):
            return None
        if any(isinstance(value, _CONTAINERS) for value in values):
            if isinstance(X, Mapping) and all(
                isinstance(value, _CONTAINERS) or is_arrow_array(value) for value in values
            ):
                return None
            several = [each.name for each in self.columns if isinstance(row[each.name], _CONTAINERS)]
            raise InputError(f"The row has a list or other container in {listing(several)}. Give one value a column.")
        return [
            value.item() if isinstance(value, np.generic) and value.dtype.kind in "biuf" else value for value in values
        ]

    def _completed(self, row: dict[str, Any], is_series: bool, remarks: Remarks) -> dict[str, Any]:
        """A row that lacks some of the model's names, with those that it spells otherwise; or refused."""
        names = matched_names(row, self._needed, self.names, remarks)
        row = {names.get(name, name): value for name, value in row.items()}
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
    return X.index if isinstance(X, pd.DataFrame) else _ONE_ROW


def _of_row(X: Any) -> pd.DataFrame:
    labels, values = zip(*X.items(), strict=True)
    return pd.DataFrame([values], _index_of_row(X), list(labels))


def _of_columns(X: Any) -> pd.DataFrame:
    try:
        return of_columns(X)
    except (TypeError, ValueError) as error:
        raise InputError(f"X is a dict of columns that make no table ({error}). Give each one value a row.") from None


def matched_names(
    given: Collection[str], needed: Iterable[str], known: Collection[str], remarks: Remarks
) -> dict[str, str]:
    """The `given` names that stand for absent `needed` ones, each with that name. `known` are all the model's."""
    absent = [name for name in dict.fromkeys(needed) if name not in given]
    if not absent:
        return {}
    strangers, lacking = _by_same_name(given, set(known)), _by_same_name(dict.fromkeys([*known, *absent]), given)
    found: dict[str, str] = {}
    for name in absent:
        alike, rivals = strangers.get(same_name(name), []), lacking[same_name(name)]
        if alike and len(alike) + len(rivals) > 2:
            raise InputError(
                f"The model needs the column {name!r}, and cannot tell which of {listing(alike)} stands for which of "
                f"{listing(rivals)}. Name them exactly as at fit."
            )
        found |= dict.fromkeys(alike, name)
    if found:
        pairs = [f"{own!r} as {name!r}" for own, name in found.items()]
        more = f" and {len(pairs) - 8:,} more" if len(pairs) > 8 else ""
        remarks.notice(f"Columns are taken under the names that they had at fit: {', '.join(pairs[:8])}{more}.")
    return found


def _by_same_name(names: Iterable[str], less: Collection[str]) -> dict[str, list[str]]:
    alike: dict[str, list[str]] = {}
    for name in names:
        if name not in less:
            alike.setdefault(same_name(name), []).append(name)
    return alike


class _Fault(NamedTuple):
    """How a column differs from that of the training rows."""

    words: str  # that follow its name
    in_most_rows: bool


def check_batch(raw: Array, columns: Sequence[Column], index: pd.Index, remarks: Remarks, picked: bool = False) -> None:
    """Refuse a batch where most of a column is in other units, has gone empty, or is far out of range.

    Where some of it is, or the rows are few, a warning names the column. `raw` is as `read_matrix` gives it.
    """
    if not len(raw):
        return
    rows = raw if len(raw) <= _MOST_ROWS else raw[np.random.default_rng(0).integers(len(raw), size=_MOST_ROWS)]
    found, refused = [], []
    for column, values in zip(columns, rows.T, strict=True):
        lacking = None if picked and column.fill is None else _lacking(column, values)
        for fault in filter(None, (lacking, _out_of_range(column, values))):
            found.append(f"{column.name!r} {fault.words}")
            if fault.in_most_rows and len(rows) >= _BATCH:
                refused.append(found[-1])
    if refused:
        raise InputError(
            f"These {len(raw):,} rows are not like those of fit, so the decisions would be wrong: {_joined(refused)}. "
            "Check the units, and how the table was joined or exported. If the column has really changed, fit again."
        )
    if found:
        remarks.warn(f"Unlike at fit, {_joined(found)}. The decisions for those rows may be far off.")
    blank = np.flatnonzero(np.isnan(raw[:, 0]))
    blank = blank[np.isnan(raw[blank]).all(axis=1)]
    if len(blank) and len(columns) > 1:
        remarks.warn(
            f"{len(blank):,} row(s) are empty in every column that the model reads. Their decisions rest on no "
            f"information. The first is row {blank[0] + 1:,}{_also_called(index, blank[0])}."
        )


def _also_called(index: pd.Index, row: int) -> str:
    """Any other index may be people's names or numbers."""
    return f", at {first_place(index, np.arange(len(index)) == row)}" if index.name == "line" else ""


def _joined(faults: list[str]) -> str:
    return "; ".join(faults[:8]) + (f"; and {len(faults) - 8:,} more" if len(faults) > 8 else "")


def _lacking(column: Column, values: Array) -> _Fault | None:
    """Blanks, words among numbers, and categories and codes that `fit` never saw."""
    new = values == UNSEEN if column.kind == "category" else among(values, column.unseen_codes)
    lacking, usual = np.isnan(values) | new, column.missing
    by_chance = math.sqrt(usual * (1 - usual)) * (0.25 + 5 / math.sqrt(len(values)))  # at fit, and here
    rise = float(lacking.mean()) - usual
    most, some = rise > max(_MOST, by_chance), rise >= _SOME + by_chance
    if some and new.sum() < lacking.sum() / 2:
        empty = "empty" if column.kind == "category" else f"empty or not a {column.kind}"
        return _Fault(f"is {empty} in {_share(lacking, values)}", most)
    if column.kind != "category" and new.any():
        codes = listing(map(column.spell_code, np.unique(values[new])), most=3)
        return _Fault(f"holds a code for no value ({codes}) in {_share(new, values)}", most)
    if some:
        words = f"holds categories that were not learned in {_share(new, values)}"
        return _Fault(words, most and not names_a_period(column))
    return None


def _out_of_range(column: Column, values: Array) -> _Fault | None:
    if column.span is None:
        return None
    measured = values[~column.lacks(values)].astype(float)
    (low, high), varies = column.limits, len(measured) > 1 and np.ptp(measured) > 0  # one value is a "what if"
    far = (measured < low) | (measured > high)
    if column.kind == "number" and not column.offset and len(usual := column.sizes) >= 3:
        sizes = np.abs(measured)
        if varies and (factor := _other_unit(np.sort(sizes[sizes > 0]), usual)):
            rounded = f"{float(f'{max(factor, 1 / factor):.2g}'):,g}"
            times = f"{rounded} times" if factor > 1 else f"1/{rounded} of"
            return _Fault(f"is about {times} its usual size", in_most_rows=True)
        # Near 0 there is no room to be far away. But a few rows in a hundred may be there by nature.
        tiny = (sizes < usual[0] / 10) & ((sizes > 0) | (len(usual) == len(column.percentiles)))
        tiny |= (measured < 0) & (column.span[0] >= 0)
        far |= tiny & (tiny.sum() >= max(_BATCH / 2, 2 * _SOME * len(values)))
    if far.sum() < min(_SOME * len(values), max(_SOME / 4 * len(values), _BATCH)):
        return None
    return _Fault(f"is far outside its usual range in {_share(far, values)}", varies and bool(far.mean() > _MOST))


def _share(rows: Array, values: Array) -> str:
    share = rows.sum() / len(values)
    return f"{share:.0%} of the rows" if share >= 0.01 else "under 1% of the rows"


def _other_unit(sizes: Array, usual: Array) -> float | None:
    """The factor between them, if they are spread alike. Rows picked from one end of a column are spread less."""
    if len(sizes) < _BATCH or 0.5 < sizes[len(sizes) // 2] / usual[len(usual) // 2] < 2:
        return None
    now, then = (np.log(np.percentile(each, [25, 50, 75])) for each in (sizes, usual))
    leeway = 1.5 + 3 / math.sqrt(len(sizes))
    if not np.ptp(then) / leeway - 0.01 <= np.ptp(now) <= np.ptp(then) * leeway + 0.01:
        return None
    factor = math.exp(now[1] - then[1])
    for least, percent in _UNITS:
        low, high = np.percentile(usual, [percent, 100 - percent])
        if max(factor, 1 / factor) >= least and max((sizes < low).mean(), (sizes > high).mean()) >= _BEYOND:
            return factor
    return None
