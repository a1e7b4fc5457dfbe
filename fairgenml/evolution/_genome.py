"""A genome, as plain hashable data."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property

from fairgenml._types import Json
from fairgenml.evaluation._masks import Bits, KeepRates


@dataclass(frozen=True)
class Genome:
    """One candidate pipeline: a learner, its hyperparameters and preprocessing, and two masks.

    A mask of None is switched off: it keeps everything.
    """

    learner: str
    params: tuple[tuple[str, float], ...]
    preprocessing: tuple[tuple[str, str], ...]
    features: Bits | None = None
    instances: KeepRates | Bits | None = None

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.to_json()).encode()).hexdigest()[:24]

    def __deepcopy__(self, memo: object) -> Genome:
        return self  # deap copies every parent, and a genome never changes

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
