"""Training input, checked once at the door."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._attributes import PROBABLE_CAVEAT, crossed, known_groups, reference_groups
from fairgenml.data._copies import first_copies
from fairgenml.data._frames import (
    as_frame,
    as_series,
    check_aligned,
    find_columns,
    has_names,
    indexed_like,
    names_columns,
    sensitive_table,
)
from fairgenml.data._groups import Bins, Groups
from fairgenml.data._inference import learn_columns
from fairgenml.data._labels import Labels
from fairgenml.data._limits import check_size
from fairgenml.data._meanings import is_protected, is_time_of_event
from fairgenml.data._monotone import constrained, directions
from fairgenml.data._persons import count_people, find_identifiers, is_the_clusters, joined
from fairgenml.data._profile import profiled
from fairgenml.data._schema import Column, read_matrix
from fairgenml.data._splits import cluster_codes
from fairgenml.data._suspects import find_leaks, find_near_copies, find_sensitive_columns, repeats
from fairgenml.data._training_data import TrainingData
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.data._weights import check_weights, probability_table
from fairgenml.data._withholding import BASELINE_OUTPUT, Offer, allowed_columns

DATA_SETTINGS = ("bins", "use_sensitive", "exclude", "pos_label", "favourable_label")  # that both estimators have


class SearchInput(NamedTuple):
    """What a search takes and FairContrast alone does not, as the user gave it."""

    sample_weight: Any = None
    group_probabilities: Any = None
    reference: Any = None
    unknown: Any = None
    monotone: Any = None
    baseline_columns: Sequence[str] = ()  # those of X that hold the baseline's output


class Given(NamedTuple):
    """The arguments of `fit`, each in one form, and known to line up."""

    frame: pd.DataFrame
    target: pd.Series
    sensitive: pd.DataFrame | None
    probabilities: pd.DataFrame | None
    ids: pd.Series | None  # from `groups=`
    weights: Array | None

    @classmethod
    def of(cls, X: Any, y: Any, s: Any, clusters: Any, search: SearchInput) -> Given:
        frame = as_frame(X)
        if 0 in frame.shape:
            raise InputError(
                f"X is empty: {len(frame)} row(s) and {frame.shape[1]} feature(s) (shape={frame.shape}) while a "
                "minimum of 1 is required. Pass the table to learn from."
            )
        check_size(len(frame), frame.shape[1], "X")
        target = as_series(y, "y")
        if s is None and search.group_probabilities is None:
            raise InputError("fit needs the sensitive attributes: call fit(X, y, s) with their values or column names.")
        sensitive = None if s is None else sensitive_table(s, frame)
        ids = None if clusters is None else as_series(clusters, "groups")
        weight = None if search.sample_weight is None else as_series(search.sample_weight, "sample_weight")
        probabilities = None if search.group_probabilities is None else probability_table(search.group_probabilities)
        parts = {
            "X": (X, frame),
            "y": (y, target),
            "s": (s, None if names_columns(s, frame) else sensitive),
            "groups": (clusters, ids),
            "sample_weight": (search.sample_weight, weight),
            "group_probabilities": (search.group_probabilities, probabilities),
        }
        check_aligned(
            **{name: indexed_like(original, read) for name, (original, read) in parts.items() if read is not None}
        )
        weights = None if weight is None else _mean_of_one(check_weights(weight))
        return cls(frame, target, sensitive, probabilities, ids, weights)

    def left_out(self, exclude: Any, baseline_columns: Sequence[str]) -> dict[str, str]:
        """The columns that settings withhold, each with its reason."""
        excluded = dict.fromkeys(find_columns([] if exclude is None else exclude, self.frame, "exclude"), "excluded")
        return excluded | dict.fromkeys(find_columns(baseline_columns, self.frame, "baseline"), BASELINE_OUTPUT)


def check_training_data(
    X: Any,
    y: Any,
    s: Any,
    remarks: Remarks,
    *,
    clusters: Any = None,
    search: SearchInput | None = None,
    bins: Bins | None = None,
    use_sensitive: bool | Sequence[str] = False,
    exclude: Sequence[str] | str | None = None,
    pos_label: Any = None,
    favourable_label: Any = None,
) -> TrainingData:
    more = search or SearchInput()
    given = Given.of(X, y, s, clusters, more)
    frame, allowed = given.frame, allowed_columns(use_sensitive, given.frame)
    labels = Labels.learn(given.target, pos_label, favourable_label, remarks)
    positive = labels.encode(given.target, "y")
    if given.weights is not None and not (given.weights[positive].any() and given.weights[~positive].any()):
        raise InputError("sample_weight is 0 in every row of one class. Rows of both outcomes must count.")
    groups, chances, recorded = _groups(given, more.unknown, bins, remarks)

    withheld, ordered = given.left_out(exclude, more.baseline_columns), constrained(more.monotone, frame)
    columns, aside = learn_columns(frame.drop(columns=list(withheld)), remarks, ordered)
    offer = Offer(columns, read_matrix(frame, columns, remarks), withheld | aside)
    sources = recorded, given.sensitive, given.probabilities, bins
    copies = list(chain(*find_sensitive_columns(offer.columns, offer.matrix, *sources)))
    named = None if given.ids is None else cluster_codes(given.ids)
    persons = _withhold_identifiers(offer, given, named, recorded, copies, allowed, remarks)
    copies += find_near_copies(offer.columns, offer.matrix, groups, persons)
    of_attributes = [column.name for column in offer.columns if column.name in copies]
    protected = [column.name for column, values in offer.filled_cells() if is_protected(column, values)]
    if allowed or not np.any(use_sensitive):
        offer.withhold(of_attributes, "sensitive", but=allowed)
        offer.withhold(protected, "protected", but=allowed)
    dates = [column.name for column, values in offer.filled_cells() if is_time_of_event(column, values)]
    offer.withhold(dates, "date", but=[*allowed, *ordered])
    _refuse_the_outcome(offer, given.target, positive)
    if (originals := first_copies(offer.matrix, positive, persons)) is not None:
        persons = joined(persons, originals)
        remarks.notice(
            f"{(originals != np.arange(len(frame))).sum():,} of {len(frame):,} rows are copies of others, as after "
            "oversampling or a join. Each stays in one fold with its copies, and counts as often as it occurs."
        )
    leaks, strongest = find_leaks(offer.columns, offer.matrix, positive)
    if leaks:
        remarks.alarm(
            f"The column(s) {listing(leaks)} give the outcome away: each alone tells it almost without error, in all "
            "or many rows. If they are recorded after the outcome, every figure is too good. Name them in exclude."
        )
    _profile(offer, persons, remarks)
    offer.report(remarks)
    return TrainingData(
        list(frame.columns),
        has_names(X),
        offer.columns,
        offer.withheld,
        of_attributes,
        np.ascontiguousarray(offer.matrix),
        positive,
        labels,
        groups := with_small_groups_unnamed(groups, recorded, persons, bins),
        persons,
        named,
        leaks,
        [name for name in strongest if name not in offer.withheld],
        directions(more.monotone, frame, offer.columns, remarks),
        reference_groups(more.reference, groups.levels),
        given.weights,
        chances,
        originals,
        favourable_label is None and not labels.favours_positive,
    )


def _withhold_identifiers(
    offer: Offer,
    given: Given,
    persons: Array | None,
    groups: Groups | None,
    sensitive: list[str],
    allowed: list[str],
    remarks: Remarks,
) -> Array | None:
    """Gives each row's cluster: from `groups=`, or else from the identifier that has the most rows for each value."""
    if given.ids is not None and not given.ids.is_unique:
        same = [each.name for each in offer.columns if is_the_clusters(each, given.frame[each.name], given.ids)]
        offer.withhold(same, "groups", but=allowed)
    found = list(find_identifiers(given.frame, offer.columns, offer.matrix, groups, sensitive))
    telling = [(not each.is_key, each.persons.max(), each) for each in found if each.persons is not None]
    if persons is None and telling:
        name, is_key, persons = min(telling, key=lambda each: each[:2])[2]
        offer.withhold([name] * is_key, "groups", but=allowed)
        if not is_key:
            remarks.notice(f"Rows with the same {name!r} are always of one group, so they are taken for one person's.")
    offer.withhold((each.name for each in found if each.is_key), "identifier", but=allowed)
    return persons


