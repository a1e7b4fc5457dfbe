"""Weighted counts and quantiles, and how many equally weighted rows they are worth."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from fairgenml._types import Array
from fairgenml.metrics._counts import Counts, divide

_ROUNDING = 1e-10  # of a cumulative share: less than one row of the largest table, more than a sum's own error


def confusion(table: Array) -> Counts:
    """From a table whose last two axes are the outcome and the decision."""
    return Counts(table[..., 1, 1], table[..., 0, 1], table[..., 1, :].sum(axis=-1), table[..., 0, :].sum(axis=-1))


@dataclass(frozen=True)
class WeightedCounts:
    """Confusion counts as sums of weights, and as sums of squared weights. With no weights the two are the same."""

    counts: Counts
    squares: Counts
    products: Array | None = field(default=None, kw_only=True)  # as in a Tally, for TN, FP, FN and TP

    def merged(self, membership: Array) -> WeightedCounts:
        products = None if self.products is None else np.einsum("cij,cg->gij", self.products, membership)
        return WeightedCounts(self.counts.merged(membership), self.squares.merged(membership), products=products)

    def toward(self, favours_positive: bool) -> WeightedCounts:
        products = self.products if favours_positive or self.products is None else self.products[:, ::-1, ::-1]
        counts, squares = self.counts.toward(favours_positive), self.squares.toward(favours_positive)
        return WeightedCounts(counts, squares, products=products)

    def effective(self, rate: str) -> tuple[Array, Array]:
        """The hits and the size of an unweighted sample that has the same rate, and is as precise."""
        weight, square, kinds = (
            np.stack([hits, np.maximum(size - hits, 0)], axis=-1)
            for hits, size in (each.fraction(rate) for each in (self.counts, self.squares, _EACH_KIND))
        )
        products = None if self.products is None else kinds.T @ self.products @ kinds
        size = Tally(weight, square, products).effective_size(np.array([1.0, 0.0]))
        return np.nan_to_num(size * divide(weight[..., 0], weight.sum(axis=-1))).round(9), size


_EACH_KIND = confusion(np.eye(4).reshape(4, 2, 2))


class Tally(NamedTuple):
    """Each group's rows by their kind, such as outcome and decision: the first axis is the group."""

    weight: Array  # the sum of their weights
    square: Array  # and of the squares of those
    # Where a person has several rows: groups by kinds by kinds, the sum over persons of their weight in one kind times
    # their weight in the other. The covariance of the sums of weights follows from it.
    products: Array | None = None

    def effective_size(self, values: Array, among: Array | float = 1.0) -> Array:
        """For the mean of a value that each kind has, over the kinds that are 1 in `among`.

        Kish's size, (Σw)² / Σw², is right where weights are unrelated to the values. Where the rarer value has the
        larger weights it is far too high, and the size that gives the mean's own variance (Korn and Graubard's) is
        taken instead.
        """
        among = np.broadcast_to(among, values.shape)
        weight, square = (each.reshape(-1, len(values)) * among for each in (self.weight, self.square))
        total = weight.sum(axis=-1)
        deviations = (values - divide(weight @ values, total)[:, None]) * among
        spread = total * (weight * deviations**2).sum(axis=-1)
        with np.errstate(invalid="ignore", divide="ignore"):
            size = np.fmin(total**2 / square.sum(axis=-1), spread / (square * deviations**2).sum(axis=-1))
            if self.products is not None:
                variance = np.einsum("gi,gij,gj->g", deviations, self.products, deviations)
                size = among_persons(size, total**2 / (among @ self.products @ among), spread, variance)
        return np.nan_to_num(size).round(9).reshape(self.weight.shape[:1] if self.weight.ndim > 1 else ())

    def redraw(self, prior: float, draws: int, rng: np.random.Generator) -> Array:
        """The sums of weights, then `draws` more from their posterior, with `prior` rows in each kind.

        With no weights this is the Dirichlet posterior, up to each group's total. Kinds that the same persons are of
        then move together.
        """
        weight, square = (each.reshape(len(each), -1) for each in (self.weight, self.square))
        if self.products is not None:
            square = np.einsum("gii->gi", self.products)
        usual = np.nan_to_num(divide(square.sum(axis=1), weight.sum(axis=1)), nan=1.0)[:, None]
        each = np.where(square > 0, square / np.where(weight > 0, weight, 1), usual)  # the weight of one effective row
        rows = weight / each + prior
        drawn = rng.gamma(rows, size=(draws, *rows.shape))
        if self.products is not None:
            deviations = np.einsum("gij,dgj->dgi", _mixing(self.products), (drawn - rows) / np.sqrt(rows))
            drawn = np.maximum(rows + np.sqrt(rows) * deviations, 1e-6)
        return np.vstack([weight[None], each * drawn]).reshape(-1, *self.weight.shape)


def among_persons(rows: Array, persons: Array, spread: Array, variance: Array) -> Array:
    """What is left of an effective number of `rows` that belong to so many `persons`.

    `spread` is the total weight times the rows' weighted squared deviations, and `variance` the sum of the squares of
    each person's weighted deviations. That variance rests on few persons, so any worth beyond one row a person is cut
    by the ratio of the normal to Student's quantile, squared, as Korn and Graubard do.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        measured = np.minimum(np.where(spread > 1e-12, spread / np.maximum(variance, 0), persons), rows)
    doubt = (ndtri(0.975) / stdtrit(np.maximum(persons - 1, 1), 0.975)) ** 2
    return np.maximum(np.minimum(measured, persons), doubt * measured)


def _mixing(products: Array) -> Array:
    """For each group, the root of its kinds' correlations: it gives independent deviations those correlations."""
    scale = np.sqrt(np.einsum("gii->gi", products))
    correlations = np.nan_to_num(divide(products, scale[:, :, None] * scale[:, None, :]))
    values, vectors = np.linalg.eigh(np.maximum(correlations, np.eye(scale.shape[1])))
    return (vectors * np.sqrt(values.clip(0))[:, None, :]) @ vectors.swapaxes(1, 2)


def quantiles(values: Array, weights: Array, shares: Array) -> Array:
    """Where a share falls exactly between two values, their mean. Whole-number weights act as repeated rows."""
    order = np.argsort(values)
    order = order[weights[order] > 0]
    below = np.cumsum(weights[order]) / weights.sum()
    lower, upper = (values[order[np.searchsorted(below, shares + slack)]] for slack in (-_ROUNDING, _ROUNDING))
    return (lower + upper) / 2
