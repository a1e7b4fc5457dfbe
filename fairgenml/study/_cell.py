"""One (data set, setup, seed, fold), as one tidy row."""

from __future__ import annotations

import json
import time
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairgenml import metrics
from fairgenml._errors import Notice, Remarks, collected_warnings, explained, notice
from fairgenml._plain import strict
from fairgenml._types import Json
from fairgenml.auditing._summary import chance_values
from fairgenml.metrics._decisions import Decisions
from fairgenml.metrics._names import FAIRNESS, subject_of
from fairgenml.metrics._weighted import WeightedCounts
from fairgenml.study._columns import BY_ATTRIBUTE, MEASURES, OTHER_METRICS
from fairgenml.study._config import Cell, Protocol
from fairgenml.study._methods import Setup, apply_setup
from fairgenml.study._outcome import Outcome, Selection, Split
from fairgenml.study._sources import Task


class Finished(NamedTuple):
    """A cell's row, its leader's metrics by generation, and its output on the test rows if that is to be stored."""

    row: Json
    generations: list[Json]
    predictions: pd.DataFrame | None = None


def run_cell(task: Task, setup: Setup, protocol: Protocol, cell: Cell, n_jobs: int, keep: bool) -> Finished:
    """A failure is a row too, with its reason. `keep` asks for the predictions."""
    with collected_warnings() as said:
        try:
            split, started = task.split(protocol, cell.seed, cell.fold), time.monotonic()
            outcome = apply_setup(setup, split, cell.seed, n_jobs)
            row = cell._asdict() | {"seconds": time.monotonic() - started, "status": "ok", "error": None}
            row |= _scores(outcome, split, protocol, cell.seed) | _description(outcome, split.train.y)
            finished = Finished(strict(row), strict(outcome.generations), _output(outcome, split) if keep else None)
        except Exception as error:  # a setup may raise anything, and the other cells must still run
            finished = failure(cell, error)
    for column, minor in (("warnings", False), ("notices", True)):
        texts = [text for text, category in said.items() if issubclass(category, Notice) == minor]
        finished.row[column] = json.dumps(texts, ensure_ascii=False) if texts else None
    return finished


def failure(cell: Cell, error: BaseException) -> Finished:
    return Finished(cell._asdict() | {"status": "failed", "error": f"{type(error).__name__}: {explained(error)}"}, [])


def _scores(outcome: Outcome, split: Split, protocol: Protocol, seed: int) -> Json:
    given, attributes = (split.test.y, outcome.predictions, split.test.s, outcome.scores), list(split.test.s)
    options: Json = {"min_group_size": protocol.min_group_size, "favourable_label": split.favourable}
    scores, every_group = metrics.evaluate(*given, **options), metrics.evaluate(*given, min_group_size=0)
    decisions = Decisions.check(*given, Remarks(), **options)
    for attribute in attributes:
        own = decisions.measure(attribute)
        scores |= {subject_of(name, attribute): own[name] for name in FAIRNESS}
    if outcome.scores is None and protocol.fitness_needs_scores():
        notice("The fitness is left empty: it needs scores, and the method has no predict_proba or decision_function.")
        scores["fitness"] = np.nan
    else:
        scores["fitness"] = metrics.fitness(scores, protocol.alpha, **protocol.fitness_metrics())
    apart = [subject_of(name, each) for each in attributes for name in BY_ATTRIBUTE] if attributes[1:] else []
    row = {name: scores[name] for name in (*MEASURES, *OTHER_METRICS, *apart)}
    row |= {f"{name}_all": every_group[name] for name in ("dp", "eo", "abroca")}
    return row | {"dp_chance": np.nan if np.isnan(scores["dp"]) else _chance_of_dp(decisions, seed)}


def _description(outcome: Outcome, y: pd.Series) -> Json:
    row = {name: getattr(outcome, name) for name in ("evaluations", "learner", "constraints_met")}
    row["genome"] = outcome.genome and json.dumps(outcome.genome)
    row["constraints_held"] = outcome.check_constraints and outcome.check_constraints()
    return row | (_shares(outcome.selection, y) if outcome.selection else {})


def _shares(selection: Selection, y: pd.Series) -> Json:
    kept = np.ones(len(y), bool) if selection.instance_mask is None else selection.instance_mask
    return {
        "rows_kept": kept.mean(),
        "columns_kept": len(selection.columns) / len(selection.allowed),
        "positive_share": y[kept].mean(),
        "sensitive_share": np.isin(selection.columns, selection.sensitive_columns).mean(),
        "columns": json.dumps({name: name in selection.columns for name in selection.allowed}),
    }


def _output(outcome: Outcome, split: Split) -> pd.DataFrame:
    _, y, s = split.test
    scores = np.full(len(y), np.nan) if outcome.scores is None else np.asarray(outcome.scores, float)
    output = pd.DataFrame({"y": y, "prediction": np.asarray(outcome.predictions, int), "score": scores})
    return output.join(s.rename(columns=lambda name: subject_of("group", name))).reset_index(names="row")


def _chance_of_dp(decisions: Decisions, seed: int) -> float:
    comparison = decisions.comparison()
    counts = decisions.counts().merged(comparison.membership)
    shuffled = chance_values("dp", comparison, WeightedCounts(counts, counts), 999, np.random.default_rng(seed))
    return float(shuffled.mean())
