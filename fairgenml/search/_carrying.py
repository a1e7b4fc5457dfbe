"""A stored search's genomes, carried over to the table as it is read today."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fairgenml.data._training_data import Reading
from fairgenml.evaluation._masks import KeepRates
from fairgenml.evolution._genome import Genome
from fairgenml.evolution._mask_operators import as_gene
from fairgenml.evolution._space import GenomeSpace


def carried(genome: Genome, then: Reading, now: Reading, space: GenomeSpace) -> Genome:
    """Masks follow their columns and groups by name. A gene that it lacks has its learner's starting value."""
    start, features, instances = space.starts(genome.learner)[0], genome.features, genome.instances
    if features and then.columns != now.columns:
        kept = dict(zip(then.columns, features.unpack(), strict=True))
        mask = np.array([kept.get(name, True) for name in now.columns])
        features = as_gene(mask) if mask.any() else None
    if isinstance(instances, KeepRates) and instances.tilts:
        tilts = dict(zip(_levels(then), instances.tilts, strict=True))
        instances = replace(instances, tilts=tuple(tilts.get(level, 0.0) for level in _levels(now)))
    params, steps = dict(genome.params), dict(genome.preprocessing)
    return Genome(
        genome.learner,
        tuple((name, params.get(name, gene)) for name, gene in start.params),
        tuple((name, steps.get(name, choice)) for name, choice in start.preprocessing),
        features,
        instances,
    )


def _levels(reading: Reading) -> list[tuple[str, str]]:
    return [(attribute, level) for attribute, levels in reading.levels.items() for level in levels]
