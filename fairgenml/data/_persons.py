"""Which rows are of one person: those that `groups=` joins, those that share an identifier, and copies."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fairgenml._types import Array
from fairgenml.data._groups import Groups
from fairgenml.data._meanings import is_named_like_a_key, is_personal, names_a_person
from fairgenml.data._row_digests import row_hashes
from fairgenml.data._schema import UNSEEN, Column
from fairgenml.data._values import Levels

_FEWEST_PERSONS = 20
_FEWEST_PAIRS = 30  # of rows with one value, whose agreeing on an attribute is then no chance
_MOST_ROWS_EACH = 50  # on average; larger clusters are schools or hospitals, not persons
_PLACEHOLDER = 0.05  # of the rows; a key that so many have stands for "not known"
_FIRST_LOOK = 20_000  # rows, which rule out nearly every column


def find_identifiers(
    frame: pd.DataFrame, columns: Sequence[Column], matrix: Array, groups: Groups | None, sensitive: Collection[str]
) -> dict[str, Array | None]:
    """The columns that tell people apart though they repeat, with each row's person if they say that surely.

    One that is not named like it gives itself away by fixing an attribute, unless it is among the `sensitive` columns.
    """
    found: dict[str, Array | None] = {}
    head = np.flatnonzero(~pd.Series(row_hashes(matrix[:_FIRST_LOOK])).duplicated())
    levels = [groups.of_rows(attribute)[head] + 1 for attribute in groups.levels] if groups else []
    for column, values in zip(columns, matrix.T, strict=True):
        values = np.where((values[head] == UNSEEN) & (column.kind == "category"), np.nan, values[head])
        distinct = np.unique(values[~np.isnan(values)])
        if column.kind == "date" or len(distinct) < _FEWEST_PERSONS or (distinct % 1).any():
            continue
        if is_personal(column):
            found[column.name] = None
        elif names_a_person(column) or (
            column.name not in sensitive
            and (column.kind == "category" or is_named_like_a_key(column) or _is_serial(distinct))
            and any(_fixes_the_group(values, level) for level in levels)
        ):
            found[column.name] = _persons(frame[column.name])
    return found


def _is_serial(distinct: Array) -> bool:
    """Whether measurements that lie so close together would be shared by different people."""
    steps = np.diff(distinct.astype(float))
    return bool(len(distinct) ** 2 / (2 * steps.sum() / np.gcd.reduce(steps.clip(1, 2**53).astype(np.int64))) >= 10)


def _fixes_the_group(values: Array, level: Array) -> bool:
    """Whether the rows of each value, and those are few, are all of one group."""
    pairs = pd.DataFrame({"value": values, "level": level}).dropna()
    distinct, others = pairs["value"].nunique(), 1 - np.bincount(level).max() / len(level)
    enough = (len(pairs) - distinct) * 2 * others >= _FEWEST_PAIRS and len(pairs) <= _MOST_ROWS_EACH * distinct
    return bool(enough and len(pairs.drop_duplicates()) == distinct)


def _persons(keys: pd.Series) -> Array | None:
    """A row without a key is a person of its own."""
    codes = Levels.of(keys).codes if keys.dtype.kind not in "iuf" else pd.factorize(keys)[0]
    sizes = np.bincount(codes + 1)
    alone = (codes < 0) | (sizes[codes + 1] > max(_PLACEHOLDER * len(codes), 2 * _MOST_ROWS_EACH))
    persons = pd.factorize(np.where(alone, -1 - np.arange(len(codes)), codes))[0]
    return persons if _FEWEST_PERSONS <= persons.max() + 1 < len(persons) else None


def is_the_clusters(column: Column, cells: pd.Series, clusters: Array) -> bool:
    """Whether a column was given as `groups=`. A number that is merely fixed for each, such as a height, was not."""
    for rows in (slice(_FIRST_LOOK), slice(None)):
        pairs = pd.DataFrame({"value": pd.factorize(cells.iloc[rows])[0], "cluster": clusters[rows]}).drop_duplicates()
        if not (pairs["value"].is_unique and pairs["cluster"].is_unique):
            return False
    return column.kind == "category" or is_named_like_a_key(column) or np.array_equal(Levels.of(cells).codes, clusters)


def joined(first: Array | None, second: Array) -> Array:
    """The clusters in which rows are together if they are in either."""
    if first is None:
        return np.asarray(pd.factorize(second)[0])
    size = int(first.max() + second.max()) + 2
    links = sparse.coo_array((np.ones(len(first), bool), (first, first.max() + 1 + second)), shape=(size, size))
    return np.asarray(pd.factorize(connected_components(links, directed=False)[1][first])[0])


def count_people(codes: Array, size: int, clusters: Array | None) -> Array:
    """How many people have each of so many codes. Rows with a code below 0 have none."""
    known = codes >= 0
    if clusters is None or len(clusters) > _MOST_ROWS_EACH * (clusters.max() + 1):
        return np.bincount(codes[known], minlength=size)
    return np.bincount(pd.unique(clusters[known].astype(np.int64) * size + codes[known]) % size, minlength=size)
