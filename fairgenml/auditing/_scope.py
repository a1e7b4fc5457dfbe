"""An audit's settings for who counts and against whom, checked and turned into its `People`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, check_number
from fairgenml._types import Array
from fairgenml.auditing._people import People
from fairgenml.data._attributes import (
    known_groups,
    notice_no_reference,
    reference_groups,
    reference_intersection,
    too_small_a_reference,
)
from fairgenml.data._frames import as_series, check_aligned, indexed_like
from fairgenml.data._groups import Bins
from fairgenml.data._labels import Labels
from fairgenml.data._periods import Periods
from fairgenml.data._splits import cluster_codes
from fairgenml.data._weights import check_weights, probability_table
from fairgenml.metrics._costs import parse_costs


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
