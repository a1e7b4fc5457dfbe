"""Training input, checked once at the door.

`check_training_data` reads the labels, groups and columns. It withholds the columns that should not be learned, each
for a reason, and finds the clusters of rows that identifiers and copies reveal.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._clusters import cluster_codes, count_people, find_identifiers, is_the_clusters, joined
from fairgenml.data._copies import first_copies
from fairgenml.data._frames import (
    find_columns,
    has_names,
)
from fairgenml.data._groups import PROBABLE_CAVEAT, Bins, Groups, crossed, known_groups, reference_groups
from fairgenml.data._inference import learn_columns, profiled
from fairgenml.data._labels import Labels
from fairgenml.data._rows import Rows, scaled_weights
from fairgenml.data._schema import Column, read_matrix
from fairgenml.data._suspects import (
    find_leaks,
    find_near_copies,
    find_sensitive_columns,
    is_protected,
    is_time_of_event,
    repeats,
)
from fairgenml.data._training_data import TrainingData
from fairgenml.data._values import FEWEST_PEOPLE

DATA_SETTINGS = ("bins", "use_sensitive", "exclude", "pos_label", "favourable_label")  # that both estimators have
BASELINE_OUTPUT = "the baseline's output"
_TO_ALLOW = "To let one in, name it in use_sensitive."
_NOTICES = {
    "identifier": "such a column tells people apart, which says nothing about new ones.",
    "constant": "such a column holds one value only.",
    "groups": "such a column names each row's person or cluster. Rows that share one stay in one fold.",
    "sensitive": f"such a column is, or nearly repeats, a sensitive attribute. {_TO_ALLOW}",
    "protected": f"such a column is race, ethnicity, sex or religion. {_TO_ALLOW}",
    "date": (
        "such a column says when each row came about, so a model would remember past periods that do not return. "
        f"Give a person's date as an age or a duration. {_TO_ALLOW}"
    ),
    "free text": "few values of such a column are shared by five people.",
}


def check_training_data(
    rows: Rows,
    remarks: Remarks,
    *,
    bins: Bins | None = None,
    use_sensitive: bool | Sequence[str] = False,
    exclude: Sequence[str] | str | None = None,
    pos_label: Any = None,
    favourable_label: Any = None,
    reference: Any = None,
    unknown: Any = None,
    monotone: Any = None,
    baseline_columns: Sequence[str] = (),
) -> TrainingData:
    """The settings are those of `FairAutoML`. `baseline_columns` are the columns of X that hold its output."""
    given = rows.aligned()
    frame, weights, allowed = given.X, scaled_weights(given), _allowed_columns(use_sensitive, given.X)
    labels = Labels.learn(given.y, pos_label, favourable_label, remarks)
    positive = labels.encode(given.y, "y")
    if not (weights[positive].any() and weights[~positive].any()):
        raise InputError("sample_weight is 0 in every row of one class. Rows of both outcomes must count.")
    groups, chances, recorded = _groups(given, unknown, bins, remarks)

    withheld, ordered = left_out(frame, exclude, baseline_columns), constrained(monotone, frame)
    columns, aside = learn_columns(frame.drop(columns=list(withheld)), remarks, ordered)
    selection = _Selection(columns, read_matrix(frame, columns, remarks), withheld | aside)
    sources = recorded, given.s, given.group_probabilities, bins
    repeating = list(chain(*find_sensitive_columns(selection.columns, selection.matrix, *sources)))
    given_clusters = None if given.groups is None else cluster_codes(given.groups)
    persons = _withhold_identifiers(selection, given, given_clusters, recorded, repeating, allowed, remarks)
    repeating += find_near_copies(selection.columns, selection.matrix, groups, persons)
    of_attributes = [column.name for column in selection.columns if column.name in repeating]
    protected = [column.name for column, values in selection.present_values() if is_protected(column, values)]
    if allowed or not np.any(use_sensitive):
        selection.withhold(of_attributes, "sensitive", but=allowed)
        selection.withhold(protected, "protected", but=allowed)
    dates = [column.name for column, values in selection.present_values() if is_time_of_event(column, values)]
    selection.withhold(dates, "date", but=[*allowed, *ordered])
    _refuse_the_outcome(selection, given.y, positive)

    if (originals := first_copies(selection.matrix, positive, persons)) is not None:
        persons = joined(persons, originals)
        remarks.notice(
            f"{(originals != np.arange(len(frame))).sum():,} of {len(frame):,} rows are copies of others, as after "
            "oversampling or a join. Each stays in one fold with its copies, and counts as often as it occurs."
        )
    leaks, strongest = find_leaks(selection.columns, selection.matrix, positive)
    if leaks:
        remarks.alarm(
            f"The column(s) {listing(leaks)} give the outcome away: each alone tells it almost without error, in all "
            "or many rows. If they are recorded after the outcome, every figure is too good. Name them in exclude."
        )
    _profile(selection, persons, remarks)
    selection.report(remarks)
    groups = with_small_groups_unnamed(groups, recorded, persons, bins)
    return TrainingData(
        names=list(frame.columns),
        named=has_names(rows.X),
        columns=selection.columns,
        withheld=selection.withheld,
        sensitive_columns=of_attributes,
        matrix=np.ascontiguousarray(selection.matrix),
        y=positive,
        labels=labels,
        groups=groups,
        clusters=persons,
        given_clusters=given_clusters,
        leaks=leaks,
        strongest=[name for name in strongest if name not in selection.withheld],
        monotone=_directions(ordered, selection.columns, remarks),
        references=reference_groups(reference, groups.levels),
        weights=weights,
        weighted=given.sample_weight is not None,
        chances=chances,
        originals=originals,
        turned=favourable_label is None and not labels.favours_positive,
    )


def _groups(
    given: Rows, unknown: Any, bins: Bins | None, remarks: Remarks
) -> tuple[Groups, sparse.csr_array | None, Groups | None]:
    """The groups to compare, each row's chances of them, and the recorded groups alone."""
    recorded, probabilities, _ = known_groups(given.s, given.group_probabilities, unknown, bins, remarks)
    groups, chances = (recorded, None) if probabilities is None else crossed(recorded, probabilities)
    assert groups is not None
    if probabilities is not None:
        remarks.alarm(PROBABLE_CAVEAT)
    if unknown := int((groups.of_rows() < 0).sum()):
        remarks.notice(
            f"{unknown:,} of {len(given.X):,} rows lack a sensitive value. They are trained on, counted as "
            "unknown, and form no group."
        )
    return groups, chances, recorded


