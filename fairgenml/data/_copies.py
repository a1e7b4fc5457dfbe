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
_EXPECTED_TWINS = 0.1  # below this, a row is too unusual to repeat by nature
_MOST_COLUMNS = 50  # in which near twins are sought; each costs a pass over the rows


def count_copies(matrix: Array, y: Array, clusters: Array | None) -> int:
    """The rows that repeat an earlier one in another cluster, in the classes where nature does not explain that."""
    hashes, rows = row_hashes(matrix), np.arange(len(y))
    if clusters is not None:
        rows = rows[~pd.DataFrame({"hash": hashes, "y": y, "cluster": clusters}).duplicated().to_numpy()]
    pattern, distinct = pd.factorize(hashes[rows])
    counts = np.bincount(2 * pattern + y[rows], minlength=2 * len(distinct)).reshape(-1, 2)
    sizes, surplus = counts.sum(axis=0), np.maximum(counts - 1, 0)
    least = np.maximum(_LEAST_SHARE * sizes, _FEWEST)
    if (surplus.sum(axis=0) < least).all():
        return 0
    one_of_each = np.empty(len(distinct), int)
    one_of_each[pattern] = rows
    unusual = _expected_twins(matrix, one_of_each, distinct) < _EXPECTED_TWINS
    mixed, alike = (counts[unusual] > 0).all(axis=1).sum(), (counts[unusual] > 1).sum(axis=0)
    by_nature = (1 + mixed) * np.maximum(sizes / sizes[::-1] / 2, 1)
    copied = (surplus[unusual].sum(axis=0) >= least) & (alike >= _TIMES_THE_MIXED * by_nature)
    return int(surplus.sum(axis=0) @ copied)


def _expected_twins(matrix: Array, rows: Array, hashes: Array) -> Array:
    """For distinct rows: their near twins in each column, times the share of the others that have their value there."""
    expected = np.zeros(len(rows))
    for position in np.unique(np.linspace(0, matrix.shape[1] - 1, _MOST_COLUMNS).round().astype(int)).tolist():
        cells = cell_hashes(matrix[rows, position], position)
        expected += _others_alike(hashes - cells) * _others_alike(cells) / len(rows)
    return expected


def _others_alike(values: Array) -> Array:
    codes = pd.factorize(values)[0]
    return np.bincount(codes)[codes] - 1