def _refuse_the_outcome(offer: Offer, target: pd.Series, positive: Array) -> None:
    for column, values in zip(offer.columns, offer.matrix.T, strict=True):
        if column.name == str(target.name) and repeats(Column("", "category"), values, positive.astype(int)):
            raise InputError(f"X still holds the outcome, in column {target.name!r}. Drop that column from X.")


def _profile(offer: Offer, clusters: Array | None, remarks: Remarks) -> None:
    pairs = zip(offer.columns, offer.matrix.T, strict=True)
    found = {column.name: profiled(column, values, clusters, remarks) for column, values in pairs}
    offer.columns = [found[column.name] or column for column in offer.columns]
    offer.withhold([name for name in found if found[name] is None], "free text")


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


def _groups(
    given: Given, unknown: Any, bins: Bins | None, remarks: Remarks
) -> tuple[Groups, sparse.csr_array | None, Groups | None]:
    """The groups to compare, each row's chances of them, and the recorded groups alone."""
    recorded, probabilities, _ = known_groups(given.sensitive, given.probabilities, unknown, bins, remarks)
    groups, chances = (recorded, None) if probabilities is None else crossed(recorded, probabilities)
    assert groups is not None
    if probabilities is not None:
        remarks.alarm(PROBABLE_CAVEAT)
    if unknown := int((groups.of_rows() < 0).sum()):
        remarks.notice(
            f"{unknown:,} of {len(given.frame):,} rows lack a sensitive value. They are trained on, counted as "
            "unknown, and form no group."
        )
    return groups, chances, recorded


def _mean_of_one(weights: Array) -> Array:
    return (weights / weights[weights > 0].mean()).astype(np.float32).astype(float)  # so that no scale leaves a trace
