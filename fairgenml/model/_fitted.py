"""All that a finished search leaves behind: the model, the baseline, the tables, and the record of the search."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._plain import plain
from fairgenml._types import Array, Json
from fairgenml.data._copies import RowSketch
from fairgenml.data._groups import Bins, check_bins
from fairgenml.data._training_data import TrainingData
from fairgenml.metrics._bounds import parse_max_loss
from fairgenml.metrics._definitions import DEFINITIONS, FITNESS, METRICS
from fairgenml.model._current import CurrentModel
from fairgenml.model._predictor import Predictor

BASELINE = "baseline"  # the index of its row in `alternatives_`


@dataclass(frozen=True)
class Fitted:
    """The result of a search, which a `FairAutoML` holds and a model file stores."""

    predictor: Predictor
    baseline: Predictor  # the first genome. It reads every column, and is the baseline unless there is a `current`
    instance_mask: Array
    trials: pd.DataFrame
    front: pd.DataFrame
    record: Record
    training_rows: RowSketch | None = None
    current: CurrentModel | None = None  # the user's baseline
    recipes: list[Json] | None = None  # for each trial, what is needed to fit it again

    def at_threshold(self, threshold: float) -> Fitted:
        record = replace(self.record, winner=self.record.winner.at_threshold(threshold))
        return replace(self, predictor=self.predictor.at_threshold(threshold), record=record)

    def alternatives(self) -> pd.DataFrame:
        """What else could have been chosen: the baseline, and then points of the front under their own index."""
        record, baseline = self.record, self.record.baseline
        losses = [bound.against(baseline.scores) for bound in parse_max_loss(record.settings["max_loss"])]
        what = f"your current model ({baseline.learner})" if baseline.given else f"a plain {baseline.learner}"
        ratios = baseline.matched_ratios or baseline.ratios
        rows: dict[int | str, Json] = {BASELINE: (record.winner.matched or baseline.scores) | ratios}
        rows[BASELINE] |= {"auc_loss": 0.0, "changes": what, "note": ""}
        for position in record.alternatives:
            row = self.front.iloc[position].to_dict()
            notes = {
                "the model": position == record.winner.point and not record.winner.searched,
                "the nearest that helps": record.nearest and position == record.nearest["point"],
                "beyond max_loss": not all(bound.holds(row[bound.subject]) for bound in losses),
                "below the floor on MCC": row["mcc"] < record.run.floor,
            }
            rows[position] = row | {"note": "; ".join(note for note in notes if notes[note])}
        metrics = dict.fromkeys(["selection_rate", "auc", "auc_loss", *(bound.metric for bound in losses)])
        table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="point", dtype=object))
        return table.reindex(columns=[*metrics, *ratios, "changes", "note"])

    def column_effects(self) -> pd.DataFrame:
        """What it does to drop each column that the search was offered. `attrs` has the figures with none dropped."""
        record, usual, genome = self.record, self.record.all_columns, self.record.winner.genome
        offered = {*genome["columns"], *genome["dropped_columns"]}
        names = pd.Index([name for name in self.predictor.names if name in offered], name="column")
        table = pd.DataFrame([record.without_column.get(name, {}) for name in names], names, dtype=float)
        table = table.reindex(columns=["auc", *(name for name in usual or record.baseline.ratios if name != "auc")])
        table.insert(0, "auc_loss", usual.get("auc", 0.0) - table.pop("auc"))
        table.insert(0, "weight", [genome["column_weights"].get(name, 0.0) for name in names])
        table.attrs = dict(usual)
        return table


@dataclass(frozen=True)
class Record:
    """All that explains a model and lets its search be repeated. A file and a report hold its `dataclasses.asdict`."""

    settings: Json  # the estimator's parameters, as plain data
    run: RunRecord
    data: DataRecord
    versions: dict[str, str]
    winner: WinnerRecord
    baseline: BaselineRecord
    front: list[Json]  # for each point of the Pareto front, what is needed to fit it again
    notices: list[str]
    front_metric: str = "unfairness"  # what the front sets against error
    alarms: list[str] = field(default_factory=list)  # those of the notices that put the figures in doubt
    on_front: int | None = None  # so many of `front` are `pareto_front_`. The rest are dominated, or beyond max_loss
    alternatives: list[int] = field(default_factory=list)  # the positions in `front` of `alternatives_`
    nearest: Json | None = None  # beyond max_loss, the "point" that helps at the least loss, and its claim of a gain
    all_columns: dict[str, float] = field(default_factory=dict)  # a small LightGBM's AUC, and its groups' ratios
    without_column: dict[str, Json] = field(default_factory=dict)  # the same, for its refit without each column
    readability: Json | None = None  # the AUC of the best "scorecard" with no weights, and of the best "unreadable"

    @property
    def own_metrics(self) -> list[str]:
        """The names under which the user's functions were scored."""
        return [name for name in self.winner.scores if name.partition("[")[0] not in (*METRICS, "cost", *FITNESS)]

    @property
    def goal_metrics(self) -> list[str]:
        """The built-in metrics that the fitness, `constraints` or `max_loss` name without an attribute."""
        named = [*(subject for subject, _ in self.settings["constraints"] or ()), *(self.settings["max_loss"] or ())]
        for chosen in (self.settings["fairness_metrics"], self.settings["performance_metrics"]):
            named += [chosen] if isinstance(chosen, str) else chosen or ()
        return [name for name in DEFINITIONS if name in named and name in self.winner.scores]

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before any figure."""
        return self.moved_cut_off + self.alarms

    @property
    def moved_cut_off(self) -> list[str]:
        if self.winner.searched is None:
            return []
        before, now = self.winner.searched["threshold"], self.winner.genome["threshold"]
        return [
            f"The search's estimates were for another cut-off: the threshold was moved from {before:.4g} to {now:.4g}. "
            "That changes every gap and ratio, so only an audit of new rows shows whether a constraint holds."
        ]


@dataclass(frozen=True)
class RunRecord:
    """How the search went."""

    seconds: float
    workers: int
    seed: int
    ended_by: str  # "converged", "time_budget", "max_evaluations", "interrupt" or "exhausted"
    folds: int
    floor: float  # on MCC
    shifted_attributes: list[str] = field(default_factory=list)  # those that shifts were made for
    rate: str | None = None  # how the selection rate was settled, in words; None where it was not


@dataclass(frozen=True)
class DataRecord:
    """What the search was given, without its rows."""

    rows: int
    fingerprint: str
    labels: list[Any]  # the negative and the positive class
    favourable: Any  # the one of them that the estimates' selection rates are of
    attributes: list[str]
    bins: dict[str, list[float]]
    withheld: dict[str, str]  # the columns that no learner saw, each with its reason
    sensitive_columns: list[str]
    most_rows: int | None = None  # the size of the sample that the time budget allowed; None for all rows
    clustered: bool = False  # whether `groups=` joined any rows
    weighted: bool = False  # whether the user gave `sample_weight`
    probable: bool = False  # whether an attribute came from `group_probabilities`
    references: dict[str, str] = field(default_factory=dict)
    monotone: dict[str, int] = field(default_factory=dict)
    sampled_rows: int | None = None  # those that were searched, if not all; the fingerprint is theirs
    other_rows: int = 0  # those beside the sample that the winner and the baseline were fitted on

    @classmethod
    def of(
        cls, data: TrainingData, fingerprint: str, bins: Bins | None, most_rows: int | None, rows: int
    ) -> DataRecord:
        labels, attributes, clusters = plain(data.labels.names), list(data.groups.levels), data.given_clusters
        return cls(
            rows=rows,
            fingerprint=fingerprint,
            labels=labels,
            favourable=labels[data.labels.favours_positive],
            attributes=attributes,
            bins=check_bins(bins, attributes),
            withheld=data.withheld,
            sensitive_columns=data.sensitive_columns,
            most_rows=most_rows,
            clustered=clusters is not None and int(clusters.max()) + 1 < len(data.y),
            weighted=data.weighted,
            probable=data.chances is not None,
            references=data.references,
            monotone={column.name: int(sign) for column, sign in zip(data.columns, data.monotone, strict=True) if sign},
            sampled_rows=None if most_rows is None else len(data.y),
        )


@dataclass(frozen=True)
class WinnerRecord:
    """The chosen genome, and the search's own estimates for it."""

    genome: Json  # as users read it in `best_genome_`
    scores: dict[str, float]
    constraints: list[Json]  # each bound in words, its metric's value, and whether it is met
    trial: int
    rescored: bool  # whether the scores are from fresh folds
    warnings: list[str]
    matched: dict[str, float] | None = None  # the baseline's scores, where it selects as many as the model
    noise: dict[str, float] = field(default_factory=dict)  # the mean DP and EO that equal rates would show
    gain: Json | None = None  # the test against the baseline, whose "improved" is `improved_`; None if not tested
    why: list[str] = field(default_factory=list)  # sentences that say why it was chosen
    ratios: dict[str, float] = field(default_factory=dict)  # each group's ratio of selection rates
    searched: Json | None = None  # the search's "threshold", "gain" and "warnings", once the threshold is moved
    chances: dict[str, float] = field(default_factory=dict)  # that each bound holds, at the search's threshold
    other_rows: int = 0  # as in `DataRecord`, but none for a model from `from_trial`
    point: int | None = None  # its position in `Record.front`, if it is there
    decisions_changed: float | None = None  # the share, between two of its fold models

    def at_threshold(self, threshold: float) -> WinnerRecord:
        """The gain was tested at the search's threshold, and is claimed at no other."""
        searched = self.searched or {
            "threshold": self.genome["threshold"],
            "gain": self.gain,
            "warnings": self.warnings,
        }
        genome = self.genome | {"threshold": threshold}
        if threshold == searched["threshold"]:
            return replace(self, genome=genome, gain=searched["gain"], warnings=searched["warnings"], searched=None)
        warnings = [f"At the search's cut-off: {each}" for each in searched["warnings"]]
        return replace(self, genome=genome, gain=None, warnings=warnings, searched=searched)


@dataclass(frozen=True)
class BaselineRecord:
    """The user's model or else an unmitigated one, and the search's own estimates for it."""

    learner: str
    scores: dict[str, float]
    by_cut: dict[str, list[float]] = field(default_factory=dict)  # each metric, at rising selection rates
    given: bool = False  # whether it is the user's
    ratios: dict[str, float] = field(default_factory=dict)  # each group's ratio of selection rates
    matched_ratios: dict[str, float] = field(default_factory=dict)  # the same, where it selects as many as the model

    def selecting(self, rate: float) -> dict[str, float] | None:
        """Its scores at that selection rate, if they are known."""
        if not self.by_cut:
            return None
        curves = {name: np.array(values, float) for name, values in self.by_cut.items()}
        return {name: float(np.interp(rate, curves["selection_rate"], values)) for name, values in curves.items()}
