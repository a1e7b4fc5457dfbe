"""Rows that are copies of others, as after oversampling, told from rows that are alike by nature.

Where a table repeats by nature, its repeated rows also have near twins that differ in one column, or twins with the
other outcome. Copies have neither.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._types import Array
from fairgenml.data._row_digests import cell_hashes, row_hashes

_FEWEST, _LEAST_SHARE = 10, 0.05  # of a class's rows; fewer copies hardly move an estimate
_TIMES_THE_MIXED = 10  # how many more twins must share an outcome than the twins with both outcomes lead one to expect
_TIMES_THE_EXPECTED = 10  # a row with so many more twins than its near twins lead one to expect is unusual
_LOPSIDED = 4  # with so many times the twins of one outcome, a stray one of the other does not make them mixed
_OF_THE_REPEATED = 0.25  # distinct rows that must be unusual; a few common ones may be so by nature
_MOST_COLUMNS = 50  # in which near twins are sought; each costs a pass over the rows


def first_copies(matrix: Array, y: Array, clusters: Array | None) -> Array | None:
    """If rows are copies, the position of the first that is like each row."""
    if not count_copies(matrix, y, clusters):
        return None
    _, first, pattern = np.unique(row_hashes(matrix), return_index=True, return_inverse=True)
    return np.asarray(first[pattern])


def count_copies(matrix: Array, y: Array, clusters: Array | None) -> int:
    """The rows that repeat an earlier one in another cluster, in the classes where nature does not explain that."""
    hashes, rows = row_hashes(matrix), np.arange(len(y))
    if clusters is not None:
        rows = rows[~pd.DataFrame({"hash": hashes, "y": y, "cluster": clusters}).duplicated().to_numpy()]
    pattern, distinct = pd.factorize(hashes[rows])
    counts = np.bincount(2 * pattern + y[rows], minlength=2 * len(distinct)).reshape(-1, 2)
    sizes, surplus = counts.sum(axis=0), np.maximum(counts - 1, 0)
    least = np.maximum(_LEAST_SHARE * sizes, _FEWEST)
    if (surplus.sum(axis=0) < least).all() or matrix.shape[1] < 2:  # one column leaves no near twins to go by
        return 0
    one_of_each = np.empty(len(distinct), int)
    one_of_each[pattern] = rows
    twins = np.maximum(counts.max(axis=1) - 1, 1)
    unusual = twins > _TIMES_THE_EXPECTED * _expected_twins(matrix, one_of_each, distinct, counts.sum(axis=1))
    is_mixed = _LOPSIDED * counts.min(axis=1) > counts.max(axis=1)
    mixed, alike = (unusual & is_mixed).sum(), (counts[unusual & ~is_mixed] > 1).sum(axis=0)
    by_nature = (1 + mixed) * np.maximum(sizes / sizes[::-1] / 2, 1)
    copied = (surplus[unusual].sum(axis=0) >= least) & (alike >= _TIMES_THE_MIXED * by_nature)
    copied &= alike >= _OF_THE_REPEATED * (counts > 1).sum(axis=0)
    return int(surplus.sum(axis=0) @ copied)


def _expected_twins(matrix: Array, rows: Array, hashes: Array, sizes: Array) -> Array:
    """For distinct rows: their near twins in a column, times the odds of their value there; the most of any column."""
    expected = np.zeros(len(rows))
    for position in np.unique(np.linspace(0, matrix.shape[1] - 1, _MOST_COLUMNS).round().astype(int)).tolist():
        cells = cell_hashes(matrix[rows, position], position)
        same_value = _others_alike(cells, sizes)
        odds = same_value / np.maximum(sizes.sum() - sizes - same_value, 1)
        expected = np.maximum(expected, _others_alike(hashes - cells, sizes) * odds)
    return expected


def _others_alike(values: Array, sizes: Array) -> Array:
    codes = pd.factorize(values)[0]
    return np.bincount(codes, sizes)[codes] - sizes
