"""The learner that makes a scorecard: boosted trees of one column each, which split at round numbers."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.learners._base import EncodedTable, Shape, TrainingSet
from fairgenml.learners._boosting import LightGBM, column_share
from fairgenml.learners._dimensions import Choice, Range, Space
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.learners.fitted._scorecard import Card, FittedScorecard, Steps

_FEWEST_STEPS, _MOST_STEPS = 8, 32  # of a column of numbers; four times as many gained up to .004 of AUC
_LEEWAY = 1 / 3  # of a step's rows: how far an edge may move to reach a rounder number


class Additive(LightGBM):
    """LightGBM is given each row's step in each column, and the sum of its trees is read off as one table a column."""

    name = "additive"
    styles = ("categories", "extra_trees")

    def space(self, shape: Shape) -> Space:
        return {
            "n_estimators": Range(50, 1500, log=True),
            "learning_rate": Range(0.05, 0.6, log=True),
            "num_leaves": Range(2, 8),
            "min_child_samples": Range(FEWEST_PEOPLE, int(np.clip(shape.rows // 20, 20, 300)), log=True),
            "colsample_bytree": Range(min(0.2, column_share(shape) / 2), 1.0),
            "reg_lambda": Range(0.1, 300.0, log=True),
            "cat_smooth": Range(1.0, 200.0, log=True),
            "categories": Choice(("partition", "one_against_rest")),
            "extra_trees": Choice((False, True)),
        }

    def starts(self, shape: Shape) -> list[Json]:
        usual = {
            "n_estimators": int(np.clip(2 * math.sqrt(shape.rows), 60, 300)),
            "learning_rate": 0.2,
            "num_leaves": 4,
            "min_child_samples": int(np.clip(shape.rows // 15, FEWEST_PEOPLE, 20)),
            "colsample_bytree": min(0.5, column_share(shape)),
            "reg_lambda": 10.0,
            "cat_smooth": 10.0,
            "categories": "partition",
            "extra_trees": False,
        }
        one_hot = usual | {"categories": "one_against_rest", "num_leaves": 6}
        return [usual, usual | {"extra_trees": True, "learning_rate": 0.3}, usual | {"num_leaves": 2}, one_hot]

    def has_parts(self, params: Json, monotone: bool) -> bool:
        return True

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        if "steps" not in training.table.cache:
            training.table.cache["steps"] = _in_steps(training.table)
        edges, table = training.table.cache["steps"]
        alone = {"interaction_constraints": [[position] for position in range(len(edges))]}
        trees = super().fit(replace(training, table=table), params | alone)
        # Row k holds every column's kth step, and the last row blanks.
        steps = np.append(np.arange(max(map(len, edges)) + 1), np.nan)
        *parts, base = trees.parts(steps[:, None].repeat(len(edges), axis=1)).T.astype(float)
        columns = []
        for own, part in zip(edges, parts, strict=True):
            used = np.flatnonzero(np.diff(part[: len(own) + 1]))
            columns.append(Steps(own[used], part[[*used, len(own), -1]]))
        return FittedScorecard(Card(float(base[0]), columns))


def _in_steps(table: EncodedTable) -> tuple[list[Array], EncodedTable]:
    """Each column's edges, and the table with the number of each value's step. No label is read."""
    most = int(np.clip(math.sqrt(len(table.matrix)) / 4, _FEWEST_STEPS, _MOST_STEPS))
    edges, matrix = [], np.empty_like(table.matrix)
    for position, (values, categories) in enumerate(zip(table.matrix.T, table.categories, strict=True)):
        edges.append(np.arange(categories - 1.0) if categories else round_edges(values, most))
        matrix[:, position] = np.where(np.isnan(values), np.nan, edges[-1].searchsorted(values))
    return edges, EncodedTable(table.data, table.kept, matrix)


def round_edges(values: Array, most: int) -> Array:
    """Those of up to so many steps with about as many rows each. A value that many rows share has one to itself."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    first = last = np.arange(len(distinct) - 1)  # of the gaps between values in which an edge may lie
    if len(distinct) > most:
        rows = np.minimum(counts, counts.sum() / most).cumsum()
        below, wanted = rows[:-1] * most / rows[-1], np.arange(1, most)  # in steps
        nearest = np.interp(wanted, below, first).round().astype(int)
        first = np.minimum(below.searchsorted(wanted - _LEEWAY), nearest)
        last = np.maximum(below.searchsorted(wanted + _LEEWAY) - 1, nearest)
    edges = np.fromiter(map(_roundest, distinct[first].tolist(), distinct[last + 1].tolist()), float)
    return edges[np.unique(distinct.searchsorted(edges, "right"), return_index=True)[1]]  # one for each gap


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to just under `high`, in single precision as the values are."""
    largest = math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(-largest, 8 - largest):
        nearest = round(low, digits)
        for edge in (nearest, round(nearest + 10.0**-digits, digits)):
            if low <= (single := float(np.float32(min(max(edge, -3e38), 3e38)))) < high:
                return single + 0.0  # and never -0.0
    return low
