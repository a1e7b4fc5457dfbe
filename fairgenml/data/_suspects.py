"""Columns that are not what they seem: a sensitive attribute in another form, or the outcome."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fairgenml._types import Array
from fairgenml.data._groups import Bins, Groups
from fairgenml.data._schema import Column
from fairgenml.data._values import Levels

_ROWS_A_LEVEL = 5  # on average; with fewer, any column could be constant within levels by chance
_FIRST_LOOK = 2_000  # rows, which rule out nearly every column
# A column nearly repeats a level if it foretells it with this MCC, as a copy with one row in ten changed does.
_NEARLY_REPEATS, _GIVES_AWAY = 0.78, 0.9
_RANKS_ALIKE = 0.95  # as an AUC
_PURE, _OF_CLASS = 0.99, 0.5  # or it gives an outcome away if some value means it so surely, in so many of its rows
_FEWEST_ROWS = 20  # of a level or class, and in a bin of numbers
_MOST_BINS, _MOST_LEVELS = 500, 20
_CELLS_READ, _FEWEST_READ, _MOST_READ = 3_000_000, 2_000, 30_000  # a sample of rows bounds the time


def find_sensitive_columns(
    columns: Sequence[Column],
    matrix: Array,
    groups: Groups | None,
    sensitive: pd.DataFrame | None,
    probabilities: pd.DataFrame | None,
    bins: Bins | None,
) -> tuple[list[str], list[str]]:
    """Those that are or repeat an attribute or a group's probability, and the others that attributes determine."""
    levels, determining, unbinned = [], [], []
    if groups and sensitive is not None:
        levels = [groups.of_rows(attribute) for attribute in groups.levels]
        determining = levels + [groups.of_rows(), groups.cell] * (len(levels) > 1)
        unbinned = [
            pd.to_numeric(sensitive[str(name)], errors="coerce").to_numpy(float, na_value=np.nan) for name in bins or ()
        ]
        # Values that were named as unknown still tell a row's record apart.
        named = [
            name for name, level in zip(groups.levels, levels, strict=True) if sensitive[name][level < 0].notna().any()
        ]
        determining += [Levels.of(sensitive[name]).codes for name in named if name not in map(str, bins or ())]
    chances = [] if probabilities is None else list(probabilities.to_numpy().T)
    repeating, determined = [], []
    for column, values in zip(columns, matrix.T, strict=True):
        is_attribute = groups is not None and column.name in groups.levels
        is_chance = any(np.allclose(np.nan_to_num(values), each, atol=1e-6) for each in chances)
        if is_attribute or is_chance or any(repeats(column, values, level) for level in levels):
            repeating.append(column.name)
        elif any(is_determined(values, level) for level in determining) or any(
            follows(values, each) for each in unbinned
        ):
            determined.append(column.name)
    return repeating, determined


def repeats(column: Column, values: Array, level: Array) -> bool:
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


def is_determined(values: Array, level: Array) -> bool:
    """Whether each level has one value of the column, as with an indicator of a level. -1 is an unknown level.

    Missing values may be a value of their own, or be scattered.
    """
    head = slice(_FIRST_LOOK)
    if not _one_value_a_level(*_known(values[head], level[head])) or len(level) < _ROWS_A_LEVEL * (level.max() + 1):
        return False
    if _one_value_a_level(np.nan_to_num(values, nan=np.inf), level + 1):
        return True
    present, of_present = _known(values, level)
    return len(present) > len(values) / 2 and np.ptp(present) > 0 and _one_value_a_level(present, of_present)


def follows(values: Array, number: Array) -> bool:
    """Whether a column is a plain function of a number, such as a step at 67 in an age, or a parabola.

    Its course may turn once. An exact age can tell people apart, so being constant for each age is not enough.
    """
    for rows in (slice(_FIRST_LOOK), slice(None)):
        both = ~np.isnan(values[rows]) & ~np.isnan(number[rows])
        order = np.argsort(number[rows][both])
        steps, moves = np.diff(values[rows][both][order]), np.diff(number[rows][both][order]) > 0
        if steps[~moves].any() or np.count_nonzero(np.diff(np.sign(steps[steps != 0]))) > 1:
            return False
    return bool(steps.any() and moves.sum() >= _FEWEST_ROWS and both.mean() > 0.5)


def _known(values: Array, level: Array) -> tuple[Array, Array]:
    both = (level >= 0) & ~np.isnan(values)
    return values[both], level[both]


def _one_value_a_level(values: Array, level: Array) -> bool:
    last = np.empty(level.max(initial=0) + 1, values.dtype)
    last[level] = values
    return bool((last[level] == values).all())


