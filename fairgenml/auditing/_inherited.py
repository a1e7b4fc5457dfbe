"""What a model's audit takes over from its search, as far as the audited rows allow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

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
from fairgenml.metrics._names import FAIRNESS, WITHOUT_OUTCOMES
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
    return replace(scope, unknown=unknown_values(unknown, values, Remarks(silent=True)))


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


def own_bounds(record: Record, people: People, has_baseline: bool, remarks: Remarks) -> list[Bound]:
    """Those that the model was searched under."""
    settings = restore_settings(record.settings)
    bounds = parse_constraints(settings["constraints"], record.data.attributes) + parse_max_loss(
        settings.get("max_loss")
    )

    def can_check(bound: Bound) -> bool:
        has_groups = bound.metric not in FAIRNESS or _has_groups(record, people, bound.attribute)
        has_outcomes = people.y is not None or bound.metric in WITHOUT_OUTCOMES
        return has_groups and has_outcomes and (has_baseline or bound.from_baseline is None)

    if unchecked := dict.fromkeys(bound.subject for bound in bounds if not can_check(bound)):
        remarks.alarm(
            f"The model's bound on {listing(unchecked)} was not checked. That takes the attributes that it was fitted "
            f"with{'' if has_baseline else ', the baseline'} and, for any metric but selection rates, the outcomes."
        )
    return list(filter(can_check, bounds))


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
