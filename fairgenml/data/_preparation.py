"""Imputing, scaling and encoding, for learners that cannot take missing values or categories."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fairgenml._types import Array

CHOICES = {
    "imputer": ("median", "mean"),
    "scaler": ("standard", "robust", "minmax"),
    "encoder": ("onehot", "ordinal", "frequency"),
}
MOST_INDICATORS = 32  # for one column; rarer categories would widen the table for few rows each
_INDICATOR_BUDGET = 2_000  # for all columns together, which bounds the memory of a dense table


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

    @property
    def widths(self) -> Array:
        """How many dense columns each column becomes."""
        return np.maximum(self.indicators, 1)

    def apply(self, matrix: Array) -> Array:
        widths = self.widths
        dense = np.empty((len(matrix), widths.sum()), np.float32, order="F")
        for position, start in enumerate(np.cumsum(widths) - widths):
            values = matrix[:, position]
            if count := self.indicators[position]:
                dense[:, start : start + count] = (np.arange(count)[:, None] == values).T
                continue
            if lookup := self.lookups[position]:
                values = np.array([*lookup, np.nan])[np.nan_to_num(values, nan=len(lookup)).astype(int)]
            filled = np.where(np.isnan(values), self.fills[position], values.astype(float))
            dense[:, start] = ((filled - self.centres[position]) / self.spreads[position]).clip(-1e30, 1e30)
        return dense


def _scale(values: Array, choices: dict[str, str]) -> tuple[float, float]:
    match choices.get("scaler"):
        case "standard":
            centre, spread = values.mean(), values.std()
        case "robust":
            low, centre, high = np.quantile(values, [0.25, 0.5, 0.75])
            spread = high - low or values.std()
        case "minmax":
            centre, spread = values.min(), np.ptp(values)
        case _:
            centre, spread = 0.0, 1.0
    return float(centre), float(spread or 1.0)
