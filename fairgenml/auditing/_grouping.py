"""The audited rows sorted into groups, and what a classifier's output adds up to in each."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.metrics._costs import Costs
from fairgenml.metrics._counts import Comparison, Counts, divide
from fairgenml.metrics._roc import Curve, group_curves
from fairgenml.metrics._weighted import WeightedCounts


@dataclass(frozen=True)
class Output:
    """A classifier's output for each audited row."""

    selected: Array  # True for the positive class. A baseline that is cut to match may select part of one row
    scores: Array | None

    def take(self, rows: Array) -> Output:
        return Output(self.selected[rows], None if self.scores is None else self.scores[rows])


@dataclass(frozen=True)
class Grouping:
    """The groups of one attribute, or of the intersections.

    There is an entry for each group that a row may belong to: one where its group is known, several where it has
    probabilities, and none where its group is unknown or its weight is 0.
    """

    title: str
    names: list[str]
    row: Array  # of each entry
    group: Array
    probability: Array
    weight: Array  # the row's weight times that probability
    y: Array | None
    favours_positive: bool
    reference: int | None
    min_group_size: int
    min_weight: float  # a group with less is below min_share
    whole: bool  # whether every count is a whole number of rows
    unit: float  # the people that a weight of 1 stands for
    costs: Costs | None

    @cached_property
    def comparison(self) -> Comparison:
        """Whether a group counts is settled by its rows, and not by their weights, whose scale is arbitrary."""
        place = self.group * 2 + (0 if self.y is None else self.y)
        negatives, positives = np.bincount(place, self.probability, 2 * len(self.names)).reshape(-1, 2).round(6).T
        settings = self.min_group_size, self.favours_positive, self.reference, self.rare, self.costs
        return Comparison(np.eye(len(self.names)), positives, negatives, *settings)

    @cached_property
    def rare(self) -> Array:
        return self.sums() < self.min_weight * (1 - 1e-9)

    @property
    def rows(self) -> Array:
        return self.comparison.positives + self.comparison.negatives

    @property
    def shown_rows(self) -> Array:
        """Whole numbers, unless they are sums of probabilities."""
        return self.rows.astype(int) if (self.rows % 1 == 0).all() else self.rows

    def records(self, table: pd.DataFrame) -> list[Json]:
        """The rows of a table of the groups, without the groups that have nobody."""
        return table[self.rows > 0].to_dict("records")

    def people(self, weight: Array) -> Array:
        return weight.round().astype(int) if self.whole else weight * self.unit

    def sums(self, values: Array | float = 1.0) -> Array:
        """Each group's weighted sum of a value for each entry."""
        return np.bincount(self.group, self.weight * values, len(self.names))

    def means(self, scores: Array) -> tuple[Array, Array]:
        """Each group's mean score, and its standard error."""
        values, total = scores[self.row], self.sums()
        mean = divide(self.sums(values), total)
        # Taking the squared weights off the divisor is the usual n - 1, for the effective n.
        spread = self.sums(self.weight * (values - mean[self.group]) ** 2)
        return mean, np.sqrt(divide(spread, total**2 - self.sums(self.weight)))

    def tables(self, *decisions: Array) -> tuple[Array, Array]:
        """Sums of the weights and of their squares, by group, by outcome and by each of the decisions."""
        *whole, last = (each[self.row] for each in decisions)
        place = self.group * 2 + (0 if self.y is None else self.y)
        for each in whole:
            place = place * 2 + each
        shape = len(self.names), *[2] * len(decisions)
        weight, square = (
            np.stack([np.bincount(place, power * part, np.prod(shape)).reshape(shape) for part in (1 - last, last)], -1)
            for power in (self.weight, self.weight**2)
        )
        return weight, square

    def counts(self, output: Output) -> WeightedCounts:
        """With no outcomes every row counts as a negative, and only selection rates mean anything."""
        return WeightedCounts(*map(confusion, self.tables(output.selected)))

    def curves(self, output: Output) -> dict[int, Curve]:
        """The ROC curve of each group that has rows of both classes."""
        if self.y is None or output.scores is None:
            return {}
        weights = None if self.whole else self.weight
        return group_curves(self.y, output.scores[self.row], self.group, self.rows > 0, weights)


def confusion(table: Array) -> Counts:
    """From a table whose last two axes are the outcome and the decision."""
    return Counts(table[..., 1, 1], table[..., 0, 1], table[..., 1, :].sum(axis=-1), table[..., 0, :].sum(axis=-1))
