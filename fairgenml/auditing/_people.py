"""Who is audited: each row's outcome, weight, groups, period and person, and the rules for which groups count.

`gather` checks the user's `Scope` and fills in what was left out, once, for both kinds of audit.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, check_number
from fairgenml._types import Array
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.data._clusters import cluster_codes, count_people
from fairgenml.data._frames import as_series, check_aligned, indexed_like
from fairgenml.data._groups import (
    PROBABLE,
    Bins,
    Groups,
    known_groups,
    notice_no_reference,
    reference_groups,
    reference_intersection,
    too_small_a_reference,
)
from fairgenml.data._labels import Labels
from fairgenml.data._periods import Periods
from fairgenml.data._rows import ROUNDING, check_weights, probability_table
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
    given: dict[str, Any] = {}
    if scope.group_probabilities is not None:
        given["group_probabilities"] = probability_table(scope.group_probabilities)
    for name in ("sample_weight", "period", "groups"):
        if getattr(scope, name) is not None:
            given[name] = as_series(getattr(scope, name), name)
    check_aligned(**others, **{name: indexed_like(getattr(scope, name), part) for name, part in given.items()})

    probabilities = given.get("group_probabilities")
    groups, probabilities, unknown = known_groups(sensitive, probabilities, scope.unknown, bins, remarks)
    rows = len(groups.cell if groups else given["group_probabilities"])
    weights = check_weights(given["sample_weight"]) if "sample_weight" in given else np.ones(rows)
    people = People(
        y=np.zeros(rows, bool) if y is None else y,
        has_outcomes=y is not None,
        labels=labels,
        groups=groups,
        probabilities=probabilities,
        sample_weight=weights,
        weighted="sample_weight" in given,
        periods=Periods.of(given["period"], weights > 0, remarks) if "period" in given else None,
        min_group_size=min_group_size,
        min_share=scope.min_share,
        unknown=unknown,
        costs=parse_costs(error_costs),
    )
    if "groups" in given:
        people = people.with_persons(cluster_codes(given["groups"]))
    return people.with_references(scope.reference, remarks)


@dataclass(frozen=True, kw_only=True)
class People:
    """The audited rows. They hold no classifier's output."""

    y: Array  # all False where there are no outcomes
    has_outcomes: bool
    labels: Labels
    groups: Groups | None  # of the attributes that are recorded
    probabilities: pd.DataFrame | None  # of the groups of one more attribute
    sample_weight: Array  # all 1 where none was given
    weighted: bool
    periods: Periods | None
    min_group_size: int
    min_share: float
    unknown: dict[str, list[str]]  # the values that were taken as missing
    costs: Costs | None
    references: dict[str, str] = field(default_factory=dict)  # a group's name, by the title of its grouping
    person: Array | None = None  # or other cluster, of each row; None where none has two rows
    counts_persons: bool = False  # whether there are such clusters, and they are small enough to be persons

    def __len__(self) -> int:
        return len(self.y)

    def with_persons(self, codes: Array) -> People:
        """As in `fit`, very large clusters are taken for schools or branches."""
        if codes.max() + 1 == len(self):
            return self
        counted = count_people(np.zeros(len(self), int), 1, codes).item()
        return replace(self, person=codes, counts_persons=counted < len(self))

    def with_references(self, reference: Any, remarks: Remarks) -> People:
        """A reference group that is too small is refused. For the intersections, the highest rate then stands in."""

        def counts(attribute: str | None, name: str) -> bool:
            grouping = self.grouping(attribute)
            return name in grouping.names and grouping.comparison.counted("selection_rate")[grouping.names.index(name)]

        found = reference_groups(reference, self.levels)
        for attribute, name in found.items():
            if not counts(attribute, name):
                rows = self.grouping(attribute).rows[self.levels[attribute].index(name)]
                raise too_small_a_reference(name, rows, len(self), "min_group_size or min_share")
        if len(found) > 1 and (intersection := reference_intersection(found, list(self.levels))):
            if counts(None, intersection):
                found[self.grouping(None).title] = intersection
            else:
                notice_no_reference(intersection, remarks)
        return replace(self, references=found) if found else self

    def take(self, rows: Array) -> People:
        """Some of the rows, with the same groups, and with no periods."""
        return replace(
            self,
            y=self.y[rows],
            groups=self.groups and self.groups.take(rows),
            probabilities=None if self.probabilities is None else self.probabilities.iloc[rows],
            sample_weight=self.sample_weight[rows],
            periods=None,
            person=None if self.person is None else self.person[rows],
        )

    @cached_property
    def cell(self) -> Array:
        """Each row's combination of the recorded attributes' levels."""
        return self.groups.cell if self.groups else np.zeros(len(self), int)

    @property
    def levels(self) -> dict[str, list[str]]:
        """The groups of each attribute."""
        probable = {} if self.probabilities is None else {PROBABLE: list(self.probabilities.columns)}
        return (self.groups.levels if self.groups else {}) | probable

    @cached_property
    def unit(self) -> float:
        """A power of two near the mean weight. Dividing by it loses no digit, and keeps squares in range."""
        return float(2 ** np.round(np.log2(self.sample_weight.mean())))

    @cached_property
    def weights(self) -> Array:
        return self.sample_weight / self.unit

    @cached_property
    def everyone(self) -> Grouping:
        """One group, of all rows that have any weight."""
        return self._recorded("everyone", ["everyone"], np.zeros(len(self), int))

    @cached_property
    def groupings(self) -> list[Grouping]:
        """Each attribute, and then their intersections if there are several."""
        groups, crossed_title, found = self.groups, " × ".join(self.levels), []
        if groups:
            found += [self._recorded(name, levels, groups.of_rows(name)) for name, levels in groups.levels.items()]
        if self.probabilities is not None:
            table, probable = self.probabilities.to_numpy(), self.levels[PROBABLE]
            row, group = np.nonzero(table * (self.weights > 0)[:, None])
            probability = table[row, group]
            found.append(self._grouping(PROBABLE, probable, row, group, probability))
            if groups:
                recorded = groups.of_rows()[row]
                known, crossed = recorded >= 0, recorded * len(probable) + group
                names = [f"{first}, {PROBABLE}={second}" for first in groups.partition().names for second in probable]
                found.append(self._grouping(crossed_title, names, row[known], crossed[known], probability[known]))
        elif groups and len(found) > 1:
            found.append(self._recorded(crossed_title, groups.partition().names, groups.of_rows()))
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
        """Whether its scores are clearly lower for positive outcomes, or for positive decisions."""
        counted = output.take(self.everyone.row)
        return counted.scores is not None and scores_fall(counted.scores, self.everyone.y, counted.selected)

    def regression_rates(self, output: Output) -> Array:
        """Each probable group's selection rate if people of one true group fare alike, whatever their probabilities.

        That is the opposite assumption to that of weighting by them. A row's chance of the favourable outcome is then
        the sum of each group's probability times its rate, so least squares finds the rates. Where the probabilities
        do not vary it cannot, and they are undefined.
        """
        table, weights = np.asarray(self.probabilities), self.weights
        favoured = output.selected == self.labels.favours_positive
        known = table.any(axis=1) & (weights > 0)
        table, root = table[known], np.sqrt(weights[known])
        rest = 1 - table.sum(axis=1)  # beyond rounding, the probability of a group that was named as unknown
        table = np.column_stack([table, rest if rest.max(initial=0) > ROUNDING else np.zeros(len(rest))])
        used, rates = table.any(axis=0), np.full(table.shape[1], np.nan)
        solved, _, rank, _ = np.linalg.lstsq(table[:, used] * root[:, None], favoured[known] * root, rcond=1e-6)
        if rank == used.sum():
            rates[used] = solved.clip(0, 1)
        return rates[:-1]

    def _recorded(self, title: str, names: list[str], group: Array) -> Grouping:
        row = np.flatnonzero((group >= 0) & (self.weights > 0))
        return self._grouping(title, names, row, group[row], None)

    def _grouping(self, title: str, names: list[str], row: Array, group: Array, probability: Array | None) -> Grouping:
        chances = np.ones(len(row)) if probability is None else probability
        return Grouping(
            title=title,
            names=names,
            reference=names.index(self.references[title]) if title in self.references else None,
            row=row,
            group=group,
            probability=chances,
            weight=self.weights[row] * chances,
            y=self.y[row],
            person=None if self.person is None else self.person[row],
            has_outcomes=self.has_outcomes,
            counts_persons=self.counts_persons,
            favours_positive=self.labels.favours_positive,
            min_group_size=self.min_group_size,
            min_weight=self.min_share * self.weights.sum(),
            weighted=self.weighted or probability is not None,
            unit=self.unit,
            costs=self.costs,
        )
