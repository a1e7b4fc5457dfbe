"""Rows that are the same, by their hashes: copies within a table, and a model's training rows among an audit's.

Copies, as after oversampling, are told from rows that are alike by nature. Where a table repeats by nature, its
repeated rows also have near twins that differ in one column, or twins with the other outcome. Copies have neither.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fairgenml._types import Array, Json

_FEWEST_COPIES, _LEAST_COPIED = 10, 0.05  # of a class's rows; fewer copies hardly move an estimate
_TIMES_THE_MIXED = 10  # how many more twins must share an outcome than the twins with both outcomes lead one to expect
_TIMES_THE_EXPECTED = 10  # a row with so many more twins than its near twins lead one to expect is unusual
_LOPSIDED = 4  # with so many times the twins of one outcome, a stray one of the other does not make them mixed
_OF_THE_REPEATED = 0.25  # distinct rows that must be unusual; a few common ones may be so by nature
_MOST_COLUMNS = 50  # in which near twins are sought; each costs a pass over the rows

_ROWS_A_SUM, _MOST_SUMS = 10, 50_000  # a model file grows by about 30 kB at most
_LEAST_OVERLAP, _BY_CHANCE = 0.01, 4.0  # the second in standard errors
_ALL = 2**64 - 1


def row_hashes(matrix: Array) -> Array:
    hashes = np.zeros(len(matrix), np.uint64)
    for position, values in enumerate(matrix.T):
        hashes += _value_hashes(values, position)
    return hashes


def _value_hashes(values: Array, position: int) -> Array:
    """Of one encoded column. A row's hash is the sum of its values'."""
    bits = (np.nan_to_num(values, nan=np.inf).astype(np.float32) + np.float32(0)).view(np.uint32)  # -0.0 becomes 0.0
    return _mixed(bits.astype(np.uint64) + np.uint64((position + 1) << 32))


def _mixed(mixed: Array) -> Array:
    # SplitMix64's finaliser, written out because stored digests must outlast any library's choice of hash
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed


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
    least = np.maximum(_LEAST_COPIED * sizes, _FEWEST_COPIES)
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
        own = _value_hashes(matrix[rows, position], position)
        same_value = _others_alike(own, sizes)
        odds = same_value / np.maximum(sizes.sum() - sizes - same_value, 1)
        expected = np.maximum(expected, _others_alike(hashes - own, sizes) * odds)
    return expected


def _others_alike(values: Array, sizes: Array) -> Array:
    codes = pd.factorize(values)[0]
    return np.bincount(codes, sizes)[codes] - sizes


@dataclass(frozen=True)
class RowSketch:
    """A count sketch: each distinct row adds 1 or -1 to one of the sums, by its hash.

    Hundreds of training rows agree with the sums beyond chance. One row cannot: it is a third of a standard error.
    Until a model is saved or pickled it also has the rows' own hashes, which find a far smaller overlap.
    """

    sums: list[int]
    repeated: float  # the share of the rows that had a twin, which is how often a new row matches by nature
    total: int  # the sum of all rows' hashes, which no order changes
    limit: int = _ALL  # only hashes up to this count
    modulus: int = _ALL  # of which each was the remainder
    keys: Array | None = field(default=None, compare=False)

    @classmethod
    def of(cls, matrix: Array) -> RowSketch:
        hashes = row_hashes(matrix)
        distinct, counts = np.unique(hashes, return_counts=True)
        repeated = float((counts[counts > 1].sum() + 1) / (counts.sum() + 1))
        return replace(cls.of_keys(distinct, repeated, int(hashes.sum())), keys=distinct)

    def to_json(self) -> Json:
        return {name: value for name, value in vars(self).items() if name != "keys"}

    __getstate__ = to_json

    @classmethod
    def of_keys(cls, keys: Array, repeated: float, total: int, limit: int = _ALL, modulus: int = _ALL) -> RowSketch:
        size = int(np.clip(len(keys) // _ROWS_A_SUM, 1, _MOST_SUMS))
        return cls(np.bincount(*_places(keys, size), size).astype(int).tolist(), repeated, total, limit, modulus)

    def share_of(self, matrix: Array) -> float:
        """About what share of these rows were trained on; 0 where no more match than new rows would."""
        hashes, sums = row_hashes(matrix), np.array(self.sums, float)
        if int(hashes.sum()) == self.total:
            return 1.0
        keys, rows = np.unique(hashes[hashes <= np.uint64(self.limit)] % np.uint64(self.modulus), return_counts=True)
        places, signs = _places(keys, len(sums))
        # 1 on average for a training row, and 0 for any other
        votes = signs * sums[places] if self.keys is None else 1.0 * np.isin(keys, self.keys)
        excesses = rows * (votes - self.repeated)
        if excesses.sum() <= _BY_CHANCE * np.sqrt(excesses @ excesses):
            return 0.0
        share = min(float(excesses.sum() / rows.sum()) / max(1 - self.repeated, 1e-9), 1.0)
        return share if share >= _LEAST_OVERLAP else 0.0


def _places(keys: Array, size: int) -> tuple[Array, Array]:
    """Each key's sum, and its sign there."""
    mixed = _mixed(keys)
    return ((mixed >> np.uint64(1)) % np.uint64(size)).astype(int), 1.0 - 2.0 * (mixed & np.uint64(1))
