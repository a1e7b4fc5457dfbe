"""The audited rows sorted into groups, and what a classifier's output adds up to in each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairgenml._types import Array, Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics._counts import Counts, GroupComparison, divide
from fairgenml.metrics._definitions import WITHOUT_OUTCOMES, Costs
from fairgenml.metrics._intervals import Tally, WeightedCounts, Z, among_persons
from fairgenml.metrics._scores import Curve, group_curves, rows_by_group


@dataclass(frozen=True)
class Output:
    """A classifier's output for each audited row."""

    selected: Array  # True for the positive class. A baseline that is cut to match may select part of one row
    scores: Array | None
    rescaled: bool = False  # whether the scores lie between 0 and 1 only because they were brought there

    def take(self, rows: Array) -> Output:
        return Output(self.selected[rows], None if self.scores is None else self.scores[rows], self.rescaled)


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """The groups of one attribute, or of the intersections.

    There is an entry for each group that a row may belong to: one where its group is known, several where it has
    probabilities, and none where its group is unknown or its weight is 0.
    """

    title: str
    names: list[str]  # of the groups
    reference: int | None  # among those
    # For each entry:
    row: Array
    group: Array
    probability: Array
    weight: Array  # the row's weight times that probability
    y: Array  # all False where there are no outcomes
    person: Array | None  # or other cluster; None where each row is another's
    # As for all the audited rows:
    has_outcomes: bool
    counts_persons: bool
    favours_positive: bool
    min_group_size: int
    min_weight: float  # a group with less is below min_share
    weighted: bool  # by sample weights or by probabilities; if not, every count is a whole number of rows
    unit: float  # the people that a weight of 1 stands for
    costs: Costs | None

    @cached_property
    def comparison(self) -> GroupComparison:
        """Whether a group counts is settled by its rows, and not by their weights, whose scale is arbitrary."""
        by_outcome = np.bincount(self.group * 2 + self.y, self.probability, 2 * len(self.names))
        negatives, positives = by_outcome.reshape(-1, 2).round(6).T
        return GroupComparison(
            membership=np.eye(len(self.names)),
            positives=positives,
            negatives=negatives,
            min_group_size=self.min_group_size,
            favours_positive=self.favours_positive,
            reference=self.reference,
            rare=self.rare,
            costs=self.costs,
        )

    @cached_property
    def rare(self) -> Array:
        """The groups below min_share, and those that have enough rows only because a few persons have many."""
        few = (self.persons < min(self.min_group_size, FEWEST_PEOPLE)) & (self.rows >= self.min_group_size)
        return few | (self.sums() < self.min_weight * (1 - 1e-9))

    @cached_property
    def rows(self) -> Array:
        return np.bincount(self.group, self.probability, len(self.names)).round(6)

    @cached_property
    def persons(self) -> Array:
        """How many each group has, whatever their weights. The rows of a school or a branch are each another's."""
        if not self.counts_persons:
            return self.rows
        member, group = self._members
        return np.bincount(group, np.bincount(member, self.probability) / np.bincount(member), len(self.names)).round(6)

    @cached_property
    def _members(self) -> tuple[Array, Array]:
        """A person is a member of each group that they have a row in: each entry's member, and each member's group."""
        member, distinct = pd.factorize(np.asarray(self.person, np.int64) * len(self.names) + self.group)
        return member, distinct % len(self.names)

    def measurable(self, metrics: Iterable[str]) -> list[str]:
        return [metric for metric in metrics if self.has_outcomes or metric in WITHOUT_OUTCOMES]

    def sums(self, values: Array | float = 1.0) -> Array:
        """Each group's weighted sum of a value for each entry."""
        return np.bincount(self.group, self.weight * values, len(self.names))

    def squares(self, values: Array | float = 1.0) -> Array:
        """Each group's sum of the squares of its persons' weighted sums."""
        if self.person is None:
            return self.sums(self.weight * values**2)
        member, group = self._members
        return np.bincount(group, np.bincount(member, self.weight * values) ** 2, len(self.names))

    def tally(self, *decisions: Array) -> Tally:
        """By group, by outcome and by each of the decisions. Only the last may select part of a row."""
        *others, last = (each[self.row] for each in decisions)
        kind = self.y.astype(int)
        for each in others:
            kind = kind * 2 + each
        shape = -1, *[2] * (len(decisions) + 1)

        def table(owner: Array, count: int, weight: Array) -> Array:
            """With a first axis for `count` groups or members, of which each entry has one as its `owner`."""
            place, size = owner * 2 ** len(decisions) + kind, count * 2 ** len(decisions)
            return np.stack([np.bincount(place, weight * part, size) for part in (1 - last, last)], -1).reshape(shape)

        weight, square = (table(self.group, len(self.names), power) for power in (self.weight, self.weight**2))
        if self.person is None:
            return Tally(weight, square)
        member, group = self._members
        own = table(member, len(group), self.weight).reshape(len(group), weight[0].size)
        products = [own[members].T @ own[members] for members in rows_by_group(group, len(self.names))]
        return Tally(weight, square, np.array(products))

    def counts(self, output: Output) -> WeightedCounts:
        """With no outcomes every row counts as a negative, and only selection rates mean anything."""
        weight, square, products = self.tally(output.selected)
        return WeightedCounts(Counts.of_table(weight), Counts.of_table(square), products=products)

    def curves(self, output: Output) -> dict[int, Curve]:
        """The ROC curve of each group that has rows of both classes."""
        if not self.has_outcomes or output.scores is None:
            return {}
        weights = self.weight if self.weighted else None
        return group_curves(self.y, output.scores[self.row], self.group, self.rows > 0, weights)

    def roc_sizes(self, output: Output) -> Array:
        """Each group's effective negatives, then its positives."""
        counts = self.counts(output)
        sizes = np.array([counts.effective(rate)[1] for rate in ("fpr", "tpr")])
        if self.person is None or not self.has_outcomes or output.scores is None:
            return sizes
        return np.minimum(sizes, [self.ranked_size(output.scores, (self.y == label) * 1.0) for label in (False, True)])

    def ranked_size(self, scores: Array, among: Array | float = 1.0) -> Array:
        """Each group's effective number of rows for what follows from the order of its scores, among some entries."""
        total = self.sums(among)
        with np.errstate(invalid="ignore"):  # not `divide`, since a probable group's weights may be tiny
            rows, persons = total**2 / self.sums(self.weight * among), total**2 / self.squares(among)
        if self.person is None:
            return np.nan_to_num(rows)
        chosen = np.broadcast_to(among, self.row.shape) > 0
        ranks = np.zeros(len(self.row))
        ranks[chosen] = rankdata(scores[self.row[chosen]]) / chosen.sum()
        deviations = np.nan_to_num(ranks - divide(self.sums(ranks), total)[self.group]) * among
        spread = total * self.sums(deviations**2)
        return np.nan_to_num(among_persons(rows, persons, spread, self.squares(deviations))).round(9)

    def means(self, values: Array) -> tuple[Array, Array]:
        """Each group's mean of a value for each entry, and its standard error."""
        total = self.sums()
        mean = divide(self.sums(values), total)
        # Taking the squared weights off the divisor is the usual n - 1, for the effective n.
        return mean, np.sqrt(divide(self.squares(values - mean[self.group]), total**2 - self.squares()))

    def probabilities(self, output: Output) -> Array | None:
        """Each entry's score, if the scores are probabilities."""
        if output.scores is None or output.rescaled:
            return None
        scores = output.scores[self.row]
        return None if (np.abs(scores - 0.5) > 0.5).any() else scores

    def mean_probability(self, output: Output) -> Array:
        """Each group's, then the ends of its interval. NaN for scores that are no probabilities."""
        return self._mean_and_ends(self.probabilities(output))

    def brier(self, output: Output) -> Array:
        """The same for the mean squared difference of probability and outcome."""
        scores = self.probabilities(output)
        return self._mean_and_ends(None if scores is None else (scores - self.y) ** 2)

    def _mean_and_ends(self, values: Array | None) -> Array:
        if values is None:
            return np.full((3, len(self.names)), np.nan)
        mean, error = self.means(values)
        return (mean + np.outer([0, -Z, Z], np.nan_to_num(error, nan=1.0))).clip(0, 1)

    def as_people(self, weight: Array) -> Array:
        """A sum of weights in the user's own unit."""
        return weight * self.unit if self.weighted else weight.round().astype(int)

    def size_columns(self) -> Json:
        """The first columns of a table of the groups: whole numbers, unless they are sums of probabilities."""
        sizes = {"rows": self.rows} | ({"persons": self.persons} if self.counts_persons else {})
        return {"group": self.names} | {name: n if (n % 1).any() else n.astype(int) for name, n in sizes.items()}

    def records(self, table: pd.DataFrame) -> list[Json]:
        """A table of the groups as plain data, without the groups that have nobody."""
        return [{"attribute": self.title} | row for row in table[self.rows > 0].to_dict("records")]


def interval_columns(name: str, value: Array, low: Array, high: Array) -> Json:
    """Three columns of a table: a figure, and the ends of its interval."""
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def too_few(group: Any) -> Any:
    """Whether a group's figures would tell of single people. For a row of a table of groups, or for all its rows."""
    return group.get("persons", group["rows"]) < FEWEST_PEOPLE
