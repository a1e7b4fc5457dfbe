"""An audit's settings for who counts and against whom, checked and turned into its `People`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number, nearest
from fairgenml._types import Array
from fairgenml.auditing._people import PROBABLE, People
from fairgenml.data import _limits
from fairgenml.data._frames import as_series, check_aligned, indexed_like
from fairgenml.data._groups import Bins, Groups
from fairgenml.data._labels import Labels
from fairgenml.data._periods import Periods
from fairgenml.data._unknowns import blanked, notice_unknowns_left, unknown_values
from fairgenml.data._values import Levels, key
from fairgenml.data._weights import check_weights, probability_table


@dataclass(frozen=True)
class Scope:
    """The settings that `audit` and `FairAutoML.audit` share, as the user gave them."""

    reference: Any = None
    unknown: Any = None
    sample_weight: Any = None
    group_probabilities: Any = None
    min_share: float = 0
    period: Any = None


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
) -> People:
    """`others` are the other arguments with an entry for each row, as `check_aligned` takes them."""
    check_number("min_group_size", min_group_size, 0, whole=True)
    check_number("min_share", scope.min_share, 0, 0.5)
    probabilities = None if scope.group_probabilities is None else probability_table(scope.group_probabilities)
    weight = None if scope.sample_weight is None else as_series(scope.sample_weight, "sample_weight")
    period = None if scope.period is None else as_series(scope.period, "period")
    own = {"group_probabilities": probabilities, "sample_weight": weight, "period": period}
    check_aligned(
        **others, **{name: indexed_like(getattr(scope, name), part) for name, part in own.items() if part is not None}
    )
    groups, probabilities, unknown = _groups(sensitive, probabilities, scope.unknown, bins, remarks)
    weights = None if weight is None else check_weights(weight)
    periods = None
    if period is not None:
        periods = Periods.of(period, np.ones(len(period), bool) if weights is None else weights > 0, remarks)
    people = People(
        y, labels, groups, probabilities, weights, periods, min_group_size, scope.min_share, unknown=unknown
    )
    people = replace(people, maybe_unknown=notice_unknowns_left(scope.unknown, people.levels, remarks))
    return (
        people if scope.reference is None else replace(people, references=_references(scope.reference, people, remarks))
    )


def _groups(
    sensitive: pd.DataFrame | None,
    probabilities: pd.DataFrame | None,
    unknown: Any,
    bins: Bins | None,
    remarks: Remarks,
) -> tuple[Groups | None, pd.DataFrame | None, dict[str, list[str]]]:
    """The recorded and the probable groups, less the values that are unknown, and those values."""
    if sensitive is None and probabilities is None:
        raise InputError("There are no groups to compare. Pass s or group_probabilities.")
    columns = {} if sensitive is None else {str(name): column for name, column in sensitive.items()}
    if probabilities is not None and PROBABLE in columns:
        raise InputError(
            f"Groups from group_probabilities are called {PROBABLE!r}, and so is a sensitive column. Rename it."
        )
    values: dict[str, list[str]] = {}
    if unknown is not None:
        levels = {name: Levels.of(column) for name, column in columns.items()}
        probable = {} if probabilities is None else {PROBABLE: list(probabilities.columns)}
        values = unknown_values(unknown, {name: each.values for name, each in levels.items()} | probable, remarks)
        if sensitive is not None:
            sensitive = pd.DataFrame({name: blanked(columns[name], levels[name], values[name]) for name in columns})
        if probabilities is not None:
            gone = {key(value) for value in values[PROBABLE]}
            probabilities = probabilities[[name for name in probabilities.columns if key(name) not in gone]]
    if sensitive is None and bins:
        raise InputError("bins was given, but there is no sensitive column to cut. Remove it, or pass s.")
    groups = None if sensitive is None else Groups.of(sensitive, bins, remarks, audited=True)
    if probabilities is not None:
        if (probabilities.sum() > 0).sum() < 2:
            raise InputError("group_probabilities has fewer than two known groups with any rows. Pass at least two.")
        count = probabilities.shape[1] * (len(groups.partition().names) if groups else 1)
        if count > _limits.GROUPS:
            raise InputError(f"There are {count:,} groups; the limit is {_limits.GROUPS:,}. Merge the rare ones.")
    return groups, probabilities, {name: found for name, found in values.items() if found}


def _references(reference: Any, people: People, remarks: Remarks) -> dict[str, str]:
    """Each attribute's reference group. If every attribute has one, their intersection is that of the intersections."""
    levels, found = people.levels, {}
    if not isinstance(reference, Mapping):
        if len(levels) > 1 or pd.api.types.is_list_like(reference):
            attribute, names = next(iter(levels.items()))
            raise InputError(f'reference must say whose group it is, as in reference={{"{attribute}": "{names[0]}"}}.')
        reference = dict.fromkeys(levels, reference)
    for attribute, value in ((str(name), value) for name, value in reference.items()):
        if attribute not in levels:
            raise InputError(
                f"reference names {attribute!r}, which is not a sensitive attribute. {nearest(attribute, levels)}"
            )
        names, grouping = levels[attribute], people.grouping(attribute)
        place = next((place for place, name in enumerate(names) if key(name) == key(value)), None)
        if place is None:
            raise InputError(f"The reference {value!r} is not a group of {attribute!r}. {nearest(value, names)}")
        if not grouping.comparison.counted("selection_rate")[place]:
            raise InputError(
                f"The reference group {names[place]!r} has too few rows to count, {grouping.rows[place]:,.0f} of "
                f"{len(people):,}. Choose a larger group, or lower min_group_size or min_share."
            )
        found[attribute] = names[place]
    if len(found) == len(levels) > 1:
        crossed, name = people.grouping(None), ", ".join(f"{attribute}={found[attribute]}" for attribute in levels)
        if name in crossed.names and crossed.comparison.counted("selection_rate")[crossed.names.index(name)]:
            found[crossed.title] = name
        else:
            remarks.notice(f"{name!r} has too few rows to be the intersections' reference, so the highest rate is.")
    return found
