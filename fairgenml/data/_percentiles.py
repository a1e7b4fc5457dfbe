"""Each column's distribution in a hundred values, from which a model that holds no rows can invent some."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fairgenml._types import Array
from fairgenml.data._values import FEWEST_PEOPLE

PERCENTILES = 100
_MOST_ROWS = 50_000  # that are sorted; more would not change the second digit


def percentiles(encoded: Array, kind: str, *, to_store: bool = False) -> tuple[float, ...]:
    """A value that occurs, for each hundredth of the rows that is not missing.

    Among numbers it is the one nearest to that hundredth's mean, so that a long tail keeps its weight in the mean.
    Those `to_store` are no one row's.
    """
    drawn = encoded if len(encoded) <= _MOST_ROWS else np.random.default_rng(0).choice(encoded, _MOST_ROWS)
    present = np.sort(drawn[~np.isnan(drawn)]).astype(np.float32)
    present = blurred(present) if to_store and kind != "category" else present
    count = int(np.ceil(PERCENTILES * len(present) / max(len(drawn), 1) - 0.5)) or min(len(present), 1)
    if kind == "category" or len(present) <= count:
        return tuple(present[((np.arange(count) + 0.5) * len(present) / max(count, 1)).astype(int)].tolist())
    edges = np.arange(count + 1) * len(present) // count
    means = np.add.reduceat(present.astype(float), edges[:-1]) / np.diff(edges)
    above = np.searchsorted(present, means).clip(1, len(present) - 1)
    return tuple(present[above - (means - present[above - 1] < present[above] - means)].tolist())


def blurred(rising: Array) -> Array:
    """With the extremes drawn in, and each value that few rows share replaced by the mean of its neighbours."""
    if len(rising) < 2 * FEWEST_PEOPLE:
        return np.full_like(rising, rising.mean() if len(rising) else 0)
    _, value, counts = np.unique(rising, return_inverse=True, return_counts=True)
    drawn_in = rising.clip(rising[FEWEST_PEOPLE - 1], rising[-FEWEST_PEOPLE])
    block = np.minimum(np.arange(len(rising)) // (FEWEST_PEOPLE + 1), len(rising) // (FEWEST_PEOPLE + 1) - 1)
    means = np.bincount(block, drawn_in) / np.bincount(block)
    return np.sort(np.where(counts[value] >= FEWEST_PEOPLE, rising, means[block]).astype(np.float32))


def invent_rows(distributions: Sequence[Sequence[float]], rows: int) -> Array:
    """An encoded matrix in which each column is spread evenly over its percentiles, independently of the others."""
    rng, places = np.random.default_rng(0), ((np.arange(rows) + 0.5) * PERCENTILES / rows).astype(int)
    whole = (np.append(values, np.full(PERCENTILES - len(values), np.nan)) for values in distributions)
    return np.column_stack([rng.permutation(values[places]) for values in whole]).astype(np.float32)
