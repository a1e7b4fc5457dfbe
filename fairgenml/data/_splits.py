"""Stratified splits that keep each cluster of rows, such as one person's, together.

Users name clusters with `groups=`, as in scikit-learn. Inside this package, groups are those of sensitive attributes.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._values import Levels


def cluster_codes(clusters: pd.Series) -> Array:
    codes = Levels.of(clusters).codes
    if (codes < 0).any():
        raise InputError(f"groups is missing in {(codes < 0).sum():,} rows. Give every row its person's code.")
    return codes


def deal(stratum: Array, clusters: Array | None, generator: np.random.Generator) -> Array:
    """Each row's turn, when rows or whole clusters are shuffled, sorted by stratum, and dealt out one by one."""
    cluster = np.arange(len(stratum)) if clusters is None else clusters
    sizes = np.bincount(cluster)
    leading, turn = np.zeros(len(sizes), int), np.empty(len(sizes), int)
    np.maximum.at(leading, cluster, stratum)
    turn[np.lexsort((generator.random(len(sizes)), sizes, leading))] = np.arange(len(sizes))
    return turn[cluster]


def hold_out(stratum: Array, clusters: Array | None, share: float, generator: np.random.Generator) -> Array:
    """True for an even share of every stratum."""
    turn = deal(stratum, clusters, generator)
    return np.floor((turn + 1) * share + 1e-9) > np.floor(turn * share + 1e-9)