def with_small_groups_unnamed(
    groups: Groups, recorded: Groups | None, clusters: Array | None, bins: Bins | None
) -> Groups:
    """A group's name is text like any other, which few people may not leave in a model."""
    levels = dict(groups.levels)
    for name in (name for name in (recorded.levels if recorded else ()) if name not in map(str, bins or ())):
        small = count_people(groups.of_rows(name), len(levels[name]), clusters) < FEWEST_PEOPLE
        numbers = np.cumsum(small)
        levels[name] = [f"small group {numbers[n]}" if small[n] else each for n, each in enumerate(levels[name])]
    return replace(groups, levels=levels)


@dataclass
class _Selection:
    """The columns of X that learners may still see, as they were read."""

    columns: list[Column]
    matrix: Array
    withheld: dict[str, str] = field(default_factory=dict)  # the others, each with its reason

    def __post_init__(self) -> None:
        self._refuse_if_empty()

    def withhold(self, names: Iterable[str], reason: str, but: Collection[str] = ()) -> None:
        self.withheld |= {name: reason for name in names if name not in but and name not in self.withheld}
        kept = [column.name not in self.withheld for column in self.columns]
        if not all(kept):
            self.columns, self.matrix = list(compress(self.columns, kept)), self.matrix[:, kept]
            self._refuse_if_empty()

    def present_values(self) -> Iterable[tuple[Column, Array]]:
        """Each column, with its values less the blanks."""
        return ((column, each[~np.isnan(each)]) for column, each in zip(self.columns, self.matrix.T, strict=True))

    def report(self, remarks: Remarks) -> None:
        for reason, why in _NOTICES.items():
            if names := [name for name in self.withheld if self.withheld[name] == reason]:
                remarks.notice(f"Withheld from the learners: {listing(names, most=20)}, because {why}")

    def _refuse_if_empty(self) -> None:
        if not self.columns:
            reasons = listing(f"{name} ({reason})" for name, reason in self.withheld.items())
            raise InputError(f"No column of X is left to learn from: {reasons}. Add columns that describe the cases.")


