"""A gap or a ratio as it may be in the population: its groups' rates, redrawn with their sampling noise.

Redrawing all rates at once allows for the number of groups. One standard error for each keeps a bound between two
groups, but the highest of many noisy rates strays further.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from fairgenml._types import Array
from fairgenml.metrics._counts import Comparison, Counts

_DRAWS = 256  # quasi-random, which is worth several times as many random ones


@dataclass(frozen=True)
class NoisyGap:
    """The rates behind one metric. Its loss is the gap, or one less the ratio, so that lower is always better."""

    ratio: bool
    rates: list[Array]  # for each rate, such as TPR and FPR for EO: candidates by groups
    overall: list[Array]  # that rate over all groups, in the same shape
    errors: list[Array]  # the standard errors of `rates`
    reference: int | None = None  # of a ratio; by default it is against the highest rate

    @classmethod
    def of(cls, comparison: Comparison, metric: str, by_cell: Counts) -> NoisyGap:
        ratio, rates, overall, errors = metric == "dp_ratio", [], [], []
        by_group = by_cell.merged(comparison.membership).toward(comparison.favours_positive or not ratio)
        for rate in comparison.rates_behind(metric):
            rates.append(np.nan_to_num(comparison.rates(rate, by_group)))
            effective = by_group.fraction(rate)[1] / comparison.row_weight(rate)
            rows = np.maximum(effective[..., comparison.counted(rate)], 0)
            total = np.maximum(rows.sum(axis=-1, keepdims=True), 1)
            overall.append(np.broadcast_to((rates[-1] * rows).sum(axis=-1, keepdims=True) / total, rates[-1].shape))
            # One more row of each kind, or a rate of 0 or 1 would seem certain.
            padded = (rates[-1].clip(0, 1) * rows + 1) / (rows + 2)
            errors.append(np.sqrt(padded * (1 - padded) / (rows + 2)))
        return cls(ratio, rates, overall, errors, comparison.reference_among_counted if ratio else None)

    def scaled(self, factor: Array | float) -> NoisyGap:
        """With less noise, by a factor for each candidate."""
        return replace(self, errors=[errors * np.reshape(factor, (-1, 1)) for errors in self.errors])

    def inflated(self, factors: list[Array]) -> NoisyGap:
        """With more noise, by a factor for each rate and group."""
        return replace(self, errors=[errors * each for errors, each in zip(self.errors, factors, strict=True)])

    def capped(self, most: float) -> NoisyGap:
        """As if small groups had the rows to bring their errors down to `most`."""
        return replace(self, errors=[np.minimum(errors, most) for errors in self.errors])

    def with_loss(self, loss: float) -> NoisyGap:
        """With the rates pulled toward the overall ones, or pushed away, until the first candidate has this loss."""
        pull = loss / max(self.scaled(0).cautious(0)[0], 1e-6)
        pairs = zip(self.rates, self.overall, strict=True)
        return replace(self, rates=[mean + pull * (own - mean) for own, mean in pairs])

    def cautious(self, caution: float) -> Array:
        """For each candidate, the mean loss over the draws plus `caution` standard deviations."""
        losses = self.losses()
        return losses.mean(axis=-1) + caution * losses.std(axis=-1)

    def losses(self) -> Array:
        """Candidates by draws."""
        return np.max([self._loss(*self._ends(each)) for each in self._redrawn()], axis=0)

    def by_chance(self, caution: float) -> Array:
        """What `cautious` would be if all groups had the same rates, which no model can better."""
        return replace(self, rates=self.overall).cautious(caution)

    @property
    def _draws(self) -> list[Array]:
        sizes = [rates.shape[-1] for rates in self.rates]
        return np.split(_normal_draws(sum(sizes)), np.cumsum(sizes)[:-1])

    def _ends(self, rates: Array) -> tuple[Array, Array]:
        """The higher and the lower rate of the loss. The first axis is the group."""
        if self.reference is None:
            return rates.max(axis=0), rates.min(axis=0)
        return rates[self.reference], np.delete(rates, self.reference, axis=0).min(axis=0)

    def _loss(self, high: Array, low: Array) -> Array:
        return 1 - low / np.maximum(high, 1e-3) if self.ratio else high - low

    def _redrawn(self) -> list[Array]:
        """For each rate: groups by candidates by draws."""
        return [
            rates.T[:, :, None] + errors.T[:, :, None] * noise[:, None]
            for rates, errors, noise in zip(self.rates, self.errors, self._draws, strict=True)
        ]


@lru_cache(8)
def _normal_draws(count: int) -> Array:
    """Standard normal noise, as so many variables by draws. It is fixed, so that all genomes meet the same luck."""
    noise = ndtri(qmc.Sobol(count, seed=0).random(_DRAWS)).T
    return np.ascontiguousarray((noise - noise.mean(axis=1, keepdims=True)) / noise.std(axis=1, keepdims=True))
