"""Searches of earlier releases: their checkpoints, converted as they are read, and their genomes, on today's table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairgenml._types import Json
from fairgenml.data._released import released_readings
from fairgenml.data._rows import Rows
from fairgenml.data._training import BASELINE_OUTPUT
from fairgenml.data._training_data import Reading, TrainingData
from fairgenml.decision._weights import Weights
from fairgenml.evaluation._trainer import KeepRates
from fairgenml.evolution._genome import Genome, GenomeSpace, as_gene
from fairgenml.search._settings import Settings

_SETTINGS_SINCE_1 = {"train_on_groups": True} | dict.fromkeys(
    ("baseline", "max_loss", "monotone", "error_costs", "reference", "unknown")
)


def from_format_1(record: Json) -> Json:
    """To format 6."""
    if "format" in record:
        return record | {"identity": _SETTINGS_SINCE_1 | record["identity"], "most_rows": None, "code": {}}
    return record


def from_format_6(record: Json) -> Json:
    """To format 7. Its genomes had no column weights and chose their own selection rate, so only their ranks stay."""
    if "format" in record:
        return record | {"to_migrate": True}
    trial = {name: value for name, value in record["trial"].items() if name not in ("verdict", "baseline")}
    solution = None
    if verdict := record["trial"]["verdict"]:
        solution = {"calibration": verdict["calibration"], "cut": 0.5, "weights": Weights()._asdict()}
        solution |= {"metrics": {}, "rank": verdict["rank"], "ratios": {}}
    trial = trial | {"solution": solution, "rows_kept": verdict["rows_kept"] if verdict else 1.0, "log_loss": None}
    return record | {"trial": trial}


MIGRATIONS = {1: (from_format_1, from_format_6), 6: (from_format_6,)}


def stored_reading(settings: Settings, rows: Rows, data: TrainingData, fingerprint: str) -> Reading | None:
    """How the search with that fingerprint read these rows, by today's rules or a release's. None for other rows."""
    if (today := data.reading()).fingerprint == fingerprint:
        return today
    of_baseline = [name for name, reason in data.withheld.items() if reason == BASELINE_OUTPUT]
    earlier = released_readings(rows.aligned(), data.y, settings.given, of_baseline)
    return next((reading for reading in earlier if reading.fingerprint == fingerprint), None)


def genome_migration(
    settings: Settings, rows: Rows, data: TrainingData, space: GenomeSpace, fingerprint: str
) -> Callable[[Genome], Genome | None] | None:
    """What turns a stored search's genomes into today's, or None if it ran on other rows."""
    then, now = stored_reading(settings, rows, data, fingerprint), data.reading()
    if then is None:
        return None
    return lambda genome: migrated(genome, then, now, space) if genome.learner in space.learners else None


def migrated(genome: Genome, then: Reading, now: Reading, space: GenomeSpace) -> Genome:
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
