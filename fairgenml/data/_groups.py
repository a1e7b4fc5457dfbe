"""Sensitive attributes as groups: each attribute alone, and their intersections."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml._types import Array
from fairgenml.data import _limits
from fairgenml.data._codes import find_codes
from fairgenml.data._values import NO_NUMBER, Levels, spell

Bins = Mapping[str, Sequence[float]]
_MOST_NUMBERS = 20  # more distinct numbers than this are a measurement, not codes for groups


@dataclass(frozen=True)
class Partition:
    """One way to sort the cells into groups."""

    names: list[str]
    of_cell: Array  # each cell's group, or -1 where it is unknown

    def membership(self) -> Array:
        """Cells by groups, 1 where the cell belongs to the group."""
        return (self.of_cell[:, None] == np.arange(len(self.names))).astype(float)


@dataclass(frozen=True)
class Groups:
    """Rows sorted into cells, one for each combination of levels that occurs, unknown levels included.

    A row that lacks one attribute belongs to no intersection, but still counts for the attributes that it has.
    """

    levels: dict[str, list[str]]  # by attribute
    cell_levels: Array  # cells by attributes; -1 is unknown
    cell: Array  # each row's cell

    @classmethod
    def of(cls, table: pd.DataFrame, bins: Bins | None, remarks: Remarks) -> Groups:
        edges = check_bins(bins, list(table.columns))
        if table.shape[1] == 0:
            raise InputError("s has no columns. Name at least one sensitive attribute.")
        levels, codes = {}, []
        cell: Array = np.zeros(len(table), np.int64)
        for name in table.columns:
            found = Levels.of(table[name])
            levels[name], code = (
                _bands(name, found, edges[name], remarks) if name in edges else _categories(table[name], found, remarks)
            )
            codes.append(code)
            cell = pd.factorize(cell * (len(levels[name]) + 1) + code + 1, sort=True)[0]
        first = np.unique(cell, return_index=True)[1]
        groups = cls(levels, np.column_stack([code[first] for code in codes]), cell.astype(np.int32))
        count = int((groups.cell_levels >= 0).all(axis=1).sum())
        if count > _limits.GROUPS:
            raise InputError(
                f"The sensitive attributes {listing(levels)} form {count:,} groups; the limit is {_limits.GROUPS:,}. "
                "Use fewer attributes, or merge their rare values."
            )
        if count < 2:
            raise InputError(
                f"The sensitive attributes form {'a single group' if count else 'no group'}"
                f"{', ' if count else ''}{listing(groups.partition().names)}, so there is nothing to compare. "
                "Pass rows of at least two groups."
            )
        return groups

    @property
    def n_cells(self) -> int:
        return len(self.cell_levels)

    def partition(self, attribute: str | None = None) -> Partition:
        """The groups of one attribute, or by default the intersections of all."""
        if attribute is not None:
            return Partition(self.levels[attribute], self.cell_levels[:, list(self.levels).index(attribute)])
        known = (self.cell_levels >= 0).all(axis=1)
        names = [
            ", ".join(f"{name}={self.levels[name][level]}" for name, level in zip(self.levels, row, strict=True))
            for row in self.cell_levels[known]
        ]
        return Partition(names, np.where(known, np.cumsum(known) - 1, -1))

    def of_rows(self, attribute: str | None = None) -> Array:
        return self.partition(attribute).of_cell[self.cell]

    def take(self, rows: Array) -> Groups:
        """The same cells, for some of the rows."""
        return replace(self, cell=self.cell[rows])

    def level_membership(self) -> Array:
        """Cells by the levels of every attribute in turn."""
        return np.hstack([self.partition(attribute).membership() for attribute in self.levels])


def check_bins(bins: Any, attributes: list[str]) -> dict[str, list[float]]:
    if bins is None:
        return {}
    if not isinstance(bins, Mapping):
        raise InputError(f'bins must map attributes to edges, as in {{"age": [25, 61]}}, not be {bins!r}.')
    checked = {}
    for name, edges in bins.items():
        if str(name) not in attributes:
            raise InputError(f"bins names {name!r}, which is not a sensitive attribute. {nearest(name, attributes)}")
        numbers = pd.to_numeric(pd.Series(edges, dtype=object), errors="coerce").to_numpy(float)
        if not pd.api.types.is_list_like(edges) or not len(numbers) or not np.isfinite(numbers).all():
            raise InputError(f"The bins of {name!r} must be a list of inner edges such as [25, 61], not {edges!r}.")
        if (np.diff(numbers) <= 0).any():
            raise InputError(f"The bins of {name!r} must rise from left to right, unlike {edges!r}.")
        checked[str(name)] = numbers.tolist()
    return checked


def _numbers(levels: Levels) -> Array:
    return pd.to_numeric(pd.Series(levels.keys, dtype=object), errors="coerce").to_numpy(float)


def _categories(column: pd.Series, levels: Levels, remarks: Remarks) -> tuple[list[str], Array]:
    count = int(np.isfinite(_numbers(levels)).sum())
    if count > _MOST_NUMBERS and not isinstance(column.dtype, pd.CategoricalDtype):
        raise InputError(
            f"Sensitive column {column.name!r} has {count:,} distinct numbers. Cut it into groups, for example "
            f'bins={{"{column.name}": [25, 61]}}. If the numbers are codes, give the column the dtype "category".'
        )
    levels.report_merged(f"sensitive column {column.name!r}", remarks)
    return [spell(value) for value in levels.values], levels.codes


def _bands(name: str, levels: Levels, edges: list[float], remarks: Remarks) -> tuple[list[str], Array]:
    numbers = _numbers(levels)
    words = [each for each, number in zip(levels.keys, numbers, strict=True) if np.isnan(number)]
    if set(words) - NO_NUMBER:
        raise InputError(
            f"Sensitive column {name!r} has bins but holds text: {listing(sorted(set(words) - NO_NUMBER))}. "
            "Replace that with numbers or empty cells, or remove the bins."
        )
    if len(codes := find_codes(levels.spread(numbers))):
        remarks.notice(
            f"In sensitive column {name!r}, {listing(map(spell, codes))} stands far from the other values, so it is a "
            f"code: {levels.sizes[np.isin(numbers, codes)].sum():,} row(s) count as unknown."
        )
        numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
    shown = [spell(edge) for edge in edges]
    names = [f"<{shown[0]}", *(f"{low} to <{high}" for low, high in pairwise(shown)), f">={shown[-1]}"]
    band = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, side="right"))
    present = np.unique(band[band >= 0])
    code = np.where(band < 0, -1, np.searchsorted(present, band))
    return [names[each] for each in present], np.append(code, -1)[levels.codes]
