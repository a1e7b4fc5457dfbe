"""x"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, check_number
from fairgenml._types import Array
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.data._attributes import (
    PROBABLE,
    known_groups,
    notice_no_reference,
    reference_groups,
    reference_intersection,
    too_small_a_reference,
)
from fairgenml.data._frames import as_series, check_aligned, indexed_like
from fairgenml.data._groups import Bins, Groups
from fairgenml.data._labels import Labels
from fairgenml.data._periods import Periods
from fairgenml.data._persons import count_people
from fairgenml.data._splits import cluster_codes
from fairgenml.data._weights import ROUNDING, check_weights, probability_table
from fairgenml.metrics._definitions import Costs, parse_costs
from fairgenml.metrics._scores import scores_fall


@dataclass(frozen=True)
class Scope:
    """The settings that `audit` and `FairAutoML.audit` share, as the user gave them."""

    reference: Any = None
    unknown: Any = None
    sample_weight: Any = None
    group_probabilities: Any = None
    min_share: float = 0
    period: Any = None
    groups: Any = None


def gather(
    y: Array | None,
    labels: Labels,
    sensitive: pd.DataFrame | None,
    scope: Scope,
    others: dict[str, Any],
    remarks: Remarks,
    *,
    bins: Bins | None,
    min_group_size: int,
    error_costs: Any,
) -> People:
    """`others` are the other arguments with an entry for each row, as `check_aligned` takes them."""
    check_number("min_group_size", min_group_size, 0, whole=True)
    check_number("min_share", scope.min_share, 0, 0.5)
    probabilities = None if scope.group_probabilities is None else probability_table(scope.group_probabilities)
    weight = None if scope.sample_weight is None else as_series(scope.sample_weight, "sample_weight")
    period = None if scope.period is None else as_series(scope.period, "period")
    person = None if scope.groups is None else as_series(scope.groups, "groups")
    own = {"group_probabilities": probabilities, "sample_weight": weight, "period": period, "groups": person}
    check_aligned(
        **others, **{name: indexed_like(getattr(scope, name), part) for name, part in own.items() if part is not None}
    )
    groups, probabilities, unknown = known_groups(sensitive, probabilities, scope.unknown, bins, remarks)
    weights = None if weight is None else check_weights(weight)
    periods = None
    if period is not None:
        periods = Periods.of(period, np.ones(len(period), bool) if weights is None else weights > 0, remarks)
    people = People(
        y,
        labels,
        groups,
        probabilities,
        weights,
        periods,
        min_group_size,
        scope.min_share,
        unknown=unknown,
        costs=parse_costs(error_costs),
    )
    people = people if person is None else people.of_persons(cluster_codes(person))
    return with_references(scope.reference, people, remarks)


def with_references(reference: Any, people: People, remarks: Remarks) -> People:

    def counts(attribute: str | None, name: str) -> bool:
        grouping = people.grouping(attribute)
        return name in grouping.names and grouping.comparison.counted("selection_rate")[grouping.names.index(name)]

    found = reference_groups(reference, people.levels)
    for attribute, name in found.items():
        if not counts(attribute, name):
            rows = people.grouping(attribute).rows[people.levels[attribute].index(name)]
            raise too_small_a_reference(name, rows, len(people), "min_group_size or min_share")
    if len(found) > 1 and (both := reference_intersection(found, list(people.levels))):
        if counts(None, both):
            found[people.grouping(None).title] = both
        else:
            notice_no_reference(both, remarks)
    return replace(people, references=found) if found else people


@dataclass(frozen=True)
class People:
    """The audited rows, and the rules for which groups count."""

    y: Array | None
    labels: Labels
    groups: Groups | None  # of the attributes that are recorded
    probabilities: pd.DataFrame | None
    sample_weight: Array | None
    periods: Periods | None
    min_group_size: int
    min_share: float
    references: dict[str, str] = field(default_factory=dict)  # a group's name, by the title of its grouping
    unknown: dict[str, list[str]] = field(default_factory=dict)  # the values that were taken as missing
    costs: Costs | None = None
    person: Array | None = None  # or other cluster, of each row; None where none has two rows
    counts_persons: bool = False  # whether there are such clusters, and they are small enough to be persons

    def __len__(self) -> int:
        return len(self.cell)

    @cached_property
    def cell(self) -> Array:
        return self.groups.cell if self.groups else np.zeros(len(np.asarray(self.probabilities)), int)

    @property
    def levels(self) -> dict[str, list[str]]:
        """The groups of each attribute."""
        probable = {} if self.probabilities is None else {PROBABLE: list(self.probabilities.columns)}
        return (self.groups.levels if self.groups else {}) | probable

    @cached_property
    def unit(self) -> float:
        """A power of two near the mean weight. Dividing by it loses no digit, and keeps squares in range."""
        return 1.0 if self.sample_weight is None else float(2 ** np.round(np.log2(self.sample_weight.mean())))

    @cached_property
    def weights(self) -> Array:
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight / self.unit

    @cached_property
    def everyone(self) -> Grouping:
        return self._recorded("everyone", ["everyone"], np.zeros(len(self), int))

    @cached_property
    def groupings(self) -> list[Grouping]:
        """Each attribute, and then their intersections if there are several."""
        groups, title, found = self.groups, " × ".join(self.levels), []
        if groups:
            found += [self._recorded(name, levels, groups.of_rows(name)) for name, levels in groups.levels.items()]
        if self.probabilities is None:
            assert groups is not None
            crossed = [self._recorded(title, groups.partition().names, groups.of_rows())] if found[1:] else []
            return found + crossed
        table, names = self.probabilities.to_numpy(), self.levels[PROBABLE]
        row, group = np.nonzero(table * (self.weights > 0)[:, None])
        probability = table[row, group]
        found.append(self._grouping(PROBABLE, names, row, group, probability))
        if groups:
            recorded = groups.of_rows()[row]
            known, both = recorded >= 0, recorded * len(names) + group
            names = [f"{first}, {PROBABLE}={second}" for first in groups.partition().names for second in names]
            found.append(self._grouping(title, names, row[known], both[known], probability[known]))
        return found

    def grouping(self, attribute: str | None) -> Grouping:
        """One attribute's groups, or by default the intersections of all."""
        return self.groupings[-1 if attribute is None else list(self.levels).index(attribute)]

    def is_probable(self, grouping: Grouping) -> bool:
        return self.probabilities is not None and grouping.title == PROBABLE

    def names(self, attribute: str | None) -> list[str]:
        """The groups of a bound. Those of the intersections name their attributes, even where there is only one."""
        grouping = self.grouping(attribute)
        alone = attribute is None and len(self.levels) == 1
        return [f"{grouping.title}={name}" for name in grouping.names] if alone else grouping.names

    def level_table(self, attribute: str | None) -> pd.DataFrame:
        """A row for each group of that grouping, and a column for each of its attributes."""
        if attribute is not None or not self.groups:
            return pd.DataFrame({attribute or PROBABLE: self.levels[attribute or PROBABLE]})
        known = self.groups.cell_levels[(self.groups.cell_levels >= 0).all(axis=1)].T
        recorded = zip(self.groups.levels.items(), known, strict=True)
        table = pd.DataFrame({name: np.array(levels)[codes] for (name, levels), codes in recorded})
        return table if self.probabilities is None else table.merge(self.level_table(PROBABLE), how="cross")

    def scores_fall(self, output: Output) -> bool:
        counted = output.take(self.everyone.row)
        return counted.scores is not None and scores_fall(counted.scores, self.everyone.y, counted.selected)

    def of_persons(self, codes: Array) -> People:
        """As in `fit`, very large clusters are taken for schools or branches."""
        if codes.max() + 1 == len(self):
            return self
        counted = count_people(np.zeros(len(self), int), 1, codes).item()
        return replace(self, person=codes, counts_persons=counted < len(self))

    def take(self, rows: Array) -> People:
        """Some of the rows, with the same groups, and with no periods."""
        return replace(
            self,
            y=None if self.y is None else self.y[rows],
            groups=self.groups and self.groups.take(rows),
            probabilities=None if self.probabilities is None else self.probabilities.iloc[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            periods=None,
            person=None if self.person is None else self.person[rows],
        )

    def _recorded(self, title: str, names: list[str], group: Array) -> Grouping:
        row = np.flatnonzero((group >= 0) & (self.weights > 0))
        return self._grouping(title, names, row, group[row], None)

    def _grouping(self, title: str, names: list[str], row: Array, group: Array, probability: Array | None) -> Grouping:
        chances = np.ones(len(row)) if probability is None else probability
        return Grouping(
            title,
            names,
            row,
            group,
            chances,
            self.weights[row] * chances,
            None if self.y is None else self.y[row],
            None if self.person is None else self.person[row],
            self.counts_persons,
            self.labels.favours_positive,
            names.index(self.references[title]) if title in self.references else None,
            self.min_group_size,
            self.min_share * self.weights.sum(),
            whole=probability is None and self.sample_weight is None,
            unit=self.unit,
            costs=self.costs,
        )


def regression_rates(people: People, output: Output) -> Array:
    """Each probable group's selection rate if people of one true group fare alike, whatever their probabilities.

    A row's chance of the favourable outcome is then the sum of each group's probability times its rate, so least
    squares finds the rates. Where the probabilities do not vary it cannot, and they are undefined.
    """
    table, weights = np.asarray(people.probabilities), people.weights
    favoured = output.selected == people.labels.favours_positive
    known = table.any(axis=1) & (weights > 0)
    table, root = table[known], np.sqrt(weights[known])
    rest = 1 - table.sum(axis=1)  # beyond rounding, the probability of a group that was named as unknown
    table = np.column_stack([table, rest * (rest.max(initial=0) > ROUNDING)])
    used, rates = table.any(axis=0), np.full(table.shape[1], np.nan)
    solved, _, rank, _ = np.linalg.lstsq(table[:, used] * root[:, None], favoured[known] * root, rcond=1e-6)
    if rank == used.sum():
        rates[used] = solved.clip(0, 1)
    return rates[:-1]
