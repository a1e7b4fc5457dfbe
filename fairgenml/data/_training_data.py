"""The checked input of a fit, and its fingerprint."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fairgenml._types import Array
from fairgenml.data._clusters import hold_out
from fairgenml.data._groups import Groups
from fairgenml.data._labels import Labels
from fairgenml.data._schema import Column


class Reading(NamedTuple):
    """How a table was read, as far as a stored search depends on it."""

    fingerprint: str
    columns: list[str]  # that a feature mask has a bit for
    levels: dict[str, list[str]]  # that keep-rates have a tilt for


class Entries(NamedTuple):
    """Rows as they are counted: with their weights, and once for each cell that they may be in. None of weight 0."""

    place: Array  # each entry's position among the rows that were asked for
    cell: Array
    chances: Array | None  # of the row's being in that cell
    weights: Array | None  # the row's weight times that chance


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
    given_clusters: Array | None  # those of `groups=` alone, for the user's own splitter
    leaks: list[str]  # columns that give the outcome away
    strongest: list[str]  # the columns, with the one that predicts the outcome best first
    monotone: Array  # for each of `columns`: 1, -1, or 0 where it is free
    references: dict[str, str]  # by attribute
    weights: Array  # those above 0 have a mean of 1
    weighted: bool  # False where there was no sample_weight, so that all are 1
    chances: sparse.csr_array | None = None  # rows by cells, where some groups are only probable
    originals: Array | None = None  # where rows are copies: for each row, the first that is like it
    turned: bool = False  # whether words, and not the user, say that people want the negative class
    held_back: Array | None = None  # the rows whose groups the search must not see

    @property
    def stratum(self) -> Array:
        """Each row's label and cell as one number, by which splits are stratified."""
        return self.y * self.groups.n_cells + self.groups.cell

    def take(self, rows: Array) -> TrainingData:
        names = ("matrix", "y", "clusters", "given_clusters", "weights", "chances", "held_back")
        by_row = {name: getattr(self, name) for name in names}
        taken: dict[str, Any] = {name: values[rows] for name, values in by_row.items() if values is not None}
        return replace(self, groups=self.groups.take(rows), originals=None, **taken)

    def entries(self, rows: Array) -> Entries:
        weights = self.weights[rows]
        place = np.flatnonzero(weights)
        if self.chances is None:
            return Entries(place, self.groups.cell[rows[place]], None, weights[place] if self.weighted else None)
        own = self.chances[rows[place]]
        place = np.repeat(place, np.diff(own.indptr))
        return Entries(place, own.indices, own.data, own.data * weights[place])

    def holding_back(self, share: float, seed: int) -> TrainingData:
        """With the groups of an even share of the rows made unknown. Their columns and labels stay."""
        groups, held = self.groups, hold_out(self.stratum, self.clusters, share, np.random.default_rng([seed, 1]))
        cell_levels = np.vstack([groups.cell_levels, np.full(len(groups.levels), -1)])
        groups = Groups(groups.levels, cell_levels, np.where(held, groups.n_cells, groups.cell))
        chances = self.chances
        if chances is not None:
            chances = sparse.hstack([chances * ~held[:, None], sparse.csr_array(held[:, None])], "csr")
            chances.eliminate_zeros()
        return replace(self, groups=groups, chances=chances, held_back=held)

    def reading(self) -> Reading:
        counted = [self.weights] if self.weighted else []
        counted += [] if self.chances is None else [self.chances.data]
        counted += [np.ones(1)] if self.turned else []
        digest = fingerprint(self.columns, self.matrix, self.y, self.groups, *counted)
        return Reading(digest, [column.name for column in self.columns], self.groups.levels)


def fingerprint(columns: Sequence[Column], matrix: Array, y: Array, groups: Groups, *more: Array) -> str:
    """A SHA-256 digest of the usable columns, the labels and the groups."""
    described = [
        (column.name, column.kind, column.categories, *([column.offset] if column.offset else [])) for column in columns
    ]
    digest = hashlib.sha256(repr((described, groups.levels)).encode())
    for array in (*matrix.T, y, groups.cell, groups.cell_levels, *more):
        digest.update(np.nan_to_num(np.asarray(array, "<f4"), nan=np.inf).tobytes())
    return digest.hexdigest()
