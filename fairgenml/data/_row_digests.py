"""Hashes of rows, and the few that a model keeps so that an audit can tell whether it was trained on its rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from fairgenml._types import Array

_MOST_KEPT = 20_000  # a model file grows by about 70 kB
_FALSE_MATCHES = 1_000  # one made-up row in so many matches a digest, so that rows cannot be read back by guessing
_LEAST_SHARE, _BY_CHANCE = 0.01, 1e-5


def cell_hashes(values: Array, position: int) -> Array:
    """Of one encoded column. A row's hash is the sum of its cells'."""
    bits = (np.nan_to_num(values, nan=np.inf).astype(np.float32) + np.float32(0)).view(np.uint32)  # -0.0 becomes 0.0
    mixed = bits.astype(np.uint64) + np.uint64((position + 1) << 32)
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
class RowDigests:
    """Short digests of the training rows whose hash is at most `limit`. The same rows of any table are looked up."""

    limit: int
    digests: list[int]
    repeated: float  # the share of those rows that had a twin, which is how often a new row matches by nature
    total: int  # the sum of all rows' hashes, which no order changes

    @classmethod
    def of(cls, matrix: Array) -> RowDigests:
        hashes = row_hashes(matrix)
        distinct, counts = (part[:_MOST_KEPT] for part in np.unique(hashes, return_counts=True))
        digests = np.sort(distinct % np.uint64(_FALSE_MATCHES * len(distinct)))
        repeated = (counts[counts > 1].sum() + 1) / (counts.sum() + 1)
        limit = int(distinct[-1]) if len(distinct) == _MOST_KEPT else 2**64 - 1
        return cls(limit, digests.tolist(), float(repeated), int(hashes.sum()))

    def share_of(self, matrix: Array) -> float:
        """About what share of these rows were trained on; 0 where no more match than new rows would."""
        hashes = row_hashes(matrix)
        if int(hashes.sum()) == self.total:
            return 1.0
        looked_up = hashes[hashes <= np.uint64(self.limit)] % np.uint64(_FALSE_MATCHES * len(self.digests))
        matches, rows = int(np.isin(looked_up, np.array(self.digests, np.uint64)).sum()), len(looked_up)
        usual = self.repeated + (1 - self.repeated) / _FALSE_MATCHES
        # `usual` is itself an estimate, from pairs of rows, so allow it three standard errors.
        most = min(usual + 3 * np.sqrt(2 * usual * (1 - usual) / len(self.digests)), 1)
        if not matches or bdtrc(matches - 1, rows, most) > _BY_CHANCE:
            return 0.0
        share = (matches / rows - usual) / (1 - usual)
        return share if share >= _LEAST_SHARE else 0.0
