"""A genome, as plain hashable data, and the masks that it decodes to."""

from __future__ import annotations

import base64
import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from fairgenml._types import Array, Json

STRONGEST_TILT = 4.0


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
        tilt = np.clip(self.offset + by_level, -STRONGEST_TILT, STRONGEST_TILT)
        return self.share * np.exp(np.minimum(np.column_stack([-tilt, tilt]), 0))

    def tilted(self, step: Array) -> KeepRates:
        """`step` moves the offset and then each tilt."""
        moved = np.clip(np.array([self.offset, *self.tilts]) + step, -STRONGEST_TILT, STRONGEST_TILT)
        offset, *tilts = (moved.round(2) + 0.0).tolist()  # adding 0.0 turns -0.0 into 0.0
        return KeepRates(self.share, offset, tuple(tilts), self.seed)


@dataclass(frozen=True)
class Bits:
    """A boolean mask, packed."""

    packed: str
    length: int

    @classmethod
    def of(cls, mask: Array) -> Bits:
        return cls(base64.b64encode(np.packbits(mask).tobytes()).decode(), len(mask))

    def unpack(self) -> Array:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.packed), np.uint8), count=self.length).astype(bool)


@dataclass(frozen=True)
class Genome:
    """A mask of None is switched off: it keeps everything."""

    learner: str
    params: tuple[tuple[str, float], ...]
    preprocessing: tuple[tuple[str, str], ...]
    features: Bits | None = None
    instances: KeepRates | Bits | None = None

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.to_json()).encode()).hexdigest()[:24]

    def __deepcopy__(self, memo: object) -> Genome:
        return self

    def to_json(self) -> Json:
        return {
            "learner": self.learner,
            "params": dict(self.params),
            "preprocessing": dict(self.preprocessing),
            "features": self.features and asdict(self.features),
            "instances": self.instances and asdict(self.instances),
        }

    @classmethod
    def from_json(cls, data: Json) -> Genome:
        instances = data["instances"]
        if instances and "tilts" in instances:
            instances = KeepRates(**instances | {"tilts": tuple(instances["tilts"])})
        elif instances:
            instances = Bits(**instances)
        features = data["features"] and Bits(**data["features"])
        return cls(
            data["learner"], tuple(data["params"].items()), tuple(data["preprocessing"].items()), features, instances
        )


def places_in_line(stratum: Array, seed: int) -> Array:
    """Each row's place in a seeded order of its stratum, as a share from 0 up to but not including 1."""
    shuffled = np.random.default_rng(seed).permutation(len(stratum))
    order = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    sizes = np.bincount(stratum)
    places = np.empty(len(stratum), np.float32)
    places[order] = (np.arange(len(stratum)) - np.repeat(np.cumsum(sizes) - sizes, sizes)) / np.repeat(sizes, sizes)
    return places
