"""The chosen pipeline as a predictor and as a record, with warnings of where it falls short."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress

import numpy as np

from fairgenml._errors import Remarks
from fairgenml._plain import plain
from fairgenml._types import Json
from fairgenml.data._training import TrainingData
from fairgenml.decision._solution import OperatingPoint
from fairgenml.evaluation._masks import Bits
from fairgenml.evaluation._trainer import PipelineSpec, Trainer, feature_mask
from fairgenml.learners._fitted import FittedLearner
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Counts
from fairgenml.model._predictor import Predictor
from fairgenml.model._record import WinnerRecord
from fairgenml.model._rule import DecisionRule

_NOTICEABLE = 0.005  # a smaller loss of fairness rounds away at two decimals, and earns no warning


def make_predictor(data: TrainingData, features: Bits | None, learner: FittedLearner, rule: DecisionRule) -> Predictor:
    columns = list(compress(data.columns, feature_mask(data, features)))
    return Predictor(data.names, data.named, columns, learner, rule, data.labels)


def describe_winner(
    trainer: Trainer,
    spec: PipelineSpec,
    point: OperatingPoint,
    bounds: list[Bound],
    baseline: dict[str, float],
    floor: float,
    *,
    trial: int,
    rescored: bool = False,
    short_of_margin: bool = False,
) -> WinnerRecord:
    scores, warnings = point.metrics, Remarks()
    checks = [
        {"constraint": str(bound), "value": scores[bound.subject], "met": bound.holds(scores[bound.subject])}
        for bound in bounds
    ]
    for message in _shortfalls(scores, checks, baseline, floor):
        warnings.warn(message)
    if short_of_margin and all(check["met"] for check in checks):
        warnings.warn(
            "The constraints are met by the search's own estimates, but with less margin than caution asks for, "
            "so they may not hold on new rows."
        )
    genome = _describe_pipeline(trainer, spec) | point.rule.summary()
    return WinnerRecord(genome, scores, checks, trial, rescored, list(warnings))


def _describe_pipeline(trainer: Trainer, spec: PipelineSpec) -> Json:
    data, gene = trainer.data, spec.instances
    rows, columns = trainer.instance_mask(gene), feature_mask(data, spec.features)
    names = [*data.groups.partition().names, "unknown group"]
    counts = Counts.of(data.y, rows, data.groups.of_rows() % len(names), len(names))
    table = np.column_stack([counts.negatives, counts.positives, counts.fp, counts.tp]).astype(int).tolist()
    selection = gene and ("rows" if isinstance(gene, Bits) else "cells" if any(gene.tilts) else "labels")
    return {
        "learner": spec.learner,
        "params": plain(spec.params),
        "preprocessing": spec.preprocessing,
        "columns": [column.name for column in compress(data.columns, columns)],
        "dropped_columns": [column.name for column in compress(data.columns, ~columns)],
        "instance_selection": selection,
        "rows_kept": float(rows.mean()),
        "kept_by_group": [
            {"group": name, "rows": row[:2], "kept": row[2:]}
            for name, row in zip(names, table, strict=True)
            if any(row)
        ],
    }


def _shortfalls(scores: Json, checks: list[Json], baseline: Json, floor: float) -> Iterator[str]:
    estimates = "by the search's own cross-validated estimates"
    if missed := [f"{check['constraint']} (reached {check['value']:.3f})" for check in checks if not check["met"]]:
        yield (
            f"The model misses the constraints {', '.join(missed)}, {estimates}. Its MCC is {scores['mcc']:.3f}. "
            "Loosen the constraints or raise time_budget; constraints_met_ tells a program."
        )
    if scores["mcc"] < floor - 1e-12:
        yield (
            f"The model's MCC, {scores['mcc']:.3f}, is below the floor of {floor:.3f} (mcc_floor times the "
            f"baseline's {baseline['mcc']:.3f}), {estimates}."
        )
    worse = []
    if scores["unfairness"] > baseline["unfairness"] + _NOTICEABLE:
        worse.append(f"its mean gap is {scores['unfairness']:.3f} against {baseline['unfairness']:.3f}")
    if scores["dp_ratio"] < baseline["dp_ratio"] - _NOTICEABLE:
        worse.append(f"its dp_ratio is {scores['dp_ratio']:.3f} against {baseline['dp_ratio']:.3f}")
    if worse:
        yield (
            f"The model is less fair than the baseline, {estimates}: {', and '.join(worse)}. A low alpha can cause "
            "that, or a floor on MCC that leaves little room; and a gap also shrinks when fewer people of every group "
            "are selected. Raise alpha, lower mcc_floor, or add a constraint on dp_ratio or selection_rate."
        )
