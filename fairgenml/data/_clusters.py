"""Clusters: rows that belong together, such as one person's, and stratified splits that keep them so.

Users name clusters with `groups=`, as in scikit-learn; inside this package, groups are those of sensitive attributes.
Without that, an identifier may show them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._copies import row_hashes
from fairgenml.data._groups import Groups
from fairgenml.data._schema import Column
from fairgenml.data._suspects import is_named_like_a_key, is_personal, names_a_person
from fairgenml.data._values import Levels

_FEWEST_PERSONS = 20
_FEWEST_PAIRS = 30  # of rows with one value, whose agreeing on an attribute is then no chance
_MOST_ROWS_EACH = 50  # on average; larger clusters are schools or hospitals, not persons
_PLACEHOLDER = 0.05  # of the rows; a key that so many have stands for "not known"
_FIRST_LOOK = 20_000  # rows, which rule out nearly every column


def cluster_codes(clusters: pd.Series) -> Array:
    codes = Levels.of(clusters).codes
    if (codes < 0).any():
        raise InputError(f"groups is missing in {(codes < 0).sum():,} rows. Give every row its person's code.")
    return codes


class Identifier(NamedTuple):
    """A column that tells people apart, though it repeats."""

    name: str
    is_key: bool  # and not a measurement that happens to be each person's own, such as an exact salary
    persons: Array | None  # of each row, if it says that surely


def find_identifiers(
    frame: pd.DataFrame, columns: Sequence[Column], matrix: Array, groups: Groups | None, sensitive: Collection[str]
) -> Iterator[Identifier]:
    """One that is not named like it gives itself away by fixing an attribute, unless it is among the `sensitive`."""
    head = np.flatnonzero(~pd.Series(row_hashes(matrix[:_FIRST_LOOK])).duplicated())
    levels = [groups.of_rows(attribute)[head] + 1 for attribute in groups.levels] if groups else []
    for column, values in zip(columns, matrix.T, strict=True):
        values = values[head]
        known = values >= 0 if column.kind == "category" else ~np.isnan(values)
        distinct, value = np.unique(values[known], return_inverse=True)
        if len(distinct) < _FEWEST_PERSONS:
            continue
        may_be_key = column.kind != "date" and not (distinct % 1).any()
        if may_be_key and is_personal(column):
            yield Identifier(column.name, True, None)
        elif may_be_key and names_a_person(column):
            yield Identifier(column.name, True, _persons(frame[column.name]))
        elif column.name not in sensitive and any(_fixes_the_group(value, level[known]) for level in levels):
            is_key = may_be_key and (column.kind == "category" or is_named_like_a_key(column) or _is_serial(distinct))
            yield Identifier(column.name, is_key, _persons(frame[column.name]))


def _is_serial(distinct: Array) -> bool:
    """Whether measurements that lie so close together would be shared by different people."""
    steps = np.diff(distinct.astype(float))
    return bool(len(distinct) ** 2 / (2 * steps.sum() / np.gcd.reduce(steps.clip(1, 2**53).astype(np.int64))) >= 10)


def _fixes_the_group(value: Array, level: Array) -> bool:
    """Whether the rows of each value, and those are few, are all of one level. Values are numbered from 0."""
    last, others = np.empty(value.max() + 1, int), 1 - np.bincount(level).max() / len(level)
    last[value] = level
    enough = (len(value) - len(last)) * 2 * others >= _FEWEST_PAIRS and len(value) <= _MOST_ROWS_EACH * len(last)
    return bool(enough and (last[value] == level).all())


def _persons(keys: pd.Series) -> Array | None:
    """A row without a key is a person of its own."""
    codes = Levels.of(keys).codes if keys.dtype.kind not in "iufM" else pd.factorize(keys)[0]
    sizes = np.bincount(codes + 1)
    alone = (codes < 0) | (sizes[codes + 1] > max(_PLACEHOLDER * len(codes), 2 * _MOST_ROWS_EACH))
    persons = pd.factorize(np.where(alone, -1 - np.arange(len(codes)), codes))[0]
    return persons if _FEWEST_PERSONS <= persons.max() + 1 < len(persons) else None


def is_the_clusters(column: Column, values: pd.Series, ids: pd.Series) -> bool:
    """Whether a column was given as `groups=`, or names them. A number fixed for each, as a height is, does not."""
    if column.kind != "category" and not is_named_like_a_key(column):
        return values.iloc[:_FIRST_LOOK].tolist() == ids.iloc[:_FIRST_LOOK].tolist()
    looks = (slice(_FIRST_LOOK), slice(None))
    return all(np.array_equal(pd.factorize(values.iloc[rows])[0], pd.factorize(ids.iloc[rows])[0]) for rows in looks)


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


def deal(stratum: Array, clusters: Array | None, generator: np.random.Generator) -> Array:
    """Each row's turn, when rows or whole clusters are shuffled, sorted by stratum, and dealt out one by one."""
    cluster = np.arange(len(stratum)) if clusters is None else clusters
    sizes = np.bincount(cluster)
    leading, turn = np.zeros(len(sizes), int), np.empty(len(sizes), int)
    np.maximum.at(leading, cluster, stratum)
    turn[np.lexsort((generator.random(len(sizes)), sizes, leading))] = np.arange(len(sizes))
    return turn[cluster]


def hold_out(stratum: Array, clusters: Array | None, share: float, generator: np.random.Generator) -> Array:
    """True for an even share of every stratum."""
    turn = deal(stratum, clusters, generator)
    return np.floor((turn + 1) * share + 1e-9) > np.floor(turn * share + 1e-9)
