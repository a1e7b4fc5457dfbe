"""Imputing, scaling and encoding, for learners that cannot take missing values or categories."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairgenml._types import Array
from fairgenml.data._values import FEWEST_PEOPLE

CHOICES = {
    "imputer": ("median", "mean"),
    "scaler": ("standard", "robust", "minmax"),
    "encoder": ("onehot", "ordinal", "frequency"),
}
MOST_INDICATORS = 32  # for one column; rarer categories would widen the table for few rows each
_INDICATOR_BUDGET = 2_000  # for all columns together, which bounds the memory of a dense table
_VALUES_A_BLOCK = 250_000  # so that the steps' interim results stay in the processor's cache
LARGEST = 1e30  # of a prepared number, which keeps it finite in single precision


class PreparationArrays(NamedTuple):
    """A preparation as arrays over all columns at once. A source is an input column, and a place a dense one.

    All but positions and the table have the shape (columns, 1).
    """

    indicator_places: Array
    indicator_sources: Array
    indicator_codes: Array
    places: Array  # of the other columns, which the rest describes
    sources: Array
    looked_up: Array  # positions among those
    table: Array  # their lookups end to end, each closed by NaN for a missing category
    starts: Array  # of each in the table
    sizes: Array
    fills: Array
    centres: Array
    spreads: Array


@dataclass(frozen=True)
class Preparation:
    """Plain numbers that turn an encoded matrix into a dense one with no gaps.

    Each list has an entry for each input column. A column becomes `indicators` one-hot columns where that is above
    0. Otherwise it is looked up in `lookups`, where that has a table for it, and then filled, shifted and divided.
    """

    indicators: list[int]
    lookups: list[list[float]]
    fills: list[float]
    centres: list[float]
    spreads: list[float]

    @classmethod
    def learn(cls, matrix: Array, categories: Array, choices: dict[str, str]) -> Preparation:
        """`categories` counts each column's categories, 0 for numbers. Without a scaler, nothing is scaled."""
        most = int(np.clip(_INDICATOR_BUDGET // max(int(np.count_nonzero(categories)), 1), 2, MOST_INDICATORS))
        indicators, lookups, numbers = [], [], []
        for values, count in zip(matrix.T, categories.tolist(), strict=True):
            present = values[~np.isnan(values)].astype(float)
            encoder = choices.get("encoder", "onehot") if count else None
            lookup = np.empty(0)
            if encoder == "frequency":
                lookup = np.bincount(present.astype(int), minlength=count) / len(values)
                present = lookup[present.astype(int)]
            if encoder == "onehot" or not len(present):
                numbers.append((0.0, 0.0, 1.0))
            elif encoder:
                numbers.append((float(count) if encoder == "ordinal" else 0.0, *_scale(present, choices)))
            else:
                fill = present.mean() if choices.get("imputer") == "mean" else np.median(present)
                numbers.append((float(fill), *_scale(present, choices)))
            indicators.append(min(count, most) if encoder == "onehot" else 0)
            lookups.append(lookup.tolist())
        return cls(indicators, lookups, *map(list, zip(*numbers, strict=True)))

    @cached_property
    def widths(self) -> Array:
        """How many dense columns each column becomes."""
        return np.maximum(self.indicators, 1)

    @cached_property
    def steps(self) -> PreparationArrays:
        indicators, sources = np.array(self.indicators), np.repeat(np.arange(len(self.widths)), self.widths)
        places, single = np.flatnonzero(indicators[sources]), np.flatnonzero(indicators == 0)
        starts, sizes = (
            np.cumsum(self.widths) - self.widths,
            np.array([len(self.lookups[each]) for each in single], int),
        )
        lengths = sizes[sizes > 0]
        tables = [[*self.lookups[each], np.nan] for each in single[sizes > 0]]
        return PreparationArrays(
            places,
            sources[places],
            (places - starts[sources[places]]).astype(np.float32)[:, None],
            starts[single],
            single,
            np.flatnonzero(sizes),
            np.concatenate([np.empty(0), *tables]),
            np.cumsum(lengths + 1)[:, None] - lengths[:, None] - 1.0,
            lengths[:, None].astype(float),
            *(np.array(numbers, float)[single, None] for numbers in (self.fills, self.centres, self.spreads)),
        )

    def apply(self, matrix: Array) -> Array:
        steps = self.steps
        dense = np.empty((len(matrix), len(steps.indicator_places) + len(steps.places)), np.float32, order="F")
        step = max(_VALUES_A_BLOCK // dense.shape[1], 1)
        for start in range(0, len(matrix), step):
            rows, block = matrix[start : start + step].T, dense[start : start + step].T  # columns by rows
            if len(steps.indicator_places):
                block[steps.indicator_places] = rows.take(steps.indicator_sources, axis=0) == steps.indicator_codes
            values = rows.take(steps.sources, axis=0).astype(float)
            if len(steps.looked_up):
                codes = np.fmin(values[steps.looked_up], steps.sizes) + steps.starts
                values[steps.looked_up] = steps.table.take(codes.astype(int))
            np.copyto(values, steps.fills, where=np.isnan(values))
            scaled = (values - steps.centres) / steps.spreads
            block[steps.places] = np.minimum(np.maximum(scaled, -LARGEST), LARGEST)
        return dense


def _scale(values: Array, choices: dict[str, str]) -> tuple[float, float]:
    match choices.get("scaler"):
        case "standard":
            centre, spread = values.mean(), values.std()
        case "robust":
            low, centre, high = np.quantile(values, [0.25, 0.5, 0.75])
            spread = high - low or values.std()
        case "minmax":
            inner = min(FEWEST_PEOPLE, (len(values) + 1) // 2) - 1  # the very ends are single people's values
            centre, high = np.partition(values, [inner, -1 - inner])[[inner, -1 - inner]]
            spread = high - centre or values.std()
        case _:
            centre, spread = 0.0, 1.0
    return float(centre), float(spread or 1.0)
