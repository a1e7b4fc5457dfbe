"""Training input, checked once at the door."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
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
from fairgenml.data._labels import Labels
from fairgenml.data._limits import check_size
from fairgenml.data._schema import MOST_CATEGORIES, Column, encode, learn_columns
from fairgenml.data._splits import cluster_codes
from fairgenml.data._suspects import find_suspects, follows, is_determined, repeats

DATA_SETTINGS = ("bins", "use_sensitive", "exclude", "pos_label", "favourable_label")  # that both estimators have


class InputRules(NamedTuple):
    """How a table is read. A stored run or model goes on with the rules that it began with."""

    most_categories: int = MOST_CATEGORIES  # told apart in one column
    withholds_determined: bool = True  # formats 1 and 2 withheld only a column that repeats a whole attribute


_TODAY = InputRules()


@dataclass(frozen=True)
class TrainingData:
    """The checked input of a fit: an encoded matrix, with each row's label and group."""

    names: list[str]  # of every column of X
    named: bool  # False where X was an array
    columns: list[Column]  # those that learners may see
    withheld: dict[str, str]  # the others, each with its reason
    sensitive_columns: list[str]  # those that are an attribute, or follow from the attributes
    matrix: Array
    y: Array  # True for the positive class
    labels: Labels
    groups: Groups
    clusters: Array | None  # rows with the same code stay in one fold
    near_repeats: dict[str, str]  # other columns that nearly repeat an attribute, with its name
    leaks: list[str]  # columns that give the outcome away
    strongest: list[str]  # the columns, with the one that foretells the outcome best first

    def take(self, rows: Array) -> TrainingData:
        clusters = None if self.clusters is None else self.clusters[rows]
        return replace(self, matrix=self.matrix[rows], y=self.y[rows], groups=self.groups.take(rows), clusters=clusters)

    def fingerprint(self) -> str:
        return fingerprint(self.columns, self.matrix, self.y, self.groups)


def fingerprint(columns: Sequence[Column], matrix: Array, y: Array, groups: Groups) -> str:
    """A SHA-256 digest of the usable columns, the labels and the groups."""
    described = [(column.name, column.kind, column.categories) for column in columns]
    digest = hashlib.sha256(repr((described, groups.levels)).encode())
    for array in (*matrix.T, y, groups.cell, groups.cell_levels):
        digest.update(np.nan_to_num(np.asarray(array, "<f4"), nan=np.inf).tobytes())
    return digest.hexdigest()


def check_training_data(
    X: Any,
    y: Any,
    s: Any,
    remarks: Remarks,
    *,
    clusters: Any = None,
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
    if s is None:
        raise InputError("fit needs the sensitive attributes: call fit(X, y, s) with their values or column names.")
    sensitive = sensitive_table(s, frame)
    cluster_ids = None if clusters is None else as_series(clusters, "groups")
    check_aligned(
        X=indexed_like(X, frame),
        y=indexed_like(y, target),
        s=None if names_columns(s, frame) else indexed_like(s, sensitive),
        groups=None if cluster_ids is None else indexed_like(clusters, cluster_ids),
    )
    labels = Labels.learn(target, pos_label, favourable_label, remarks)
    positive = labels.encode(target, "y")
    groups = Groups.of(sensitive, bins, remarks)
    unknown = int((groups.of_rows() < 0).sum())
    if unknown:
        remarks.notice(
            f"{unknown:,} of {len(frame):,} rows lack a sensitive value. They are trained on, counted as unknown, "
            "and form no group."
        )

    withheld = dict.fromkeys(find_columns([] if exclude is None else exclude, frame, "exclude"), "excluded")
    columns, aside = learn_columns(frame.drop(columns=list(withheld)), remarks, rules.most_categories)
    withheld |= aside
    matrix = encode(frame, columns, remarks)
    repeating, determined = _sensitive_columns(columns, matrix, groups, sensitive, [str(name) for name in bins or ()])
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
    )


def _sensitive_columns(
    columns: Sequence[Column], matrix: Array, groups: Groups, sensitive: pd.DataFrame, binned: list[str]
) -> tuple[list[str], list[str]]:
    """Those that are or repeat an attribute, and the others that one attribute, or all together, determine."""
    levels = [groups.of_rows(attribute) for attribute in groups.levels]
    determining = levels + [groups.of_rows(), groups.cell] * (len(levels) > 1)
    unbinned = [pd.to_numeric(sensitive[name], errors="coerce").to_numpy(float, na_value=np.nan) for name in binned]
    repeating, determined = [], []
    for column, values in zip(columns, matrix.T, strict=True):
        if column.name in groups.levels or any(repeats(column, values, level) for level in levels):
            repeating.append(column.name)
        elif any(is_determined(values, level) for level in determining) or any(
            follows(values, each) for each in unbinned
        ):
            determined.append(column.name)
    return repeating, determined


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
