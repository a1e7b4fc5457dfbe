"""The rows of a large table that its sample left out. The winner learns from them, and is judged on the sample.

A model stores only how many it learned from. So the draw is part of its format, and must not change.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fairgenml._errors import Remarks
from fairgenml._types import Array
from fairgenml.data._new_rows import Inputs
from fairgenml.data._training_data import TrainingData
from fairgenml.evaluation._folds import Fold
from fairgenml.evaluation._trainer import PipelineSpec, Trainer
from fairgenml.search._subset import Sampler, Subset

TIMES_THE_SAMPLE = 2  # with fewer other rows, one fit on them is no better than an average on the sample
_MOST_CELLS = 100_000_000  # 400 MB, of which the processes together hold about eight copies
_CELLS_A_BATCH = 5_000_000


@dataclass(frozen=True)
class OtherRows:
    """Those of people who are not in the sample."""

    sampler: Sampler
    positions: Array  # in the table
    least: int  # to learn from, or it is not worth it
    most: int

    @classmethod
    def of(cls, sampler: Sampler, subset: Subset, data: TrainingData) -> OtherRows | None:
        """None too where the sample has copies, or an identifier that repeats: theirs would be among the others."""
        unnamed = data.originals is not None or (data.clusters is not None and data.given_clusters is None)
        if subset.kept is None or unnamed or not sampler.learns_from_others:
            return None
        positions = np.flatnonzero(sampler.apart_from(subset.kept))
        of_label = np.bincount(sampler.positive[positions], minlength=2)
        least = TIMES_THE_SAMPLE * len(positions) * (np.bincount(data.y) / np.maximum(of_label, 1e-9)).max()
        most = min(len(positions), _MOST_CELLS // len(data.columns))
        return cls(sampler, positions, round(least), most) if 0 < least <= most else None

    def drawn(self, count: int) -> Array:
        """A mask of the table. The sample took the rows of least luck, and these have the most."""
        rows = np.zeros(self.sampler.shape[0], bool)
        rows[self.positions[np.argsort(self.sampler.luck[self.positions], kind="stable")[-count:]]] = True
        return rows

    def trainer(self, rows: Array, of_sample: Trainer) -> tuple[Trainer, Fold]:
        """The sample and then these rows, read as new rows are; and the fold that learns from them to test it."""
        sample, positions = of_sample.data, np.flatnonzero(rows)
        first, count = len(sample.y), len(sample.y) + len(positions)
        inputs, matrix = (
            Inputs(sample.names, sample.named, sample.columns),
            np.empty((count, len(sample.columns)), "f4"),
        )
        matrix[:first], step = sample.matrix, max(_CELLS_A_BATCH // self.sampler.shape[1], 1)
        for start in range(0, len(positions), step):
            batch = self.sampler.inputs(positions[start : start + step])
            matrix[first + start : first + start + step] = inputs.encode(batch, Remarks(silent=True))[0]
        weights = self.sampler.weights[positions]
        data = replace(
            sample.take(np.empty(0, int)),
            matrix=matrix,
            y=np.append(sample.y, self.sampler.positive[positions]),
            weights=np.append(np.ones(first), weights / weights.mean()),
            weighted=bool(np.ptp(weights)),
        )
        return replace(of_sample, data=data), (np.arange(first, count, dtype=np.int32), np.arange(first))


def grown(of_sample: Trainer, spec: PipelineSpec, rows: int) -> PipelineSpec:
    """For so many other rows. It has no instance mask, whose work its weights do again."""
    params = of_sample.learners[spec.learner].grown(spec.params, rows / len(of_sample.data.y))
    return replace(spec, params=params, instances=None)
