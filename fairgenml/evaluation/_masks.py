"""The masks that choose which rows and columns to train on, as plain hashable values."""

from __future__ import annotations

import base64
from dataclasses import dataclass

import numpy as np

from fairgenml._types import Array

_STRONGEST_TILT = 4.0  # keeps 2% of one label in a group; with fewer, that label is all but gone


@dataclass(frozen=True)
class KeepRates:
    """The share of rows to keep in each (group, label) cell.

    A group's tilt is `offset` plus the tilt of each of its attribute levels. A tilt t above 0 keeps ``exp(-t)`` of the
    group's negatives, and one below 0 keeps ``exp(t)`` of its positives, so t is added to the log-odds that a learner
    sees in the group. `share` then thins every cell alike, and `seed` orders the rows in a cell.
    """

    share: float
    offset: float
    tilts: tuple[float, ...]  # empty where rows are kept by label alone
    seed: int

    def rates(self, level_membership: Array) -> Array:
        """Cells by (negative, positive)."""
        by_level = level_membership @ self.tilts if self.tilts else np.zeros(len(level_membership))
        tilt = np.clip(self.offset + by_level, -_STRONGEST_TILT, _STRONGEST_TILT)
        return self.share * np.exp(np.minimum(np.column_stack([-tilt, tilt]), 0))

    def tilted(self, step: Array) -> KeepRates:
        """`step` moves the offset and then each tilt."""
        moved = np.clip(np.array([self.offset, *self.tilts]) + step, -_STRONGEST_TILT, _STRONGEST_TILT)
        offset, *tilts = (moved.round(2) + 0.0).tolist()  # adding 0.0 turns -0.0 into 0.0
        return KeepRates(self.share, offset, tuple(tilts), self.seed)


@dataclass(frozen=True)
class Bits:
    """A boolean mask, packed as text."""

    packed: str
    length: int

    @classmethod
    def of(cls, mask: Array) -> Bits:
        return cls(base64.b64encode(np.packbits(mask).tobytes()).decode(), len(mask))

    def unpack(self) -> Array:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.packed), np.uint8), count=self.length).astype(bool)


def shuffled_ranks(stratum: Array, seed: int) -> Array:
    """Each row's rank in a seeded order of its stratum, as a share from 0 up to but not including 1."""
    shuffled = np.random.default_rng(seed).permutation(len(stratum))
    order = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    sizes = np.bincount(stratum)
    ranks = np.empty(len(stratum), np.float32)
    ranks[order] = (np.arange(len(stratum)) - np.repeat(np.cumsum(sizes) - sizes, sizes)) / np.repeat(sizes, sizes)
    return ranks
