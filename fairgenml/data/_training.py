"""Training input, checked once at the door."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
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

DATA_SETTINGS = ("bins", "use_sensitive", "exclude", "pos_label", "favourable_label")  # that both estimators have


@dataclass(frozen=True)
class TrainingData:
    """The checked input of a fit: an encoded matrix, with each row's label and group."""

    names: list[str]  # of every column of X
    named: bool  # False where X was an array
    columns: list[Column]  # those that learners may see
    withheld: dict[str, str]  # the others, each with its reason
    sensitive_columns: list[str]  # those that are, or repeat, an attribute
    matrix: Array
    y: Array  # True for the positive class
    labels: Labels
    groups: Groups
    clusters: Array | None  # rows with the same code stay in one fold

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
    most_categories: int = MOST_CATEGORIES,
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
    columns, aside = learn_columns(frame.drop(columns=list(withheld)), remarks, most_categories)
    withheld |= aside
    matrix = encode(frame, columns, remarks)
    codes = [groups.of_rows(attribute) for attribute in groups.levels]
    repeating = [
        column.name
        for column, values in zip(columns, matrix.T, strict=True)
        if column.name in groups.levels or any(_repeats(column, values, code) for code in codes)
    ]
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
        if _repeats(Column("", "category"), values, positive.astype(int)):
            raise InputError(f"X still holds the outcome, in column {target.name!r}. Drop that column from X.")
    return TrainingData(
        list(frame.columns),
        has_names(X),
        columns,
        withheld,
        repeating,
        np.ascontiguousarray(matrix),
        positive,
        labels,
        groups,
        None if cluster_ids is None else cluster_codes(cluster_ids),
    )


def _repeats(column: Column, values: Array, level: Array) -> bool:
    """Whether a column is an attribute under another name, or the number that its bands were cut from."""
    both = (level >= 0) & ~np.isnan(values)
    if both.sum() < (level >= 0).sum() / 2:
        return False
    values, level = values[both], level[both]
    low, high = np.full(level.max() + 1, np.inf, values.dtype), np.full(level.max() + 1, -np.inf, values.dtype)
    np.minimum.at(low, level, values)
    np.maximum.at(high, level, values)
    order = np.argsort(low)[: np.isfinite(low).sum()]
    low, high = low[order], high[order]
    apart = len(low) > 1 and (high[:-1] < low[1:]).all()
    return bool(apart and (column.kind != "category" or (low == high).all()))
