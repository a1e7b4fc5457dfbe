"""One (data set, setup, seed, fold), as one tidy row."""

from __future__ import annotations

import json
import time
import warnings

import numpy as np

from fairgenml import metrics
from fairgenml._errors import Remarks, explained
from fairgenml._plain import strict
from fairgenml._types import Json
from fairgenml.auditing._summary import chance_values
from fairgenml.metrics._decisions import Decisions
from fairgenml.metrics._weighted import WeightedCounts
from fairgenml.study._config import Cell, Protocol
from fairgenml.study._methods import apply_setup
from fairgenml.study._sources import Task

KEYS = list(Cell._fields)
MEASURES = ["dp", "eo", "abroca", "mcc", "tpr", "auc", "f1", "accuracy", "fitness"]
# These describe a run; statistics leave them out unless they are asked for.
DESCRIPTIONS = [
    "dp_all", "eo_all", "abroca_all", "dp_chance", "rows_kept", "columns_kept", "positive_share", "sensitive_share",
    "evaluations", "seconds", "learner", "columns", "genome", "status", "error",
]  # fmt: skip


def run_cell(task: Task, setup: Json, protocol: Protocol, cell: Cell, n_jobs: int) -> Json:
    """The cell's row and its leader's metrics by generation. A failure is a row too, with its reason."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the same notices would come from every cell
        try:
            return strict(_measure(task, setup, protocol, cell, n_jobs))
        except Exception as error:  # a setup may raise anything, and the other cells must still run
            return failure(cell, error)


def failure(cell: Cell, error: BaseException) -> Json:
    return {
        "row": cell._asdict() | {"status": "failed", "error": f"{type(error).__name__}: {explained(error)}"},
        "generations": [],
    }


def _measure(task: Task, setup: Json, protocol: Protocol, cell: Cell, n_jobs: int) -> Json:
    train, test = task.split(protocol, cell.seed, cell.fold)
    started = time.monotonic()
    result = apply_setup(setup, train, test, task.favourable, cell.seed, n_jobs)
    seconds = time.monotonic() - started
    given = (test.y, result.predictions, test.s, result.scores)
    scores = metrics.evaluate(*given, min_group_size=protocol.min_group_size)
    every_group = metrics.evaluate(*given, min_group_size=0)
    unscored = Decisions.check(*given[:3], None, Remarks(), min_group_size=protocol.min_group_size)
    scores["fitness"] = metrics.fitness(scores, protocol.alpha)
    row = cell._asdict() | {name: scores[name] for name in MEASURES}
    row |= {f"{name}_all": every_group[name] for name in ("dp", "eo", "abroca")}
    row |= {
        "dp_chance": np.nan if np.isnan(scores["dp"]) else _chance_of_dp(unscored, cell.seed),
        "rows_kept": result.instance_mask.mean(),
        "columns_kept": len(result.columns) / len(result.allowed),
        "positive_share": train.y[result.instance_mask].mean(),
        "sensitive_share": np.isin(result.columns, result.sensitive_columns).mean(),
        "evaluations": result.evaluations,
        "seconds": seconds,
        "learner": result.learner,
        "columns": json.dumps({name: name in result.columns for name in result.allowed}),
        "genome": result.genome and json.dumps(result.genome),
        "status": "ok",
        "error": None,
    }
    return {"row": row, "generations": result.generations}


def _chance_of_dp(decisions: Decisions, seed: int) -> float:
    comparison = decisions.comparison()
    counts = decisions.counts().merged(comparison.membership)
    shuffled = chance_values("dp", comparison, WeightedCounts(counts, counts), 999, np.random.default_rng(seed))
    return float(shuffled.mean())
