"""A finished search as what users read: predictors, tables, a plain record, and warnings."""

from __future__ import annotations

import json

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks
from fairgenml._plain import plain
from fairgenml._types import Json
from fairgenml.learners._fitted import FittedLearner
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._counts import Counts
from fairgenml.model._calibration import Calibration
from fairgenml.model._predictor import Predictor
from fairgenml.search._archive import Archive
from fairgenml.search._fitter import Fitter
from fairgenml.search._front import Point
from fairgenml.search._genome import Bits, Genome
from fairgenml.search._space import GenomeSpace

_NOTICEABLE = 0.005


def make_predictor(
    fitter: Fitter, genome: Genome, scorer: FittedLearner, calibration: Calibration, point: Point
) -> Predictor:
    data = fitter.data
    columns = [column for column, kept in zip(data.columns, fitter.feature_mask(genome), strict=True) if kept]
    threshold = float(calibration(point["threshold"]))
    return Predictor(data.names, data.named, columns, scorer, calibration, threshold, data.labels)


def scores_of(point: Point) -> dict[str, float]:
    return {name: value for name, value in point.items() if name != "threshold"}


def describe_winner(
    fitter: Fitter, genome: Genome, params: Json, predictor: Predictor, point: Point, bounds: list[Bound]
) -> Json:
    data, mask = fitter.data, fitter.instance_mask(genome)
    names = [*data.groups.partition().names, "unknown group"]
    counts = Counts.of(data.y, mask, data.groups.of_rows() % len(names), len(names))
    table = np.column_stack([counts.negatives, counts.positives, counts.fp, counts.tp]).astype(int).tolist()
    used = [column.name for column in predictor.columns]
    return {
        "genome": {
            "learner": genome.learner,
            "params": plain(params),
            "preprocessing": dict(genome.preprocessing),
            "columns": used,
            "dropped_columns": [column.name for column in data.columns if column.name not in used],
            "instance_selection": _instance_selection(genome),
            "rows_kept": float(mask.mean()),
            "kept_by_group": [
                {"group": name, "rows": row[:2], "kept": row[2:]}
                for name, row in zip(names, table, strict=True)
                if any(row)
            ],
            "threshold": predictor.threshold,
        },
        "scores": scores_of(point),
        "constraints": [
            {"constraint": str(bound), "value": point[bound.subject], "met": bound.holds(point[bound.subject])}
            for bound in bounds
        ],
    }


def trials_table(archive: Archive, space: GenomeSpace, finalists: dict[Genome, Point]) -> pd.DataFrame:
    rows, leading = [], None
    for number, trial in enumerate(archive.trials):
        genome, verdict = trial.genome, trial.verdict
        row: Json = {"trial": number, "generation": trial.generation, "origin": trial.origin, "status": trial.status}
        row |= {"learner": genome.learner, "new_best": False}
        if verdict:
            row |= scores_of(verdict.point) | {"threshold": float(verdict.calibration(verdict.point["threshold"]))}
            row |= {"rows_kept": verdict.rows_kept, "new_best": leading is None or verdict.rank < leading}
            leading = min(verdict.rank, leading or verdict.rank)
        row |= {
            "fresh_fitness": finalists[genome]["fitness"] if genome in finalists else np.nan,
            "columns_kept": 1.0 if genome.features is None else float(genome.features.unpack().mean()),
            "params": json.dumps(plain(space.params(genome)) | dict(genome.preprocessing)),
            "genome": genome.key,
            "reason": trial.reason,
            "seconds": trial.seconds,
            "learner_seconds": trial.learner_seconds,
        }
        rows.append(row)
    return pd.DataFrame(rows, columns=next(list(row) for row in rows if row["status"] == "ok"))


def front_table(archive: Archive, columns: list[str]) -> tuple[pd.DataFrame, list[Json]]:
    """The front as users see it, and for each point what is needed to fit it again."""
    rows, recipes = [], []
    for number, point in archive.front.spread():
        trial = archive.trials[number]
        calibration = trial.scored.calibration
        threshold = float(calibration(point["threshold"]))
        rows.append({"trial": number, "learner": trial.genome.learner, "threshold": threshold} | scores_of(point))
        recipes.append({"genome": trial.genome.to_json(), "calibration": list(calibration), "cut": point["threshold"]})
    return pd.DataFrame(rows, columns=["trial", "learner", "threshold", *columns]), recipes


def warn_of_shortfalls(winner: Json, baseline: dict[str, float], floor: float, remarks: Remarks) -> None:
    scores, estimates = winner["scores"], "by the search's own cross-validated estimates"
    missed = [
        f"{check['constraint']} (reached {check['value']:.3f})" for check in winner["constraints"] if not check["met"]
    ]
    if missed:
        remarks.warn(
            f"The model misses the constraints {', '.join(missed)}, {estimates}. Its MCC is {scores['mcc']:.3f}. "
            "Loosen the constraints or raise time_budget; constraints_met_ tells a program."
        )
    if scores["mcc"] < floor - 1e-12:
        remarks.warn(
            f"The model's MCC, {scores['mcc']:.3f}, is below the floor of {floor:.3f} (mcc_floor times the "
            f"baseline's {baseline['mcc']:.3f}), {estimates}."
        )
    worse = []
    if scores["unfairness"] > baseline["unfairness"] + _NOTICEABLE:
        worse.append(f"its mean gap is {scores['unfairness']:.3f} against {baseline['unfairness']:.3f}")
    if scores["dp_ratio"] < baseline["dp_ratio"] - _NOTICEABLE:
        worse.append(f"its dp_ratio is {scores['dp_ratio']:.3f} against {baseline['dp_ratio']:.3f}")
    if worse:
        remarks.warn(
            f"The model is less fair than the baseline, {estimates}: {', and '.join(worse)}. A low alpha can cause "
            "that, or a floor on MCC that leaves little room; and a gap also shrinks when fewer people of every group "
            "are selected. Raise alpha, lower mcc_floor, or add a constraint on dp_ratio or selection_rate."
        )


def _instance_selection(genome: Genome) -> str | None:
    gene = genome.instances
    if gene is None or isinstance(gene, Bits):
        return None if gene is None else "rows"
    return "cells" if any(gene.tilts) else "labels"