def left_out(frame: pd.DataFrame, exclude: Any, baseline_columns: Sequence[str]) -> dict[str, str]:
    """The columns that settings withhold, each with its reason."""
    excluded = dict.fromkeys(find_columns([] if exclude is None else exclude, frame, "exclude"), "excluded")
    return excluded | dict.fromkeys(find_columns(baseline_columns, frame, "baseline"), BASELINE_OUTPUT)


def _allowed_columns(use_sensitive: Any, frame: pd.DataFrame) -> list[str]:
    """Those that the setting names; none if it is True or False."""
    if isinstance(use_sensitive, bool | np.bool_) or use_sensitive is None:
        return []
    if not isinstance(use_sensitive, str) and not pd.api.types.is_list_like(use_sensitive):
        raise InputError(f"use_sensitive must be True, False or a list of columns, not {use_sensitive!r}.")
    return find_columns(use_sensitive, frame, "use_sensitive")


def _withhold_identifiers(
    selection: _Selection,
    given: Rows,
    persons: Array | None,
    groups: Groups | None,
    sensitive: list[str],
    allowed: list[str],
    remarks: Remarks,
) -> Array | None:
    """Gives each row's cluster: from `groups=`, or else from the identifier that has the most rows for each value."""
    if given.groups is not None and not given.groups.is_unique:
        same = [each.name for each in selection.columns if is_the_clusters(each, given.X[each.name], given.groups)]
        selection.withhold(same, "groups", but=allowed)
    found = list(find_identifiers(given.X, selection.columns, selection.matrix, groups, sensitive))
    telling = [(not each.is_key, each.persons.max(), each) for each in found if each.persons is not None]
    if persons is None and telling:
        name, is_key, persons = min(telling, key=lambda each: each[:2])[2]  # a key before a measurement
        if is_key:
            selection.withhold([name], "groups", but=allowed)
        else:
            remarks.notice(f"Rows with the same {name!r} are always of one group, so they are taken for one person's.")
    selection.withhold((each.name for each in found if each.is_key), "identifier", but=allowed)
    return persons


def _refuse_the_outcome(selection: _Selection, target: pd.Series, positive: Array) -> None:
    for column, values in zip(selection.columns, selection.matrix.T, strict=True):
        if column.name == str(target.name) and repeats(Column("", "category"), values, positive.astype(int)):
            raise InputError(f"X still holds the outcome, in column {target.name!r}. Drop that column from X.")


def _profile(selection: _Selection, clusters: Array | None, remarks: Remarks) -> None:
    pairs = zip(selection.columns, selection.matrix.T, strict=True)
    found = {column.name: profiled(column, values, clusters, remarks) for column, values in pairs}
    selection.columns = [found[column.name] or column for column in selection.columns]
    selection.withhold([name for name in found if found[name] is None], "free text")


def check_monotone(monotone: Any) -> None:
    if monotone is None:
        return
    if not isinstance(monotone, Mapping):
        raise InputError(
            f'monotone must map columns to directions, as in {{"debt": 1, "income": -1}}, not {monotone!r}.'
        )
    for name, direction in monotone.items():
        if isinstance(direction, bool) or direction not in (1, -1, 0):
            raise InputError(
                f"monotone gives {name!r} the direction {direction!r}. Use 1 if the probability of the positive class "
                "may only rise with it, and -1 if it may only fall."
            )


def constrained(monotone: Any, frame: pd.DataFrame) -> dict[str, int]:
    """The columns in which the probability may move one way only, each with its direction."""
    return {find_columns([name], frame, "monotone")[0]: int(sign) for name, sign in (monotone or {}).items() if sign}


def _directions(wanted: Mapping[str, int], columns: Sequence[Column], remarks: Remarks) -> Array:
    """For each column that learners may see: 1, -1, or 0 where it is free."""
    if unordered := [column.name for column in columns if column.name in wanted and column.categories]:
        raise InputError(
            f"monotone names {listing(unordered)}, whose values are categories with no order. Give them as numbers "
            "that rise in the order that you mean, or leave them out of monotone."
        )
    if unseen := [name for name in wanted if all(name != column.name for column in columns)]:
        remarks.notice(f"monotone names {listing(unseen)}, which no learner sees.")
    return np.array([wanted.get(column.name, 0) for column in columns])
