"""The record of a search, as typed values. `dataclasses.asdict` gives what a model file and a report hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fairgenml._plain import plain
from fairgenml._types import Json
from fairgenml.data._groups import Bins, check_bins
from fairgenml.data._training import TrainingData


@dataclass(frozen=True)
class RunRecord:
    """How the search went."""

    seconds: float
    workers: int
    seed: int
    ended_by: str  # "time_budget", "max_evaluations", "interrupt" or "exhausted"
    folds: int
    floor: float  # on MCC


@dataclass(frozen=True)
class DataRecord:
    """What the search was given, without its rows."""

    rows: int
    fingerprint: str
    labels: list[Any]  # the negative and the positive class
    attributes: list[str]
    bins: dict[str, list[float]]
    withheld: dict[str, str]  # the columns that no learner saw, each with its reason
    sensitive_columns: list[str]

    @classmethod
    def of(cls, data: TrainingData, bins: Bins | None) -> DataRecord:
        labels, attributes = plain(data.labels.names), list(data.groups.levels)
        edges = check_bins(bins, attributes)
        return cls(len(data.y), data.fingerprint(), labels, attributes, edges, data.withheld, data.sensitive_columns)


@dataclass(frozen=True)
class WinnerRecord:
    """The chosen genome, and the search's own estimates for it."""

    genome: Json  # as users read it in `best_genome_`
    scores: dict[str, float]
    constraints: list[Json]  # each bound in words, its metric's value, and whether it is met
    trial: int
    rescored: bool  # whether the scores are from fresh folds
    warnings: list[str]


@dataclass(frozen=True)
class BaselineRecord:
    """The unmitigated model, and the search's own estimates for it."""

    learner: str
    scores: dict[str, float]


@dataclass(frozen=True)
class Record:
    """All that explains a model and lets its search be repeated."""

    settings: Json  # the estimator's parameters, as plain data
    run: RunRecord
    data: DataRecord
    versions: dict[str, str]
    winner: WinnerRecord
    baseline: BaselineRecord
    front: list[Json]  # for each point of the Pareto front, what is needed to fit it again
    notices: list[str]

    @classmethod
    def from_json(cls, stored: Json) -> Record:
        parts = {"run": RunRecord, "data": DataRecord, "winner": WinnerRecord, "baseline": BaselineRecord}
        return cls(**stored | {name: part(**stored[name]) for name, part in parts.items()})
