"""Hashes of rows, and the sketch of them by which an audit can tell whether a model was trained on its rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from fairgenml._types import Array, Json

_ROWS_A_SUM, _MOST_SUMS = 10, 50_000  # a model file grows by about 30 kB at most
_LEAST_SHARE, _BY_CHANCE = 0.01, 4.0  # the second in standard errors
_ALL = 2**64 - 1


def cell_hashes(values: Array, position: int) -> Array:
    """Of one encoded column. A row's hash is the sum of its cells'."""
    bits = (np.nan_to_num(values, nan=np.inf).astype(np.float32) + np.float32(0)).view(np.uint32)  # -0.0 becomes 0.0
    return _mixed(bits.astype(np.uint64) + np.uint64((position + 1) << 32))


def _mixed(mixed: Array) -> Array:
    # SplitMix64's finaliser, written out because stored digests must outlast any library's choice of hash
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed


def row_hashes(matrix: Array) -> Array:
    hashes = np.zeros(len(matrix), np.uint64)
    for position, values in enumerate(matrix.T):
        hashes += cell_hashes(values, position)
    return hashes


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
        return share if share >= _LEAST_SHARE else 0.0


def _places(keys: Array, size: int) -> tuple[Array, Array]:
    """Each key's sum, and its sign there."""
    mixed = _mixed(keys)
    return ((mixed >> np.uint64(1)) % np.uint64(size)).astype(int), 1.0 - 2.0 * (mixed & np.uint64(1))
