"""Which columns say most about each sensitive attribute."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks
from fairgenml._types import Array, Json
from fairgenml.auditing._people import People
from fairgenml.data._inference import learn_columns
from fairgenml.data._schema import encode
from fairgenml.data._written import Written

_MOST_ROWS = 50_000  # a sample of this size gives Cramér's V to about two decimals
_SHOWN = 5  # columns for each attribute: a list that a reviewer reads to its end


def find_proxies(frame: pd.DataFrame, people: People, used: list[str] | None, seed: int) -> list[Json]:
    """The strongest columns for each attribute. `used` names the model's inputs, where they are known."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(people.weights))
    if people.person is not None and people.counts_persons:  # the correction for chance takes rows as independent
        rows = rows[~pd.Series(people.person[rows]).duplicated().to_numpy()]
    rows = np.sort(rows[:_MOST_ROWS])
    sample = frame.iloc[rows]
    binned = _binned(sample)
    found, sampled = [], people.take(rows)
    for attribute in people.levels:
        grouping = sampled.grouping(attribute)
        strengths = {
            name: cramers_v(bins[grouping.row], grouping.group, grouping.weight)
            for name, bins in binned.items()
            if name != attribute
        }
        found += [
            {
                "attribute": attribute,
                "column": name,
                "strength": strengths[name],
                "kept": None if used is None else name in used,
            }
            for name in sorted(strengths, key=strengths.__getitem__, reverse=True)[:_SHOWN]
        ]
    return found


def _binned(sample: pd.DataFrame) -> dict[str, Array]:
    """Each column that a model could read, as the numbers of its bins."""
    binned, silent = dict[str, Array](), Remarks(silent=True)
    for name, given in sample.items():
        try:
            for column in learn_columns(given.to_frame(), silent)[0]:
                binned[column.name] = _bins(encode(sample, [column], silent)[:, 0], column.kind == "category")
        except InputError:  # a style or a century that nothing shows moves only the edges of bins
            readings = (Written.of(given, kind).values(0) for kind in ("number", "date"))
            binned[str(name)] = _bins(min(readings, key=lambda values: np.isnan(values).sum()), False)
    return binned


def _bins(values: Array, categorical: bool) -> Array:
    """Categories and few numbers as they are, other numbers in twentieths, and missing values in a bin of their own."""
    present = values[~np.isnan(values)]
    edges = np.unique(present)
    if not categorical and len(edges) > 20:
        edges = np.unique(np.quantile(present, np.linspace(0, 1, 21)))
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))


def cramers_v(first: Array, second: Array, weights: Array | None = None) -> float:
    """With Bergsma's correction, without which a column of many values looks related to anything."""
    first, second = pd.factorize(first)[0], pd.factorize(second)[0]
    rows, columns = first.max(initial=0) + 1, second.max(initial=0) + 1
    if min(rows, columns) < 2:
        return 0.0
    n = len(first) if weights is None else weights.sum() ** 2 / (weights @ weights)
    if max(rows, columns) >= n:
        return 0.0
    table = np.bincount(first * columns + second, weights, rows * columns).reshape(rows, columns)
    association = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    association -= (rows - 1) * (columns - 1) / (n - 1)
    freedom = min(size - 1 - (size - 1) ** 2 / (n - 1) for size in (rows, columns))
    return float(np.sqrt(np.clip(association / freedom, 0, 1)))
