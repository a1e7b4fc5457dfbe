"""The scorecard: boosted trees of one column each, which split at round numbers and add up to one table a column."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy.special import expit

from fairgenml._types import Array, Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.learners._base import Choice, EncodedTable, FittedLearner, Range, Shape, Space, TrainingSet
from fairgenml.learners._lightgbm import LightGBM, column_share
from fairgenml.learners._log_odds import SQUEEZE, Contributions
from fairgenml.learners._trees import Tree

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

_FEWEST_STEPS, _MOST_STEPS = 8, 32  # of a column of numbers; four times as many gained up to .004 of AUC
_LEEWAY = 1 / 3  # of a step's rows: how far an edge may move to reach a rounder number


class Additive(LightGBM):
    """LightGBM is given each row's step in each column, and the sum of its trees is read off as one table a column."""

    name = "additive"
    styles = ("categories", "extra_trees")
    baseline_classes = ()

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
        return FittedScorecard(Scorecard(float(base[0]), columns))


def _in_steps(table: EncodedTable) -> tuple[list[Array], EncodedTable]:
    """Each column's edges, and the table with the number of each value's step. No label is read."""
    most = int(np.clip(math.sqrt(len(table.matrix)) / 4, _FEWEST_STEPS, _MOST_STEPS))
    edges, matrix = [], np.empty_like(table.matrix)
    for position, (values, categories) in enumerate(zip(table.matrix.T, table.categories, strict=True)):
        edges.append(np.arange(categories - 1.0) if categories else round_edges(values, most))
        matrix[:, position] = np.where(np.isnan(values), np.nan, edges[-1].searchsorted(values))
    return edges, EncodedTable(table.data, table.kept, matrix)


def round_edges(values: Array, most: int) -> Array:
    """The edges of up to `most` steps of about equal size. A value that many rows share has a step to itself."""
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


class Steps(NamedTuple):
    """One column's table. A category is looked up by its code, like a number."""

    edges: Array  # rising; each is the greatest value of its step
    log_odds: Array  # of each step, then of the values above the last edge, and last of a blank

    def at(self, values: Array) -> Array:
        return self.log_odds[self.edges.searchsorted(values) + np.isnan(values)]  # NaN sorts after every edge

    def as_tree(self, column: int) -> Tree:
        """Its root parts the blanks from the rest, and the other splits halve the steps."""
        splits: list[tuple[float, int, int]] = []

        def node(first: int, last: int) -> int:
            if first == last:
                return ~first
            number, middle = len(splits), (first + last) // 2
            splits.append((0, 0, 0))
            splits[number] = self.edges[middle], node(first, middle), node(middle + 1, last)
            return number

        splits.append((0, 0, 0))
        splits[0] = np.inf, node(0, len(self.edges)), ~(len(self.edges) + 1)
        thresholds, left, right = map(np.array, zip(*splits, strict=True))
        return Tree(np.full(len(left), column), thresholds, {}, np.zeros(len(left), bool), left, right, self.log_odds)


class Scorecard(NamedTuple):
    """The log-odds are the base, plus one entry of each column's table."""

    base: float
    columns: list[Steps]


class FittedScorecard(FittedLearner):
    """A `Card`, stored as JSON."""

    kind = "scorecard"
    has_exact_contributions = True

    @classmethod
    def mean(cls, members: Sequence[tuple[FittedLearner, list[int]]], width: int) -> Self:
        """An average of scorecards is one scorecard. Each comes with the positions of its columns, among `width`."""
        tables: list[list[Steps]] = [[] for _ in range(width)]
        for member, columns in members:
            for position, steps in zip(columns, member.estimator.columns, strict=True):
                tables[position].append(steps)
        merged = []
        for own in tables:
            edges = np.unique(np.concatenate([np.empty(0), *(steps.edges for steps in own)]))
            values = np.append(edges, [np.inf, np.nan])
            merged.append(Steps(edges, sum((steps.at(values) for steps in own), np.zeros(len(values))) / len(members)))
        return cls(Scorecard(float(np.mean([member.estimator.base for member, _ in members])), merged))

    def trees(self) -> list[Tree]:
        """The first is one leaf, with the base."""
        base, columns = self.estimator
        return [Tree.constant(base), *map(Steps.as_tree, columns, range(len(columns)))]

    def dump(self) -> bytes:
        columns = [{name: part.tolist() for name, part in each._asdict().items()} for each in self.estimator.columns]
        return json.dumps({"base": self.estimator.base, "columns": columns}).encode()

    @staticmethod
    def parse(content: bytes) -> Scorecard:
        stored = json.loads(content)
        columns = [Steps(np.array(each["edges"], float), np.array(each["log_odds"])) for each in stored["columns"]]
        return Scorecard(stored["base"], columns)

    def _predict(self, prepared: Array) -> Array:
        return self._link(sum(map(Steps.at, self.estimator.columns, prepared.T), self.estimator.base))

    def _link(self, margin: Array) -> Array:
        """It undoes the squeeze of `log_odds` in advance, so that the tables add up to the model's own log-odds."""
        return np.clip((expit(margin) - SQUEEZE) / (1 - 2 * SQUEEZE), 0, 1)

    def _parts(self, prepared: Array) -> Array:
        base, columns = self.estimator
        return np.column_stack([*map(Steps.at, columns, prepared.T), np.full(len(prepared), base)])

    def _weighted(self, weights: Array) -> Scorecard:
        pairs = zip(self.estimator.columns, weights, strict=True)
        return self.estimator._replace(columns=[Steps(steps.edges, steps.log_odds * weight) for steps, weight in pairs])

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        means = self._parts(reference).mean(axis=0)
        return Contributions(float(means.sum()), (self._parts(prepared) - means)[:, :-1])

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        return (graph.expit(graph.sum_of_trees(prepared, self.trees())) - SQUEEZE) / (1 - 2 * SQUEEZE)