def find_near_copies(columns: Sequence[Column], matrix: Array, groups: Groups, clusters: Array | None) -> list[str]:
    """The columns that nearly repeat an attribute, or that stand for little else than one of its levels.

    A column of many values, such as a place of birth, may tell one level and still say much besides.
    """
    rows = _sample(matrix)
    attributes, near = list(_levels(groups.take(rows))), []
    for column, values in zip(columns, matrix[rows].T, strict=True):
        bins = _binned(values, column.kind == "category")
        few = np.count_nonzero(np.bincount(bins)) <= _MOST_LEVELS
        for known, members in attributes:
            told = np.array([_foretelling(bins[known], member) for member in members])
            if told.max() >= _NEARLY_REPEATS and clusters is not None:
                told = np.array([_across_clusters(bins[known], member, clusters[rows][known]) for member in members])
            if told.max() >= _NEARLY_REPEATS and (
                few
                or np.average(told, weights=members.sum(axis=1)) >= _NEARLY_REPEATS
                or (column.kind == "number" and _rises_with(values[known], members[told.argmax()]))
            ):
                near.append(column.name)
    return near


def _rises_with(values: Array, member: Array) -> bool:
    """Or falls, as a probability of the level does, and a code in no order does not."""
    ranks = pd.Series(values).rank(na_option="top").to_numpy()
    auc = (ranks[member].mean() - (member.sum() + 1) / 2) / (~member).sum()
    return bool(max(auc, 1 - auc) >= _RANKS_ALIKE)


def find_leaks(columns: Sequence[Column], matrix: Array, y: Array) -> tuple[list[str], list[str]]:
    """The columns that give the outcome away; and all columns, with the one that foretells it best first."""
    rows = _sample(matrix)
    y, leaks, strength = y[rows], [], {}
    for column, values in zip(columns, matrix[rows].T, strict=True):
        bins = _binned(values, column.kind == "category")
        strength[column.name] = _foretelling(bins, y)
        if min(y.sum(), (~y).sum()) >= _FEWEST_ROWS and (strength[column.name] >= _GIVES_AWAY or _pins_down(bins, y)):
            leaks.append(column.name)
    return leaks, sorted(strength, key=strength.__getitem__, reverse=True)


def _sample(matrix: Array) -> Array:
    count = int(np.clip(_CELLS_READ // matrix.shape[1], _FEWEST_READ, _MOST_READ))
    return np.sort(np.random.default_rng(0).choice(len(matrix), min(count, len(matrix)), replace=False))


def _levels(groups: Groups) -> Iterator[tuple[Array, Array]]:
    """For each attribute: the rows that have it, and its large levels by which of those rows are of them."""
    for attribute in groups.levels:
        level = groups.of_rows(attribute)
        sizes = np.bincount(level[level >= 0])
        largest = np.argsort(-sizes)[: 1 if len(sizes) == 2 else _MOST_LEVELS]
        large = largest[(sizes[largest] >= _FEWEST_ROWS) & (sizes[largest] <= sizes.sum() - _FEWEST_ROWS)]
        if len(large):
            yield level >= 0, level[level >= 0] == large[:, None]


def _binned(values: Array, categorical: bool) -> Array:
    """Categories as they are, numbers in bins of even size, and missing values as 0. A common number is a bin alone."""
    missing, codes = np.isnan(values), np.nan_to_num(values)
    if not categorical:
        edges = np.unique(np.sort(values[~missing])[:: max(_FEWEST_ROWS, len(values) // _MOST_BINS)])
        codes = np.searchsorted(edges, codes, "left") + np.searchsorted(edges, codes, "right")
    return np.where(missing, 0, codes.astype(int) + 1)


def _foretelling(bins: Array, target: Array) -> float:
    """The MCC of guessing each row's target from the other rows in its bin, so that many values alone earn nothing."""
    hits, sizes = np.bincount(bins, target), np.bincount(bins)
    share, misses = hits.sum() / sizes.sum(), sizes - hits
    return _mcc(hits @ (hits - 1 + share > sizes / 2), misses @ (hits + share > sizes / 2), hits.sum(), misses.sum())


def _across_clusters(bins: Array, target: Array, clusters: Array) -> float:
    """The same from the rows of other clusters, since any column that is fixed for a person foretells their group."""
    own = pd.factorize(clusters.astype(np.int64) * (bins.max() + 1) + bins)[0]
    hits, sizes = (np.bincount(bins, each)[bins] - np.bincount(own, each)[own] for each in (target, None))
    guess = hits + target.mean() > (sizes + 1) / 2
    return _mcc(float((guess & target).sum()), float((guess & ~target).sum()), target.sum(), (~target).sum())


def _mcc(tp: float, fp: float, positives: float, negatives: float) -> float:
    spread = (tp + fp) * (positives + negatives - tp - fp) * positives * negatives
    return float((tp * negatives - fp * positives) / np.sqrt(spread)) if spread else 0.0


def _pins_down(bins: Array, y: Array) -> bool:
    """Whether one value, or anything but the usual value, means the rarer outcome, as a sum recovered means default."""
    rarer = y if y.mean() <= 0.5 else ~y
    hits, sizes = np.bincount(bins, rarer), np.bincount(bins)
    usual = sizes.argmax()
    hits, sizes = np.append(hits, hits.sum() - hits[usual]), np.append(sizes, len(y) - sizes[usual])
    return bool(((hits >= _PURE * sizes) & (hits >= max(_OF_CLASS * rarer.sum(), _FEWEST_ROWS))).any())
