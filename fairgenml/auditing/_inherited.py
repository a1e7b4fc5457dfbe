"""What a model's audit takes over from its search, as far as the audited rows allow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._settings import restore_settings
from fairgenml.auditing._people import People
from fairgenml.auditing._scope import Scope, with_references
from fairgenml.data._attributes import PROBABLE
from fairgenml.data._unknowns import unknown_values
from fairgenml.data._values import Levels
from fairgenml.metrics._bounds import Bound, parse_constraints, parse_max_loss
from fairgenml.metrics._fitness import Term
from fairgenml.metrics._names import FAIRNESS, ON_FAVOURABLE, WITHOUT_OUTCOMES
from fairgenml.model._record import Record


def own_unknowns(record: Record, scope: Scope, sensitive: pd.DataFrame | None) -> Scope:
    """Only the values that occur, since new rows need not have them all."""
    unknown = record.settings.get("unknown")
    if scope.unknown is not None or unknown is None:
        return scope
    values = {} if sensitive is None else {str(name): Levels.of(column).values for name, column in sensitive.items()}
    if scope.group_probabilities is not None:
        values[PROBABLE] = list(getattr(scope.group_probabilities, "columns", scope.group_probabilities))
    if isinstance(unknown, Mapping):
        unknown = {name: each for name, each in unknown.items() if name in values}
    return replace(scope, unknown=unknown_values(unknown, values))


def own_weights(record: Record, scope: Scope) -> Scope:
    """A weight of 1 for all rows asks for an unweighted audit."""
    if scope.sample_weight is None and record.data.weighted:
        raise InputError(
            "The model was fitted with sample_weight, so an audit without would describe other people. Pass these "
            "rows' sample_weight, or sample_weight=1 if each row is to count once."
        )
    each_once = isinstance(scope.sample_weight, Real) and scope.sample_weight == 1
    return replace(scope, sample_weight=None) if each_once else scope


def own_persons(record: Record, scope: Scope, frame: pd.DataFrame, remarks: Remarks) -> Scope:
    """By default, the column of X that told the search each row's person. A blank in it is nobody else's."""
    if scope.groups is not None:
        return scope
    if name := next((name for name in frame if record.data.withheld.get(name) == "groups"), None):
        remarks.notice(f"Rows that share a value of {name!r} are taken as one person's, as in fit.")
        codes = Levels.of(frame[name]).codes
        return replace(scope, groups=np.where(codes < 0, len(codes) + np.arange(len(codes)), codes))
    if record.data.clustered:
        remarks.alarm(
            "In fit some persons had several rows, but this audit takes every row as another's. If that is not so, "
            "its intervals are too narrow: name each row's person in groups=."
        )
    return scope


def with_own_references(record: Record, people: People, remarks: Remarks) -> People:
    """A reference group that these rows lack, or have too few of, gives way to the highest rate."""
    usable = {attribute: group for attribute, group in record.data.references.items() if attribute in people.levels}
    for attribute, group in list(usable.items()):
        try:
            with_references({attribute: group}, people, remarks)
        except InputError as error:
            remarks.alarm(f"Ratios by {attribute} are against the highest rate, unlike the search's. {error}")
            del usable[attribute]
    return with_references(usable, people, remarks)


def own_bounds(record: Record) -> list[Bound]:
    """Those that the model was searched under."""
    settings = restore_settings(record.settings)
    return parse_constraints(settings["constraints"], record.data.attributes) + parse_max_loss(settings.get("max_loss"))


def unchecked_bounds(
    bounds: list[Bound], record: Record, people: People, has_baseline: bool, remarks: Remarks
) -> dict[Bound, str]:
    """Those that these rows cannot be held to, each with the reason."""
    found = {}
    for bound in bounds:
        lacks = {
            "the attributes of the fit": bound.metric in FAIRNESS and not _has_groups(record, people, bound.attribute),
            "the outcomes": people.y is None and bound.metric not in WITHOUT_OUTCOMES,
            "the baseline's decisions": not has_baseline and bound.from_baseline is not None,
            "a fit with favourable_label": people.labels.favourable_is_open and bound.metric in ON_FAVOURABLE,
        }
        if any(lacks.values()):
            found[bound] = f"it needs {' and '.join(filter(lacks.get, lacks))}"
    if found:
        subjects, reasons = dict.fromkeys(bound.subject for bound in found), dict.fromkeys(found.values())
        remarks.alarm(
            f"The model's bound on {listing(subjects)} was not checked, and so is not met: {'; '.join(reasons)}."
        )
    return found


def own_metrics(record: Record, people: People, terms: Sequence[Term], remarks: Remarks) -> list[Term]:
    """Of the user's functions, those that these rows can be given to."""

    def can_measure(term: Term) -> bool:
        if people.y is None or (term.fairness and not _has_groups(record, people, term.attribute)):
            return False
        return term.takes_weights or (people.grouping(term.attribute) if term.fairness else people.everyone).whole

    measured = list(filter(can_measure, terms))
    if left := [name for name in record.own_metrics if all(name != term.subject for term in measured)]:
        remarks.notice(
            f"Your own metric {listing(left)} was not measured. That takes the outcomes, the attributes of the fit, a "
            "sample_weight argument if rows are weighted, and the function itself, which a loaded model gets back "
            "through set_params."
        )
    return measured


def _has_groups(record: Record, people: People, attribute: str | None) -> bool:
    return set(people.levels) == set(record.data.attributes) if attribute is None else attribute in people.levels
