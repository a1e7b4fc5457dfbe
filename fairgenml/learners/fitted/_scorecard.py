"""A scorecard: for each column a table of steps, whose entries add up to the log-odds."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy.special import expit

from fairgenml._types import Array
from fairgenml.data._preparation import Preparation
from fairgenml.learners._log_odds import SQUEEZE
from fairgenml.learners.fitted._base import Explained, FittedLearner
from fairgenml.learners.fitted._contributions import Contributions
from fairgenml.learners.fitted._trees import Tree

if TYPE_CHECKING:
    from fairgenml.learners.fitted._graph import Graph, Tensor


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


class Card(NamedTuple):
    """The log-odds are the base, plus one entry of each column's table."""

    base: float
    columns: list[Steps]


class FittedScorecard(FittedLearner):
    """A `Card`, stored as JSON."""

    kind = "scorecard"
    explained = Explained(exact=True, by_reference=True)

    @classmethod
    def mean(cls, members: Sequence[tuple[FittedLearner, list[int]]], width: int) -> Self:
        """An average of scorecards is one scorecard. Each comes with the positions of its columns, among so many."""
        tables: list[list[Steps]] = [[] for _ in range(width)]
        for member, columns in members:
            for position, steps in zip(columns, member.estimator.columns, strict=True):
                tables[position].append(steps)
        merged = []
        for own in tables:
            edges = np.unique(np.concatenate([np.empty(0), *(steps.edges for steps in own)]))
            values = np.append(edges, [np.inf, np.nan])
            merged.append(Steps(edges, sum((steps.at(values) for steps in own), np.zeros(len(values))) / len(members)))
        return cls(Card(float(np.mean([member.estimator.base for member, _ in members])), merged))

    def trees(self) -> list[Tree]:
        """The first is one leaf, with the base."""
        base, columns = self.estimator
        return [Tree.from_lightgbm(f"0\nleaf_value={base!r}"), *map(Steps.as_tree, columns, range(len(columns)))]

    def dump(self) -> bytes:
        columns = [{name: part.tolist() for name, part in each._asdict().items()} for each in self.estimator.columns]
        return json.dumps({"base": self.estimator.base, "columns": columns}).encode()

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        stored = json.loads(content)
        columns = [Steps(np.array(each["edges"], float), np.array(each["log_odds"])) for each in stored["columns"]]
        return cls(Card(stored["base"], columns))

    def _predict(self, prepared: Array) -> Array:
        return self._link(sum(map(Steps.at, self.estimator.columns, prepared.T), self.estimator.base))

    def _link(self, margin: Array) -> Array:
        """It undoes the squeeze of `log_odds` in advance, so that the tables add up to the model's own log-odds."""
        return np.clip((expit(margin) - SQUEEZE) / (1 - 2 * SQUEEZE), 0, 1)

    def _parts(self, prepared: Array) -> Array:
        base, columns = self.estimator
        return np.column_stack([*map(Steps.at, columns, prepared.T), np.full(len(prepared), base)])

    def _weighted(self, weights: Array) -> Card:
        pairs = zip(self.estimator.columns, weights, strict=True)
        return self.estimator._replace(columns=[Steps(steps.edges, steps.log_odds * weight) for steps, weight in pairs])

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        means = self._parts(reference).mean(axis=0)
        return Contributions(float(means.sum()), (self._parts(prepared) - means)[:, :-1])

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        return (graph.expit(graph.sum_of_trees(prepared, self.trees())) - SQUEEZE) / (1 - 2 * SQUEEZE)
