"""A second estimate of probable groups' rates, under the opposite assumption to that of weighting."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Array
from fairgenml.auditing._grouping import Output
from fairgenml.auditing._people import People
from fairgenml.data._weights import ROUNDING


def regression_rates(people: People, output: Output) -> Array:
    """Each probable group's selection rate if people of one true group fare alike, whatever their probabilities.

    A row's chance of the favourable outcome is then the sum of each group's probability times its rate, so least
    squares finds the rates. Where the probabilities do not vary it cannot, and they are undefined.
    """
    table, weights = np.asarray(people.probabilities), people.weights
    favoured = output.selected == people.labels.favours_positive
    known = table.any(axis=1) & (weights > 0)
    table, root = table[known], np.sqrt(weights[known])
    rest = 1 - table.sum(axis=1)  # beyond rounding, the probability of a group that was named as unknown
    table = np.column_stack([table, rest * (rest.max(initial=0) > ROUNDING)])
    used, rates = table.any(axis=0), np.full(table.shape[1], np.nan)
    solved, _, rank, _ = np.linalg.lstsq(table[:, used] * root[:, None], favoured[known] * root, rcond=1e-6)
    if rank == used.sum():
        rates[used] = solved.clip(0, 1)
    return rates[:-1]
