"""Training input, checked once at the door."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._attributes import PROBABLE_CAVEAT, crossed, known_groups, reference_groups
from fairgenml.data._copies import count_copies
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
from fairgenml.data._monotone import constrained, directions
from fairgenml.data._schema import MOST_CATEGORIES, Column, encode
from fairgenml.data._splits import cluster_codes
from fairgenml.data._suspects import find_sensitive_columns, find_suspects, repeats
from fairgenml.data._training_data import TrainingData
from fairgenml.data._weights import check_weights, probability_table

DATA_SETTINGS = ("bins", "use_sensitive", "exclude", "pos_label", "favourable_label")  # that both estimators have
BASELINE_OUTPUT = "the baseline's output"  # a reason to withhold a column


class InputRules(NamedTuple):
    """How a table is read. A stored run or model goes on with the rules that it began with."""

    most_categories: int = MOST_CATEGORIES  # told apart in one column
    withholds_determined: bool = True  # formats 1 and 2 withheld only a column that repeats a whole attribute
    reads_spellings: bool = True  # formats 1 to 4 read only plain numbers and ISO 8601 dates from a DataFrame's text
    keeps_whole_numbers: bool = True  # formats 1 to 5 rounded those above 16,777,216 to single precision
    most_rows: int | None = None  # the size of the sample that the time budget allowed; None for all rows


class SearchInput(NamedTuple):
    """What a search takes and FairContrast alone does not, as the user gave it."""

    sample_weight: Any = None
    group_probabilities: Any = None
    reference: Any = None
    unknown: Any = None
    monotone: Any = None
    baseline_columns: Sequence[str] = ()  # those of X that hold the baseline's output


_TODAY = InputRules()


def check_training_data(
    X: Any,
    y: Any,
    s: Any,
    remarks: Remarks,
    *,
    clusters: Any = None,
    search: SearchInput | None = None,
    bins: Bins | None = None,
    use_sensitive: bool = False,
    exclude: Sequence[str] | str | None = None,
    pos_label: Any = None,
    favourable_label: Any = None,
    rules: InputRules = _TODAY,
) -> TrainingData:
    if use_sensitive not in (True, False):
        raise InputError(f"use_sensitive must be True or False, not {use_sensitive!r}.")
    frame = as_frame(X)
    if 0 in frame.shape:
        raise InputError(
            f"X is empty: {len(frame)} row(s) and {frame.shape[1]} feature(s) (shape={frame.shape}) while a minimum "
            "of 1 is required. Pass the table to learn from."
        )
    check_size(len(frame), frame.shape[1], "X")
    target = as_series(y, "y")
    given = search or SearchInput()
    if s is None and given.group_probabilities is None:
        raise InputError("fit needs the sensitive attributes: call fit(X, y, s) with their values or column names.")
    sensitive = None if s is None else sensitive_table(s, frame)
    cluster_ids = None if clusters is None else as_series(clusters, "groups")
    weight = None if given.sample_weight is None else as_series(given.sample_weight, "sample_weight")
    probabilities = None if given.group_probabilities is None else probability_table(given.group_probabilities)
    parts = {
        "X": (X, frame),
        "y": (y, target),
        "s": (s, None if names_columns(s, frame) else sensitive),
        "groups": (clusters, cluster_ids),
        "sample_weight": (given.sample_weight, weight),
        "group_probabilities": (given.group_probabilities, probabilities),
    }
    check_aligned(
        **{name: indexed_like(original, read) for name, (original, read) in parts.items() if read is not None}
    )
    labels = Labels.learn(target, pos_label, favourable_label, remarks)
    positive = labels.encode(target, "y")
    weights = None if weight is None else _mean_of_one(check_weights(weight), positive)
    if search is None:
        assert sensitive is not None
        groups, chances = Groups.of(sensitive, bins, remarks), None
        recorded: Groups | None = groups
    else:
        groups, chances, recorded = _groups(sensitive, probabilities, given.unknown, bins, remarks)
    if unknown := int((groups.of_rows() < 0).sum()):
        remarks.notice(
            f"{unknown:,} of {len(frame):,} rows lack a sensitive value. They are trained on, counted as unknown, "
            "and form no group."
        )

    withheld = dict.fromkeys(find_columns([] if exclude is None else exclude, frame, "exclude"), "excluded")
    withheld |= dict.fromkeys(find_columns(given.baseline_columns, frame, "baseline"), BASELINE_OUTPUT)
    offered = frame.drop(columns=list(withheld))
    columns, aside = learn_columns(
        offered,
        remarks,
        rules.most_categories,
        rules.reads_spellings,
        keeps_whole_numbers=rules.keeps_whole_numbers,
        fixed_century=not rules.keeps_whole_numbers,  # both rules came with format 6
        ordered=constrained(given.monotone, frame),
    )
    withheld |= aside
    matrix = encode(frame, columns, remarks, rules.reads_spellings)
    repeating, determined = find_sensitive_columns(columns, matrix, recorded, sensitive, probabilities, bins)
    sensitive_columns = [column.name for column in columns if column.name in repeating + determined]
    if rules.withholds_determined:
        repeating = sensitive_columns
    elif determined and not use_sensitive:
        remarks.warn(
            f"The sensitive attributes determine {listing(determined)}. The learners see them all the same, because "
            "this search began under an earlier release. Start a new one to withhold them."
        )
    if repeating and not use_sensitive:
        remarks.notice(
            f"Withheld from the learners, because they are or repeat a sensitive attribute: {listing(repeating)}. "
            "Set use_sensitive=True to allow them."
        )
        withheld |= dict.fromkeys(repeating, "sensitive")
        matrix = matrix[:, [column.name not in withheld for column in columns]]
        columns = [column for column in columns if column.name not in withheld]
    if not columns:
        reasons = listing(f"{name} ({reason})" for name, reason in withheld.items())
        raise InputError(f"No column of X is left to learn from: {reasons}. Add columns that describe the cases.")
    if target.name is not None and str(target.name) in (column.name for column in columns):
        values = matrix[:, [column.name for column in columns].index(str(target.name))]
        if repeats(Column("", "category"), values, positive.astype(int)):
            raise InputError(f"X still holds the outcome, in column {target.name!r}. Drop that column from X.")
    near, leaks, strongest = find_suspects(columns, matrix, positive, groups)
    near = {name: attribute for name, attribute in near.items() if name not in sensitive_columns}
    codes = None if cluster_ids is None else cluster_codes(cluster_ids)
    _warn_of_suspects({} if use_sensitive else near, leaks, count_copies(matrix, positive, codes), len(frame), remarks)
    return TrainingData(
        list(frame.columns),
        has_names(X),
        columns,
        withheld,
        sensitive_columns,
        np.ascontiguousarray(matrix),
        positive,
        labels,
        groups,
        codes,
        near,
        leaks,
        strongest,
        directions(given.monotone, frame, columns, remarks),
        reference_groups(given.reference, groups.levels),
        weights,
        chances,
    )


def _groups(
    sensitive: pd.DataFrame | None,
    probabilities: pd.DataFrame | None,
    unknown: Any,
    bins: Bins | None,
    remarks: Remarks,
) -> tuple[Groups, sparse.csr_array | None, Groups | None]:
    """The groups to compare, each row's chances of them, and the recorded groups alone."""
    recorded, probabilities, _ = known_groups(sensitive, probabilities, unknown, bins, remarks)
    groups, chances = (recorded, None) if probabilities is None else crossed(recorded, probabilities)
    assert groups is not None
    if probabilities is not None:
        remarks.alarm(PROBABLE_CAVEAT)
    return groups, chances, recorded


def _mean_of_one(weights: Array, positive: Array) -> Array:
    if not (weights[positive].any() and weights[~positive].any()):
        raise InputError("sample_weight is 0 in every row of one class. Rows of both outcomes must count.")
    return (weights / weights[weights > 0].mean()).astype(np.float32).astype(float)  # so that no scale leaves a trace


def _warn_of_suspects(near: dict[str, str], leaks: list[str], copies: int, rows: int, remarks: Remarks) -> None:
    for attribute in dict.fromkeys(near.values()):
        remarks.warn(
            f"The column(s) {listing(name for name in near if near[name] == attribute)} nearly repeat the sensitive "
            f"attribute {attribute!r}, and the learners see them. To withhold them, name them in exclude."
        )
    if leaks:
        remarks.alarm(
            f"The column(s) {listing(leaks)} give the outcome away: each alone tells it almost without error, in all "
            "or many rows. If they are recorded after the outcome, every figure is too good. Name them in exclude."
        )
    if copies:
        remarks.alarm(
            f"{copies:,} of {rows:,} rows are repeated copies of others, as after oversampling or a join. Folds then "
            "test rows that they trained on, and every estimate is too good. Drop the duplicates (the search balances "
            "the classes itself), or name each row's person in groups=."
        )
